"""Writing JSON Lines, and the members of any JSON object."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from bisectkm.cli.tables.base import Values
from bisectkm.cli.tables.cells import Cells, joined, to_text
from bisectkm.cli.tables.joined import files_of
from bisectkm.cli.tables.json_lines import JsonLinesTable
from bisectkm.cli.tables.output import Output

_NEED_ESCAPES = ['"', "\\", *map(chr, range(32))]
_encode = json.JSONEncoder(ensure_ascii=False).encode


def write(file: BinaryIO, output: Output) -> None:
    """Write a table that came as JSON Lines. A whole line stays as it was, with more values."""
    tables = [table for table in files_of(output.table) if isinstance(table, JsonLinesTable)]
    if not tables:
        raise ValueError("only JSON Lines can be written as such: write a .csv file")
    texts = [text for table in tables for text in table.texts]
    for columns, rows in Output(output.table, output.added, output.keep or []).parts():
        if output.keep is None:
            named, plain = (joined(members(n, columns)).tolist() for n in ([*output.added], None))
            lines = "".join(map(_extended, texts[rows[0] : rows[-1] + 1], named, plain))
        else:
            start, end = ("[", "]\n") if output.header is None else ("{", "}\n")
            lines = to_text(joined([start, *members(output.header, columns), end]).data)
        file.write(lines.encode(errors="surrogateescape"))


def _extended(line: str, named: str, plain: str) -> str:
    text = line.rstrip()
    comma = "" if text[:-1].strip() in "{[" else ", "
    end = "\r\n" if line.endswith("\r\n") else "\n"
    return f"{text[:-1]}{comma}{named if text[-1] == '}' else plain}{text[-1]}{end}"


def members(names: Sequence[str] | None, columns: Sequence[Values]) -> list[Cells | str]:
    """The pieces of each row between its braces; or without names, between its brackets."""
    pieces: list[Cells | str] = []
    for place, values in enumerate(columns):
        key = "" if names is None else f"{_encode(names[place])}: "
        pieces += [f", {key}" if place else key, _as_json(values)]
    return pieces


def _as_json(values: Values) -> Cells:
    if isinstance(values, Cells):
        escaped = values.changed(values.containing(_NEED_ESCAPES), lambda t: _encode(t)[1:-1])
        return joined(['"', escaped, '"'])
    if values.dtype.kind in "iuf" and not np.isinf(values).any():
        return Cells.spelled(np.ma.masked_invalid(values), blank="null")
    return Cells.of([_encode(_plain(value)) for value in values.tolist()])


def _plain(value: Any) -> Any:
    """A value that JSON can hold."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
