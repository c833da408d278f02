"""Putting a column into a copy of a workbook, of which every other byte stays as it was.

A workbook that openpyxl loads and saves loses its shapes, much of its charts, and the values of its
formulas. So the XML parser finds the places in the sheet, and the new cells are spliced in there.
"""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO
from xml.parsers import expat

from bisectkm._base.extras import needs_extra

with needs_extra("tables"):
    from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384  # Excel's own limits
_DIMENSION = re.compile(rb"""(dimension\s+ref=["'][A-Z]+\d+:)([A-Z]+)""")


@dataclass(slots=True)
class _Cell:
    start: int  # Offsets in the XML
    style: str | None
    is_filled: bool = False
    end: int = 0


@dataclass(slots=True)
class _Row:
    prefix: str  # Of its tags' namespace, with the colon
    cells: dict[int, _Cell] = field(default_factory=dict)  # Those beyond the table, by column
    end: int = 0  # The offset of its closing tag


class _Places:
    """Where a sheet's rows end, and what they have beyond the table's `width` columns."""

    def __init__(self, xml: bytes, width: int) -> None:
        self.rows: dict[int, _Row] = {}
        self.merged: list[tuple[int, int, int, int]] = []  # Left, top, right, bottom
        self._width, self._line, self._column = width, 0, 0
        self._has_more_rows = True
        self._row: _Row | None = None
        self._cell: _Cell | None = None
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._open, self._close
        self._parser.Parse(xml, True)

    def _open(self, tag: str, attributes: dict[str, str]) -> None:
        prefix, colon, name = tag.rpartition(":")
        if name == "c" and self._row:
            letters = attributes.get("r", "").rstrip("0123456789")
            self._column = column_index_from_string(letters) if letters else self._column + 1
            self._end_cell()
            if self._column > self._width:
                self._cell = _Cell(self._parser.CurrentByteIndex, attributes.get("s"))
                self._row.cells[self._column] = self._cell
        elif self._cell:
            self._cell.is_filled = True
        elif name == "row" and self._has_more_rows:
            self._line, self._column = int(float(attributes.get("r", self._line + 1))), 0
            self._row = self.rows[self._line] = _Row(prefix + colon)
        elif name == "mergeCell":
            self.merged.append(range_boundaries(attributes["ref"]))

    def _close(self, tag: str) -> None:
        if self._row and tag.endswith("row"):
            self._end_cell()
            self._row.end, self._row = self._parser.CurrentByteIndex, None
        elif tag.endswith("sheetData"):
            self._has_more_rows = False  # The anchor of a control has a tag "row" too.

    def _end_cell(self) -> None:
        if self._cell:
            self._cell.end, self._cell = self._parser.CurrentByteIndex, None

    def free_column(self, lines: Mapping[int, object]) -> int:
        """The first column beyond the table that is empty and not merged in all these rows."""
        cells = (item for line in lines for item in self.rows[line].cells.items())
        taken = {column for column, cell in cells if cell.is_filled}
        for left, top, right, bottom in self.merged:
            if right > self._width and any(line in lines for line in range(top, bottom + 1)):
                taken.update(range(left, right + 1))
        return min(set(range(self._width + 1, self._width + len(taken) + 2)) - taken)


def check_fits(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise ValueError(
            f"a sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns: write a .csv file"
        )


def copy_with_column(
    file: BinaryIO, book: bytes, sheet: str, width: int, entries: Mapping[int, int | str]
) -> None:
    """`sheet` is the path in the archive. `entries` are numbers or plain words, by row number."""
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(file, "w") as copy:
        for member in source.infolist():
            content = source.read(member)
            if member.filename == sheet:
                content = b"".join(_spliced(content, width, entries))
            copy.writestr(member, content, compresslevel=3)


def _spliced(xml: bytes, width: int, entries: Mapping[int, int | str]) -> Iterator[bytes]:
    if b"\0" in xml[:4]:
        raise ValueError("the sheet is not stored as UTF-8: write a .csv file")
    places = _Places(xml, width)
    column = places.free_column(entries)
    check_fits(max(entries, default=0), column)
    letters, done = get_column_letter(column), xml.index(b"sheetData")

    def widened(match: re.Match[bytes]) -> bytes:
        last = max(column, column_index_from_string(match[2].decode()))
        return match[1] + str(get_column_letter(last)).encode()

    yield _DIMENSION.sub(widened, xml[:done])
    for line, row in places.rows.items():
        if line in entries:
            blank = row.cells.get(column)  # It gives way, and hands on its style.
            start = next((cell.start for at, cell in row.cells.items() if at >= column), row.end)
            yield xml[done:start]
            yield _cell(
                row.prefix, f"{letters}{line}", entries[line], blank.style if blank else None
            )
            done = blank.end if blank else start
    yield xml[done:]


def _cell(prefix: str, place: str, value: int | str, style: str | None) -> bytes:
    attributes = f'r="{place}"' + (f' s="{int(style)}"' if style else "")
    if isinstance(value, str):
        attributes += ' t="inlineStr"'
        content = f"<{prefix}is><{prefix}t>{value}</{prefix}t></{prefix}is>"
    else:
        content = f"<{prefix}v>{value}</{prefix}v>"
    return f"<{prefix}c {attributes}>{content}</{prefix}c>".encode()
