"""The rows, coloured by cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bisectkm._base.types import Floats
from bisectkm._results.clustering import Clustering
from bisectkm.plot import _marks
from bisectkm.plot._colors import colors_apart
from bisectkm.plot._plane import Plane
from bisectkm.plot._style import axes_or_new, counted, set_title


def clusters(
    X: Any,
    result: Any,
    *,
    ax: Axes | None = None,
    names: Sequence[object] | None = None,
    centers: Any = None,
    metric: str | None = None,
    weights: Any = None,
) -> Axes:
    """Draw the rows of X in the colours of their clusters, and the centres as triangles.

    Parameters
    ----------
    X
        The rows that were clustered, in their own units if the model scales them. More than two
        columns are projected on their first two principal components.
    result
        What `bisect` or `kmeans` returned, a fitted estimator, or one label for each row.
    ax
        By default, that of a new figure.
    names
        One for each column. By default, those of the model or of a DataFrame.
    centers
        One for each label from 0. By default the result's, or the mean of each label's rows.
    metric
        By default the result's. "haversine" draws a map.
    weights
        Each row's load, which the area of its dot then shows.

    Returns
    -------
    Axes
        The one that was drawn on.

    Examples
    --------
    >>> X = [[0, 0], [1, 0], [10, 5], [12, 5]]
    >>> ax = bisectkm.plot.clusters(X, bisectkm.kmeans(X, 2), names=["age", "visits"])
    >>> ax.get_xlabel()
    'age'
    """
    own_metric = getattr(result, "metric", None)
    metric = metric or (own_metric if own_metric in ("cosine", "haversine") else "euclidean")
    is_ours = isinstance(result, Clustering)
    model = result if is_ours and centers is None and metric == own_metric else None
    plane = Plane(X, metric, names, model, weights)
    given = np.asarray(result.labels if is_ours else getattr(result, "labels_", result))
    plane.check_labels(given)
    labels, titles = _numbered(given)
    if centers is None and model is None:
        centers = result.centers if is_ours else getattr(result, "cluster_centers_", None)
    if model is None and centers is None:
        numbers, places = _means(plane, labels)
    else:  # A model's own vectors stay sparse if they are.
        places = plane.place(plane.vectors(centers) if model is None else model._vectors)
        numbers = np.arange(len(places))

    ax = axes_or_new(ax)
    far, places = plane.pull_in_far_rows(places)
    shown = plane.visible()
    rgba = colors_apart(np.concatenate([numbers, labels[shown]]), numbers, plane.evenly(places))
    dots = _marks.draw_rows(ax, plane.points[shown], rgba[len(numbers) :])
    if (loads := plane.data.weights) is not None:
        _marks.size_by_load(ax, dots, loads[shown], str(getattr(weights, "name", "") or "load"))
    if far.any():
        _marks.ring_far_rows(ax, plane.points[far])
    if len(places):
        _marks.draw_centers(ax, places, rgba[: len(numbers)])
    if len(places) <= _marks.MOST_NAMED:
        _marks.name_centers(ax, places, [titles.get(n, str(n)) for n in numbers.tolist()])
    plane.name_axes(ax)
    if aspect := plane.aspect():
        keeps_limits = _shares_an_axis(ax) or plane.nears_a_pole()
        ax.set_aspect(aspect, adjustable="box" if keeps_limits else "datalim")
    set_title(ax, f"{counted(plane.data.n, 'row')} in {counted(len(places), 'cluster')}")
    return ax


def _numbered(labels: NDArray[Any]) -> tuple[NDArray[np.int64], dict[int, str]]:
    """Whole numbers for labels of any kind, and the text of those that were something else."""
    if labels.dtype.kind in "iu" or (labels.dtype.kind == "f" and (labels % 1 == 0).all()):
        return labels.astype(np.int64), {}
    texts, numbers = np.unique(labels.astype(str), return_inverse=True)
    return numbers, dict(enumerate(texts.tolist()))


def _means(plane: Plane, labels: NDArray[np.int64]) -> tuple[NDArray[np.int64], Floats]:
    """The labels from 0 up that have rows, and where the mean of each goes."""
    numbers, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rows = plane.data.rows(np.arange(len(labels))) if plane.is_map else plane.points
    means = np.column_stack([np.bincount(groups, column) / sizes for column in rows.T])
    places = plane.place(means) if plane.is_map else means
    if plane.data.d == 1:
        places[:, 1] = 0
    return numbers[numbers >= 0], places[numbers >= 0]


def _shares_an_axis(ax: Axes) -> bool:
    groups = ax.get_shared_x_axes(), ax.get_shared_y_axes()
    return any(len(group.get_siblings(ax)) > 1 for group in groups)
