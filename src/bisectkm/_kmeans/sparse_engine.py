"""Lloyd's two steps on sparse rows. Centres stay sparse too."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.grouping import by_label
from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, narrowed, sparse
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans.sparse_means import cluster_means
from bisectkm._rows.data import Data, row_vectors
from bisectkm._rows.sparse_index import CenterIndex, SumIndex
from bisectkm._rows.sparse_search import IndexedCenters, as_matrix, in_doubles


class SparseLloyd:
    """Both the `Search` and the `Means` of `bisectkm._kmeans.engine`.

    Once few rows move, a `SumIndex` follows them, and the centres are computed only on demand.
    """

    def __init__(self, data: Data, team: Team) -> None:
        self._data, self._team, self._rows = data, team, sparse(data.values)
        taking_part = np.ones(data.n, bool)
        for factors in (data.weights, data.scale):
            if factors is not None:
                taking_part &= factors > 0
        self._fitted = np.flatnonzero(taking_part).astype(np.int64, copy=False)
        self._lengths = np.diff(self._rows.indptr)[self._fitted]
        self._centers = self._rows.take(np.arange(0))

    def start(self, centers: Vectors, guess: Labels | None = None) -> None:
        if centers is not self._centers:  # Its own are still known to be the means of some labels.
            rows, self._centers, self._used = narrowed(self._rows, in_doubles(centers))
            self._matrix, self._k = self._data.view(rows), centers.shape[0]
            #: The labels that `_centers` are the means of.
            self._averaged: Labels = np.full(self._data.n, -1, np.int32)
        self._labels: Labels = np.full(self._data.n, -1, np.int32)
        self._updated = self._averaged  # The labels at the last update.
        self._sums: SumIndex | None = None
        self._all_means = self._spoilt = self._assigned = False

    def assign(self) -> None:
        if self._assigned:
            return
        index = self._sums or CenterIndex(as_matrix(self._centers), as_matrix(self._centers))
        self._labels, self._assigned = np.empty(self._data.n, np.int32), True
        index.search(self._matrix, None, self._team, self._labels, None)
        if len(doubted := np.flatnonzero(self._labels < 0)):
            rows = Data(row_vectors(self._data, doubted))
            self._labels[doubted] = IndexedCenters(self.centers()).nearest(rows, self._team)

    def relabel(self, labels: Labels) -> None:
        self._labels, self._assigned = labels, False

    def reset(self) -> None:
        self._tallied = self._labels

    def tally(self) -> bool:
        before, self._tallied = self._tallied, self._labels
        self._counts = np.bincount(self._labels[self._fitted], minlength=self._k)
        return bool((before != self._labels)[self._fitted].any())

    def update(self) -> float:
        if np.array_equal(self._labels, self._updated):
            return 0.0
        shift, self._assigned = self._follow(), False
        if shift < 0:
            self._sums = None
            self._average(self._updated)
            shift = self._average(self._labels)
        self._updated, self._all_means = self._labels, bool(self._counts.all())
        return shift

    def _follow(self) -> float:
        """Update the sums alone, and return the shift; or -1 if that would not do."""
        if self._spoilt or not (self._all_means and self._counts.all()):
            return -1
        moved = self._fitted[(self._updated != self._labels)[self._fitted]]
        if not 0 < 8 * len(moved) <= len(self._fitted):
            return -1
        self._sums = self._sums or SumIndex(
            self._matrix, self._k, self._updated, self._data.spherical
        )
        shift = self._sums.move(moved, self._updated, self._labels)
        self._spoilt = shift < 0
        return shift

    def _average(self, labels: Labels) -> float:
        """Make `_centers` the means of these labels, and return the shift."""
        if labels is self._averaged:
            return 0.0
        before, after = self._averaged[self._fitted], labels[self._fitted]
        k, width, moved = self._k, self._centers.width, before != after
        touched = np.zeros(k + 1, np.uint8)  # The last is for the label -1.
        touched[before[moved]] = touched[after[moved]] = True
        order, starts = by_label(after, k)
        room = np.minimum(np.bincount(after, self._lengths, k), width) * touched[:k]
        indptr, columns, values, shifts = cluster_means(
            self._matrix,
            self._team,
            as_matrix(self._centers),
            self._fitted[order],
            starts,
            touched,
            _starts(room),
            self._data.spherical,
        )
        self._centers, self._averaged = SparseRows(indptr, columns, values, width), labels
        return float(shifts.sum())

    def counts(self) -> Ids:
        return self._counts.astype(np.int64)

    def labels(self) -> Labels:
        return self._labels.copy()

    def centers(self) -> SparseRows:
        self._average(self._updated)
        if self._used is None:
            return self._centers
        columns = self._used[self._centers.columns]
        return self._centers._replace(columns=columns, width=self._rows.width)

    def weights(self) -> Floats:
        weights = None if self._data.weights is None else self._data.weights[self._fitted]
        return np.bincount(self._labels[self._fitted], weights, self._k).astype(np.float64)


def _starts(lengths: NDArray[np.generic]) -> NDArray[np.int64]:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths.astype(np.int64), out=starts[1:])
    return starts
