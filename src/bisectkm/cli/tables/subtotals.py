"""Rows between the data that add up a group of it, below the group or above.

Neither a caption nor a sum is enough: Total is also a company, and 1 + 2 = 3 in any table. It takes
a caption and a sum, or exact sums or means that run through the whole table.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import count, quote
from bisectkm.cli.tables.base import Row, Table

ROUNDING = 0.01  # How far a total with a caption may be from the sum of its rounded parts

Flags = NDArray[np.bool_]
Values = Sequence[NDArray[Any]]

_STEMS = (
    *("tota", "summe", "ergebnis", "gesamt", "итого", "всего"),
    *("小计", "小計", "合计", "合計", "总计", "總計", "汇总", "集計", "소계", "합계"),
)
_WORD = rf"(sub\W?|sous\W|zwischen|gesamt)?({'|'.join(_STEMS)})(l[set]?|al)?"
_CAPTION = re.compile(rf"\W*{_WORD}\b.{{0,60}}|.{{0,60}}\b{_WORD}\W*", re.IGNORECASE)
_MOST_COLUMNS = 16  # That are searched for sums without a caption,
_GROUP_SIZES = (64, 512, 4096)  # and the rows, a few at first.
_FEWEST_DIGITS = 6  # That must add up
_NEIGHBOURS, _PATIENCE = 64, 8
_DEEPEST = 8
_MOST_LISTED = 5


def find_subtotals(table: Table, columns: Values) -> NDArray[np.intp]:
    """Return the rows of subtotals among the values of these columns, and note them."""
    with np.errstate(over="ignore", invalid="ignore"):
        found = _by_sums(columns[:_MOST_COLUMNS])
        if not len(found):
            found = _by_captions(table, columns)
    if len(found):
        lines = ", ".join(str(table.row(index).line) for index in found[:_MOST_LISTED].tolist())
        table.notes.append(
            f"{count(len(found), table.line_word)} taken for subtotals, with no label: "
            + lines
            + ", ..." * (len(found) > _MOST_LISTED)
        )
    return found


def _by_sums(columns: Values) -> NDArray[np.intp]:
    """The rows that each close a group, if the groups are the table but for a grand total."""
    n = len(columns[0])
    for of_means, step, skip in itertools.product((False, True), (1, -1), (0, 1)):
        found = _chain([values[::step][skip:] for values in columns], of_means) + skip
        if len(found):
            return found if step == 1 else n - 1 - found[::-1]
    return np.empty(0, np.intp)


def _chain(columns: Values, of_means: bool) -> NDArray[np.intp]:
    """Most groups must prove something: few rows add up by chance, and so do values that recur."""
    found: list[int] = []
    proofs: list[int] = []  # Their digits
    start = 0
    while start < len(columns[0]) - 1:
        group = _first_group([values[start:] for values in columns], of_means)
        if group is None or len(found) > 2 * len(proofs) + _PATIENCE:
            return np.empty(0, np.intp)
        length, fitting = group
        row = start + length
        near = slice(max(0, row - _NEIGHBOURS), row + _NEIGHBOURS)
        new = [columns[i][row] for i in fitting if (columns[i][near] == columns[i][row]).sum() == 1]
        if length > 2 and new:  # A mean is a likely value, so its first digits prove little.
            proofs.append(sum(max(0, _significant_digits(value) - 3 * of_means) for value in new))
        found.append(row)
        start = row + 1
    is_proven = len(proofs) > max(1, len(found) / 2) and sum(proofs) >= _FEWEST_DIGITS
    return np.array(found if is_proven else [], np.intp)


def _first_group(columns: Values, of_means: bool) -> tuple[int, list[int]] | None:
    """The first row of which half the numbers are sums, or means, of those above; and where."""
    for size in _GROUP_SIZES:
        rows = np.nan_to_num(np.column_stack([values[:size] for values in columns]))
        above, rows = rows.cumsum(axis=0)[:-1], rows[1:]
        if of_means:
            above /= np.arange(1, len(rows) + 1)[:, None]
        fits = np.abs(above - rows) < (1e-8 if of_means else 1e-10) * np.abs(rows)
        closes = fits.any(axis=1) & (2 * fits.sum(axis=1) >= np.count_nonzero(rows, axis=1))
        if closes.any():
            last = int(closes.argmax())
            return last + 1, np.flatnonzero(fits[last]).tolist()
    return None


def _significant_digits(value: float) -> int:
    return len(f"{abs(value):.5e}".partition("e")[0].replace(".", "").rstrip("0"))


def _by_captions(table: Table, columns: Values) -> NDArray[np.intp]:
    n = len(columns[0])
    rows = (pair for pair in table.rows_containing(_STEMS) if pair[0] < n)
    captions = {index: (row.line, caption) for index, row in rows if (caption := _caption(row))}
    found = np.array(list(captions), np.intp)
    is_data = np.ones(n, np.bool_)
    is_data[found] = False
    is_inner = (found > is_data.argmax()) & (found < n - is_data[::-1].argmax())
    if not (is_inner.any() and is_data.any()):  # Totals at the ends alone are not subtotals.
        return found[:0]
    below = _rows_summed([values[::-1] for values in columns], is_data[::-1])[::-1]
    summed = np.maximum(_rows_summed(columns, is_data), below)
    is_report = summed[is_inner].max() > 1 and np.mean(summed[is_inner] > 0) >= 0.5
    if is_report and summed.all():
        return found
    line, caption = captions[found[summed == 0 if is_report else is_inner][0]]
    place = f"{table.line_word} {line}, {quote(caption)},"
    if is_report:
        raise ValueError(
            f"{place} looks like a subtotal, but is not the sum of its group: "
            f"leave it out with --skip {line}, or add --no-totals"
        )
    table.notes.append(f"{place} is taken for data: if it is a subtotal, leave it out with --skip")
    return found[:0]


def _caption(row: Row) -> str:
    return next(filter(_CAPTION.fullmatch, row.cells), "")


def _rows_summed(columns: Values, is_data: Flags) -> NDArray[np.intp]:
    """For each of the other rows, how many data rows above it it sums: 0 if none, 1 if it is blank.

    The second in a run of such rows reaches back to the last that was second, and so on. Any may
    reach back to the top. Half of a row's numbers must be sums or means, and one a sum.
    """
    found = np.flatnonzero(~is_data)
    before = is_data.cumsum()[found]
    depths = np.arange(len(found)) - before.searchsorted(before)
    levels = [np.flatnonzero(depths == depth) for depth in range(_DEEPEST)]

    def spans(running: NDArray[Any]) -> NDArray[Any]:
        both = np.array([running, running])
        for level in levels:
            both[0, level] = np.diff(running[level], prepend=0)
        return both

    sums, means = np.zeros((2, 2, len(found)), np.intp)
    filled = np.zeros(len(found), np.intp)
    for values in columns:
        known = np.nan_to_num(values)
        totals = spans((known * is_data).cumsum()[found])
        counts = spans((~np.isnan(values) & is_data).cumsum()[found])
        own = np.where(known[found] == 0, np.nan, known[found])
        is_sum = np.isclose(totals, own, ROUNDING, 0)
        sums += is_sum
        means += ~is_sum & np.isclose(totals, own * counts, ROUNDING, 0)
        filled += known[found] != 0
    adds_up = (sums > 0) & (2 * (sums + means) >= filled)
    return np.where(filled, (spans(before) * adds_up).max(axis=0), 1)
