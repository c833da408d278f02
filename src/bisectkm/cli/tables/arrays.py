"""Reading NumPy's .npy files. Several arrays, in one file or many, are the rows of one table."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Iterator, Sequence
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import count, progress
from bisectkm.cli.tables.base import Part, ReadOptions, Row, Table, row_slices
from bisectkm.cli.tables.column import Column, without_sentinels
from bisectkm.cli.tables.shards import Shard

_WIDE = 1024  # With more columns, a part keeps its number of rows.


class _Stored(NamedTuple):
    """Where an array lies in its file."""

    shard: Shard
    offset: int
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    is_fortran: bool

    def view(self) -> NDArray[Any]:
        buffer = (
            self.shard.data.getvalue() if self.shard.data else np.memmap(self.shard.name, mode="r")
        )
        order: Any = "F" if self.is_fortran else "C"
        return np.ndarray(self.shape, self.dtype, buffer, self.offset, order=order)


class ArrayTable(Table):
    kind = "npy"
    is_typed = True

    def __init__(self, shards: Sequence[Shard], options: ReadOptions, may_map: bool = True) -> None:
        stored = [array for shard in shards for array in _arrays_in(shard)]
        super().__init__(None, stored[0].shape[1])
        self.array = stored[0].view() if len(stored) == 1 and may_map else _joined(stored)
        self.options = options
        self.n_rows = len(self.array)
        if len(stored) > len(shards):
            self.notes.append(f"{len(stored):,} arrays were read as the rows of one table")

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        return {i: Column(without_sentinels(self.array[:, i], self.options.na)) for i in wanted}

    def stack(self, columns: dict[int, Column]) -> NDArray[Any]:
        if self.options.na:
            return super().stack(columns)
        is_whole = list(columns) == list(range(len(self.names)))
        return self.array if is_whole else self.array.take(list(columns), axis=1)

    def row(self, index: int) -> Row:
        return Row(index + 1, list(map(str, self.array[index])))

    def parts(self, columns: Sequence[int]) -> Iterator[Part]:
        for rows in row_slices(self.n_rows, min(len(columns), _WIDE)):
            yield Part([self.array[rows, i] for i in columns], np.arange(rows.start, rows.stop))


def _arrays_in(shard: Shard) -> Iterator[_Stored]:
    """Repeated calls of `numpy.save`, or `cat`, put several arrays in one file."""
    with io.BytesIO(shard.data.getvalue()) if shard.data else open(shard.name, "rb") as file:
        size, offset = file.seek(0, os.SEEK_END), 0
        while offset < size:
            file.seek(offset)
            shape, is_fortran, dtype = _read_header(file, shard.name)
            offset = file.tell() + math.prod(shape) * dtype.itemsize
            if offset > size or min(shape) < 0:
                raise ValueError(f"{shard.name} is not a readable .npy file: it is cut short")
            yield _Stored(shard, file.tell(), (shape[0], math.prod(shape[1:])), dtype, is_fortran)


def _read_header(file: BinaryIO, name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    formats = np.lib.format
    try:
        is_first = formats.read_magic(file) == (1, 0)
        read = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
        shape, is_fortran, dtype = read(file)
    except (ValueError, EOFError, OverflowError, TypeError, SyntaxError, TokenError) as error:
        raise ValueError(f"{name} is not a readable .npy file: {error}") from None
    if dtype.kind not in "biuf" or len(shape) not in (1, 2):
        raise ValueError(
            f"{name}: a .npy table is a 1-D or 2-D array of real numbers, "
            f"not {dtype} of shape {shape}"
        )
    return shape, is_fortran, dtype


def _joined(stored: Sequence[_Stored]) -> NDArray[Any]:
    stored = [array for array in stored if array.shape[0]] or stored
    first = stored[0]
    for array in stored:
        if array.shape[1] != first.shape[1] or array.dtype.kind != first.dtype.kind:
            raise ValueError(
                f"the arrays are not rows of one table: {_describe(first)}, but {_describe(array)}"
            )
    n_rows = sum(array.shape[0] for array in stored)
    dtype = np.result_type(*{array.dtype for array in stored})
    joined, start = np.empty((n_rows, first.shape[1]), dtype), 0
    with progress("reading", n_rows) as advance:
        for array in stored:
            target = joined[start : start + array.shape[0]]
            for rows in row_slices(len(target), first.shape[1] // 8 + 1):
                target[rows] = array.view()[rows]  # A new mapping lets go of the pages read so far.
                advance(len(target[rows]))
            start += len(target)
    return joined


def _describe(array: _Stored) -> str:
    return f"one in {array.shard.name} has {count(array.shape[1], 'column')} of {array.dtype}"
