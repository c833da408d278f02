"""The first two principal components of dense or sparse rows, without a copy of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import sample_of
from bisectkm._base.sparse import SparseRows, Vectors
from bisectkm._base.types import Floats
from bisectkm._rows.data import Data

_VALUES = 1 << 21  # Dense values in the sample,
_BLOCK = 1 << 16  # and in a block that is projected at once, in the cache.
_SAMPLE_ROWS = 500, 20_000
_DIRECTIONS, _ROUNDS = 10, 7
_FEWEST_WITH_OUTLIERS = 20
_OUTLIER_SHARE = 0.02  # At most
_OUTLIER_DISTANCE = 3  # Times that of the farthest of the other rows
_MOST_NAMED = 3


class Projection:
    """Fitted on a sample by subspace iteration, which only ever multiplies by the rows.

    The sample is without outliers, each of which would take an axis for itself.
    """

    shares: Floats  #: Of the sample's variance, along each of the two axes.

    def __init__(self, data: Data) -> None:
        count = min(data.n, int(np.clip(_VALUES * data.n // data.size, *_SAMPLE_ROWS)))
        ids = sample_of(data.n, count)
        sample: Any
        if isinstance(data.values, SparseRows):
            sample = _scipy_rows(data.values.take(ids)).astype(np.float64)
            if data.scale is not None:
                sample = sample.multiply(data.scale[ids, None]).tocsr()
            sample = sample[_ordinary(np.asarray(sample.power(2).sum(axis=1)).ravel())]
            self._mean = sample.mean(axis=0)
            total = (sample.data**2).sum() - sample.shape[0] * self._mean @ self._mean
        else:
            sample = data.rows(ids)
            middle = np.median(sample[:: 1 + count // _SAMPLE_ROWS[0]], axis=0)
            sample = sample[_ordinary(np.square(sample - middle).sum(axis=1))]
            self._mean = sample.mean(axis=0)
            sample -= self._mean
            sample /= np.abs(sample).max() or 1
            total = np.vdot(sample, sample)

        # Centring the scores stands in for centring the rows, which would make sparse ones dense.
        scores = np.random.default_rng(0).standard_normal((sample.shape[0], _DIRECTIONS))
        for _ in range(_ROUNDS):
            scores = sample @ (sample.T @ _centered(scores))
            scores = np.linalg.qr(_centered(scores))[0]
        axes, lengths, _ = np.linalg.svd(sample.T @ _centered(scores), full_matrices=False)
        found = min(2, len(lengths))
        self._axes, self.shares = np.zeros((data.d, 2)), np.zeros(2)
        self._axes[:, :found] = axes[:, :found]
        self._axes *= np.sign(self._axes[np.abs(self._axes).argmax(axis=0), [0, 1]])
        self.shares[:found] = lengths[:found] ** 2 / total if total > 0 else 0

    def main_columns(self, axis: int) -> list[tuple[int, bool]]:
        """The few columns that count most along an axis, each with whether it rises along it."""
        loadings = self._axes[:, axis]
        sizes = np.abs(loadings)
        first = np.argsort(-sizes, kind="stable")[:_MOST_NAMED].tolist()
        return [
            (column, loadings[column] > 0) for column in first if sizes[column] > sizes.max() / 2
        ]

    def __call__(self, vectors: Vectors, scale: Floats | None = None) -> Floats:
        """Two coordinates for each of the vectors, each first multiplied by its `scale`."""
        count, width = vectors.shape
        factors = np.ones((count, 1)) if scale is None else scale[:, None]
        points = np.empty((count, 2))
        if isinstance(vectors, SparseRows):
            points[:] = _scipy_rows(vectors) @ self._axes * factors - self._mean @ self._axes
            return points
        step = 1 + _BLOCK // width
        for rows in (slice(start, start + step) for start in range(0, count, step)):
            block = vectors[rows] if scale is None else vectors[rows] * factors[rows]
            points[rows] = (block - self._mean) @ self._axes
        return points


def reach(distances: Floats) -> float:
    """The distance from the middle of the rows beyond which one is an outlier."""
    if len(distances) < _FEWEST_WITH_OUTLIERS:
        return np.inf
    usual = float(np.quantile(distances, 1 - _OUTLIER_SHARE, method="lower"))
    return _OUTLIER_DISTANCE * usual or np.inf


def _ordinary(squares: Floats) -> NDArray[np.intp]:
    distances = np.sqrt(squares)
    return np.flatnonzero(distances <= reach(distances))


def _centered(scores: Floats) -> Floats:
    mean: Floats = scores.mean(axis=0)
    return scores - mean


def _scipy_rows(rows: SparseRows) -> Any:
    from scipy.sparse import csr_array  # Whoever has sparse rows has SciPy.

    return csr_array((rows.values, rows.columns, rows.indptr), shape=rows.shape)
