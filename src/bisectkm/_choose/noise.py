"""Noise to compare the rows with.

As for the gap statistic (Tibshirani, Walther and Hastie, 2001), the noise is uniform in a box along
the principal axes. Here it has the rows' variance along each, so that an outlier cannot stretch it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from bisectkm._base.sparse import Vectors, dense, sparse
from bisectkm._base.types import Floats

_MOST_COLUMNS = 128
_NOISE_SETS = 10
_LEAST_LEAD = 1.1  # The shape of one large cloud, a ball or a box, changes the ratio by less.
_LEAST_DEVIATIONS = 3


def few_columns(vectors: Vectors) -> Floats:
    """Dense rows at nearly the same distances: many columns are hashed into a few, with signs."""
    count, width = vectors.shape
    if width <= _MOST_COLUMNS:
        return dense(vectors)
    rows, rng = sparse(vectors), np.random.default_rng(0)
    used, columns = np.unique(rows.columns, return_inverse=True)
    targets, signs = rng.permutation(len(used)) % _MOST_COLUMNS, rng.choice([-1, 1], len(used))
    cells = rows.entry_rows() * _MOST_COLUMNS + targets[columns]
    sums = np.bincount(cells, rows.values * signs[columns], count * _MOST_COLUMNS)
    return np.asarray(sums, np.float64).reshape(count, _MOST_COLUMNS)


def noise_like(points: Floats, weights: Floats, spherical: bool) -> Iterator[Floats]:
    """Sets of as many rows with the same covariance and no clusters."""
    mean = np.average(points, axis=0, weights=weights)
    offsets = (points - mean) * np.sqrt(weights / weights.sum())[:, None]
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    half_sides = np.sqrt(3 * np.abs(variances))
    middle = np.abs(mean @ axes) if spherical else 0  # Only directions depend on the origin.
    rng = np.random.default_rng(0)
    for _ in range(_NOISE_SETS):
        yield middle + half_sides * rng.uniform(-1, 1, points.shape)


def beats_noise(ratio: float, noise_ratios: Sequence[float]) -> bool:
    """Whether a variance ratio is clearly above those that the noise gets for the same k."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(noise_ratios)
        lead = np.log(ratio) - logs.mean()
        return bool(lead > max(np.log(_LEAST_LEAD), _LEAST_DEVIATIONS * logs.std(ddof=1)))
