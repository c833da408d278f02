"""What the pictures share: marks and a few words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from bisectkm._api.models import Tree
from bisectkm._base.types import Floats
from bisectkm._results.clustering import Clustering
from bisectkm.plot._captions import write_beside

NO_CLUSTER = -1
INK = "0.2"
MOST_NAMED = 30  # With more clusters than this, text beside each would hide the rows.

_FEW_ROWS = 20  # So few can be counted, and must not be hidden by a centre.
_KEY_INCHES = 0.55  # From the axes down to the key of loads
_LOAD_AREAS = 1.5, 250  # Of the smallest and the largest dot, in square points


def new_figure(size: tuple[float, float] | None = None) -> Figure:
    from matplotlib import pyplot  # Only here: a caller who brings an Axes needs no backend.

    return pyplot.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    return new_figure().add_subplot() if ax is None else ax


def draw_rows(ax: Axes, points: Floats, rgba: Floats, scale: float = 1) -> PathCollection:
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
    keys = [
        Line2D(
            [],
            [],
            marker="o",
            markersize=(most * load / heaviest) ** 0.5,
            color="0.6",
            lw=0,
            mew=0,
            label=f"{load:,.12g}",
        )
        for load in (top, top / 5, top / 25)
    ]
    below = ax.transAxes + ScaledTranslation(0, -_KEY_INCHES, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": below,
    }
    key = ax.legend(handles=keys, title=title, ncols=len(keys), frameon=False, **place)
    key.get_title().set(parse_math=False, usetex=False)


def ring_far_rows(ax: Axes, points: Floats) -> None:
    x, y = points.T
    ax.scatter(x, y, s=220, facecolors="none", edgecolors=INK, linestyles="dotted", gid="far rows")
    text = f"ringed: {counted(len(points), 'row')} far beyond the edge"
    ax.annotate(
        text,
        (1, 0),
        (3, 0),
        "axes fraction",
        "offset points",
        rotation=90,
        va="bottom",
        fontsize="small",
    )


def make_logarithmic(ax: Axes, index: int, values: Floats, unit: float) -> None:
    """Give the x or the y axis a logarithmic scale, with plain numbers at its ticks."""
    axis, set_scale = [(ax.xaxis, ax.set_xscale), (ax.yaxis, ax.set_yscale)][index]
    if values.min() <= 0:
        set_scale("symlog", linthresh=unit)
    else:
        set_scale("log")
        if values.max() < 300 * values.min():
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:,.12g}")
    axis.set_minor_formatter(NullFormatter())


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
