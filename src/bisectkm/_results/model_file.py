"""Saved models: one .npz file of plain arrays and a JSON header. docs/library.md has the format."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.files import StrPath, atomic_write
from bisectkm._base.metrics import METRICS
from bisectkm._base.sparse import SparseRows

FORMAT, VERSION = "bisectkm", 1
_SPARSE_PARTS = {"indptr": ("int64", 1), "columns": ("int32", 1), "values": ("float64", 1)}


def save(result: Any, path: StrPath, extra: dict[str, Any] | None = None) -> None:
    """`extra` is any JSON that the caller wants back from `read`."""
    kind = result._KIND
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "metric": result.metric}
    header |= {"columns": result._vectors.shape[1], "extra": extra}
    arrays: dict[str, Any] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for field in result._FIELDS:
        name, value = field.lstrip("_"), vars(result)[field]
        if isinstance(value, SparseRows):
            arrays |= {f"{name}.{part}": getattr(value, part) for part in _SPARSE_PARTS}
        else:
            arrays[name] = np.asarray(value)
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def read(path: StrPath, classes: Mapping[str, Any]) -> tuple[Any, Any]:
    """A saved result, and the `extra` that it was saved with."""
    with open(path, "rb") as file:
        try:
            if file.read(2) != b"PK":
                raise ValueError("it is not an .npz archive")
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                return _result(archive, classes)
        except _NewerFormatError as error:
            raise ValueError(f"{path} {error}") from None
        except Exception as error:  # zipfile, zlib, json and NumPy raise a dozen kinds.
            raise ValueError(f"{path} is damaged, or not a bisectkm model: {error}") from None


class _NewerFormatError(Exception):
    pass


def _result(archive: Mapping[str, NDArray[Any]], classes: Mapping[str, Any]) -> tuple[Any, Any]:
    header = json.loads(_array(archive, "header", "uint8", 1).tobytes())
    if header["format"] != FORMAT or not header["version"] >= 1:
        raise ValueError("its header names another format")
    if header["version"] > VERSION:
        raise _NewerFormatError(
            f"has format version {header['version']}, newer than this release's {VERSION}: "
            "upgrade bisectkm"
        )
    cls, metric, width = classes[header["kind"]], header["metric"], header["columns"]
    if metric not in METRICS or type(width) is not int or not 0 < width < 2**31:
        raise ValueError("its header is wrong")
    fields = {
        field: _vectors(archive, field.lstrip("_"), width)
        if dtype == "vectors"
        else _array(archive, field.lstrip("_"), dtype, ndim)
        for field, (dtype, ndim) in cls._FIELDS.items()
    }
    result = cls(metric, fields)
    result._check_fields()
    labels, k = result.labels, result.n_clusters
    in_range = 0 <= labels.min(initial=0) <= labels.max(initial=0) < k
    if (metric == "haversine" and width != 3) or not in_range:
        raise ValueError("its arrays do not fit together")
    # A fit on Dask may be saved without its labels.
    if len(labels) and (np.bincount(labels, minlength=k) != result.sizes).any():
        raise ValueError("its labels and sizes disagree")
    return result, header["extra"]


def _array(archive: Mapping[str, NDArray[Any]], name: str, dtype: str, ndim: int) -> NDArray[Any]:
    if name not in archive:
        raise ValueError(f"it has no array {name!r}")
    array = archive[name]
    if array.dtype.name != dtype or array.ndim != ndim or not np.isfinite(array).all():
        raise ValueError(f"its array {name!r} is wrong")
    return np.require(array, dtype, ["C", "A"])


def _vectors(archive: Mapping[str, NDArray[Any]], name: str, width: int) -> Any:
    if name in archive:
        array = _array(archive, name, "float64", 2)
        if array.shape[1] != width:
            raise ValueError(f"its array {name!r} has the wrong width")
        return array
    indptr, columns, values = (
        _array(archive, f"{name}.{part}", *form) for part, form in _SPARSE_PARTS.items()
    )
    rows = SparseRows(indptr, columns, values, width)
    if not (
        indptr[0] == 0
        and indptr[-1] == len(columns) == len(values)
        and (indptr[1:] >= indptr[:-1]).all()
        and ((columns >= 0) & (columns < width)).all()
        and (np.diff(rows.entry_rows() * width + columns) > 0).all()
    ):
        raise ValueError(f"its sparse array {name!r} is wrong")
    return rows
