"""Merging clusters by Ward's criterion."""

from __future__ import annotations

import math

import numpy as np

from . import _machine, _seeds
from ._lloyd import Lloyd
from ._metrics import Floats
from ._result import Labels
from ._sparse import SparseRows, Vectors, take

#: Clusters that may all merge with one another; time and memory grow with its square.
MOST_AT_ONCE = 2048
_SKETCH = 1 << 22  # Values in a dense stand-in for sparse centres.


def merge(lloyd: Lloyd, centers: Vectors, weights: Floats, k: int) -> tuple[Vectors, Labels]:
    """Merge more than k clusters into k, the cheapest in SSE first.

    More than MOST_AT_ONCE merge only within runs of neighbours, so near ones should be together.
    Return the centres, and where each cluster went.
    """
    count = len(weights)
    labels, costs = np.empty(count, np.int32), np.empty(count)
    size = count if count <= MOST_AT_ONCE else math.ceil(count / math.ceil(count / 1024))
    for start in range(0, count, size):
        batch = np.arange(start, min(start + size, count))
        into, costs[batch] = _seeds.ward_merges(
            _machine.kernels("nearest"), lloyd.team, _points(take(centers, batch)), weights[batch]
        )
        labels[batch] = start + into
    _seeds.keep_cheapest(labels, costs, k)
    engine = lloyd.engine_for(centers, weights)
    engine.start(take(centers, np.unique(labels, return_index=True)[1]))
    engine.relabel(labels)
    engine.update()
    return engine.centers(), labels


def _points(centers: Vectors) -> Floats:
    """Dense rows with the centres' distances; nearly so, if sparse ones have too many columns."""
    if not isinstance(centers, SparseRows):
        return centers
    count = centers.shape[0]
    used, places = np.unique(centers.columns, return_inverse=True)
    width = max(1, min(len(used), _SKETCH // count))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(used))
    cells = centers.entry_rows() * width + places % width
    sums = np.bincount(cells, centers.values * signs[places], count * width)
    return sums.astype(np.float64, copy=False).reshape(count, width)
