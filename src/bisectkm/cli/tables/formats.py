"""Choosing a reader by a file's content, and a writer by a file's name."""

from __future__ import annotations

import contextlib
import csv
import importlib
import io
import itertools
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from bisectkm.cli._console import progress, quote
from bisectkm.cli._input import first_bytes, measure, open_bytes, open_text
from bisectkm.cli.tables.arrays import ArrayTable, write_array
from bisectkm.cli.tables.base import Labels, ReadOptions, Table, as_text
from bisectkm.cli.tables.spelling import Spelling
from bisectkm.cli.tables.text import TextTable

_FOREIGN_STARTS = {
    b"\x1f\x8b": "compressed: unpack it first, or pipe it in from zcat",
    b"\xd0\xcf\x11\xe0": "an old .xls or a locked workbook: save it as .xlsx or CSV",
    b"%PDF-": "a PDF document, not a table",
}
_KINDS = {".npy": "npy", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"}
_MODULES = {"parquet": "parquet", "xlsx": "workbook"}
_FOREIGN_SUFFIXES = (".xls", ".xlsm", ".ods", ".npz", ".json", ".feather", ".gz", ".zip")
_ROWS_AT_ONCE = 1 << 10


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
    if kind in _MODULES:
        importlib.import_module(f"{__package__}.{_MODULES[kind]}")
    return kind


def write_table(file: BinaryIO, path: str | None, table: Table, name: str, labels: Labels) -> None:
    """Write the labelled table in the format that `path` asks for; as text if there is none."""
    kind = output_kind(path)
    try:
        if kind == table.kind:
            table.write(file, name, labels)
        elif kind == "xlsx":
            from bisectkm.cli.tables.workbook import write_workbook

            write_workbook(file, table, name, labels)
        elif kind == "parquet":
            from bisectkm.cli.tables.parquet import write_parquet

            names = [cell or table.title(i) for i, cell in enumerate(table.full_header)]
            write_parquet(file, [*names, name], table.labelled_rows(labels))
        elif kind == "npy":
            _write_npy(file, table, labels)
        else:
            separator = "\t" if (path or "").lower().endswith(".tsv") else ","
            _write_text(file, table, name, labels, separator)
    except UnicodeEncodeError:
        raise ValueError("the input is not UTF-8: name its encoding with --encoding") from None


def _write_text(file: BinaryIO, table: Table, name: str, labels: Labels, separator: str) -> None:
    header = [] if table.header is None else [[*table.full_header, name]]
    rows = itertools.chain(header, table.labelled_rows(labels))
    with progress("writing", table.n_rows) as advance:
        while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            text = io.StringIO()
            csv.writer(text, delimiter=separator, lineterminator="\n").writerows(batch)
            file.write(text.getvalue().encode())
            advance(len(batch))


def _write_npy(file: BinaryIO, table: Table, labels: Labels) -> None:
    cells = itertools.chain.from_iterable(table.labelled_rows(labels))
    array = np.fromiter(map(_plain_number, cells), np.float64).reshape(-1, len(table.names) + 1)
    write_array(file, array[:, :-1], np.nan_to_num(array[:, -1], nan=-1).astype(np.int32))


def _plain_number(cell: Any) -> float:
    text = as_text(cell)
    value = Spelling(unsettled=",").read(text)
    if value is None or (abs(value) >= 2**53 and text.strip().lstrip("-").isdecimal()):
        raise ValueError(f"a .npy file cannot hold the cell {quote(text)}: write a .csv file")
    return value
