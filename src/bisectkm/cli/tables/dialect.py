"""Cutting text into records and cells, and choosing the separator that does so best."""

from __future__ import annotations

import contextlib
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bisectkm.cli.tables import cell_bytes
from bisectkm.cli.tables.base import ReadOptions, Row
from bisectkm.cli.tables.cells import Cells
from bisectkm.cli.tables.shape import COMMENT, Shape, filled, is_marked
from bisectkm.cli.tables.spelling import dissect

WHITE_SPACE = " "
MAX_CELL = 1 << 24

_SEPARATORS = ("\t", ";", "|", ",", WHITE_SPACE)  # Rarest in ordinary text first
_SAMPLE_LINES = 500
_SAMPLE_CHARACTERS = 20_000
# In white-space text a quote counts only if it closes on its line: " is a word in word vectors.
_QUOTED = r'"((?:[^"]|"")*)"(?![^ \t])'
_WORD = re.compile(_QUOTED + r"|([^ \t]+)")
_PHRASE = re.compile(_QUOTED + r"|([^ \t]+(?: [^ \t]+)*)")


@dataclass(frozen=True)
class Dialect:
    separator: str
    spaced_quotes: bool = False  # As in: 1, "a"
    has_tabs: bool = False  # In white-space text
    has_phrases: bool = False  # In white-space text: a single space does not end a cell.
    has_quoting: bool = True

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

    def split(self, lines: bytes, width: int) -> Cells | None:
        """What `records` would give, row after row; or None unless each line has `width` cells."""
        if self.spaced_quotes or self.has_phrases or not self.separator.isascii():
            return None
        found = cell_bytes.split(lines, width, ord(self.separator), self.has_quoting)
        return found and Cells.packed(*found)

    def _words(self, text: str) -> list[str]:
        if not (self.has_phrases or '"' in text):
            return list(filter(None, text.rstrip("\r\n").replace("\t", " ").split(" ")))
        found = (_PHRASE if self.has_phrases else _WORD).findall(text.rstrip("\r\n"))
        return [bare or quoted.replace('""', '"') for quoted, bare in found]

    def _reader(self, lines: Iterable[str], strict: bool) -> Iterator[Any]:
        if self.separator == WHITE_SPACE:
            return map(self._words, lines)
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.spaced_quotes,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
            strict=strict,
        )


def find_dialect(lines: Iterable[str], options: ReadOptions) -> Dialect:
    """Of the dialects that put most digits into rows of one shape, choose the most regular."""
    sample: list[str] = []
    size = n_lines = 0
    for line, text in enumerate(lines, 1):
        if line >= (options.header or 0) and not options.skips(line):
            sample.append(text)
            if text.strip() and not (COMMENT.match(text) and line < 10 * _SAMPLE_LINES):
                size, n_lines = size + len(text), n_lines + 1
            if n_lines >= (10 if size > _SAMPLE_CHARACTERS else _SAMPLE_LINES):
                break
    joined = "".join(sample)
    separators = options.separator or [s for s in _SEPARATORS if s in joined or s in ",;"]
    has_tabs = "\t" in joined
    dialects = [Dialect(s, f'{s} "' in joined, has_tabs and s == WHITE_SPACE) for s in separators]
    if "\t" in separators and '"' in joined:
        dialects.insert(1, Dialect("\t", has_quoting=False))
    if not options.separator and ("\t\t" in joined or "  " in joined):
        dialects += [Dialect(WHITE_SPACE, has_tabs=has_tabs, has_phrases=p) for p in (False, True)]
    scores = {dialect: _score(dialect, sample) for dialect in dialects}
    most = max(digits for digits, _ in scores.values())
    return max(scores, key=lambda dialect: (scores[dialect][0] >= 0.7 * most, scores[dialect][1]))


def _score(dialect: Dialect, sample: Sequence[str]) -> tuple[int, tuple[int, ...]]:
    """Count the digits in rows of the table's width, and rate how regular those rows are."""
    rows: list[Row] = []
    with contextlib.suppress(ValueError):  # The wrong separator, or the sample ends inside quotes.
        rows.extend(row for row, _ in dialect.records(sample) if filled(row))
    shape = Shape(rows)
    if not shape.rows:
        return 0, (0, 0, shape.width > 1)
    above = rows[: rows.index(shape.rows[0])]
    has_header = any(len(row.cells) == shape.width for row in above[-2:])
    if shape.width == 1 and above:
        # Under "x", 1,5 is one number. Under "x,y", a comment or a title and a gap, it is two.
        name = above[-1].cells[0]
        if "," in name and not COMMENT.match(name):
            return 0, ()
        has_header = above[-1].line + 1 == shape.rows[0].line and not name.startswith(("#", "`"))
    fitting = [row for row in rows if len(row.cells) == shape.width and shape.numbers(row)]
    text = "".join(cell for row in fitting if not is_marked(row) for cell in row.cells)
    last = shape.rows[-1].cells
    is_clean = not any(cell.endswith(",") and dissect(cell[:-1]) for cell in last)
    is_usual = shape.width == 1 and dialect.separator == ","
    merit = is_clean, has_header, len(fitting), shape.width > 1, all(map(dissect, last)), is_usual
    return sum(map(text.count, "0123456789")), merit
