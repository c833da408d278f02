"""The ranges of a sheet that must take in added columns: tables, filters and column settings.

A spreadsheet sorts only the cells inside a table or filter, so labels outside would change rows.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import quote
from bisectkm.cli.tables.workbook_parts import WorkbookParts

with needs_extra("tables"):
    from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries

MAX_ROWS = 1_048_576  # Excel's own limit
_COLUMN = re.compile(rb"<((?:\w+:)?col)\s([^>]*?)(?:/>|>\s*</\1>)")
_ATTRIBUTE = re.compile(rb"""([\w:]+)\s*=\s*["']([^"']*)["']""")


class Box(NamedTuple):
    left: int
    right: int
    lines: range

    @classmethod
    def of(cls, reference: str) -> Box:
        left, top, right, bottom = range_boundaries(reference)
        return cls(left or 1, right or 1, range(top or 1, (bottom or MAX_ROWS) + 1))


class SortedRanges:
    """A sheet's tables and filter. Those that hold the labelled `lines` are to be extended."""

    def __init__(self, parts: WorkbookParts, sheet: str, xml: bytes, lines: Collection[int]):
        self._parts, self._sheet = parts, sheet
        paths = parts.related(sheet, "table")
        self._tables = {path: ElementTree.fromstring(parts.read(path)) for path in paths}
        boxes = {path: Box.of(table.attrib["ref"]) for path, table in self._tables.items()}
        self.others = list(boxes.values())
        if found := _reference("autoFilter").search(xml, xml.rindex(b"sheetData")):
            boxes[sheet] = Box.of(found["reference"].decode())
        shares = {path: sum(line in box.lines for line in lines) for path, box in boxes.items()}
        main = max(boxes, key=lambda path: (shares[path], -boxes[path].left), default=None)
        #: The last column of the range that has most of the lines.
        self.right = boxes[main].right if main and shares[main] else None
        self._boxes = {p: box for p, box in boxes.items() if shares[p] and box.right == self.right}
        tables = {path: box for path, box in self._boxes.items() if path != sheet}
        self.others = [box for box in self.others if box not in tables.values()]
        self.table_lines = {line for box in tables.values() for line in box.lines}
        self.header_lines = [box.lines[0] for path, box in tables.items() if self._has_header(path)]

    def _has_header(self, path: str) -> bool:
        return self._tables[path].get("headerRowCount") != "0"

    def extended(
        self, xml: bytes, columns: range, names: Sequence[str], entries: Mapping[int, object]
    ) -> dict[str, bytes]:
        """Return the sheet's `xml` and the other parts that change to take in these columns."""
        changed = {self._sheet: xml}
        for path, box in self._boxes.items():
            if path == self._sheet:
                changed[path] = _sorting_widened(xml, xml.rindex(b"sheetData"), columns[-1])
                changed[self._parts.main] = self._filter_name_widened(box, columns[-1])
                continue
            table = self._tables[path]
            if columns[0] != box.right + 1:
                obstacle = "the cells to its right are in use"
            elif table.get("tableType", "worksheet") != "worksheet":
                obstacle = "a query fills it"
            elif self._has_header(path) and entries[box.lines[0]] != tuple(names):
                obstacle = "its header was read as data"
            else:
                changed[path] = _table_extended(self._parts.read(path), table, columns, names)
                continue
            raise ValueError(
                f"the Excel table {quote(table.get('displayName', ''))} cannot take the labels, as "
                f"{obstacle}: write a .csv file, or a new workbook with --keep"
            )
        return changed

    def _filter_name_widened(self, box: Box, last: int) -> bytes:
        """The workbook repeats a filter's range under a hidden name, by the sheet's position."""
        xml = self._parts.read(self._parts.main)
        position = self._parts.sheet_position(self._sheet)
        name = (
            rb"""(?P<start><(?:\w+:)?definedName\b(?=[^>]*_FilterDatabase)"""
            rb"""(?=[^>]*localSheetId=["']%d["'])[^<]*:\$?)(?P<right>[A-Z]+)(?=[$\d]*<)"""
            % position
        )
        return re.sub(name, lambda match: match["start"] + _letters(max(last, box.right)), xml)


def _table_extended(
    xml: bytes, table: ElementTree.Element, columns: range, names: Sequence[str]
) -> bytes:
    ids = [int(column.attrib["id"]) for column in table.iterfind("{*}tableColumns/{*}tableColumn")]
    count = rb"""(tableColumns\s+count=["'])\d+"""
    xml = re.sub(count, rb"\g<1>%d" % (len(ids) + len(names)), xml)
    new = "".join(
        rf'<\g<1>tableColumn id="{number}" name="{name}"/>'
        for number, name in enumerate(names, max(ids) + 1)
    )
    xml = re.sub(rb"</((?:\w+:)?)tableColumns>", new.encode() + rb"\g<0>", xml)
    return _sorting_widened(widened(xml, "table", columns[-1]), 0, columns[-1])


def _sorting_widened(xml: bytes, start: int, last: int) -> bytes:
    return xml[:start] + widened(widened(xml[start:], "autoFilter", last), "sortState", last)


def _reference(tag: str) -> re.Pattern[bytes]:
    start = rf"""(?P<start><(?:\w+:)?{tag}\s(?:[^>]*\s)?ref=["'])"""
    return re.compile(rf"{start}(?P<reference>[$A-Z\d:]+)".encode())


def widened(xml: bytes, tag: str, last: int) -> bytes:
    """Let the range of the first element with this tag reach the column `last`."""

    def replace(match: re.Match[bytes]) -> bytes:
        corners = match["reference"].replace(b"$", b"").split(b":")
        letters = corners[-1].rstrip(b"0123456789")
        if not letters or column_index_from_string(letters.decode()) >= last:
            return match[0]
        return match["start"] + corners[0] + b":" + _letters(last) + corners[-1][len(letters) :]

    return _reference(tag).sub(replace, xml, 1)


def unhidden(xml: bytes, columns: range) -> bytes:
    """Take these columns out of the settings that hide them, which often cover many others."""

    def replace(match: re.Match[bytes]) -> bytes:
        settings = dict(_ATTRIBUTE.findall(match[2]))
        first, last = int(settings.pop(b"min")), int(settings.pop(b"max"))
        is_hidden = settings.get(b"hidden") in (b"1", b"true") or not float(
            settings.get(b"width", 1)
        )
        if not is_hidden or first > columns[-1] or last < columns[0]:
            return match[0]
        rest = b"".join(b' %s="%s"' % pair for pair in settings.items())
        spans = [
            (first, columns[0] - 1, rest),
            (max(first, columns[0]), min(last, columns[-1]), b' width="10" customWidth="1"'),
            (columns[-1] + 1, last, rest),
        ]
        element = b"<" + match[1] + b' min="%d" max="%d"%s/>'
        return b"".join(element % span for span in spans if span[0] <= span[1])

    end = xml.index(b"sheetData")
    return _COLUMN.sub(replace, xml[:end]) + xml[end:]


def _letters(column: int) -> bytes:
    return str(get_column_letter(column)).encode()
