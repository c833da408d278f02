"""Reading CSV, TSV and white-space text. The text is kept, so that labels can be put into it."""

from __future__ import annotations

import bisect
import functools
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import count, progress
from bisectkm.cli._input import BLOCK
from bisectkm.cli.tables.base import (
    NO_LABEL,
    Labels,
    Part,
    ReadOptions,
    Row,
    Table,
    column_readers,
)
from bisectkm.cli.tables.column import Column, ColumnReader
from bisectkm.cli.tables.decimals import read_decimals
from bisectkm.cli.tables.dialect import WHITE_SPACE, find_dialect
from bisectkm.cli.tables.layout import find_layout, take_top
from bisectkm.cli.tables.shape import COMMENT, list_lines
from bisectkm.cli.tables.spelling import is_missing, relearn

MOST_FOOTNOTES = 1000
_FEWEST_BLOCK_LINES = 64


class Block(NamedTuple):
    """A run of whole records."""

    text: str
    first_line: int
    first_row: int
    n_rows: int
    newline: str | None  # If set, every line is one full data row, and ends in this
    has_text: bool = True  # Unless every cell was read as a number


class TextTable(Table):
    kind = "text"
    line_word = "line"

    def __init__(self, stream: io.TextIOWrapper, size: int, options: ReadOptions) -> None:
        self._options = options
        self._stream, self._size = stream, size
        self.mark = "\ufeff" if stream.read(1) == "\ufeff" else ""  # As under --encoding utf-8
        start = stream.tell() if self.mark else stream.seek(0)
        self._dialect = find_dialect(stream, options)
        self.separator = self._dialect.separator
        self.is_white = self.separator == WHITE_SPACE
        spaces = "  " if self._dialect.has_phrases else self.separator
        self.encoding, self.gap = stream.encoding, "\t" if self._dialect.has_tabs else spaces
        self.blank = self.gap + "NA" if self.is_white else self.gap  # White space needs a word.
        stream.seek(start)
        top = take_top((row for row, _ in self._dialect.records(stream)), options)
        stream.seek(start)
        self.layout = layout = find_layout(top, options, self.line_word, self.is_white)
        super().__init__(layout.header and layout.header.cells, layout.width)
        self.notes += layout.notes
        for row in layout.shape.rows:
            if self.header and row.line >= layout.first_line and any(row.cells[len(self.header) :]):
                raise self._misfit(row, len(self.header))
        samples = layout.samples(top)
        self._readers = column_readers(samples, options, self.separator)
        for reader, sample in zip(self._readers, samples, strict=True):
            first = reader.spelling
            is_open = first.looks_numeric and first.unsettled and self.separator in ";\t"
            if is_open or all(map(is_missing, sample)):
                reader.defer(functools.partial(relearn, first, options.decimal, self.separator))
        self._filler = f'{self.separator} \t\r\n"\x1a'  # What empty rows are made of
        self.blocks: list[Block] = []
        self.misfit: tuple[int, ValueError] | None = None  # The first row of another width
        self._comments: list[int] = []  # Their lines, below the start of the data
        self._opened: tuple[Block, Sequence[Row | str]] | None = None  # For `row`

    def _misfit(self, row: Row, width: int) -> ValueError:
        separator = "white space" if self.is_white else repr(self.separator)
        return ValueError(
            f"line {row.line} has {count(len(row.cells), 'cell')} separated by {separator}, but "
            f"the {'table' if self.header is None else 'header'} has {width}: quote cells that "
            f"contain the separator, or use --sep, --header or --skip {row.line}"
        )

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        readers = {index: self._readers[index] for index in wanted}
        line = 1
        # Once glibc has freed an array this large, it keeps each block's temporary arrays for the
        # next block, instead of returning them to the system and faulting them in again.
        np.empty(16 * BLOCK, np.uint8)
        with self._stream as stream, progress("reading", self._size) as advance:
            # The first block has the header, and so takes the slow route: keep it short.
            while text := stream.read(BLOCK if self.blocks else 1):
                text += "".join(itertools.islice(stream, _FEWEST_BLOCK_LINES))
                block = self._read_regular(text, line, readers)
                if block is None:
                    block = self._read_any(text, line, readers)
                self.blocks.append(block)
                self.n_rows += block.n_rows
                line += block.n_rows if block.newline else len(_lines(block.text))
                advance(len(block.text))
                if self.misfit and self.n_rows > self.misfit[0] + MOST_FOOTNOTES:
                    raise self.misfit[1]
        if self._comments:
            self.notes.append(list_lines(self._comments, self.line_word, "taken for comments"))
        columns = {index: reader.finish(self.n_rows) for index, reader in readers.items()}
        self.spellings = [reader.spelling for reader in self._readers]
        return columns

    def _read_regular(self, text: str, line: int, readers: dict[int, ColumnReader]) -> Block | None:
        """Read with NumPy's C tokeniser, if every line is one full data row. Else return None."""
        newline = "\r\n" if "\r" in text else "\n"
        lines = text.split(newline)
        if lines.pop() or not self._is_regular(text, lines, line, newline):
            return None
        types = ["U1"] * len(self.names)
        for index, reader in readers.items():
            if not reader.is_dismissed:
                is_plain = reader.is_plain and not (reader.is_deferred and "." in text)
                types[index] = "f8" if is_plain else "O"
        is_numeric = set(types) == {"f8"} and not self.is_white
        if is_numeric and (rows := read_decimals(text, self.separator, len(types))) is not None:
            for index, reader in readers.items():
                reader.add_numbers(rows[:, index])
            return Block(text, line, self.n_rows, len(lines), newline, has_text=False)
        # An empty row fails as a number, but not as text.
        suspects = lines[:1] if "f8" in types else lines
        if not all(map(str.strip, suspects, itertools.repeat(self._filler))):
            return None
        try:
            cells = self._cut(lines, types)
        except ValueError:
            return None
        if len(cells) != len(lines):  # Empty lines, or a line break inside quotes
            return None
        for index, reader in readers.items():
            if types[index] == "f8":
                reader.add_numbers(cells[f"f{index}"])
            elif types[index] == "O":
                reader.add_cells(cells[f"f{index}"].tolist())
        return Block(text, line, self.n_rows, len(lines), newline, set(types) != {"f8"})

    def _cut(self, lines: Sequence[str], types: Sequence[str]) -> NDArray[np.void]:
        return np.loadtxt(
            lines,
            dtype=[("", code) for code in types],
            delimiter=None if self.is_white else self.separator,
            quotechar='"' if self._dialect.has_quoting else None,
            comments=None,
            ndmin=1,
        )

    def _is_regular(self, text: str, lines: Sequence[str], line: int, newline: str) -> bool:
        """Rule out what NumPy would accept, but read otherwise than the csv module does."""
        if (
            line < self.layout.first_line
            or self._dialect.spaced_quotes
            or self._dialect.has_phrases
        ):
            return False
        if any(text.startswith(mark) or (mark in text and "\n" + mark in text) for mark in "#%@/"):
            return False
        if any(skip.start < line + len(lines) and line < skip.stop for skip in self._options.skip):
            return False
        if newline == "\r\n" and not text.count("\r") == text.count("\n") == len(lines):
            return False
        if self.is_white:
            return text.isascii() and not any(map(text.__contains__, '"\v\f\x1c\x1d\x1e\x1f'))
        try:
            next(self._dialect.records(lines[-1:]))  # Its quote may close in the next block.
        except ValueError:
            return False
        return True

    def _read_any(self, text: str, line: int, readers: dict[int, ColumnReader]) -> Block:
        """Read with the csv module, and on into the stream if the text ends inside quotes."""
        lines = _lines(text)
        more = iter(self._stream.readline, "")
        texts: list[str] = []
        rows: list[Sequence[str]] = []
        size = 0
        for row, record in self._dialect.records(itertools.chain(lines, more), line):
            texts.append(record)
            if self.is_data(row, record):
                is_full = len(row.cells) == len(self.names)
                rows.append(row.cells if is_full else self._fit(row, self.n_rows + len(rows)))
            elif row.line >= self.layout.first_line and self.is_comment(row, record):
                self._comments.append(row.line)
            size += len(record)
            if size >= len(text):
                break
        for index, reader in readers.items():
            reader.add_cells([cells[index] for cells in rows])
        return Block("".join(texts), line, self.n_rows, len(rows), None)

    def is_data(self, row: Row, record: str) -> bool:
        if row.line < self.layout.first_line or not record.strip(self._filler):
            return False
        if self._options.skip and self._options.skips(row.line):
            return False
        return not self.is_comment(row, record)

    def is_comment(self, row: Row, record: str) -> bool:
        return COMMENT.match(record) is not None and self.layout.shape.is_comment(row)

    def is_misfit(self, row: Row) -> bool:
        """Whether a row is too long, or too short where white space cannot say what is missing."""
        width = len(self.names)
        return len(row.cells) != width if self.is_white else any(row.cells[width:])

    def _fit(self, row: Row, index: int) -> list[str]:
        """Pad a short row, or trim a long one's empty cells. A misfit may yet be a footnote."""
        if not self.is_misfit(row):
            return list(map(row.cell, range(len(self.names))))
        self.misfit = self.misfit or (index, self._misfit(row, len(self.names)))
        return [""] * len(self.names)

    def records(self, block: Block) -> Iterator[tuple[Row, str]]:
        return self._dialect.records(_lines(block.text), block.first_line)

    def row(self, index: int) -> Row:
        block = self.blocks[bisect.bisect(self.blocks, index, key=lambda b: b.first_row) - 1]
        return self._row_in(block, index - block.first_row)

    def _row_in(self, block: Block, offset: int) -> Row:
        if self._opened is None or self._opened[0] is not block:
            if block.newline:
                self._opened = block, block.text.split(block.newline)
            else:
                records = self.records(block)
                self._opened = block, [row for row, text in records if self.is_data(row, text)]
        row = self._opened[1][offset]
        if isinstance(row, str):
            return next(self._dialect.records([row], block.first_line + offset))[0]
        return row

    def rows_containing(self, texts: Sequence[str]) -> Iterator[tuple[int, Row]]:
        starts = {text[:3] for text in texts}
        pattern = re.compile(f"(?:{'|'.join(map(re.escape, texts))})(?![a-z])")
        for block in self.blocks:
            lower = block.text.lower() if block.has_text else ""
            if not (any(start in lower for start in starts) and pattern.search(lower)):
                continue
            if block.newline:
                rows = lower.split(block.newline)
            else:
                rows = [" ".join(self._row_in(block, i).cells).lower() for i in range(block.n_rows)]
            for offset, text in enumerate(rows):
                if pattern.search(text):
                    yield block.first_row + offset, self._row_in(block, offset)

    def parts(self, labels: Labels) -> Iterator[Part]:
        header_line = self.layout.header.line if self.layout.header else 0
        columns = range(len(self.names))
        for block in self.blocks:
            own = labels[block.first_row : block.first_row + block.n_rows]
            if block.newline:
                cells = self._cut(block.text.split(block.newline)[:-1], ["O"] * len(columns))
                yield Part([cells[f"f{index}"] for index in columns], own)
                continue
            remaining, rows, found = iter(own.tolist()), [], []
            for row, record in self.records(block):
                is_data = self.is_data(row, record)
                is_other = record.strip(self._filler) and not self.is_comment(row, record)
                if is_data or (0 < header_line < row.line and is_other):
                    rows.append(list(map(row.cell, columns)))
                    if any(row.cells[len(columns) :]):  # A long footnote
                        rows[-1][-1] = self.separator.join(row.cells[columns[-1] :])
                    found.append(next(remaining) if is_data else NO_LABEL)
            if rows:
                yield Part.of_rows(rows, found)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()
