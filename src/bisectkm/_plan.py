"""From the options of `bisect` to a goal and a policy, and from finished growth to a tree.

Nothing here knows where the rows are.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ._checks import flag, non_negative, one_of, seed_bits, whole_number
from ._growth import SELECTS, Goal, Growth
from ._metrics import METRICS, engine_distance
from ._nodes import Ids
from ._splitter import GIVEN, STARTS, Policy

MOST_CLUSTERS = 2**30


def read_goal(
    n_clusters: Any, metric: Any, select: Any, max_size: Any, max_radius: Any, balanced: Any
) -> Goal:
    if n_clusters is not None:
        n_clusters = whole_number("n_clusters", n_clusters, 1, MOST_CLUSTERS)
    elif max_size is None and max_radius is None:
        raise ValueError("give n_clusters, or a limit to split down to: max_size or max_radius")
    size = math.inf if max_size is None else non_negative("max_size", max_size)
    radius = math.inf if max_radius is None else non_negative("max_radius", max_radius)
    radius = engine_distance(one_of("metric", metric, METRICS), radius)
    return Goal(
        n_clusters, one_of("select", select, SELECTS), size, radius, flag("balanced", balanced)
    )


def read_policy(goal: Goal, init: Any, n_init: Any, max_iter: Any, tol: Any, seed: Any) -> Policy:
    start = GIVEN if callable(init) else STARTS.index(one_of("init", init, STARTS))
    trials = whole_number("n_init", n_init, 1, 2**20)
    fixed = start < STARTS.index("k-means++") and (trials == 1 or seed is None)
    return Policy(
        start=start,
        trials=trials,
        max_passes=whole_number("max_iter", max_iter, 1) + 1,  # A last one follows the last move.
        tol=non_negative("tol", tol),
        radii=goal.max_radius < math.inf,
        balanced=goal.balanced,
        seed=seed_bits(seed, deterministic=fixed),
    )


def check_room(goal: Goal, total: float, heaviest: float, row: int) -> None:
    """Refuse, before any split, a `max_size` that the weights rule out."""
    if heaviest > goal.max_size:
        raise ValueError(
            f"max_size={goal.max_size:g} cannot be met: row {row} alone weighs {heaviest:g}"
        )
    if goal.n_clusters and total > goal.n_clusters * goal.max_size:
        raise ValueError(
            f"n_clusters={goal.n_clusters} is too small for max_size={goal.max_size:g}: "
            f"a total of {total:g} needs at least {math.ceil(total / goal.max_size)} clusters"
        )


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
