"""Parquet files, through pyarrow."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from bisectkm._extras import needs_extra
from bisectkm.cli.tables.base import (
    NO_LABEL,
    Labels,
    ReadOptions,
    Row,
    Table,
    as_text,
    check_width,
    column_readers,
    optional_labels,
)
from bisectkm.cli.tables.column import Column, without_sentinels
from bisectkm.cli.tables.spelling import PLAIN_NUMBER, typed

with needs_extra("tables"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

MAX_CELLS = 2_000_000_000
_SAMPLE_ROWS = 1_000
_ROWS_AT_ONCE = 1 << 14
_ROWS_TO_TRANSPOSE = 256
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
        return {index: self._read_column(self._table.column(index)) for index in wanted}

    def _read_column(self, cells: Any) -> Column:
        kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind):
            values = cells.cast(pa.float64(), safe=False).to_numpy()
            return Column(without_sentinels(values, self._options.na))
        if "string" not in str(kind).partition("<")[0] and not pa.types.is_decimal(kind):
            return Column.of_text(self.n_rows)
        texts = cells.cast(pa.large_string()).fill_null("")
        options = ReadOptions(decimal=".") if pa.types.is_decimal(kind) else self._options
        [reader] = column_readers([texts[:_SAMPLE_ROWS].to_pylist()], options)
        for start in range(0, self.n_rows, _ROWS_AT_ONCE):
            if not reader.is_dismissed:
                reader.add_cells(texts[start : start + _ROWS_AT_ONCE].to_pylist())
        return reader.finish(self.n_rows)

    def row(self, index: int) -> Row:
        return Row(index + 1, [as_text(_values(c.slice(index, 1))[0]) for c in self._table.columns])

    def write(self, file: BinaryIO, name: str, labels: Labels) -> None:
        column = pa.array(labels, mask=labels == NO_LABEL)
        pq.write_table(self._table.append_column(name, column), file)

    def labelled_rows(self, labels: Labels) -> Iterator[list[Any]]:
        for start in range(0, self.n_rows, _ROWS_AT_ONCE):
            columns = map(_values, self._table.slice(start, _ROWS_AT_ONCE).columns)
            own = optional_labels(labels[start : start + _ROWS_AT_ONCE])
            yield from map(list, zip(*columns, own, strict=True))


def _values(cells: Any) -> list[Any]:
    if getattr(cells.type, "unit", None) == "ns":  # Python's times stop at microseconds.
        cells = cells.cast(pa.string())
    return list(cells.to_pylist())


def write_parquet(file: BinaryIO, names: Sequence[str], rows: Iterator[list[Any]]) -> None:
    """Write rows from another format. A column is numeric only if no cell changes by that."""
    columns: list[list[Any]] = [[] for _ in names]
    while batch := list(itertools.islice(rows, _ROWS_TO_TRANSPOSE)):
        for column, cells in zip(columns, zip(*batch, strict=True), strict=True):
            column += cells
    arrays = [*map(_to_arrow, columns[:-1]), pa.array(columns[-1], pa.int32())]
    pq.write_table(pa.Table.from_arrays(arrays, names=list(names)), file)


def _to_arrow(cells: list[Any]) -> Any:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {str}:
        return _from_text(pa.array(cells, pa.string()))
    if kinds <= {int, float} or len(kinds) == 1:
        with contextlib.suppress(pa.ArrowException, OverflowError):  # Too large whole numbers
            return pa.array(cells)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _from_text(texts: Any) -> Any:
    """What `typed` does for each cell, for a whole column."""
    filled = pc.if_else(pc.equal(texts, ""), None, texts)
    is_plain = pc.match_substring_regex(filled, f"^{PLAIN_NUMBER}$")
    if not pc.all(is_plain).as_py():
        return texts
    long = filled.filter(pc.greater(pc.binary_length(filled), _DIGITS_THAT_SURVIVE))
    if any(isinstance(typed(cell), str) for cell in long.to_pylist()):
        return texts
    return filled.cast(
        pa.float64() if pc.any(pc.match_substring(texts, ".")).as_py() else pa.int64()
    )
