"""NumPy's .npy files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli.tables.base import NO_LABEL, Labels, ReadOptions, Row, Table, optional_labels
from bisectkm.cli.tables.column import Column, without_sentinels

_CELLS_AT_ONCE = 1 << 18


class ArrayTable(Table):
    kind = "npy"
    is_typed = True

    def __init__(self, source: str | BinaryIO, options: ReadOptions) -> None:
        """`source` is the path of a file to map, or a stream to load."""
        try:
            array = np.load(source, "r" if isinstance(source, str) else None, allow_pickle=False)
        except (ValueError, EOFError, OverflowError, TypeError, SyntaxError, TokenError) as error:
            raise ValueError(f"not a readable .npy file of numbers: {error}") from None
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
            raise ValueError(
                "a .npy table is a 1-D or 2-D array of real numbers, "
                f"not {array.dtype} of shape {array.shape}"
            )
        self._array = np.asarray(array if array.ndim == 2 else array[:, None])
        self._na = options.na
        super().__init__(None, self._array.shape[1])
        self.n_rows = len(array)

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        return {i: Column(without_sentinels(self._array[:, i], self._na)) for i in wanted}

    def stack(self, columns: dict[int, Column]) -> NDArray[Any]:
        if self._na:
            return super().stack(columns)
        is_whole = list(columns) == list(range(len(self.names)))
        return self._array if is_whole else self._array.take(list(columns), axis=1)

    def row(self, index: int) -> Row:
        return Row(index + 1, list(map(str, self._array[index])))

    def write(self, file: BinaryIO, name: str, labels: Labels) -> None:
        write_array(file, self._array, labels)

    def labelled_rows(self, labels: Labels) -> Iterator[list[Any]]:
        for rows in _slices(self._array):
            part = self._array[rows]
            for cells, label in zip(part.tolist(), optional_labels(labels[rows]), strict=True):
                yield [*cells, label]


def write_array(file: BinaryIO, array: NDArray[Any], labels: Labels) -> None:
    """Write an array with a last column of labels (NaN for none), in a type that holds both."""
    is_complete = labels.min() != NO_LABEL
    last = labels if is_complete else np.where(labels == NO_LABEL, np.nan, labels)
    narrow = np.min_scalar_type(labels.max())
    dtype = np.result_type(array.dtype, narrow, narrow if is_complete else np.float16)
    shape = (len(array), array.shape[1] + 1)
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for rows in _slices(array):
        file.write(np.column_stack([array[rows], last[rows].astype(dtype)]).tobytes())


def _slices(array: NDArray[Any]) -> Iterator[slice]:
    step = max(1, _CELLS_AT_ONCE // array.shape[1])
    return (slice(start, start + step) for start in range(0, len(array), step))
