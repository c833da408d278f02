"""Writing CSV or TSV."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any, BinaryIO

from bisectkm.cli._console import count, note
from bisectkm.cli.tables.base import NO_LABEL
from bisectkm.cli.tables.output import Output
from bisectkm.cli.tables.text import TextTable

# What a spreadsheet would run. Other text with these signs, such as @name, calls nothing.
_FORMULA = re.compile(r"\s*+(=.|[-+@].*(\w\(|\|))", re.DOTALL)


def write(file: BinaryIO, output: Output, separator: str = ",") -> None:
    """Text keeps its own form. `separator` is for a table of another format."""
    if isinstance(output.table, TextTable) and output.keep is None and len(output.added) == 1:
        [(name, labels)] = output.added.items()
        output.table.write(file, name, labels.filled(NO_LABEL))
    else:
        _convert(file, output, separator)


def _convert(file: BinaryIO, output: Output, separator: str) -> None:
    formulas = 0

    def inert(cells: list[Any]) -> list[Any]:
        nonlocal formulas
        found = [i for i, cell in enumerate(cells) if type(cell) is str and _FORMULA.match(cell)]
        formulas += len(found)
        for index in found:
            cells[index] = "'" + cells[index]
        return cells

    def write_rows(rows: Iterable[Sequence[Any]]) -> None:
        lines: list[str] = []
        # A cell with a lone CR is quoted only if CR is in the line end, so that is cut off later.
        csv.writer(SimpleNamespace(write=lines.append), delimiter=separator).writerows(rows)
        file.write("".join([line[:-2] + "\n" for line in lines]).encode())

    if output.header is not None:
        write_rows([inert(output.header)])
    for part in output.parts():
        columns = (inert(c.tolist()) if c.dtype == object else c.tolist() for c in part)
        write_rows(zip(*columns, strict=True))
    if formulas:
        cells = count(formulas, "text cell")
        note(f"warning: {cells} got a leading ', or a spreadsheet would run such text as a formula")
