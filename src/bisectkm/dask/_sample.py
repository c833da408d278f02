"""The start of k-means on Dask: an in-memory fit, on one worker, of a weighted sample."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._api.kmeans import kmeans
from bisectkm._base.checks import ClusteringWarning
from bisectkm._base.sparse import dense
from bisectkm._base.types import Floats, Ids
from bisectkm._rows.nearest import nearest
from bisectkm.dask import _blockwise
from bisectkm.dask._blocks import Blocks
from bisectkm.dask._lloyd import Assignment, BlockEngine, assign
from bisectkm.dask._passes import Block, joined
from bisectkm.dask._reductions import WEIGHT, locate

_MOST_DRAWS = 6
_SAMPLE_ROWS, _SAMPLE_BYTES = 2**17, 32 * 2**20
_FINER = 4


class Fit(NamedTuple):
    centers: Floats
    sse: float  # In the engine's space, of the rows that were fitted.
    n_iter: int


class _Sample(NamedTuple):
    rows: NDArray[Any]
    weights: Floats


class _Sensitivity(NamedTuple):
    """How much a row may matter: its squared distance from its centre, plus that centre's floor."""

    centers: Floats
    floors: Floats


class _Draw(NamedTuple):
    """Targets `step` apart along the total of the rows' weights, each times any sensitivity."""

    blocks: Ids
    targets: Floats  # From the start of their block.
    step: float
    sensitivity: _Sensitivity | None


def sample_size(blocks: Blocks, k: int) -> int:
    return max(16 * k, min(max(_SAMPLE_ROWS, 256 * k), _SAMPLE_BYTES // blocks.row_bytes))


def fit_whole(blocks: Blocks, k: int, options: dict[str, Any]) -> Fit:
    """For data that is no larger than a task may gather."""
    fit: Fit = blocks.reduce(_all_rows, None, _joined, partial(_fit, k, options, blocks.weighted))
    return fit


def sampled_start(blocks: Blocks, k: int, options: dict[str, Any]) -> tuple[Floats, Assignment]:
    """Centres, and the assignment of all the rows to them.

    The first sample is drawn by weight. If its SSE misleads, it has missed or overrated some far
    rows, and the next is drawn by sensitivity to the best centres so far.
    """
    size, stream = sample_size(blocks, k), _blockwise.Stream(0)
    slack = 1.015 + 8 * k / size  # A fit flatters its own sample, the more so the fewer its rows.
    best: tuple[Floats, Assignment] | None = None
    shares, sensitivity = blocks.shares, None
    for _ in range(_MOST_DRAWS):
        if best:
            sensitivity = _sensitivity(*best)
            shares = np.array(blocks.reduce(_total_chance, sensitivity, joined))
        total = shares.sum()
        draw = _Draw(*locate(stream.targets(size, total), shares), total / size, sensitivity)
        fit: Fit = blocks.reduce(_drawn_rows, draw, _joined, partial(_fit, k, options, True))
        whole = assign(blocks, fit.centers)
        if best is None or whole.sse < best[1].sse:
            best = fit.centers, whole
        if whole.sse == 0 or fit.sse / 1.015 <= whole.sse <= fit.sse * slack:
            break
    assert best is not None
    is_thin = _FINER * 8 * k <= size < _SAMPLE_ROWS
    if is_thin and options["init"] == "bisect" and best[1].sse > 0:
        best = min(best, _from_finer(blocks, draw, k, options), key=lambda pair: pair[1].sse)
    return best


def _from_finer(
    blocks: Blocks, draw: _Draw, k: int, options: dict[str, Any]
) -> tuple[Floats, Assignment]:
    """A sample of wide rows is small, and misjudges the clusters' weights and places.

    So it is asked for more than k clusters. All the rows measure these, and k are fitted to them.
    """
    fine: Fit = blocks.reduce(_drawn_rows, draw, _joined, partial(_fit, _FINER * k, options, True))
    engine = BlockEngine(blocks, fine.centers)
    engine.assign()
    weights = engine.assignment.sums[:, WEIGHT]
    engine.update()
    centers = _fit(k, options, True, None, _Sample(engine.centers, weights)).centers
    return centers, assign(blocks, centers)


def _all_rows(block: Block, plan: None) -> _Sample:
    ids = np.flatnonzero(block.fitted(np.zeros(block.data.n, np.int32)) == 0)
    return _Sample(block.rows[ids], block.weights(ids))


def _sensitivity(centers: Floats, whole: Assignment) -> _Sensitivity:
    """A third of the sample goes by share of the SSE, a third by weight, a third to all clusters.

    That last third is shared evenly, which keeps the far rows that already have a centre.
    """
    weights = whole.sums[:, WEIGHT]
    even = len(weights) * np.maximum(weights, weights.sum() * 1e-15)
    return _Sensitivity(centers, whole.sse / weights.sum() + whole.sse / even)


def _chances(block: Block, sensitivity: _Sensitivity | None) -> Floats:
    data = block.data
    chances = np.ones(data.n) if data.weights is None else data.weights.copy()
    if data.scale is not None:
        chances *= data.scale > 0
    if sensitivity:
        labels = nearest(data, sensitivity.centers, block.threads)
        squares = _blockwise.squares(data.matrix, labels, sensitivity.centers)
        chances *= squares + sensitivity.floors[labels]
    return chances


def _total_chance(block: Block, sensitivity: _Sensitivity) -> list[float]:
    return [_chances(block, sensitivity).sum()]


def _drawn_rows(block: Block, draw: _Draw) -> _Sample:
    targets = draw.targets[slice(*draw.blocks.searchsorted([block.index, block.index + 1]))]
    chances, one_group = _chances(block, draw.sensitivity), np.zeros(block.data.n, np.int32)
    edges = np.array([0, len(targets)], np.int64)
    picks = _blockwise.draw(one_group, chances, targets, edges)[1]
    ids, times = np.unique(picks, return_counts=True)
    expected = chances[ids] / draw.step  # From 2 on, a row cannot be missed, and stands for itself.
    return _Sample(
        block.rows[ids], block.weights(ids) * np.where(expected < 2, times / expected, 1)
    )


def _joined(parts: list[_Sample]) -> _Sample:
    return _Sample(*map(np.concatenate, zip(*parts, strict=True)))


def _fit(k: int, options: dict[str, Any], weighted: bool, plan: object, sample: _Sample) -> Fit:
    with warnings.catch_warnings():  # The driver warns, if all the rows are too few.
        warnings.simplefilter("ignore", ClusteringWarning)
        fit = kmeans(sample.rows, k, weights=sample.weights if weighted else None, **options)
    return Fit(dense(fit._vectors), float(fit._sse), fit.n_iter)
