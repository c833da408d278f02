"""A column as numbers, and the reader that collects one from cells."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli.tables.spelling import Spelling, dissect

ZERO_PADDED = re.compile(r"\s*0\d\d+\s*")

_WORDS_THAT_PROVE_TEXT = 10_000
_TO_SHAPE = str.maketrans("23456789", "11111111")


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
        self._zero_padded = any(map(ZERO_PADDED.fullmatch, sample))
        self._na = na
        self._gaps = dict.fromkeys(["", "NA", *na], "nan")
        self._values = bytearray()  # Grows in place, unlike an array
        self._words: list[NDArray[np.intp]] = [np.empty(0, np.intp)]
        self._n_rows = 0
        self._n_words = 0
        self._has_numbers = spelling.looks_numeric
        self._learn: Callable[[list[str]], Spelling] | None = None
        self._held: list[Sequence[str] | NDArray[np.float64]] = []
        self._adopt(spelling)

    def _adopt(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self._float_may_try = not spelling.unit and "." not in spelling.unsettled
        # Whether NumPy may parse the next block's cells itself, for `add_numbers`.
        self.is_plain = self._float_may_try and spelling.decimal == "."

    def defer(self, learn: Callable[[list[str]], Spelling]) -> None:
        """Hold back all but plain whole numbers, until `learn` can tell the spelling from them."""
        self._learn = learn

    @property
    def is_deferred(self) -> bool:
        return self._learn is not None

    @property
    def is_dismissed(self) -> bool:
        """Whether the column is so clearly text that its other cells don't matter."""
        return not self._has_numbers and self._n_words >= _WORDS_THAT_PROVE_TEXT

    def add_numbers(self, values: NDArray[np.float64]) -> None:
        if self._held:
            self._held.append(values)
            return
        self._has_numbers = self._has_numbers or not np.isnan(values).all()
        self._values += values.tobytes()
        self._n_rows += len(values)

    def add_cells(self, cells: Sequence[str]) -> None:
        if self.is_dismissed:
            return
        may_try = self._float_may_try and not (self._learn and "." in "".join(cells))
        values = self._read_with_float(cells) if may_try else None
        self.is_plain &= values is not None and not np.isnan(values).any()
        if values is None and self._learn:
            self._held.append(cells)
            return
        if values is None and self.spelling.looks_numeric:
            values = self._read_by_shape(cells)
        if values is None:
            values = self._read_one_by_one(cells)
        self.add_numbers(values)

    def _read_with_float(self, cells: Sequence[str]) -> NDArray[np.float64] | None:
        cells = list(map(self._gaps.get, cells, cells))
        joined = "\0".join(cells)
        if "_" in joined:  # Python alone reads 2024_01 as a number.
            return None
        if self.spelling.decimal == ",":
            if "." in joined or joined.count("\0") != len(cells) - 1:
                return None
            cells = joined.replace(",", ".").split("\0")
        return _floats(cells)

    def _read_by_shape(self, cells: Sequence[str]) -> NDArray[np.float64] | None:
        """Undress all cells at once, if that reads each of their few shapes, such as $1,101.10."""
        spelling, cells = self.spelling, list(map(str.strip, cells))
        joined = "\0".join(map(self._gaps.get, cells, cells))
        shapes = list(set(joined.translate(_TO_SHAPE).split("\0")) - {"nan"})
        quick = _floats(list(map(spelling.undress, shapes)))
        if quick is None or quick.tolist() != list(map(spelling.read, shapes)):
            return None
        bare = spelling.undress(joined).split("\0")
        return _floats(bare) if len(bare) == len(cells) else None

    def _read_one_by_one(self, cells: Sequence[str]) -> NDArray[np.float64]:
        known = {
            cell: math.nan if cell.strip() in self._na else self.spelling.read(cell)
            for cell in set(cells)
        }
        readings = list(map(known.__getitem__, cells))
        words = np.flatnonzero([reading is None for reading in readings])
        self._words.append(words + self._n_rows)
        self._n_words += len(words)
        return np.array(readings, np.float64)

    def _read_held(self, learn: Callable[[list[str]], Spelling]) -> None:
        held, self._held, self._learn = self._held, [], None
        examples: dict[str, str] = {}  # A cell of each shape
        for cells in held:
            texts = ["1"] if isinstance(cells, np.ndarray) else cells
            shapes = "\0".join(texts).translate(_TO_SHAPE).split("\0")
            examples.update(zip(shapes, texts, strict=False))
        has_whole_numbers = not np.isnan(np.frombuffer(self._values)).all()
        found = [*examples.values(), "1"] if has_whole_numbers else list(examples.values())
        self._adopt(learn([cell for cell in found if cell.strip() not in self._na]))
        for cells in held:
            if isinstance(cells, np.ndarray):
                self.add_numbers(cells)
            else:
                self.add_cells(cells)

    def finish(self, n_rows: int) -> Column:
        if self._learn and self._held:
            self._read_held(self._learn)
        values = np.frombuffer(self._values, np.float64)
        self._values = bytearray()
        words = None
        if self._n_words:
            words = np.ones(n_rows, np.bool_)  # Rows after a dismissal count as words.
            words[: len(values)] = False
            words[np.concatenate(self._words)] = True
        if len(values) < n_rows:
            values = Column.of_text(n_rows).values
        values = without_sentinels(values, self._na)
        return Column(values, words, self.spelling, self._zero_padded)


def _floats(cells: Sequence[str]) -> NDArray[np.float64] | None:
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None


def without_sentinels(values: NDArray[Any], na: Sequence[str]) -> NDArray[Any]:
    """Turn the numbers that stand for "missing", such as -99, into NaN."""
    for word in na:
        written = dissect(word)
        if written and not written.unit:
            values = np.where(values == next(iter(written.values.values())), np.nan, values)
    return values
