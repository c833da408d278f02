"""The tree of splits, with its root on the left."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator

from bisectkm._api.models import Tree
from bisectkm._base.checks import whole_number
from bisectkm._base.types import Floats
from bisectkm.plot._captions import write_beside
from bisectkm.plot._colors import colors
from bisectkm.plot._style import INK, as_tree, axes_or_new, counted, set_title, sse_title

_MOST_SIZED = 7  # Splits that are labelled with the rows that they divide.
_WIDEST_LINEAR = 20


def dendrogram(tree: Any, *, ax: Axes | None = None, max_leaves: int = 25) -> Axes:
    """Draw each split at the total SSE just before it, as in `tree.linkage()`, with the sizes.

    A tree of more than `max_leaves` clusters is drawn as `tree.cut(max_leaves)`, and each branch
    says how many clusters it stands for.

    Returns
    -------
    Axes
        The one that was drawn on: `ax`, or that of a new figure.

    Examples
    --------
    >>> tree = bisectkm.bisect([[0], [1], [10], [12]], 3)
    >>> bisectkm.plot.dendrogram(tree).figure.savefig("splits.png")
    """
    whole = as_tree(tree)
    tree = whole.cut(min(whole_number("max_leaves", max_leaves, 1), whole.n_clusters))
    nodes, leaves, splits = tree.nodes, tree.leaves, tree._splits
    heights = tree.sse_curve[:-1]
    logarithmic = len(heights) > 0 and 0 < _WIDEST_LINEAR * heights[-1] < heights[0]
    x = np.full(len(nodes), _leaf_height(tree, logarithmic))
    x[splits] = heights
    y = _rows_of_the_page(tree)

    ax = axes_or_new(ax)
    forks = [
        [(x[first], y[first]), (x[node], y[first]), (x[node], y[second]), (x[second], y[second])]
        for node, (first, second) in zip(splits, nodes.children[splits], strict=True)
    ]
    ax.add_collection(LineCollection(forks, colors=INK, linewidths=1.2, gid="splits"))
    rgba = colors(np.arange(len(leaves)))
    ax.scatter(x[leaves], y[leaves], c=rgba, s=45, zorder=3, clip_on=False, gid="leaves")
    sized = splits[:_MOST_SIZED]
    sizes = [f"{size:,}" for size in nodes.size[sized]]
    write_beside(ax, np.column_stack([x, y])[sized], sizes, 2, left=True, fontsize="small")
    below = whole._summed_upwards(np.ones(whole.n_clusters, np.int64))
    titles = [
        f"{label}: {counted(nodes.size[node], 'row')}"
        + (f" in {below[node]:,} clusters" if below[node] > 1 else "")
        for label, node in enumerate(leaves)
    ]
    ax.set_yticks(y[leaves], titles, fontsize="medium" if len(leaves) <= 15 else "small")
    ax.tick_params(axis="y", left=False, labelleft=False, labelright=True)
    ax.yaxis.set_label_coords(0, 0.5)  # It has none, and need not be placed among the ticks.
    ax.spines[["left", "right", "top"]].set_visible(False)
    if logarithmic:  # matplotlib's own ticks, with their formulas, would double the time.
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if x.max() < 1000 * x.min() else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    _set_limits(ax, x, len(leaves), logarithmic)
    ax.set_xlabel(sse_title(tree, "total SSE before the split"))
    shown = f", as {len(leaves):,} branches" if len(leaves) < whole.n_clusters else ""
    title = f"{counted(nodes.size[0], 'row')} in {counted(whole.n_clusters, 'cluster')}{shown}"
    set_title(ax, title)
    return ax


def _leaf_height(tree: Tree, logarithmic: bool) -> float:
    """The final SSE, unless a logarithmic axis would spend most of its length getting there."""
    return max(tree.sse, tree.sse_curve[-2] / 4) if logarithmic else tree.sse


def _rows_of_the_page(tree: Tree) -> Floats:
    """0, 1, 2 ... for the leaves, so that no lines cross. A parent is between its children."""
    counts = tree._summed_upwards(np.ones(tree.n_clusters, np.int64))
    y = np.zeros(len(counts))
    for split, node in enumerate(tree._splits):
        y[2 * split + 1 : 2 * split + 3] = y[node], y[node] + counts[2 * split + 1]
    for node in tree._splits[::-1]:
        y[node] = y[tree.nodes.children[node]].mean()
    return y


def _set_limits(ax: Axes, x: Floats, leaves: int, logarithmic: bool) -> None:
    """Leave room for the root's size on the left, and none before the text on the right."""
    high, low = np.log([x.max(), x.min()]) if logarithmic else (x.max(), x.min())
    span = high - low or high or 1
    ends = np.array([high + 0.14 * span, low - 0.02 * span])
    ax.set_xlim(*(np.exp(ends) if logarithmic else ends))
    ax.set_ylim(leaves - 0.4, -0.6)
