"""Checks of the options that the public functions share."""

from __future__ import annotations

import math
import numbers
import sys
import warnings
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import frames
from bisectkm._base.vector_columns import frame_columns, holds_vectors, is_from, vector_rows

if TYPE_CHECKING:
    Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


class ClusteringWarning(UserWarning):
    """The result is right, but may not be what was expected."""


def warn_fewer_clusters(found: int, asked: int) -> None:
    """Call from the public function, so that the warning points at its caller."""
    if found < asked:
        message = f"{asked} clusters were asked for, but X has only {found} distinct rows to split"
        warnings.warn(message, ClusteringWarning, stacklevel=3)


def whole_number(name: str, value: Any, least: int, most: int = 2**62) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if value > most:
        raise ValueError(f"{name} must be at most {most}, not {value}")
    return int(value)


def non_negative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def callback(name: str, value: Any) -> None:
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be callable, not {value!r}")


def seed_bits(seed: Seed, *, deterministic: bool) -> int:
    """64 random bits from the user's `seed`; 0 for a start that does not depend on one."""
    if seed is None and deterministic:
        return 0
    if seed is not None and not isinstance(seed, (np.random.Generator, np.random.RandomState)):
        seed = whole_number("seed", seed, 0, 2**128)
    if deterministic:
        return 0
    rng = seed if isinstance(seed, np.random.RandomState) else np.random.default_rng(seed)
    return int.from_bytes(rng.bytes(8), "little")


def warn(message: str) -> None:
    """Give a ClusteringWarning that points at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "bisectkm":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ClusteringWarning, stacklevel=level)


def numeric_array(name: str, value: Any) -> NDArray[Any]:
    """`value` as an array of real numbers, without a copy where its memory allows."""
    array = value if type(value) is np.ndarray and value.dtype != object else _as_array(name, value)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "O":
        if "pandas" in sys.modules:  # Its NA has no value as a float.
            array = np.where(sys.modules["pandas"].isna(array), np.nan, array)
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(f"{name} must hold real numbers: {error}") from None
    if np.can_cast(array.dtype, np.float32):  # A type from outside NumPy, such as bfloat16.
        return array.astype(np.float32)
    raise TypeError(f"{name} must hold real numbers, not {array.dtype}")


def _as_array(name: str, value: Any) -> NDArray[Any]:
    if "dask" in sys.modules and sys.modules["dask"].is_dask_collection(value):
        raise TypeError(f"{name} is a Dask collection: use bisectkm.dask, or call .compute() first")
    if is_from(value, "polars", "LazyFrame"):
        raise TypeError(f"{name} is a polars LazyFrame: call .collect() first")
    if hasattr(value, "_mask") and np.ma.is_masked(value):
        row = np.argwhere(np.ma.getmaskarray(value))[0][0]
        raise ValueError(f"{name} has a masked value in row {row}")
    if holds_vectors(value):
        return vector_rows(name, value)
    if columns := frame_columns(value):
        parts = [numeric_array(f"column {key!r} of {name}", column) for key, column in columns]
        return parts[0] if len(parts) == 1 else np.column_stack(parts)
    if names := frames.column_names(value):
        return frames.to_array(value, names, name)
    if is_from(value, "torch", "Tensor"):
        return _from_torch(value)
    if isinstance(value, (list, tuple)) and value and is_from(value[0], "torch", "Tensor"):
        value = [_from_torch(row) if is_from(row, "torch", "Tensor") else row for row in value]
    elif (is_from(value, "h5py", "Dataset") or is_from(value, "zarr", "Array")) and value.ndim > 1:
        warn(
            f"{name} is an array on disk, and all its {value.size * value.dtype.itemsize:,} bytes "
            f"are being read into memory. To work in blocks, give dask.array.from_array({name}) "
            f"to bisectkm.dask; to read it without this warning, pass {name}[:]"
        )
    try:
        return np.asarray(value)
    except ValueError:
        if not isinstance(value, (list, tuple)):
            raise
    return vector_rows(name, value)  # This names the row that differs.


def _from_torch(tensor: Any) -> NDArray[Any]:
    torch = sys.modules["torch"]
    known = torch.float16, torch.float32, torch.float64  # NumPy has no other floats.
    if tensor.is_floating_point() and tensor.dtype not in known:
        tensor = tensor.float()
    return np.asarray(tensor.detach())
