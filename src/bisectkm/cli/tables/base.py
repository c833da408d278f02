"""What every kind of table offers, and the options for reading one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import quote
from bisectkm.cli.tables.cells import Cells
from bisectkm.cli.tables.column import Column, ColumnReader
from bisectkm.cli.tables.spelling import Spelling, learn_spellings

MAX_COLUMNS = 100_000
NO_LABEL = -1
_CELLS_AT_ONCE = 1 << 18

Values = Cells | NDArray[Any]  # Texts; numbers, perhaps masked; or objects, with None for a blank
Rows = slice | NDArray[np.intp]  # Some rows of a table, in order


@dataclass(frozen=True)
class ReadOptions:
    """What the user has settled. None leaves a choice to the reader."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None  # The header's line, or 0 for a table without one
    skip: Sequence[range] = ()  # Lines that are not data
    na: Sequence[str] = ()
    sheet: str | None = None
    missing_vectors: bool = False  # Whether a row may lack its whole vector
    threads: int = 1

    def skips(self, line: int) -> bool:
        return any(line in lines for lines in self.skip)


class Row(NamedTuple):
    line: int  # As an editor or a spreadsheet numbers it
    cells: Sequence[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


class Part(NamedTuple):
    """Some rows on their way to another format."""

    columns: Sequence[Values]
    rows: NDArray[np.intp]  # Their places among the table's rows; -1 for a line that is skipped


class Table(ABC):
    """A table that can be read as numbers once, and then written back with labels."""

    kind: str  # Its format
    options: ReadOptions
    line_word = "row"
    is_typed = False  # Whether the format itself says where the header and the data are

    def __init__(self, header: Sequence[str] | None, width: int) -> None:
        check_width(width)
        self.header = header
        self.full_header = [*(header or ()), *[""] * (width - len(header or ()))]
        self.names = [cell.strip() for cell in self.full_header]
        self.spellings = [Spelling(unsettled=",")] * width  # Of the numbers in text cells
        self.n_rows = 0  # Known after `read`
        self.notes: list[str] = []  # What the summary should say about how it was read
        #: For each column that `spread` added: the column of vectors, and its place in them.
        self.elements: dict[int, tuple[int, int]] = {}

    @abstractmethod
    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        """Return these columns of all data rows."""

    @abstractmethod
    def row(self, index: int) -> Row:
        """Return one data row as text, for a message or a closer look."""

    def rows(self, indices: Iterable[int]) -> dict[int, Row]:
        """Return some data rows from anywhere in the table."""
        return {index: self.row(index) for index in sorted(indices)}

    @abstractmethod
    def parts(self, columns: Sequence[int]) -> Iterator[Part]:
        """Yield these columns of the rows below the header. No part is empty."""

    def check_writable(self, columns: Sequence[int]) -> None:  # noqa: B027 (most formats need none)
        """Refuse, before the work, to write columns of which a value would change."""

    def not_measures(self, candidates: Sequence[int]) -> dict[int, str]:
        """The columns that the format itself sets apart from the data, each with the reason."""
        return {}

    def beside_vectors(
        self, sizes: dict[int, float], n_plain: int, rest: Sequence[int]
    ) -> dict[int, str]:
        """Leave the rest out for one column of vectors, or ask if it may not be the data.

        `sizes` are the numbers in a cell of each such column, and `n_plain` those in the rest.
        """
        [(chosen, size), *others] = sizes.items()
        if others or size < n_plain or not self.vector_width(chosen):
            names = " and ".join(quote(self.title(index)) for index in sizes)
            raise ValueError(
                f"there are lists or records of numbers in {names}: "
                "name what to cluster with --columns, or leave those out with --exclude"
            )
        reason = f"beside the vectors in {quote(self.title(chosen))}"
        return {index: reason for index in rest if index != chosen}

    def vector_width(self, column: int) -> int:
        """The length of a column's vectors, or 0 if it holds none."""
        return 0

    def spread(self, columns: Sequence[int]) -> list[int]:
        """Replace each column of vectors by new columns, one for each element."""
        found: list[int] = []
        for index in columns:
            width = self.vector_width(index)
            check_width(len(self.names) + width)
            new = range(len(self.names), len(self.names) + width)
            self.elements |= {column: (index, place) for place, column in enumerate(new)}
            self.names += [f"{self.title(index)}[{place}]" for place in range(width)]
            found += new or [index]
        return found

    def stored(self, column: int) -> int:
        """The column in the file: for an element, that of its vectors."""
        return self.elements[column][0] if column in self.elements else column

    def rows_containing(self, texts: Sequence[str]) -> Iterator[tuple[int, Row]]:
        """Yield the data rows that have one of these lower-case texts, each with its index."""
        return iter(())

    def stack(self, columns: dict[int, Column]) -> NDArray[Any]:
        """Put columns side by side."""
        arrays = [column.values for column in columns.values()]
        matrix = np.empty((len(arrays[0]), len(arrays)))
        for rows in row_slices(len(matrix), min(4 * len(arrays), 256)):  # These stay in the cache.
            for target, values in zip(matrix[rows].T, arrays, strict=True):
                target[:] = values[rows]
        return matrix

    def title(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def describe_cell(self, index: int, column: int) -> str:
        """Return "line 7, column 'age': 'ten'"."""
        row = self.row(index)
        name = quote(self.names[column]) if self.names[column] else column + 1
        return f"{self.line_word} {row.line}, column {name}: {quote(row.cell(column))}"


def nth(rows: Rows, place: int | np.integer[Any]) -> int:
    """The index in the table of one of these rows."""
    return int(rows.start + place if isinstance(rows, slice) else rows[place])


def row_slices(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into runs that are small enough to copy."""
    step = max(1, _CELLS_AT_ONCE // width)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"the table has {width:,} columns; the limit is {MAX_COLUMNS:,}")


def column_readers(
    samples: Sequence[Sequence[str]], options: ReadOptions, separator: str | None = None
) -> list[ColumnReader]:
    """Return a reader for each column, given the first cells of each."""
    samples = [[cell for cell in sample if cell.strip() not in options.na] for sample in samples]
    spellings = learn_spellings(samples, options.decimal, separator)
    return [ColumnReader(*pair, options.na) for pair in zip(spellings, samples, strict=True)]
