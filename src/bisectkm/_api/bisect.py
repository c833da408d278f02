"""`bisect` on data in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._api.models import Tree
from bisectkm._base.checks import callback, flag, numeric_array, warn_fewer_clusters
from bisectkm._base.sparse import Vectors, stack
from bisectkm._base.types import Ids
from bisectkm._bisect.fit import fit_tree, tree_team
from bisectkm._bisect.growth import Goal
from bisectkm._bisect.options import check_room, read_goal, read_policy, with_one_trial
from bisectkm._bisect.splitter import TOL, Policy, StartMaker
from bisectkm._kmeans.limits.fit import kmeans_fields, rank
from bisectkm._kmeans.limits.rules import Limits, Rules, read_limits
from bisectkm._kmeans.options import Options
from bisectkm._kmeans.refined import refined_fields
from bisectkm._results.clustering import Clustering
from bisectkm._results.tree import Hierarchy
from bisectkm._rows.data import Data, given_centers
from bisectkm._rows.nearest import store_by_rows
from bisectkm._rows.preparation import Preparation

if TYPE_CHECKING:
    from bisectkm._base.checks import Seed
    from bisectkm._base.steps import Step

# Rows of this many columns are copied if they are stored by column. Read in place, each of their
# values would take a cache line of its own once the nodes are small.
_WIDE_ENOUGH_TO_COPY = 256


def bisect(
    X: Any,
    n_clusters: int | None = None,
    *,
    weights: Any = None,
    metric: str = "euclidean",
    select: str = "sse",
    init: str | Callable[..., Any] = "principal",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = TOL,
    min_size: float | None = None,
    max_size: float | None = None,
    max_radius: float | None = None,
    balanced: bool = False,
    refine: bool | None = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool = False,
    on_step: Callable[[Step], object] | None = None,
) -> Tree:
    """Bisecting k-means: split one cluster in two by 2-means, again and again.

    Parameters
    ----------
    X
        Rows of numbers: any array-like or SciPy sparse matrix. It is never written to.
    n_clusters
        May be left out if a limit is given. With fewer distinct rows than this, the tree has
        fewer clusters and a `ClusteringWarning` says so.
    weights
        One for each row. A row of weight 0 gets a label, and counts only for `max_radius`.
    metric
        "euclidean"; "cosine"; or "haversine" for rows of latitude and longitude in degrees.
    select
        Which cluster is split next: the largest "sse", the largest "gain" (drop in SSE; usually
        the lowest total), or the largest "size" (total weight).
    init
        Each split's start. "principal" and "extremes" are deterministic; "k-means++" and "random"
        use `seed`; a callable `init(rows, 2, rng)` returns two centres.
    n_init
        Trials for each split, of which the best is kept. After a deterministic first trial, the
        others start by k-means++.
    max_iter, tol
        A split ends after `max_iter` moves of its centres, or after a move that lowers the SSE by
        about `tol` times what the split does, or less. With `tol=0` it ends when the labels repeat.
    min_size, max_size, max_radius
        Limits on every cluster's total weight, and on its rows' distance from its centre (km for
        "haversine"). A limit that cannot be met is a ValueError.
    balanced
        Make the sizes differ by at most one row, or the weights by little.
    refine
        Make the leaves the clusters of `kmeans` under the same limits, and bisect their centres
        for the nodes above. That takes longer, and gives a lower SSE and fewer clusters for a
        limit. By default it is done for `min_size`, and for `balanced` on dense rows. `max_iter`,
        `tol` and `on_step` are then those of `kmeans`, which starts from a plain tree if `init` or
        `n_init` is given.
    seed
        An int or a NumPy Generator.
    threads
        By default, as many as the process may use. The result does not depend on it.
    progress
        Show a bar on standard error.
    on_step
        Called with each `Step`, in the algorithm's order.

    Returns
    -------
    Tree
        The clusters, each row's label, and the splits, from which `cut` gives any fewer clusters.

    Examples
    --------
    >>> tree = bisect([[0], [1], [10], [12]], 3)
    >>> tree.labels.tolist(), tree.cut(2).labels.tolist()
    ([0, 0, 1, 2], [0, 0, 1, 1])
    """
    if isinstance(init, Clustering):
        raise TypeError("bisect cannot start from a model: use kmeans(X, init=model)")
    goal = read_goal(n_clusters, metric, select, max_size, max_radius, balanced)
    policy = read_policy(goal, init, n_init, max_iter, tol, seed)
    flag("progress", progress)
    callback("on_step", on_step)
    limits = read_limits(min_size, max_size, max_radius, balanced)
    data = Data(X, weights, metric, threads)
    if policy.radii:
        data.give_token_weights()
    rows = data.fitted_rows()
    make_starts = _start_maker(X, data, init, policy.trials) if callable(init) else None

    def plain(goal: Goal, policy: Policy, *watchers: Any) -> Hierarchy:
        with tree_team(data, goal.n_clusters, threads) as team:
            if data.d >= _WIDE_ENOUGH_TO_COPY:
                store_by_rows(data, team)
            return fit_tree(data, rows, goal, policy, team, make_starts, *watchers)

    if _refines(refine, limits, data):
        rules = Rules(data, rows, limits) if limits else None
        options = Options(goal.n_clusters or (rules.fewest if rules else 1), max_iter=max_iter)
        options = options if tol == TOL else options._replace(tol=tol)
        starts = []
        for each in dict.fromkeys([policy if callable(init) else with_one_trial(policy), policy]):
            is_default = init == "principal" and each.trials == 1
            goal_above = Goal(options.k, select, balanced=limits.balanced)
            starts.append(options if is_default else _from(plain(goal_above, each), options))
        shared = goal.n_clusters is None, threads, None, progress, on_step
        flat = min((kmeans_fields(data, rows, rules, start, *shared) for start in starts), key=rank)
        fields = refined_fields(data, rows, flat, select, threads)
    else:
        if goal.max_size < math.inf:
            goal = _with_size_checked(goal, data, rows)
        fields = plain(goal, policy, progress, on_step)._fields()
    tree = Tree(data.metric, fields | {"_preparation": Preparation(data.names)})
    warn_fewer_clusters(tree.n_clusters, goal.n_clusters or 0)
    return tree


def _refines(refine: Any, limits: Limits, data: Data) -> bool:
    if refine is None:
        return limits.min_size > 0 or (limits.balanced and not data.is_sparse)
    if not flag("refine", refine) and limits.min_size > 0:
        raise ValueError("min_size needs a refined tree: drop refine=False")
    return bool(refine)


def _from(tree: Hierarchy, options: Options) -> Options:
    """Options of k-means that start from a tree's centres, if it has enough."""
    centers = tree.centers if tree.metric == "haversine" else tree._vectors
    return options._replace(init=centers) if tree.n_clusters == options.k else options


def _with_size_checked(goal: Goal, data: Data, rows: Ids | None) -> Goal:
    if data.weights is None:
        check_room(goal, data.n if rows is None else len(rows), 1, 0)
        return goal._replace(max_size=math.floor(goal.max_size))
    weights = data.weights if data.scale is None else data.weights * (data.scale > 0)
    check_room(goal, weights.sum(), weights.max(), int(weights.argmax()))
    return goal


def _start_maker(X: Any, data: Data, init: Callable[..., Any], trials: int) -> StartMaker:
    """Call the user's `init` once for each node and trial, on rows of the user's own kind."""
    source = X.tocsr() if data.is_sparse else numeric_array("X", X)
    made: dict[tuple[int, int], Vectors] = {}  # A replay for `on_step` must get the same starts.

    def make(ids: Ids, seed: int) -> Vectors:
        if (seed, len(ids)) not in made:
            rng = np.random.default_rng(seed)
            given = (init(source[ids], 2, rng) for _ in range(trials))
            made[seed, len(ids)] = stack(*(given_centers(data, centers, 2) for centers in given))
        return made[seed, len(ids)]

    return make
