"""`bisect` on Dask."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._api.models import Tree
from bisectkm._base.checks import flag, warn_fewer_clusters
from bisectkm._base.progress import progress_bar
from bisectkm._base.types import Ids
from bisectkm._bisect.growth import Growth
from bisectkm._bisect.options import check_room, read_goal, read_policy
from bisectkm._bisect.splitter import TOL
from bisectkm._bisect.to_tree import tree_fields
from bisectkm._results.clustering import Clustering
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._lazy import NO_LABELS
from bisectkm.dask._passes import Block
from bisectkm.dask._refusals import refuse
from bisectkm.dask._results import DaskTree
from bisectkm.dask._splitter import DaskSplitter

if TYPE_CHECKING:
    from bisectkm._base.checks import Seed


def bisect(
    X: Any,
    n_clusters: int | None = None,
    *,
    weights: Any = None,
    metric: str = "euclidean",
    select: str = "sse",
    init: str = "principal",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = TOL,
    min_size: None = None,
    max_size: float | None = None,
    max_radius: float | None = None,
    balanced: bool = False,
    refine: bool | None = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool = False,
    on_step: None = None,
) -> DaskTree:
    """`bisectkm.bisect` for a Dask array or data frame, on the current client.

    It makes the splits that the in-memory fit would, up to rounding. `weights` may be a Dask array
    or series, or in memory. `threads` is for each task, and 1 by default. `min_size`, `balanced`,
    `refine=True`, `on_step` and a callable `init` are refused.

    Returns
    -------
    DaskTree
        A `Tree` whose `labels` are a lazy Dask array.

    Examples
    --------
    >>> import dask.array as da
    >>> bisect(da.from_array([[0], [1], [10]], chunks=2), 2).labels.compute().tolist()
    [0, 0, 1]
    """
    if isinstance(init, Clustering):
        raise TypeError("bisect cannot start from a model: use bisectkm.dask.kmeans(X, init=model)")
    refuse("bisect", balanced=balanced, min_size=min_size, refine=refine, on_step=on_step)
    refuse("bisect", init=init if callable(init) else None)
    goal = read_goal(n_clusters, metric, select, max_size, max_radius, balanced)
    policy = read_policy(goal, init, n_init, max_iter, tol, seed)
    flag("progress", progress)
    blocks = Blocks(X, weights, metric, threads)
    if policy.radii:
        blocks.give_token_weights()
    if goal.max_size < math.inf:
        check_room(goal, blocks.shares.sum(), *blocks.heaviest)
        goal = goal if blocks.weighted else goal._replace(max_size=math.floor(goal.max_size))
    with progress_bar(progress, goal.n_clusters and goal.n_clusters - 1, "split") as report:
        growth = Growth(DaskSplitter(blocks, goal, policy), goal, blocks.n)
        growth.grow(report)
    fields = {**tree_fields(growth, growth.order()), "labels": NO_LABELS}
    model = Tree(metric, fields)
    if blocks.n_fitted < blocks.n:
        sizes = model._summed_upwards(blocks.reduce(_sizes, model, partial(np.sum, axis=0)))
        model = Tree(metric, {**fields, "_node_sizes": sizes})
    warn_fewer_clusters(model.n_clusters, goal.n_clusters or 0)
    labels = blocks.lazy_labels(partial(model.predict, threads=blocks.reading.threads))
    fields = model._fields() | {"labels": labels, "_preparation": blocks.preparation}
    return DaskTree(metric, fields)


def _sizes(block: Block, model: Tree) -> Ids:
    labels = model._routes.descend(block.data, block.threads)
    return np.bincount(labels, minlength=model.n_clusters)
