"""Merging clusters by Ward's criterion."""

from __future__ import annotations

import contextlib
import itertools

import numpy as np

from bisectkm._base.grouping import by_label
from bisectkm._base.native import Team
from bisectkm._base.sparse import SparseRows, Vectors, take
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans import starts
from bisectkm._kmeans.engine import Lloyd
from bisectkm._kmeans.summary import float_leaves
from bisectkm._rows.data import Data
from bisectkm._rows.sparse_search import IndexedCenters

# Clusters merge only within batches of near ones, since time grows with the square of a batch.
_BATCH, _LARGEST_BATCH = 256, 1024


def merge(lloyd: Lloyd, centers: Vectors, weights: Floats, k: int) -> tuple[Vectors, Labels]:
    """Merge more than k clusters into k, the cheapest in SSE first.

    Near clusters should be together. Return the centres, and where each cluster went.
    """
    order, edges = _batches(centers, lloyd.team)
    into, costs = _merges(take(centers, order), weights[order], edges, lloyd.team)
    starts.keep_cheapest(into, costs, k)
    labels = np.empty_like(into)
    labels[order] = into
    return lloyd.on_points(centers, weights).means_of(labels)[0], labels


def _batches(centers: Vectors, team: Team) -> tuple[Ids, Ids]:
    """The clusters batch by batch, and where each batch starts and the last ends.

    The batches come from a tree of the centres themselves. The tree that made the clusters would
    not do: the halves of a cluster that one of its first splits cut must be able to merge.
    """
    count = centers.shape[0]
    labels = np.zeros(count, np.int32)
    if count >= 2 * _BATCH and not isinstance(centers, SparseRows):
        with contextlib.suppress(OverflowError):
            labels = float_leaves(Data(centers), None, count // _BATCH, team, by_weight=True).labels
    order, edges = by_label(labels, int(labels.max()) + 1)
    pieces = [
        np.linspace(start, stop, -((start - stop) // _LARGEST_BATCH), endpoint=False)
        for start, stop in itertools.pairwise(edges.tolist())
    ]
    return order, np.concatenate([*pieces, [count]]).astype(np.int64)


def _merges(points: Vectors, weights: Floats, edges: Ids, team: Team) -> tuple[Labels, Floats]:
    if not isinstance(points, SparseRows):
        return starts.ward_merges(team, points, weights, edges)
    into, costs = np.empty(len(weights), np.int32), np.empty(len(weights))
    for start, stop in itertools.pairwise(edges.tolist()):
        batch = np.arange(start, stop)
        members = points.take(batch)
        distances = IndexedCenters(members).distances(Data(members), team)
        own, costs[batch] = starts.ward_merges(team, distances * distances.T, weights[batch], None)
        into[batch] = start + own
    return into, costs
