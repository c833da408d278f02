"""Rows that sum up others: totals, subtotals and statistics.

Neither a caption nor a sum is enough: Total is also a company, and 1 + 2 = 3 in any table.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import quote
from bisectkm.cli.tables.base import Row, Table
from bisectkm.cli.tables.shape import list_lines
from bisectkm.cli.tables.spelling import is_word

Columns = Sequence[NDArray[Any]]

_CAPTIONS: dict[Callable[[Any], Any], str] = {
    np.sum: "total totals totale totaal totalt totaux sum suma summe somme gesamt ergebnis "
    "zusammen razem celkem toplam итог итого всего "
    "小计 小計 合计 合計 总计 總計 総計 汇总 集計 소계 합계",
    np.mean: "average avg mean all overall mittelwert durchschnitt moyenne promedio 平均",
    np.median: "median",
    np.min: "min minimum",
    np.max: "max maximum",
    len: "count anzahl",
    lambda values: values.std(ddof=len(values) > 1): "sd std stdev stddev standarddeviation",
}
_STATISTICS = {word: function for function, words in _CAPTIONS.items() for word in words.split()}
_SUM_WORDS = _CAPTIONS[np.sum].split()
_SUM = rf"(grand\W?|sub\W?|sous\W|zwischen|gesamt|ins)?({'|'.join(_SUM_WORDS)})"
_BARE_SUM = re.compile(rf"\W*{_SUM}\W*", re.IGNORECASE)
_NAMED_SUM = re.compile(rf"\W*{_SUM}\b.{{0,60}}|.{{0,60}}\b{_SUM}\W*", re.IGNORECASE)

_ROUNDING = 0.01  # How far a row with a caption may be from what its rounded parts give
_COINCIDENCE = 1e-4  # The same for a row without one
_FEWEST_DIGITS = 6  # So many digits do not agree by chance.
_FEWEST_PARTS = 5
_MOST_STATISTICS = 20
_MOST_COLUMNS = 16
_MOST_LISTED = 1000
_LARGEST_GROUP = 4096
_NEIGHBORS = 64
_PATIENCE = 8


class Totals:
    """Finds the aggregates among a table's rows from `offset` on, and notes them."""

    def __init__(self, table: Table, columns: Columns, offset: int) -> None:
        self._table, self._offset = table, offset
        self._columns = [*columns[:_MOST_COLUMNS], *columns[_MOST_COLUMNS:][-2:]]
        self._doubts: set[int] = set()  # Rows with a caption or a sum, but not both
        self.is_data = np.ones(len(columns[0]), np.bool_)
        with np.errstate(over="ignore", invalid="ignore"):
            self._leave_out(self._subtotals(), "taken for subtotals")
            rows, fate = np.flatnonzero(self.is_data), "taken for totals or statistics"
            if len(rows) > 2:
                found = self._at_end(rows[:0:-1][:_MOST_STATISTICS].tolist(), slice)
                found = found or self._at_end(rows[:2].tolist(), lambda i: slice(i + 1, None))
                self._leave_out(found, fate)
        doubts = [index for index in self._doubts if self.is_data[index]]
        self._note(doubts, "taken for data: leave out any totals with --skip")

    def _row(self, index: int) -> Row:
        return self._table.row(self._offset + index)

    def _note(self, rows: Sequence[int], fate: str) -> None:
        if lines := [self._row(index).line for index in sorted(rows)]:
            self._table.notes.append(list_lines(lines, self._table.line_word, fate))

    def _leave_out(self, rows: list[int], fate: str) -> None:
        self.is_data[rows] = False
        self._note(rows, fate)

    def _ask(self, index: int, why: str, alike: Sequence[int] = ()) -> ValueError:
        row, rows = self._row(index), sorted({index, *alike})
        lines = ",".join(str(self._row(each).line) for each in rows[:_MOST_LISTED])
        name = _caption(row) or next(filter(is_word, row.cells), row.cells[0])
        return ValueError(
            f"{self._table.line_word} {row.line}, {quote(name)}, {why}: leave it and any other "
            f"totals out with --skip {lines}, or keep them with --no-totals"
        )

    def _test(self, index: int, span: slice, statistic: Any, tolerance: float) -> list[float]:
        """If a row aggregates the data in a span, return those of its numbers that show it.

        Most must. But beside a sum, a number within the range of the span may be a rate.
        """
        agreeing, balance = [], 0
        for values in self._columns:
            own, parts = float(values[index]), values[span]
            is_part = self.is_data[span] & np.isfinite(parts)
            parts = parts if is_part.all() else parts[is_part]
            if not (len(parts) and math.isfinite(own)) or (own == 0 and statistic is np.sum):
                continue
            if math.isclose(own, statistic(parts), rel_tol=tolerance):
                agreeing.append(own)
                balance += 1
            else:
                balance += 1 if statistic is np.sum and parts.min() <= own <= parts.max() else -1
        return agreeing if balance > 0 or (balance == 0 and statistic is np.sum) else []

    def _test_caption(self, index: int, span: slice) -> list[float]:
        row = self._row(index)
        statistic = _statistic(row)
        if statistic is np.mean or _is_bare(row):  # "All" and "Total" stand for either.
            return max((self._test(index, span, f, _ROUNDING) for f in (np.sum, np.mean)), key=len)
        return self._test(index, span, statistic, 0 if statistic in (np.min, np.max) else _ROUNDING)

    def _at_end(self, rows: list[int], others: Callable[[int], slice]) -> list[int]:
        """Which of some rows, counted from one end of the table, are aggregates of the rest."""
        run = list(itertools.takewhile(lambda index: _statistic(self._row(index)), rows[:-1]))
        # Where Total is a name on other rows, it is one here.
        is_a_value = any(map(_is_bare, map(self._row, self._doubts)))
        self._doubts.update(run)
        while run:  # The innermost may be data, such as a Max.
            found = [self._test_caption(index, others(run[-1])) for index in run]
            if all(found):
                row = self._row(run[0])
                needed = _FEWEST_DIGITS if _statistic(row) in (np.min, np.max) else 3
                if len(run) == 1 and not _is_bare(row) and _digits(found[0]) < needed:
                    raise self._ask(run[0], "could be a name or a statistic")
                return run
            if _is_bare(self._row(run[-1])) and not (is_a_value or found[-1]):
                raise self._ask(run[-1], "looks like totals, but is not the sum of the others")
            run.pop()
        return rows[:1] if self._is_plain_total(rows[0], rows[1], others(rows[0])) else []

    def _is_plain_total(self, index: int, inner: int, span: slice) -> bool:
        """Whether a first or last row without a caption is the sum of the others."""
        sums = self._test(index, span, np.sum, _COINCIDENCE)
        # Few rows add up by chance, and so do 1, 2, 4, 8.
        sums = [s for s in sums if all(abs(s - 2 * v[inner]) > abs(s) / 99 for v in self._columns)]
        if not sums:
            return False
        row, neighbor = self._row(index), self._row(inner)
        is_named = any(map(is_word, row.cells))
        has_gap = _has_gap(row, neighbor)
        weight = _digits(sums) * (self.is_data.sum() > _FEWEST_PARTS or has_gap)
        if weight > 1 and has_gap:
            return True
        if weight > 2 and not is_named and 2 * len(sums) > len(self._columns):
            return True
        if weight >= _FEWEST_DIGITS or (weight > 3 and (len(sums) > 1 or not is_named)):
            raise self._ask(index, "is not called a total, but is the sum of the others")
        if weight:
            self._doubts.add(index)
        return False

    def _subtotals(self) -> list[int]:
        n = len(self.is_data)
        lowest = max(2, n - _MOST_STATISTICS)
        while n > lowest and _statistic(self._row(n - 1)) not in (None, np.sum):
            n -= 1
        columns = [values[:n] for values in self._columns]
        trials = [(columns, False), (columns, True), *(([values], False) for values in columns[:3])]
        for (chosen, of_means), step, skip in itertools.product(trials, (1, -1), (0, 1)):
            if found := _chain([values[::step][skip:] for values in chosen], of_means):
                found = [skip + i if step == 1 else n - 1 - skip - i for i in found]
                has_grand_total = _caption(self._row(0)) or _caption(self._row(n - 1))
                if not has_grand_total and _is_ordinary(
                    *map(self._row, (found[0], found[0] - step))
                ):
                    raise self._ask(min(found), "is not called a total, but sums up a group", found)
                return found
        hits = self._table.rows_containing(_SUM_WORDS)
        found = [i - self._offset for i, row in hits if 0 <= i - self._offset < n and _caption(row)]
        return self._with_captions(found, n)

    def _with_captions(self, found: list[int], n: int) -> list[int]:
        """These rows are subtotals if they add up. They are names if few of them do."""
        inner = [
            index for place, index in enumerate(found) if place < index < n - len(found) + place
        ]
        proofs: dict[int, list[float]] = {index: [] for index in found}
        self.is_data[found], weight = False, 0
        for rows, edge in ((found, -1), (found[::-1], n)) if inner else ():
            # Of such rows in a run, the first closes a group, the second a group of groups.
            starts, depth = [edge] * _PATIENCE, 0
            for place, (before, index) in enumerate(itertools.pairwise([-2, *rows])):
                if (
                    place == _NEIGHBORS
                    and 4 * sum(map(bool, map(proofs.get, rows[:place]))) < place
                ):
                    break
                depth = min(depth + 1, _PATIENCE - 1) if abs(before - index) == 1 else 0
                low, high = sorted((index, starts[depth]))
                starts[: depth + 1] = [index] * (depth + 1)
                proofs[index] = proofs[index] or self._test_caption(index, slice(low + 1, high))
                if proofs[index] and high - low > 2:
                    weight = max(weight, _digits(proofs[index]) + 2 * _is_bare(self._row(index)))
        self.is_data[found] = True
        failed = [i for i in inner if not proofs[i] and any(abs(v[i]) > 0 for v in self._columns)]
        is_report = 2 * len(failed) <= len(inner) and weight * (len(inner) - len(failed)) > 2
        is_regular = len(inner) > 1 and len(found) > len(inner) and np.ptp(np.diff(inner)) == 0
        if failed and (is_report or (is_regular and _is_bare(self._row(failed[0])))):
            raise self._ask(failed[0], "looks like a subtotal, but is not the sum of its group")
        self._doubts.update(() if is_report else inner)
        return list({*inner, *filter(proofs.get, found)}) if is_report else []


def _caption(row: Row) -> str:
    return next(filter(_NAMED_SUM.fullmatch, row.cells), "")


def _is_bare(row: Row) -> bool:
    return any(map(_BARE_SUM.fullmatch, row.cells))


def _has_gap(row: Row, neighbor: Row) -> bool:
    """Whether a row is blank where its neighbour has a name."""
    return any(is_word(c) and not row.cell(i).strip() for i, c in enumerate(neighbor.cells))


def _is_ordinary(row: Row, neighbor: Row) -> bool:
    """Whether a row is named just as the data beside it is."""
    return any(map(is_word, row.cells)) and not (_statistic(row) or _has_gap(row, neighbor))


def _statistic(row: Row) -> Callable[[Any], Any] | None:
    name = re.sub(r"\W|^grand", "", next(filter(is_word, row.cells), "").lower())
    return np.sum if _caption(row) else _STATISTICS.get(name)


def _digits(numbers: Sequence[float]) -> int:
    return sum(len(f"{abs(number):.5e}"[:7].replace(".", "").rstrip("0")) for number in numbers)


def _chain(columns: Columns, of_means: bool) -> list[int]:
    """The rows that close groups with exact sums or means, if those groups are the whole table."""
    found: list[int] = []
    proofs: list[int] = []  # Their digits. Few rows add up by chance, and so do values that recur.
    start, size = 0, _NEIGHBORS
    while start < len(columns[0]) - 1:
        if size > _LARGEST_GROUP or len(found) > 2 * len(proofs) + _PATIENCE:
            return []
        rows = np.nan_to_num(np.array([values[start : start + size] for values in columns], float))
        above, rows = rows.cumsum(axis=1)[:, :-1], rows[:, 1:]
        if of_means:
            above /= np.arange(1, rows.shape[1] + 1)
        fits = np.abs(above - rows) < (1e-8 if of_means else 1e-10) * np.abs(rows)
        closes = fits.any(axis=0) & (2 * fits.sum(axis=0) >= np.count_nonzero(rows, axis=0))
        if not closes.any():
            size *= 8
            continue
        row = start + 1 + int(closes.argmax())
        near = slice(max(0, row - _NEIGHBORS), row + _NEIGHBORS)
        fitting = itertools.compress(columns, fits[:, closes.argmax()])
        new = [values[row] for values in fitting if (values[near] == values[row]).sum() == 1]
        if row - start > 2 and new:  # A mean is a likely value, so its first digits prove little.
            proofs.append(sum(max(0, _digits([value]) - 3 * of_means) for value in new))
        found.append(row)
        start, size = row + 1, _NEIGHBORS
    return found if len(proofs) > max(1, len(found) / 2) and sum(proofs) >= _FEWEST_DIGITS else []
