"""The line that divides a cluster in two, within the cell that earlier splits left it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bisectkm._base.steps import Step
from bisectkm._base.types import Floats
from bisectkm.plot._plane import Plane

_CIRCLE = np.linspace(0, 2 * np.pi, 1441)[:, None]


class _Side(NamedTuple):
    """The vectors v of the engine's space with `(v - point) @ normal <= 0`."""

    point: Floats
    normal: Floats


def dividers(plane: Plane, steps: Sequence[Step]) -> list[Floats | None]:
    """For each step, the x and y along its line, if it has one.

    A projection has none: the dividing hyperplane covers the whole page.
    """
    lines: list[Floats | None] = [None] * len(steps)
    if plane.projection:
        return lines
    rows = plane.data.rows(np.arange(plane.data.n))
    cells: dict[int, list[_Side]] = {}
    for index, step in enumerate(steps):
        if step.pair is None or step.labels is None or step.kind == "start":
            continue
        old, new = step.pair
        pairs = (plane.vectors(each.centers[[old, new]]) for each in _candidates(steps, index))
        side = _best_side(pairs, rows[step.labels == old], rows[step.labels == new])
        if side is None:
            continue
        cell = cells.get(old, [])
        lines[index] = (_circle if plane.is_map else _segment)(plane, side, cell)
        if step.kind == "split":
            cells[old], cells[new] = [*cell, side], [*cell, _Side(side.point, -side.normal)]
    return lines


def _candidates(steps: Sequence[Step], index: int) -> Iterator[Step]:
    """The steps whose centres may have made these labels: the best trial need not be the last."""
    for place in range(index, -1, -1):
        if steps[place].pair != steps[index].pair:
            break
        if steps[place].kind == "assign":
            yield steps[place]
    yield steps[index]


def _best_side(pairs: Iterable[Floats], kept: Floats, moved: Floats) -> _Side | None:
    """Halfway between two centres, unless the rows show a cut elsewhere, as a balanced one is."""
    best, least = None, np.inf
    for first, second in pairs:
        if (length := np.linalg.norm(second - first)) == 0:
            continue
        point, normal = (first + second) / 2, (second - first) / length
        last = ((kept - point) @ normal).max(initial=-np.inf)
        following = ((moved - point) @ normal).min(initial=np.inf)
        if (last > 0 or following < 0) and len(kept) and len(moved):
            point = point + normal * (last + following) / 2
        if (overlap := last - following) < least:
            best, least = _Side(point, normal), overlap
        if overlap <= 0:
            break
    return best


def _segment(plane: Plane, side: _Side, cell: list[_Side]) -> Floats:
    point, normal = plane.place(np.array(side))
    along = np.array([-normal[1], normal[0]])
    high = 10 * float(np.hypot(*plane.spans()))  # Well off the page.
    low = -high
    for wall in cell:
        corner, outward = plane.place(np.array(wall))
        slope, room = along @ outward, (corner - point) @ outward
        if slope > 0:
            high = min(high, room / slope)
        elif slope < 0:
            low = max(low, room / slope)
    ends: Floats = point + np.outer([low, max(low, high)], along)
    return ends


def _circle(plane: Plane, side: _Side, cell: list[_Side]) -> Floats:
    """Where the dividing plane meets the globe. NaN lifts the pen."""
    height = float(side.point @ side.normal)
    _, first, second = np.linalg.svd(side.normal[None])[2]
    radius = np.sqrt(max(1 - height**2, 0))
    circle = height * side.normal + radius * (np.cos(_CIRCLE) * first + np.sin(_CIRCLE) * second)
    line = plane.place(circle)
    line[1:][np.abs(np.diff(line[:, 0])) > 180] = np.nan
    for wall in cell:
        line[(circle - wall.point) @ wall.normal > 0] = np.nan
    return line
