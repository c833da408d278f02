"""The distance from every row to every centre."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse  # scikit-learn depends on SciPy.

from .. import _machine
from .._data import Data
from .._dense_passes import distance_table
from .._metrics import Floats, user_distances
from .._nearest import team_for
from .._result import distances_to
from .._sparse import SparseRows, Vectors, dense, sparse, take

_BLOCK = 1 << 18  # Values in a block of rows, and in its block of distances.
_MOST_DENSE = 1 << 23  # Sparse centres of up to this many values multiply faster as dense ones.
# |x|² - 2 x·c + |c|² has an error near 1e-16 (|x|² + |c|²). A result above this share of that sum
# keeps ten digits; any other is computed again by subtracting.
_TRUSTED = 1e-5


def all_distances(data: Data, centers: Vectors, dtype: type, threads: int | None) -> NDArray[Any]:
    """An array of (rows, centres), in the units of the metric."""
    k = centers.shape[0]
    # Subtracting is faster than a matrix product, unless both columns and centres are many.
    if not isinstance(data.values, SparseRows) and data.d * (k - 16) <= 96 * k:
        return _by_subtracting(data, dense(centers), dtype, threads)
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


def _by_subtracting(data: Data, centers: Floats, dtype: type, threads: int | None) -> NDArray[Any]:
    exact = np.float64 if data.metric == "haversine" else dtype
    table, centers = np.empty((data.n, len(centers)), exact), np.ascontiguousarray(centers)
    with team_for(data, len(centers), threads, passes=4) as team:
        if not distance_table(_machine.kernels("nearest"), data.matrix, team, centers, table):
            data.refuse()
    return user_distances(data.metric, table).astype(dtype, copy=False)


class _Squares:
    def __init__(self, data: Data, centers: Vectors, threads: int | None) -> None:
        self._data, self._threads = data, threads
        self._centers: Vectors
        if isinstance(data.values, SparseRows):
            self._centers = sparse(centers)
            matrix, self._lengths = _with_lengths(self._centers, None)
            self._factors = -2 * matrix.T.tocsr()
            if np.prod(matrix.shape) <= _MOST_DENSE:
                self._factors = self._factors.toarray()
        else:
            self._centers = array = dense(centers)
            self._origin = array.mean(axis=0)  # Measuring from here keeps the lengths small.
            shifted = array - self._origin
            self._lengths, self._factors = (shifted**2).sum(axis=1), -2 * shifted.T

    def __call__(self, ids: NDArray[np.intp]) -> Floats:
        data = self._data
        squares: Floats
        if isinstance(data.values, SparseRows):
            scale = None if data.scale is None else data.scale[ids]
            rows, lengths = _with_lengths(data.values.take(ids), scale)
        else:
            rows = data.rows(ids)
            rows -= self._origin
            lengths = np.einsum("ij,ij->i", rows, rows)
        product: Any = rows @ self._factors
        squares = np.asarray(product.toarray() if issparse(product) else product)
        sums = np.add.outer(lengths, self._lengths, dtype=np.float64)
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


def _with_lengths(rows: SparseRows, scale: Floats | None) -> tuple[Any, NDArray[Any]]:
    """The scaled rows as SciPy's matrix of doubles, and their squared lengths."""
    owners, values = rows.entry_rows(), rows.values.astype(np.float64)
    if scale is not None:
        values *= scale[owners]
    matrix = csr_array((values, rows.columns, rows.indptr), shape=rows.shape)
    return matrix, np.bincount(owners, values**2, rows.shape[0])
