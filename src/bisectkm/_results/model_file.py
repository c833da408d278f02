"""Saved models: one .npz file of plain arrays and a JSON header. docs/library.md has the format."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.csr_check import is_canonical
from bisectkm._base.files import StrPath, atomic_write
from bisectkm._base.metrics import METRICS
from bisectkm._base.sparse import SparseRows
from bisectkm._results import saved_columns

FORMAT, VERSION = "bisectkm", 2
_SPARSE_PARTS = {"indptr": ("int64", 1), "columns": ("int32", 1), "values": ("float64", 1)}
_SHARED = "shared_vectors"

Arrays = dict[str, NDArray[Any]]


def save(result: Any, path: StrPath) -> None:
    header = {"format": FORMAT, "version": VERSION, "kind": result._KIND, "metric": result.metric}
    header["columns"] = result._vectors.shape[1]
    header["preparation"] = saved_columns.to_json(result._preparation)
    arrays: Arrays = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    vectors: Arrays = {}
    fields = result._fields()
    for field, (dtype, _) in (result._FIELDS | result._OPTIONAL).items():
        name, value = field.lstrip("_"), fields.get(field)
        if isinstance(value, SparseRows):
            arrays |= {f"{name}.{part}": getattr(value, part) for part in _SPARSE_PARTS}
        elif value is not None:
            # NumPy 1 on Windows makes integers of 32 bits, which `read` would refuse.
            array = np.asarray(value, np.int64 if dtype == "int64" else None)
            (vectors if dtype == "vectors" else arrays)[name] = array
    arrays["labels"] = arrays["labels"].astype(np.min_scalar_type(result.n_clusters - 1))
    arrays |= _without_repeats(vectors)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w", compresslevel=1) as archive:
        for name, array in arrays.items():
            # Compressing the large arrays would take long and save little.
            is_large = array.ndim > 1 or name == "labels" or name.endswith((".columns", ".values"))
            archive.compression = zipfile.ZIP_STORED if is_large else zipfile.ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _without_repeats(vectors: Arrays) -> Arrays:
    """Arrays of vectors as they are or, if many repeat, as row numbers in one shared array."""
    if len(vectors) < 2:
        return vectors
    words = [np.ascontiguousarray(array).view(np.uint32) for array in vectors.values()]
    factors = np.random.default_rng(0).integers(2**64, size=words[0].shape[1], dtype=np.uint64)
    hashes = np.concatenate([np.einsum("ij,j->i", each, factors) for each in words])
    _, firsts, rows = np.unique(hashes, return_index=True, return_inverse=True)
    if len(firsts) > 0.95 * len(rows):
        return vectors
    distinct = np.concatenate(words)[firsts]
    parts = np.split(rows.astype(np.int64), np.cumsum([len(each) for each in words[:-1]]))
    if not all(map(np.array_equal, words, (distinct[part] for part in parts))):
        return vectors  # Two different vectors have one hash.
    numbers = {f"{name}.rows": part for name, part in zip(vectors, parts, strict=True)}
    return numbers | {_SHARED: distinct.view(np.float64)}


def read(path: StrPath, classes: Mapping[str, Any]) -> Any:
    """A saved result, of the class that `classes` has for its kind."""
    with open(path, "rb") as file:
        try:
            if file.read(2) != b"PK":
                raise ValueError("it is not an .npz archive")
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                return _result(archive, classes)
        except _NewerFormatError as error:
            raise ValueError(f"{path} {error}: upgrade bisectkm") from None
        except Exception as error:  # zipfile, zlib, json and NumPy raise a dozen kinds.
            raise ValueError(f"{path} is damaged, or not a bisectkm model: {error}") from None


class _NewerFormatError(Exception):
    pass


def _result(archive: Mapping[str, NDArray[Any]], classes: Mapping[str, Any]) -> Any:
    header = json.loads(_checked(archive, "header", "uint8", 1).tobytes())
    if header["format"] != FORMAT or not header["version"] >= 1:
        raise ValueError("its header names another format")
    if header["version"] > VERSION:
        raise _NewerFormatError(
            f"has format version {header['version']}, newer than this release's {VERSION}"
        )
    cls, metric, width = classes[header["kind"]], header["metric"], header["columns"]
    if metric not in METRICS or type(width) is not int or not 0 < width < 2**31:
        raise ValueError("its header is wrong")
    fields = _fields(dict(archive), cls, width)
    fields["_preparation"] = saved_columns.from_header(header)
    result = cls(metric, fields)
    result._check_fields()
    labels, k = result.labels, result.n_clusters
    in_range = 0 <= labels.min(initial=0) <= labels.max(initial=0) < k
    if (metric == "haversine" and width != 3) or not in_range:
        raise ValueError("its arrays do not fit together")
    if (np.bincount(labels, minlength=k) > result.sizes).any():  # Not every row need have one.
        raise ValueError("its labels and sizes disagree")
    return result


def _fields(arrays: Arrays, cls: Any, width: int) -> dict[str, Any]:
    """A model opens whole or not at all, so an array that is no field of its class is refused."""
    if "labels" in arrays and arrays["labels"].dtype.kind == "u":
        arrays["labels"] = arrays["labels"].astype(np.int32)
    stored = {name.partition(".")[0] for name in arrays} - {"header", _SHARED}
    fields = {}
    for field, (dtype, ndim) in (cls._FIELDS | cls._OPTIONAL).items():
        name = field.lstrip("_")
        if field in cls._FIELDS or name in stored:
            stored.discard(name)
            if dtype == "vectors":
                fields[field] = _vectors(arrays, name, width)
            else:
                fields[field] = _checked(arrays, name, dtype, ndim)
    if stored:
        raise _NewerFormatError(f"has the field {min(stored)!r}, which this release does not know")
    return fields


def _checked(arrays: Mapping[str, NDArray[Any]], name: str, dtype: str, ndim: int) -> NDArray[Any]:
    if name not in arrays:
        raise ValueError(f"it has no array {name!r}")
    array = arrays[name]
    if array.dtype.name != dtype or array.ndim != ndim or not np.isfinite(array).all():
        raise ValueError(f"its array {name!r} is wrong")
    return np.require(array, dtype, ["C", "A"])


def _vectors(arrays: Arrays, name: str, width: int) -> Any:
    if f"{name}.indptr" in arrays:
        return _sparse_vectors(arrays, name, width)
    if f"{name}.rows" in arrays:
        rows = _checked(arrays, f"{name}.rows", "int64", 1)
        if rows.min(initial=0) < 0:
            raise ValueError(f"its array {name!r} is wrong")
        array = _checked(arrays, _SHARED, "float64", 2)[rows]
    else:
        array = _checked(arrays, name, "float64", 2)
    if array.shape[1] != width:
        raise ValueError(f"its array {name!r} has the wrong width")
    return array


def _sparse_vectors(arrays: Arrays, name: str, width: int) -> SparseRows:
    indptr, columns, values = (
        _checked(arrays, f"{name}.{part}", *form) for part, form in _SPARSE_PARTS.items()
    )
    if not (len(columns) == len(values) and is_canonical(indptr, columns, width)):
        raise ValueError(f"its sparse array {name!r} is wrong")
    return SparseRows(indptr, columns, values, width)
