"""The rows that stand for the data where a score would cost more than a pass over all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.sparse import Vectors
from bisectkm._base.types import Floats
from bisectkm._rows.data import Data, row_vectors

SAMPLE_ROWS = 2000
ROWS_PER_CLUSTER = 20  # Enough to judge a cluster by


class Sample(NamedTuple):
    ids: NDArray[np.int64]  #: Distinct rows of the data, in random order.
    vectors: Vectors  #: Those rows in the engine's space.
    weights: Floats


def draw_sample(data: Data, rows: NDArray[np.int64] | None, most_clusters: int) -> Sample:
    """All of `rows` (None for every row), or if they are many a fixed draw by weight."""
    count = max(SAMPLE_ROWS, ROWS_PER_CLUSTER * most_clusters)
    rng = np.random.default_rng(0)
    ids = rng.permutation(data.n if rows is None else rows)
    weights = np.ones(len(ids)) if data.weights is None else data.weights[ids]
    weights /= weights.max()
    if len(ids) > count:
        # Systematic sampling: a row is drawn once for each equal step that falls in its weight.
        ends = np.cumsum(weights)
        steps = (np.arange(count) + 0.5) * (ends[-1] / count)
        drawn, times = np.unique(np.searchsorted(ends, steps), return_counts=True)
        ids, weights = ids[drawn], times.astype(np.float64)
    return Sample(ids, row_vectors(data, ids), weights)
