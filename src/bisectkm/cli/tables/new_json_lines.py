"""Writing JSON Lines."""

from __future__ import annotations

import json
from typing import BinaryIO

from bisectkm.cli.tables.joined import JoinedTable
from bisectkm.cli.tables.json_lines import JsonLinesTable
from bisectkm.cli.tables.output import Output


def write(file: BinaryIO, output: Output) -> None:
    """Write a table that came as JSON Lines: each line as it was, with the added values last."""
    tables = output.table.tables if isinstance(output.table, JoinedTable) else [output.table]
    texts = [text for t in tables if isinstance(t, JsonLinesTable) for text in t.texts.values()]
    if not texts or output.keep is not None:
        raise ValueError(
            "only a whole file of JSON Lines can be written as such: write a .csv file"
        )
    rows = zip(*(values.tolist() for values in output.added.values()), strict=True)
    for text, values in zip(texts, rows, strict=True):
        body, end = text.rstrip()[:-1], text.rstrip()[-1]
        added = json.dumps(dict(zip(output.added, values, strict=True)) if end == "}" else values)
        comma = ", " if body.strip()[1:] else ""
        newline = "\r\n" if text.endswith("\r\n") else "\n"
        file.write((body + comma + added[1:] + newline).encode(errors="surrogateescape"))
