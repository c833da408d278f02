"""Which columns to leave out unless they are named: text, ids and row numbers."""

from __future__ import annotations

import re

import numpy as np

from bisectkm.cli._console import quote
from bisectkm.cli._names import name_key
from bisectkm.cli.tables.base import Rows, Table, nth
from bisectkm.cli.tables.column import Column

ROW_NUMBER = "a row number"

_LABELS = re.compile(r"cluster(_\d+)?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+|#")
_ID_WORDS = frozenset(
    "id ids uuid guid sku zip zipcode postcode plz phone fips code date 编号 序号 学号 番号".split()  # noqa: SIM905
)
_SERIAL_WORDS = frozenset(["no", "nr", "number", "idx", "key", "#"])
_PREPOSITIONS = frozenset(["of", "to", "on", "per", "by", "since"])
_INDEX_NAMES = re.compile(r"unnamed:_\d+|__index_level_\d+__|index|row(.?(index|names|num))?")
_WORDS_ENDING_IN_ID = re.compile(r".*(aid|acid|oid|lipid|[lm]id|uid|grid|hybrid|bid|covid|rapid)")
_COORDINATES = frozenset("xyz")
_FEWEST_ROWS = 5  # With fewer, 1, 2, 3 may well be data.
_FEWEST_ROWS_ANYWHERE = 20


def is_named_as_id(name: str) -> bool:
    words = _words(name)
    is_phrase = _PREPOSITIONS.intersection(words[-2:-1])  # Lines of code, sales to date
    return words[0] == "id" or (words[-1] in _ID_WORDS and not is_phrase)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)] or [""]


def why_not_numeric(table: Table, index: int, column: Column, body: Rows) -> str | None:
    """The reason to leave out a column that holds no measurements at all."""
    if column.is_empty:
        return "empty"
    if column.is_text:
        cell = table.row(nth(body, column.first_word or 0)).cell(index)
        return f"text, such as {quote(cell)}"
    return None


def why_an_id(table: Table, index: int, column: Column) -> str | None:
    """The reason to leave out a numeric column whose numbers only name things."""
    name = table.names[index]
    if _LABELS.fullmatch(name_key(name)):
        return "labels of an earlier run"
    if not _is_whole(column.values[:_FEWEST_ROWS_ANYWHERE]):
        return None
    words = _words(name)
    if is_named_as_id(name) and _is_whole(column.values):
        return "a date" if words[-1] == "date" else "an id or code, by its name"
    if column.zero_padded and _is_whole(column.values):
        return "a code with leading zeros"
    is_serial = (
        words[-1] in _SERIAL_WORDS
        or _INDEX_NAMES.fullmatch(name_key(name))
        or (not name and index == 0 and table.header is not None)
        or (words[-1].endswith("id") and not _WORDS_ENDING_IN_ID.fullmatch(words[-1]))
    )
    if is_serial and _is_whole(column.values) and _is_distinct(column.values):
        return "an id, by its name"
    if name_key(name) not in _COORDINATES and _counts_rows(column.values, is_first=index == 0):
        return ROW_NUMBER
    return None


def _is_whole(values: np.ndarray) -> bool:
    return bool(np.all((values == np.rint(values)) | np.isnan(values)))


def _is_distinct(values: np.ndarray) -> bool:
    return not np.any(np.diff(np.sort(values)) == 0)


def _counts_rows(values: np.ndarray, is_first: bool) -> bool:
    """Whether the values go up by one; or are 1 to n in any order, as after sorting a table."""
    n = len(values)
    if n < _FEWEST_ROWS or not _is_distinct(values[:_FEWEST_ROWS_ANYWHERE]):
        return False
    is_long = n >= _FEWEST_ROWS_ANYWHERE
    if not (is_first or is_long) or values.max() != float(values.min()) + n - 1:
        return False
    if values.min() in (0, 1):
        values = np.sort(values) if is_long else values
    elif not (is_first and is_long):
        return False
    return bool(np.all(np.diff(values) == 1))
