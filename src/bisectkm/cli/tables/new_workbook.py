"""Writing a workbook: a copy of the input if that is one, else a new one.

openpyxl makes the new workbook and its styles, but not its cells. It would round their numbers to
16 digits, and take twenty times as long.
"""

from __future__ import annotations

import datetime
import decimal
import functools
import html
import io
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import quote
from bisectkm.cli.tables.base import Values
from bisectkm.cli.tables.cells import Cells, as_text, joined, to_text
from bisectkm.cli.tables.output import Output
from bisectkm.cli.tables.sheet_xml import check_fits
from bisectkm.cli.tables.spelling import Spelling
from bisectkm.cli.tables.workbook import WorkbookTable
from bisectkm.cli.tables.workbook_parts import WorkbookParts

with needs_extra("tables"):
    import openpyxl
    from openpyxl.cell.cell import WriteOnlyCell, get_time_format
    from openpyxl.utils import get_column_letter
    from openpyxl.utils.datetime import to_excel
    from openpyxl.xml.constants import SHEET_MAIN_NS

MAX_CHARACTERS = 32_767  # Excel's own limit
_DIGITS = 15  # The most that a spreadsheet shows of a number
_FIRST_YEAR = 1900
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A spreadsheet reads _x000D_ as a carriage return, which XML by itself does not keep.
_NEEDS_ESCAPE = re.compile("\r|_(?=x[0-9A-Fa-f]{4}_)")

Style = Callable[[str], int]  # From a number format to the id of a style that has it


def write(file: BinaryIO, output: Output, as_it_came: bool = False) -> None:
    """With `as_it_came`, a template or a workbook with macros stays one."""
    table = output.table
    if isinstance(table, WorkbookTable) and output.keep is None:
        table.write_copy(file, output.added, as_it_came)
        return
    if as_it_came:
        raise ValueError("--keep makes a new workbook: write it to another file, ending in .xlsx")
    check_fits(table.n_rows + (output.header is not None), len(output.kept) + len(output.added))
    book, empty = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "clusters"

    @functools.cache
    def style(number_format: str) -> int:
        cell = WriteOnlyCell(book.active)
        cell.number_format = number_format
        return int(cell.style_id)

    xml = b"".join(map(str.encode, _sheet(output, style)))
    book.save(empty)
    WorkbookParts(empty.getvalue()).write_copy(file, {book.active.path.lstrip("/"): xml})


def _sheet(output: Output, style: Style) -> Iterator[str]:
    last = 0

    def rows(columns: list[Cells]) -> str:
        nonlocal last
        lines = Cells.spelled(last + 1 + np.arange(len(columns[0])))
        last += len(lines)
        check_fits(last, len(columns))
        pieces: list[Cells | str] = ['<row r="', lines, '">']
        for number, contents in enumerate(columns, 1):
            pieces += [f'<c r="{get_column_letter(number)}', lines, '"', contents, "</c>"]
        return to_text(joined([*pieces, "</row>"]).data)

    def contents(values: Values, spelling: Spelling) -> Cells:
        if not isinstance(values, Cells) or output.table.kind != "text":
            return Cells.of([_content(value, style) for value in values.tolist()])
        firsts, places = values.distinct()
        return Cells.of([_of_text(t, spelling, style) for t in values[firsts].tolist()])[places]

    yield f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>'
    if output.header is not None:
        yield rows([Cells.of([_content(name, style)]) for name in output.header])
    spellings = output.spellings
    for part in output.parts():
        yield rows(list(map(contents, part.columns, spellings)))
    yield "</sheetData></worksheet>"


def _of_text(text: str, spelling: Spelling, style: Style) -> str:
    """A cell of a text file may spell a number. One such as 1.50 keeps its last zero."""
    value = spelling.typed(text)
    if type(value) is float and text.endswith("0"):
        return _number(value, _with_decimals(len(text.partition(spelling.decimal)[2])), style)
    return _content(value, style)


def _content(value: Any, style: Style) -> str:
    """What follows a cell's place in its XML. Text is never a formula, whatever it starts with."""
    if value is None or value == "":
        return ">"
    if type(value) is bool:
        return f' t="b"><v>{value:d}</v>'
    is_short = type(value) is int and abs(value) < 10**_DIGITS
    if is_short or (type(value) is float and math.isfinite(value)):
        return f"><v>{value}</v>"
    if isinstance(value, decimal.Decimal) and value == decimal.Decimal(f"{value:.{_DIGITS}g}"):
        if (decimals := -int(value.as_tuple().exponent)) <= 0:
            return _content(int(value), style)
        return _number(float(value), _with_decimals(decimals), style)
    is_time = isinstance(value, datetime.time | datetime.timedelta)
    if is_time or (isinstance(value, datetime.date) and value.year >= _FIRST_YEAR):
        shown = get_time_format(type(value))
        if isinstance(value, datetime.datetime) and value.tzinfo:  # A cell has no time zone.
            value, shown = value.replace(tzinfo=None), f'yyyy-mm-dd hh:mm:ss "{value:%z}"'
        return _number(to_excel(value), shown, style)
    text = as_text(value)
    escaped = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(escaped) > MAX_CHARACTERS or _NOT_XML.search(text):
        raise ValueError(f"a workbook cannot hold the cell {quote(text)}: write a .csv file")
    return f' t="inlineStr"><is><t xml:space="preserve">{html.escape(escaped, False)}</t></is>'


def _number(value: float, number_format: str, style: Style) -> str:
    return f' s="{style(number_format)}"><v>{value}</v>'


def _with_decimals(decimals: int) -> str:
    return "0." + "0" * min(decimals, 30)
