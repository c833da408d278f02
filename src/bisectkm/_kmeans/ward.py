"""Merging clusters by Ward's criterion."""

from __future__ import annotations

import math

import numpy as np

from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, take
from bisectkm._base.types import Floats, Labels
from bisectkm._kmeans import starts
from bisectkm._kmeans.engine import Lloyd
from bisectkm._rows.data import Data
from bisectkm._rows.sparse_search import sparse_distances

#: Clusters that may all merge with one another; time and memory grow with its square.
MOST_AT_ONCE = 2048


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
        into, costs[batch] = _merges(lloyd.team, take(centers, batch), weights[batch])
        labels[batch] = start + into
    starts.keep_cheapest(labels, costs, k)
    engine = lloyd.on_points(centers, weights)
    engine.start(take(centers, np.unique(labels, return_index=True)[1]))
    engine.relabel(labels)
    engine.update()
    return engine.centers(), labels


def _merges(team: Team, points: Vectors, weights: Floats) -> tuple[Labels, Floats]:
    if not isinstance(points, SparseRows):
        return starts.ward_merges(team, points, weights, raw=True)
    distances = sparse_distances(Data(points), points, team)
    return starts.ward_merges(team, distances * distances.T, weights, raw=False)
