"""What the pictures share: colours, marks and a few words."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from bisectkm._api.models import Tree
from bisectkm._base.types import Floats
from bisectkm._results.clustering import Clustering

NO_CLUSTER = -1
INK = "0.2"
MOST_NAMED = 30  # With more clusters than this, text beside each would hide the rows.

_FEW_ROWS = 20  # So few can be counted, and must not be hidden by a centre.
_GREY = (0.6, 0.6, 0.6, 1.0)
_FIRST = to_rgba_array([colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 9, 6, 8, 5)])
_STRIDES = 1.2207440846 ** -np.arange(1, 4)  # Their multiples fill the unit cube evenly.


def colors(labels: Any) -> Floats:
    """The RGBA colour of each label, the same in every picture. Negative labels are grey."""
    labels = np.asarray(labels, np.int64)
    hue, saturation, value = np.moveaxis(labels[..., None] * _STRIDES[[1, 0, 2]] % 1, -1, 0)
    rgba = np.ones((*labels.shape, 4))
    rgba[..., :3] = hsv_to_rgb(np.stack([hue, 0.4 + 0.55 * saturation, 0.55 + 0.4 * value], -1))
    early = (labels >= 0) & (labels < len(_FIRST))
    rgba[early] = _FIRST[labels[early]]
    rgba[labels < 0] = _GREY
    return rgba


def new_figure(size: tuple[float, float] | None = None) -> Figure:
    from matplotlib import pyplot  # Only here: a caller who brings an Axes needs no backend.

    return pyplot.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    return new_figure().add_subplot() if ax is None else ax


def draw_rows(ax: Axes, points: Floats, rgba: Floats, scale: float = 1) -> Artist:
    area = scale * np.clip(1500 / max(len(points), 1) ** 0.8, 2.5, 36)
    style: dict[str, Any] = {"linewidths": 0, "rasterized": len(points) > 10_000}
    if len(points) <= _FEW_ROWS:
        style = {"linewidths": 0.6, "edgecolors": "white", "zorder": 3.5}
    x, y = points.T
    return ax.scatter(x, y, s=area, c=rgba, gid="rows", **style)


def draw_centers(ax: Axes, points: Floats, rgba: Floats, scale: float = 1) -> Artist:
    area = scale * np.clip(2000 / len(points), 6, 140)
    edge = 1.2 if area > 40 else 0.4
    style: dict[str, Any] = {"marker": "^", "edgecolors": "black", "linewidths": edge}
    x, y = points.T
    return ax.scatter(x, y, s=area, c=rgba, zorder=3, gid="centers", **style)


def write_beside(ax: Axes, point: Any, text: str, scale: float = 1) -> Artist:
    """Text that stays legible on top of rows."""
    note = ax.annotate(
        text,
        point,
        xytext=(6 * scale**0.5, 5 * scale**0.5),
        textcoords="offset points",
        fontsize="medium" if scale == 1 else "small",
        fontweight="bold",
        parse_math=False,
        usetex=False,
        path_effects=[withStroke(linewidth=2.5, foreground="white")],
        color="black",
        zorder=4,
    )
    note.set_in_layout(False)
    return note


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sse_title(model: Clustering, what: str) -> str:
    return what + (" (km²)" if model.metric == "haversine" else "")


def as_tree(value: Any) -> Tree:
    """A tree, or the tree of a fitted estimator."""
    tree = getattr(value, "tree_", value)
    if not isinstance(tree, Tree):
        raise TypeError(f"this picture needs a Tree from bisect, not a {type(value).__name__}")
    return tree
