"""Excel workbooks, through openpyxl."""

from __future__ import annotations

import contextlib
import datetime
import io
import itertools
import math
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from bisectkm._extras import needs_extra
from bisectkm.cli._console import progress, quote
from bisectkm.cli.tables.base import (
    Labels,
    ReadOptions,
    Row,
    Table,
    as_text,
    column_readers,
    optional_labels,
)
from bisectkm.cli.tables.column import Column, without_sentinels
from bisectkm.cli.tables.layout import find_layout, rows_with_numbers, take_top
from bisectkm.cli.tables.spelling import typed

with needs_extra("tables"):
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, MergedCell, WriteOnlyCell

MAX_UNPACKED = 2 << 30
MAX_CELLS = 100_000_000
MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's own limits
_NO_VALUE = "=formula never calculated"
_NATIVE = (bool, datetime.date, datetime.time, datetime.timedelta)


class WorkbookTable(Table):
    kind = "xlsx"

    def __init__(self, data: bytes, options: ReadOptions) -> None:
        self._data = data
        self._options = options
        with _reading():
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).filelist)
        if unpacked > MAX_UNPACKED:
            raise ValueError(f"the workbook unpacks to over the limit of {MAX_UNPACKED >> 30} GiB")
        book = self._open(read_only=True, data_only=True)
        self._title = _choose_sheet(book, options)
        self._rows = self._read_rows(book[self._title])
        width = max(map(len, self._rows.values()), default=0)
        for values in self._rows.values():
            values += [None] * (width - len(values))
        top = take_top(map(self._text_row, self._rows), options)
        self._layout = layout = find_layout(top, options, self.line_word)
        super().__init__(layout.header and layout.header.cells, width)
        self.notes += [f"sheet {quote(self._title)}"] * (len(book.sheetnames) > 1) + layout.notes
        self._lines = [n for n in self._rows if n >= layout.first_line and not options.skips(n)]
        self.n_rows = len(self._lines)

    def _open(self, **how: bool) -> Any:
        with _reading(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Workbook contains no")  # It means styles.
            return openpyxl.load_workbook(io.BytesIO(self._data), **how)

    def _read_rows(self, sheet: Any) -> dict[int, list[Any]]:
        """The values of the rows that have any, by row number."""
        rows = {}
        gaps = {}  # The cells that exist but have no value: styled blanks, or formulas
        width = 0
        with progress("reading", None) as advance:
            for line, cells in enumerate(_rows_of(sheet), 1):
                rows[line] = [cell.value for cell in cells]
                if None in rows[line] and any(map(_may_be_formula, cells)):
                    gaps[line] = [i for i, cell in enumerate(cells) if _may_be_formula(cell)]
                width = max(width, len(cells))
                if line > MAX_ROWS or line * width > MAX_CELLS:
                    raise ValueError(f"the sheet spans over the limit of {MAX_CELLS:,} cells")
                advance(1)
        if gaps:  # A formula that no spreadsheet program has computed must not pass for a blank.
            formulas = _rows_of(self._open(read_only=True)[self._title])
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
        readers = column_readers([column[:1000] for column in texts], self._options)
        columns = {}
        for index in wanted:
            readers[index].add_cells(texts[index])
            column = readers[index].finish(self.n_rows)
            numbers = np.array([v if _is_number(v) else math.nan for v in cells[index]], float)
            numbers = without_sentinels(numbers, self._options.na)
            values = np.where(np.isnan(numbers), column.values, numbers)
            is_numeric = column.spelling.looks_numeric or _NO_VALUE in texts[index][:2]
            spelling = column.spelling._replace(looks_numeric=is_numeric)
            columns[index] = replace(column, values=values, spelling=spelling)
        return columns

    def row(self, index: int) -> Row:
        return self._text_row(self._lines[index])

    def write(self, file: BinaryIO, name: str, labels: Labels) -> None:
        book = self._open(rich_text=True)
        for sheet in book.worksheets:
            for cell in sheet._cells.values():  # `iter_rows` would create every empty cell.
                _keep_all_digits(cell)
        sheet = book[self._title]
        column = len(self.names) + 1
        entries: dict[int, Any] = dict(zip(self._lines, optional_labels(labels), strict=True))
        if self._layout.header:
            entries[self._layout.header.line] = name
        while not all(_is_free(sheet.cell(line, column)) for line in entries):
            column += 1
        _check_fits(max(entries), column)
        for line, value in entries.items():
            sheet.cell(line, column).value = value
        book.save(file)

    def labelled_rows(self, labels: Labels) -> Iterator[list[Any]]:
        by_line = dict(zip(self._lines, optional_labels(labels), strict=True))
        header = self._layout.header
        for line, values in self._rows.items():
            if line in by_line or (header and line > header.line):
                yield [*(None if v is _NO_VALUE else v for v in values), by_line.get(line)]


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    """openpyxl has no one error for a damaged file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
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
    rows = (Row(0, [as_text(cell.value) for cell in cells]) for cells in top)
    return sheet.sheet_state == "visible" and len(rows_with_numbers(rows)) > 1


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _may_be_formula(cell: Any) -> bool:
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")


def _is_free(cell: Any) -> bool:
    return cell.value is None and not isinstance(cell, MergedCell)


def _keep_all_digits(cell: Any) -> None:
    """openpyxl would round a number to 16 digits, but writes a numeric cell's text as it is."""
    if _is_number(cell.value):
        cell.value = repr(cell.value)
        cell.data_type = "n"


def _check_fits(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise ValueError(
            f"a sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns: write a .csv file"
        )


def write_workbook(file: BinaryIO, table: Table, name: str, labels: Labels) -> None:
    """Write a table of another format as a new workbook."""
    _check_fits(table.n_rows + (table.header is not None), len(table.names) + 1)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("clusters")
    rows: Iterable[list[Any]] = table.labelled_rows(labels)
    if table.kind == "text":
        rows = ([*map(_Spelt, cells[:-1]), cells[-1]] for cells in rows)
    try:
        if table.header is not None:
            sheet.append([_new_cell(sheet, text) for text in [*table.full_header, name]])
        with progress("writing", table.n_rows) as advance:
            for values in rows:
                sheet.append([_new_cell(sheet, value) for value in values])
                advance(1)
    finally:
        book.save(file)  # Also what closes the sheet and removes its scratch file.


class _Spelt(str):
    """A cell of a text file, which may spell a number."""


def _new_cell(sheet: Any, value: Any) -> Any:
    cell = WriteOnlyCell(sheet)
    if isinstance(value, _Spelt):
        decimals = len(value.partition(".")[2]) * value.endswith("0")
        value = typed(str(value))
        if decimals and _is_number(value):
            cell.number_format = "0." + "0" * decimals
    if value is None or (isinstance(value, _NATIVE) and not getattr(value, "tzinfo", None)):
        cell.value = value
    elif _is_number(value) and (abs(value) < 1e15 if type(value) is int else math.isfinite(value)):
        cell.value = value
        _keep_all_digits(cell)
    else:
        text = str(value)
        if len(text) > MAX_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise ValueError(f"a workbook cannot hold the cell {quote(text)}: write a .csv file")
        text.encode()  # Undecoded bytes fail here.
        cell.value = text
        cell.data_type = "s"  # Never a formula or an error, whatever it starts with.
    return cell
