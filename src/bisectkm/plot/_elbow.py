"""The SSE and the scores against the number of clusters."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bisectkm._choose.choice import Choice
from bisectkm.plot._style import INK, as_tree, axes_or_new, set_title, sse_title

_MOST_MARKED = 50
_WIDEST_LINEAR = 100  # If the SSE falls by more than this factor, a linear axis hides the end.


def elbow(tree: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the total SSE at every number of clusters.

    Parameters
    ----------
    tree
        A tree, for the numbers from 1 to its own. Or the result of `choose_k`, whose scores are
        drawn too, with the recommendation marked.
    ax
        By default, that of a new figure.

    Returns
    -------
    Axes
        That of the SSE.

    Examples
    --------
    >>> tree = bisectkm.bisect([[0], [1], [10], [12]], 3)
    >>> bisectkm.plot.elbow(tree).figure.savefig("elbow.png")
    """
    if isinstance(tree, Choice):
        ks, curve = list(tree.scores), [each.sse for each in tree.scores.values()]
        title = sse_title(tree.model, "total SSE")
    else:
        tree = as_tree(tree)
        ks, curve = list(range(1, tree.n_clusters + 1)), tree.sse_curve.tolist()
        title = sse_title(tree, "total SSE")
    marker = "o" if len(ks) <= _MOST_MARKED else ""
    ax = axes_or_new(ax)
    ax.plot(ks, curve, marker=marker, label="SSE")
    if 0 < _WIDEST_LINEAR * curve[-1] < curve[0]:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set_xlabel("number of clusters")
    ax.set_ylabel(title)
    ax.grid(alpha=0.3)
    if isinstance(tree, Choice):
        _draw_choice(ax, tree, bool(marker))
    return ax


def _draw_choice(ax: Axes, choice: Choice, marked: bool) -> None:
    ks, _, ratios, silhouettes = np.array(list(choice.scores.values())).T
    right = ax.twinx()
    for name, values, color, marker in [
        ("variance ratio", ratios, "tab:orange", "s"),
        ("silhouette", silhouettes, "tab:green", "D"),
    ]:
        best = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
        shares = np.minimum(values / best, 1)  # An exact fit has an infinite ratio.
        right.plot(
            ks, shares, color=color, marker=marker, markersize=4 if marked else 0, label=name
        )
    right.set_ylim(min(0, right.get_ylim()[0]), 1.05)
    right.set_ylabel("score, as a share of its best")
    ax.axvline(choice.k, color=INK, linestyle="dashed", zorder=1, gid="chosen")
    right.legend(handles=[ax.lines[-2], *right.lines], loc="best", fontsize="small")
    verdict = "" if choice.clustered else ", but no more clustered than noise"
    set_title(ax, f"Recommended: k = {choice.k}{verdict}")
