"""A model's methods on the blocks of a Dask array or data frame."""

from __future__ import annotations

from functools import partial
from operator import itemgetter
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from bisectkm._api.models import KMeansResult, Tree
from bisectkm._base.arrays import frozen
from bisectkm._base.checks import one_of, whole_number
from bisectkm._base.types import Floats, Labels
from bisectkm._results.clustering import Clustering
from bisectkm._results.profiles import Groups, nearest_members
from bisectkm.dask._arrays import OBJECTS, Array, map_rows
from bisectkm.dask._input import Source
from bisectkm.dask._passes import FAN_IN, task_threads

NO_LABELS: Labels = frozen(np.empty(0, np.int32))


def in_memory(model: Clustering, labels: Labels = NO_LABELS) -> Any:
    """The in-memory kind of result, with other labels."""
    kind = Tree if isinstance(model, Tree) else KMeansResult
    return kind(model.metric, model._fields() | {"labels": labels})


def predict(
    model: Clustering, X: Any, route: str | None = None, *, threads: int | None = None
) -> Array:
    """Label a Dask array or data frame with any result: fitted in memory, on Dask, or loaded.

    A data frame's columns are matched by name. `route` is that of `Tree.predict`.

    Returns
    -------
    dask.array.Array
        The cluster of each row, with one block for each block or partition of X.

    Examples
    --------
    >>> import dask.array as da
    >>> predict(bisectkm.bisect([[0], [10]], 2), da.from_array([[9], [1]])).compute().tolist()
    [1, 0]
    """
    if not isinstance(model, Clustering):
        raise TypeError(f"model must be a result of bisect or kmeans, not {type(model).__name__}")
    options: dict[str, Any] = {"threads": task_threads(threads)}
    local = in_memory(model)
    if route is not None and isinstance(model, Tree):
        options["route"] = one_of("route", route, ("tree", "nearest"))
    elif route is not None:
        one_of("route", route, ("nearest",))
        local = local._without_territories()
    return Source(X, model).mapped(partial(local.predict, **options), NO_LABELS)


def distances(
    model: Clustering, X: Any, labels: Any = None, *, threads: int | None = None
) -> Array:
    call = partial(in_memory(model).distances, threads=task_threads(threads))
    return _with_labels(Source(X, model), call, np.empty(0), labels)


def _with_labels(source: Source, call: Any, like: NDArray[Any], labels: Any) -> Array:
    columns = [] if labels is None else [source.column("labels", labels)]
    return source.mapped(call, like, *columns)


def nearest(
    model: Clustering, X: Any, n: int = 1, *, threads: int | None = None
) -> tuple[Array, Array]:
    n = whole_number("n", n, 1, model.n_clusters)
    call = partial(in_memory(model).nearest, n=n, threads=task_threads(threads))
    pairs = Source(X, model).mapped(call, OBJECTS)
    labels = map_rows(pairs, itemgetter(0), np.empty((0, n), np.int32))
    return labels, map_rows(pairs, itemgetter(1), np.empty((0, n)))


def exemplars(
    model: Clustering, X: Any, n: int = 1, labels: Any = None, *, threads: int | None = None
) -> list[NDArray[np.intp]]:
    """One pass, in which each block and each merge keeps n rows of each cluster."""
    n, k = whole_number("n", n, 1), model.n_clusters
    call = partial(_candidates, in_memory(model), task_threads(threads))
    blocks = _with_labels(Source(X, model), call, np.empty((0, 3)), labels).to_delayed().ravel()
    parts = [dask.delayed(_best_of)([(dask.delayed(len)(block), block)], k, n) for block in blocks]
    while len(parts) > 1:
        starts = range(0, len(parts), FAN_IN)
        parts = [dask.delayed(_best_of)(parts[i : i + FAN_IN], k, n) for i in starts]
    found, _, places = parts[0].compute()[1].T
    return np.split(places.astype(np.intp), found.searchsorted(np.arange(1, k)))


def _candidates(model: Clustering, threads: int, block: Any, labels: Any = None) -> Floats:
    """For each row: its label, its distance and its place."""
    groups, lengths = model._grouped(block, labels, None, threads)
    return np.column_stack([groups.labels, lengths, np.arange(len(lengths))])


def _best_of(parts: list[tuple[int, Floats]], k: int, n: int) -> tuple[int, Floats]:
    """A part is a count of consecutive rows, and the candidates among them."""
    *starts, count = np.cumsum([0, *(part[0] for part in parts)]).tolist()
    rows = np.vstack([part[1] + (0, 0, start) for part, start in zip(parts, starts, strict=True)])
    return count, rows[np.concatenate(nearest_members(Groups(rows[:, 0], k, None), rows[:, 1], n))]
