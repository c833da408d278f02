"""Lloyd's two steps over blocks: an assignment is one pass, and the driver moves the centres."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from bisectkm._base.types import Floats, Ids
from bisectkm._kmeans.engine import rows_apart
from bisectkm._kmeans.lloyd import farthest_first
from bisectkm.dask import _blockwise
from bisectkm.dask._assignment import Assignment, assign
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._passes import Block, joined_columns
from bisectkm.dask._reductions import COUNT, VECTOR, WEIGHT
from bisectkm.dask._search import BlockSearch, Grouping, Tuner

# A probe may keep missing the centre that a far row needs. After so many tries, search exactly.
_MOST_PLACINGS = 8
_FEW_EMPTY = 0.01  # Under a probe, this share of the clusters may stay empty until the end.
_FAR_ROWS_EACH = 8  # That a block sends for each empty cluster, when there are many clusters.


class BlockEngine:
    """An `Engine` for Lloyd's loop. It has no labels: they stay on the workers.

    With a `tuner`, its search is probed.
    """

    def __init__(self, blocks: Blocks, centers: Floats, tuner: Tuner | None = None) -> None:
        self._blocks, self.centers, self._tuner = blocks, centers, tuner
        self._grouping: Grouping | None = None
        self._placings, self._is_finishing, self._earlier_sse = 0, False, math.inf
        self._search: BlockSearch | None = None  # These two are for the present centres.
        self._assignment: Assignment | None = None
        self._last: tuple[Floats, Assignment]  # Before the last update.

    @property
    def search(self) -> BlockSearch:
        """The one that gives `assignment`."""
        if self._search is None:
            probe = self._tuner.probe(self.centers, self._grouping) if self._tuner else None
            self._grouping = probe.grouping if probe else None
            self._search = BlockSearch(self.centers, probe)
        return self._search

    @property
    def assignment(self) -> Assignment:
        if self._assignment is None:
            self._assignment = assign(self._blocks, self.search)
        return self._assignment

    def finish(self, misses: float) -> None:
        """Let the last assignment miss this share of the nearest centres, if it is probed."""
        if self._tuner:
            self._tuner = self._tuner._replace(misses=misses) if misses else None
            self._is_finishing, self._search, self._assignment = True, None, None

    def assign(self) -> bool:
        """Whether an update would move a centre, as it cannot once the labels repeat."""
        self._sums, self._origins = self.assignment.sums, self.assignment.origins
        return bool(self.search.probe) or not np.array_equal(self._means(), self.centers)

    def far_rows(self, most: int) -> tuple[Ids, Ids]:
        if self.search.probe:
            empty = int(np.count_nonzero(self.counts() == 0))
            can_wait = not self._is_finishing and empty <= _FEW_EMPTY * len(self.centers)
            most = 0 if can_wait else min(most, _FAR_ROWS_EACH * empty)
        if self.assignment.sse == 0 or not most:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        plan, merge = (self.search, most), partial(_far_of, most)
        self._far: _FarRows = self._blocks.reduce(_far_in_block, plan, merge)
        return np.arange(len(self._far.labels)), self._far.labels

    def move(self, rows: Ids, clusters: Ids) -> None:
        self._sums, self._origins = self._sums.copy(), self._origins.copy()
        self._grouping = None  # These centres are leaving their groups.
        far = (column[rows] for column in self._far[1:])
        for empty, source, weight, row in zip(clusters, *far, strict=True):
            self._sums[source, [COUNT, WEIGHT]] -= 1, weight
            self._sums[source, VECTOR] -= weight * (row - self._origins[source])
            self._sums[empty, [COUNT, WEIGHT]], self._origins[empty] = (1, weight), row

    def place(self, rows: Ids, clusters: Ids) -> None:
        """The probe stays as it is, so that labels change only around these centres."""
        _, probe, placed = self.search
        self.centers, self._assignment = self.centers.copy(), None
        self.centers[clusters] = self._far.rows[rows]
        self._placings += 1
        placed = clusters if placed is None else np.union1d(placed, clusters)
        probe = probe if self._placings <= _MOST_PLACINGS else None
        self._search = BlockSearch(self.centers, probe, placed)

    def update(self) -> float:
        self._last = self.centers, self.assignment
        means = self._means()
        self._shifts = np.square(means - self.centers).sum(axis=1)
        if not np.array_equal(means, self.centers):
            self.centers, self._search, self._assignment = means, None, None
        return float(self._shifts.sum())

    def counts(self) -> Ids:
        return self.assignment.sums[:, COUNT].astype(np.int64)

    def _means(self) -> Floats:
        means = _blockwise.centers(self._sums, self._origins, self._blocks.spherical)[0]
        is_empty = (self._sums[:, COUNT] <= 0) | (self._sums[:, WEIGHT] <= 0)
        means[is_empty] = self.centers[is_empty]
        return means

    def gained_at_most(self, share: float) -> bool:
        """Whether the last update took at most this share off the SSE, or the one before it none.

        Probes miss other rows at each step, so their updates never cease to gain a little.
        """
        sse, earlier = self._last[1].sse, self._earlier_sse
        self._earlier_sse = sse if self._tuner else math.inf
        return sse >= earlier or (self._shifts * self._sums[:, WEIGHT]).sum() <= share * sse

    def variance(self) -> float:
        """The mean variance of the columns. It needs no pass after an update."""
        return float(total_sse(*self._last) / self._blocks.shares.sum() / self._blocks.d)


def total_sse(centers: Floats, assignment: Assignment) -> float:
    """The SSE of all the rows about their mean, from their sums about the centres."""
    sums, origins = assignment[:2]
    weights = sums[:, WEIGHT]
    anchor = origins[weights.argmax()]
    mean = anchor + (weights @ (origins - anchor) + sums[:, VECTOR].sum(axis=0)) / weights.sum()
    # For a centre c, let r = sum w (x - c) and e = c - mean. Then
    # sum w |x - mean|^2 = sum w |x - c|^2 + e . (2 r + e sum w).
    residuals = sums[:, VECTOR] + weights[:, None] * (origins - centers)
    steps = centers - mean
    return assignment.sse + float((steps * (2 * residuals + weights[:, None] * steps)).sum())


class _FarRows(NamedTuple):
    """Different rows, the farthest from their centres first."""

    squares: Floats
    labels: Ids
    weights: Floats
    rows: Floats


def _far_in_block(block: Block, plan: tuple[BlockSearch, int]) -> _FarRows:
    (search, most), data = plan, block.data
    labels = block.fitted(search.labels(data, block.threads))
    squares = block.squares(labels, search.centers)
    ids = rows_apart(data, np.flatnonzero(labels >= 0), squares)
    ids = ids[farthest_first(squares[ids], labels[ids], most)]
    return _FarRows(squares[ids], labels[ids].astype(np.int64), block.weights(ids), data.rows(ids))


def _far_of(most: int, parts: list[_FarRows]) -> _FarRows:
    far = joined_columns(parts)
    kept = farthest_first(far.squares, far.labels, most)
    return _FarRows(*(column[kept] for column in far))
