"""A refined tree: the clusters of k-means as its leaves, and their centres bisected above them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from bisectkm._base.sparse import stack, take
from bisectkm._base.types import Floats, Ids
from bisectkm._bisect.fit import grow_tree, tree_team
from bisectkm._kmeans.engine import Lloyd
from bisectkm._results.nodes import summed_upwards
from bisectkm._results.territories import territory_fields
from bisectkm._rows.data import TOKEN_SHARE, Data
from bisectkm._rows.distances import weighted_squares
from bisectkm._rows.nearest import team_for


def refined_fields(
    data: Data, rows: Ids | None, flat: dict[str, Any], select: str, threads: int | None
) -> dict[str, Any]:
    """The arrays of a tree, from those of a result of k-means on the same data."""
    labels, centers, weights = flat["labels"], flat["_vectors"], flat["weights"]
    k = len(weights)
    territories = {name: value for name, value in flat.items() if name.startswith("_site")}
    if not territories:  # The rows are nearest to these centres, which are not quite their means.
        territories = territory_fields(centers)
        with team_for(data, 1, threads) as team:
            centers = Lloyd(data, rows, team).means_of(labels)[0]
    sse = np.bincount(labels, weighted_squares(data, centers, labels, threads), k)
    # Unit vectors of weight w sum to a length of w - SSE / 2.
    pulls = np.maximum(weights - sse / 2, weights * TOKEN_SHARE) if data.spherical else weights
    summary = Data(centers, pulls, "cosine" if data.spherical else "euclidean", threads)
    with tree_team(summary, k, threads) as team:
        above = grow_tree(summary, k, team, select=select)
    splits, leaves, copied = _with_copies_apart(above._splits, above.leaves[above.labels], weights)
    summed = partial(summed_upwards, splits, leaves)
    between = above._node_sse[copied]
    between[leaves], copied[leaves] = 0, len(above.nodes) + np.arange(k)
    node_centers = take(stack(above._node_centers, centers), copied)
    node_labels = np.zeros(2 * k - 1, np.int32)
    for split, node in enumerate(splits.tolist()):
        node_labels[2 * split + 1], node_labels[2 * split + 2] = node_labels[node], split + 1
    labels = node_labels[leaves][labels]
    if data.scale is not None:
        labels[data.scale == 0] = 0
    return territories | {
        "labels": labels,
        "_splits": splits,
        "_offsets": np.zeros(k - 1),
        "_pivots": take(node_centers, np.arange(1, 2 * k - 1)),
        "_node_sizes": summed(np.bincount(labels, minlength=k)[node_labels[leaves]]),
        "_node_weights": summed(weights),
        "_node_sse": summed(sse) + between,
        "_node_centers": node_centers,
        "_site_owners": leaves,
    }


def _with_copies_apart(splits: Ids, leaves: Ids, weights: Floats) -> tuple[Ids, Ids, Ids]:
    """More splits, for clusters with one centre, which bisection has left in one leaf.

    Return all the splits, each cluster's leaf, and for each node the old node that it lies in.
    """
    all_splits, copied = splits.tolist(), list(range(2 * len(splits) + 1))
    leaves, keepers = leaves.astype(np.int64), dict[int, int]()
    for cluster in np.argsort(-weights, kind="stable").tolist():
        old = int(leaves[cluster])
        keeper = keepers.setdefault(old, cluster)
        if keeper != cluster:
            all_splits.append(leaves[keeper])
            leaves[keeper], leaves[cluster] = len(copied), len(copied) + 1
            copied += [old, old]
    return np.array(all_splits, np.int64), leaves, np.array(copied)
