"""From finished growth to the arrays of a tree. Nothing here knows where the rows are."""

from __future__ import annotations

from typing import Any

import numpy as np

from bisectkm._base.types import Ids
from bisectkm._bisect.growth import Growth


def tree_nodes(growth: Growth, order: Ids) -> Ids:
    """The nodes of growth that the tree keeps, in the tree's order."""
    ids = np.zeros(2 * len(order) + 1, np.int64)
    ids[1::2] = growth.child[order]
    ids[2::2] = ids[1::2] + 1
    return ids


def tree_fields(growth: Growth, order: Ids) -> dict[str, Any]:
    """All of a `Tree` but its labels. Raises ValueError if a cluster would break a limit."""
    ids, nodes = tree_nodes(growth, order), growth.nodes
    if growth.goal.limited:
        _check_limits(growth, np.setdiff1d(ids, order, assume_unique=True))
    renumbered = np.empty(growth.count, np.int64)
    renumbered[ids] = np.arange(len(ids))
    kept = nodes.take(ids)
    splits = renumbered[order]
    return {
        "_splits": splits,
        "_offsets": kept["offset"][splits],
        "_pivots": growth.splitter.pivots(ids[1:]),
        "_node_sizes": kept["count"].copy(),
        "_node_weights": kept["weight"].copy(),
        "_node_sse": kept["sse"].copy(),
        "_node_centers": growth.splitter.centers(ids),
    }


def _check_limits(growth: Growth, leaves: Ids) -> None:
    goal = growth.goal
    over = leaves[goal.breaks_limits(growth.nodes[leaves])]
    if not len(over):
        return
    nodes = growth.nodes[over]
    heavy = nodes["weight"] > goal.max_size
    copies = heavy & (nodes["sse"] == 0) & (growth.child[over] == 0) & (not goal.balanced)
    if copies.any():
        node = nodes[copies.argmax()]
        row = growth.splitter.first_row(growth.nodes, int(over[copies.argmax()]))
        raise ValueError(
            f"max_size={goal.max_size:g} cannot be met: {node['count']} copies of one point, "
            f"that of row {row}, weigh {node['weight']:g}; only balanced=True separates copies"
        )
    limit = f"max_size={goal.max_size:g}" if heavy.any() else "max_radius"
    if len(leaves) == goal.n_clusters:
        raise ValueError(
            f"n_clusters={goal.n_clusters} is too small for {limit}: {len(over)} clusters would "
            "exceed it; raise n_clusters or leave it out"
        )
    raise ValueError(f"{limit} cannot be met: it would separate rows that differ only by rounding")
