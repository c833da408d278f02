"""Writing a workbook: a copy of the input if that is one, else a new one through openpyxl."""

from __future__ import annotations

import datetime
import decimal
import math
import re
from typing import Any, BinaryIO

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import quote
from bisectkm.cli.tables.output import Output
from bisectkm.cli.tables.sheet_xml import check_fits
from bisectkm.cli.tables.spelling import Spelling
from bisectkm.cli.tables.workbook import WorkbookTable

with needs_extra("tables"):
    import openpyxl
    from openpyxl.cell.cell import WriteOnlyCell

MAX_CHARACTERS = 32_767  # Excel's own limit
_DIGITS = 15  # The most that a spreadsheet shows of a number
_FIRST_YEAR = 1900
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A spreadsheet reads _x000D_ as a carriage return, which XML by itself does not keep.
_NEEDS_ESCAPE = re.compile("\r|_(?=x[0-9A-Fa-f]{4}_)")


def write(file: BinaryIO, output: Output, as_it_came: bool = False) -> None:
    """With `as_it_came`, a template or a workbook with macros stays one."""
    table = output.table
    if isinstance(table, WorkbookTable) and output.keep is None:
        table.write_copy(file, output.added, as_it_came)
        return
    if as_it_came:
        raise ValueError("--keep makes a new workbook: write it to another file, ending in .xlsx")
    header = output.header
    check_fits(table.n_rows + (header is not None), len(output.kept) + len(output.added))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("clusters")
    spellings = [spelling if table.kind == "text" else None for spelling in output.spellings]
    try:
        if header is not None:
            sheet.append([_new_cell(sheet, text, None) for text in header])
        for part in output.parts():
            for values in zip(*(column.tolist() for column in part), strict=True):
                pairs = zip(values, spellings, strict=True)
                sheet.append([_new_cell(sheet, *pair) for pair in pairs])
    finally:
        book.save(file)  # Also what closes the sheet and removes its scratch file.


def _new_cell(sheet: Any, value: Any, spelling: Spelling | None) -> Any:
    """With a spelling, a string is a cell of a text file, which may spell a number."""
    cell, decimals = WriteOnlyCell(sheet), 0
    if spelling and isinstance(value, str):
        if value.endswith("0"):
            decimals = len(value.partition(spelling.decimal)[2])
        value = spelling.typed(value)
    elif isinstance(value, decimal.Decimal) and value == decimal.Decimal(f"{value:.{_DIGITS}g}"):
        decimals = -int(value.as_tuple().exponent)
        value = float(value) if decimals > 0 else int(value)
    if _is_number(value):
        cell.value = repr(value)  # openpyxl would round the number itself to 16 digits.
        cell.data_type = "n"
        if decimals > 0 and type(value) is float:
            cell.number_format = "0." + "0" * min(decimals, 30)
    elif isinstance(value, datetime.date) and value.year >= _FIRST_YEAR:
        cell.value = value
        if isinstance(value, datetime.datetime) and value.tzinfo:  # A cell has no time zone.
            cell.value = value.replace(tzinfo=None)
            cell.number_format = f'yyyy-mm-dd hh:mm:ss "{value:%z}"'
    elif value is None or isinstance(value, (bool, datetime.time, datetime.timedelta)):
        cell.value = value
    else:
        cell.value = _escaped(str(value))
        cell.data_type = "s"  # Never a formula or an error, whatever it starts with.
    return cell


def _is_number(value: Any) -> bool:
    if type(value) is int:
        return bool(abs(value) < 10**_DIGITS)
    return type(value) is float and math.isfinite(value)


def _escaped(text: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(escaped) > MAX_CHARACTERS or _NOT_XML.search(text):
        raise ValueError(f"a workbook cannot hold the cell {quote(text)}: write a .csv file")
    text.encode()  # Undecoded bytes fail here.
    return escaped
