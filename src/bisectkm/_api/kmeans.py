"""`kmeans` on data in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._api.models import KMeansResult
from bisectkm._base import checks
from bisectkm._base.steps import Step
from bisectkm._kmeans.limits.fit import kmeans_fields
from bisectkm._kmeans.limits.rules import Rules, read_limits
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
    min_size: float | None = None,
    max_size: float | None = None,
    max_radius: float | None = None,
    balanced: bool = False,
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
        so. It may be left out if `init` gives the centres, or for the fewest clusters that
        `max_size` and `max_radius` allow.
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
        The most iterations in a run. A small one also shortens the "bisect" start. With 0 the
        centres stay where they start, even those that get no row.
    tol
        Stop once the centres' squared steps sum to at most `tol` times the mean variance of the
        columns. From the "bisect" start, hundreds of clusters of wide rows stop instead when a step
        gains a like share of the SSE. With 0, run until the labels repeat.
    min_size, max_size, max_radius
        For dense rows, limits on every cluster's total weight, and on its rows' distance from its
        centre (km for "haversine"). A limit that cannot be met is a ValueError.
    balanced
        Make the sizes differ by at most one row, or the weights by about 1% of their mean.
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
    model, n_clusters, init = read_start(init, n_clusters, metric)
    if n_clusters is None and max_size is None and max_radius is None:
        raise ValueError("give n_clusters, or a limit that sets it: max_size or max_radius")
    limits = read_limits(min_size, max_size, max_radius, balanced)
    options = read_options(
        1 if n_clusters is None else n_clusters, init, n_init, max_iter, tol, effort
    )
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
    if max_radius is not None:
        data.give_token_weights()
    rows = data.fitted_rows()
    rules = Rules(data, rows, limits) if limits else None
    if rules and n_clusters is None:
        options = options._replace(k=rules.fewest)
    shared = threads, rng, progress, on_step
    fields = kmeans_fields(data, rows, rules, options, n_clusters is None, *shared)
    checks.warn_fewer_clusters(len(fields["sizes"]), options.k)
    return KMeansResult(data.metric, fields | {"_preparation": preparation})


def read_start(init: Any, n_clusters: Any, metric: Any) -> tuple[Clustering | None, Any, Any]:
    """The model that `init` is, if any; the number of clusters; and `init` as centres or a method.

    The other options must agree with a model.
    """
    if not isinstance(init, Clustering):
        if n_clusters is None and not (isinstance(init, str) or callable(init)):
            n_clusters = (np.shape(init) or [0])[0]
        return None, n_clusters, init
    for name, value in ("n_clusters", n_clusters), ("metric", metric):
        if value not in (None, own := getattr(init, name)):
            raise ValueError(f"{name}={value!r}, but the model given as init has {name}={own!r}")
    return init, init.n_clusters, init.centers if init.metric == "haversine" else init._vectors
