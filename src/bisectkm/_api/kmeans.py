"""`kmeans` on data in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._api.models import KMeansResult
from bisectkm._base import checks
from bisectkm._base.sparse import Vectors
from bisectkm._base.steps import Step
from bisectkm._kmeans.fit import best_run
from bisectkm._kmeans.options import read_options
from bisectkm._results.clustering import Clustering
from bisectkm._rows.data import Data
from bisectkm._rows.preparation import Preparation

if TYPE_CHECKING:
    from bisectkm._base.checks import Seed


def kmeans(
    X: Any,
    n_clusters: int | None = None,
    *,
    weights: Any = None,
    metric: str | None = None,
    effort: str = "full",
    init: Any = "bisect",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool = False,
    on_step: Callable[[Step], object] | None = None,
) -> KMeansResult:
    """Cluster the rows of X by Lloyd's algorithm.

    Parameters
    ----------
    X
        Rows of numbers: any array-like, table or SciPy sparse matrix. It is never written to.
    n_clusters
        With fewer distinct rows than this, there are fewer clusters and a `ClusteringWarning` says
        so. It may be left out if `init` is a model.
    weights
        One for each row, not negative. A row of weight 0 only gets a label.
    metric
        "euclidean"; "cosine"; or "haversine" for rows of latitude and longitude in degrees. By
        default the first, or that of a model given as `init`.
    effort
        "full" gives every row its nearest centre. "quick" takes a few steps, and on many wide rows
        costs little more for many clusters than for few; up to 3% of the rows may then get a centre
        that is not quite the nearest.
    init
        "bisect" is deterministic, and one run usually beats ten from "k-means++". Or "k-means++";
        "random" for distinct rows; an array of centres; a function `init(X, n_clusters, rng)` that
        returns one; or a fitted model, whose cluster numbers, columns and preparation are kept.
    n_init
        Runs from a random or callable start, of which the one with the least SSE is kept.
    max_iter
        The most iterations in a run. A small one also shortens the "bisect" start.
    tol
        Stop once the centres' squared steps sum to at most `tol` times the mean variance of the
        columns. From the "bisect" start, hundreds of clusters of wide rows stop instead when a step
        gains a like share of the SSE. With 0, run until the labels repeat.
    seed
        An int or a NumPy Generator, for a random or callable start.
    threads
        By default, as many as the process may use. The result does not depend on it.
    progress
        Show a bar on standard error.
    on_step
        Called with each start, assignment and update, as a `Step`.

    Returns
    -------
    KMeansResult
        The centres, each row's label, and their SSE.

    Examples
    --------
    >>> fit = kmeans([[0.0], [1.0], [10.0], [11.0]], 2)
    >>> fit.sizes.tolist(), fit.sse
    ([2, 2], 1.0)
    """
    model = init if isinstance(init, Clustering) else None
    if model is not None:
        n_clusters, init = _start_from(model, n_clusters, metric)
    options = read_options(n_clusters, init, n_init, max_iter, tol, effort)
    checks.flag("progress", progress)
    checks.callback("on_step", on_step)
    bits = checks.seed_bits(seed, deterministic=not options.random)
    rng = np.random.default_rng(bits) if options.random else None
    if callable(init):
        options = options._replace(init=lambda rng: init(X, options.k, rng))
    if model is None:
        data = Data(X, weights, "euclidean" if metric is None else metric, threads)
        preparation = Preparation(data.names)
    else:
        data = model._data(X, threads, weights)
        preparation = model._preparation.named(data.names)
    rows = data.fitted_rows()
    run = best_run(data, rows, options, threads, rng, progress, on_step)
    checks.warn_fewer_clusters(len(run.weights), options.k)
    return KMeansResult(data.metric, run.fields(data, rows) | {"_preparation": preparation})


def _start_from(model: Clustering, n_clusters: Any, metric: str | None) -> tuple[int, Vectors]:
    """The number of clusters and the centres of a model, if the other options agree with it."""
    for name, value in ("n_clusters", n_clusters), ("metric", metric):
        if value not in (None, own := getattr(model, name)):
            raise ValueError(f"{name}={value!r}, but the model given as init has {name}={own!r}")
    is_on_globe = model.metric == "haversine"
    return model.n_clusters, model.centers if is_on_globe else model._vectors
