"""Choosing a reader by a file's content, and a writer by a file's name."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from bisectkm.cli._input import first_bytes, measure, open_bytes, open_text
from bisectkm.cli.tables.arrays import ArrayTable
from bisectkm.cli.tables.base import Labels, ReadOptions, Table
from bisectkm.cli.tables.text import TextTable

_FOREIGN_STARTS = {
    b"\x1f\x8b": "compressed: unpack it first, or pipe it in from zcat",
    b"\xd0\xcf\x11\xe0": "an old .xls or a locked workbook: save it as .xlsx or CSV",
    b"%PDF-": "a PDF document, not a table",
}
_KINDS = {".npy": "npy", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"}
_WRITERS = {"text": "new_text", "npy": "arrays", "parquet": "parquet", "xlsx": "new_workbook"}
_FOREIGN_SUFFIXES = (".xls", ".xlsm", ".ods", ".npz", ".json", ".feather", ".gz", ".zip")


@contextlib.contextmanager
def open_table(path: str, options: ReadOptions) -> Iterator[Table]:
    """Yield a table, to be read within the block. It can still be written afterwards."""
    with open_bytes(path) as file:
        yield _choose_reader(file, path, options)


def _choose_reader(file: BinaryIO, path: str, options: ReadOptions) -> Table:
    start = first_bytes(file, 100)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return ArrayTable(file if isinstance(file, io.BytesIO) else path, options)
    for signature, what in _FOREIGN_STARTS.items():
        if start.startswith(signature):
            raise ValueError(f"the input is {what}")
    size = measure(file)
    if start.startswith(b"PAR1") and b"\0" in start:  # Text may start with a column PAR1.
        from bisectkm.cli.tables.parquet import ParquetTable

        return ParquetTable(file.read(), options)
    if start.startswith(b"PK\x03\x04"):
        from bisectkm.cli.tables.workbook import WorkbookTable

        return WorkbookTable(file.read(), options)
    return TextTable(open_text(file, options.encoding), size, options)


def output_kind(path: str | None) -> str:
    """Return the format for an output file. Fails now, not after the work, if it can't be had."""
    suffix = os.path.splitext(path or "")[1].lower()
    if suffix in _FOREIGN_SUFFIXES:
        raise ValueError(f"cannot write {suffix}: use .csv, .tsv, .txt, .npy, .parquet or .xlsx")
    kind = _KINDS.get(suffix, "text")
    _writer(kind)
    return kind


def _writer(kind: str) -> Callable[..., None]:
    """What writes a table of another format as this one. Its library is imported only now."""
    write: Callable[..., None] = importlib.import_module(
        f".{_WRITERS[kind]}", __package__
    ).write_new
    return write


def write_table(file: BinaryIO, path: str | None, table: Table, name: str, labels: Labels) -> None:
    """Write the labelled table in the format that `path` asks for; as text if there is none."""
    kind = output_kind(path)
    options = {"separator": "\t"} if (path or "").lower().endswith(".tsv") else {}
    try:
        if kind == table.kind:
            table.write(file, name, labels)
        else:
            _writer(kind)(file, table, name, labels, **options)
    except UnicodeEncodeError:
        raise ValueError("the input is not UTF-8: name its encoding with --encoding") from None
