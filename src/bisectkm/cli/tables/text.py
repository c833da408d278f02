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

from bisectkm.cli._console import count, progress
from bisectkm.cli.tables.base import Part, ReadOptions, Row, Table, column_readers
from bisectkm.cli.tables.cells import Cells, Numbers, to_bytes, to_text
from bisectkm.cli.tables.column import Column, ColumnReader
from bisectkm.cli.tables.dialect import WHITE_SPACE, find_dialect
from bisectkm.cli.tables.layout import find_layout, take_top
from bisectkm.cli.tables.shape import COMMENT, list_lines
from bisectkm.cli.tables.spelling import is_missing, relearn
from bisectkm.cli.tables.workers import in_order

MOST_FOOTNOTES = 1000
BLOCK = 1 << 19  # Characters
_FEWEST_BLOCK_LINES = 256


class Block(NamedTuple):
    """A run of whole records."""

    data: bytes
    first_line: int
    first_row: int
    n_rows: int
    is_regular: bool  # Whether every line is one full data row

    def lines(self) -> tuple[Cells, Cells]:
        """The lines of a regular block, and their line ends."""
        codes = np.frombuffer(self.data, np.uint8)
        feeds = np.flatnonzero(codes == ord("\n"))
        ends = feeds - (codes[feeds - 1] == ord("\r"))
        return Cells(codes, np.append(0, feeds[:-1] + 1), ends), Cells(codes, ends, feeds + 1)


class _Piece(NamedTuple):
    """Some lines, with the work that a thread can do on them without knowing what came before."""

    data: bytes
    cells: Cells | None  # Row after row, if each line has the table's width
    numbers: Numbers | None


class TextTable(Table):
    kind = "text"
    line_word = "line"

    def __init__(self, stream: io.TextIOWrapper, size: int, options: ReadOptions) -> None:
        self.options = options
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
        line_size = sum(len(cell) + 1 for row in top for cell in row.cells) / len(top)
        self._likely_rows = int(1.25 * size / max(line_size, len(self.names))) + len(top)
        self._filler = f'{self.separator} \t\r\n"\x1a'  # What empty rows are made of
        self.blocks: list[Block] = []
        self.misfit: tuple[int, ValueError] | None = None  # The first row of another width
        self._comments: list[int] = []  # Their lines, below the start of the data
        self._opened: tuple[Block, Cells | list[Row]] | None = None  # For `row`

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
        np.empty(32 * BLOCK, np.uint8)
        numeric = [reader for reader in readers.values() if reader.spelling.looks_numeric]
        # One large array takes far fewer page faults than many small ones.
        for reader, room in zip(numeric, np.empty((len(numeric), self._likely_rows)), strict=True):
            reader.room = room
        mark = max(".", ",", "", key=[reader.mark for reader in numeric].count)
        prepare = functools.partial(self._prepare, mark)
        pieces = in_order(prepare, self._texts(), self.options.threads)
        with self._stream, progress("reading", self._size) as advance:
            for piece in pieces:
                block = self._read_regular(piece, mark, line, readers)
                if block is None:
                    block = self._read_any(itertools.chain([piece], pieces), line, readers)
                self.blocks.append(block)
                self.n_rows += block.n_rows
                line += block.n_rows if block.is_regular else len(_lines(to_text(block.data)))
                advance(len(block.data))
                if self.misfit and self.n_rows > self.misfit[0] + MOST_FOOTNOTES:
                    raise self.misfit[1]
        if self._comments:
            self.notes.append(list_lines(self._comments, self.line_word, "taken for comments"))
        columns = {index: reader.finish(self.n_rows) for index, reader in readers.items()}
        self.spellings = [reader.spelling for reader in self._readers]
        return columns

    def _texts(self) -> Iterator[str]:
        """Runs of whole lines. The first has the header, and is short as it takes the slow way."""
        stream = self._stream
        yield "".join(itertools.islice(stream, self.layout.first_line))
        while text := stream.read(BLOCK):
            yield text + "".join(itertools.islice(stream, _FEWEST_BLOCK_LINES))

    def _prepare(self, mark: str, text: str) -> _Piece:
        data = to_bytes(text)
        cells = self._dialect.split(data, len(self.names))
        return _Piece(data, cells, cells.numbers(mark) if cells else None)

    def _read_regular(
        self, piece: _Piece, mark: str, line: int, readers: dict[int, ColumnReader]
    ) -> Block | None:
        """Read without the csv module, if every line is one full data row. Else return None."""
        (data, cells, numbers), width = piece, len(self.names)
        if cells is None or numbers is None or line < self.layout.first_line:
            return None
        block, (values, kinds) = Block(data, line, self.n_rows, len(cells) // width, True), numbers
        if any(skip.start < line + block.n_rows and line < skip.stop for skip in self.options.skip):
            return None
        # An empty row or a comment lacks the table's first number, or starts with a mark.
        first = next(iter(self.layout.shape.numeric), 0)
        is_suspect = np.isnan(values[first::width])
        if first:
            starts = cells.data.take(cells.starts[::width], mode="clip") if len(cells.data) else 0
            is_suspect |= np.isin(starts, list(b"#%@/"), kind="table")
        for record in block.lines()[0][is_suspect].tolist() if is_suspect.any() else ():
            if not record.strip(self._filler) or COMMENT.match(record):
                row, _ = next(self._dialect.records([record], line))
                if not self.is_data(row, record):
                    return None
        for index, reader in readers.items():
            own = slice(index, None, width)
            reader.add(cells[own], (values[own], kinds[own]) if reader.mark == mark else None)
        return block

    def _read_any(
        self, pieces: Iterator[_Piece], line: int, readers: dict[int, ColumnReader]
    ) -> Block:
        """Read one piece with the csv module, and the next too if it ends inside quotes."""
        n_taken = n_read = 0  # Characters

        def lines() -> Iterator[str]:
            nonlocal n_taken
            for piece in pieces:
                n_taken += len(text := to_text(piece.data))
                yield from _lines(text)

        texts: list[str] = []
        rows: list[Sequence[str]] = []
        for row, record in self._dialect.records(lines(), line):
            texts.append(record)
            if self.is_data(row, record):
                is_full = len(row.cells) == len(self.names)
                rows.append(row.cells if is_full else self._fit(row, self.n_rows + len(rows)))
            elif row.line >= self.layout.first_line and self.is_comment(row, record):
                self._comments.append(row.line)
            n_read += len(record)
            if n_read == n_taken:
                break
        for index, reader in readers.items():
            reader.add(Cells.of([cells[index] for cells in rows]))
        return Block(to_bytes("".join(texts)), line, self.n_rows, len(rows), False)

    def is_data(self, row: Row, record: str) -> bool:
        if row.line < self.layout.first_line or not record.strip(self._filler):
            return False
        if self.options.skip and self.options.skips(row.line):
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
        return self._dialect.records(_lines(to_text(block.data)), block.first_line)

    def row(self, index: int) -> Row:
        block = self.blocks[bisect.bisect(self.blocks, index, key=lambda b: b.first_row) - 1]
        if self._opened is None or self._opened[0] is not block:
            if block.is_regular:
                self._opened = block, block.lines()[0]
            else:
                records = self.records(block)
                self._opened = block, [row for row, text in records if self.is_data(row, text)]
        opened, offset = self._opened[1], index - block.first_row
        if isinstance(opened, list):
            return opened[offset]
        record = opened[offset : offset + 1].tolist()
        return next(self._dialect.records(record, block.first_line + offset))[0]

    def rows_containing(self, texts: Sequence[str]) -> Iterator[tuple[int, Row]]:
        words = {form(text) for text in texts for form in (str.lower, str.title, str.upper)}
        pattern = re.compile(f"(?:{'|'.join(map(re.escape, texts))})(?![a-z])")
        for block in self.blocks:
            whole = Cells.packed(block.data, np.array([0, len(block.data)], np.int64))
            if not whole.containing(words)[0]:
                continue
            rows = np.arange(block.first_row, block.first_row + block.n_rows)
            if block.is_regular:
                lines = block.lines()[0]
            else:
                lines = Cells.of([" ".join(self.row(index).cells) for index in rows.tolist()])
            hits = lines.containing(words)
            for index, text in zip(rows[hits].tolist(), lines[hits].tolist(), strict=True):
                if pattern.search(text.lower()):
                    yield index, self.row(index)

    def parts(self, columns: Sequence[int]) -> Iterator[Part]:
        header_line, width = self.layout.header.line if self.layout.header else 0, len(self.names)
        split = functools.partial(self._dialect.split, width=width)
        splits = in_order(split, (block.data for block in self.blocks), self.options.threads)
        for block, cells in zip(self.blocks, splits, strict=True):
            own = range(block.first_row, block.first_row + block.n_rows)
            if block.is_regular and cells:
                places = np.arange(own.start, own.stop)
                yield Part([cells[index::width] for index in columns], places)
                continue
            remaining, rows, found = iter(own), [], []
            for row, record in self.records(block):
                is_data = self.is_data(row, record)
                is_other = record.strip(self._filler) and not self.is_comment(row, record)
                if is_data or (0 < header_line < row.line and is_other):
                    rows.append(list(map(row.cell, range(width))))
                    if any(row.cells[width:]):  # A long footnote
                        rows[-1][-1] = self.separator.join(row.cells[width - 1 :])
                    found.append(next(remaining) if is_data else -1)
            if rows:
                yield Part([Cells.of([row[i] for row in rows]) for i in columns], np.array(found))


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()
