"""The engine's split of one node, for rows that are elsewhere.

Wherever src/two_means reads the rows, these generators yield a question and are sent its answer.
Between the passes they call the engine's own code, and draw the same random numbers, because one
different split near the root can change the SSE by several percent.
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
from bisectkm._rows.distances import distances_to
from bisectkm.dask import _blockwise, _steps
from bisectkm.dask._reductions import (
    COUNT,
    SQUARES,
    VECTOR,
    WEIGHT,
    Chance,
    Draw,
    Extremes,
    Farthest,
    FarthestRow,
    Question,
    Sums,
)
from bisectkm.dask._routing import DriverNode

Result = TypeVar("Result")
#: Questions that are yielded together, each about another node, share a pass.
Asking: TypeAlias = Generator[dict[DriverNode, Question], dict[DriverNode, Any], Result]


class _Sides(NamedTuple):
    pivots: Floats
    sums: Floats
    shares: Floats  # Each block's part of each side's weight.
    centers: Floats
    sse: Floats


def _is_one_sided(sums: Floats) -> bool:
    return not sums[:, COUNT].all()


def ask(node: DriverNode, question: Question) -> Asking[Any]:
    return (yield {node: question})[node]


def first_row(node: DriverNode) -> Asking[Floats]:
    assert node.shares is not None
    rows: Floats = yield from ask(node, Draw(np.zeros(1), node.shares))
    return rows[0]  # type: ignore[no-any-return]


def measure(node: DriverNode, origin: Floats, spherical: bool) -> Asking[None]:
    """Set a node's weight, centre and SSE, from sums about `origin`, which is one of its rows.

    So copies of one point have an SSE of exactly 0. If that row is too far out for an accurate
    SSE, the rows are summed again about the centre.
    """
    for _ in range(2):
        sums = (yield from ask(node, Sums(origin)))[0][:1]
        centers, sse = _blockwise.centers(sums, origin[None], spherical)
        node.weight, node.center, node.sse = sums[0, WEIGHT], centers[0], sse[0]
        if not np.isfinite(sums).all():
            node.sse = math.nan
        if not _steps.sse_cancels(node.sse, sums[0, SQUARES]):
            break
        origin = node.center


def find_radii(nodes: tuple[DriverNode, ...], spherical: bool) -> Asking[None]:
    questions: dict[DriverNode, Question] = {n: Farthest(n.center) for n in nodes if n.count > 1}
    if questions:
        for node, found in (yield questions).items():
            described = found.square, node.sse, node.weight, spherical
            node.radius, node.sse = _steps.radius_and_sse(*described)


class SplitByPasses:
    """One node's split. Its `run` is advanced by one pass at a time."""

    def __init__(self, node: DriverNode, policy: Policy, spherical: bool) -> None:
        self._node, self._policy, self._spherical = node, policy, spherical
        self._stream = _steps.Stream(node.seed)
        self._mean_square = node.sse / node.weight
        self._loop = _steps.TwoMeans(policy, spherical, node.center, node.weight, node.sse)
        self._origin = self._loop.origin()

    def run(self) -> Asking[None]:
        """Give the node its children."""
        node, sides = self._node, (yield from self._divide())
        first, second = node.children = self._child(sides, 0), self._child(sides, 1)
        node.shares = None
        for child, squares in zip((first, second), sides.sums[:, SQUARES], strict=True):
            if child.count and _steps.sse_cancels(child.sse, squares):
                yield from measure(child, (yield from first_row(child)), self._spherical)
        if self._policy.radii:
            yield from find_radii((first, second), self._spherical)

    def _child(self, sides: _Sides, side: int) -> DriverNode:
        return DriverNode(
            count=int(sides.sums[side, COUNT]),
            seed=_steps.seed_of_child(self._node.seed, side),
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
            yield from self._start(trial)
            sides = yield from self._two_means()
            if best is None or sides.sse.sum() < best.sse.sum():
                best = sides
        assert best is not None
        if _is_one_sided(best.sums):
            self._loop.start((yield from self._far_apart_rows()), final=True)
            best = yield from self._two_means(may_refill=False)
        return best

    def _two_means(self, may_refill: bool = True) -> Asking[_Sides]:
        refilled = False
        while True:
            pivots = self._loop.pivots()
            sums, shares = yield from ask(self._node, Sums(self._origin, pivots))
            refilled = may_refill and not refilled and _is_one_sided(sums)
            if refilled:
                yield from self._refill(pivots, sums)
            if self._loop.end_pass(sums, refilled):
                return _Sides(pivots, sums, shares, *self._loop.sides())

    def _refill(self, pivots: Floats, sums: Floats) -> Asking[None]:
        """In the sums, give the empty side the row that is farthest from the other pivot."""
        full = int(sums[0, COUNT] == 0)
        far: FarthestRow = yield from ask(self._node, Farthest(pivots[full]))
        step, moved = far.row - self._origin, sums[1 - full]
        moved[[COUNT, WEIGHT, SQUARES]] = 1, far.weight, far.weight * (step @ step)
        moved[VECTOR] = far.weight * step
        sums[full] -= moved

    def _start(self, trial: int) -> Asking[None]:
        """A deterministic start serves the first trial; the others are k-means++."""
        start = STARTS[self._policy.start]
        if start == "extremes" and trial == 0:
            self._loop.start((yield from ask(self._node, Extremes())))
        elif start == "principal" and trial == 0:
            yield from self._start_from_sample()
        else:
            first = (yield from self._draw(1))[0]
            second = (yield from self._draw(1, Chance(first, flat=start == "random")))[0]
            self._loop.start(np.array([first, second]))

    def _draw(self, count: int, chance: Chance | None = None, then: Any = None) -> Asking[Any]:
        """One row from each of `count` equal shares of the total chance."""
        node = self._node
        shares = (yield from ask(node, chance)) if chance else node.shares
        assert shares is not None
        if not shares.any():  # The rows are so close that their squared distances are 0.
            return (yield from self._draw(count, None, then))
        targets = self._stream.targets(count, shares.sum())
        return (yield from ask(node, Draw(targets, shares, chance, then)))

    def _far_apart_rows(self) -> Asking[Floats]:
        first = yield from first_row(self._node)
        return np.array([first, (yield from ask(self._node, Farthest(first))).row])

    def _start_from_sample(self) -> Asking[None]:
        center, mean, pivots = self._node.center, self._mean_square, None
        if mean > 0:
            count = _steps.rows_to_sample(self._node.count, len(center), self._policy.tol)
            search = partial(_principal, center, mean, self._policy.tol, self._node.depth)
            found = yield from self._draw(count, None, partial(search, False))
            if found is None:
                found = yield from self._draw(count, Chance(center, mean), partial(search, True))
            pivots, kind = found
        if pivots is None:
            self._loop.start((yield from self._far_apart_rows()))
        else:
            self._loop.start_from_sample(pivots, kind)


def _principal(
    center: Floats, mean: float, tol: float, depth: int, by_distance: bool, rows: Floats
) -> Any:
    """This runs on the worker that has the sample."""
    sample = Data(rows)
    squares = distances_to(sample, center[None], np.zeros(sample.n, np.int32), 1)
    return _steps.principal(sample.matrix, squares, by_distance, center, mean, tol, depth)
