"""Writing a .npy file."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, BinaryIO, NoReturn

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import note, quote
from bisectkm.cli.tables.arrays import ArrayTable
from bisectkm.cli.tables.base import NO_LABEL, Values, row_slices
from bisectkm.cli.tables.cells import UNUSUAL, Cells, as_text
from bisectkm.cli.tables.column import ZERO_PADDED, ColumnReader
from bisectkm.cli.tables.output import Output
from bisectkm.cli.tables.spelling import Spelling

_EXACT = 2**53  # Doubles hold every whole number below this.
_UNEVEN = "a .npy file cannot hold lists that are missing or uneven: write a .parquet file"


def write(file: BinaryIO, output: Output) -> None:
    """An array keeps its type where that holds the labels. Any other table becomes doubles."""
    table = output.table
    if isinstance(table, ArrayTable):
        _write_blocks(file, _extended(table.array, output), table.n_rows)
        return
    spellings = output.spellings
    blocks = (
        np.column_stack(list(map(_numbers, part.columns, spellings))) for part in output.parts()
    )
    if table.is_typed:
        _write_blocks(file, blocks, table.n_rows)
    else:  # Lines that are not data add to the number of rows.
        held = list(blocks)
        _write_blocks(file, held, sum(map(len, held)))


def _write_blocks(file: BinaryIO, blocks: Iterable[NDArray[Any]], n_rows: int) -> None:
    shape = None
    for block in blocks:
        if shape is None:
            shape = (n_rows, block.shape[1])
            header = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        if block.shape[1] != shape[1]:
            raise ValueError(_UNEVEN)
        file.write(np.ascontiguousarray(block).data)


def _extended(array: NDArray[Any], output: Output) -> Iterable[NDArray[Any]]:
    """Yield an array's rows with the added columns, in the narrowest type that holds both."""
    kept: Any = slice(None) if output.keep is None else list(output.keep)
    labels, *others = output.added.values()
    has_gaps = np.ma.is_masked(labels)
    dtype = np.result_type(array.dtype, np.min_scalar_type(labels.filled(0).max()))
    gap: float = 0
    if has_gaps or others:
        dtype, gap = np.result_type(dtype, np.float32 if others else np.float16), np.nan
        largest = _largest_whole_number(array, kept)
        if largest >= _EXACT:
            if others or largest > np.iinfo(np.int64).max:
                _refuse(str(largest))
            dtype, gap = np.dtype(np.int64), NO_LABEL
            note(f"warning: rows without a label have {gap}, since floats would round the others")
    for rows in row_slices(*array.shape):
        added = [np.ma.filled(values[rows].astype(dtype), gap) for values in output.added.values()]
        yield np.column_stack([array[rows][:, kept].astype(dtype, copy=False), *added])


def _largest_whole_number(array: NDArray[Any], kept: Any) -> int:
    if array.dtype.kind not in "iu":
        return 0
    return max(int(array.max(axis=0)[kept].max()), -int(array.min(axis=0)[kept].min()))


def _numbers(cells: Values, spelling: Spelling) -> NDArray[np.float64]:
    """Refuse words, leading zeros, and whole numbers that a double would round."""
    if not isinstance(cells, Cells) and cells.dtype == object:
        if isinstance(cells[0], list):
            return _vectors(cells, spelling)
        mark = spelling.decimal
        cells = Cells.of([c if type(c) is str else as_text(c).replace(".", mark) for c in cells])
    if isinstance(cells, Cells):
        reader = ColumnReader(spelling._replace(unit=""), (), ())
        reader.add(cells)
        column = reader.finish(len(cells))
        words = [] if column.words is None else cells[column.words].tolist()
        unusual = cells[cells.numbers("")[1] == UNUSUAL].tolist()
        for lost in itertools.chain(words, filter(ZERO_PADDED.fullmatch, unusual)):
            _refuse(lost)
        values = column.values
    else:
        values = np.ma.filled(cells.astype(np.float64), np.nan)
    for text in map(str, cells[np.abs(values) >= _EXACT].tolist()):
        if text.strip().lstrip("-").isdecimal():
            _refuse(text)
    return values


def _vectors(cells: NDArray[Any], spelling: Spelling) -> NDArray[np.float64]:
    try:
        vectors = np.array(cells.tolist())
    except ValueError:
        raise ValueError(_UNEVEN) from None
    values = vectors.ravel() if vectors.dtype.kind in "fiu" else vectors.astype(object).ravel()
    return _numbers(values, spelling).reshape(len(cells), -1)


def _refuse(cell: str) -> NoReturn:
    raise ValueError(f"a .npy file cannot hold the cell {quote(cell)}: write a .csv file")
