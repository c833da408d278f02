"""Several files as one table."""

from __future__ import annotations

import bisect
import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bisectkm.cli._console import count, quote
from bisectkm.cli._input import STDIN
from bisectkm.cli.tables.base import Part, ReadOptions, Row, Rows, Table
from bisectkm.cli.tables.column import Column
from bisectkm.cli.tables.formats import open_table, typed_table
from bisectkm.cli.tables.shards import find_shards, kind_of
from bisectkm.cli.tables.spelling import Spelling


@contextlib.contextmanager
def open_tables(paths: Sequence[str], options: ReadOptions) -> Iterator[Table]:
    """As `open_table`, for the rows of all these files and folders."""
    if STDIN in paths:
        raise ValueError("standard input cannot be combined with other files")
    shards, passed_over = find_shards(paths)
    names = [shard.name for shard in shards]
    kinds = {kind_of(name): name for name in names}
    if len(kinds) > 1:
        raise ValueError(f"{' and '.join(list(kinds.values())[:2])} are not of one format")
    with contextlib.ExitStack() as stack:
        if kind := next(iter(kinds)):
            table = typed_table(kind, shards, options)
        else:
            with _naming(names[0]):
                first = stack.enter_context(open_table(names[0], options))
            table = JoinedTable(first, names, options)
        table.notes.append(f"read {count(len(shards), 'file')}")
        if passed_over:
            others = count(len(passed_over), "file")
            table.notes.append(f"passed over {others} of another format, such as {passed_over[0]}")
        yield table


class JoinedTable(Table):
    """Files with the same columns, each read by itself and laid out in its own way."""

    def __init__(self, first: Table, paths: Sequence[str], options: ReadOptions) -> None:
        super().__init__(first.header, len(first.names))
        self.kind, self.line_word, self.is_typed = first.kind, first.line_word, first.is_typed
        self.tables = [first]
        self._paths, self.options = paths, options
        self._starts = [0]
        self._asked: Sequence[int] = ()  # The columns that were given to `spread`

    def not_measures(self, candidates: Sequence[int]) -> dict[int, str]:
        return self.tables[0].not_measures(candidates)

    def spread(self, columns: Sequence[int]) -> list[int]:
        with _naming(self._paths[0]):
            found = self.tables[0].spread(columns)
        self._asked = columns
        self.names, self.elements = self.tables[0].names, self.tables[0].elements
        return found

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        with _naming(self._paths[0]):
            pieces = [self.tables[0].read(wanted)]
        for path in self._paths[1:]:
            with _naming(path), open_table(path, self.options) as table:
                if table.full_header == self.full_header:
                    table.spread(self._asked)
                if (table.kind, table.names) != (self.kind, self.names):
                    raise ValueError(f"its format or columns are not those of {self._paths[0]}")
                pieces.append(table.read(wanted))
            self.tables.append(table)
        for table in self.tables:
            self._starts.append(self._starts[-1] + table.n_rows)
        self.n_rows = self._starts[-1]
        self.spellings = list(map(self._common_spelling, range(len(self.full_header))))
        return {index: _joined([piece.pop(index) for piece in pieces]) for index in wanted}

    def _common_spelling(self, index: int) -> Spelling:
        spellings = (table.spellings[index] for table in self.tables)
        numeric = [(s, p) for s, p in zip(spellings, self._paths, strict=True) if s.looks_numeric]
        settled = [(spelling, path) for spelling, path in numeric if not spelling.unsettled]
        for what, found in (
            ("units", {spelling.unit: path for spelling, path in numeric if spelling.unit}),
            ("decimal marks", {spelling.decimal: path for spelling, path in settled}),
        ):
            if len(found) > 1:
                both = " and ".join(list(found.values())[:2])
                raise ValueError(f"{both} have different {what} in {quote(self.title(index))}")
        return (settled or numeric)[0][0] if numeric else self.tables[0].spellings[index]

    def body(self, find: Callable[[Table, slice], Rows]) -> Rows:
        """Join the data rows that `find` gives for each file and its rows in the whole."""
        found = []
        spans = itertools.starmap(slice, itertools.pairwise(self._starts))
        for path, table, rows in zip(self._paths, self.tables, spans, strict=True):
            if table.n_rows:
                with _naming(path):
                    found.append(np.arange(rows.start, rows.stop)[find(table, rows)])
            self.notes += [f"{path}: {note}" for note in table.notes]
        return np.concatenate(found)

    def _number(self, index: int) -> int:
        return bisect.bisect(self._starts, index) - 1

    def row(self, index: int) -> Row:
        number = self._number(index)
        return self.tables[number].row(index - self._starts[number])

    def describe_cell(self, index: int, column: int) -> str:
        return f"{self._paths[self._number(index)]}, {super().describe_cell(index, column)}"

    def parts(self, columns: Sequence[int]) -> Iterator[Part]:
        for table, start in zip(self.tables, self._starts, strict=False):
            for cells, rows in table.parts(columns) if table.n_rows else ():
                yield Part(cells, np.where(rows < 0, rows, start + rows))


def files_of(table: Table) -> list[Table]:
    return table.tables if isinstance(table, JoinedTable) else [table]


def _joined(columns: Sequence[Column]) -> Column:
    words = None
    if any(column.words is not None for column in columns):
        masks = [np.zeros(len(c.values), np.bool_) if c.words is None else c.words for c in columns]
        words = np.concatenate(masks)
    return replace(
        max(columns, key=lambda column: column.spelling.looks_numeric),
        values=np.concatenate([column.values for column in columns]),
        words=words,
        zero_padded=any(column.zero_padded for column in columns),
    )


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
