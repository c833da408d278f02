"""A workbook as an archive of XML parts: what openpyxl does not read of them, and a changed copy.

A workbook that openpyxl loads and saves loses its shapes, much of its charts, and the values of its
formulas. So a copy is made part by part, and every byte that need not change stays as it was.
"""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
from collections.abc import Mapping
from typing import BinaryIO
from xml.etree import ElementTree

from bisectkm._base.extras import needs_extra

with needs_extra("tables"):
    from openpyxl.cell.text import Text
    from openpyxl.utils.escape import unescape
    from openpyxl.xml.constants import ARC_CONTENT_TYPES, REL_NS, XLSM, XLSX, XLTM, XLTX

MAX_UNPACKED = 2 << 30
_OTHER_ARCHIVES = {
    "xl/workbook.bin": "a binary .xlsb workbook: save it as .xlsx or CSV",
    "content.xml": "an OpenDocument file: save it as .xlsx or CSV",
}


class WorkbookParts:
    def __init__(self, data: bytes) -> None:
        self._archive = archive = zipfile.ZipFile(io.BytesIO(data))
        self._names = set(archive.namelist())
        for name, what in _OTHER_ARCHIVES.items():
            if name in self._names:
                raise ValueError(f"the input is {what}")
        if ARC_CONTENT_TYPES not in self._names:
            raise ValueError("the input is a zip archive, not a workbook: unpack it first")
        if sum(part.file_size for part in archive.filelist) > MAX_UNPACKED:
            raise ValueError(f"the workbook unpacks to over the limit of {MAX_UNPACKED >> 30} GiB")
        self.main = next(iter(self.related("", "officeDocument")), "xl/workbook.xml")
        if b"//purl.oclc.org/ooxml/spreadsheetml/" in self.read(self.main):
            raise ValueError(
                "the workbook is in the Strict Open XML format: "
                "save it as an ordinary Excel workbook or as CSV"
            )

    def read(self, name: str) -> bytes:
        return self._archive.read(name)

    def related(self, name: str, kind: str) -> list[str]:
        """The parts of one kind that a part refers to."""
        return list(self._relations(name, kind).values())

    def _relations(self, name: str, kind: str) -> dict[str, str]:
        folder, base = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{base}.rels")
        if listing not in self._names:
            return {}
        found = {}
        for relation in ElementTree.fromstring(self.read(listing)):
            target = posixpath.join("/", folder, relation.get("Target", ""))
            path = posixpath.normpath(target).lstrip("/")
            if relation.get("Type", "").endswith(f"/{kind}") and path in self._names:
                found[relation.get("Id", "")] = path
        return found

    def sheet_position(self, name: str) -> int:
        paths = self._relations(self.main, "worksheet")
        sheets = ElementTree.fromstring(self.read(self.main)).iterfind("{*}sheets/{*}sheet")
        return [paths.get(sheet.get(f"{{{REL_NS}}}id", "")) for sheet in sheets].index(name)

    def number_formats(self) -> list[int]:
        """For each cell style, the id of its number format. That of "General" is 0."""
        roots = (ElementTree.fromstring(self.read(p)) for p in self.related(self.main, "styles"))
        styles = (style for root in roots for style in root.iterfind("{*}cellXfs/{*}xf"))
        return [int(style.get("numFmtId", 0)) for style in styles]

    def escaped_strings(self) -> list[str] | None:
        """The shared strings as they are stored, if openpyxl's reading of them cannot be decoded.

        It drops "x005F_", and so takes away the sign that a following "x000D_" is plain text.
        """
        for xml in map(self.read, self.related(self.main, "sharedStrings")):
            if b"x005F_" in xml:
                items = ElementTree.fromstring(xml).iterfind("{*}si")
                return [Text.from_tree(item).content for item in items]
        return None

    def as_plain_workbook(self) -> dict[str, bytes]:
        """The changes that let a template or an .xlsm file open under the ending .xlsx."""
        if self.related(self.main, "vbaProject") or self.related(self.main, "xlMacrosheet"):
            raise ValueError("an .xlsx file cannot hold the macros: keep the input's ending")
        others = "|".join(map(re.escape, (XLSM, XLTM, XLTX))).encode()
        return {ARC_CONTENT_TYPES: re.sub(others, XLSX.encode(), self.read(ARC_CONTENT_TYPES))}

    def write_copy(self, file: BinaryIO, changed: Mapping[str, bytes]) -> None:
        with zipfile.ZipFile(file, "w") as copy:
            for member in self._archive.infolist():
                content = changed.get(member.filename) or self._archive.read(member)
                entry = zipfile.ZipInfo(member.filename, member.date_time)
                copy.writestr(entry, content, member.compress_type, compresslevel=3)


def decoded(text: str) -> str:
    """Decode the escapes of a cell's text, such as _x000D_. They count in UTF-16."""
    units: bytes = unescape(text).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")
