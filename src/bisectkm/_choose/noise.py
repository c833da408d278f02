"""Noise to compare the rows with.

As for the gap statistic (Tibshirani, Walther and Hastie, 2001), the noise is uniform in a box along
the principal axes. Here it has the rows' variance along each, so that an outlier cannot stretch it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from bisectkm._base.sparse import SparseRows, Vectors, dense
from bisectkm._base.types import Floats

_MOST_COLUMNS = 128
NOISE_SETS = 10
# The shape of one large cloud, a ball or a box, changes the variance ratio by less than this.
_LEAST_LEAD = np.log(1.1)
_LEAST_DEVIATIONS = 3
_FEW_SETS, _DEVIATIONS_OF_FEW = 3, 20  # So few may be much closer together than all would be.


def few_columns(vectors: Vectors) -> Floats:
    """Dense rows at nearly the same distances: many columns are hashed into a few, with signs."""
    count, width = vectors.shape
    if width <= _MOST_COLUMNS:
        return dense(vectors)
    rng = np.random.default_rng(0)
    if isinstance(vectors, SparseRows):
        used, columns = np.unique(vectors.columns, return_inverse=True)
        rows, values, width = vectors.entry_rows(), vectors.values, len(used)
    else:
        rows, columns, values = np.arange(count)[:, None], np.arange(width), vectors
    targets, signs = rng.permutation(width) % _MOST_COLUMNS, rng.choice([-1.0, 1.0], width)
    cells, signed = rows * _MOST_COLUMNS + targets[columns], values * signs[columns]
    sums = np.bincount(cells.ravel(), signed.ravel(), count * _MOST_COLUMNS)
    return np.asarray(sums, np.float64).reshape(count, _MOST_COLUMNS)


def noise_like(points: Floats, weights: Floats, spherical: bool) -> Callable[[int], Floats]:
    """A function from a seed to as many rows, with the same covariance and no clusters."""
    mean = np.average(points, axis=0, weights=weights)
    offsets = (points - mean) * np.sqrt(weights / weights.sum())[:, None]
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    half_sides = np.sqrt(3 * np.abs(variances))
    middle = np.abs(mean @ axes) if spherical else 0  # Only directions depend on the origin.
    shape = points.shape
    return lambda seed: middle + half_sides * np.random.default_rng(seed).uniform(-1, 1, shape)


def beats_noise(ratio: float, noise_ratios: Iterable[float]) -> bool:
    """Whether a variance ratio is clearly above those that the noise gets for the same k.

    Each of those takes a fit, so they are read only until the answer is plain.
    """
    logs = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for count, other in enumerate(noise_ratios, 1):
            logs.append(np.log(other))
            lead = np.log(ratio) - np.mean(logs)
            if not lead > _LEAST_LEAD * (1 - 1 / count):
                return False
            if count >= _FEW_SETS and lead > max(
                2 * _LEAST_LEAD, _DEVIATIONS_OF_FEW * np.std(logs, ddof=1)
            ):
                return True
        return bool(lead > max(_LEAST_LEAD, _LEAST_DEVIATIONS * np.std(logs, ddof=1)))
