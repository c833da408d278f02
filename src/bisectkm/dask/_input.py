"""What the user passes, as blocks that the in-memory library reads one at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from bisectkm._base import frames
from bisectkm._base.checks import numeric_array
from bisectkm._base.metrics import to_degrees
from bisectkm._results.clustering import Clustering
from bisectkm._rows.preparation import check_width
from bisectkm.dask._arrays import OBJECTS, Array, map_rows, measured, new_name, recut
from bisectkm.dask._partitions import check_order, divided_like, partitions


class Source:
    """X in blocks of whole rows: NumPy arrays, or the partitions of a data frame or series.

    With a `model`, a data frame is cut down to the model's columns.
    """

    def __init__(self, X: Any, model: Clustering | None = None) -> None:
        self._model = model
        is_series = _is_frame(X) and X.ndim == 1
        if model is not None and not is_series:
            X = model._preparation.select(X)
        self._given, self._frame = X, X if _is_frame(X) else None
        self.names = None if is_series else frames.column_names(X)
        if self._frame is None:
            self._blocks = array = _as_rows(X)
            self._example, types = np.empty((0, array.shape[1]), array.dtype), []
        else:
            self._blocks, self._example = partitions("X", X), X._meta
            types = [X.dtype] if is_series else list(X.dtypes)
        # The type of a column of objects does not tell whether it holds vectors, nor how long.
        self._is_typed = all(dtype.kind in "fiub" for dtype in types)
        if self._is_typed:
            width = _checked_shape(self._example.shape)[1]
            if model is not None:
                check_width(width, model.n_features)

    def rows(self) -> Array:
        """The numbers that are clustered: those of X, after the model's preparation if any."""
        model, convert = self._model, partial(numeric_array, "X")
        if model is not None and (model._preparation.steps or model._preparation.fills_gaps):
            convert = partial(_prepared, model._with(labels=np.empty(0, np.int32)))
        elif self._frame is None:
            return self._blocks
        like = convert(self._example) if self._is_typed else self._first_rows(convert)
        width = _checked_shape(like.shape)[1]
        if model is not None and not model._preparation.steps:
            check_width(width, model.n_features)
        return self.mapped(partial(_of_width, convert, width), like)

    def _first_rows(self, convert: Callable[[Any], NDArray[Any]]) -> NDArray[Any]:
        """No rows, of the width and type that the first block with any has."""
        examples = self.mapped(lambda block: convert(block)[:0].copy(), OBJECTS).to_delayed()
        for batch in examples[:1], examples[1:]:
            for example in dask.compute(*batch):
                if example.dtype != object:
                    return example  # type: ignore[no-any-return]
        raise ValueError("X has no rows")

    def column(self, name: str, values: Any) -> Array:
        """One number for each row, in the blocks of X.

        A series is matched to a data frame by its index, and anything else by position.
        """
        is_series = hasattr(values, "index") and hasattr(values, "dtype")
        if self._frame is None or not is_series:
            column = _as_column(name, frames.aligned(name, values, self._given))
            return self._beside(name, column).rechunk(self._blocks.chunks[:1])
        series = divided_like(values, self._frame)
        blocks = None if series is None else partitions(name, series)
        if blocks is None or blocks.numblocks != self._blocks.numblocks:
            blocks = partitions(name, values) if _is_frame(values) else _one_partition(values)
            blocks = recut(self._beside(name, blocks), self._blocks.chunks[0])
        return self.mapped(partial(_by_index, name), np.empty(0), blocks)

    def _beside(self, name: str, column: Array) -> Array:
        """Measure X and the column, which must be equally long."""
        self._blocks, column = measured(self._blocks), measured(column)
        if len(column) != (n := len(self._blocks)):
            raise ValueError(f"{name} must have one value a row, shape ({n},), not {column.shape}")
        return column

    def mapped(self, function: Callable[..., Any], like: NDArray[Any], *columns: Array) -> Array:
        """A function of each block, and of those of `columns`. `like` is its result for no rows."""
        return map_rows(self._blocks, function, like, *columns)


def _prepared(model: Clustering, block: Any) -> NDArray[Any]:
    values = np.asarray(model._data(block, 1).values)
    return to_degrees(values) if model.metric == "haversine" else values


def _of_width(convert: Callable[[Any], NDArray[Any]], width: int, block: Any) -> NDArray[Any]:
    rows = convert(block)
    if rows.shape[1] != width:
        raise ValueError(
            f"X must have rows of equal length: row 0 has {rows.shape[1]} values, and the first "
            f"has {width}"
        )
    return rows


def _by_index(name: str, block: Any, series: Any) -> NDArray[Any]:
    try:
        series = frames.aligned(name, series, block)
    except ValueError as error:  # A Dask series has `values`, but not `to_numpy`.
        raise ValueError(str(error).replace("to_numpy()", "values")) from None
    return numeric_array(name, series)


def _one_partition(series: Any) -> Array:
    name = new_name("series")
    return da.Array({(name, 0): series}, name, ((len(series),),), meta=OBJECTS)


def _is_frame(value: Any) -> bool:
    return bool(dask.is_dask_collection(value) and hasattr(value, "divisions"))


def _checked_shape(shape: Sequence[Any]) -> Sequence[Any]:
    if len(shape) != 2:
        hint = "; for one column use X[:, None] or X.to_frame()" if len(shape) == 1 else ""
        raise ValueError(f"X must be 2-dimensional (rows, columns), not {len(shape)}-D{hint}")
    if shape[1] == 0:
        raise ValueError("X has no columns")
    return shape


def _as_rows(X: Any) -> Array:
    """X with one block of columns. The blocks' lengths may still be unknown."""
    array = _as_array("X", X)
    if math.isnan(_checked_shape(array.shape)[1]):
        array = array.copy().compute_chunk_sizes()
    return array if array.numblocks[1] == 1 else array.rechunk({1: -1})


def _as_column(name: str, values: Any) -> Array:
    if _is_frame(values) and values.ndim == 1:
        return partitions(name, values).map_blocks(partial(numeric_array, name), dtype=float)
    column = values if _is_frame(values) else _as_array(name, values)
    if column.ndim != 1:
        raise ValueError(f"{name} must have one value a row, not {column.ndim} dimensions")
    return column


def _as_array(name: str, value: Any) -> Array:
    if not dask.is_dask_collection(value):
        _refuse_sparse(name, value)
        return da.from_array(numeric_array(name, value))
    if not isinstance(value, da.Array):
        raise TypeError(f"{name} must be a Dask array or data frame, not {type(value).__name__}")
    _refuse_sparse(name, value._meta)
    numeric_array(name, np.empty(0, value.dtype))
    check_order(name, value)
    return value


def _refuse_sparse(name: str, block: Any) -> None:
    if hasattr(block, "nnz"):
        raise TypeError(f"{name} is sparse, and bisectkm.dask takes only dense blocks")
