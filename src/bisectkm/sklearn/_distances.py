"""The distance from every row to every centre."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array  # scikit-learn depends on SciPy.
from scipy.spatial.distance import cdist

from .._data import Data
from .._metrics import Floats, user_distances
from .._result import distances_to
from .._sparse import SparseRows, Vectors, dense, sparse, take

_BLOCK = 1 << 18  # Values in a block of rows, and in its block of distances.
_NARROW = 8  # Up to this many columns, subtracting is faster than a matrix product.
# |x|² - 2 x·c + |c|² has an error near 1e-16 (|x|² + |c|²). A result above this share of that sum
# keeps ten digits; any other is computed again by subtracting.
_TRUSTED = 1e-5


def all_distances(data: Data, centers: Vectors, dtype: type, threads: int | None) -> NDArray[Any]:
    """An array of (rows, centres), in the units of the metric."""
    k = centers.shape[0]
    distances: NDArray[Any] = np.empty((data.n, k), dtype)
    squares_of = _Squares(data, centers, threads)
    step = max(64, _BLOCK // max(k, data.size // data.n))
    for start in range(0, data.n, step):
        with np.errstate(over="ignore", invalid="ignore"):
            squares = squares_of(np.arange(start, min(start + step, data.n)))
        if not squares.max() < np.inf:
            data.refuse()
        distances[start : start + step] = user_distances(data.metric, np.sqrt(squares, out=squares))
    return distances


class _Squares:
    def __init__(self, data: Data, centers: Vectors, threads: int | None) -> None:
        self._data, self._threads = data, threads
        self._is_sparse = isinstance(data.values, SparseRows)
        self._centers = sparse(centers) if self._is_sparse else dense(centers)
        array = dense(centers)
        self._origin = array.mean(axis=0)  # Dense rows are measured from here.
        columns = array.T if self._is_sparse else (array - self._origin).T
        self._lengths = np.einsum("ij,ij->j", columns, columns)
        self._factors = np.multiply(columns, -2, order="C")

    def __call__(self, ids: NDArray[np.intp]) -> Floats:
        data = self._data
        squares: Floats
        if isinstance(data.values, SparseRows):
            block = data.values.take(ids)
            owners, values = block.entry_rows(), block.values.astype(np.float64)
            if data.scale is not None:
                values *= data.scale[ids][owners]
            rows = csr_array((values, block.columns, block.indptr), shape=block.shape)
            lengths = np.bincount(owners, values**2, len(ids))
        elif data.d <= _NARROW:
            squares = cdist(data.rows(ids), self._centers, "sqeuclidean")
            return squares
        else:
            rows = data.rows(ids)
            rows -= self._origin
            lengths = np.einsum("ij,ij->i", rows, rows)
        squares = rows @ self._factors
        sums = lengths[:, None] + self._lengths
        squares += sums
        sums *= _TRUSTED
        places, labels = np.divmod(np.flatnonzero(squares < sums), squares.shape[1])
        for start in range(0, len(places), len(ids)):
            row, label = places[start : start + len(ids)], labels[start : start + len(ids)]
            squares[row, label] = self._subtracted(ids[row], label.astype(np.int32))
        return squares

    def _subtracted(self, ids: NDArray[np.intp], labels: NDArray[np.int32]) -> Floats:
        rows = Data(take(self._data.values, ids), None, self._data.metric, self._threads)
        return distances_to(rows, self._centers, labels, self._threads)
