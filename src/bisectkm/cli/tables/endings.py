"""Which format a file gets by the ending of its name."""

from __future__ import annotations

import functools
import importlib
import io
import os
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

from bisectkm.cli._console import quote
from bisectkm.cli.tables.output import Output

Writer = Callable[[BinaryIO, Output], None]


class Format(NamedTuple):
    module: str  # It has `write(file, output, **options)`, and is imported only when it is used.
    options: dict[str, Any] = {}  # noqa: RUF012 (it is never changed)

    def writer(self) -> Writer:
        module = importlib.import_module(f"bisectkm.cli.tables.{self.module}")
        return functools.partial(module.write, **self.options)


TEXT = Format("new_text")
ENDINGS = {
    ".csv": TEXT,
    ".tsv": Format("new_text", {"separator": "\t"}),
    ".txt": TEXT,
    ".npy": Format("new_array"),
    ".parquet": Format("new_parquet"),
    ".xlsx": Format("new_workbook"),
    ".geojson": Format("new_geojson"),
}
#: Other endings in use for those formats, which messages don't list.
_SYNONYMS = {
    ".csv": ["", ".asc", ".dat", ".data", ".labels", ".log", ".out", ".text", ".tmp", ".xyz"],
    ".tsv": [".tab"],
    ".parquet": [".parq", ".pq"],
}
#: The format that each kind of table came in.
_OWN_FORMATS = {
    "text": TEXT,
    "jsonl": Format("new_json_lines"),
    "npy": ENDINGS[".npy"],
    "parquet": ENDINGS[".parquet"],
    "xlsx": Format("new_workbook", {"as_it_came": True}),
}


def ending_of(path: str) -> str:
    """Return the ending in lower case. A number, as in `run.2`, is none."""
    ending = os.path.splitext(path)[1].lower()
    return "" if ending[1:].isdecimal() else ending


def check_ending(path: str, source: str | None) -> None:
    """Fail now, not after the work, if `path` cannot be written from the input `source`."""
    if ending_of(path) == ".gz" == ending_of(source or ""):
        path = path[:-3]
    if source and ending_of(source) == ".gz":
        source = source[:-3]
    if found := _format_of(path):
        found.writer()
    elif source is None or ending_of(source) != ending_of(path):
        raise ValueError(f"cannot write {ending_of(path)}: use one of {', '.join(ENDINGS)}")


def check_places(path: str | None, metric: str | None) -> None:
    if ending_of(path or "") == ".geojson" and metric != "haversine":
        raise ValueError("a .geojson file holds places: cluster them with --latlon LAT,LON")


def write_table(file: BinaryIO, output: Output, path: str | None, in_place: bool = False) -> None:
    """Write in the format that `path` asks for, and as text if there is no path.

    The input's own format is kept in place, and under an ending that only the input has.
    """
    if path and (_is_gzip(path) if in_place else ending_of(path) == ".gz"):
        import gzip

        content = io.BytesIO()
        _write(content, output, None if in_place else _format_of(path[:-3]))
        file.write(gzip.compress(content.getbuffer(), 6, mtime=0))
    else:
        _write(file, output, None if in_place else _format_of(path or ""))


def _is_gzip(path: str) -> bool:
    """Not by its ending: a name such as a.parquet.gz often means compression inside the file."""
    with open(path, "rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _write(file: BinaryIO, output: Output, found: Format | None) -> None:
    try:
        (found or _OWN_FORMATS[output.table.kind]).writer()(file, output)
    except UnicodeEncodeError as error:
        place = quote(error.object[max(0, error.start - 12) : error.end + 12])
        known = output.table.options.encoding or "UTF-8"
        raise ValueError(
            f"the input is not {known}, as in {place}: name its encoding with --encoding"
        ) from None


def _format_of(path: str) -> Format | None:
    ending = ending_of(path)
    usual = next((usual for usual, others in _SYNONYMS.items() if ending in others), ending)
    return ENDINGS.get(usual)
