"""`bisect` on data in memory."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._api.models import Tree
from bisectkm._base.checks import callback, flag, warn_fewer_clusters
from bisectkm._base.sparse import Vectors, stack
from bisectkm._base.types import Ids
from bisectkm._bisect.fit import fit_tree, tree_team
from bisectkm._bisect.growth import Goal
from bisectkm._bisect.options import check_room, read_goal, read_policy
from bisectkm._bisect.splitter import TOL, StartMaker
from bisectkm._results.clustering import Clustering
from bisectkm._rows.data import TOKEN_SHARE, Data, given_centers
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
    max_size: float | None = None,
    max_radius: float | None = None,
    balanced: bool = False,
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
    max_size, max_radius
        Limits on every cluster's total weight, and on its rows' distance from its centre (km for
        "haversine"). A limit that cannot be met is a ValueError.
    balanced
        Cut each node in proportion to the clusters it is to become, so that sizes differ by at
        most one row, or weights by little.
    seed
        An int or a NumPy Generator.
    threads
        By default, as many as the process may use. The result does not depend on it.
    progress
        Show a bar on standard error.
    on_step
        Called with each `Step`, in the algorithm's order.
    """
    if isinstance(init, Clustering):
        raise TypeError("bisect cannot start from a model: use kmeans(X, init=model)")
    goal = read_goal(n_clusters, metric, select, max_size, max_radius, balanced)
    policy = read_policy(goal, init, n_init, max_iter, tol, seed)
    flag("progress", progress)
    callback("on_step", on_step)
    data = Data(X, weights, metric, threads)
    if policy.radii:
        data = _with_token_weights(data)
    rows = data.fitted_rows()
    if goal.max_size < math.inf:
        goal = _with_size_checked(goal, data, rows)
    make_starts = _start_maker(X, data, init, policy.trials) if callable(init) else None
    with tree_team(data, goal.n_clusters, threads) as team:
        if data.d >= _WIDE_ENOUGH_TO_COPY:
            store_by_rows(data, team)
        tree = fit_tree(data, rows, goal, policy, team, make_starts, progress, on_step)
    warn_fewer_clusters(tree.n_clusters, goal.n_clusters or 0)
    return Tree(tree.metric, tree._fields() | {"_preparation": Preparation(data.names)})


def _with_token_weights(data: Data) -> Data:
    """Rows of weight 0 must be within `max_radius` too: give them a weight that no sum feels."""
    if data.weights is not None and data.weights.any() and not data.weights.all():
        token = data.weights[data.weights > 0].min() * TOKEN_SHARE
        data.weights = np.maximum(data.weights, token)
        data.matrix = data.view(data.values)
    return data


def _with_size_checked(goal: Goal, data: Data, rows: Ids | None) -> Goal:
    if data.weights is None:
        check_room(goal, data.n if rows is None else len(rows), 1, 0)
        return goal._replace(max_size=math.floor(goal.max_size))
    weights = data.weights if data.scale is None else data.weights * (data.scale > 0)
    check_room(goal, weights.sum(), weights.max(), int(weights.argmax()))
    return goal


def _start_maker(X: Any, data: Data, init: Callable[..., Any], trials: int) -> StartMaker:
    """Call the user's `init` once for each node and trial, on rows of the user's own kind."""
    source = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
    made: dict[tuple[int, int], Vectors] = {}  # A replay for `on_step` must get the same starts.

    def make(ids: Ids, seed: int) -> Vectors:
        if (seed, len(ids)) not in made:
            rng = np.random.default_rng(seed)
            given = (init(source[ids], 2, rng) for _ in range(trials))
            made[seed, len(ids)] = stack(*(given_centers(data, centers, 2) for centers in given))
        return made[seed, len(ids)]

    return make
