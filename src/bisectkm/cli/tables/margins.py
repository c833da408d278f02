"""Which rows of a table are data, and not totals or footnotes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli.tables.base import Row, Rows, Table
from bisectkm.cli.tables.column import Column
from bisectkm.cli.tables.spelling import dissect, is_word
from bisectkm.cli.tables.subtotals import ROUNDING, find_subtotals

_TOTAL = re.compile(
    r"\W*((grand|sub)\W?)?(totals?|totale|totaal|totalt|sum|suma|summe|somme|gesamt|gesamtergebnis"
    r"|итого|всего|合计|总计|合計|總計|합계)\W*",
    re.IGNORECASE,
)
_STATISTICS: dict[str, Callable[[NDArray[Any]], Any]] = {
    _TOTAL.pattern: np.sum,
    r"(grand )?(average|avg|mean)|all|overall|mittelwert|moyenne|平均": np.mean,
    r"median": np.median,
    r"min(imum)?": np.min,
    r"max(imum)?": np.max,
    r"count|anzahl": len,
    r"sd|std?\W*(dev)?|standard deviation": lambda values: values.std(ddof=len(values) > 1),
}
_MOST_ROWS = 20
_COINCIDENCE = 1e-4  # How close a total without a caption must be to the sum
_FEWEST_PARTS = 5


def find_body(table: Table, measures: dict[int, Column], totals: bool) -> Rows:
    """Return the rows that are data, and note the others. `measures` are the numeric columns."""
    if table.kind == "npy" or not measures:
        return slice(0, table.n_rows)
    footnotes = [] if table.is_typed else _footnotes(table)
    for row in reversed(footnotes):
        _leave_out(table, row, "a footnote")
    stop = table.n_rows - len(footnotes)
    if not totals:
        return slice(0, stop)
    subtotals = find_subtotals(table, [column.values[:stop] for column in measures.values()])
    if not len(subtotals):
        return _without_totals(table, measures, 0, stop)
    is_data = np.ones(table.n_rows, np.bool_)
    is_data[subtotals] = is_data[stop:] = False
    parts = {i: replace(c, values=np.where(is_data, c.values, np.nan)) for i, c in measures.items()}
    rows = np.flatnonzero(is_data)
    ends = _without_totals(table, parts, int(rows[0]), int(rows[-1]) + 1)
    return rows[rows.searchsorted(ends.start) : rows.searchsorted(ends.stop)]


def _leave_out(table: Table, row: Row, what: str) -> None:
    table.notes.append(f"{table.line_word} {row.line} taken for {what}: no label")


def _without_totals(table: Table, measures: dict[int, Column], start: int, stop: int) -> slice:
    first = stop  # Of the last rows that are named for a statistic
    while first > max(start + 2, stop - _MOST_ROWS) and _statistic(table.row(first - 1)):
        first -= 1
    for end in range(first, stop):  # The highest of them may be data, such as a Max.
        rows = range(end, stop)
        if all(_is_statistic(table, measures, index, slice(start, end)) for index in rows):
            for row in map(table.row, rows):
                _leave_out(table, row, "totals" if _has_total_caption(row) else "a statistic")
            return slice(start, end)
    if stop - start > 2 and _is_total(table, measures, stop - 1, slice(start, stop - 1)):
        stop -= 1
        _leave_out(table, table.row(stop), "totals")
    elif stop - start > 2 and _is_total(table, measures, start, slice(start + 1, stop)):
        _leave_out(table, table.row(start), "totals")
        start += 1
    return slice(start, stop)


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


def _statistic(row: Row) -> Callable[[NDArray[Any]], Any] | None:
    caption = _caption(row).strip(" .:").lower()
    return next((f for names, f in _STATISTICS.items() if re.fullmatch(names, caption)), None)


def _is_statistic(table: Table, measures: dict[int, Column], index: int, parts: slice) -> bool:
    """Whether most of a row's numbers are what its caption says."""
    statistic, fits = _statistic(table.row(index)), []
    for column in measures.values():
        value, values = column.values[index], column.values[parts]
        if statistic and np.isfinite(value) and len(values := values[np.isfinite(values)]):
            with np.errstate(over="ignore", invalid="ignore"):
                fits.append(math.isclose(value, statistic(values), rel_tol=ROUNDING))
    return 2 * sum(fits) > len(fits)


def _has_total_caption(row: Row) -> bool:
    return _TOTAL.fullmatch(_caption(row)) is not None


def _is_total(table: Table, measures: dict[int, Column], index: int, parts: slice) -> bool:
    row = table.row(index)
    beside = parts.stop - 1 if index > parts.start else parts.start
    neighbour = table.row(beside)
    is_subtotal = all(np.isnan(column.values[beside]) for column in measures.values())
    if _has_total_caption(row) and (is_subtotal or not _has_total_caption(neighbour)):
        sums, means, others = _matches(measures, index, parts, ROUNDING)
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
        elif math.isclose(value * int(np.count_nonzero(known)), total, rel_tol=ROUNDING):
            means.append(position)
        else:
            others.append(position)
    return sums, means, others
