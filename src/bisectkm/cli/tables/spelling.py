"""How people write numbers in cells: decimal commas, digit groups, signs, currencies and units.

`float` does the parsing. This module decides which characters it is given.
"""

from __future__ import annotations

import functools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"])

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TO_ASCII = _FULL_WIDTH | str.maketrans("\u2212\xa0\u202f\u2009\u2019", "-   '")
_CURRENCY = "$€£¥￥₹₩₽元円"
_DRESSED = re.compile(
    rf"""(?P<bracket>\()?
    (?P<sign>[-+])? (?P<prefix>[A-Z]{{0,2}}[{_CURRENCY}])? \ ? (?(sign)|(?P<late_sign>-)?)
    (?P<late_bracket>\()?
    (?P<digits>[.,]?\d(?:[\d.,']|\ (?=\d))*+) (?P<exponent>[eE][-+]?\d+)? (?P<end_sign>-)?
    (?P<suffix>\ ?[%°{_CURRENCY}][CF]? | \ [^\W\d]\S{{0,11}})?
    (?(late_bracket)\)) (?(bracket)\))""",
    re.VERBOSE,
)
_DIGITS = {
    mark: re.compile(
        rf"""(?: \d*+
        | [1-9]\d{{0,2}} ([{group}'\ ]) \d{{3}} (?:\1\d{{3}})*  # In threes,
        | [1-9]\d? (?:[{group}]\d\d)+ [{group}]\d{{3}}        # or in lakhs.
        ) (?:[{mark}]\d*)?""",
        re.VERBOSE,
    )
    for mark, group in (".,", ",.")
}
_FOR_FLOAT = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_SIGNS_AND_SPACES = str.maketrans("(\u2212", "--", ")\xa0\u202f\u2009\u2019")
_PLAIN = re.compile(r"-?(0|[1-9][0-9]{0,14})((?P<mark>[.,])[0-9]{1,25})?")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


class Written(NamedTuple):
    """A cell that looks like a number."""

    values: Mapping[str, float]  # By decimal mark: its value, if it can be read that way
    unit: str


@functools.lru_cache(maxsize=1 << 17)
def dissect(cell: str) -> Written | None:
    """Return the readings of a cell, or None if it is no number in any spelling."""
    cell = (cell if cell.isascii() else cell.translate(_TO_ASCII)).strip()
    parts = _DRESSED.fullmatch(cell)
    if parts is None:
        return Written(dict.fromkeys(_DIGITS, float(cell)), "") if _is_infinity(cell) else None
    minuses = parts.group("bracket", "late_bracket", "late_sign", "end_sign")
    sign = "-" * (sum(map(bool, minuses)) + (parts["sign"] == "-"))
    digits, exponent = parts["digits"], parts["exponent"] or ""
    values = {
        mark: float(sign + digits.translate(_FOR_FLOAT[mark]) + exponent)
        for mark, pattern in _DIGITS.items()
        if len(sign) <= 1 and pattern.fullmatch(digits)
    }
    unit = (parts["prefix"] or "") + (parts["suffix"] or "").strip()
    return Written(values, unit) if values else None


def _is_infinity(cell: str) -> bool:
    return cell.isascii() and _INFINITY.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_word(cell: str) -> bool:
    return dissect(cell) is None and not is_missing(cell)


class Spelling(NamedTuple):
    """How the numbers of one column are written."""

    decimal: str = "."
    unit: str = ""
    unsettled: str = ""  # Characters that could mark decimals or thousands: never guessed at
    looks_numeric: bool = False

    @property
    def sure_mark(self) -> str:
        return "" if self.decimal in self.unsettled else self.decimal

    def read(self, cell: str) -> float | None:
        """Return a cell's number, NaN if it is missing, or None if it is anything else."""
        written = dissect(cell)
        if written is None:
            return math.nan if is_missing(cell) else None
        bare_is_fine = not written.unit and self.unit != "%"  # 0.5 among percentages is unclear.
        if (written.unit != self.unit and not bare_is_fine) or self.is_unsettled(cell):
            return None
        return written.values.get(self.decimal)

    def undress(self, text: str) -> str:
        """Most cells, or many joined, as `float` wants them. Unlike `read`, it checks nothing."""
        bare = text.replace(self.unit, "") if self.unit else text
        return bare.translate(_SIGNS_AND_SPACES | _FOR_FLOAT[self.decimal])

    def typed(self, cell: str) -> str | int | float | None:
        """Give a cell a type for a workbook or Parquet: 43 is a number, 007074 and 1e3 are not."""
        plain = _PLAIN.fullmatch(cell)
        if plain and not plain["mark"]:
            return int(cell)
        if not plain or plain["mark"] != self.sure_mark:
            return cell or None
        text = cell.replace(",", ".")
        value = float(text)
        return value if f"{value:.{len(text.partition('.')[2])}f}" == text else cell

    def is_unsettled(self, cell: str) -> bool:
        return any(mark in cell.translate(_TO_ASCII) for mark in self.unsettled)


def learn_spellings(
    samples: Sequence[Sequence[str]], decimal: str | None, separator: str | None
) -> list[Spelling]:
    """Settle each column's spelling from its first cells, or else from the other columns'."""
    columns = [_numbers_in(sample) for sample in samples]
    marks = [_proven_mark(numbers) for numbers, _ in columns]
    proven = set(marks) - {None}
    shared = proven.pop() if len(proven) == 1 else None
    spellings = []
    for (numbers, unit), own in zip(columns, marks, strict=True):
        mark = decimal or own or shared
        unsettled = "" if mark or separator == "," else ","
        if not mark and separator in (";", "\t") and _may_be_thousands(numbers):
            unsettled = ".,"
        spellings.append(Spelling(mark or ".", unit, unsettled, bool(numbers)))
    return spellings


def relearn(first: Spelling, decimal: str | None, separator: str, cells: list[str]) -> Spelling:
    """Settle from all of a column's cells what its first ones left open."""
    sample = list(filter(dissect, cells)) if first.looks_numeric else cells
    [found] = learn_spellings([sample], decimal, separator)
    if first.looks_numeric:
        return found._replace(unit=first.unit, looks_numeric=True)
    if found.unsettled and not first.unsettled:  # The other columns have settled it.
        return found._replace(decimal=first.decimal, unsettled="")
    return found


def _numbers_in(sample: Sequence[str]) -> tuple[list[Written], str]:
    """Return the numbers of a mostly numeric column, and their unit; none for a column of text."""
    filled = [dissect(cell) for cell in sample if not is_missing(cell)]
    numbers = [written for written in filled if written]
    units = Counter(written.unit for written in numbers)
    bare = units.pop("", 0)
    unit, dressed = units.most_common(1)[0] if units else ("", 0)
    if 2 * (bare + dressed) <= len(filled):
        return [], ""
    return numbers, unit if dressed >= bare else ""


def _proven_mark(numbers: Sequence[Written]) -> str | None:
    """The decimal mark of the cells that can be read in one way only: 12,5 but not 1,234."""
    votes = Counter(mark for n in numbers if len(n.values) == 1 for mark in n.values)
    return max(".,", key=votes.__getitem__) if votes else None


def _may_be_thousands(numbers: Sequence[Written]) -> bool:
    """Whether cells such as 1.234 stand among whole numbers such as 950."""
    with_point = [n.values["."] < n.values[","] for n in numbers if n.values["."] > 0]
    return any(with_point) and not all(with_point)
