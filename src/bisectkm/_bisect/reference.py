"""The reference job. docs/reference-rule.md states its rule."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import machine
from bisectkm._base.checks import numeric_array, one_of, whole_number
from bisectkm._base.native import Team
from bisectkm._bisect.growth import Goal, Growth, one_at_a_time
from bisectkm._bisect.splitter import STARTS, DenseSplitter, Policy
from bisectkm._results.history import MAX_CLUSTERS as MAX_CLUSTERS
from bisectkm._results.history import size_lines
from bisectkm._rows.data import Data
from bisectkm.bisect_core import literal_sse

LARGEST = 2**53
_EMPTY = -1  # Stands for every empty cluster.


def split_sizes(
    points: Any, n_clusters: int, *, select: str = "sse", threads: int | None = None
) -> list[list[int]]:
    """Bisect points in the plane by the reference rule; list all the sizes after each split.

    `points` is M pairs (x, y) of magnitude up to 2^53. The result has `n_clusters - 1` lists, each
    largest first. As in the reference program, a split may leave an empty cluster; `bisect` never
    does. `select="gain"` splits the cluster whose split lowers the SSE most.

    Returns
    -------
    list of lists
        The sizes after each split.

    Examples
    --------
    >>> split_sizes([(0, 0), (1, 0), (10, 0), (11, 0), (12, 0)], 3)
    [[3, 2], [2, 2, 1]]
    """
    return list(iter_sizes(points, n_clusters, select=select, threads=threads))


def iter_sizes(
    points: Any, n_clusters: int, *, select: str = "sse", threads: int | None = None
) -> Iterator[list[int]]:
    """`split_sizes`, a line at a time. The checks and the splits are done before it returns."""
    k = whole_number("n_clusters", n_clusters, 1, MAX_CLUSTERS)
    one_of("select", select, ("sse", "gain"))
    array, whole, largest = _points(points)
    policy = Policy(
        STARTS.index("extremes"),
        max_passes=1000,
        reference=True,
        whole=whole,
        single=whole and largest <= 2**24 and len(array) <= 2**25,
    )
    with machine.team(threads, 4 * array.size * k.bit_length()) as team:
        if not len(array):
            return size_lines(0, [[0]] * (k - 1))
        try:  # Only a tie in SSE needs to know which point is which, and many points seldom tie.
            quick = policy._replace(skip_row_ids=len(array) > 10_000)
            splits = _Clusters(array, quick, Goal(k, select), team).splits(k - 1)
        except _TieError:
            splits = _Clusters(array, policy, Goal(k, select), team).splits(k - 1)
    return size_lines(len(array), splits)


class _TieError(Exception):
    pass


def _points(points: Any) -> tuple[NDArray[Any], bool, float]:
    """An array of int64 or float64, whether its values are all whole, and the largest magnitude."""
    array = numeric_array("points", points)
    if array.shape == (0,):
        array = array.reshape(0, 2)
    if array.ndim != 2 or array.shape[1] != 2:
        raise ValueError(f"points must be pairs (x, y), of shape (M, 2), not {array.shape}")
    low, high = array.min(initial=0).item(), array.max(initial=0).item()
    if not (low > -LARGEST and high < LARGEST):
        # Beside a decimal, a whole number just past the limit has by now been rounded onto it.
        exact = np.asarray(points, object) if isinstance(points, (list, tuple)) else array
        with np.errstate(invalid="ignore", over="ignore"):
            wrong = ~((exact >= -LARGEST) & (exact <= LARGEST) & np.isfinite(array))
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise ValueError(
                f"points has {exact[row, column]} in row {row}: "
                "coordinates must be finite, and at most 2^53 in magnitude"
            )
    if array.dtype.kind != "f":
        return array.astype(np.int64, copy=False), True, max(-low, high)
    array = array.astype(np.float64, copy=False)
    blocks = (array[start : start + 8192] for start in range(0, len(array), 8192))
    return array, all((np.rint(block) == block).all() for block in blocks), max(-low, high)


class _Clusters:
    """The nodes as the reference program sees them.

    Growth has usually made every split that is needed. It orders nodes by the engine's SSEs,
    though, so where those nearly tie the program's own are computed, and may call for another.
    """

    def __init__(self, points: NDArray[Any], policy: Policy, goal: Goal, team: Team) -> None:
        self._points, self._whole, self._anonymous = points, policy.whole, policy.skip_row_ids
        self._splitter = DenseSplitter(Data(points), None, policy, team)
        self._growth = Growth(self._splitter, goal, len(points))
        self._literal = {_EMPTY: 0.0}

    def splits(self, count: int) -> list[list[int]]:
        """The sizes of the parts of each of the program's first splits."""
        self._growth.grow()
        chosen = itertools.islice(one_at_a_time([0], self.cost, self.parts), count)
        return [[self.size(part) for part in self.parts(node)] for node in chosen]

    def size(self, node: int) -> int:
        return 0 if node == _EMPTY else int(self._growth.nodes["count"][node])

    def parts(self, node: int) -> list[int]:
        """What the program appends to its list when it removes a cluster."""
        if self.size(node) <= 1:
            return [node]
        if not self._growth.child[node]:
            self._growth.split(np.array([node], np.int64))
        first = int(self._growth.child[node])
        if not self.size(first + 1):
            return [node, _EMPTY]
        return [first, first + 1] if self.size(first) else [_EMPTY, node]

    def cost(self, node: int) -> _Cost:
        parts = self.parts(node) if self._growth.goal.select == "gain" else []
        return _Cost(self, [] if node in parts else [node, *parts])

    def estimate(self, node: int) -> tuple[float, float]:
        """The engine's SSE, and how far from it the program's can be."""
        if self.size(node) <= 1:
            return 0.0, 0.0
        sse = float(self._growth.nodes["sse"][node])
        if self._whole and sse == 0:
            return 0.0, 0.0
        # Each is the SSE about the exact mean, plus size times its own centre's rounding, squared.
        rounding = 1e-15 * max(map(abs, self._splitter.center(node).tolist()))
        return sse, 1e-8 * sse + 2 * self.size(node) * rounding**2 + 1e-300

    def literal(self, node: int) -> float:
        if node not in self._literal:
            if self._anonymous:
                raise _TieError
            pieces, waiting = [], [node]
            while waiting:
                below = waiting.pop()
                if first := int(self._growth.child[below]):
                    waiting += [first, first + 1]
                else:
                    pieces.append(self._splitter.rows(self._growth.nodes, below))
            rows = self._points.take(np.sort(np.concatenate(pieces)), 0)
            x, y = np.array(rows.T, np.float64, order="C")
            self._literal[node] = literal_sse(x, y, self._whole)
        return self._literal[node]


class _Cost:
    """Minus (the SSE of the first node less that of the others), exact only where that matters."""

    __slots__ = ("_clusters", "_error", "_nodes", "_value")

    def __init__(self, clusters: _Clusters, nodes: list[int]) -> None:
        self._clusters, self._nodes = clusters, nodes
        estimates = [clusters.estimate(node) for node in nodes]
        self._set([value for value, _ in estimates], sum(error for _, error in estimates))

    def _set(self, values: list[float], error: float) -> None:
        self._value, self._error = sum(values[1:]) - sum(values[:1]), error

    def _gap(self, other: _Cost) -> float:
        if abs(self._value - other._value) <= self._error + other._error:
            for cost in (self, other):
                if cost._error:
                    cost._set([self._clusters.literal(node) for node in cost._nodes], 0)
        return self._value - other._value

    def __lt__(self, other: _Cost) -> bool:
        return self._gap(other) < 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Cost) and self._gap(other) == 0
