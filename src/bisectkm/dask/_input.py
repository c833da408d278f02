"""From what the user passes to Dask arrays whose blocks are whole rows, and that line up."""

from __future__ import annotations

import math
import re
from typing import Any

import dask
import dask.array as da
import numpy as np

from bisectkm._base.checks import numeric_array

Array = Any  # A dask.array.Array, whose methods have no annotations.


def as_rows(X: Any) -> Array:
    """X with one block of columns. The blocks' lengths may still be unknown."""
    array = _as_array("X", X)
    if array.ndim != 2:
        hint = "; for one column use X[:, None]" if array.ndim == 1 else ""
        raise ValueError(f"X must be 2-dimensional (rows, columns), not {array.shape}{hint}")
    if math.isnan(array.shape[1]):
        array = _measured(array)
    if array.shape[1] == 0:
        raise ValueError("X has no columns")
    return array if array.numblocks[1] == 1 else array.rechunk({1: -1})


def beside(X: Array, name: str, values: Any) -> tuple[Array, Array]:
    """X, and one value for each of its rows in blocks of the same lengths."""
    column = _as_array(name, values)
    if column.ndim != 1:
        raise ValueError(f"{name} must have one value a row, not shape {column.shape}")
    # Even two selections from one frame need this: Dask joins their partitions differently.
    X, column = _measured(X), _measured(column)
    if len(column) != len(X):
        raise ValueError(f"{name} must have one value a row, shape ({len(X)},), not {column.shape}")
    return X, column.rechunk((X.chunks[0],))


def with_lengths(array: Array, lengths: tuple[int, ...]) -> Array:
    return da.Array(array.dask, array.name, (lengths, *array.chunks[1:]), meta=array._meta)


def relocated(error: Exception, block: int, start: float) -> Exception:
    """A block's error, with its row counted from the top of X if the block's `start` is known."""

    def place(match: re.Match[str]) -> str:
        row = int(match[1])
        return f"row {row} of block {block}" if math.isnan(start) else f"row {row + int(start)}"

    return type(error)(re.sub(r"row (\d+)", place, str(error), count=1))


def _as_array(name: str, value: Any) -> Array:
    if not dask.is_dask_collection(value):
        _refuse_sparse(name, value)
        return da.from_array(numeric_array(name, value))
    if hasattr(value, "to_dask_array"):
        value = _numeric_frame(name, value).to_dask_array()
    if not isinstance(value, da.Array):
        raise TypeError(f"{name} must be a Dask array or data frame, not {type(value).__name__}")
    _refuse_sparse(name, value._meta)
    numeric_array(name, np.empty(0, value.dtype))
    return value


def _refuse_sparse(name: str, block: Any) -> None:
    if hasattr(block, "nnz"):
        raise TypeError(f"{name} is sparse, and bisectkm.dask takes only dense blocks")


def _numeric_frame(name: str, frame: Any) -> Any:
    """A frame or series whose values make a NumPy array of numbers. A missing one becomes NaN."""
    dtypes = dict(frame.dtypes) if frame.ndim == 2 else {frame.name: frame.dtype}
    for column, dtype in dtypes.items():
        if dtype.kind not in "fiub":
            raise TypeError(f"{name} must hold real numbers, but column {column!r} is {dtype}")
    kinds = set(dtypes.values())
    plain = len(kinds) == 1 and isinstance(kinds.pop(), np.dtype)
    return frame if plain else frame.astype(np.float64)


def _measured(array: Array) -> Array:
    return array.copy().compute_chunk_sizes() if math.isnan(array.size) else array
