"""Compressed sparse rows as plain arrays, so that a model of sparse data needs no SciPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.csr_check import is_canonical


class SparseRows(NamedTuple):
    """Each row's columns are ascending and distinct."""

    indptr: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[Any]
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.width

    @classmethod
    def from_scipy(cls, matrix: Any) -> SparseRows:
        if matrix.shape[1] >= 2**31:
            raise ValueError(f"X has {matrix.shape[1]} columns; the limit is {2**31 - 1}")
        if matrix.dtype.kind not in "fiub":
            raise TypeError(f"X must hold real numbers, not {matrix.dtype}")
        csr = matrix.tocsr()
        rows = cls._from_csr(csr)
        fits = csr.indices.dtype == np.int32 or (rows.columns == csr.indices).all()
        agree = rows.shape == csr.shape and len(rows.values) == len(rows.columns)
        if fits and agree and is_canonical(rows.indptr, rows.columns, rows.width):
            return rows
        # A fresh copy: SciPy neither trusts the caller's cached flags nor changes its arrays.
        csr = type(csr)((csr.data, csr.indices, csr.indptr), shape=csr.shape, copy=True)
        csr.check_format()
        csr.sum_duplicates()
        return cls._from_csr(csr)

    @classmethod
    def _from_csr(cls, csr: Any) -> SparseRows:
        return cls(
            np.ascontiguousarray(csr.indptr, np.int64),
            np.ascontiguousarray(csr.indices, np.int32),
            np.ascontiguousarray(csr.data, np.float32 if csr.dtype == np.float32 else np.float64),
            csr.shape[1],
        )

    @classmethod
    def from_dense(cls, array: NDArray[Any]) -> SparseRows:
        rows, columns = np.nonzero(array)
        indptr = np.searchsorted(rows, np.arange(len(array) + 1)).astype(np.int64)
        values = array[rows, columns].astype(np.float64)
        return cls(indptr, columns.astype(np.int32), values, array.shape[1])

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[NDArray[Any], NDArray[Any]]], width: int) -> SparseRows:
        """From one (columns, values) pair a row."""
        indptr = np.cumsum([0, *(len(columns) for columns, _ in rows)], dtype=np.int64)
        columns = np.concatenate([np.empty(0, np.int32), *(columns for columns, _ in rows)])
        values = np.concatenate([np.empty(0), *(values for _, values in rows)])
        return cls(indptr, columns, values, width)

    def entries_of(self, rows: NDArray[np.integer[Any]]) -> NDArray[np.int64]:
        """The places of some rows' entries in `columns` and `values`."""
        starts, stops = self.indptr[rows], self.indptr[rows + 1]
        lengths = stops - starts
        entries: NDArray[np.int64] = np.repeat(stops - lengths.cumsum(), lengths)
        return entries + np.arange(len(entries))

    def take(self, rows: NDArray[np.integer[Any]]) -> SparseRows:
        indptr = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(self.indptr[rows + 1] - self.indptr[rows], out=indptr[1:])
        entries = self.entries_of(rows)
        return SparseRows(indptr, self.columns[entries], self.values[entries], self.width)

    def entry_rows(self) -> NDArray[np.intp]:
        """The row of each stored value."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))

    def dense(self) -> NDArray[np.float64]:
        array = np.zeros(self.shape)
        array[self.entry_rows(), self.columns] = self.values
        return array


Vectors = NDArray[Any] | SparseRows


def take(vectors: Vectors, rows: NDArray[np.integer[Any]]) -> Vectors:
    return vectors.take(rows) if isinstance(vectors, SparseRows) else vectors[rows]


def dense(vectors: Vectors) -> NDArray[Any]:
    return vectors.dense() if isinstance(vectors, SparseRows) else vectors


def sparse(vectors: Vectors) -> SparseRows:
    return vectors if isinstance(vectors, SparseRows) else SparseRows.from_dense(vectors)


def stored(vectors: Vectors) -> NDArray[Any]:
    """The array of the values, which lacks the zeros that sparse vectors leave out."""
    return vectors.values if isinstance(vectors, SparseRows) else vectors


def weighted_mean(vectors: Vectors, weights: NDArray[np.float64]) -> Vectors:
    """One vector, in the form of the others."""
    shares = weights / weights.sum()
    if not isinstance(vectors, SparseRows):
        anchor = vectors[shares.argmax()]
        mean: Vectors = anchor + ((vectors - anchor) * shares[:, None]).sum(axis=0, keepdims=True)
        return mean
    numbered, used = narrowed_alone(vectors)
    sums = np.bincount(numbered.columns, vectors.values * shares.repeat(np.diff(vectors.indptr)))
    places = np.flatnonzero(sums != 0)
    columns = places.astype(np.int32) if used is None else used[places]
    return SparseRows.from_rows([(columns, sums[places])], vectors.width)


def all_equal(vectors: Vectors) -> bool:
    """Whether there is only one distinct vector."""
    if not isinstance(vectors, SparseRows):
        return bool((vectors == vectors[0]).all())
    kept, count = vectors.values != 0, vectors.shape[0]
    if np.ptp(np.bincount(vectors.entry_rows()[kept], minlength=count)):
        return False
    return all(all_equal(a[kept].reshape(count, -1)) for a in (vectors.columns, vectors.values))


def rounds_to(vectors: Vectors, array: NDArray[Any]) -> bool:
    """Whether a dense array has just these vectors, rounded to float32 if that is its type."""
    if array.shape != vectors.shape:
        return False
    values = stored(vectors).astype(np.float32 if array.dtype == np.float32 else float, copy=False)
    if not isinstance(vectors, SparseRows):
        return np.array_equal(array, values)
    same = np.array_equal(
        array.take(vectors.entry_rows() * vectors.width + vectors.columns), values
    )
    return same and np.count_nonzero(array != 0) == np.count_nonzero(values != 0)


def narrowed(
    rows: SparseRows, centers: SparseRows
) -> tuple[SparseRows, SparseRows, NDArray[np.int32] | None]:
    """Both without the columns that neither has, if those are so many that scratch would suffer.

    The last item gives the old number of each column, or is None if nothing was left out.
    """
    if rows.width <= 4 * (len(rows.values) + len(centers.values)) + 4096:
        return rows, centers, None
    both = np.concatenate([rows.columns, centers.columns, [0]], dtype=np.int32)
    used, places = np.unique(both, return_inverse=True)
    ours, theirs = np.split(places[:-1].astype(np.int32), [len(rows.columns)])
    return (
        rows._replace(columns=ours, width=len(used)),
        centers._replace(columns=theirs, width=len(used)),
        used,
    )


def narrowed_alone(rows: SparseRows) -> tuple[SparseRows, NDArray[np.int32] | None]:
    """As `narrowed`, for rows without centres."""
    numbered, _, used = narrowed(rows, rows.take(np.arange(0)))
    return numbered, used


def stack(first: Vectors, *others: Vectors) -> Vectors:
    """All the vectors in order, in the form of the first."""
    if not isinstance(first, SparseRows):
        return np.concatenate([first, *map(dense, others)])
    parts = [first, *map(sparse, others)]
    return SparseRows(
        np.concatenate([[0], *(np.diff(part.indptr) for part in parts)]).cumsum(dtype=np.int64),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.values for part in parts]),
        first.width,
    )
