"""The shape of a table's rows: how many cells they have, and which of those are numbers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from bisectkm.cli._console import count
from bisectkm.cli.tables.base import Row, check_width
from bisectkm.cli.tables.spelling import dissect, is_word

#: The start of a comment, a setting or a ruled line. #N/A and #DIV/0! are cells of a spreadsheet.
COMMENT = re.compile(
    r"\s*(?:[%@]|//|#(?![A-Z/0]+[!?]|N/A|###)|[A-Za-z][\w ()./-]{0,40}[:=]\s|[|+: ]*[-=#]{3}\W*$)"
)
_PLACEHOLDER = re.compile(
    r"(?i)[<>≤≥~]=? ?([\d.,]+|lo[dq])|[-?.*/\u2013—…]+|#.*[#!?]|tbd|n\.?[ad]\.?|bdl|missing|error"
)
_FEW_NUMBERS = 20


class Shape:
    """The shape of those among some rows that hold most of the numbers."""

    def __init__(self, rows: Sequence[Row]) -> None:
        counted = [(row, n) for row in rows if (n := count_numbers([row]))]
        counted = [pair for pair in counted if not is_marked(pair[0])] or counted
        numbers: Counter[int] = Counter()
        for row, n in counted or [(row, 1) for row in rows]:
            numbers[len(row.cells)] += n
        self.width = max(numbers, key=lambda width: (numbers[width], width), default=0)
        check_width(self.width)
        fitting = [(row, n) for row, n in counted if len(row.cells) == self.width]
        usual = sorted(n for _, n in fitting)[(len(fitting) - 1) // 2] if fitting else 0
        self.rows = [row for row, n in fitting if n >= usual]  # These are surely of the table.
        self.numeric = [
            index
            for index, cells in enumerate(zip(*(row.cells for row, _ in fitting), strict=True))
            if sum(map(bool, map(dissect, cells))) >= max(1, sum(map(is_word, cells)))
        ]

    def numbers(self, row: Row) -> list[float]:
        found = (dissect(row.cell(index)) for index in self.numeric)
        return [next(iter(written.values.values())) for written in found if written]

    def names(self, row: Row) -> list[str]:
        """The words that stand where numbers belong, but for those such as <0.1 that mean one."""
        cells = (row.cell(index).strip() for index in self.numeric)
        return [cell for cell in cells if is_word(cell) and not _PLACEHOLDER.fullmatch(cell)]

    def texts(self, row: Row) -> list[str]:
        numeric = set(self.numeric)
        return [cell for i, cell in enumerate(row.cells) if i not in numeric and is_word(cell)]

    def is_comment(self, row: Row) -> bool:
        """A row of the table's own shape is data even so, as one that starts with #ff0000."""
        if not is_marked(row):
            return False
        is_row = len(row.cells) == self.width and len(self.numbers(row)) > len(self.names(row))
        return not is_row or 0 in self.numeric


def is_marked(row: Row) -> bool:
    return COMMENT.match(" ".join(row.cells[:6]).rstrip()) is not None


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row.cells)))


def count_numbers(rows: Sequence[Row]) -> int:
    return sum(bool(dissect(cell)) for row in rows for cell in row.cells)


def check_margin(rows: Sequence[Row], n_used: int, line_word: str) -> None:
    """Refuse to leave out rows above or below a table that hold more numbers than it does."""
    if count_numbers([row for row in rows if not is_marked(row)]) > max(n_used, _FEW_NUMBERS):
        span = f"{rows[0].line}-{rows[-1].line}"
        raise ValueError(
            f"{line_word}s {span} do not fit the table, but hold most of the numbers: "
            f"leave out what is not data, as with --skip {span}"
        )


def list_lines(lines: Sequence[int], line_word: str, fate: str) -> str:
    """Return a note such as "2 lines taken for footnotes: 8, 9"."""
    listed = ", ".join(map(str, lines if len(lines) < 7 else [*lines[:5], "...", lines[-1]]))
    if len(lines) == 1:
        return f"{line_word} {listed} {fate}"
    return f"{count(len(lines), line_word)} {fate}: {listed}"
