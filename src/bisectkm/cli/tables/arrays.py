"""NumPy's .npy files."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import quote
from bisectkm.cli.tables.base import (
    NO_LABEL,
    Labels,
    Part,
    ReadOptions,
    Row,
    Table,
    as_text,
    row_slices,
)
from bisectkm.cli.tables.column import ZERO_PADDED, Column, ColumnReader, without_sentinels
from bisectkm.cli.tables.spelling import Spelling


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
        _write_array(file, self._array, labels)

    def parts(self, labels: Labels) -> Iterator[Part]:
        for rows in row_slices(*self._array.shape):
            yield Part(list(self._array[rows].T), labels[rows])


def write_new(file: BinaryIO, table: Table, name: str, labels: Labels) -> None:
    """Write a table of another format as an array of doubles."""
    blocks, all_labels = [], []
    for part in table.parts(labels):
        blocks.append(np.column_stack(list(map(_numbers, part.columns, table.spellings))))
        all_labels.append(part.labels)
    _write_array(file, np.concatenate(blocks), np.concatenate(all_labels))


def _numbers(cells: NDArray[Any], spelling: Spelling) -> NDArray[np.float64]:
    """Refuse words, leading zeros, and whole numbers that a double would round."""
    if cells.dtype == object:
        mark, reader = spelling.decimal, ColumnReader(spelling._replace(unit=""), (), ())
        texts = [c if type(c) is str else as_text(c).replace(".", mark) for c in cells.tolist()]
        reader.add_cells(texts)
        column = reader.finish(len(cells))
    else:
        texts, column = [], Column(cells.astype(np.float64))
    large = map(str, cells[np.abs(column.values) >= 2**53])
    for lost in itertools.chain(
        [] if column.first_word is None else [texts[column.first_word]],
        filter(ZERO_PADDED.fullmatch, texts),
        (text for text in large if text.strip().lstrip("-").isdecimal()),
    ):
        raise ValueError(f"a .npy file cannot hold the cell {quote(lost)}: write a .csv file")
    return column.values


def _write_array(file: BinaryIO, array: NDArray[Any], labels: Labels) -> None:
    """Write an array with a last column of labels (NaN for none), in a type that holds both."""
    is_complete = labels.min() != NO_LABEL
    last = labels if is_complete else np.where(labels == NO_LABEL, np.nan, labels)
    narrow = np.min_scalar_type(labels.max())
    dtype = np.result_type(array.dtype, narrow, narrow if is_complete else np.float16)
    shape = (len(array), array.shape[1] + 1)
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for rows in row_slices(*array.shape):
        file.write(np.column_stack([array[rows], last[rows].astype(dtype)]).tobytes())
