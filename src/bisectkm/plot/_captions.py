"""Short texts beside points, none on top of another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation
from matplotlib.transforms import IdentityTransform

from bisectkm._base.types import Floats

_DIRECTIONS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1)])
_GAPS = np.array([1, 2.5, 4, 6, 8, 11, 14])  # From a point to its text, in radii of its mark


def write_beside(
    ax: Axes, points: Floats, texts: Sequence[str], radius: float, left: bool = False, **style: Any
) -> list[Artist]:
    """Texts that stay legible on top of rows, beside marks of `radius` points.

    Each goes above its point, to the right or the `left`, unless another text or mark is there.
    """
    outline = [withStroke(linewidth=2.5, foreground="white")]
    style |= {"ha": "center", "va": "center", "parse_math": False, "usetex": False, "zorder": 4}
    captions = [
        ax.annotate(text, point, (0, 0), textcoords="offset points", path_effects=outline, **style)
        for point, text in zip(points.tolist(), texts, strict=True)
    ]
    for caption in captions:
        caption.set_in_layout(False)
    return [*captions, ax.add_artist(_Arranger(captions, radius, left))] if captions else []


class _Arranger(Artist):
    """Moves the captions just before they are drawn, since only then is the page's layout known."""

    zorder = 2.9

    def __init__(self, captions: list[Annotation], radius: float, left: bool) -> None:
        super().__init__()
        self._captions, self._radius = captions, radius
        self._directions = _DIRECTIONS * (-1 if left else 1, 1)
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        pixels = renderer.points_to_pixels(1)
        radius = self._radius * pixels
        points = ax.transData.transform([caption.xy for caption in self._captions])
        middles, halves = points, np.full(points.shape, 0.8 * radius)  # Of the boxes in the way
        lines = []
        for caption, point in zip(self._captions, points, strict=True):
            half = np.array(caption.get_window_extent(renderer).size) / 2 + pixels
            steps = self._directions * (half + 0.6 * radius * _GAPS[:, None, None])
            spots = point + steps.reshape(-1, 2)
            shared = np.maximum(half + halves - np.abs(spots[:, None] - middles), 0).prod(axis=2)
            outside = np.maximum(ax.bbox.min - spots + half, spots + half - ax.bbox.max).max(axis=1)
            on_texts, on_marks = shared[:, len(points) :].sum(axis=1), shared[:, : len(points)]
            clashes = (on_marks > 0.1 * half.prod()).any(axis=1)
            best = np.lexsort([clashes, outside > 0, on_texts])[0]
            caption.xyann = tuple((spots[best] - point) / pixels)
            middles, halves = np.vstack([middles, spots[best]]), np.vstack([halves, half])
            if best >= len(_DIRECTIONS):  # So far off, it needs a line to its point.
                lines.append([point, np.clip(point, spots[best] - half, spots[best] + half)])
        leaders = LineCollection(lines, colors="black", linewidths=0.6)
        leaders.set(transform=IdentityTransform(), figure=ax.figure)
        leaders.draw(renderer)
