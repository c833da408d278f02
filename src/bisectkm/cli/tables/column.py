"""A column as numbers, and the reader that collects one from cells."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import enlarged
from bisectkm.cli.tables.cells import EMPTY, WORD, Cells, Numbers, joined
from bisectkm.cli.tables.spelling import Spelling, dissect

ZERO_PADDED = re.compile(r"\s*0\d\d+\s*")

_WORDS_THAT_PROVE_TEXT = 10_000
_TO_SHAPE = bytes.maketrans(b"23456789", b"11111111")


@dataclass(frozen=True)
class Column:
    values: NDArray[Any]  # NaN where a cell has no number
    words: NDArray[np.bool_] | None = None  # The cells that are neither numbers nor missing
    spelling: Spelling = Spelling()  # noqa: RUF009 (it is immutable)
    zero_padded: bool = False  # Has cells such as 007074

    @classmethod
    def of_text(cls, n_rows: int) -> Column:
        return cls(np.broadcast_to(np.nan, n_rows), np.broadcast_to(True, n_rows))

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Column:
        words = None if self.words is None else self.words[rows]
        return replace(self, values=self.values[rows], words=words)

    @property
    def first_word(self) -> int | None:
        return int(self.words.argmax()) if self.words is not None and self.words.any() else None

    @property
    def is_empty(self) -> bool:
        starts_empty = np.isnan(self.values[:1]).all()
        return bool(starts_empty and self.first_word is None and np.isnan(self.values).all())

    @property
    def is_text(self) -> bool:
        if self.words is None or self.spelling.looks_numeric:
            return False
        return bool(self.words.sum() > np.count_nonzero(~np.isnan(self.values)))


class ColumnReader:
    """Takes a column's cells block by block."""

    def __init__(self, spelling: Spelling, sample: Sequence[str], na: Sequence[str]) -> None:
        self.spelling = spelling
        self._zero_padded = any(map(ZERO_PADDED.fullmatch, sample))
        self._na = na
        self.room: NDArray[np.float64] = np.empty(0)  # For the values. It grows if it has to.
        self._n_rows = 0
        self._words: list[NDArray[np.intp]] = []
        self._n_words = 0
        self._has_numbers = spelling.looks_numeric
        self._learn: Callable[[list[str]], Spelling] | None = None
        self._held: list[Cells] = []

    def defer(self, learn: Callable[[list[str]], Spelling]) -> None:
        """Hold back all but plain whole numbers, until `learn` can tell the spelling from them."""
        self._learn = learn

    @property
    def is_dismissed(self) -> bool:
        """Whether the column is so clearly text that its other cells don't matter."""
        return not self._has_numbers and self._n_words >= _WORDS_THAT_PROVE_TEXT

    @property
    def mark(self) -> str:
        """The decimal mark of the cells that need no closer look."""
        return "" if self._learn else self.spelling.sure_mark

    def add(self, cells: Cells, numbers: Numbers | None = None) -> None:
        """`numbers` are `cells.numbers(self.mark)`, if the caller has them."""
        if self.is_dismissed:
            return
        spelling = self.spelling
        values, kinds = numbers or cells.numbers(self.mark)
        # Among percentages, a plain number is a fault too.
        others = (kinds > EMPTY if spelling.unit == "%" else kinds == WORD).nonzero()[0]
        if self._learn and (self._held or len(others)):
            self._held.append(joined([cells]))
            return
        if len(others):
            firsts, places = cells[others].distinct()
            readings, is_word = self._read_others(cells[others[firsts]])
            values[others] = readings[places]
            self._words.append(others[is_word[places]] + self._n_rows)
            self._n_words += len(self._words[-1])
        self._has_numbers = self._has_numbers or not np.isnan(values).all()
        start, self._n_rows = self._n_rows, self._n_rows + len(values)
        self.room = enlarged(self.room, self._n_rows, self._n_rows + start // 2)
        self.room[start : self._n_rows] = values

    def _read_others(self, cells: Cells) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The values of cells that are not plain numbers, and which of them are words."""
        spelling = self.spelling
        values, is_word = np.full(len(cells), np.nan), np.zeros(len(cells), np.bool_)
        is_left = np.ones(len(cells), np.bool_)
        if spelling.looks_numeric:
            # Many cells have few shapes, such as $1,101.10. Where undressing gives the right value
            # for a shape, it does so for all its cells.
            shapes = _shapes(cells)
            firsts, places = shapes.distinct()
            examples = shapes[firsts].tolist()
            is_right = _undressed(examples, spelling) == np.array([*map(spelling.read, examples)])
            is_left = ~is_right[places] | cells.containing(filter(None, self._na))
            values[~is_left] = _undressed(cells[~is_left].tolist(), spelling)
        texts = cells[is_left].tolist()
        readings = [math.nan if text.strip() in self._na else spelling.read(text) for text in texts]
        values[is_left] = np.array(readings, np.float64)
        is_word[is_left] = [reading is None for reading in readings]
        return values, is_word

    def _read_held(self, learn: Callable[[list[str]], Spelling]) -> None:
        held, self._held, self._learn = self._held, [], None
        examples: dict[str, str] = {}  # A cell of each shape
        for cells in held:
            shapes = _shapes(cells)
            firsts = shapes.distinct()[0]
            examples.update(zip(shapes[firsts].tolist(), cells[firsts].tolist(), strict=True))
        found = [cell for cell in examples.values() if cell.strip() not in self._na]
        has_whole_numbers = not np.isnan(self.room[: self._n_rows]).all()
        self.spelling = learn([*found, "1"] if has_whole_numbers else found)
        for cells in held:
            self.add(cells)

    def finish(self, n_rows: int) -> Column:
        if self._learn and self._held:
            self._read_held(self._learn)
        values, words = self.room[: self._n_rows], None
        self.room = np.empty(0)
        if self._n_words:
            words = np.ones(n_rows, np.bool_)  # Rows after a dismissal count as words.
            words[: len(values)] = False
            words[np.concatenate(self._words)] = True
        if len(values) < n_rows:
            values = Column.of_text(n_rows).values
        values = without_sentinels(values, self._na, self.spelling.decimal)
        return Column(values, words, self.spelling, self._zero_padded)


def _shapes(cells: Cells) -> Cells:
    """The cells with 1 for each digit but 0."""
    own = joined([cells])
    return Cells(bytes(own.data).translate(_TO_SHAPE), own.starts, own.ends)


def _undressed(texts: Sequence[str], spelling: Spelling) -> NDArray[np.float64]:
    bare = spelling.undress("\0".join(text.replace("\0", "?").strip() for text in texts))
    return Cells.of(bare.split("\0")[: len(texts)]).numbers(".")[0]


def without_sentinels(values: NDArray[Any], na: Sequence[str], mark: str = ".") -> NDArray[Any]:
    """Turn the numbers that stand for "missing", such as -99, into NaN."""
    for written in filter(None, map(dissect, na)):
        if not written.unit:
            sentinel = written.values.get(mark, next(iter(written.values.values())))
            values = np.where(values == sentinel, np.nan, values)
    return values
