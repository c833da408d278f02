"""Excel workbooks, read through openpyxl."""

from __future__ import annotations

import contextlib
import io
import itertools
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import progress, quote
from bisectkm.cli.tables.base import Part, ReadOptions, Row, Table, column_readers
from bisectkm.cli.tables.cells import Cells, as_text
from bisectkm.cli.tables.column import Column, without_sentinels
from bisectkm.cli.tables.layout import find_layout, take_top
from bisectkm.cli.tables.output import Added
from bisectkm.cli.tables.sheet_ranges import MAX_ROWS
from bisectkm.cli.tables.sheet_xml import with_columns
from bisectkm.cli.tables.spelling import dissect
from bisectkm.cli.tables.workbook_parts import WorkbookParts, decoded

with needs_extra("tables"):
    import openpyxl

MAX_CELLS = 100_000_000
# The built-in date formats of East Asian and Thai Excel, which openpyxl takes for numbers.
_LOCAL_DATE_FORMATS = {*range(27, 37), *range(50, 59), *range(71, 82)}
_NO_VALUE = "=formula never calculated"


class WorkbookTable(Table):
    kind = "xlsx"

    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data = data
        self.options = options
        with _reading(ValueError):
            self._parts = WorkbookParts(data)
        book = self._open(data_only=True)
        self._title = _choose_sheet(book, options)
        self._path: str = book[self._title]._worksheet_path
        self._rows = self._read_rows(book[self._title])
        width = max(map(len, self._rows.values()), default=0)
        for values in self._rows.values():
            values += [None] * (width - len(values))
        top = take_top(map(self._text_row, self._rows), options)
        self._layout = layout = find_layout(top, options, self.line_word)
        super().__init__(layout.header and layout.header.cells, width)
        if len(book.sheetnames) > 1:
            self.notes.append(f"sheet {quote(self._title)}")
        self.notes += layout.notes
        self._lines = [n for n in self._rows if n >= layout.first_line and not options.skips(n)]
        self.n_rows = len(self._lines)

    def _open(self, data_only: bool) -> Any:
        with _reading(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Workbook contains no")  # It means styles.
            book = openpyxl.load_workbook(io.BytesIO(self._data), True, data_only=data_only)
            styles = enumerate(self._parts.number_formats())
            dates = {style for style, number in styles if number in _LOCAL_DATE_FORMATS}
            book._date_formats = dates.union(book._date_formats)
            if strings := self._parts.escaped_strings():
                for sheet in book.worksheets:
                    sheet._shared_strings = strings
        return book

    def _read_rows(self, sheet: Any) -> dict[int, list[Any]]:
        """The values of the rows that have any, by row number."""
        rows = {}
        gaps = {}  # The cells that exist but have no value: styled blanks, or formulas
        width = 0
        with progress("reading", None) as advance:
            for line, cells in enumerate(_rows_of(sheet), 1):
                rows[line] = [_value(cell) for cell in cells]
                if None in rows[line] and any(map(_may_be_formula, cells)):
                    gaps[line] = [i for i, cell in enumerate(cells) if _may_be_formula(cell)]
                width = max(width, len(cells))
                if line > MAX_ROWS or line * width > MAX_CELLS:
                    raise ValueError(f"the sheet spans over the limit of {MAX_CELLS:,} cells")
                advance(1)
        if gaps:  # A formula that no spreadsheet program has computed must not pass for a blank.
            formulas = _rows_of(self._open(data_only=False)[self._title])
            for line, cells in enumerate(itertools.islice(formulas, max(gaps)), 1):
                for index in gaps.get(line, ()):
                    if cells[index].data_type == "f":
                        rows[line][index] = _NO_VALUE
        for values in rows.values():
            while values and not as_text(values[-1]).strip():
                values.pop()
        return {line: values for line, values in rows.items() if values}

    def _text_row(self, line: int) -> Row:
        return Row(line, list(map(as_text, self._rows[line])))

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        cells = [[self._rows[line][i] for line in self._lines] for i in range(len(self.names))]
        texts = [["" if _is_number(v) else as_text(v) for v in values] for values in cells]
        readers = column_readers([column[:1000] for column in texts], self.options)
        self.spellings = [reader.spelling for reader in readers]
        columns = {}
        for index in wanted:
            readers[index].add(Cells.of(texts[index]))
            column = readers[index].finish(self.n_rows)
            numbers = np.array([v if _is_number(v) else math.nan for v in cells[index]], float)
            numbers = without_sentinels(numbers, self.options.na)
            values = np.where(np.isnan(numbers), column.values, numbers)
            is_numeric = column.spelling.looks_numeric or _NO_VALUE in texts[index][:2]
            spelling = column.spelling._replace(looks_numeric=is_numeric)
            columns[index] = replace(column, values=values, spelling=spelling)
        return columns

    def row(self, index: int) -> Row:
        return self._text_row(self._lines[index])

    def rows_containing(self, texts: Sequence[str]) -> Iterator[tuple[int, Row]]:
        strings = {value for row in self._rows.values() for value in row if type(value) is str}
        pattern = re.compile("|".join(map(re.escape, texts)))
        hits = {string for string in strings if pattern.search(string.lower())}
        for index, line in enumerate(self._lines if hits else ()):
            if not hits.isdisjoint(self._rows[line]):
                yield index, self._text_row(line)

    def write_copy(self, file: BinaryIO, added: Mapping[str, Added], as_it_came: bool) -> None:
        """Write the workbook with more columns, as a plain .xlsx file or `as_it_came`."""
        rows = zip(*(values.tolist() for values in added.values()), strict=True)
        pairs = zip(self._lines, rows, strict=True)
        entries = {line: values for line, values in pairs if values[0] is not None}
        if self._layout.header:
            entries[self._layout.header.line] = tuple(added)
        with _reading(OSError, ValueError):
            changed = {} if as_it_came else self._parts.as_plain_workbook()
            changed |= with_columns(self._parts, self._path, len(self.names), list(added), entries)
            self._parts.write_copy(file, changed)

    def parts(self, columns: Sequence[int]) -> Iterator[Part]:
        by_line = {line: index for index, line in enumerate(self._lines)}
        header = self._layout.header
        lines = [line for line in self._rows if line in by_line or (header and line > header.line)]
        cells = np.array([self._rows[line] for line in lines], object).T[list(columns)]
        cells[cells == _NO_VALUE] = None
        yield Part(list(cells), np.array([by_line.get(line, -1) for line in lines]))


@contextlib.contextmanager
def _reading(*clear: type[Exception]) -> Iterator[None]:
    """openpyxl has no one error for a damaged file. Those that are `clear` pass as they are."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (MemoryError, *clear)):
            raise
        raise ValueError(f"not a readable .xlsx workbook: {error}") from None


def _choose_sheet(book: Any, options: ReadOptions) -> str:
    titles: list[str] = [sheet.title for sheet in book.worksheets]
    listed = ", ".join(map(quote, titles))
    if options.sheet is not None:
        if options.sheet not in titles:
            raise ValueError(f"--sheet: no sheet {quote(options.sheet)}; there are {listed}")
        return options.sheet
    if not titles:
        raise ValueError("the workbook has no sheet with cells")
    tables = [sheet.title for sheet in book.worksheets if _has_table(sheet)]
    if len(tables) > 1:
        raise ValueError(f"several sheets have a table: choose from {listed} with --sheet")
    return str((tables or titles)[0])


def _rows_of(sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # Many writers state them wrongly.
    with _reading():
        yield from sheet.iter_rows()


def _has_table(sheet: Any) -> bool:
    top = itertools.islice(_rows_of(sheet), 100)
    with_numbers = sum(any(dissect(as_text(cell.value)) for cell in cells) for cells in top)
    return sheet.sheet_state == "visible" and with_numbers > 1


def _value(cell: Any) -> Any:
    value = cell.value
    return decoded(value) if type(value) is str and "_x" in value else value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _may_be_formula(cell: Any) -> bool:
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
