"""Parquet's columns of lists and tensors, whose cells are the vectors to cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.extras import needs_extra
from bisectkm._base.vector_columns import is_vector_type, vector_rows
from bisectkm.cli._console import count, quote
from bisectkm.cli.tables.arrow_cells import is_number, leaf_types, leaves
from bisectkm.cli.tables.parquet_files import ParquetFiles

with needs_extra("tables"):
    import pyarrow as pa


class VectorColumn:
    """Reads one such column. Its first rows settle the length that all vectors must have."""

    def __init__(self, files: ParquetFiles, index: int, may_be_missing: bool) -> None:
        self._files, self._may_be_missing = files, may_be_missing
        self._name = quote(files.schema.names[index])
        cells = _first_filled(files, index)
        if cells is None:
            raise ValueError(f"the column {self._name} has no vectors")
        lengths = _lengths(cells)
        [(self._length, _)] = Counter(lengths[lengths > 0].tolist()).most_common(1)
        usual = int(np.argmax(lengths == self._length))
        self.width = sum(map(len, leaves(cells[usual : usual + 1])))

    def rows(self, cells: Any, start: int) -> NDArray[Any]:
        """Return a batch's vectors as rows, with NaN for those that may be missing."""
        lengths = _lengths(cells)
        is_present = lengths > 0 if self._may_be_missing else np.ones(len(cells), np.bool_)
        for row in np.flatnonzero(is_present & (lengths != self._length))[:1].tolist():
            place = f"{self._files.place(start + row)}, column {self._name}"
            if lengths[row] <= 0:
                raise ValueError(
                    f"{place} has no vector: add --missing blank to leave such rows without a label"
                )
            raise ValueError(f"{place} has {count(lengths[row], 'value')}, not {self._length:,}")
        if is_present.all():
            return self._even_rows(cells, start + np.arange(len(cells)))
        found = np.empty((0, self.width), np.float16)
        if is_present.any():
            found = self._even_rows(
                cells.filter(pa.array(is_present)), start + np.flatnonzero(is_present)
            )
        rows = np.full((len(cells), self.width), np.nan, np.result_type(found, np.float16))
        rows[is_present] = found
        return rows

    def _even_rows(self, cells: Any, places: NDArray[Any]) -> NDArray[Any]:
        """The outer lists are known to be of one length, but those inside them are not."""
        try:
            rows = vector_rows(self._name, cells)
            if rows.shape[1] == self.width:
                return rows if rows.dtype.kind in "fiu" else rows.astype(np.float64)
        except ValueError:
            pass
        if len(cells) == 1:
            place = self._files.place(int(places[0]))
            raise ValueError(f"{place}, column {self._name} has inner lists of another length")
        parts = (self._even_rows(cells[row : row + 1], places[row:]) for row in range(len(cells)))
        return np.concatenate(list(parts))


def holds_vectors(kind: Any) -> bool:
    """Whether a type is a list of numbers, or a list of such lists."""
    if not is_vector_type(kind):
        return False
    while is_vector_type(kind):
        kind = getattr(kind, "storage_type", kind).value_type
    return _is_numeric(kind)


def nested_sizes(files: ParquetFiles, candidates: Sequence[int], n_plain: int) -> dict[int, float]:
    """How many numbers a row has in each nested column that may be the data."""
    sizes = {}
    for index in candidates:
        kind = files.schema.field(index).type
        if _is_numeric(kind) or not any(map(_is_numeric, leaf_types(kind))):
            continue
        if (cells := _first_filled(files, index)) is None:
            continue
        numbers = sum(len(leaf) for leaf in leaves(cells) if _is_numeric(leaf.type))
        size = numbers / (len(cells) - cells.null_count)
        if size > n_plain or (holds_vectors(kind) and _is_mostly_even(cells)):
            sizes[index] = size
    return sizes


def _is_numeric(kind: Any) -> bool:
    return is_number(kind) or pa.types.is_decimal(kind) or bool(pa.types.is_boolean(kind))


def _is_mostly_even(cells: Any) -> bool:
    lengths = _lengths(cells)
    return bool(2 * np.bincount(lengths[lengths > 0]).max() > np.count_nonzero(lengths >= 0))


def _first_filled(files: ParquetFiles, index: int) -> Any:
    """The first batch of a nested column that has a value, or None."""
    batches = (cells for _, [cells] in files.batches([index]))
    return next((cells for cells in batches if any(map(len, leaves(cells)))), None)


def _lengths(cells: Any) -> NDArray[Any]:
    """The length of each list, and -1 for a null."""
    return np.asarray(getattr(cells, "storage", cells).value_lengths().fill_null(-1))
