"""What the pictures share: a figure, an axis and a few words."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bisectkm._api.models import Tree
from bisectkm._base.types import Floats
from bisectkm._results.clustering import Clustering

INK = "0.2"


def new_figure() -> Figure:
    from matplotlib import pyplot  # Only here: a caller who brings an Axes needs no backend.

    return pyplot.figure(layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    return new_figure().add_subplot() if ax is None else ax


def set_title(ax: Axes, text: str, **style: Any) -> None:
    """At a fixed height, which saves matplotlib from measuring the ticks again at each drawing."""
    ax.set_title(text, y=1, **style)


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
