"""The results of fits on Dask: those of memory, with labels that are computed on demand."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from bisectkm._api.models import KMeansResult, Tree
from bisectkm._base.checks import flag
from bisectkm._base.files import StrPath
from bisectkm._base.types import Labels
from bisectkm._results.clustering import Clustering
from bisectkm.dask import _lazy
from bisectkm.dask._arrays import Array
from bisectkm.dask._lazy import NO_LABELS, in_memory


def _extended(method: Callable[..., Any], lazy: Callable[..., Any] | str) -> Callable[..., Any]:
    """A method that hands a Dask array or data frame to `lazy`, or refuses it with that advice."""

    @wraps(method)
    def extended(self: Clustering, X: Any, *args: Any, **options: Any) -> Any:
        if not dask.is_dask_collection(X):  # Its labels or weights may still be lazy.
            options = {name: _computed(value) for name, value in options.items()}
            return method(self, X, *map(_computed, args), **options)
        if isinstance(lazy, str):
            raise TypeError(f"{method.__name__} cannot take a Dask collection: {lazy}")
        return lazy(self, X, *args, **options)

    return extended


def _computed(value: Any) -> Any:
    return value.compute() if dask.is_dask_collection(value) else value


class _LazyLabels(Clustering):
    labels: Array  #: A Dask array, which reads the fitted X again when it is computed.

    def __init__(self, metric: str, fields: dict[str, Any]) -> None:
        super().__init__(metric, fields)
        if isinstance(self.labels, np.ndarray):
            vars(self)["labels"] = da.from_array(self.labels, chunks=-1, name=False)

    def __reduce__(self) -> Any:
        """The labels are left out, since their graph may hold the user's rows."""
        return type(self), (self.metric, self._fields() | {"labels": NO_LABELS})

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def compute(self, *, labels: bool = True) -> Any:
        """The in-memory result, which needs no cluster; with `labels=False`, without labels."""
        is_needed = flag("labels", labels) and len(self.labels)
        return in_memory(self, self.labels.compute() if is_needed else NO_LABELS)

    def save(self, path: StrPath, *, labels: bool = True) -> None:
        """Write what `compute` gives; `bisectkm.load` reads it. Labels take 4 bytes a row."""
        self.compute(labels=labels).save(path)

    distances = _extended(Clustering.distances, _lazy.distances)
    nearest = _extended(Clustering.nearest, _lazy.nearest)
    exemplars = _extended(Clustering.exemplars, _lazy.exemplars)
    describe = _extended(Clustering.describe, "give it a sample, as X.sample(frac=0.01).compute()")


class DaskTree(_LazyLabels, Tree):
    """A `Tree` whose `labels` are a lazy Dask array."""

    __module__ = "bisectkm.dask"  # A pickle holds the public name.
    predict = _extended(Tree.predict, _lazy.predict)
    split = _extended(Tree.split, "call bisectkm.dask.bisect on the rows of that cluster")

    def members(self, node: int) -> Array:
        """As in memory, but a lazy Dask array."""
        # If there are labels, a tree that has one row in each cluster tells which are below.
        each_once = np.arange(self.n_clusters, dtype=np.int32) if len(self.labels) else NO_LABELS
        return da.flatnonzero(da.isin(self.labels, in_memory(self, each_once).members(node)))

    def _relabelled(self, new_labels: Labels) -> Array:
        return self.labels.map_blocks(partial(np.take, new_labels), meta=NO_LABELS)


class DaskKMeansResult(_LazyLabels, KMeansResult):
    """A `KMeansResult` whose `labels` are a lazy Dask array."""

    __module__ = "bisectkm.dask"
    predict = _extended(KMeansResult.predict, _lazy.predict)
    update = _extended(
        KMeansResult.update,
        "give it one computed block at a time, or use bisectkm.dask.kmeans(X, init=model)",
    )
