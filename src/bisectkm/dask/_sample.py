"""The start of k-means on Dask: an in-memory fit, on one worker, of a weighted sample."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _blockwise
from .._checks import ClusteringWarning
from .._kmeans import kmeans
from .._metrics import Floats
from .._nearest import nearest
from .._nodes import Ids
from .._sparse import dense
from ._blocks import Block, Blocks
from ._lloyd import Assignment, assign
from ._questions import locate

_MOST_DRAWS = 3
_SAMPLE_BYTES = 32 * 2**20


class Fit(NamedTuple):
    centers: Floats
    sse: float  # In the engine's space, of the rows that were fitted.
    n_iter: int


class _Sample(NamedTuple):
    rows: NDArray[Any]
    weights: Floats


class _Draw(NamedTuple):
    """Targets `step` apart along the rows' total chance.

    A row's chance is its weight; given centres, times `floor` plus its squared distance from them.
    """

    blocks: Ids
    targets: Floats  # From the start of their block.
    step: float
    centers: Floats | None
    floor: float


def sample_size(blocks: Blocks, k: int) -> int:
    return max(16 * k, min(max(2**17, 256 * k), _SAMPLE_BYTES // blocks.row_bytes))


def fit_whole(blocks: Blocks, k: int, options: dict[str, Any]) -> Fit:
    """For data that is no larger than a task may gather."""
    fit: Fit = blocks.reduce(_all_rows, None, _joined, partial(_fit, k, options, blocks.weighted))
    return fit


def sampled_start(blocks: Blocks, k: int, options: dict[str, Any]) -> tuple[Floats, Assignment]:
    """Centres, and the assignment of all the rows to them.

    The first sample is drawn by weight. If its SSE misleads, it has missed or overrated some far
    rows, and the next is drawn half by distance from the centres so far.
    """
    size, stream = sample_size(blocks, k), _blockwise.Stream(0)
    slack = 1.015 + 8 * k / size  # A fit flatters its own sample, the more so the fewer its rows.
    best: tuple[Floats, Assignment] | None = None
    shares, centers, floor = blocks.shares, None, 0.0
    for _ in range(_MOST_DRAWS):
        total = shares.sum()
        draw = _Draw(*locate(stream.targets(size, total), shares), total / size, centers, floor)
        fit: Fit = blocks.reduce(_drawn_rows, draw, _joined, partial(_fit, k, options, True))
        whole = assign(blocks, fit.centers)
        if best is None or whole.sse < best[1].sse:
            best = fit.centers, whole
        if whole.sse == 0 or fit.sse / 1.015 <= whole.sse <= fit.sse * slack:
            break
        centers, floor = best[0], best[1].sse / blocks.shares.sum()
        shares = best[1].block_sse + floor * blocks.shares
    assert best is not None
    return best


def _all_rows(block: Block, plan: None) -> _Sample:
    ids = np.flatnonzero(block.fitted(np.zeros(block.data.n, np.int32)) == 0)
    return _Sample(block.rows[ids], block.weights(ids))


def _drawn_rows(block: Block, draw: _Draw) -> _Sample:
    data, chances = block.data, block.data.weights
    targets = draw.targets[slice(*draw.blocks.searchsorted([block.index, block.index + 1]))]
    if draw.centers is not None:
        labels = nearest(data, draw.centers, block.threads)
        factors = _blockwise.squares(data.matrix, labels, draw.centers) + draw.floor
        chances = factors if chances is None else factors * chances
    labels = block.fitted(np.zeros(data.n, np.int32))
    picks = _blockwise.draw(labels, chances, targets, np.array([0, len(targets)]))[1]
    ids, times = np.unique(picks, return_counts=True)
    weights: Floats = times.astype(np.float64) * draw.step
    return _Sample(block.rows[ids], weights if draw.centers is None else weights / factors[ids])


def _joined(parts: list[_Sample]) -> _Sample:
    return _Sample(*map(np.concatenate, zip(*parts, strict=True)))


def _fit(k: int, options: dict[str, Any], weighted: bool, plan: object, sample: _Sample) -> Fit:
    with warnings.catch_warnings():  # The driver warns, if all the rows are too few.
        warnings.simplefilter("ignore", ClusteringWarning)
        fit = kmeans(sample.rows, k, weights=sample.weights if weighted else None, **options)
    return Fit(dense(fit._vectors), float(fit._sse), fit.n_iter)
