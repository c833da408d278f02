"""CSV or TSV from a table of another format."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any, BinaryIO

from bisectkm.cli._console import count, note, progress
from bisectkm.cli.tables.base import Labels, Table, optional_labels

# What a spreadsheet would run. Other text with these signs, such as @name, calls nothing.
_FORMULA = re.compile(r"\s*+(=.|[-+@].*(\w\(|\|))", re.DOTALL)


def write_new(
    file: BinaryIO, table: Table, name: str, labels: Labels, separator: str = ","
) -> None:
    formulas = 0

    def inert(cells: Sequence[Any]) -> Sequence[Any]:
        nonlocal formulas
        found = [i for i, cell in enumerate(cells) if type(cell) is str and _FORMULA.match(cell)]
        formulas += len(found)
        cells = list(cells)
        for index in found:
            cells[index] = "'" + cells[index]
        return cells

    def write(rows: Iterable[Sequence[Any]]) -> None:
        lines: list[str] = []
        # A cell with a lone CR is quoted only if CR is in the line end, so that is cut off later.
        csv.writer(SimpleNamespace(write=lines.append), delimiter=separator).writerows(rows)
        file.write("".join([line[:-2] + "\n" for line in lines]).encode())

    if table.header is not None:
        write([[*inert(table.full_header), name]])
    with progress("writing", table.n_rows) as advance:
        for part in table.parts(labels):
            columns = (inert(c.tolist()) if c.dtype == object else c.tolist() for c in part.columns)
            write(zip(*columns, optional_labels(part.labels), strict=True))
            advance(len(part.labels))
    if formulas:
        cells = count(formulas, "text cell")
        note(f"warning: {cells} got a leading ', or a spreadsheet would run such text as a formula")
