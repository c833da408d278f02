"""A model's methods on the blocks of a Dask array or data frame."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from bisectkm._api.models import KMeansResult, Tree
from bisectkm._base.arrays import frozen
from bisectkm._base.checks import one_of, whole_number
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._results.clustering import Clustering
from bisectkm._results.profiles import Groups, nearest_members
from bisectkm.dask._input import Source
from bisectkm.dask._partitions import Array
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


def distances(model: Clustering, X: Any, labels: Any, threads: int | None) -> Array:
    call = partial(in_memory(model).distances, threads=task_threads(threads))
    return _with_labels(Source(X, model), call, np.empty(0), labels)


def _with_labels(source: Source, call: Any, like: NDArray[Any], labels: Any) -> Array:
    columns = [] if labels is None else [source.column("labels", labels)]
    return source.mapped(call, like, *columns)


def nearest(model: Clustering, X: Any, n: int, threads: int | None) -> tuple[Array, Array]:
    n = whole_number("n", n, 1, model.n_clusters)
    call = partial(_nearest, in_memory(model), n, task_threads(threads))
    both = Source(X, model).mapped(call, np.empty((0, 2 * n)))
    return both[:, :n].astype(np.int32), both[:, n:]


def _nearest(model: Clustering, n: int, threads: int, block: Any) -> Floats:
    return np.hstack(model.nearest(block, n, threads=threads))


class _Candidates(NamedTuple):
    """Of some consecutive rows, those that may be exemplars."""

    length: int
    places: Ids
    labels: Labels
    distances: Floats


def exemplars(
    model: Clustering, X: Any, n: int, labels: Any, threads: int | None
) -> list[NDArray[np.intp]]:
    """One pass, in which each block and each merge keeps n rows of each cluster."""
    n, k = whole_number("n", n, 1), model.n_clusters
    call = partial(_labels_and_distances, in_memory(model), task_threads(threads))
    blocks = _with_labels(Source(X, model), call, np.empty((0, 2)), labels).to_delayed().ravel()
    parts = [dask.delayed(_block_candidates)(block, k, n) for block in blocks]
    while len(parts) > 1:
        starts = range(0, len(parts), FAN_IN)
        parts = [dask.delayed(_best_of)(parts[i : i + FAN_IN], k, n) for i in starts]
    best: _Candidates = parts[0].compute()
    return np.split(best.places.astype(np.intp), best.labels.searchsorted(np.arange(1, k)))


def _labels_and_distances(
    model: Clustering, threads: int, block: Any, labels: Any = None
) -> Floats:
    groups, lengths = model._grouped(block, labels, None, threads)
    return np.column_stack([groups.labels, lengths])


def _block_candidates(block: Floats, k: int, n: int) -> _Candidates:
    places = np.arange(len(block), dtype=np.int64)
    return _best_of(
        [_Candidates(len(block), places, block[:, 0].astype(np.int32), block[:, 1])], k, n
    )


def _best_of(parts: list[_Candidates], k: int, n: int) -> _Candidates:
    """The candidates that remain, by cluster and then nearest first."""
    *starts, length = np.cumsum([0, *(part.length for part in parts)]).tolist()
    places = np.concatenate([p.places + start for p, start in zip(parts, starts, strict=True)])
    labels = np.concatenate([part.labels for part in parts])
    lengths = np.concatenate([part.distances for part in parts])
    kept = np.concatenate(nearest_members(Groups(labels, k, None), lengths, n))
    return _Candidates(length, places[kept], labels[kept], lengths[kept])
