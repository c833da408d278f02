"""Reading Parquet. Only the columns that are clustered are held, and in their own type."""

from __future__ import annotations

import itertools
import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.extras import needs_extra
from bisectkm.cli._console import progress, quote
from bisectkm.cli.tables.arrow_cells import is_number, plain_type, to_numbers, to_texts, to_values
from bisectkm.cli.tables.base import Part, ReadOptions, Row, Table, column_readers
from bisectkm.cli.tables.cells import as_text
from bisectkm.cli.tables.column import Column, without_sentinels
from bisectkm.cli.tables.parquet_files import ParquetFiles, RowGroup
from bisectkm.cli.tables.parquet_vectors import VectorColumn, holds_vectors, nested_sizes
from bisectkm.cli.tables.shards import Shard

with needs_extra("tables"):
    import pyarrow as pa

_SAMPLE_ROWS = 1_000
_MOST_THREADS = 8  # Each holds some pages of the file.


class ParquetTable(Table):
    kind = "parquet"
    is_typed = True

    def __init__(self, shards: Sequence[Shard], options: ReadOptions) -> None:
        self.files = ParquetFiles(shards)
        self.options = options
        self._types = [plain_type(field.type) for field in self.files.schema]
        super().__init__(self.files.schema.names, len(self._types))
        self.n_rows = self.files.n_rows
        self._matrices: dict[tuple[int, ...], NDArray[Any]] = {}  # By their columns
        self._recent: deque[tuple[int, list[Any]]] = deque(maxlen=4)  # Batches, for `row`
        self._vectors: dict[int, VectorColumn] = {}

    def not_measures(self, candidates: Sequence[int]) -> dict[int, str]:
        index_names = (self.files.schema.pandas_metadata or {}).get("index_columns", [])
        reasons = {
            i: "the data frame's index" for i in candidates if self.full_header[i] in index_names
        }
        reasons |= {i: "from the folders' names" for i in candidates if i >= self.files.n_stored}
        rest = [index for index in candidates if index not in reasons]
        n_plain = sum(is_number(self._types[index]) for index in rest)
        if sizes := nested_sizes(self.files, rest, n_plain):
            return reasons | self.beside_vectors(sizes, n_plain, rest)
        return reasons | {i: "uneven or empty lists" for i in rest if holds_vectors(self._types[i])}

    def vector_width(self, column: int) -> int:
        if not holds_vectors(self._types[column]):
            return 0
        if column not in self._vectors:
            self._vectors[column] = VectorColumn(self.files, column, self.options.missing_vectors)
        return self._vectors[column].width

    def read(self, wanted: Sequence[int]) -> dict[int, Column]:
        columns = dict.fromkeys(wanted, Column.of_text(self.n_rows))
        by_type, texts = defaultdict(list), []
        for index in wanted:
            kind = self._types[self.stored(index)]
            if index in self.elements or is_number(kind) or pa.types.is_null(kind):
                by_type[kind].append(index)
            elif _may_spell_numbers(kind):
                texts.append(index)
        groups = list(map(tuple, by_type.values()))
        self._matrices = dict(zip(groups, self._load(groups), strict=True))
        for group, matrix in self._matrices.items():
            columns.update(zip(group, map(Column, matrix.T), strict=True))
        return columns | self._read_texts(texts)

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
        sources = [list(dict.fromkeys(map(self.stored, group))) for group in groups]
        lock, stopped = threading.Lock(), threading.Event()

        def load(row_groups: Sequence[RowGroup]) -> None:
            for start, arrays in self.files.batches(list(itertools.chain(*sources)), row_groups):
                if stopped.is_set():
                    return
                cells = iter(arrays)
                for number, stored in enumerate(sources):
                    block = _side_by_side([self._numbers(i, next(cells), start) for i in stored])
                    block = without_sentinels(block, self.options.na)
                    with lock:
                        matrices[number] = _placed(block, start, matrices[number], self.n_rows)
                with lock:
                    advance(len(arrays[0]))

        everything, threads = self.files.groups, min(self.options.threads, _MOST_THREADS)
        share = max(1, -(-len(everything) // threads))
        shares = [everything[first : first + share] for first in range(0, len(everything), share)]
        with progress("reading", self.n_rows) as advance, ThreadPoolExecutor(threads) as pool:
            try:
                list(pool.map(load, shares))
            finally:
                stopped.set()
        return matrices

    def _numbers(self, index: int, cells: Any, start: int) -> NDArray[Any]:
        if index in self._vectors:
            return self._vectors[index].rows(cells, start)
        return to_numbers(cells)[:, None]

    def _read_texts(self, wanted: Sequence[int]) -> dict[int, Column]:
        """Read the columns whose numbers are written in digits, as in a text file."""
        if not wanted:
            return {}
        samples: list[list[str]] = [[] for _ in wanted]
        for _, arrays in self.files.batches(wanted):
            for sample, cells in zip(samples, arrays, strict=True):
                sample += to_texts(cells[: _SAMPLE_ROWS - len(sample)]).tolist()
            if len(samples[0]) == _SAMPLE_ROWS:
                break
        readers = {}
        for index, sample in zip(wanted, samples, strict=True):
            is_decimal = pa.types.is_decimal(self._types[index])
            options = ReadOptions(decimal=".") if is_decimal else self.options
            [readers[index]] = column_readers([sample], options)
            self.spellings[index] = readers[index].spelling
        for _, arrays in self.files.batches(wanted):
            for reader, cells in zip(readers.values(), arrays, strict=True):
                if not reader.is_dismissed:
                    reader.add(to_texts(cells))
            if all(reader.is_dismissed for reader in readers.values()):
                break
        return {index: reader.finish(self.n_rows) for index, reader in readers.items()}

    def row(self, index: int) -> Row:
        return self.rows([index])[index]

    def rows(self, indices: Iterable[int]) -> dict[int, Row]:
        return {
            index: Row(index + 1, [as_text(to_values(cell).tolist()[0]) for cell in cells])
            for index, cells in self._arrays_of_rows(set(indices))
        }

    def _arrays_of_rows(self, wanted: set[int]) -> Iterator[tuple[int, list[Any]]]:
        """A row group can be read only from its start, so all the rows are found in one pass."""
        groups = (g for g in self.files.groups if any(index in g.rows for index in wanted))
        recent = list(self._recent)
        others = self.files.batches(range(len(self.full_header)), groups)
        for place, (start, arrays) in enumerate(itertools.chain(recent, others)):
            found = {index for index in wanted if start <= index < start + len(arrays[0])}
            if found and place >= len(recent):
                self._recent.append((start, arrays))
            yield from ((i, [array.slice(i - start, 1) for array in arrays]) for i in found)
            wanted -= found
            if not wanted:
                return

    def describe_cell(self, index: int, column: int) -> str:
        if column in self.elements:
            stored, place = self.elements[column]
            [(_, arrays)] = self._arrays_of_rows({index})
            cell = str(self._numbers(stored, arrays[stored], index)[0, place])
        else:
            cell = self.row(index).cell(column)
        return f"{self.files.place(index)}, column {quote(self.title(column))}: {quote(cell)}"

    def check_writable(self, columns: Sequence[int]) -> None:
        inexact = self.files.inexact_column
        if inexact and inexact.partition(".")[0] in (self.full_header[i] for i in columns):
            raise ValueError(
                f"the INT96 timestamps of '{inexact}' have nanoseconds, and the table has dates "
                "outside 1678 to 2261, so they cannot be written whole: choose columns with --keep"
            )

    def parts(self, columns: Sequence[int]) -> Iterator[Part]:
        for start, arrays in self.files.batches(columns):
            yield Part(list(map(to_values, arrays)), start + np.arange(len(arrays[0])))


def _side_by_side(blocks: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Single columns are copied whole, which is quicker than a value to each row."""
    return blocks[0] if len(blocks) == 1 else np.concatenate([block.T for block in blocks]).T


def _placed(block: NDArray[Any], start: int, matrix: NDArray[Any], n_rows: int) -> NDArray[Any]:
    """Put rows into a matrix, which is made for the first ones and widened if a null needs it."""
    if not len(matrix):
        matrix = np.zeros((n_rows, block.shape[1]), block.dtype)
    matrix = matrix.astype(np.result_type(matrix, block), copy=False)
    matrix[start : start + len(block)] = block
    return matrix


def _may_spell_numbers(kind: Any) -> bool:
    return "string" in str(kind).partition("<")[0] or bool(pa.types.is_decimal(kind))
