"""Dividing one cluster of a finished tree: a tree of its rows takes the place of its leaf."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bisectkm._base.sparse import stack, stored, take
from bisectkm._base.types import Labels
from bisectkm._bisect.fit import grow_tree, tree_team
from bisectkm._results.tree import Hierarchy
from bisectkm._rows.data import Data
from bisectkm._rows.distances import distances_to

_SAME = 1e-4  # A cluster's weight and SSE agree at least this well with those of its own rows.
_OTHER_ROWS = "X must be the rows that the tree was fitted on, in the same order"


def split_fields(
    tree: Hierarchy, data: Data, labels: Labels, label: int, n: int, threads: int | None
) -> dict[str, Any]:
    """The arrays that change when a cluster is divided into n. `labels` are those of `data`."""
    if data.n != tree.sizes.sum():
        raise ValueError(f"X has {data.n} rows, but the tree was fitted on {tree.sizes.sum()}")
    is_member = labels == label
    members = np.flatnonzero(is_member).astype(np.int64, copy=False)
    if len(members) != tree.sizes[label]:
        raise ValueError(_OTHER_ROWS)
    fitted = data.fitted_rows()
    rows = members if fitted is None else fitted[is_member[fitted]]
    _check_weight(tree, label, len(rows) if data.weights is None else data.weights[rows].sum())
    if not len(rows):
        return {}
    with tree_team(data, n, threads) as team:
        branch = grow_tree(data, n, team, rows=rows)
    _check_place(tree, tree.leaves[label], branch)

    parts = branch.labels[members]
    new_labels = labels.copy()
    new_labels[members] = np.where(parts, parts + tree.n_clusters - 1, label)
    new_nodes = np.arange(1, len(branch.nodes))
    places = np.append(tree.leaves[label], new_nodes + len(tree.nodes) - 1)
    sizes = branch._summed_upwards(np.bincount(parts, minlength=branch.n_clusters))
    return {
        "labels": new_labels,
        "_splits": np.append(tree._splits, places[branch._splits]),
        "_offsets": np.append(tree._offsets, branch._offsets),
        "_pivots": stack(tree._pivots, branch._pivots),
        "_node_sizes": np.append(tree._node_sizes, sizes[1:]),
        "_node_weights": np.append(tree._node_weights, branch._node_weights[1:]),
        "_node_sse": np.append(tree._node_sse, branch._node_sse[1:]),
        "_node_centers": stack(tree._node_centers, take(branch._node_centers, new_nodes)),
    }


def _check_weight(tree: Hierarchy, label: int, weight: float) -> None:
    if not math.isclose(
        weight, tree.weights[label], rel_tol=_SAME, abs_tol=1e-20 * tree.weights.sum()
    ):
        raise ValueError(
            f"cluster {label} weighs {tree.weights[label]:g}, but its rows here weigh {weight:g}: "
            "give the weights that the tree was fitted with"
        )


def _check_place(tree: Hierarchy, leaf: int, branch: Hierarchy) -> None:
    """Refuse a branch whose rows do not have the leaf's SSE about the leaf's centre."""
    weight, sse = branch._node_weights[0], branch._node_sse[0]
    root = take(branch._node_centers, np.array([0]))
    center = take(tree._node_centers, np.array([leaf]))
    # Unit vectors of weight w sum to a length of w - SSE / 2.
    pull = weight if tree.metric == "euclidean" else weight - sse / 2
    sse += pull * distances_to(Data(root), center, np.zeros(1, np.int32), 1)[0]
    error = 1e-12 * float(np.abs(stored(center)).max(initial=0))  # Of either centre.
    rounding = 1e-12 * tree._node_sse[0] + float(weight) * error * error
    if not math.isclose(sse, tree._node_sse[leaf], rel_tol=_SAME, abs_tol=rounding):
        raise ValueError(_OTHER_ROWS)
