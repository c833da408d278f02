"""Which rows of a table are data, and not a count line, footnotes or totals."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli.tables.base import Rows, Table
from bisectkm.cli.tables.column import Column
from bisectkm.cli.tables.joined import JoinedTable
from bisectkm.cli.tables.shape import Shape, check_margin, count_numbers, filled, list_lines
from bisectkm.cli.tables.text import MOST_FOOTNOTES, TextTable
from bisectkm.cli.tables.totals import Totals

_SAMPLE_CELLS = 2000
_FEWEST_COUNTED = 10  # In fewer rows, a first one such as "4 2" may well be data.


def find_body(table: Table, measures: dict[int, Column], totals: bool) -> Rows:
    """Return the rows that are data, and note the others. `measures` are the numeric columns."""
    if isinstance(table, JoinedTable):
        return table.body(
            lambda own, rows: find_body(own, {i: c[rows] for i, c in measures.items()}, totals)
        )
    start, stop = 0, table.n_rows
    if measures and not table.is_typed:
        stop = _first_footnote(table, measures)
        start = int(_is_count_line(table, next(iter(measures.values())).values[1:stop]))
    if isinstance(table, TextTable) and table.misfit and table.misfit[0] < stop:
        raise table.misfit[1]
    if not (totals and measures) or table.kind == "npy":
        return slice(start, stop)
    columns = [column.values[start:stop] for column in measures.values()]
    rows = start + np.flatnonzero(Totals(table, columns, start).is_data)
    return slice(int(rows[0]), int(rows[-1]) + 1) if rows[-1] - rows[0] < len(rows) else rows


def _first_footnote(table: Table, measures: dict[int, Column]) -> int:
    """Below the last row that has the table's shape, the first that cannot be a faulty row."""
    n, width = table.n_rows, len(table.names)
    tail = slice(max(0, n - MOST_FOOTNOTES), n)
    counts = np.sum([~np.isnan(column.values[tail]) for column in measures.values()], axis=0)
    sure = np.flatnonzero(counts >= np.median(counts[counts > 0])) if counts.any() else [n - 1]
    last = min(tail.start + int(sure[-1]), n - 1)
    first = [table.row(index) for index in range(min(last + 1, 2 + _SAMPLE_CELLS // width))]
    shape, rows = Shape(first), [table.row(index) for index in range(last, n)]
    spacing = first[1].line - first[0].line if last else 1
    for place, row in enumerate(rows[1:], 1):
        numbers, names = len(shape.numbers(row)), len(shape.names(row))
        is_apart, fits = row.line > rows[place - 1].line + spacing, len(row.cells) == shape.width
        is_note = not numbers and (not fits or (filled(row) == 1 < width and (names or is_apart)))
        is_prose = names and not fits and count_numbers([row]) < len(shape.numeric)
        if is_note or is_prose or (is_apart and (names or not fits)):
            check_margin(rows[place:], (last + place) * len(shape.numeric), table.line_word)
            lines = [row.line for row in rows[place:]]
            table.notes.append(list_lines(lines, table.line_word, "taken for footnotes"))
            return last + place
    return n


def _is_count_line(table: Table, below: NDArray[Any]) -> bool:
    """Whether the first row says how many follow, as "150 2" above rows of two, or of decimals."""
    line, cells = table.row(0)
    if table.header or len(below) < _FEWEST_COUNTED or cells[0] != str(len(below)):
        return False
    has_decimals = np.mean(below != np.rint(below)) > 0.5
    if all(map(str.isdecimal, cells)) and (cells[1:2] == [str(len(cells))] or has_decimals):
        table.notes.append(f"{table.line_word} {line} taken for the table's size")
        return True
    return False
