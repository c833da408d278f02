"""Lloyd's loop over blocks: an assignment is one pass, and the driver moves the centres."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from bisectkm._base.types import Floats, Ids
from bisectkm._kmeans.engine import rows_apart
from bisectkm._kmeans.lloyd import farthest_first
from bisectkm._rows.data import LARGEST_SSE
from bisectkm._rows.nearest import nearest
from bisectkm.dask import _blockwise
from bisectkm.dask._blocks import TOO_LARGE, Blocks
from bisectkm.dask._passes import Block
from bisectkm.dask._reductions import COUNT, SQUARES, VECTOR, WEIGHT


class Assignment(NamedTuple):
    """For each centre, what its rows add up to.

    The sum of rows is about one of them, the heaviest. So it is exact for whole numbers and for
    copies of one point, stays right far from the origin, and repeats when the labels do.
    """

    sums: Floats  # A `_blockwise.tally`, whose squares are about the centres.
    origins: Floats
    origin_weights: Floats
    sizes: Ids  # With the rows that take no part.

    @property
    def sse(self) -> float:
        return float(self.sums[:, SQUARES].sum())


def assign(blocks: Blocks, centers: Floats) -> Assignment:
    assignment: Assignment = blocks.reduce(_assign, centers, _merge)
    if not (np.isfinite(assignment.sums).all() and assignment.sse <= LARGEST_SSE):
        raise ValueError(TOO_LARGE)
    return assignment


def _assign(block: Block, centers: Floats) -> Assignment:
    k, data = len(centers), block.data
    labels = nearest(data, centers, block.threads)
    sizes = np.bincount(labels, minlength=k)
    best = _blockwise.highest(block.fitted(labels), data.weights, k)
    origins, weights, found = np.zeros_like(centers), np.zeros(k), best >= 0
    origins[found], weights[found] = data.rows(best[found]), block.weights(best[found])
    sums = _blockwise.tally(data.matrix, labels, origins, centers)
    return Assignment(sums, origins, weights, sizes)


def _merge(parts: list[Assignment]) -> Assignment:
    origins, heaviest = parts[0].origins.copy(), parts[0].origin_weights.copy()
    for part in parts[1:]:
        heavier = part.origin_weights > heaviest
        origins[heavier], heaviest[heavier] = part.origins[heavier], part.origin_weights[heavier]
    sums = np.zeros_like(parts[0].sums)
    with np.errstate(all="ignore"):  # `assign` tells of any overflow.
        for part in parts:
            sums += part.sums
            sums[:, VECTOR] += part.sums[:, WEIGHT, None] * (part.origins - origins)
    sizes = np.sum([part.sizes for part in parts], axis=0)
    return Assignment(sums, origins, heaviest, sizes)


class BlockEngine:
    """An `Engine` for Lloyd's loop. It has no labels: they stay on the workers."""

    def __init__(self, blocks: Blocks, centers: Floats, known: Assignment | None = None) -> None:
        self._blocks, self.centers = blocks, centers
        self._known = known  # The assignment to `centers`, if it has been made.
        self.variance = 0.0  #: The columns' mean variance, once there has been an update.

    @property
    def assignment(self) -> Assignment:
        if self._known is None:
            self._known = assign(self._blocks, self.centers)
        return self._known

    def start(self, centers: Floats) -> None:
        if not np.array_equal(centers, self.centers):
            self.centers, self._known = centers, None

    def assign(self) -> bool:
        """Whether an update would move a centre, as it cannot once the labels repeat."""
        self._sums, self._origins = self.assignment.sums.copy(), self.assignment.origins.copy()
        return not np.array_equal(self._means(), self.centers)

    def far_rows(self, most: int) -> tuple[Ids, Ids]:
        if self.assignment.sse == 0:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        plan, merge = (self.centers, most), partial(_far_of, most)
        self._far: _Far = self._blocks.reduce(_far_in_block, plan, merge)
        return np.arange(len(self._far.labels)), self._far.labels

    def move(self, rows: Ids, clusters: Ids) -> None:
        far = (column[rows] for column in self._far[1:])
        for empty, source, weight, row in zip(clusters, *far, strict=True):
            self._sums[source, [COUNT, WEIGHT]] -= 1, weight
            self._sums[source, VECTOR] -= weight * (row - self._origins[source])
            self._sums[empty, [COUNT, WEIGHT]], self._origins[empty] = (1, weight), row

    def place(self, rows: Ids, clusters: Ids) -> None:
        centers = self.centers.copy()
        centers[clusters] = self._far.rows[rows]
        self.start(centers)

    def update(self) -> float:
        before, means = self.centers, self._means()
        self.variance = self.scatter() / self._blocks.shares.sum() / self._blocks.d
        self.start(means)
        return float(np.square(means - before).sum())

    def counts(self) -> Ids:
        return self.assignment.sums[:, COUNT].astype(np.int64)

    def _means(self) -> Floats:
        sums = self._sums * (self._sums[:, WEIGHT, None] > 0)
        spherical = self._blocks.spherical
        means = _blockwise.centers(sums, self._origins, spherical)[0]
        return np.where(sums[:, COUNT, None] > 0, means, self.centers)

    def scatter(self) -> float:
        """The SSE of all the rows about their mean, from the sums about the centres."""
        sums, origins = self.assignment[:2]
        weights = sums[:, WEIGHT]
        anchor = origins[weights.argmax()]
        middle = (
            anchor + (weights @ (origins - anchor) + sums[:, VECTOR].sum(axis=0)) / weights.sum()
        )
        # With e = c - middle:  sum w |x - middle|^2 = sum w |x - c|^2 + e . (2 pull + weight e).
        pull = sums[:, VECTOR] + weights[:, None] * (origins - self.centers)
        steps = self.centers - middle
        return self.assignment.sse + float((steps * (2 * pull + weights[:, None] * steps)).sum())


class _Far(NamedTuple):
    """Different rows, the farthest from their centres first."""

    squares: Floats
    labels: Ids
    weights: Floats
    rows: Floats


def _far_in_block(block: Block, plan: tuple[Floats, int]) -> _Far:
    (centers, most), data = plan, block.data
    labels = block.fitted(nearest(data, centers, block.threads))
    squares = _blockwise.squares(data.matrix, labels, centers)
    ids = rows_apart(data, None, squares)
    ids = ids[farthest_first(squares[ids], labels[ids], most)]
    return _Far(squares[ids], labels[ids].astype(np.int64), block.weights(ids), data.rows(ids))


def _far_of(most: int, parts: list[_Far]) -> _Far:
    far = _Far(*map(np.concatenate, zip(*parts, strict=True)))
    kept = farthest_first(far.squares, far.labels, most)
    return _Far(*(column[kept] for column in far))  # type: ignore[arg-type]
