"""The engine's split of one node, for rows that are elsewhere.

Where src/bisect_core.pyx and src/two_means/starts.pxd read the rows, these generators yield a
question and are sent its answer. They take the same steps and draw the same random numbers, because
a tree magnifies any difference: one other split near the root can change the SSE by several
percent.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from bisectkm._base.types import Floats
from bisectkm._bisect.splitter import STARTS, Policy
from bisectkm._rows.data import Data
from bisectkm.dask import _blockwise
from bisectkm.dask._reductions import (
    COUNT,
    SQUARES,
    VECTOR,
    WEIGHT,
    Chance,
    Draw,
    Extremes,
    Farthest,
    Found,
    Question,
    Tally,
)
from bisectkm.dask._routing import Node

Result = TypeVar("Result")
#: Questions that are yielded together, each about another node, share a pass.
Asking: TypeAlias = Generator[dict[Node, Question], dict[Node, Any], Result]

_Start = tuple[Floats, bool]  # Two pivots, and whether they lie in a gap and are final.


class _Sides(NamedTuple):
    pivots: Floats
    sums: Floats
    shares: Floats
    centers: Floats
    sse: Floats

    @property
    def one_sided(self) -> bool:
        return not self.sums[:, COUNT].all()


def ask(node: Node, question: Question) -> Asking[Any]:
    return (yield {node: question})[node]


def first_row(node: Node) -> Asking[Floats]:
    assert node.shares is not None
    rows: Floats = yield from ask(node, Draw(np.zeros(1), node.shares))
    return rows[0]  # type: ignore[no-any-return]


def measure(node: Node, origin: Floats, spherical: bool) -> Asking[None]:
    """Set a node's weight, centre and SSE. One of its rows as `origin` makes copies exact."""
    for _ in range(2):
        sums = (yield from ask(node, Tally(origin)))[0][:1]
        centers, sse = _blockwise.centers(sums, origin[None], spherical)
        node.weight, node.center, node.sse = sums[0, WEIGHT], centers[0], sse[0]
        if not np.isfinite(sums).all():
            node.sse = math.nan
        if not _blockwise.sse_cancels(node.sse, sums[0, SQUARES]):
            break
        origin = node.center


def find_radii(nodes: tuple[Node, ...], spherical: bool) -> Asking[None]:
    questions: dict[Node, Question] = {n: Farthest(n.center) for n in nodes if n.count > 1}
    if questions:
        for node, found in (yield questions).items():
            described = found.square, node.sse, node.weight, spherical
            node.radius, node.sse = _blockwise.radius_and_sse(*described)


class Split:
    def __init__(self, node: Node, policy: Policy, spherical: bool) -> None:
        self._node, self._policy, self._spherical = node, policy, spherical
        self._stream = _blockwise.Stream(node.seed)
        self._mean_square = node.sse / node.weight
        self._origin = _blockwise.anchor(node.center, self._mean_square)

    def run(self) -> Asking[None]:
        """Give the node its children."""
        node, sides = self._node, (yield from self._divide())
        first, second = node.children = self._child(sides, 0), self._child(sides, 1)
        node.shares = None
        for child, squares in zip((first, second), sides.sums[:, SQUARES], strict=True):
            if child.count and _blockwise.sse_cancels(child.sse, squares):
                yield from measure(child, (yield from first_row(child)), self._spherical)
        if self._policy.radii:
            yield from find_radii((first, second), self._spherical)

    def _child(self, sides: _Sides, side: int) -> Node:
        return Node(
            count=int(sides.sums[side, COUNT]),
            seed=_blockwise.seed_of_child(self._node.seed, side),
            weight=sides.sums[side, WEIGHT],
            sse=sides.sse[side],
            center=sides.centers[side],
            pivot=sides.pivots[side],
            parent=self._node,
            shares=sides.shares[side],
        )

    def _divide(self) -> Asking[_Sides]:
        best = None
        for trial in range(self._policy.trials):
            sides = yield from self._two_means(*(yield from self._start(trial)))
            if best is None or sides.sse.sum() < best.sse.sum():
                best = sides
        assert best is not None
        if best.one_sided:
            best = yield from self._assign((yield from self._far_apart_rows()))
        return best

    def _two_means(self, pivots: Floats, in_gap: bool) -> Asking[_Sides]:
        policy, refilled, passes = self._policy, False, 0
        hurry = STARTS[policy.start] == "principal" and policy.tol > 0
        last_centers, last_gain = pivots, math.inf
        while True:
            sides = yield from self._assign(pivots)
            refilled = not refilled and sides.one_sided
            if refilled:
                sides = yield from self._refill(sides)
            passes += 1
            shift = sides.sums[:, WEIGHT] @ np.square(sides.centers - pivots).sum(axis=1)
            gain = max(self._node.sse - sides.sse[0] - sides.sse[1], 0)
            small = _blockwise.settled_shift(policy.tol, gain, self._node.sse, pivots.shape[1])
            if not refilled and (in_gap or shift <= small or passes >= policy.max_passes):
                return sides
            pivots = sides.centers
            if hurry and gain > last_gain:
                pivots = self._to_sphere(pivots + _blockwise.momentum() * (pivots - last_centers))
            last_centers, last_gain = sides.centers, gain

    def _assign(self, pivots: Floats) -> Asking[_Sides]:
        return self._update(pivots, *(yield from ask(self._node, Tally(self._origin, pivots))))

    def _update(self, pivots: Floats, sums: Floats, shares: Floats) -> _Sides:
        origins = np.array([self._origin, self._origin])
        centers, sse = _blockwise.centers(sums, origins, self._spherical)
        return _Sides(pivots, sums, shares, np.where(sums[:, :1] > 0, centers, pivots), sse)

    def _refill(self, sides: _Sides) -> Asking[_Sides]:
        """Give the empty side the row that is farthest from the other pivot."""
        full = int(sides.sums[0, COUNT] == 0)
        far: Found = yield from ask(self._node, Farthest(sides.pivots[full]))
        step, moved = far.row - self._origin, sides.sums[1 - full]
        moved[[COUNT, WEIGHT, SQUARES]] = 1, far.weight, far.weight * (step @ step)
        moved[VECTOR] = far.weight * step
        sides.sums[full] -= moved
        return self._update(sides.pivots, sides.sums, sides.shares)

    def _start(self, trial: int) -> Asking[_Start]:
        """A deterministic start serves the first trial; the others are k-means++."""
        start = STARTS[self._policy.start]
        if start == "extremes" and trial == 0:
            return (yield from ask(self._node, Extremes())), False
        if start == "principal" and trial == 0:
            return (yield from self._principal())
        first = (yield from self._draw(1))[0]
        second = (yield from self._draw(1, Chance(first, flat=start == "random")))[0]
        return np.array([first, second]), False

    def _draw(self, count: int, chance: Chance | None = None, then: Any = None) -> Asking[Any]:
        """One row from each of `count` equal shares of the total chance."""
        node = self._node
        shares = (yield from ask(node, chance)) if chance else node.shares
        assert shares is not None
        if not shares.any():  # The rows differ by less than a square can tell.
            return (yield from self._draw(count, None, then))
        targets = self._stream.targets(count, shares.sum())
        return (yield from ask(node, Draw(targets, shares, chance, then)))

    def _far_apart_rows(self) -> Asking[Floats]:
        first = yield from first_row(self._node)
        return np.array([first, (yield from ask(self._node, Farthest(first))).row])

    def _principal(self) -> Asking[_Start]:
        center, mean, pivots = self._node.center, self._mean_square, None
        if mean > 0:
            count = _blockwise.rows_to_sample(self._node.count, len(center))
            search = partial(_search, center, mean, self._policy.tol)
            found = yield from self._draw(count, None, partial(search, False))
            if found is None:
                found = yield from self._draw(count, Chance(center, mean), partial(search, True))
            pivots, in_gap = found
        if pivots is None:
            return (yield from self._far_apart_rows()), False
        return pivots if in_gap else self._to_sphere(pivots), in_gap

    def _to_sphere(self, pivots: Floats) -> Floats:
        if self._spherical:
            lengths = np.linalg.norm(pivots, axis=1, keepdims=True)
            np.divide(pivots, lengths, out=pivots, where=lengths > 0)
        return pivots


def _search(
    center: Floats, mean: float, tol: float, by_distance: bool, rows: Floats
) -> tuple[Floats | None, bool] | None:
    """On a worker: the default start of a sample, or None if one drawn by weight misleads."""
    matrix, weights = Data(rows).matrix, np.ones(len(rows))
    squares = _blockwise.squares(matrix, np.zeros(len(rows), np.int32), center[None])
    if by_distance:
        weights *= 2 * mean / (squares + mean)
    elif _blockwise.sample_misleads(squares.mean(), mean):
        return None
    return _blockwise.principal(matrix, weights, center, mean, tol)
