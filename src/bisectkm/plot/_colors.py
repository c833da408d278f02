"""The colours of clusters."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.tri import Triangulation
from numpy.typing import NDArray

from bisectkm._base.types import Floats

# matplotlib's usual colours, and then each time the one that is farthest in CIELAB from grey and
# from all so far, of those that are neither dark, pale nor garish.
_CODES = (
    "1f77b4 ff7f0e 2ca02c d62728 9467bd 17becf e377c2 bcbd22 8c564b 224411 ffbb88 00ddaa 886600 "
    "ee1177 770055 99bb77 0077ff 661199 006666 ddbbee ee7777 554466 008855 dd77ff 990033 883300 "
    "bb0099 ffbb44 223388 557711 99dd44 88ccff"
)
_PALETTE = to_rgba_array([f"#{code}" for code in _CODES.split()])
DISTINCT = len(_PALETTE)  # Any two of these are told apart at a glance.

_GREY = (0.6, 0.6, 0.6, 1.0)
_STRIDES = 1.2207440846 ** -np.array([2, 1, 3])  # Their multiples fill the unit cube evenly.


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
    rgba: Floats = _PALETTE.take(labels, axis=0, mode="clip")
    late = labels >= DISTINCT
    hue, saturation, value = (labels[late, None] * _STRIDES % 1).T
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
