"""Growing a tree on checked data in memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bisectkm._base import machine
from bisectkm._base.arrays import roots_of
from bisectkm._base.native import Team
from bisectkm._base.progress import progress_bar
from bisectkm._base.types import Ids, Labels
from bisectkm._bisect.growth import Goal, Growth
from bisectkm._bisect.options import with_one_trial
from bisectkm._bisect.replay import Replay
from bisectkm._bisect.sparse_splitter import SparseSplitter
from bisectkm._bisect.splitter import (
    TOL,
    DenseSplitter,
    MemorySplitter,
    Observer,
    Policy,
    StartMaker,
)
from bisectkm._bisect.to_tree import tree_fields, tree_nodes
from bisectkm._results.tree import Hierarchy
from bisectkm._rows.data import Data

if TYPE_CHECKING:
    from bisectkm._base.steps import Step


def grow_tree(
    data: Data,
    n_clusters: int,
    team: Team,
    *,
    select: str = "sse",
    rows: Ids | None = None,
    tol: float = TOL,
    summary_for: int = 0,
) -> Hierarchy:
    """A tree of checked data, fitted on the ascending `rows` alone if they are given."""
    goal = Goal(n_clusters, select, summary_for=summary_for)
    return fit_tree(data, rows, goal, Policy(tol=tol), team)


def grow_leaves(
    data: Data, n_clusters: int, team: Team, *, select: str, rows: Ids | None, tol: float
) -> Labels:
    """Only the labels of `grow_tree`, from left to right. Rows outside `rows` get label 0.

    Sparse rows then take no memory for each level of the tree.
    """
    splitter = _splitter(data, rows, Policy(tol=tol, labels_only=True), team, None)
    growth = Growth(splitter, Goal(n_clusters, select), data.n)
    growth.grow()
    order = growth.order()
    firsts = growth.nodes["start"][np.append(0, growth.child[order] + 1)]
    ranks: Labels = firsts.argsort().argsort().astype(np.int32)
    return ranks[_labels(splitter, growth, order)]


def tree_team(data: Data, n_clusters: int | None, threads: int | None) -> Team:
    return machine.team(threads, 2 * data.work * (n_clusters or 64).bit_length())


def fit_tree(
    data: Data,
    rows: Ids | None,
    goal: Goal,
    policy: Policy,
    team: Team,
    make_starts: StartMaker | None = None,
    progress: bool = False,
    on_step: Callable[[Step], object] | None = None,
) -> Hierarchy:
    def grown(policy: Policy) -> _Grown:
        splitter = _splitter(data, rows, policy, team, make_starts)
        growth = Growth(splitter, goal, data.n)
        with progress_bar(progress, goal.n_clusters and goal.n_clusters - 1, "split") as report:
            growth.grow(report)
        return _Grown(policy, splitter, growth, growth.order())

    best = grown(policy)
    if goal.balanced and policy.trials > 1:
        # The best cut of each node can leave its children worse ones than the first trial does.
        best = min(best, grown(with_one_trial(policy)), key=_Grown.cost)
    policy, splitter, growth, order = best
    fields = tree_fields(growth, order) | {"labels": _labels(splitter, growth, order)}
    tree = Hierarchy(data.metric, fields)
    if rows is not None:
        tree = _with_all_rows(tree, data, rows, team)
    if on_step:
        open_splitter = functools.partial(_splitter, data, rows, policy, team, make_starts)
        Replay(data, tree, on_step).run(open_splitter, growth, order)
    return tree


class _Grown(NamedTuple):
    policy: Policy
    splitter: MemorySplitter
    growth: Growth
    order: Ids

    def cost(self) -> tuple[int, int, float]:
        """The leaves that break a limit, the number of leaves, and their SSE."""
        leaves = self.growth.nodes[np.setdiff1d(tree_nodes(self.growth, self.order), self.order)]
        return self.growth.goal.breaks_limits(leaves).sum(), len(leaves), leaves["sse"].sum()


def _splitter(
    data: Data,
    rows: Ids | None,
    policy: Policy,
    team: Team,
    make_starts: StartMaker | None,
    observer: Observer | None = None,
) -> MemorySplitter:
    kind = SparseSplitter if data.is_sparse else DenseSplitter
    return kind(data, rows, policy, team, make_starts, observer)


def _labels(splitter: MemorySplitter, growth: Growth, order: Ids) -> Labels:
    """A second child in the tree starts a label. Every other node has its parent's."""
    seconds = growth.child[order] + 1
    links = growth.parent[: growth.count].copy()
    links[seconds] = seconds
    own = np.zeros(growth.count, np.int32)
    own[seconds] = np.arange(1, len(order) + 1)
    node_labels = own[roots_of(links)]
    node_labels[growth.child[: growth.count] > 0] = -1
    return splitter.labels(growth.nodes, node_labels)


def _with_all_rows(tree: Hierarchy, data: Data, fitted: Ids, team: Team) -> Hierarchy:
    """Label and count the rows that took no part in the fit."""
    labels = tree.labels
    if data.weights is not None:  # Otherwise those rows have no direction, and keep label 0.
        labels = tree._routes.descend_on(data, team)
        labels[fitted] = tree.labels[fitted]
    sizes = tree._summed_upwards(np.bincount(labels, minlength=tree.n_clusters))
    return tree._with(labels=labels, _node_sizes=sizes)
