"""Which format a file gets by the ending of its name."""

from __future__ import annotations

import importlib
import io
import os
from typing import Any, BinaryIO

from bisectkm.cli._console import quote
from bisectkm.cli._input import is_gzip
from bisectkm.cli.tables.output import Output

#: For each kind of table, the module that writes it. It is imported only when it is used.
_WRITERS = {
    "text": "new_text",
    "jsonl": "new_json_lines",
    "npy": "new_array",
    "parquet": "new_parquet",
    "xlsx": "new_workbook",
    "geojson": "new_geojson",
}
_TEXT = ".csv .tsv .txt .tab .asc .dat .data .labels .log .out .text .tmp .xyz"
_KINDS = {
    **dict.fromkeys(["", *_TEXT.split()], "text"),
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **{f".{kind}": kind for kind in ("npy", "xlsx", "geojson")},
}
_USUAL = ".csv, .tsv, .txt, .npy, .parquet, .xlsx, .geojson"


def ending_of(path: str) -> str:
    """Return the ending in lower case. A number, as in `run.2`, is none."""
    ending = os.path.splitext(path)[1].lower()
    return "" if ending[1:].isdecimal() else ending


def _inner_ending(path: str) -> str:
    return ending_of(path[:-3] if ending_of(path) == ".gz" else path)


def check_ending(path: str, source: str | None) -> None:
    """Fail now, not after the work, if `path` cannot be written from the input `source`."""
    ending = _inner_ending(path) if ending_of(source or "") == ".gz" else ending_of(path)
    if ending in _KINDS:
        _writer(_KINDS[ending])
    elif source is None or _inner_ending(source) != ending:
        raise ValueError(f"cannot write {ending}: use one of {_USUAL}")


def check_places(path: str | None, metric: str | None) -> None:
    if _inner_ending(path or "") == ".geojson" and metric != "haversine":
        raise ValueError("a .geojson file holds places: cluster them with --latlon LAT,LON")


def write_table(file: BinaryIO, output: Output, path: str | None, in_place: bool = False) -> None:
    """Write in the format that `path` asks for, and as text if there is no path.

    The input's own format is kept in place, and under an ending that only the input has.
    """
    ending, is_packed = _inner_ending(path or ""), ending_of(path or "") == ".gz"
    if path and in_place:  # A name such as a.parquet.gz often means compression inside the file.
        with open(path, "rb") as old:
            is_packed = is_gzip(old)
    is_own = in_place or ending not in _KINDS
    kind = output.table.kind if is_own else _KINDS[ending]
    options: dict[str, Any] = {}
    if kind == "xlsx":
        options["as_it_came"] = is_own
    elif not is_own and ending in (".tsv", ".tab"):
        options["separator"] = "\t"
    content = io.BytesIO()
    try:
        _writer(kind)(content if is_packed else file, output, **options)
    except UnicodeEncodeError as error:
        place = quote(error.object[max(0, error.start - 12) : error.end + 12])
        known = output.table.options.encoding or "UTF-8"
        raise ValueError(
            f"the input is not {known}, as in {place}: name its encoding with --encoding"
        ) from None
    if is_packed:
        import gzip

        file.write(gzip.compress(content.getbuffer(), 6, mtime=0))


def _writer(kind: str) -> Any:
    return importlib.import_module(f"bisectkm.cli.tables.{_WRITERS[kind]}").write
