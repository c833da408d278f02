"""The start of k-means on Dask: an in-memory fit, on one worker, of a weighted sample."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._api.kmeans import kmeans
from bisectkm._base.checks import ClusteringWarning
from bisectkm._base.sparse import dense
from bisectkm._base.types import Floats, Ids
from bisectkm._kmeans.options import Options
from bisectkm._results.clustering import user_centers
from bisectkm.dask import _blockwise, _steps
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._lloyd import BlockEngine
from bisectkm.dask._passes import Block, Reading, joined, joined_columns
from bisectkm.dask._reductions import WEIGHT, locate
from bisectkm.dask._search import BlockSearch, Tuner

_MOST_DRAWS = 6
_SAMPLE_ROWS = {"full": 2**17, "quick": 2**15}  # Or 256 for each cluster,
_SAMPLE_BYTES = 32 * 2**20  # but no more than this, unless that leaves fewer than 16 each.
_FINER = 4  # A small sample is fitted with this many times k clusters.
_AGREEMENT = 1.015  # The SSE of a sample may differ from that of all the rows by this factor.


class Fit(NamedTuple):
    centers: Floats
    sse: float  # In the engine's space, of the rows that were fitted.
    n_iter: int


class _Sample(NamedTuple):
    rows: NDArray[Any]
    weights: Floats


class Fitter(NamedTuple):
    """The in-memory fit that a worker runs on gathered rows."""

    options: Options
    seed: int
    reading: Reading
    weighted: bool = True

    def fit(self, plan: object, sample: _Sample) -> Fit:
        options = self.options._asdict()
        options |= {"seed": self.seed, "metric": self.reading.metric}
        options["weights"] = sample.weights if self.weighted else None
        with warnings.catch_warnings():  # The driver warns, if all the rows are too few.
            warnings.simplefilter("ignore", ClusteringWarning)
            fit = kmeans(sample.rows, options.pop("k"), threads=self.reading.threads, **options)
        return Fit(dense(fit._vectors), float(fit._sse), fit.n_iter)

    def fit_all(self, blocks: Blocks) -> Fit:
        """For data that is no larger than a task may gather."""
        fit = self._replace(weighted=blocks.weighted).fit
        return blocks.reduce(_all_rows, None, joined_columns, fit)  # type: ignore[no-any-return]


class _Sensitivity(NamedTuple):
    """How much a row may matter: its squared distance from its centre, plus that centre's floor."""

    search: BlockSearch
    floors: Floats


class _SamplePlan(NamedTuple):
    """A systematic sample: a row is drawn where the running total of chances passes a target.

    A row's chance is its weight, times its sensitivity if there is one.
    """

    blocks: Ids
    targets: Floats  # From the start of their block.
    step: float  # The mean distance between targets.
    sensitivity: _Sensitivity | None


def sampled_start(blocks: Blocks, fitter: Fitter, tuner: Tuner | None) -> BlockEngine:
    """An engine at good centres, which has assigned all the rows to them.

    The first sample is drawn by weight. If its SSE misleads, it has missed or overrated some far
    rows, and the next is drawn by sensitivity to the best centres so far.
    """
    options, stream = fitter.options, _steps.Stream(0)
    ample = _SAMPLE_ROWS[options.effort]
    size = max(16 * options.k, min(max(ample, 256 * options.k), _SAMPLE_BYTES // blocks.row_bytes))
    # Centres fit their own sample better than other rows, the more so the fewer rows it has.
    slack = _AGREEMENT + 8 * options.k / size
    best: BlockEngine | None = None
    shares, sensitivity = blocks.shares, None
    for _ in range(_MOST_DRAWS):
        if best:
            sensitivity = _sensitivity(best)
            if options.effort == "quick":  # It would give the far rows too few centres.
                fitter = fitter._replace(options=options._replace(effort="full", max_iter=1))
            shares = np.array(blocks.reduce(_total_chance, sensitivity, joined))
        total = shares.sum()
        draw = _SamplePlan(*locate(stream.targets(size, total), shares), total / size, sensitivity)
        fit: Fit = blocks.reduce(_drawn_rows, draw, joined_columns, fitter.fit)
        engine = BlockEngine(blocks, fit.centers, tuner)
        best = min(best or engine, engine, key=_sse)
        if _sse(engine) == 0 or fit.sse / _AGREEMENT <= _sse(engine) <= fit.sse * slack:
            break
    assert best is not None
    is_thin = _FINER * 8 * options.k <= size < ample
    if is_thin and options.init == "bisect" and options.effort == "full" and _sse(best) > 0:
        finer = BlockEngine(blocks, _from_finer(blocks, draw, fitter, tuner), tuner)
        best = min(best, finer, key=_sse)
    missing = min(options.k, blocks.n_fitted) - len(best.centers)
    if missing > 0 and _sse(best) > 0:  # A repeated centre is empty, and gets refilled.
        return BlockEngine(blocks, np.vstack([best.centers, best.centers[[0] * missing]]), tuner)
    return best


def _sse(engine: BlockEngine) -> float:
    return engine.assignment.sse


def _from_finer(blocks: Blocks, draw: _SamplePlan, fitter: Fitter, tuner: Tuner | None) -> Floats:
    """A sample of wide rows is small, and misjudges the clusters' weights and places.

    So it is asked for more than k clusters. All the rows measure these, and k are fitted to them.
    """
    finer = fitter._replace(options=fitter.options._replace(k=_FINER * fitter.options.k))
    centers = blocks.reduce(_drawn_rows, draw, joined_columns, finer.fit).centers
    engine = BlockEngine(blocks, centers, tuner)
    engine.assign()
    weights = engine.assignment.sums[:, WEIGHT]
    engine.update()
    return fitter.fit(None, _Sample(user_centers(blocks.metric, engine.centers), weights)).centers


def _all_rows(block: Block, plan: None) -> _Sample:
    ids = np.flatnonzero(block.one_group() == 0)
    return _Sample(block.rows[ids], block.weights(ids))


def _sensitivity(engine: BlockEngine) -> _Sensitivity:
    """A third of the sample goes by share of the SSE, a third by weight, a third to all clusters.

    That last third is shared evenly, which keeps the far rows that already have a centre.
    """
    whole = engine.assignment
    weights = whole.sums[:, WEIGHT]
    even = len(weights) * np.maximum(weights, weights.sum() * 1e-15)
    return _Sensitivity(engine.search, whole.sse / weights.sum() + whole.sse / even)


def _chances(block: Block, sensitivity: _Sensitivity | None) -> Floats:
    """They are 0 for the rows that take no part."""
    data = block.data
    chances: Floats = (block.one_group() == 0) * (1.0 if data.weights is None else data.weights)
    if sensitivity:
        labels = sensitivity.search.labels(data, block.threads)
        chances *= block.squares(labels, sensitivity.search.centers) + sensitivity.floors[labels]
    return chances


def _total_chance(block: Block, sensitivity: _Sensitivity) -> list[float]:
    return [_chances(block, sensitivity).sum()]


def _drawn_rows(block: Block, draw: _SamplePlan) -> _Sample:
    targets = draw.targets[slice(*draw.blocks.searchsorted([block.index, block.index + 1]))]
    chances, edges = _chances(block, draw.sensitivity), np.array([0, len(targets)], np.int64)
    picks = _blockwise.draw(block.one_group(), chances, targets, edges)[1]
    ids, times = np.unique(picks, return_counts=True)
    # A row that is expected twice or more is always drawn, so it keeps its own weight.
    expected = chances[ids] / draw.step
    factors = np.where(expected < 2, times / expected, 1)
    return _Sample(block.rows[ids], block.weights(ids) * factors)
