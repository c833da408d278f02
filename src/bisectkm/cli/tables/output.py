"""What is written: the columns of the input that are kept, and those that the command adds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm.cli._console import progress
from bisectkm.cli.tables.base import NO_LABEL, Table
from bisectkm.cli.tables.spelling import Spelling

NEEDS_PLACES = "a .geojson file holds places: cluster them with --latlon LAT,LON"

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

    def parts(self) -> Iterator[list[NDArray[Any]]]:
        """Yield all columns for some rows at a time, as `Part` holds them."""
        table = self.table
        with progress("writing", table.n_rows) as advance:
            # With each row's index for its label, a part tells which rows it has.
            for part in table.parts_of(self.kept, np.arange(table.n_rows, dtype=np.int32)):
                rows = part.labels
                added = (
                    np.ma.masked_where(rows == NO_LABEL, values[rows])
                    for values in self.added.values()
                )
                yield [*part.columns, *added]
                advance(len(rows))
