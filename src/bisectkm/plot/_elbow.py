"""The SSE against the number of clusters."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bisectkm.plot._style import as_tree, axes_or_new, sse_title

_MOST_MARKED = 50
_WIDEST_LINEAR = 100  # If the SSE falls by more than this factor, a linear axis hides the end.


def elbow(tree: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the total SSE at every number of clusters from 1 to the tree's."""
    tree = as_tree(tree)
    curve = tree.sse_curve
    ax = axes_or_new(ax)
    ax.plot(np.arange(1, len(curve) + 1), curve, marker="o" if len(curve) <= _MOST_MARKED else "")
    if 0 < _WIDEST_LINEAR * curve[-1] < curve[0]:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set_xlabel("number of clusters")
    ax.set_ylabel(sse_title(tree, "total SSE"))
    ax.grid(alpha=0.3)
    return ax
