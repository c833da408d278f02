"""k-means on checked data in memory: start, run Lloyd's loop, keep the best run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bisectkm._base.arrays import frozen
from bisectkm._base.progress import progress_bar
from bisectkm._base.sparse import SparseRows, Vectors, dense, take, weighted_mean
from bisectkm._base.steps import Step
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._kmeans import random_starts
from bisectkm._kmeans.default_start import default_start
from bisectkm._kmeans.engine import Lloyd
from bisectkm._kmeans.lloyd import Watcher, conclude, iterate, take_steps
from bisectkm._kmeans.options import Options
from bisectkm._kmeans.plan import Plan, least_gain, make_plan, step_misses
from bisectkm._kmeans.probed import MISSES_AT_END, MISSES_IN_STEPS, ProbedLloyd
from bisectkm._results.clustering import user_centers
from bisectkm._rows.data import SMALLEST_SSE, Data, given_centers
from bisectkm._rows.distances import sse_about
from bisectkm._rows.nearest import store_by_rows, team_for

_DRAWN = {"k-means++": random_starts.plus_plus, "random": random_starts.random_rows}


class Run(NamedTuple):
    centers: Vectors
    labels: Labels
    weights: Floats
    sse: float
    n_iter: int

    def fields(self, data: Data, rows: Ids | None) -> dict[str, Any]:
        """The arrays of a result."""
        counted = data.weights is None and rows is None
        sizes = self.weights if counted else np.bincount(self.labels, minlength=len(self.weights))
        return {
            "labels": self.labels,
            "sizes": sizes.astype(np.int64),
            "weights": self.weights,
            "_vectors": self.centers,
            "_sse": np.array(self.sse),
            "_n_iter": np.array(self.n_iter, np.int64),
        }


def best_run(
    data: Data,
    rows: Ids | None,
    options: Options,
    threads: int | None,
    rng: np.random.Generator | None = None,
    progress: bool = False,
    on_step: Callable[[Step], object] | None = None,
) -> Run:
    """A random start needs `rng`. A callable one is called with that alone."""
    most = min(options.k, data.n if rows is None else len(rows))
    runs, max_iter = options.n_init if options.random else 1, options.max_iter
    with (
        team_for(data, most, threads, passes=4) as team,
        progress_bar(progress, runs * max_iter, "iteration") as advance,
    ):
        try:
            lloyd = Lloyd(data, rows, team)
            own_start = isinstance(options.init, str) and not options.random
            plan = make_plan(lloyd.shape, most, options.effort, max_iter, own_start=own_start)
            quick = options.effort == "quick"
            if not (quick and plan.probed):
                store_by_rows(data, team)
            if plan.probed and (quick or own_start) and max_iter:
                lloyd = ProbedLloyd(data, rows, team)
            small = _stopping_rule(lloyd, options.tol)
            best = None
            for number in range(runs):
                lloyd.start(*start_of(lloyd, options, most, rng))
                watch = watcher(lloyd, on_step, advance, number * max_iter)
                watch("start", 0)
                if not max_iter:
                    lloyd.assign()
                    watch("assign", 1)
                    run = _finish(lloyd, 0)
                elif isinstance(lloyd, ProbedLloyd):
                    run = _finish(lloyd, _iterate_probed(lloyd, options, plan, watch))
                else:
                    run = _finish(lloyd, iterate(lloyd, plan.max_iter, small, watch))
                advance((number + 1) * max_iter)
                if best is None or run.sse < best.sse:
                    best = run
        except FloatingPointError:
            data.refuse()
    assert best is not None
    return best


def start_of(
    lloyd: Lloyd, options: Options, most: int, rng: np.random.Generator | None
) -> random_starts.Start:
    init = options.init
    if not isinstance(init, str):
        return given_centers(lloyd.data, init(rng) if callable(init) else init, options.k), None
    if rng is None:
        return default_start(lloyd, most, options.effort, options.max_iter)
    return _DRAWN[init](lloyd, most, rng)


def _iterate_probed(lloyd: ProbedLloyd, options: Options, plan: Plan, watch: Watcher) -> int:
    """Probed steps while they gain enough, and then an assignment that is exact or nearly so."""
    search, quick = lloyd.search, options.effort == "quick"
    k = len(search.centers())
    share = least_gain(k, options.tol)

    @cache
    def sse() -> float:
        return sse_about(lloyd.data, search.centers(), lloyd.labels(), lloyd.team)

    search.aim(MISSES_IN_STEPS if quick else min(MISSES_IN_STEPS, step_misses(k)))
    done = take_steps(lloyd, plan.max_iter, lambda _: lloyd.gain() <= share * sse(), watch)[0]
    search.aim(MISSES_AT_END if quick else 0)
    if share or quick or done == plan.max_iter:
        conclude(lloyd, done, watch)
    else:  # The labels are to repeat, under exact steps too.
        done += iterate(lloyd, plan.max_iter - done, watch=lambda kind, i: watch(kind, done + i))
    search.aim(0)
    return done


def _finish(lloyd: Lloyd, n_iter: int) -> Run:
    """The engine's clustering, without the clusters that no row was left for in a loop."""
    if n_iter and not lloyd.counts().all():
        lloyd.start(take(lloyd.centers(), np.flatnonzero(lloyd.weights() > 0)))
        lloyd.assign()  # A row without weight may have been nearest to a centre that is gone.
    centers, labels = lloyd.centers(), lloyd.labels()
    if not isinstance(centers, SparseRows):
        centers = np.ascontiguousarray(centers)
    sse = sse_about(lloyd.data, centers, labels, lloyd.team)
    lloyd.data.check_sse(_total_sse(lloyd) if sse < SMALLEST_SSE else sse, lloyd.rows)
    return Run(centers, labels, lloyd.weights(), sse, n_iter)


def _total_sse(lloyd: Lloyd) -> float:
    """The SSE of all rows about the weighted mean of the engine's centres."""
    mean = weighted_mean(lloyd.centers(), lloyd.weights())
    return sse_about(lloyd.data, mean, None, lloyd.team)


def _stopping_rule(lloyd: Lloyd, tol: float) -> Callable[[float], bool]:
    """Whether a shift of the centres is small enough to stop at."""

    @cache
    def variance() -> float:  # First asked for after an update, when the centres are means.
        return float(_total_sse(lloyd) / lloyd.weights().sum() / lloyd.data.d)

    return lambda shift: shift == 0 or (tol > 0 and shift <= tol * variance())


def watcher(
    lloyd: Lloyd,
    on_step: Callable[[Step], object] | None,
    advance: Callable[[int], object],
    done_before: int,
) -> Watcher:
    def watch(kind: str, iteration: int) -> None:
        if kind == "update":
            advance(done_before + iteration)
        if on_step is not None:
            centers = user_centers(lloyd.data.metric, np.array(dense(lloyd.centers())))
            labels = None if kind == "start" else frozen(lloyd.labels())
            on_step(Step(kind, iteration, centers, labels))

    return watch
