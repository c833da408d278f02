"""Parquet files, through pyarrow."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.extras import needs_extra
from bisectkm.cli.tables.base import (
    NO_LABEL,
    Labels,
    Part,
    ReadOptions,
    Row,
    Table,
    as_text,
    check_width,
    column_readers,
)
from bisectkm.cli.tables.column import Column, without_sentinels
from bisectkm.cli.tables.spelling import Spelling

with needs_extra("tables"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

MAX_CELLS = 2_000_000_000
_SAMPLE_ROWS = 1_000
_ROWS_AT_ONCE = 1 << 14
_DIGITS_THAT_SURVIVE = 15


class ParquetTable(Table):
    kind = "parquet"
    is_typed = True

    def __init__(self, data: bytes, options: ReadOptions) -> None:
        try:
            file = pq.ParquetFile(pa.BufferReader(data))
            check_width(file.metadata.num_columns)
            if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
                raise ValueError(f"the table has more than the limit of {MAX_CELLS:,} cells")
            self._table = file.read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"not a readable Parquet file: {error}") from None
        self._options = options
        super().__init__(self._table.column_names, self._table.num_columns)
        self.n_rows = self._table.num_rows

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        return {index: self._read_column(index) for index in wanted}

    def _read_column(self, index: int) -> Column:
        cells = self._table.column(index)
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if _is_number(kind) or pa.types.is_null(kind):
            values = cells.cast(pa.float64(), safe=False).to_numpy()
            return Column(without_sentinels(values, self._options.na))
        if "string" not in str(kind).partition("<")[0] and not pa.types.is_decimal(kind):
            return Column.of_text(self.n_rows)
        texts = cells.cast(pa.large_string()).fill_null("")
        options = ReadOptions(decimal=".") if pa.types.is_decimal(kind) else self._options
        [reader] = column_readers([texts[:_SAMPLE_ROWS].to_pylist()], options)
        self.spellings[index] = reader.spelling
        for start in range(0, self.n_rows, _ROWS_AT_ONCE):
            if not reader.is_dismissed:
                reader.add_cells(texts[start : start + _ROWS_AT_ONCE].to_pylist())
        return reader.finish(self.n_rows)

    def row(self, index: int) -> Row:
        return Row(index + 1, [as_text(_values(c.slice(index, 1))[0]) for c in self._table.columns])

    def write(self, file: BinaryIO, name: str, labels: Labels) -> None:
        _write(file, self._table, name, labels)

    def parts(self, labels: Labels) -> Iterator[Part]:
        for start in range(0, self.n_rows, _ROWS_AT_ONCE):
            columns = map(_from_arrow, self._table.slice(start, _ROWS_AT_ONCE).columns)
            yield Part(list(columns), labels[start : start + _ROWS_AT_ONCE])


def _values(cells: Any) -> list[Any]:
    if getattr(cells.type, "unit", None) == "ns":  # Python's times stop at microseconds.
        cells = cells.cast(pa.string())
    return list(cells.to_pylist())


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _from_arrow(cells: Any) -> NDArray[Any]:
    if _is_number(cells.type) and not cells.null_count:
        return np.asarray(cells)
    return np.fromiter(_values(cells), object, len(cells))


def _write(file: BinaryIO, table: Any, name: str, labels: Labels) -> None:
    table = table.append_column(name, pa.array(labels, mask=labels == NO_LABEL))
    # Hashing measurements that never repeat would take most of the time, and save no space.
    unique = {
        name
        for name, cells in zip(table.column_names, table.columns, strict=True)
        if _is_unique(cells)
    }
    names = [name for name in table.column_names if name not in unique]
    pq.write_table(table, file, use_dictionary=names if unique else True)


def _is_unique(cells: Any) -> bool:
    first = cells[:_SAMPLE_ROWS]
    return cells.type in (pa.float32(), pa.float64()) and len(first.unique()) > 0.99 * len(first)


def write_new(file: BinaryIO, table: Table, name: str, labels: Labels) -> None:
    """Write a table of another format. A column is numeric only if no cell changes by that."""
    parts = list(table.parts(labels))
    columns = map(np.concatenate, zip(*(part.columns for part in parts), strict=True))
    arrays = list(map(_to_arrow, columns, table.spellings))
    names = [cell or table.title(index) for index, cell in enumerate(table.full_header)]
    labels = np.concatenate([part.labels for part in parts])
    _write(file, pa.Table.from_arrays(arrays, names=names), name, labels)


def _to_arrow(cells: NDArray[Any], spelling: Spelling) -> Any:
    if cells.dtype != object:
        return pa.array(cells.astype("f8" if cells.dtype.kind == "f" else cells.dtype.name))
    values = cells.tolist()
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str}:
        return _from_text(pa.array(values, pa.string()), spelling)
    if kinds <= {int, float} or len(kinds) == 1:
        with contextlib.suppress(pa.ArrowException, OverflowError):  # Too large whole numbers
            return pa.array(values)
    return pa.array([None if cell is None else str(cell) for cell in values], pa.string())


def _from_text(texts: Any, spelling: Spelling) -> Any:
    """What `Spelling.typed` does for each cell, for a whole column."""
    filled = pc.if_else(pc.equal(texts, ""), None, texts)
    if not pc.all(pc.match_substring_regex(filled, spelling.plain_number)).as_py():
        return texts
    long = filled.filter(pc.greater(pc.binary_length(filled), _DIGITS_THAT_SURVIVE))
    if any(isinstance(spelling.typed(cell), str) for cell in long.to_pylist()):
        return texts
    if not pc.any(pc.match_substring(texts, spelling.decimal)).as_py():
        return filled.cast(pa.int64())
    if spelling.decimal == ",":
        filled = pc.replace_substring(filled, ",", ".")
    return filled.cast(pa.float64())
