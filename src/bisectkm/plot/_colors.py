"""The colours of clusters."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.tri import Triangulation
from numpy.typing import NDArray

from bisectkm._base.types import Floats

DISTINCT = 32  # Any two of the first so many colours are told apart at a glance.

_GREY = (0.6, 0.6, 0.6, 1.0)
_FIRST = to_rgba_array([colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 9, 6, 8, 5)])
_STRIDES = 1.2207440846 ** -np.arange(1, 4)  # Their multiples fill the unit cube evenly.
_LIGHTNESS = 25, 82  # In CIELAB. Darker dots look black, and lighter ones are lost on white.
_MOST_CHROMA = 80  # More looks garish.


def colors(labels: Any) -> Floats:
    """The RGBA colour of each label. Negative labels are grey.

    Labels below 32 have these colours in every picture.

    Returns
    -------
    array
        A row of four numbers from 0 to 1 for each label.

    Examples
    --------
    >>> bisectkm.plot.colors([0, 1, 0]).shape
    (3, 4)
    """
    labels = np.asarray(labels, np.int64)
    rgba: Floats = _palette().take(labels, axis=0, mode="clip")
    late = labels >= DISTINCT
    hue, saturation, value = (labels[late, None] * _STRIDES[[1, 0, 2]] % 1).T
    rgba[late, :3] = hsv_to_rgb(np.column_stack([hue, 0.4 + 0.55 * saturation, 0.55 + 0.4 * value]))
    rgba[labels < 0] = _GREY
    return rgba


def colors_apart(labels: NDArray[np.int64], numbers: NDArray[np.int64], places: Floats) -> Floats:
    """The colours of `labels`, where the clusters `numbers`, in order, are at `places` on the page.

    If there are more clusters than distinct colours, those are reused, as on a political map.
    """
    if len(numbers) == 0 or numbers[-1] < DISTINCT:
        return colors(labels)
    neighbors = _neighbors(places)
    chosen = [-1] * len(numbers)
    for cluster, near in enumerate(neighbors):
        taken = {chosen[other] for other in near}
        taken_nearby = {chosen[far] for other in near for far in neighbors[other]}
        options = ((cluster + step) % DISTINCT for step in range(DISTINCT))
        chosen[cluster] = min(options, key=lambda color: (color in taken, color in taken_nearby))
    found = np.minimum(np.searchsorted(numbers, labels), len(numbers) - 1)
    return colors(np.where(numbers[found] == labels, np.array(chosen)[found], labels))


def _neighbors(places: Floats) -> list[list[int]]:
    """For each place, those whose Voronoi cells touch its own."""
    count = len(places)
    points = places - places.min(axis=0)
    points /= points.max() or 1
    # A triangulation needs distinct points that are not all on one line.
    points += np.random.default_rng(0).uniform(0, 1e-7, points.shape)
    x, y = np.vstack([points, [(-3, -3), (-3, 4), (4, -3), (4, 4)]]).T
    edges = Triangulation(x, y).edges
    neighbors: list[list[int]] = [[] for _ in range(count)]
    for first, second in edges[edges.max(axis=1) < count].tolist():
        neighbors[first].append(second)
        neighbors[second].append(first)
    return neighbors


@functools.cache
def _palette() -> Floats:
    """matplotlib's usual colours, and then each time the one that is farthest from all so far."""
    grid = to_rgba_array(np.array(list(itertools.product(np.linspace(0, 1, 16), repeat=3))))
    lightness, a, b = _lab(grid).T
    usable = (lightness > _LIGHTNESS[0]) & (lightness < _LIGHTNESS[1])
    candidates = grid[usable & (np.hypot(a, b) < _MOST_CHROMA)]
    points, palette = _lab(candidates), list(_FIRST)
    gaps = np.linalg.norm(points[:, None] - _lab(np.array([*palette, _GREY])), axis=2).min(axis=1)
    while len(palette) < DISTINCT:
        palette.append(candidates[gaps.argmax()])
        gaps = np.minimum(gaps, np.linalg.norm(points - points[gaps.argmax()], axis=1))
    return np.array(palette)


def _lab(rgba: Floats) -> Floats:
    """From sRGB to CIELAB, where distance is close to the difference that the eye sees."""
    rgb = rgba[:, :3]
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_xyz = np.array(
        [(0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505)]
    )
    xyz = linear @ to_xyz.T / to_xyz.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
