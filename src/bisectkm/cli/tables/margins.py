"""Rows at the ends of a table that are not data: totals and footnotes."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from bisectkm.cli.tables.base import Row, Table
from bisectkm.cli.tables.column import Column
from bisectkm.cli.tables.spelling import dissect, is_word

_TOTAL = re.compile(
    r"\W*((grand|sub)\W?)?(totals?|totale|totaal|totalt|sum|suma|summe|somme|gesamt|gesamtergebnis"
    r"|итого|всего|合计|总计|合計|總計|합계)\W*",
    re.IGNORECASE,
)
_MEAN = re.compile(r"\W*(average|avg|mean|mittelwert|moyenne|平均)\W*", re.IGNORECASE)
_MOST_ROWS = 20
_ROUNDING = 0.01  # How far a labelled total may be from the sum of its rounded parts
_COINCIDENCE = 1e-4  # How close an unlabelled one must be
_FEWEST_PARTS = 5


def find_body(table: Table, measures: dict[int, Column], totals: bool) -> slice:
    """Return the rows that are data, and note the others. `measures` are the numeric columns."""
    start, stop = 0, table.n_rows
    if table.kind == "npy" or not measures:
        return slice(start, stop)

    def leave_out(row: Row, what: str) -> None:
        table.notes.append(f"{table.line_word} {row.line} taken for {what}: no label")

    footnotes = [] if table.is_typed else _footnotes(table)
    for row in reversed(footnotes):
        leave_out(row, "a footnote")
    stop -= len(footnotes)
    if totals:
        while stop > 2 and _MEAN.fullmatch(_caption(table.row(stop - 1))):
            parts = slice(0, stop - 1 - _has_total_caption(table.row(stop - 2)))
            if not _matches(measures, stop - 1, parts, _ROUNDING)[1]:
                break
            stop -= 1
            leave_out(table.row(stop), "averages")
        if stop > 2 and _is_total(table, measures, stop - 1, slice(0, stop - 1)):
            stop -= 1
            leave_out(table.row(stop), "totals")
        elif stop > 2 and _is_total(table, measures, 0, slice(1, stop)):
            start += 1
            leave_out(table.row(0), "totals")
    return slice(start, stop)


def note_subtotals(table: Table, columns: dict[int, Column], body: slice) -> None:
    """Only the user can tell a subtotal from data, so point the first one out."""
    for index, column in columns.items():
        if column.subtotal is not None and body.start <= column.subtotal < body.stop:
            cell = table.describe_cell(column.subtotal, index)
            table.notes.append(f"{cell} is taken for data: leave subtotals out with --skip")
            return


def _footnotes(table: Table) -> list[Row]:
    """The last rows without numbers, from the highest that is too short or follows a gap."""
    rows: list[Row] = []
    found = 0
    row = table.row(table.n_rows - 1)
    for index in range(table.n_rows - 2, -1, -1):
        if len(rows) == _MOST_ROWS or any(map(dissect, row.cells)):
            break
        rows.append(row)
        above = table.row(index)
        is_short = len(row.cells) < len(table.names)
        is_lone = sum(map(bool, row.cells)) == 1 and len(table.names) > 1
        if is_short or (is_lone and row.line > above.line + 1):
            found = len(rows)
        row = above
    return rows[:found]


def _caption(row: Row) -> str:
    return next(filter(is_word, row.cells), "")


def _has_total_caption(row: Row) -> bool:
    return _TOTAL.fullmatch(_caption(row)) is not None


def _is_total(table: Table, measures: dict[int, Column], index: int, parts: slice) -> bool:
    row = table.row(index)
    neighbour = table.row(parts.stop - 1 if index else parts.start)
    if _has_total_caption(row) and not _has_total_caption(neighbour):
        sums, means, others = _matches(measures, index, parts, _ROUNDING)
        if sums or not (means or others):
            return True
        raise ValueError(
            f"{table.line_word} {row.line} looks like a totals row, but is not the sum of the "
            f"others: leave it and any subtotals out with --skip {row.line}, or add --no-totals"
        )
    sums, _, others = _matches(measures, index, parts, _COINCIDENCE)
    if others or not sums:
        return False
    # Without a caption it takes more: a sum that data such as 1, 2, 4, 8 can't give by chance.
    shares = [measures[i].values[parts] / measures[i].values[index] for i in sums]
    if _kinds(row.cells) != _kinds(neighbour.cells) and len(sums) > 1:
        return True
    return any(
        np.count_nonzero(share > 0) >= _FEWEST_PARTS
        and np.nanmin(share) >= 0
        and not 0.49 < np.nanmax(share) < 0.51
        for share in shares
    )


def _kinds(cells: Sequence[str]) -> list[tuple[bool, bool]]:
    return [(bool(cell.strip()), is_word(cell)) for cell in cells]


def _matches(
    measures: dict[int, Column], index: int, parts: slice, tolerance: float
) -> tuple[list[int], list[int], list[int]]:
    """Sort a row's numbers: sums of the other rows, their means, and neither."""
    sums, means, others = [], [], []
    for position, column in measures.items():
        value = float(column.values[index])
        known = np.isfinite(column.values[parts])
        with np.errstate(over="ignore", invalid="ignore"):
            total = float(column.values[parts].sum(where=True if known.all() else known))
        if not math.isfinite(value) or value == total == 0:
            continue
        if math.isclose(value, total, rel_tol=tolerance):
            sums.append(position)
        elif math.isclose(value * int(np.count_nonzero(known)), total, rel_tol=_ROUNDING):
            means.append(position)
        else:
            others.append(position)
    return sums, means, others
