"""The results of fits on Dask: those of memory, with labels that are computed on demand."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from bisectkm._api.models import KMeansResult, Tree
from bisectkm._base.checks import flag
from bisectkm._base.files import StrPath
from bisectkm._base.types import Labels
from bisectkm._results.clustering import Clustering
from bisectkm._results.description import Description
from bisectkm.dask import _lazy
from bisectkm.dask._arrays import Array
from bisectkm.dask._lazy import NO_LABELS, in_memory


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

    def distances(self, X: Any, labels: Any = None, *, threads: int | None = None) -> Any:
        """As in memory; lazy for a Dask array or data frame."""
        if dask.is_dask_collection(X):
            return _lazy.distances(self, X, labels, threads)
        return super().distances(X, _computed(labels), threads=threads)

    def nearest(self, X: Any, n: int = 1, *, threads: int | None = None) -> tuple[Any, Any]:
        """As in memory; two lazy arrays for a Dask array or data frame."""
        if dask.is_dask_collection(X):
            return _lazy.nearest(self, X, n, threads)
        return super().nearest(X, n, threads=threads)

    def exemplars(
        self, X: Any, n: int = 1, labels: Any = None, *, threads: int | None = None
    ) -> list[Any]:
        """As in memory. A Dask array or data frame is read at once, in one pass."""
        if dask.is_dask_collection(X):
            return _lazy.exemplars(self, X, n, labels, threads)
        return super().exemplars(X, n, _computed(labels), threads=threads)

    def describe(
        self, X: Any, labels: Any = None, *, weights: Any = None, threads: int | None = None
    ) -> Description:
        """As in memory. X must be in memory too; a sample of the rows will do."""
        _refuse_lazy("describe", X, "give it a sample, such as X.sample(frac=0.01).compute()")
        return super().describe(X, _computed(labels), weights=_computed(weights), threads=threads)


def _computed(value: Any) -> Any:
    return value.compute() if dask.is_dask_collection(value) else value


def _refuse_lazy(method: str, X: Any, advice: str) -> None:
    if dask.is_dask_collection(X):
        raise TypeError(f"{method} cannot take a Dask collection: {advice}")


class DaskTree(_LazyLabels, Tree):
    """A `Tree` whose `labels` are a lazy Dask array."""

    __module__ = "bisectkm.dask"  # A pickle holds the public name.

    def predict(self, X: Any, route: str = "tree", *, threads: int | None = None) -> Any:
        """As in memory; lazy for a Dask array or data frame."""
        if dask.is_dask_collection(X):
            return _lazy.predict(self, X, route, threads=threads)
        return super().predict(X, route, threads=threads)

    def members(self, node: int) -> Array:
        """As in memory, but a lazy Dask array."""
        # If there are labels, a tree that has one row in each cluster tells which are below.
        each_once = np.arange(self.n_clusters, dtype=np.int32) if len(self.labels) else NO_LABELS
        return da.flatnonzero(da.isin(self.labels, in_memory(self, each_once).members(node)))

    def split(
        self, X: Any, label: int, n: int = 2, *, weights: Any = None, threads: int | None = None
    ) -> Tree:
        """As in memory. X must be in memory too, and the new tree is."""
        _refuse_lazy("split", X, "call bisectkm.dask.bisect on the rows of that cluster")
        return super().split(X, label, n, weights=_computed(weights), threads=threads)

    def _relabelled(self, new_labels: Labels) -> Array:
        return self.labels.map_blocks(partial(np.take, new_labels), meta=NO_LABELS)


class DaskKMeansResult(_LazyLabels, KMeansResult):
    """A `KMeansResult` whose `labels` are a lazy Dask array."""

    __module__ = "bisectkm.dask"

    def predict(self, X: Any, *, threads: int | None = None) -> Any:
        """As in memory; lazy for a Dask array or data frame."""
        if dask.is_dask_collection(X):
            return _lazy.predict(self, X, threads=threads)
        return super().predict(X, threads=threads)

    def update(self, X: Any, weights: Any = None, *, threads: int | None = None) -> KMeansResult:
        """As in memory. X must be in memory too, and the new result is."""
        advice = "give it one computed block at a time, or use bisectkm.dask.kmeans(X, init=model)"
        _refuse_lazy("update", X, advice)
        return super().update(X, _computed(weights), threads=threads)
