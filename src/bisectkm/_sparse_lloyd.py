"""Lloyd's two steps on sparse rows. Centres stay sparse too."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from . import _machine, _postings
from ._data import Data
from ._handles import Matrix, Team
from ._metrics import Floats
from ._result import Labels
from ._sparse import SparseRows, Vectors, narrowed, sparse


def _matrix(centers: SparseRows) -> Matrix:
    return Matrix(centers.values, 0, centers.shape, None, None, centers.indptr, centers.columns)


class SparseLloyd:
    """See `bisectkm._lloyd.Engine`."""

    def __init__(self, data: Data, team: Team) -> None:
        self._data, self._team, self._rows = data, team, sparse(data.values)
        self._kernels = _machine.kernels("nearest")
        taking_part = np.ones(data.n, bool)
        for factors in (data.weights, data.scale):
            if factors is not None:
                taking_part &= factors > 0
        self._fitted = np.flatnonzero(taking_part).astype(np.int64, copy=False)
        self._lengths = np.diff(self._rows.indptr)[self._fitted]

    def start(self, centers: Vectors, guess: Labels | None = None) -> None:
        centers = sparse(centers)
        centers = centers._replace(values=centers.values.astype(np.float64, copy=False))
        rows, self._centers, self._used = narrowed(self._rows, centers)
        self._matrix = self._data.view(rows)
        self._labels: Labels = np.full(self._data.n, -1, np.int32)
        self._touched = np.zeros(centers.shape[0], np.uint8)

    def nearest(self) -> Labels:
        labels = np.empty(self._data.n, np.int32)
        if not _postings.label_nearest(
            self._kernels, self._matrix, self._team, _matrix(self._centers), labels
        ):
            raise FloatingPointError
        return labels

    def assign(self) -> bool:
        return self._take(self.nearest())

    def relabel(self, labels: Labels) -> None:
        self._take(labels)

    def _take(self, labels: Labels) -> bool:
        before, after = self._labels[self._fitted], labels[self._fitted]
        moved = before != after
        self._touched[before[moved]] = self._touched[after[moved]] = True
        self._labels, self._fitted_labels = labels, after
        self._counts = np.bincount(after, minlength=len(self._touched))
        return bool(moved.any())

    def update(self) -> float:
        k, width = self._centers.shape
        labels = self._fitted_labels
        order = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")
        room = np.minimum(np.bincount(labels, self._lengths, k), width) * self._touched
        indptr, columns, values, shifts = _postings.cluster_means(
            self._kernels,
            self._matrix,
            self._team,
            _matrix(self._centers),
            self._fitted[order],
            _starts(self._counts),
            self._touched,
            _starts(room),
            self._data.spherical,
        )
        self._centers = SparseRows(indptr, columns, values, width)
        self._touched[:] = False
        return float(shifts.sum())

    def empty(self) -> list[int]:
        return list(map(int, np.flatnonzero(self._counts == 0)))

    def labels(self) -> Labels:
        return self._labels.copy()

    def centers(self) -> SparseRows:
        if self._used is None:
            return self._centers
        columns = self._used[self._centers.columns]
        return self._centers._replace(columns=columns, width=self._rows.width)

    def weights(self) -> Floats:
        weights = None if self._data.weights is None else self._data.weights[self._fitted]
        return np.bincount(self._fitted_labels, weights, len(self._counts)).astype(np.float64)


def _starts(lengths: NDArray[np.generic]) -> NDArray[np.int64]:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths.astype(np.int64), out=starts[1:])
    return starts
