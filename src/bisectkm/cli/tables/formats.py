"""Choosing a reader by a file's content."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from bisectkm.cli._input import STDIN, first_bytes, measure, open_bytes, open_text
from bisectkm.cli.tables.arrays import ArrayTable
from bisectkm.cli.tables.base import ReadOptions, Table
from bisectkm.cli.tables.shards import Shard, typed_kind
from bisectkm.cli.tables.text import TextTable

_FOREIGN_STARTS = {
    b"\x1f\x8b": "compressed: unpack it first, or pipe it in from zcat",
    b"\xd0\xcf\x11\xe0": "an old .xls or a locked workbook: save it as .xlsx or CSV",
    b"%PDF-": "a PDF document, not a table",
}


@contextlib.contextmanager
def open_table(path: str, options: ReadOptions, may_map: bool = True) -> Iterator[Table]:
    """Yield a table, to be read within the block. It can still be written afterwards."""
    with open_bytes(path) as file:
        yield _choose_reader(file, "the input" if path == STDIN else path, options, may_map)


def typed_table(
    kind: str, shards: Sequence[Shard], options: ReadOptions, may_map: bool = True
) -> Table:
    if kind == "npy":
        return ArrayTable(shards, options, may_map)
    from bisectkm.cli.tables.parquet import ParquetTable

    return ParquetTable(shards, options)


def _choose_reader(file: BinaryIO, name: str, options: ReadOptions, may_map: bool) -> Table:
    start = first_bytes(file, 100)
    if kind := typed_kind(start):
        shard = Shard(name, file if isinstance(file, io.BytesIO) else None)
        return typed_table(kind, [shard], options, may_map)
    for signature, what in _FOREIGN_STARTS.items():
        if start.startswith(signature):
            raise ValueError(f"the input is {what}")
    size = measure(file)
    if start.startswith(b"PK\x03\x04"):
        from bisectkm.cli.tables.workbook import WorkbookTable

        return WorkbookTable(file.read(), options)
    return TextTable(open_text(file, options.encoding), size, options)
