"""Writing CSV or TSV."""

from __future__ import annotations

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import count, note, progress
from bisectkm.cli.tables.base import NO_LABEL
from bisectkm.cli.tables.joined import JoinedTable
from bisectkm.cli.tables.output import Output
from bisectkm.cli.tables.text import Block, TextTable

# What a spreadsheet would run. Other text with these signs, such as @name, calls nothing.
_FORMULA = re.compile(r"\s*+(=.|[-+@].*(\w\(|\|))", re.DOTALL)


def write(file: BinaryIO, output: Output, separator: str | None = None) -> None:
    """One whole text file keeps its own form. Parts of text keep their cells and encoding."""
    table = output.table
    first = table.tables[0] if isinstance(table, JoinedTable) else table
    if not isinstance(first, TextTable):
        _write_values(file, output, separator or ",")
    elif first is table and output.keep is None:
        _extend(file, first, output)
    else:
        own = "\t" if first.gap.isspace() else first.gap
        _write_cells(file, output, separator or own, first.encoding)


def _extend(file: BinaryIO, table: TextTable, output: Output) -> None:
    """Write the table's own text, with more columns."""
    masked, *others = output.added.values()
    labels, mark = masked.filled(NO_LABEL), _decimal_mark(output, table.gap)
    texts = [f"{table.gap}{label}" for label in range(labels.max() + 1)]
    by_label = np.array([*texts, table.blank], object)

    def tails(rows: slice) -> list[str]:
        found: list[str] = by_label[labels[rows]].tolist()
        for values in others:
            pairs = zip(found, _spelled(values[rows], mark), strict=True)
            found = [tail + (table.gap + cell if cell else table.blank) for tail, cell in pairs]
        return found

    encoder = codecs.getincrementalencoder(table.encoding)("surrogateescape")
    file.write(encoder.encode(table.mark))
    with progress("writing", table.n_rows) as advance:
        for block in table.blocks:
            own = tails(slice(block.first_row, block.first_row + block.n_rows))
            if block.newline:
                template = block.text.replace("%", "%%") if "%" in block.text else block.text
                text = template.replace(block.newline, "%s" + block.newline) % tuple(own)
            else:
                text = "".join(_label_records(table, block, iter(own), list(output.added)))
            file.write(encoder.encode(text))
            advance(block.n_rows)
    file.write(encoder.encode("", final=True))


def _label_records(
    table: TextTable, block: Block, tails: Iterator[str], names: Sequence[str]
) -> Iterator[str]:
    """The records of a block that is not one data row a line, each with its added cells."""
    header, blank = table.layout.header, table.blank
    heading = table.gap + table.gap.join(names)
    newline = "\r\n" if "\r\n" in block.text else "\r" if "\r" in block.text else "\n"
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


def _write_cells(file: BinaryIO, output: Output, separator: str, encoding: str) -> None:
    encoder = codecs.getincrementalencoder(encoding)("surrogateescape")
    mark = _decimal_mark(output, separator)
    if output.header is not None:
        file.write(encoder.encode(_lines([output.header], separator)))
    for part in output.parts():
        columns = (c.tolist() if c.dtype == object else _spelled(c, mark) for c in part)
        file.write(encoder.encode(_lines(zip(*columns, strict=True), separator)))
    file.write(encoder.encode("", final=True))


def _write_values(file: BinaryIO, output: Output, separator: str) -> None:
    formulas = 0

    def inert(cells: list[Any]) -> list[Any]:
        nonlocal formulas
        found = [i for i, cell in enumerate(cells) if type(cell) is str and _FORMULA.match(cell)]
        formulas += len(found)
        for index in found:
            cells[index] = "'" + cells[index]
        return cells

    if output.header is not None:
        file.write(_lines([inert(output.header)], separator).encode())
    for part in output.parts():
        columns = (inert(c.tolist()) if c.dtype == object else c.tolist() for c in part)
        file.write(_lines(zip(*columns, strict=True), separator).encode())
    if formulas:
        cells = count(formulas, "text cell")
        note(f"warning: {cells} got a leading ', or a spreadsheet would run such text as a formula")


def _lines(rows: Iterable[Sequence[Any]], separator: str) -> str:
    lines: list[str] = []
    # A cell with a lone CR is quoted only if CR is in the line end, so that is cut off later.
    csv.writer(SimpleNamespace(write=lines.append), delimiter=separator).writerows(rows)
    return "".join([line[:-2] + "\n" for line in lines])


def _decimal_mark(output: Output, separator: str) -> str:
    """New numbers follow the table's, unless they would then need quotes."""
    marks = {spelling.decimal for spelling in output.table.spellings if spelling.looks_numeric}
    return "," if "," in marks and separator != "," else "."


def _spelled(numbers: NDArray[Any], mark: str) -> list[str]:
    return ["" if value is None else str(value).replace(".", mark) for value in numbers.tolist()]
