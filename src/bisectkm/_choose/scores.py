"""The variance ratio (Caliński and Harabasz, 1974) and the silhouette (Rousseeuw, 1987)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bisectkm._base.sparse import take
from bisectkm._base.types import Floats, Labels
from bisectkm._choose.sample import SAMPLE_ROWS, Sample
from bisectkm._choose.silhouette import silhouettes_of
from bisectkm._rows.data import Data
from bisectkm._rows.distance_table import engine_distances
from bisectkm._rows.nearest import team_for

_BLOCK_ROWS = 128


class Scores(NamedTuple):
    """How well k clusters fit. But for the SSE, higher is better, and one cluster has NaN."""

    k: int
    sse: float
    variance_ratio: float
    silhouette: float

    @property
    def merit(self) -> float:
        """The product of two ratios of "between" to "within": of variances, and of distances.

        Alone, the first keeps rising with k in few columns, and the second merges near clusters.
        """
        if not self.silhouette > 0:
            return 0.0
        if self.silhouette >= 1:
            return math.inf
        return self.variance_ratio * self.silhouette / (1 - self.silhouette)


def variance_ratio(total_sse: float, sse: float, n_rows: int, k: int) -> float:
    """The variance between k clusters over that within them. It is NaN for one cluster."""
    if k == 1:
        return math.nan
    if sse == 0:
        return math.inf
    return max(total_sse - sse, 0) / sse * (n_rows - k) / (k - 1)


def silhouettes(sample: Sample, labelings: Sequence[Labels], threads: int | None) -> Floats:
    """The weighted mean silhouette for each labelling of the sample's rows.

    The distances are the costly part, so each block of them serves all labellings.
    """
    scored = np.arange(min(len(sample.ids), SAMPLE_ROWS))
    values = np.empty((len(labelings), len(scored)))
    data = Data(sample.vectors)
    with team_for(data, _BLOCK_ROWS, threads) as team:
        for start in range(0, len(scored), _BLOCK_ROWS):
            block = scored[start : start + _BLOCK_ROWS]
            table = engine_distances(data, take(sample.vectors, block), team)
            for labels, row in zip(labelings, values, strict=True):
                row[block] = silhouettes_of(table, start, labels, sample.weights)
    return np.asarray(np.average(values, axis=1, weights=sample.weights[scored]))
