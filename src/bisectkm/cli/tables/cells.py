"""A column of text cells in one buffer, so that no Python object is made for each."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.types import Floats, Ids
from bisectkm.cli.tables import cell_bytes, cell_numbers

#: The kinds of cells. WHOLE and DECIMAL have up to 15 digits, and are written as a program would
#: write them. UNUSUAL is any other number that `float` reads, such as 007, +3 or 1e5.
EMPTY, WHOLE, DECIMAL, UNUSUAL, WORD = range(5)

Numbers = tuple[Floats, NDArray[np.uint8]]  # For each cell: its value or NaN, and its kind


def to_bytes(text: str) -> bytes:
    """UTF-8, which here also holds the stand-ins for bytes that could not be decoded."""
    return text.encode("utf-8", "surrogatepass")


def to_text(data: Any) -> str:
    return str(data, "utf-8", "surrogatepass")


def as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


class Cells:
    """Cell i is data[starts[i]:ends[i]]."""

    def __init__(self, data: Any, starts: Ids, ends: Ids) -> None:
        self.data, self.starts, self.ends = data, starts, ends

    @classmethod
    def packed(cls, data: Any, offsets: Ids) -> Cells:
        return cls(data, offsets[:-1], offsets[1:])

    @classmethod
    def of(cls, texts: Sequence[str]) -> Cells:
        whole = "".join(texts)
        sizes = map(len, texts if whole.isascii() else map(to_bytes, texts))
        return cls.packed(to_bytes(whole), np.fromiter([0, *sizes], np.int64).cumsum())

    @classmethod
    def where(cls, mask: NDArray[np.bool_], text: str) -> Cells:
        """This text in some rows, and nothing in the others."""
        data = to_bytes(text)
        return cls(data, np.zeros(len(mask), np.int64), mask * np.int64(len(data)))

    @classmethod
    def spelled(cls, values: NDArray[Any], mark: str = ".", blank: str = "") -> Cells:
        """Any array as text. Floats get this decimal mark, and masked values become `blank`."""
        plain = np.asarray(values)
        if plain.dtype.kind == "f" and plain.itemsize <= 8:
            data, offsets = cell_numbers.write_floats(plain.astype(np.float64))
            cells = cls.packed(data.tobytes().replace(b".", mark.encode()), offsets)
        elif plain.dtype.kind != "b" and np.can_cast(plain.dtype, np.int64):
            cells = cls.packed(*cell_numbers.write_integers(plain.astype(np.int64)))
        else:
            cells = cls.of(list(map(as_text, plain.tolist())))
        return cells.changed(np.ma.getmaskarray(values), lambda _: blank)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> Cells:
        return Cells(self.data, self.starts[rows], self.ends[rows])

    def tolist(self) -> list[str]:
        return cell_bytes.decode(self.data, self.starts, self.ends)

    def numbers(self, mark: str) -> Numbers:
        """Read the cells as `float` would. Without a decimal mark, 1.5 is a word."""
        return cell_numbers.read(self.data, self.starts, self.ends, ord(mark) if mark else -1)

    def distinct(self) -> tuple[Ids, Ids]:
        """The first cell with each text, and for every cell the place of its text among those."""
        return cell_bytes.distinct(self.data, self.starts, self.ends)

    def containing(self, words: Iterable[str]) -> NDArray[np.bool_]:
        """Which cells contain one of the words, whatever the case of the letters A to Z."""
        wanted = list({to_bytes(word).lower() for word in words})
        return cell_bytes.containing(self.data, self.starts, self.ends, wanted)

    def changed(self, mask: NDArray[np.bool_], change: Callable[[str], str]) -> Cells:
        """With a function applied to some of the cells."""
        if not mask.any():
            return self
        old, new = joined([self]), Cells.of(list(map(change, self[mask].tolist())))
        starts, ends = old.starts.copy(), old.ends.copy()
        starts[mask], ends[mask] = new.starts + len(old.data), new.ends + len(old.data)
        return Cells(b"".join([old.data, new.data]), starts, ends)


def joined(pieces: Sequence[Cells | str]) -> Cells:
    """The pieces side by side, a string in every row. The result's data has its cells in order."""
    n = next(len(piece) for piece in pieces if isinstance(piece, Cells))
    columns = [Cells.where(np.ones(n, bool), p) if isinstance(p, str) else p for p in pieces]
    offsets = np.zeros(n + 1, np.int64)
    np.cumsum(sum(cells.ends - cells.starts for cells in columns), out=offsets[1:])
    data, places = np.empty(offsets[-1], np.uint8), offsets[:-1].copy()
    for cells in columns:
        cell_bytes.copy(cells.data, cells.starts, cells.ends, data, places)
    return Cells.packed(data, offsets)
