"""Growing a tree on checked data in memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._base import machine
from bisectkm._base.arrays import roots_of
from bisectkm._base.progress import progress_bar
from bisectkm._base.types import Ids, Labels
from bisectkm._bisect.growth import Goal, Growth
from bisectkm._bisect.replay import Replay
from bisectkm._bisect.splitter import TOL, DenseSplitter, Policy, StartMaker, splitter_for
from bisectkm._bisect.to_tree import tree_fields
from bisectkm._results.tree import Hierarchy
from bisectkm._rows.data import Data

if TYPE_CHECKING:
    from bisectkm._base.steps import Step


def grow_tree(
    data: Data,
    n_clusters: int,
    *,
    select: str = "sse",
    rows: Ids | None = None,
    threads: int | None = None,
    tol: float = TOL,
) -> Hierarchy:
    """A tree of checked data, fitted on the ascending `rows` alone if they are given."""
    goal = Goal(n_clusters, select)
    return fit_tree(data, rows, goal, Policy(tol=tol), threads)


def fit_tree(
    data: Data,
    rows: Ids | None,
    goal: Goal,
    policy: Policy,
    threads: int | None,
    make_starts: StartMaker | None = None,
    progress: bool = False,
    on_step: Callable[[Step], object] | None = None,
) -> Hierarchy:
    k = goal.n_clusters
    with machine.team(threads, data.size * (k or 64).bit_length()) as team:
        open_splitter = functools.partial(splitter_for(data), data, rows, policy, team, make_starts)
        splitter = open_splitter()
        growth = Growth(splitter, goal, data.n)
        with progress_bar(progress, k and k - 1, "split") as report:
            growth.grow(report)
        order = growth.order()
        fields = {**tree_fields(growth, order), "labels": _labels(splitter, growth, order)}
        tree = Hierarchy(data.metric, fields)
        if rows is not None:
            tree = _with_all_rows(tree, fields, data, rows, threads)
        if on_step:
            Replay(data, tree, on_step).run(open_splitter, growth, order)
    return tree


def _labels(splitter: DenseSplitter, growth: Growth, order: Ids) -> Labels:
    """A second child in the tree starts a label. Every other node has its parent's."""
    seconds = growth.child[order] + 1
    links = growth.parent[: growth.count].copy()
    links[seconds] = seconds
    own = np.zeros(growth.count, np.int32)
    own[seconds] = np.arange(1, len(order) + 1)
    node_labels = own[roots_of(links)]
    node_labels[growth.child[: growth.count] > 0] = -1
    return splitter.labels(growth.nodes, node_labels)


def _with_all_rows(
    tree: Hierarchy, fields: dict[str, Any], data: Data, fitted: Ids, threads: int | None
) -> Hierarchy:
    """Label and count the rows that took no part in the fit."""
    labels = tree._routes.descend(data, threads)
    labels[fitted] = tree.labels[fitted]
    sizes = tree._summed_upwards(np.bincount(labels, minlength=tree.n_clusters))
    return Hierarchy(tree.metric, {**fields, "labels": labels, "_node_sizes": sizes})
