"""Writing Parquet, a row group at a time."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import numpy as np

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import progress
from bisectkm.cli.tables.base import Values
from bisectkm.cli.tables.cells import Cells, as_text, joined, to_text
from bisectkm.cli.tables.output import Output
from bisectkm.cli.tables.parquet import ParquetTable

with needs_extra("tables"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_GROUP_BYTES = 16 << 20
_SAMPLE_ROWS = 1_000
#: Copies of the schema, which their programs prefer to the file's own and so miss a new column.
_STALE_METADATA = {b"org.apache.spark.sql.parquet.row.metadata", b"parquet.avro.schema"}


def write(file: BinaryIO, output: Output) -> None:
    table = output.table
    tables = _copied(table, output) if isinstance(table, ParquetTable) else _converted(output)
    groups = _row_groups(tables)
    group = next(groups)
    # Hashing values that never repeat would take most of the time, and save no space.
    columns = zip(group.column_names, group.columns, strict=True)
    repeating = [name for name, cells in columns if not _is_unique(cells)]
    writer = pq.ParquetWriter(file, group.schema, use_dictionary=repeating)
    with writer, ThreadPoolExecutor(1) as background:
        while group is not None:
            written = background.submit(writer.write_table, group)
            group = next(groups, None)  # It is made while the last one is written.
            written.result()


def _row_groups(tables: Iterator[Any]) -> Iterator[Any]:
    for first in tables:
        held, size = [first], first.nbytes
        while size < _GROUP_BYTES and (table := next(tables, None)) is not None:
            held.append(table)
            size += table.nbytes
        yield pa.concat_tables(held)


def _is_unique(cells: Any) -> bool:
    if cells.type not in (pa.float32(), pa.float64(), pa.int64(), pa.string(), pa.large_string()):
        return False
    first = cells[:_SAMPLE_ROWS].to_pylist()
    return len(set(first)) > 0.99 * len(first)


def _copied(table: ParquetTable, output: Output) -> Iterator[Any]:
    fields = [table.files.schema.field(index) for index in output.kept]
    fields += [pa.field(name, pa.from_numpy_dtype(v.dtype)) for name, v in output.added.items()]
    names = [field.name for field in fields]
    schema = pa.schema(fields, _metadata(table.files.schema, names, output.keep is None))
    with progress("writing", table.n_rows) as advance:
        for start, arrays in table.files.batches(output.kept):
            rows = slice(start, start + len(arrays[0]))
            added = (pa.array(values[rows]) for values in output.added.values())
            yield pa.Table.from_arrays([*arrays, *added], schema=schema)
            advance(len(arrays[0]))


def _metadata(schema: Any, names: Sequence[str], is_whole: bool) -> dict[bytes, bytes]:
    """What the input says about itself, as far as it holds for the output."""
    metadata = {
        key: value
        for key, value in (schema.metadata or {}).items()
        if is_whole and key not in _STALE_METADATA
    }
    if pandas := schema.pandas_metadata:
        index = pandas["index_columns"]
        pandas["index_columns"] = [i for i in index if not isinstance(i, str) or i in names]
        pandas["columns"] = [c for c in pandas["columns"] if c.get("field_name") in names]
        # pandas would try to read "cluster" as the number or the tuple that the other names are.
        if [level["pandas_type"] for level in pandas.get("column_indexes", ())] != ["unicode"]:
            pandas["column_indexes"] = []
        metadata[b"pandas"] = json.dumps(pandas).encode()
    return metadata


def _converted(output: Output) -> Iterator[Any]:
    table = output.table
    names = [*(table.full_header[i] or table.title(i) for i in output.kept), *output.added]
    for part in output.typed_parts():
        yield pa.Table.from_arrays(list(map(_to_arrow, part.columns)), names=names)


def _to_arrow(cells: Values) -> Any:
    if isinstance(cells, Cells):
        texts = joined([cells])
        buffers = pa.py_buffer(np.append(0, texts.ends)), pa.py_buffer(to_text(texts.data).encode())
        return pa.LargeStringArray.from_buffers(len(texts), *buffers).cast(pa.string())
    if cells.dtype != object:
        return pa.array(cells.astype(_stored_type(cells.dtype)))
    values = cells.tolist()
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or len(kinds) == 1:
        with contextlib.suppress(pa.ArrowException, OverflowError):  # Too large whole numbers
            return pa.array(values)
    return pa.array([None if cell is None else as_text(cell) for cell in values], pa.string())


def _stored_type(dtype: np.dtype[Any]) -> str:
    """Many programs cannot read float16, and Arrow has no longer floats than doubles."""
    if dtype.kind != "f":
        return dtype.name
    return "f4" if dtype.itemsize <= 4 else "f8"
