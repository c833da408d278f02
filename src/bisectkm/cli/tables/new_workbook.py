"""A new workbook from a table of another format, through openpyxl."""

from __future__ import annotations

import datetime
import math
from typing import Any, BinaryIO

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import progress, quote
from bisectkm.cli.tables.base import Labels, Table, optional_labels
from bisectkm.cli.tables.sheet_xml import check_fits
from bisectkm.cli.tables.spelling import Spelling

with needs_extra("tables"):
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

MAX_CHARACTERS = 32_767  # Excel's own limit
_NATIVE = (bool, datetime.date, datetime.time, datetime.timedelta)


def write_new(file: BinaryIO, table: Table, name: str, labels: Labels) -> None:
    check_fits(table.n_rows + (table.header is not None), len(table.names) + 1)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("clusters")
    spellings = table.spellings if table.kind == "text" else [None] * len(table.names)
    try:
        if table.header is not None:
            sheet.append([_new_cell(sheet, text, None) for text in [*table.full_header, name]])
        with progress("writing", table.n_rows) as advance:
            for part in table.parts(labels):
                rows = zip(*(column.tolist() for column in part.columns), strict=True)
                for values, label in zip(rows, optional_labels(part.labels), strict=True):
                    pairs = zip(values, spellings, strict=True)
                    sheet.append([*(_new_cell(sheet, *pair) for pair in pairs), label])
                    advance(1)
    finally:
        book.save(file)  # Also what closes the sheet and removes its scratch file.


def _new_cell(sheet: Any, value: Any, spelling: Spelling | None) -> Any:
    """With a spelling, the value is a cell of a text file, which may spell a number."""
    cell = WriteOnlyCell(sheet)
    if spelling:
        decimals = len(value.partition(spelling.decimal)[2]) * value.endswith("0")
        value = spelling.typed(value)
        if decimals and type(value) is float:
            cell.number_format = "0." + "0" * decimals
    if value is None or (isinstance(value, _NATIVE) and not getattr(value, "tzinfo", None)):
        cell.value = value
    elif abs(value) < 1e15 if type(value) is int else type(value) is float and math.isfinite(value):
        cell.value = repr(value)  # openpyxl would round the number itself to 16 digits.
        cell.data_type = "n"
    else:
        text = str(value)
        if len(text) > MAX_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise ValueError(f"a workbook cannot hold the cell {quote(text)}: write a .csv file")
        text.encode()  # Undecoded bytes fail here.
        cell.value = text
        cell.data_type = "s"  # Never a formula or an error, whatever it starts with.
    return cell
