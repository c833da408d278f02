"""The rows, coloured by cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bisectkm._base.types import Floats
from bisectkm._results.clustering import Clustering
from bisectkm.plot._plane import Plane
from bisectkm.plot._style import (
    MOST_NAMED,
    axes_or_new,
    colors,
    counted,
    draw_centers,
    draw_rows,
    write_beside,
)


def clusters(
    X: Any,
    result: Any,
    *,
    ax: Axes | None = None,
    names: Sequence[object] | None = None,
    centers: Any = None,
    metric: str | None = None,
) -> Axes:
    """Draw the rows of X in the colours of their clusters, and the centres as triangles.

    Parameters
    ----------
    X
        The rows that were clustered. More than two columns are projected on their first two
        principal components.
    result
        What `bisect` or `kmeans` returned, a fitted estimator, or one label for each row.
    ax
        By default, that of a new figure.
    names
        One for each column. By default, those of a DataFrame.
    centers
        One for each label from 0. By default the result's, or the mean of each label's rows.
    metric
        By default the result's. "haversine" draws a map.
    """
    own_metric = getattr(result, "metric", None)
    default_metric = own_metric if own_metric in ("cosine", "haversine") else "euclidean"
    plane = Plane(X, metric or default_metric, names)
    is_ours = isinstance(result, Clustering)
    given = np.asarray(result.labels if is_ours else getattr(result, "labels_", result))
    plane.check_labels(given)
    labels, titles = _numbered(given)
    if centers is None:
        centers = getattr(result, "cluster_centers_", None)
    if centers is None and not is_ours:
        numbers, places = _means(plane, labels)
    else:
        if centers is None and plane.data.metric == result.metric:
            plane.check_width(result.n_features)
            places = plane.place(result._vectors)  # Sparse centres stay sparse.
        else:
            places = plane.place(plane.vectors(result.centers if centers is None else centers))
        numbers = np.arange(len(places))

    ax = axes_or_new(ax)
    shown = plane.visible()
    draw_rows(ax, plane.points[shown], colors(labels[shown]))
    if len(places):
        draw_centers(ax, places, colors(numbers))
    if len(places) <= MOST_NAMED:
        for number, place in zip(numbers.tolist(), places, strict=True):
            write_beside(ax, place, titles.get(number, str(number)))
    plane.name_axes(ax)
    if aspect := plane.aspect():
        ax.set_aspect(aspect, adjustable="box" if _shares_an_axis(ax) else "datalim")
    ax.set_title(f"{counted(plane.data.n, 'row')} in {counted(len(places), 'cluster')}")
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
    return numbers[numbers >= 0], places[numbers >= 0]


def _shares_an_axis(ax: Axes) -> bool:
    groups = ax.get_shared_x_axes(), ax.get_shared_y_axes()
    return any(len(group.get_siblings(ax)) > 1 for group in groups)
