"""Reading Parquet. Only the columns that are clustered are held, and in their own type."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import progress
from bisectkm.cli.tables.arrow_cells import is_number, plain_type, to_cells, to_numbers
from bisectkm.cli.tables.base import (
    Labels,
    Part,
    ReadOptions,
    Row,
    Table,
    as_text,
    column_readers,
)
from bisectkm.cli.tables.column import Column, without_sentinels
from bisectkm.cli.tables.parquet_files import ParquetFiles
from bisectkm.cli.tables.shards import Shard

with needs_extra("tables"):
    import pyarrow as pa

_SAMPLE_ROWS = 1_000


class ParquetTable(Table):
    kind = "parquet"
    is_typed = True

    def __init__(self, shards: Sequence[Shard], options: ReadOptions) -> None:
        self.files = ParquetFiles(shards)
        self._options = options
        self._types = [plain_type(field.type) for field in self.files.schema]
        super().__init__(self.files.schema.names, len(self._types))
        self.n_rows = self.files.n_rows
        self._matrices: dict[tuple[int, ...], NDArray[Any]] = {}  # By their columns
        self._last_batch: tuple[int, list[Any]] = 0, [[]]

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        columns = dict.fromkeys(wanted, Column.of_text(self.n_rows))
        by_type = defaultdict(list)
        for index in wanted:
            if is_number(self._types[index]) or pa.types.is_null(self._types[index]):
                by_type[self._types[index]].append(index)
        groups = list(map(tuple, by_type.values()))
        self._matrices = dict(zip(groups, self._load(groups), strict=True))
        for group, matrix in self._matrices.items():
            columns.update(zip(group, map(Column, matrix.T), strict=True))
        return columns | self._read_texts([i for i in wanted if _may_spell_numbers(self._types[i])])

    def stack(self, columns: dict[int, Column]) -> NDArray[Any]:
        matrices, self._matrices = self._matrices, {}
        used = tuple(columns)
        is_loaded = set(used) <= set(itertools.chain(*matrices))
        if not is_loaded or len(columns[used[0]].values) < self.n_rows:
            return super().stack(columns)
        if used in matrices:
            return matrices[used]
        # Reading again, after letting go of the first reading, is what keeps one copy in memory.
        matrices.clear()
        columns.clear()
        return self._load([used])[0]

    def _load(self, groups: Sequence[Sequence[int]]) -> list[NDArray[Any]]:
        """Read each group of numeric columns into a matrix, in one pass."""
        matrices = [np.empty((0, len(group))) for group in groups]
        if not groups:
            return matrices
        with progress("reading", self.n_rows) as advance:
            for start, arrays in self.files.batches(list(itertools.chain(*groups))):
                numbers = map(to_numbers, arrays)
                for number, group in enumerate(groups):
                    block = np.array([next(numbers) for _ in group]).T
                    block = without_sentinels(block, self._options.na)
                    matrices[number] = _placed(block, start, matrices[number], self.n_rows)
                advance(len(arrays[0]))
        return matrices

    def _read_texts(self, wanted: Sequence[int]) -> dict[int, Column]:
        """Read the columns whose numbers are written in digits, as in a text file."""
        if not wanted:
            return {}
        samples: list[list[str]] = [[] for _ in wanted]
        for _, arrays in self.files.batches(wanted):
            for sample, cells in zip(samples, arrays, strict=True):
                sample += _texts(cells[: _SAMPLE_ROWS - len(sample)])
            if len(samples[0]) == _SAMPLE_ROWS:
                break
        readers = {}
        for index, sample in zip(wanted, samples, strict=True):
            is_decimal = pa.types.is_decimal(self._types[index])
            options = ReadOptions(decimal=".") if is_decimal else self._options
            [readers[index]] = column_readers([sample], options)
            self.spellings[index] = readers[index].spelling
        for _, arrays in self.files.batches(wanted):
            for reader, cells in zip(readers.values(), arrays, strict=True):
                if not reader.is_dismissed:
                    reader.add_cells(_texts(cells))
            if all(reader.is_dismissed for reader in readers.values()):
                break
        return {index: reader.finish(self.n_rows) for index, reader in readers.items()}

    def row(self, index: int) -> Row:
        start, arrays = self._last_batch
        if not start <= index < start + len(arrays[0]):
            everything = range(len(self.full_header))
            start, arrays = self._last_batch = next(self.files.batches(everything, index))
        cells = (to_cells(array.slice(index - start, 1)).tolist()[0] for array in arrays)
        return Row(index + 1, list(map(as_text, cells)))

    def write(self, file: BinaryIO, name: str, labels: Labels) -> None:
        raise NotImplementedError

    def whole_batches(self, columns: Sequence[int]) -> Iterator[tuple[int, list[Any]]]:
        """The batches of these columns for an output, in which no value may change."""
        inexact = self.files.inexact_column
        if inexact and inexact.partition(".")[0] in (self.full_header[i] for i in columns):
            raise ValueError(
                f"the INT96 timestamps of '{inexact}' have nanoseconds, and the table has dates "
                "outside 1678 to 2261, so they cannot be written whole: choose columns with --keep"
            )
        return self.files.batches(columns)

    def parts(self, labels: Labels) -> Iterator[Part]:
        for start, arrays in self.whole_batches(range(len(self.full_header))):
            yield Part(list(map(to_cells, arrays)), labels[start : start + len(arrays[0])])


def _placed(block: NDArray[Any], start: int, matrix: NDArray[Any], n_rows: int) -> NDArray[Any]:
    """Put rows into a matrix, which is made for the first ones and widened if a null needs it."""
    dtype = np.result_type(matrix, block) if start else block.dtype
    if not start or dtype != matrix.dtype:
        filled, matrix = matrix[:start], np.empty((n_rows, block.shape[1]), dtype)
        matrix[:start] = filled
    matrix[start : start + len(block)] = block
    return matrix


def _may_spell_numbers(kind: Any) -> bool:
    return "string" in str(kind).partition("<")[0] or bool(pa.types.is_decimal(kind))


def _texts(cells: Any) -> list[str]:
    return list(cells.cast(pa.large_string()).fill_null("").to_pylist())
