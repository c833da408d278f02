"""What is written: the columns of the input that are kept, and those that the command adds."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import progress
from bisectkm.cli.tables.base import Part, Table, Values
from bisectkm.cli.tables.cells import EMPTY, UNUSUAL, WHOLE, Cells
from bisectkm.cli.tables.spelling import Spelling
from bisectkm.cli.tables.workers import in_order

Added = np.ma.MaskedArray[Any, Any]  # A value for each row of the table, masked where it has none


class Zones(NamedTuple):
    """What a map needs beside the table."""

    places: NDArray[np.float64]  # The latitude and longitude of each row of the table, or NaN
    clusters: Sequence[dict[str, Any]]  # As the summary lists them


@dataclass(frozen=True)
class Output:
    table: Table
    added: dict[str, Added]  # By name, the labels first
    keep: Sequence[int] | None = None  # None for the whole table
    zones: Zones | None = None  # Only if places were clustered

    @property
    def kept(self) -> Sequence[int]:
        return range(len(self.table.full_header)) if self.keep is None else self.keep

    @property
    def header(self) -> list[str] | None:
        if self.table.header is None:
            return None
        return [*(self.table.full_header[index] for index in self.kept), *self.added]

    @property
    def spellings(self) -> list[Spelling]:
        """How the numbers in each column's text cells are written."""
        kept = [self.table.spellings[index] for index in self.kept]
        return kept + [Spelling()] * len(self.added)

    def parts(self) -> Iterator[Part]:
        """Yield all columns for some rows at a time."""
        with progress("writing", self.table.n_rows) as advance:
            for columns, rows in self.table.parts(self.kept):
                added = (np.ma.masked_where(rows < 0, each[rows]) for each in self.added.values())
                yield Part([*columns, *added], rows)
                advance(len(rows))

    def typed_parts(self) -> Iterable[Part]:
        """As `parts`, for a format in which a column has one type, which all its cells settle."""
        if self.table.kind in ("npy", "parquet"):
            return self.parts()
        parts, rows = zip(*self.parts(), strict=True)
        columns = zip(*parts, strict=True)
        if self.table.kind != "text":
            return [Part(list(map(np.ma.concatenate, columns)), np.concatenate(rows))]
        pairs = zip(columns, self.spellings, strict=True)
        typed = in_order(lambda pair: _typed(*pair), pairs, self.table.options.threads)
        return list(map(Part, zip(*typed, strict=True), rows))


def _typed(pieces: Sequence[Values], spelling: Spelling) -> Sequence[Values]:
    """The pieces of one column as numbers, if `Spelling.typed` makes one of every filled cell."""
    numbers, last_kind = [], EMPTY
    for cells in pieces:
        if not isinstance(cells, Cells):
            return pieces
        values, kinds = cells.numbers(spelling.sure_mark)
        if str in map(type, map(spelling.typed, cells[kinds >= UNUSUAL].tolist())):
            return pieces
        if kinds.min() == EMPTY:
            values = np.ma.masked_array(np.nan_to_num(values), kinds == EMPTY)
        numbers.append(values)
        last_kind = max(last_kind, kinds.max())
    if last_kind == EMPTY:
        return pieces
    return [values.astype(np.int64) for values in numbers] if last_kind == WHOLE else numbers


def free_names(names: Iterable[str], taken: Iterable[str]) -> list[str]:
    """The names, but name_2 and so on for one that is taken or comes again."""
    found, used = [], set(taken)
    for name in names:
        others = (f"{name}_{number}" for number in itertools.count(2))
        found.append(next(each for each in itertools.chain([name], others) if each not in used))
        used.add(found[-1])
    return found
