"""Writing CSV or TSV."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

from bisectkm.cli._console import count, note, progress
from bisectkm.cli.tables.base import Values
from bisectkm.cli.tables.cells import Cells, joined, to_text
from bisectkm.cli.tables.joined import files_of
from bisectkm.cli.tables.output import Output
from bisectkm.cli.tables.text import Block, TextTable

# What a spreadsheet would run. Other text with these signs, such as @name, calls nothing.
_FORMULA = re.compile(r"\s*+(=.|[-+@].*(\w\(|\|))", re.DOTALL)


def write(file: BinaryIO, output: Output, separator: str | None = None) -> None:
    """One whole text file keeps its own form. Parts of text keep their cells and encoding."""
    first = files_of(output.table)[0]
    if not isinstance(first, TextTable):
        file.writelines(map(str.encode, _new_lines(output, separator or ",", is_foreign=True)))
        return
    if first is output.table and output.keep is None and separator in (None, first.gap):
        texts = _own_lines(first, output)
    else:
        texts = _new_lines(output, separator or ("\t" if first.gap.isspace() else first.gap))
    file.writelines(codecs.iterencode(texts, first.encoding, "surrogateescape"))


def _own_lines(table: TextTable, output: Output) -> Iterator[str]:
    """The table's own text, with more columns."""
    mark, blank = _decimal_mark(output, table.gap), table.blank.removeprefix(table.gap)
    yield table.mark
    with progress("writing", table.n_rows) as advance:
        for block in table.blocks:
            rows = slice(block.first_row, block.first_row + block.n_rows)
            tail: list[Cells | str] = []
            for values in output.added.values():
                tail += [table.gap, Cells.spelled(values[rows], mark, blank)]
            if block.is_regular:
                lines, ends = block.lines()
                yield to_text(joined([lines, *tail, ends]).data)
            else:
                tails = iter(joined(tail).tolist())
                yield "".join(_label_records(table, block, tails, list(output.added)))
            advance(block.n_rows)


def _label_records(
    table: TextTable, block: Block, tails: Iterator[str], names: Sequence[str]
) -> Iterator[str]:
    """The records of a block that is not one data row a line, each with its added cells."""
    header, blank = table.layout.header, table.blank
    heading = table.gap + table.gap.join(names)
    newline = "\r\n" if b"\r\n" in block.data else "\r" if b"\r" in block.data else "\n"
    for row, record in table.records(block):
        body = record.rstrip("\r\n")
        end = record[len(body) :] or newline
        missing = len(table.names) - len(row.cells)
        if table.is_data(row, record):
            tail = next(tails)
            if missing and table.is_misfit(row):
                tail, missing = "", 0
        elif header and row.line == header.line:
            tail, missing = heading, len(table.names) - len(header.cells)
        else:
            is_title = table.is_white and not (header and row.line > header.line)
            is_row = not (missing or is_title or table.is_comment(row, record))
            tail, missing = blank * len(names) if is_row and body.strip() else "", 0
        if missing < 0:
            body = body.rsplit(table.separator, -missing)[0]
        yield body + blank * missing + tail + end


def _new_lines(output: Output, separator: str, is_foreign: bool = False) -> Iterator[str]:
    """Text that `is_foreign` was no formula in its own format, and must not become one."""
    mark = "." if is_foreign else _decimal_mark(output, separator)
    formulas = 0

    def inert(text: str) -> str:
        nonlocal formulas
        if not _FORMULA.match(text):
            return text
        formulas += 1
        return "'" + text

    def lines(columns: Iterable[Values]) -> str:
        pieces: list[Cells | str] = []
        for values in columns:
            cells = values if isinstance(values, Cells) else Cells.spelled(values, mark)
            if isinstance(values, Cells) or values.dtype == object:
                if is_foreign:
                    cells = cells.changed(cells.containing("=(|"), inert)
                cells = _quoted(cells, separator)
            pieces += [cells, separator]
        return to_text(joined([*pieces[:-1], "\n"]).data)

    if output.header is not None:
        yield lines(Cells.of([name]) for name in output.header)
    yield from (lines(part.columns) for part in output.parts())
    if formulas:
        cells = count(formulas, "text cell")
        note(f"warning: {cells} got a leading ', or a spreadsheet would run such text as a formula")


def _quoted(cells: Cells, separator: str) -> Cells:
    needs_quotes = cells.containing([separator, '"', "\r", "\n"])
    if not needs_quotes.any():
        return cells
    quotes = Cells.where(needs_quotes, '"')
    inner = cells.changed(cells.containing('"'), lambda text: text.replace('"', '""'))
    return joined([quotes, inner, quotes])


def _decimal_mark(output: Output, separator: str) -> str:
    """New numbers follow the table's, unless they would then need quotes."""
    marks = {spelling.decimal for spelling in output.table.spellings if spelling.looks_numeric}
    return "," if "," in marks and separator != "," else "."
