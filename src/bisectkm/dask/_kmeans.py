"""`kmeans` on Dask."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._api.kmeans import read_start
from bisectkm._base import checks, frames
from bisectkm._base.progress import progress_bar
from bisectkm._base.sparse import dense
from bisectkm._kmeans.lloyd import conclude, take_steps
from bisectkm._kmeans.options import Options, read_options
from bisectkm._kmeans.plan import Shape, make_plan, step_misses
from bisectkm._kmeans.probed import MISSES_AT_END, MISSES_IN_STEPS
from bisectkm._rows.data import SMALLEST_SSE, Data, given_centers
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._lloyd import BlockEngine, total_sse
from bisectkm.dask._reductions import WEIGHT
from bisectkm.dask._refusals import refuse
from bisectkm.dask._results import DaskKMeansResult
from bisectkm.dask._sample import Fitter, sampled_start
from bisectkm.dask._search import Tuner

if TYPE_CHECKING:
    from bisectkm._base.checks import Seed

# A task encodes every centre and may return a sum for each. So many rows a centre repay that.
_BLOCK_ROWS_EACH = 16
# A pass costs far more than a step in memory, and a fitted sample leaves little to gain. So a run
# ends once an update lowers the SSE by this share at quick effort, or by so many times `tol`.
_QUICK_GAIN, _GAIN_FOR_TOL = 0.025, 10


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
    min_size: None = None,
    max_size: None = None,
    max_radius: None = None,
    balanced: bool = False,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool = False,
    on_step: None = None,
) -> DaskKMeansResult:
    """`bisectkm.kmeans` for a Dask array or data frame, on the current client.

    Unless `init` is an array of centres or a model, one worker first fits a weighted sample with
    `init` and `n_init`. Lloyd's loop then goes on over all the rows, one pass an iteration, until
    one gains less than ten times `tol` of the SSE. `weights` may be a Dask array or series, or in
    memory. `threads` is for each task. The limits, `balanced` and `on_step` are refused.

    Returns
    -------
    DaskKMeansResult
        A `KMeansResult` whose `labels` are a lazy Dask array.

    Examples
    --------
    >>> import dask.array as da
    >>> kmeans(da.from_array([[0], [1], [10], [11]], chunks=2), 2).sse
    1.0
    """
    limits = {"min_size": min_size, "max_size": max_size, "max_radius": max_radius}
    refuse("kmeans", balanced=balanced, on_step=on_step, **limits)
    model, n_clusters, init = read_start(init, n_clusters, metric)
    if metric is None:
        metric = "euclidean" if model is None else model.metric
    options = read_options(n_clusters, init, n_init, max_iter, tol, effort)
    checks.flag("progress", progress)
    # A number, so that a task that is run again draws the same.
    bits = checks.seed_bits(seed, deterministic=not options.random)
    bits = int(seed) if isinstance(seed, (int, np.integer)) else bits
    blocks = Blocks(X, weights, metric, threads, model)
    with progress_bar(progress, options.max_iter, "iteration") as advance:
        engine, n_iter = _fit(blocks, options, bits, advance)
        advance(options.max_iter)
    if options.max_iter and not engine.counts().all():  # X has too few distinct rows.
        exact = BlockEngine(blocks, engine.centers) if engine.search.probe else engine
        engine = BlockEngine(blocks, engine.centers[exact.counts() > 0])
    final = engine.assignment
    blocks.check_sse(total_sse(engine.centers, final) if final.sse < SMALLEST_SSE else final.sse)
    checks.warn_fewer_clusters(len(engine.centers), options.k)
    label = partial(engine.search.of_rows, blocks.metric, blocks.reading.threads)
    fields = {
        "labels": blocks.lazy_labels(label),
        "sizes": final.sizes,
        "weights": final.sums[:, WEIGHT].copy(),
        "_vectors": engine.centers,
        "_sse": np.array(final.sse),
        "_n_iter": np.array(n_iter, np.int64),
        "_preparation": blocks.preparation,
    }
    return DaskKMeansResult(blocks.metric, fields)


def _fit(
    blocks: Blocks, options: Options, seed: int, advance: Callable[[int], object]
) -> tuple[BlockEngine, int]:
    """An engine at the final centres, and the number of iterations."""
    k, given = min(options.k, blocks.n_fitted), None
    if not (isinstance(options.init, str) or callable(options.init)):
        columns = Data(np.empty((0, blocks.n_features)), None, blocks.metric)
        columns.names = blocks.preparation.names
        given = np.ascontiguousarray(dense(given_centers(columns, options.init, options.k)))
        if not options.max_iter:
            return BlockEngine(blocks, given), 0
        # A worker's rows have no names to match a table of centres with.
        options = options._replace(init=frames.select(options.init, columns.names, "init"))
    shape = Shape(blocks.n_fitted, blocks.d)
    plan = make_plan(shape, k, options.effort, options.max_iter, own_start=False)
    quick, fitter = options.effort == "quick", Fitter(options, seed, blocks.lone_reading)
    is_small = blocks.gathered_bytes(blocks.n_fitted) <= blocks.cluster.room
    may_probe = quick or (given is None and options.tol > 0 and not is_small)
    tuner = None
    if plan.probed and options.max_iter and may_probe:
        blocks.join(_BLOCK_ROWS_EACH * k)
        tuner = Tuner.of(blocks, MISSES_IN_STEPS if quick else min(MISSES_IN_STEPS, step_misses(k)))

    def watch(kind: str, iteration: int) -> None:
        if kind == "update":
            advance(iteration)

    def has_settled(shift: float) -> bool:
        if given is not None and not tuner:  # As in memory.
            return shift == 0 or shift <= options.tol * engine.variance()
        return engine.gained_at_most(_QUICK_GAIN if quick else _GAIN_FOR_TOL * options.tol)

    if is_small:
        fit = fitter.fit_all(blocks)
        engine, n_iter, is_final = BlockEngine(blocks, fit.centers, tuner), fit.n_iter, not tuner
    else:
        if given is None:
            engine = sampled_start(blocks, fitter, tuner)
        else:
            engine = BlockEngine(blocks, given, tuner)
        n_iter, is_final = take_steps(engine, plan.max_iter, has_settled, watch)
    if n_iter and not is_final:
        engine.finish(MISSES_AT_END if quick else 0)
        conclude(engine, n_iter, lambda kind, iteration: None)
    return engine, n_iter
