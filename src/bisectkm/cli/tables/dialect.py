"""Cutting text into records and cells, and choosing the separator that does so best."""

from __future__ import annotations

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bisectkm.cli.tables.base import ReadOptions, Row
from bisectkm.cli.tables.layout import rows_with_numbers, take_top, usual_width
from bisectkm.cli.tables.spelling import dissect

WHITE_SPACE = " "
MAX_CELL = 1 << 24

_SEPARATORS = ("\t", ";", "|", ",", WHITE_SPACE)  # Rarest in ordinary text first
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 20_000


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced_quotes: bool = False  # As in: 1, "a"
    has_tabs: bool = False  # In white-space text

    def records(self, lines: Iterable[str], line: int = 1) -> Iterator[tuple[Row, str]]:
        """Yield each record's cells and its exact text. Reads no further than it has to."""
        csv.field_size_limit(MAX_CELL)
        taken: list[str] = []

        def feed() -> Iterator[str]:
            for text in lines:
                taken.append(text)
                yield text
            taken.append("")  # A record that asks for more at the end has an open quote.

        try:
            for cells in self._reader(feed(), strict=False):
                if len(taken) > 1:  # A stray quote must not swallow the rows after it.
                    next(self._reader(taken, strict=True))
                yield Row(line, cells), "".join(taken)
                line += len(taken)
                taken.clear()
        except csv.Error:
            raise ValueError(
                f"line {line}: a quote is not closed, or a cell has over {MAX_CELL:,} characters"
            ) from None

    def _reader(self, lines: Iterable[str], strict: bool) -> Iterator[Any]:
        is_white = self.separator == WHITE_SPACE
        if is_white:
            lines = (text.replace("\t", " ").strip(" \r\n") for text in lines)
        skip_spaces = is_white or self.spaced_quotes
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=skip_spaces, strict=strict
        )


def find_dialect(lines: Iterable[str], options: ReadOptions) -> Dialect:
    sample: list[str] = []
    size = 0
    for line, text in enumerate(lines, 1):
        if line >= (options.header or 0) and not options.skips(line) and (sample or text.strip()):
            sample.append(text)
            size += len(text)
            if len(sample) >= (10 if size > _SAMPLE_CHARACTERS else _SAMPLE_LINES):
                break
    joined = "".join(sample)
    separators = options.separator or [s for s in _SEPARATORS if s in joined or s in ",;"]
    dialects = [
        Dialect(separator, f'{separator} "' in joined, separator == WHITE_SPACE and "\t" in joined)
        for separator in separators
    ]
    return max(dialects, key=lambda dialect: _merit(dialect, sample))


def _merit(dialect: Dialect, sample: Sequence[str]) -> tuple[int, bool, bool, bool]:
    """How many rows come out equally wide and with numbers, and whether a header fits them."""
    top = take_top(_readable_rows(dialect, sample), ReadOptions())
    numeric = rows_with_numbers(top)
    width = usual_width(numeric or top)
    fitting = [row for row in numeric if len(row.cells) == width]
    above = list(itertools.takewhile(lambda row: row not in fitting[:1], top))
    has_header = any(len(row.cells) == width for row in above)
    if width == 1 and above and fitting:
        # Under "x", 1,5 is one number. Under "x,y", a comment or a title and a gap, it is two.
        name = above[-1].cells[0]
        if "," in name:
            return 0, False, False, False
        has_header = above[-1].line + 1 == fitting[0].line and not name.startswith(("#", "`"))
    only_numbers = bool(fitting) and all(map(dissect, fitting[-1].cells))
    is_usual = width == 1 and dialect.separator == ","
    return len(fitting) + has_header, width > 1, only_numbers, is_usual


def _readable_rows(dialect: Dialect, lines: Sequence[str]) -> Iterator[Row]:
    try:
        for row, _ in dialect.records(lines):
            yield row
    except ValueError:  # The wrong separator, or the sample ends inside a quoted cell.
        return
