"""Choosing a reader by a file's content."""

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from bisectkm.cli._input import STDIN, first_bytes, measure, open_bytes, open_text, unpacked
from bisectkm.cli.tables.arrays import ArrayTable
from bisectkm.cli.tables.base import ReadOptions, Table
from bisectkm.cli.tables.foreign import refuse_binary, refuse_other_text
from bisectkm.cli.tables.shards import Shard, typed_kind
from bisectkm.cli.tables.text import TextTable

_START = 4096  # So many bytes tell the format.
# A whole array of plain values or a whole object, and then the start of another
_JSON_LINES = re.compile(r"""\s*(\{\s*".*\}|\[\s*[-\d"n].*\])[ \t\r]*\n\s*[\[{]""")


@contextlib.contextmanager
def open_table(path: str, options: ReadOptions, may_map: bool = True) -> Iterator[Table]:
    """Yield a table, to be read within the block. It can still be written afterwards."""
    with open_bytes(path) as file:
        yield _choose_reader(
            unpacked(file), "the input" if path == STDIN else path, options, may_map
        )


def typed_table(
    kind: str, shards: Sequence[Shard], options: ReadOptions, may_map: bool = True
) -> Table:
    if kind == "npy":
        return ArrayTable(shards, options, may_map)
    from bisectkm.cli.tables.parquet import ParquetTable

    return ParquetTable(shards, options)


def _choose_reader(file: BinaryIO, name: str, options: ReadOptions, may_map: bool) -> Table:
    start = first_bytes(file, _START)
    if kind := typed_kind(start[:100]):
        shard = Shard(name, file if isinstance(file, io.BytesIO) else None)
        return typed_table(kind, [shard], options, may_map)
    size = measure(file)
    if start.startswith(b"PK\x03\x04"):
        from bisectkm.cli.tables.workbook import WorkbookTable

        return WorkbookTable(file.read(), options)
    stream = open_text(file, options.encoding)
    text = start.decode(stream.encoding, "replace")
    refuse_binary(start, text)
    if text.lstrip().startswith(("{", "[")):
        lines = stream.readline() + stream.read(_START)
        stream.seek(0)
        if _JSON_LINES.match(lines):
            from bisectkm.cli.tables.json_lines import JsonLinesTable

            return JsonLinesTable(stream, options)
    refuse_other_text(text)
    return TextTable(stream, size, options)
