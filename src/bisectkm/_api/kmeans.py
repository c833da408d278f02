"""`kmeans`: validate, start, run Lloyd's loop, keep the best run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bisectkm._api.models import KMeansResult
from bisectkm._base import checks
from bisectkm._base.arrays import frozen
from bisectkm._base.progress import progress_bar
from bisectkm._base.sparse import SparseRows, Vectors, dense, take
from bisectkm._base.steps import Step
from bisectkm._base.types import Floats, Labels
from bisectkm._kmeans import random_starts
from bisectkm._kmeans.default_start import split_and_merge
from bisectkm._kmeans.lloyd import Lloyd, Watcher
from bisectkm._results.clustering import user_centers
from bisectkm._rows.data import SMALLEST_SSE, Data, given_centers
from bisectkm._rows.distances import sse_about
from bisectkm._rows.nearest import store_by_rows, team_for

if TYPE_CHECKING:
    from bisectkm._base.checks import Seed

_DRAWN = {"k-means++": random_starts.plus_plus, "random": random_starts.random_rows}


class _Run(NamedTuple):
    centers: Vectors
    labels: Labels
    weights: Floats
    sse: float
    n_iter: int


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
    k = checks.whole_number("n_clusters", n_clusters, 1, 2**31 - 1)
    n_init = checks.whole_number("n_init", n_init, 1)
    max_iter = checks.whole_number("max_iter", max_iter, 1)
    tol = checks.non_negative("tol", tol)
    progress = checks.flag("progress", progress)
    checks.callback("on_step", on_step)
    if isinstance(init, str):
        checks.one_of("init", init, ["bisect", *_DRAWN])
    drawn = callable(init) or (isinstance(init, str) and init in _DRAWN)
    bits = checks.seed_bits(seed, deterministic=not drawn)
    rng = np.random.default_rng(bits) if drawn else None
    runs = n_init if drawn else 1
    data = Data(X, weights, metric, threads)
    rows = data.fitted_rows()
    store_by_rows(data)
    most = min(k, data.n if rows is None else len(rows))

    def start(lloyd: Lloyd) -> random_starts.Start:
        if not isinstance(init, str):
            return given_centers(data, init(X, k, rng) if drawn else init, k), None
        if rng is None:
            return split_and_merge(lloyd, most, max_iter)
        return _DRAWN[init](lloyd, most, rng)

    with (
        team_for(data, most, threads, passes=4) as team,
        progress_bar(progress, runs * max_iter, "iteration") as advance,
    ):
        try:
            lloyd = Lloyd(data, rows, team)
            small = _stopping_rule(lloyd, tol)
            best = None
            for number in range(runs):
                _begin(lloyd, start(lloyd))
                watch = _watcher(lloyd, on_step, advance, number * max_iter)
                watch("start", 0)
                run = _finish(lloyd, lloyd.iterate(max_iter, small, watch))
                advance((number + 1) * max_iter)
                if best is None or run.sse < best.sse:
                    best = run
        except FloatingPointError:
            data.refuse()
    assert best is not None
    del lloyd, small, watch  # The bounds make way for counting the labels.
    checks.warn_fewer_clusters(len(best.weights), k)
    counted = data.weights is None and rows is None
    sizes = best.weights if counted else np.bincount(best.labels, minlength=len(best.weights))
    fields = {
        "labels": best.labels,
        "sizes": sizes.astype(np.int64),
        "weights": best.weights,
        "_vectors": best.centers,
        "_sse": np.array(best.sse),
        "_n_iter": np.array(best.n_iter, np.int64),
    }
    return KMeansResult(data.metric, fields)


def _begin(lloyd: Lloyd, start: random_starts.Start) -> None:
    """The engine takes its memory only now, when the start has given back its own."""
    lloyd.engine.start(*start)


def _finish(lloyd: Lloyd, n_iter: int) -> _Run:
    """The engine's clustering, without the clusters that no row was left for."""
    engine = lloyd.engine
    if engine.empty():
        engine.start(take(engine.centers(), np.flatnonzero(engine.weights() > 0)))
        engine.assign()  # A row without weight may have been nearest to a centre that is gone.
    centers, labels = engine.centers(), engine.labels()
    sse = sse_about(lloyd.data, centers, labels, lloyd.team)
    lloyd.data.check_sse(_total_sse(lloyd) if sse < SMALLEST_SSE else sse, lloyd.rows)
    return _Run(centers, labels, engine.weights(), sse, n_iter)


def _total_sse(lloyd: Lloyd) -> float:
    """The SSE of all rows about the weighted mean of the engine's centres."""
    centers, weights = lloyd.engine.centers(), lloyd.engine.weights()
    shares = weights / weights.sum()
    mean: Vectors
    if isinstance(centers, SparseRows):
        columns, places = np.unique(centers.columns, return_inverse=True)
        values = np.bincount(places, centers.values * shares[centers.entry_rows()], len(columns))
        mean = SparseRows.from_rows([(columns, values)], centers.width)
    else:
        anchor = centers[shares.argmax()]
        mean = anchor + ((centers - anchor) * shares[:, None]).sum(axis=0, keepdims=True)
    return sse_about(lloyd.data, mean, None, lloyd.team)


def _stopping_rule(lloyd: Lloyd, tol: float) -> Callable[[float], bool]:
    """Whether a shift of the centres is small enough to stop at."""

    @cache
    def variance() -> float:  # First asked for after an update, when the centres are means.
        return float(_total_sse(lloyd) / lloyd.engine.weights().sum() / lloyd.data.d)

    return lambda shift: shift == 0 or (tol > 0 and shift <= tol * variance())


def _watcher(
    lloyd: Lloyd,
    on_step: Callable[[Step], object] | None,
    advance: Callable[[int], object],
    done_before: int,
) -> Watcher:
    def watch(kind: str, iteration: int) -> None:
        if kind == "update":
            advance(done_before + iteration)
        if on_step is not None:
            centers = user_centers(lloyd.data.metric, np.array(dense(lloyd.engine.centers())))
            labels = None if kind == "start" else frozen(lloyd.engine.labels())
            on_step(Step(kind, iteration, centers, labels))

    return watch
