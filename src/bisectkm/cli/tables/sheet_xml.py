"""Putting columns into a sheet. The XML parser finds the places, and the cells are spliced in."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from xml.parsers import expat

from bisectkm._base.extras import needs_extra
from bisectkm.cli.tables.sheet_ranges import MAX_ROWS, Box, SortedRanges, unhidden, widened
from bisectkm.cli.tables.workbook_parts import WorkbookParts

with needs_extra("tables"):
    from openpyxl.utils import column_index_from_string, get_column_letter

Entries = Mapping[int, Sequence[float | str | None]]  # Numbers or plain words, by row number

MAX_COLUMNS = 16_384  # Excel's own limit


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
        self.merged: list[Box] = []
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
            self.merged.append(Box.of(attributes["ref"]))

    def _close(self, tag: str) -> None:
        if self._row and tag.endswith("row"):
            self._end_cell()
            self._row.end, self._row = self._parser.CurrentByteIndex, None
        elif tag.endswith("sheetData"):
            self._has_more_rows = False  # The anchor of a control has a tag "row" too.

    def _end_cell(self) -> None:
        if self._cell:
            self._cell.end, self._cell = self._parser.CurrentByteIndex, None

    def free_columns(self, lines: Collection[int], count: int, others: Iterable[Box]) -> range:
        """The first columns beyond the table that are free in all these rows.

        They are empty, and neither merged nor part of the `others`.
        """
        rows = (self.rows[line] for line in lines if line in self.rows)
        taken = {column for row in rows for column, cell in row.cells.items() if cell.is_filled}
        for box in (*self.merged, *others):
            if box.right > self._width and any(line in lines for line in box.lines):
                taken.update(range(box.left, box.right + 1))
        runs = (range(first, first + count) for first in itertools.count(self._width + 1))
        return next(filter(taken.isdisjoint, runs))


def check_fits(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise ValueError(
            f"a sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns: write a .csv file"
        )


def with_columns(
    parts: WorkbookParts, sheet: str, width: int, names: Sequence[str], entries: Entries
) -> dict[str, bytes]:
    """Return the parts that change when columns are added to the `width` that a sheet has."""
    xml = parts.read(sheet)
    if b"\0" in xml[:4]:
        raise ValueError("the sheet is not stored as UTF-8: write a .csv file")
    ranges = SortedRanges(parts, sheet, xml, entries)
    entries = {**dict.fromkeys(ranges.header_lines, tuple(names)), **entries}
    places = _Places(xml, min(width, ranges.right or width))
    columns = places.free_columns({*entries, *ranges.table_lines}, len(names), ranges.others)
    check_fits(max(entries, default=0), columns[-1])
    # A blank cell hands on its style, unless that would show a label as a date or an amount.
    general = {str(style) for style, number in enumerate(parts.number_formats()) if number == 0}
    xml = b"".join(_spliced(xml, places, columns, entries, general))
    xml = unhidden(widened(xml, "dimension", columns[-1]), columns)
    return ranges.extended(xml, columns, names, entries)


def _spliced(
    xml: bytes, places: _Places, columns: range, entries: Entries, styles: Collection[str]
) -> Iterator[bytes]:
    done, letters = 0, list(map(get_column_letter, columns))
    for line, row in places.rows.items():
        for column, letter, value in zip(columns, letters, entries.get(line, ()), strict=False):
            if value is None:
                continue
            blank = row.cells.get(column)
            start = next((cell.start for at, cell in row.cells.items() if at >= column), row.end)
            yield xml[done:start]
            style = blank.style if blank and blank.style in styles else None
            yield _cell(row.prefix, f"{letter}{line}", value, style)
            done = blank.end if blank else start
    yield xml[done:]


def _cell(prefix: str, place: str, value: float | str, style: str | None) -> bytes:
    attributes = f'r="{place}" s="{style}"' if style else f'r="{place}"'
    if isinstance(value, str):
        attributes += ' t="inlineStr"'
        content = f"<{prefix}is><{prefix}t>{value}</{prefix}t></{prefix}is>"
    else:
        content = f"<{prefix}v>{value}</{prefix}v>"
    return f"<{prefix}c {attributes}>{content}</{prefix}c>".encode()
