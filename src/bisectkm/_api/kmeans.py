"""`kmeans` on data in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._api.models import KMeansResult
from bisectkm._base import checks
from bisectkm._base.steps import Step
from bisectkm._kmeans.fit import best_run
from bisectkm._kmeans.options import read_options
from bisectkm._rows.data import Data

if TYPE_CHECKING:
    from bisectkm._base.checks import Seed


def kmeans(
    X: Any,
    n_clusters: int,
    *,
    weights: Any = None,
    metric: str = "euclidean",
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

    Args:
        X: An array-like or a SciPy sparse matrix, one row a point. It is never written to.
        n_clusters: If X has fewer distinct rows, there are fewer clusters, and a warning.
        weights: One non-negative number a row. Rows of weight 0 are only labelled.
        metric: "euclidean", "cosine", or "haversine" for rows of latitude and longitude.
        init: "bisect" is deterministic, and one run usually beats ten from "k-means++".
            Or "k-means++"; "random" for distinct rows; an array of centres, such as a tree's;
            or a function `init(X, n_clusters, rng)` that returns one.
        n_init: Runs from a random or callable start; the one with the least SSE is kept.
        max_iter: The most iterations in a run. A small one also shortens the "bisect" start.
        tol: Stop once the centres' squared steps sum to at most `tol` times the mean variance
            of the columns. With 0, run until the labels repeat.
        seed: An int or a NumPy generator, for a random or callable start.
        threads: At most this many; by default all that the process may use. It changes no result.
        progress: Show a bar on standard error.
        on_step: Called with each start, assignment and update, as a `Step`.
    """
    options = read_options(n_clusters, init, n_init, max_iter, tol)
    checks.flag("progress", progress)
    checks.callback("on_step", on_step)
    bits = checks.seed_bits(seed, deterministic=not options.random)
    rng = np.random.default_rng(bits) if options.random else None
    if callable(init):
        options = options._replace(init=lambda rng: init(X, options.k, rng))
    data = Data(X, weights, metric, threads)
    rows = data.fitted_rows()
    run = best_run(data, rows, options, threads, rng, progress, on_step)
    checks.warn_fewer_clusters(len(run.weights), options.k)
    return KMeansResult(data.metric, run.fields(data, rows))
