"""The marks for rows and centres."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist, allow_rasterization
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, IdentityTransform, ScaledTranslation

from bisectkm._base.arrays import by_cluster
from bisectkm._base.types import Floats
from bisectkm.plot._captions import write_beside
from bisectkm.plot._style import INK, counted

MOST_NAMED = 30  # With more clusters than this, text beside each would hide the rows.

_FEW_ROWS = 20  # So few can be counted, and must not be hidden by a centre.
_KEY_INCHES = 0.55  # From the axes down to the key of loads
_LOAD_AREAS = 1.5, 250  # Of the smallest and the largest dot, in square points
_LAYERS = 16  # The colours take so many turns, so that none hides the others.
_DOTS_A_STAMP = 4  # With fewer, stamping is no quicker.


class _Dots(PathCollection):
    """Many equal dots are stamped a colour at a time, which is ten times as fast as one by one."""

    @allow_rasterization  # type: ignore[untyped-decorator]
    def draw(self, renderer: Any) -> None:
        points, rgba = np.asarray(self.get_offsets()), np.asarray(self.get_facecolor())
        _, first, kinds = np.unique(rgba @ np.sqrt([2, 3, 5, 7]), True, True)
        are_equal = len(self.get_sizes()) == 1 and not np.any(self.get_linewidth())
        is_plain = are_equal and self.get_array() is None and len(rgba) == len(points)
        are_many = len(points) >= _DOTS_A_STAMP * _LAYERS * len(first)
        if not (is_plain and are_many and self.get_visible()):
            return super().draw(renderer)
        size = Affine2D().scale(renderer.points_to_pixels(self.get_sizes()[0] ** 0.5))
        pixels, pen = self.get_offset_transform().transform(points), renderer.new_gc()
        pen.set_linewidth(0)
        pen.set_clip_rectangle(self.get_clip_box())
        layers = np.arange(len(points)) * _LAYERS // len(points)
        for rows in by_cluster(layers * len(first) + kinds, _LAYERS * len(first)):
            if len(rows):
                places = Path(pixels[rows]), IdentityTransform()
                renderer.draw_markers(pen, self.get_paths()[0], size, *places, tuple(rgba[rows[0]]))
        pen.restore()


def draw_rows(ax: Axes, points: Floats, rgba: Floats, scale: float = 1) -> PathCollection:
    area = scale * np.clip(2500 / max(len(points), 1) ** 0.8, 2.5, 36)
    dots = _Dots([Path.circle(radius=0.5)], [area], offsets=points, offset_transform=ax.transData)
    dots.set(facecolor=rgba, linewidth=0, transform=IdentityTransform(), gid="rows")
    dots.set_rasterized(len(points) > 10_000)
    if len(points) <= _FEW_ROWS:
        dots.set(linewidth=0.6, edgecolor="white", zorder=3.5)
    ax.add_collection(dots)
    ax.autoscale_view()
    return dots


def draw_centers(ax: Axes, points: Floats, rgba: Floats, scale: float = 1) -> Artist:
    area = scale * np.clip(2000 / len(points), 6, 140)
    edge = 1.2 if area > 40 else 0.4
    style: dict[str, Any] = {"marker": "^", "edgecolors": "black", "linewidths": edge}
    x, y = points.T
    return ax.scatter(x, y, s=area, c=rgba, zorder=3, gid="centers", **style)


def name_centers(ax: Axes, points: Floats, texts: Sequence[str], scale: float = 1) -> list[Artist]:
    size = "medium" if scale == 1 else "small"
    return write_beside(ax, points, texts, 6 * scale**0.5, fontsize=size, fontweight="bold")


def size_by_load(ax: Axes, dots: PathCollection, loads: Floats, title: str) -> None:
    """Give the dots areas in proportion to their loads, and add a key."""
    least, most = _LOAD_AREAS
    heaviest = loads.max() or 1
    shares = loads / heaviest
    most = min(most, 4 * dots.get_sizes()[0] / (shares.mean() or 1))  # Equal loads stay small.
    dots.set(sizes=np.maximum(most * shares, least), alpha=0.75)
    top = float(f"{heaviest:.0e}")
    style: dict[str, Any] = {"marker": "o", "color": "0.6", "lw": 0, "mew": 0}
    keys = [
        Line2D([], [], markersize=(most * load / heaviest) ** 0.5, label=f"{load:,.12g}", **style)
        for load in (top, top / 5, top / 25)
    ]
    below = ax.transAxes + ScaledTranslation(0, -_KEY_INCHES, ax.figure.dpi_scale_trans)
    key = ax.legend(handles=keys, title=title, ncols=len(keys), frameon=False, loc="upper center")
    key.set_bbox_to_anchor((0.5, 0), below)
    key.get_title().set(parse_math=False, usetex=False)


def ring_far_rows(ax: Axes, points: Floats) -> None:
    x, y = points.T
    ax.scatter(x, y, s=220, facecolors="none", edgecolors=INK, linestyles="dotted", gid="far rows")
    text = f"ringed: {counted(len(points), 'row')} far beyond the edge"
    place = (1, 0), (3, 0), "axes fraction", "offset points"
    ax.annotate(text, *place, rotation=90, va="bottom", fontsize="small")
