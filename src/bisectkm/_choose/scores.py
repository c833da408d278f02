"""The variance ratio (Caliński and Harabasz, 1974) and the silhouette (Rousseeuw, 1987)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bisectkm._base.arrays import by_cluster
from bisectkm._base.sparse import take
from bisectkm._base.types import Floats, Labels
from bisectkm._choose.sample import SAMPLE_ROWS, Sample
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
    groupings = [_Grouping(labels, sample.weights) for labels in labelings]
    scored = np.arange(min(len(sample.ids), SAMPLE_ROWS))
    values = np.empty((len(groupings), len(scored)))
    data = Data(sample.vectors)
    with team_for(data, _BLOCK_ROWS, threads) as team:
        for start in range(0, len(scored), _BLOCK_ROWS):
            block = scored[start : start + _BLOCK_ROWS]
            table = engine_distances(data, take(sample.vectors, block), team)
            table *= sample.weights[:, None]
            for grouping, row in zip(groupings, values, strict=True):
                row[block] = grouping.silhouettes(table, slice(start, start + len(block)))
    return np.asarray(np.average(values, axis=1, weights=sample.weights[scored]))


class _Grouping:
    """The sample's rows by cluster. Clusters that have none of them are left out."""

    def __init__(self, labels: Labels, weights: Floats) -> None:
        present, self._groups = np.unique(labels, return_inverse=True)
        self._members = by_cluster(self._groups, len(present))
        self._totals = np.bincount(self._groups, weights)
        self._peers = self._totals[self._groups] - weights  # The rest of each row's cluster

    def silhouettes(self, table: Floats, rows: slice) -> Floats:
        """For some rows, given their weighted distances as columns. A row alone scores 0."""
        sums = np.array([table[members].sum(axis=0) for members in self._members])
        own = self._groups[rows], np.arange(table.shape[1])
        with np.errstate(divide="ignore", invalid="ignore"):
            within = sums[own] / self._peers[rows]
            sums[own] = np.inf
            nearest = (sums / self._totals[:, None]).min(axis=0)
            values: Floats = (nearest - within) / np.maximum(nearest, within)
        return np.nan_to_num(values)
