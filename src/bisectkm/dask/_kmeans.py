"""`kmeans` on Dask."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bisectkm._api.models import KMeansResult
from bisectkm._base import checks
from bisectkm._base.progress import progress_bar
from bisectkm._base.sparse import dense
from bisectkm._kmeans.lloyd import iterate
from bisectkm._rows.data import SMALLEST_SSE, Data, given_centers
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._lloyd import BlockEngine
from bisectkm.dask._reductions import WEIGHT
from bisectkm.dask._results import NO_LABELS, DaskKMeansResult, refuse_options
from bisectkm.dask._sample import fit_whole, sampled_start
from bisectkm.dask._subtrees import gathered_bytes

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
    on_step: None = None,
) -> DaskKMeansResult:
    """`bisectkm.kmeans` for a Dask array or data frame, on the current client.

    Unless `init` is an array of centres, one worker first fits a weighted sample with `init` and
    `n_init`. Lloyd's loop then goes on over all the rows, one pass an iteration. `weights` may be a
    Dask array or series, or in memory. `threads` is for each task, and 1 by default. `on_step` is
    refused.
    """
    k = checks.whole_number("n_clusters", n_clusters, 1, 2**31 - 1)
    options: dict[str, Any] = {
        "n_init": checks.whole_number("n_init", n_init, 1),
        "max_iter": checks.whole_number("max_iter", max_iter, 1),
        "tol": checks.non_negative("tol", tol),
    }
    checks.flag("progress", progress)
    refuse_options(on_step)
    if isinstance(init, str):
        checks.one_of("init", init, ("bisect", "k-means++", "random"))
    bits = checks.seed_bits(seed, deterministic=False)  # A task that is run again draws the same.
    blocks = Blocks(X, weights, metric, threads)
    options |= {"metric": metric, "init": init, "threads": blocks.reading.threads}
    options["seed"] = seed if isinstance(seed, (int, np.integer)) else bits
    with progress_bar(progress, max_iter, "iteration") as advance:
        engine, n_iter = _fit(blocks, k, options, advance)
        advance(max_iter)
    engine.start(engine.centers[engine.counts() > 0])
    final = engine.assignment
    blocks.check_sse(engine.scatter() if final.sse < SMALLEST_SSE else final.sse)
    checks.warn_fewer_clusters(len(engine.centers), k)
    fields = {
        "labels": NO_LABELS,
        "sizes": final.sizes,
        "weights": final.sums[:, WEIGHT].copy(),
        "_vectors": engine.centers,
        "_sse": np.array(final.sse),
        "_n_iter": np.array(n_iter, np.int64),
    }
    model = KMeansResult(metric, fields)
    return DaskKMeansResult.labelling(model, blocks.source, blocks.reading.threads)


def _fit(
    blocks: Blocks, k: int, options: dict[str, Any], advance: Callable[[int], object]
) -> tuple[BlockEngine, int]:
    init, tol, given = options["init"], options["tol"], None
    if not (isinstance(init, str) or callable(init)):
        columns = Data(np.empty((0, blocks.n_features)), None, blocks.metric)
        given = dense(given_centers(columns, init, k))
    if gathered_bytes(blocks, blocks.n_fitted) <= blocks.cluster.room:
        fit = fit_whole(blocks, k, options)
        return BlockEngine(blocks, fit.centers), fit.n_iter
    if given is not None:
        engine = BlockEngine(blocks, given)
    else:
        engine = BlockEngine(blocks, *sampled_start(blocks, k, options))
        missing = min(k, blocks.n_fitted) - len(engine.centers)
        if missing > 0 and engine.assignment.sse > 0:  # A repeated centre is empty, and refilled.
            engine.start(np.concatenate([engine.centers, engine.centers[[0] * missing]]))
    n_iter = iterate(
        engine,
        options["max_iter"],
        lambda shift: shift == 0 or (tol > 0 and shift <= tol * engine.variance),
        lambda kind, iteration: kind == "update" and advance(iteration),
    )
    return engine, n_iter
