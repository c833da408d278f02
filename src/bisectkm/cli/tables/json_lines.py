"""JSON Lines: an object or an array on each line."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from bisectkm.cli._console import quote
from bisectkm.cli.tables.base import (
    Labels,
    Part,
    ReadOptions,
    Row,
    Table,
    as_text,
    check_width,
    column_readers,
    row_slices,
)
from bisectkm.cli.tables.column import Column

MAX_CELLS = 100_000_000


class JsonLinesTable(Table):
    """The keys are the columns. Those of a nested object are named as in `size.width`."""

    kind = "jsonl"
    line_word = "line"
    is_typed = True

    def __init__(self, lines: Iterable[str], options: ReadOptions) -> None:
        self._options = options
        self.texts = {line: text for line, text in enumerate(lines, 1) if text.strip()}
        self._lines = list(self.texts)
        records = list(itertools.starmap(_parse, self.texts.items()))
        keys = list(dict.fromkeys(itertools.chain.from_iterable(records)))
        if len(keys) * len(records) > MAX_CELLS:
            raise ValueError(f"the table has more than the limit of {MAX_CELLS:,} cells")
        self.keys = keys
        super().__init__(None if keys[:1] == [0] else list(map(str, keys)), len(keys))
        self._cells = [[record.get(key) for record in records] for key in keys]
        self._owners: dict[int, int] = {}  # For each element of a vector, its column
        self.n_rows = len(records)

    def _vector_width(self, index: int) -> int:
        first = next((cell for cell in self._cells[index] if cell is not None), None)
        is_vector = isinstance(first, list) and all(type(x) in (int, float) for x in first)
        return len(first) if is_vector and first else 0

    def not_measures(self, candidates: Sequence[int]) -> dict[int, str]:
        lists = list(filter(self._vector_width, candidates))
        even = [i for i in lists if self._first_uneven(i) is None]
        if len(even) == 1 and self._vector_width(even[0]) >= len(candidates):
            reason = f"beside the vectors in {quote(self.title(even[0]))}"
            return {index: reason for index in candidates if index != even[0]}
        return {index: "uneven lists" for index in lists if index not in even}

    def _first_uneven(self, index: int) -> int | None:
        width, cells = self._vector_width(index), self._cells[index]
        fits = (cell is None or (isinstance(cell, list) and len(cell) == width) for cell in cells)
        return next((row for row, is_even in enumerate(fits) if not is_even), None)

    def spread(self, columns: Sequence[int]) -> list[int]:
        found = []
        for index in columns:
            if not (width := self._vector_width(index)):
                found.append(index)
                continue
            if (row := self._first_uneven(index)) is not None:
                raise ValueError(f"{self.describe_cell(row, index)} is no list of {width} numbers")
            check_width(len(self.names) + width)
            vectors = (cell or [None] * width for cell in self._cells[index])
            for place, cells in enumerate(zip(*vectors, strict=True)):
                found.append(len(self.names))
                self._owners[len(self.names)] = index
                self.names.append(f"{self.title(index)}[{place}]")
                self.spellings.append(self.spellings[index])
                self._cells.append(list(cells))
        return found

    def stored(self, column: int) -> int:
        return self._owners.get(column, column)

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        columns = {}
        for index in wanted:
            texts = list(map(as_text, self._cells[index]))
            [reader] = column_readers([texts[:100]], self._options, ",")
            reader.add_cells(texts)
            columns[index] = reader.finish(self.n_rows)
        return columns

    def row(self, index: int) -> Row:
        return Row(self._lines[index], [as_text(cells[index]) for cells in self._cells])

    def parts(self, labels: Labels) -> Iterator[Part]:
        for rows in row_slices(self.n_rows, len(self.names)):
            columns = (map(_plain, cells[rows]) for cells in self._cells[: len(self.keys)])
            yield Part([np.fromiter(cells, object) for cells in columns], labels[rows])


def _parse(line: int, text: str) -> dict[Any, Any]:
    try:
        record = json.loads(text)
        if isinstance(record, dict):
            return dict(_flatten(record))
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, list):
        raise ValueError(f"line {line} is no JSON object or array: {quote(text.strip())}")
    return dict(enumerate(record))


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _plain(cell: Any) -> Any:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell
