"""The engine's split of one node, for rows that are elsewhere.

Where src/bisect_core.pyx and src/engine/starts.pxd read the rows, these generators yield a question
and are sent its answer. They take the same steps and draw the same random numbers, because a tree
magnifies any difference: one other split near the root can change the SSE by several percent.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from .. import _blockwise, _machine
from .._data import Data
from .._metrics import Floats
from .._splitter import STARTS, Policy
from ._node import Node
from ._questions import (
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

Result = TypeVar("Result")
#: Questions that are yielded together, each about another node, share a pass.
Asking: TypeAlias = Generator[dict[Node, Question], dict[Node, Any], Result]

SAMPLE = 1024  # The rows that the principal start draws from a large node.
LARGE = 8 * SAMPLE
_MISLEADING = 1.3  # A sample's mean square may be off by this factor.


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
        centers, sse = _blockwise.centres(_machine.kernels("split"), sums, origin[None], spherical)
        node.weight, node.center, node.sse = sums[0, WEIGHT], centers[0], sse[0]
        if not np.isfinite(sums).all():
            node.sse = math.nan
        if not _cancels(node.sse, sums[0, SQUARES]):
            break
        origin = node.center


def find_radii(nodes: tuple[Node, ...]) -> Asking[None]:
    questions: dict[Node, Question] = {n: Farthest(n.center) for n in nodes if n.sse > 0}
    if questions:
        for node, found in (yield questions).items():
            node.radius = found.square


class Split:
    def __init__(self, node: Node, policy: Policy, spherical: bool) -> None:
        self._node, self._policy, self._spherical = node, policy, spherical
        self._table, self._stream = _machine.kernels("split"), _blockwise.Stream(node.seed)
        self._mean_square = node.sse / node.weight
        grid = _power_of_two(math.sqrt(self._mean_square / len(node.center)) / 4)
        self._origin = _blockwise.anchor(self._table, node.center, grid)

    def run(self) -> Asking[None]:
        """Give the node its children."""
        node, sides = self._node, (yield from self._divide())
        first, second = node.children = self._child(sides, 0), self._child(sides, 1)
        node.shares = None
        for child, squares in zip((first, second), sides.sums[:, SQUARES], strict=True):
            if child.count and _cancels(child.sse, squares):
                yield from measure(child, (yield from first_row(child)), self._spherical)
        if self._policy.radii:
            yield from find_radii((first, second))

    def _child(self, sides: _Sides, side: int) -> Node:
        return Node(
            count=int(sides.sums[side, COUNT]),
            seed=_blockwise.child_seed(self._node.seed, side),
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
            sides = yield from self._two_means((yield from self._start(trial)))
            if best is None or sides.sse.sum() < best.sse.sum():
                best = sides
        assert best is not None
        if best.one_sided:
            best = yield from self._assign((yield from self._far_apart_rows()))
        return best

    def _two_means(self, pivots: Floats) -> Asking[_Sides]:
        passes, refilled = 0, False
        while True:
            sides = yield from self._assign(pivots)
            refilled = not refilled and sides.one_sided
            if refilled:
                sides = yield from self._refill(sides)
            passes += 1
            shift = sides.sums[:, WEIGHT] @ np.square(sides.centers - pivots).sum(axis=1)
            settled = shift <= self._policy.tol * self._node.sse
            if not refilled and (settled or passes >= self._policy.max_passes):
                return sides
            pivots = sides.centers

    def _assign(self, pivots: Floats) -> Asking[_Sides]:
        return self._update(pivots, *(yield from ask(self._node, Tally(self._origin, pivots))))

    def _update(self, pivots: Floats, sums: Floats, shares: Floats) -> _Sides:
        origins = np.array([self._origin, self._origin])
        centers, sse = _blockwise.centres(self._table, sums, origins, self._spherical)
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

    def _start(self, trial: int) -> Asking[Floats]:
        """A deterministic start serves the first trial; the others are k-means++."""
        start = STARTS[self._policy.start]
        if start == "extremes" and trial == 0:
            rows: Floats = yield from ask(self._node, Extremes())
            return rows
        if start == "principal" and trial == 0:
            pivots = yield from self._principal()
            return (yield from self._far_apart_rows()) if pivots is None else pivots
        first = (yield from self._draw(1))[0]
        second = (yield from self._draw(1, Chance(first, flat=start == "random")))[0]
        return np.array([first, second])

    def _draw(self, count: int, chance: Chance | None = None) -> Asking[Floats]:
        """One row from each of `count` equal shares of the total chance."""
        node = self._node
        shares = (yield from ask(node, chance)) if chance else node.shares
        assert shares is not None
        if not shares.any():  # The rows differ by less than a square can tell.
            return (yield from self._draw(count))
        targets = self._stream.targets(count, shares.sum())
        rows: Floats = yield from ask(node, Draw(targets, shares, chance))
        return rows

    def _far_apart_rows(self) -> Asking[Floats]:
        first = yield from first_row(self._node)
        return np.array([first, (yield from ask(self._node, Farthest(first))).row])

    def _principal(self) -> Asking[Floats | None]:
        center, mean = self._node.center, self._mean_square
        if not mean > 0:
            return None
        rows, weights = (yield from self._draw(SAMPLE)), np.ones(SAMPLE)
        if not mean / _MISLEADING < _squares(rows, center).mean() < mean * _MISLEADING:
            rows = yield from self._draw(SAMPLE, Chance(center, mean))
            weights = 2 * mean / (_squares(rows, center) + mean)
        factor = 1 / _power_of_two(math.sqrt(mean))
        sample = Data(rows).matrix, weights, center, factor, mean * factor**2
        pivots, _ = _blockwise.principal(self._table, *sample, self._policy.tol)
        if pivots is not None and self._spherical:
            lengths = np.linalg.norm(pivots, axis=1, keepdims=True)
            np.divide(pivots, lengths, out=pivots, where=lengths > 0)
        return pivots


def _squares(rows: Floats, point: Floats) -> Floats:
    steps = rows - point
    squares: Floats = np.einsum("ij,ij->i", steps, steps)
    return squares


def _power_of_two(value: float) -> float:
    """The largest that is not above `value`."""
    return math.ldexp(0.5, math.frexp(value)[1]) if value > 0 else 0.0


def _cancels(sse: float, squares: float) -> bool:
    """Whether an SSE has lost more than 12 bits to a far origin."""
    return sse < squares / 4096
