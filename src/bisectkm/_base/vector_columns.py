"""Table columns whose cells are vectors, as 2-D arrays.

These are Arrow's lists and tensors, polars' lists and arrays, and columns of arrays in pandas or
NumPy. None of those libraries is imported here: whoever made such a column has imported its own.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_from(value: Any, module: str, *classes: str) -> bool:
    """Whether `value` is an instance of one of a module's classes, without importing the module."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, c) for c in classes))


def is_vector_type(arrow_type: Any) -> bool:
    """Whether an Arrow type is a list of any kind, or a tensor."""
    return hasattr(getattr(arrow_type, "storage_type", arrow_type), "value_field")


def holds_vectors(column: Any) -> bool:
    """Whether this is one column, with a vector in each cell."""
    column = _unwrapped(column)
    if is_from(column, "pyarrow", "Array", "ChunkedArray"):
        return is_vector_type(column.type)
    if is_from(column, "polars", "Series"):
        return is_from(column.dtype, "polars", "List", "Array")
    if isinstance(column, np.ndarray) and column.dtype == object and column.ndim == 1:
        return any(_length(cell) >= 0 for cell in column)
    return False


def vector_rows(name: str, column: Any, first_row: int = 0) -> NDArray[Any]:
    """The vectors of a column as rows, in their own type. A tensor is flattened.

    The result is a view if the vectors lie side by side in one buffer. A missing vector, or one of
    another length, is an error that names its row, counted from `first_row`. A null inside a vector
    becomes NaN. A column without rows has no columns either, unless its type fixes their number.
    """
    column = _unwrapped(column)
    if is_from(column, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(name, column, first_row)
    if is_from(column, "polars", "Series"):
        return _from_polars(name, column, first_row)
    width = _common_length(name, np.array([_length(cell) for cell in column], np.int64), first_row)
    try:
        return (
            np.array(list(column)).reshape(len(column), -1) if width else np.empty((len(column), 0))
        )
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal shape: {error}") from None


def frame_columns(frame: Any) -> list[tuple[Any, Any]]:
    """The names and columns of a frame that has a column of vectors; else nothing."""
    if is_from(frame, "pyarrow", "Table", "RecordBatch"):
        columns = list(zip(frame.column_names, frame.columns, strict=True))
    elif is_from(frame, "polars", "DataFrame"):
        columns = [(column.name, column) for column in frame]
    elif is_from(frame, "pandas", "DataFrame") and any(t.kind == "O" for t in frame.dtypes):
        columns = list(frame.items())
    else:
        return []
    return columns if any(holds_vectors(column) for _, column in columns) else []


def _unwrapped(column: Any) -> Any:
    """The Arrow or NumPy array inside a pandas column of objects or lists."""
    if is_from(column, "pandas", "Series"):
        if hasattr(column.dtype, "pyarrow_dtype"):
            return column.array.__arrow_array__()
        if column.dtype == object:
            return column.to_numpy()
    return column


def _length(cell: Any) -> int:
    """The length of a vector, or -1 for anything else."""
    is_vector = isinstance(cell, (list, tuple)) or getattr(cell, "ndim", 0) > 0
    return len(cell) if is_vector else -1


def _common_length(name: str, lengths: NDArray[Any], first_row: int) -> int:
    """The length that all vectors have. A missing one has the length -1."""
    if len(lengths) == 0:
        return 0
    if lengths.min() < 0:
        raise ValueError(f"{name} has no vector in row {first_row + lengths.argmin()}")
    if lengths.min() < lengths.max():
        usual = np.bincount(lengths).argmax() if len(lengths) > 2 else lengths[0]
        row, other = (lengths != usual).argmax(), (lengths == usual).argmax()
        raise ValueError(
            f"{name} must have rows of equal length: row {first_row + row} has {lengths[row]} "
            f"values, and row {first_row + other} has {usual}"
        )
    return int(lengths[0])


def _from_arrow(name: str, column: Any, first_row: int) -> NDArray[Any]:
    chunks = [chunk for chunk in getattr(column, "chunks", [column]) if len(chunk)]
    chunks = [getattr(chunk, "storage", chunk) for chunk in chunks]
    if not chunks:
        list_type = getattr(column.type, "storage_type", column.type)
        return np.empty((0, getattr(list_type, "list_size", 0)))
    width = 1
    while is_vector_type(chunks[0].type):
        lengths = np.concatenate([c.value_lengths().fill_null(-1).to_numpy() for c in chunks])
        width *= _nested_length(name, lengths, width, first_row)
        chunks = [chunk.flatten() for chunk in chunks]
    parts = [chunk.to_numpy(zero_copy_only=False) for chunk in chunks]
    values: NDArray[Any] = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return values.reshape(len(column), width)


def _from_polars(name: str, column: Any, first_row: int) -> NDArray[Any]:
    n, width = len(column), 1
    if n == 0:
        return np.empty((0, getattr(column.dtype, "size", 0)))
    while width and holds_vectors(column):
        cells = column.list if is_from(column.dtype, "polars", "List") else column.arr
        lengths = cells.len().cast(int).fill_null(-1).to_numpy()
        width *= _nested_length(name, lengths, width, first_row)
        column = cells.explode()
    values: NDArray[Any] = column.to_numpy() if width else np.empty(0)
    return values.reshape(n, width)


def _nested_length(name: str, lengths: NDArray[Any], per_row: int, first_row: int) -> int:
    """The common length of lists of which each row has `per_row`."""
    if per_row > 1 and (odd := (lengths != lengths[0]) | (lengths < 0)).any():
        row = first_row + odd.argmax() // per_row
        raise ValueError(f"{name} has a missing or uneven inner list in row {row}")
    return _common_length(name, lengths, first_row)
