"""The results of fits on Dask: those of memory, with labels that are computed on demand."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import cloudpickle
import dask
import dask.array as da
import numpy as np

from bisectkm._api.models import KMeansResult, Tree
from bisectkm._base.arrays import frozen
from bisectkm._base.checks import flag, one_of, whole_number
from bisectkm._base.files import StrPath
from bisectkm._base.types import Labels
from bisectkm._results.clustering import Clustering
from bisectkm.dask._input import Array, as_rows, beside, relocated

NO_LABELS: Labels = frozen(np.empty(0, np.int32))


def refuse_options(on_step: object, *, balanced: bool = False, callable_init: bool = False) -> None:
    for given, option, reason in (
        (on_step is not None, "on_step", "a step holds the label of every row"),
        (balanced, "balanced=True", "it sorts the rows of every node"),
        (callable_init, "a callable init", "it is given all the rows of a node"),
    ):
        if given:
            raise ValueError(f"bisectkm.dask cannot take {option}: {reason}")


def predict(
    model: Clustering, X: Any, route: str | None = None, *, threads: int | None = None
) -> Array:
    """Lazy labels for a Dask array or data frame, from any result: fitted in memory, or loaded.

    `route` is that of `Tree.predict`.
    """
    if not isinstance(model, Clustering):
        raise TypeError(f"model must be a result of bisect or kmeans, not {type(model).__name__}")
    options = {}
    if route is not None:
        routes = ("tree", "nearest") if isinstance(model, Tree) else ("nearest",)
        one_of("route", route, routes)
        options = {"route": route} if isinstance(model, Tree) else {}
    return _mapped(model, "predict", np.int32, as_rows(X), threads, **options)


def _with_labels(result: Clustering, labels: Labels) -> Any:
    """The in-memory kind of result, with other labels."""
    kind = Tree if isinstance(result, Tree) else KMeansResult
    return kind(result.metric, _fields(result, labels))


def _fields(result: Clustering, labels: Any) -> dict[str, Any]:
    return {name: vars(result)[name] for name in result._FIELDS} | {"labels": labels}


def _mapped(
    result: Clustering,
    method: str,
    dtype: type,
    X: Array,
    threads: int | None,
    column: Array | None = None,
    **options: Any,
) -> Array:
    """A method of the model, on each block of X and of `column`."""
    if X.shape[1] != result.n_features:
        raise ValueError(
            f"X has {X.shape[1]} columns, but the model was fitted on {result.n_features}"
        )
    options["threads"] = 1 if threads is None else whole_number("threads", threads, 1)
    name = f"{method}-{uuid.uuid4().hex}"
    call = partial(getattr(_with_labels(result, NO_LABELS), method), **options)
    model = dask.delayed(call, name=f"model-{name}", traverse=False)
    places = np.column_stack([np.arange(X.numblocks[0]), np.cumsum([0, *X.chunks[0][:-1]])])
    arguments = [X, "ij", model, None, da.from_array(places, chunks=(1, 2)), "ik"]
    arguments += [] if column is None else [column, "i"]
    return da.blockwise(
        _on_block,
        "i",
        *arguments,
        name=name,
        align_arrays=False,
        adjust_chunks={"i": X.chunks[0]},
        meta=np.empty(0, dtype),
    )


def _on_block(rows: list[Any], call: Callable[..., Any], places: list[Any], *more: Any) -> Any:
    try:
        return call(rows[0], *more)
    except ValueError as error:
        block, start = places[0][0]
        raise relocated(error, int(block), start) from None


class _Lazy(Clustering):
    labels: Array  #: A Dask array, which reads the fitted X again when it is computed.

    def __init__(self, metric: str, fields: dict[str, Any]) -> None:
        super().__init__(metric, {**fields, "labels": NO_LABELS})
        vars(self)["labels"] = fields["labels"]

    @classmethod
    def labelling(cls, model: Clustering, X: Array, threads: int) -> Self:
        return cls(model.metric, _fields(model, predict(model, X, threads=threads)))

    def __reduce__(self) -> Any:
        # A graph may hold functions that only cloudpickle can write.
        return cloudpickle.loads, (cloudpickle.dumps(_Call(*super().__reduce__())),)

    def compute(self, *, labels: bool = True) -> Any:
        """The in-memory result, which needs no cluster; with `labels=False`, without labels."""
        return _with_labels(self, self.labels.compute() if flag("labels", labels) else NO_LABELS)

    def save(self, path: StrPath, *, labels: bool = True) -> None:
        """Write what `compute` gives; `bisectkm.load` reads it. Labels take 4 bytes a row."""
        self.compute(labels=labels).save(path)

    def distances(self, X: Any, labels: Any = None, *, threads: int | None = None) -> Any:
        """As in memory; lazy for a Dask array or data frame."""
        if not dask.is_dask_collection(X):
            given = labels.compute() if dask.is_dask_collection(labels) else labels
            return super().distances(X, given, threads=threads)
        rows, column = (
            (as_rows(X), None) if labels is None else beside(as_rows(X), "labels", labels)
        )
        return _mapped(self, "distances", np.float64, rows, threads, column)


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Any, arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> Any:
        return self._call


class DaskTree(_Lazy, Tree):
    """A `Tree` whose `labels` are a lazy Dask array."""

    def predict(self, X: Any, route: str = "tree", *, threads: int | None = None) -> Any:
        """As in memory; lazy for a Dask array or data frame."""
        if dask.is_dask_collection(X):
            return predict(self, X, route, threads=threads)
        return super().predict(X, route, threads=threads)

    def _relabelled(self, new_labels: Labels) -> Array:
        return self.labels.map_blocks(partial(np.take, new_labels), meta=NO_LABELS)


class DaskKMeansResult(_Lazy, KMeansResult):
    """A `KMeansResult` whose `labels` are a lazy Dask array."""

    def predict(self, X: Any, *, threads: int | None = None) -> Any:
        """As in memory; lazy for a Dask array or data frame."""
        if dask.is_dask_collection(X):
            return predict(self, X, threads=threads)
        return super().predict(X, threads=threads)
