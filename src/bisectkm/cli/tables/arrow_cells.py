"""Arrow's arrays as numbers, texts or Python's objects."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.extras import needs_extra
from bisectkm.cli.tables.base import Values
from bisectkm.cli.tables.cells import Cells

with needs_extra("tables"):
    import pyarrow as pa

_OFFSETS = {pa.string(): np.int32, pa.large_string(): np.int64}


def plain_type(kind: Any) -> Any:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def plain(cells: Any) -> Any:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def leaf_types(kind: Any) -> Iterator[Any]:
    """The plain types inside a type of lists or structs."""
    kind = getattr(kind, "storage_type", kind)
    if not kind.num_fields:
        yield kind
    elif hasattr(kind, "value_field"):
        yield from leaf_types(kind.value_type)
    elif pa.types.is_struct(kind):
        for field in kind:
            yield from leaf_types(field.type)


def leaves(cells: Any) -> Iterator[Any]:
    """The plain arrays inside an array of lists, maps or structs."""
    cells = getattr(cells, "storage", cells)
    if pa.types.is_struct(cells.type):
        for child in cells.flatten():
            yield from leaves(child)
    elif cells.type.num_fields:
        yield from leaves(cells.values if pa.types.is_map(cells.type) else cells.flatten())
    else:
        yield cells


def to_numbers(cells: Any) -> NDArray[Any]:
    """The numbers in their own type, or in doubles if whole numbers need a NaN for a null."""
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan, np.float16)
    numbers: NDArray[Any] = plain(cells).to_numpy(zero_copy_only=False)
    return numbers


def to_texts(cells: Any) -> Cells:
    """Strings or decimals as text, with nothing for a null."""
    if cells.null_count or cells.type not in _OFFSETS:
        cells = cells.cast(pa.large_string()).fill_null("")
    _, offsets, data = cells.buffers()
    offsets = np.frombuffer(offsets, _OFFSETS[cells.type], len(cells) + cells.offset + 1)
    return Cells.packed(
        np.frombuffer(data or b"", np.uint8), offsets[cells.offset :].astype(np.int64)
    )


def to_values(cells: Any) -> Values:
    cells = plain(cells)
    if cells.type in _OFFSETS:
        return cells.to_numpy(zero_copy_only=False) if cells.null_count else to_texts(cells)
    if is_number(cells.type) and not cells.null_count:
        return to_numbers(cells)
    return np.fromiter(_objects(cells), object, len(cells))


def _objects(cells: Any) -> list[Any]:
    """A time that Python's types cannot hold, for its year or its nanoseconds, becomes text."""
    if pa.types.is_float16(cells.type):  # Older versions of pyarrow give NumPy's scalars.
        return [None if cell is None else float(cell) for cell in cells.to_pylist()]
    with contextlib.suppress(OverflowError, ValueError):
        return list(_in_microseconds(cells).to_pylist())
    if len(cells) > 1:
        return [_objects(cells[row : row + 1])[0] for row in range(len(cells))]
    if pa.types.is_time(cells.type):
        return list(cells.cast(pa.string()).to_pylist())
    if pa.types.is_temporal(cells.type):
        text = str(cells.to_numpy(zero_copy_only=False)[0]).replace("T", " ")
        return [text + "Z" if getattr(cells.type, "tz", None) else text]
    if pa.types.is_struct(cells.type):
        children = zip(cells.type, cells.flatten(), strict=True)
        return [{field.name: _objects(child)[0] for field, child in children}]
    if pa.types.is_nested(cells.type):
        return [_objects(cells[0].values)]
    raise ValueError(f"the input has a damaged value of the type {cells.type}")


def _in_microseconds(cells: Any) -> Any:
    kind = cells.type
    if getattr(kind, "unit", None) != "ns":
        return cells
    if pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp("us", kind.tz))
    return cells.cast(pa.time64("us") if pa.types.is_time(kind) else pa.duration("us"))
