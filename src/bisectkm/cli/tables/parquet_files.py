"""Parquet files as one stream of batches, so that no more of them is held than is asked for."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import quote
from bisectkm.cli.tables.arrow_cells import leaves
from bisectkm.cli.tables.base import check_width
from bisectkm.cli.tables.shards import Shard

with needs_extra("tables"):
    import pyarrow as pa
    import pyarrow.parquet as pq

MAX_CELLS = 2_000_000_000  # In one file
MAX_ROWS = 2_000_000_000
_BATCH_BYTES = 2 << 20
_BATCH_ROWS = range(16, 1 << 16)
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class _Field(NamedTuple):
    name: str
    type: Any
    occurrence: int  # Which of the columns with this name it is


class RowGroup(NamedTuple):
    file: int
    number: int
    rows: range  # Among those of all files


class ParquetFiles:
    """The columns are those of the first file, then those that the partitions' folders name."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards
        self._stamps = list(map(_stamp, shards))
        self._time_unit = "ns"
        #: A column of INT96 timestamps that no other type can hold whole, if there is one.
        self.inexact_column: str | None = None
        self._starts = [0]
        self.groups: list[RowGroup] = []  # Those that have rows
        self._settle_time_unit()
        schemas = []
        for number in range(len(shards)):
            with self._open(number) as file:
                check_width(file.metadata.num_columns)
                if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
                    raise ValueError(f"the table has more than the limit of {MAX_CELLS:,} cells")
                start = self._starts[-1]
                for group in range(file.num_row_groups):
                    if n_rows := file.metadata.row_group(group).num_rows:
                        self.groups.append(RowGroup(number, group, range(start, start + n_rows)))
                    start += n_rows
                self._starts.append(start)
                schemas.append(file.schema_arrow)
        self.n_rows = self._starts[-1]
        if self.n_rows > MAX_ROWS:
            raise ValueError(f"the table has more than the limit of {MAX_ROWS:,} rows")
        filled = [n for n in range(len(shards)) if self._starts[n + 1] > self._starts[n]] or [0]
        stored = _common_schema([schemas[n] for n in filled], [shards[n] for n in filled])
        self.n_stored = len(stored)
        partitions = _partition_fields([shards[n] for n in filled], stored.names)
        self.schema = pa.schema([*stored, *partitions], stored.metadata)
        seen: Counter[str] = Counter()
        self._fields = []
        for field in self.schema:
            self._fields.append(_Field(field.name, field.type, seen[field.name]))
            seen[field.name] += 1

    @contextlib.contextmanager
    def _open(self, number: int, time_unit: str | None = None) -> Iterator[Any]:
        shard = self._shards[number]
        if _stamp(shard) != self._stamps[number]:
            raise ValueError(f"{shard.name} changed while it was in use")
        source = pa.BufferReader(shard.data.getvalue()) if shard.data else pa.OSFile(shard.name)
        with source, _reading(shard):
            yield pq.ParquetFile(
                source,
                buffer_size=1 << 16,
                pre_buffer=False,
                coerce_int96_timestamp_unit=time_unit or self._time_unit,
            )

    def _settle_time_unit(self) -> None:
        """Spark's and Hive's INT96 has nanoseconds for any year; Arrow's end in 2262."""
        fine_column = None
        for number in range(len(self._shards)):
            with self._open(number, "ns") as fine, self._open(number, "us") as coarse:
                for path in (leaf.path for leaf in fine.schema if leaf.physical_type == "INT96"):
                    readings = (_ticks(file, path) for file in (fine, coarse))
                    for nanoseconds, microseconds in zip(*readings, strict=True):
                        if (nanoseconds // 1000 != microseconds).any():
                            self._time_unit = "us"
                        if (nanoseconds != microseconds * 1000).any():  # Both wrap around alike.
                            fine_column = path
        if self._time_unit == "us":
            self.inexact_column = fine_column

    def place(self, row: int) -> str:
        """Return "row 7", or "row 7 of part-1.parquet" if there are several files."""
        if len(self._shards) == 1:
            return f"row {row + 1}"
        number = bisect.bisect(self._starts, row) - 1
        return f"row {row - self._starts[number] + 1} of {self._shards[number].name}"

    def batches(
        self, columns: Sequence[int], groups: Iterable[RowGroup] | None = None
    ) -> Iterator[tuple[int, list[Any]]]:
        """Yield the first row of each batch and its columns, of some row groups or of all."""
        names = list(dict.fromkeys(self._fields[i].name for i in columns if i < self.n_stored))
        by_file = itertools.groupby(self.groups if groups is None else groups, lambda g: g.file)
        for number, own in by_file:
            with self._open(number) as file:
                size = _batch_size(file.metadata)
                for group in own:
                    row = group.rows.start
                    for batch in file.iter_batches(size, [group.number], names):
                        yield row, list(self._columns(batch, number, columns))
                        row += len(batch)
                    if row != group.rows.stop:
                        raise OSError("rows are missing")

    def _columns(self, batch: Any, number: int, columns: Sequence[int]) -> Iterator[Any]:
        by_name = defaultdict(list)
        for name, cells in zip(batch.schema.names, batch.columns, strict=True):
            by_name[name].append(cells)
        for index in columns:
            name, kind, occurrence = self._fields[index]
            if index < self.n_stored:
                cells = by_name[name][occurrence]
                yield cells if cells.type.equals(kind) else cells.cast(kind)
            else:
                value = pa.scalar(dict(self._shards[number].partition)[name], pa.string())
                yield pa.repeat(value.cast(kind), len(batch))


@contextlib.contextmanager
def _reading(shard: Shard) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{shard.name} is not a readable Parquet file: {error}") from None


def _stamp(shard: Shard) -> tuple[int, int] | None:
    if shard.data:
        return None
    status = os.stat(shard.name)
    return status.st_size, status.st_mtime_ns


def _batch_size(metadata: Any) -> int:
    """Rows that take about `_BATCH_BYTES`, going by the first row group."""
    group = metadata.row_group(0)
    values = sum(group.column(leaf).num_values for leaf in range(group.num_columns))
    size = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 4 * values, 1)
    return int(min(max(size, _BATCH_ROWS.start, group.num_columns), _BATCH_ROWS.stop))


def _ticks(file: Any, path: str) -> Iterator[Any]:
    """The timestamps of one leaf column, however deep it is nested, as whole numbers."""
    for batch in file.iter_batches(columns=[path]):
        for cells in batch.columns:
            for leaf in leaves(cells):
                if pa.types.is_timestamp(leaf.type):
                    yield np.asarray(leaf.drop_null().cast(pa.int64()))


def _common_schema(schemas: Sequence[Any], shards: Sequence[Shard]) -> Any:
    common = schemas[0]
    for schema, shard in zip(schemas, shards, strict=True):
        if schema.equals(common):
            continue
        files = f"{shards[0].name} and {shard.name}"
        if odd := set(schema.names) ^ set(common.names):
            raise ValueError(f"only one of {files} has the column {quote(min(odd))}")
        try:
            common = pa.unify_schemas([common, schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"the columns of {files} differ in type: {error}") from None
    return common


def _partition_fields(shards: Sequence[Shard], stored: Sequence[str]) -> list[Any]:
    """A partition's values are numbers only if that changes none of them, as it would 007."""
    partitions = [dict(shard.partition) for shard in shards]
    fields = []
    for key in dict.fromkeys(itertools.chain(*partitions)):
        if key in stored:
            continue
        for shard, partition in zip(shards, partitions, strict=True):
            if key not in partition:
                raise ValueError(f"{shard.name} is in no folder {key}=..., as other files are")
        values = (partition[key] for partition in partitions)
        is_whole = all(value is None or _WHOLE_NUMBER.fullmatch(value) for value in values)
        fields.append(pa.field(key, pa.int64() if is_whole else pa.string()))
    return fields
