"""JSON Lines: an object or an array on each line."""

from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import quote
from bisectkm.cli.tables.base import Part, ReadOptions, Row, Table, column_readers, row_slices
from bisectkm.cli.tables.cells import Cells, as_text
from bisectkm.cli.tables.column import Column, without_sentinels

MAX_CELLS = 100_000_000
_LINES_AT_ONCE = 1000
_LISTS = list, np.ndarray
_DEEPEST = 100  # Objects inside more objects than this are cells.

Record = dict[Any, Any]
Path = tuple[str | int, ...]  # The keys that lead to a cell


class JsonLinesTable(Table):
    """The keys are the columns. Those of a nested object are named as in `size.width`."""

    kind = "jsonl"
    line_word = "line"
    is_typed = True

    def __init__(self, lines: Iterable[str], options: ReadOptions) -> None:
        self.options = options
        numbered = {line: text for line, text in enumerate(lines, 1) if not text.isspace()}
        self._lines, self.texts = list(numbered), list(numbered.values())
        n = len(numbered)
        columns: dict[Path, list[Any]] = {}
        for start in range(0, n, _LINES_AT_ONCE):
            some = slice(start, start + _LINES_AT_ONCE)
            for path, cells in _columns(_parse(self._lines[some], self.texts[some]), ()):
                if path not in columns:
                    if (len(columns) + 1) * n > MAX_CELLS:
                        raise ValueError(f"the table is over the limit of {MAX_CELLS:,} cells")
                    columns[path] = [None] * n
                columns[path][some] = cells
        # A key that holds an object or else nothing is no column of its own.
        for path in {path[:-1] for path in columns}.intersection(columns):
            if all(cell is None for cell in columns[path]):
                del columns[path]
        names = [".".join(map(str, path)) for path in columns]
        super().__init__(names if self.texts[0].lstrip()[0] == "{" else None, len(names))
        self._cells, self.n_rows = list(columns.values()), n

    def not_measures(self, candidates: Sequence[int]) -> dict[int, str]:
        n_plain = sum(type(self._first(index)) in (int, float) for index in candidates)
        lists, sizes = list(filter(self._first_length, candidates)), {}
        for index in lists:
            lengths = self._lengths(index)
            lengths = lengths[lengths >= 0]
            size = float(lengths.mean())
            if size > n_plain or 2 * np.mean(lengths == self._first_length(index)) > 1:
                sizes[index] = size
        if sizes:
            return self.beside_vectors(sizes, n_plain, candidates)
        return dict.fromkeys(lists, "uneven lists")

    def _first(self, index: int) -> Any:
        return _unpacked(next((cell for cell in self._cells[index] if cell is not None), None))

    def _first_length(self, index: int) -> int:
        """The length of a column's first value if that is a vector, and else 0."""
        first = self._first(index)
        return len(first) if type(first) is list and set(map(type, first)) <= {int, float} else 0

    def _lengths(self, index: int) -> NDArray[Any]:
        """The length of each list; -1 for a null, and 0 for anything else."""
        cells = self._cells[index]
        return np.array([-1 if c is None else len(c) if type(c) in _LISTS else 0 for c in cells])

    def vector_width(self, column: int) -> int:
        width = self._first_length(column)
        if width and (is_odd := ~np.isin(self._lengths(column), (-1, width))).any():
            place = self.describe_cell(int(is_odd.argmax()), column)
            raise ValueError(f"{place} is no list of {width} numbers")
        return width

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        columns: dict[int, Column] = {}
        for index in dict.fromkeys(map(self.stored, wanted)):
            elements = [i for i, (stored, _) in self.elements.items() if stored == index]
            if elements:
                matrix = without_sentinels(self._vectors(index, len(elements)), self.options.na)
                columns.update(zip(elements, map(Column, matrix.T), strict=True))
            else:
                columns[index] = self._column(self._cells[index])
        return columns

    def _vectors(self, index: int, width: int) -> NDArray[np.float64]:
        matrix = np.empty((self.n_rows, width))
        for row, cell in enumerate(self._cells[index]):
            try:
                matrix[row] = cell
            except (TypeError, ValueError, OverflowError):
                place = self.describe_cell(row, index)
                raise ValueError(f"{place} is no list of {width} numbers") from None
        return matrix

    def _column(self, cells: list[Any]) -> Column:
        kinds = set(map(type, cells))
        if kinds <= {int, float, type(None)}:
            with contextlib.suppress(OverflowError):
                return Column(without_sentinels(np.array(cells, np.float64), self.options.na))
        texts = cells if kinds == {str} else [as_text(_unpacked(cell)) for cell in cells]
        [reader] = column_readers([texts[:100]], self.options, ",")
        for rows in row_slices(self.n_rows, 16):
            if not reader.is_dismissed:
                reader.add(Cells.of(texts[rows]))
        return reader.finish(self.n_rows)

    def row(self, index: int) -> Row:
        cells = [_unpacked(cells[index]) for cells in self._cells]
        cells += [cells[stored] and cells[stored][at] for stored, at in self.elements.values()]
        return Row(self._lines[index], list(map(as_text, cells)))

    def parts(self, columns: Sequence[int]) -> Iterator[Part]:
        for rows in row_slices(self.n_rows, len(self.names)):
            cells = [np.fromiter(map(_unpacked, self._cells[i][rows]), object) for i in columns]
            yield Part(cells, np.arange(rows.start, rows.stop))


def _parse(lines: Sequence[int], texts: Sequence[str]) -> list[Record]:
    """Many lines take half the time as one array. They are parsed singly to find a fault."""
    try:
        found = json.loads(f"[{','.join(texts)}]")
    except (ValueError, RecursionError):
        found = []
    ends = {text.rstrip()[-1] for text in texts}
    if len(found) != len(texts) or not ends <= {"}", "]"} or set(map(type, found)) - {dict, list}:
        if len(texts) == 1:
            text = quote(texts[0].strip())
            raise ValueError(f"line {lines[0]} is no JSON object or array: {text}")
        return [_parse([line], [text])[0] for line, text in zip(lines, texts, strict=True)]
    return [each if type(each) is dict else dict(enumerate(each)) for each in found]


def _packed(cell: Any) -> Any:
    """A list of floats as an array, which takes a quarter of the memory."""
    return np.array(cell) if type(cell) is list and set(map(type, cell)) == {float} else cell


def _unpacked(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def _columns(records: list[Record], above: Path) -> Iterator[tuple[Path, list[Any]]]:
    for key in dict.fromkeys(itertools.chain.from_iterable(records)):
        path, cells = (*above, key), list(map(dict.get, records, itertools.repeat(key)))
        kinds = set(map(type, cells))
        if dict in kinds and len(path) < _DEEPEST:
            yield from _columns([cell if type(cell) is dict else {} for cell in cells], path)
            cells = [None if type(cell) is dict else cell for cell in cells]
        yield path, list(map(_packed, cells)) if list in kinds else cells
