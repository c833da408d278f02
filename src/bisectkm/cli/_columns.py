"""What a column's name and values say about it: text, an id, a row number, or a measurement."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from bisectkm.cli._console import quote
from bisectkm.cli._names import name_key
from bisectkm.cli.tables.base import Row, Rows, Table, nth
from bisectkm.cli.tables.column import ZERO_PADDED, Column
from bisectkm.cli.tables.spelling import dissect

ROW_NUMBER = "a row number"

# These patterns match a name as `_plain` gives it.
_DATE = re.compile(r"(.* )?(date|datetime|timestamp)")
_ID = re.compile(
    r"""id\ .* | (.*\ )?(ids?|sku|zip|plz|phone|fips|isbn|ssn|编号|序号|学号|番号)
    | .*(code|id) | .+\ (no|nr|nbr|key|\#)
    | (.*\ )?(account|acct|card|cust|customer|emp|employee|invoice|phone|serial|store|ticket)
      \ ?(no|nr|num|number)""",
    re.VERBOSE,
)
_ID_IF_DISTINCT = re.compile(
    r".*(no|nr|num|number|idx|key|#)|unnamed|index( level)?|row ?(index|names)?|(.* )?[klm]id"
)
_NO_ID = re.compile(
    r"""(has|is|n|num)\ .* | (.*\ )?(of|to|on|per|by|since)\ \S+ | (.*\ )?([abklm]id|avoid|void)
    | .*(paid|[cr]aid|acid|valid|lipid|fluid|liquid|solid|humid|grid|hybrid|covid|rapid|pyramid)
    | .*([lnr]oid|oxid|chlorid|glycerid)""",
    re.VERBOSE,
)
_QUANTITY = re.compile(
    r"[xyz]|(.* )?(age|year|hour|depth|height|weight|length|distance|size|speed|temp|temperature"
    r"|dose|price|score|wavelength|frequency)s?( .*)?"
)
_LATITUDE = re.compile(r"(.* )?(lat|breite|breitengrad)( .*)?|.*(latitud|纬度|緯度|широта).*")
_LONGITUDE = re.compile(
    r"(.* )?(lon|lng|long|länge|längengrad)( .*)?|.*(longitud|经度|経度|долгота).*"
)

_DISTANCES = re.compile(r"distance(_\d+)?")
_LABELS = re.compile(r"cluster(_\d+)?")
_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-zà-ÿ]+|[^\W\d_]+|#")
_PACKING = re.compile(r"""^[A-Za-z ]+\(|"?\w+"?\s*[:=]|[][(){}<>,;|"\s]""")
_TIME = re.compile(r"\b\d\d?:[0-5]\d\b")
_FEWEST_ROWS = 5  # With fewer, 1, 2, 3 may well be data.
_FEWEST_ROWS_ANYWHERE = 20
_WIDEST_WITH_CODES = 200  # Looking up a row for each column of a wider table would be slow.
_LONGEST_PHONE_NUMBER = 7  # In groups of digits


def _plain(name: str) -> str:
    """Return a name's words in lower case, without digits: "customer id" for CustomerID2."""
    return " ".join(_WORD.findall(name)).lower()


def is_named_as_id(name: str) -> bool:
    name = _plain(name)
    return bool(_ID.fullmatch(name) or _DATE.fullmatch(name)) and not _NO_ID.fullmatch(name)


def are_named_as_swapped(latitude: str, longitude: str) -> bool:
    return _axis(latitude) == "longitude" or _axis(longitude) == "latitude"


def are_named_as_positions(names: Sequence[str]) -> bool:
    return len(names) == 2 and set(map(_axis, names)) == {"latitude", "longitude"}


def _axis(name: str) -> str | None:
    is_latitude, is_longitude = (bool(p.fullmatch(_plain(name))) for p in (_LATITUDE, _LONGITUDE))
    return None if is_latitude == is_longitude else "latitude" if is_latitude else "longitude"


def why_not_numeric(table: Table, index: int, column: Column, body: Rows) -> str | None:
    """The reason to leave out a column that holds no measurements at all."""
    if column.is_empty:
        return "empty"
    if column.is_text:
        cell = table.row(nth(body, column.first_word or 0)).cell(index)
        return f"text, such as {quote(cell)}"
    return None


def why_an_id(table: Table, index: int, column: Column, body: Rows) -> str | None:
    """The reason to leave out a numeric column whose numbers only name things."""
    if _LABELS.fullmatch(name_key(table.names[index])):
        return "labels of an earlier run"
    follows_labels = index > 0 and _LABELS.fullmatch(table.names[index - 1])
    if follows_labels and _DISTANCES.fullmatch(table.names[index]):
        return "distances of an earlier run"
    name, values = _plain(table.names[index]), column.values
    if not (_is_whole(values[:_FEWEST_ROWS_ANYWHERE]) and _is_whole(values)):
        return None
    if is_named_as_id(name) and (name.endswith("id") or not _is_flag(values)):
        return "a date" if _DATE.fullmatch(name) else "an id or code, by its name"
    if column.zero_padded or _smallest_is_zero_padded(table, index, values, body):
        return "a code with leading zeros"
    is_corner = not table.names[index] and index == 0 and table.header is not None
    is_serial = _ID_IF_DISTINCT.fullmatch(name) and not name.startswith(("n ", "num "))
    if (is_corner or is_serial) and _is_distinct(values):
        return "an id, by its name"
    if not _QUANTITY.fullmatch(name) and _counts_rows(values, index == 0, bool(name)):
        return ROW_NUMBER
    return None


def count_packed_numbers(row: Row, index: int) -> int:
    """How many numbers a text cell holds, if it has nothing else: [1.5, 2], 7:0.25, <0.1."""
    cell = row.cell(index)
    pieces = _PACKING.sub(" ", cell).split()
    has_marks = any(mark in cell for mark in ".:=[{") and not _TIME.search(cell)
    is_packed = (has_marks or len(pieces) > _LONGEST_PHONE_NUMBER) and all(map(dissect, pieces))
    return len(pieces) if is_packed else 0


def _is_whole(values: np.ndarray) -> bool:
    return bool(np.all((values == np.rint(values)) | np.isnan(values)))


def _is_flag(values: np.ndarray) -> bool:
    return bool(np.fmin.reduce(values) == 0 and np.fmax.reduce(values) == 1)


def _is_distinct(values: np.ndarray) -> bool:
    return not np.any(np.diff(np.sort(values)) == 0)


def _smallest_is_zero_padded(table: Table, index: int, values: np.ndarray, body: Rows) -> bool:
    """In a sorted list of codes, those with leading zeros may all come late."""
    if table.kind == "npy" or len(table.names) > _WIDEST_WITH_CODES:
        return False
    place = np.argmax(values == np.fmin.reduce(values))
    return bool(ZERO_PADDED.fullmatch(table.row(nth(body, place)).cell(index)))


def _counts_rows(values: np.ndarray, is_first: bool, is_named: bool) -> bool:
    """Whether the values go up by one; or are 1 to n in any order, as after sorting a table."""
    n = len(values)
    if n < _FEWEST_ROWS or not _is_distinct(values[:_FEWEST_ROWS_ANYWHERE]):
        return False
    is_long, start = n >= _FEWEST_ROWS_ANYWHERE, float(values.min())
    if not (is_first or is_long) or values.max() != start + n - 1:
        return False
    if start in (0, 1):
        values = np.sort(values) if is_long else values
    elif not (is_first and is_long) or (is_named and start < 100):  # 1001, 1002 but not 20, 21
        return False
    return bool(np.all(np.diff(values) == 1))
