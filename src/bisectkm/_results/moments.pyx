"""The moments of each column in each cluster, in one pass."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int64_t


cdef struct Cell:
    double count, weight, origin, offsets, squares


cdef void add(
    const floating* values, int64_t step, const Py_ssize_t* labels, const double* weights,
    int64_t count, Cell* cells,
) noexcept nogil:
    cdef int64_t i
    cdef double x, weight
    cdef Cell* cell
    for i in range(count):
        x, weight = (<const floating*>(<const char*>values + i * step))[0], 1
        if weights:
            weight = weights[i]
        if x - x == 0 and labels[i] >= 0 and weight > 0:
            cell = &cells[labels[i]]
            if cell.count == 0:
                cell.origin = x
            x -= cell.origin
            cell.count += 1
            cell.weight += weight
            cell.offsets += weight * x
            cell.squares += weight * x * x


def moments(
    const floating[:, :] table, const Py_ssize_t[::1] labels, const double[::1] weights, int64_t k
):
    """The count, weight, mean and SSE of the finite values that have a weight and a label from 0.

    Each has a row for each of k clusters. A cluster's sums are about its first value, so that a
    constant has no error, and an outlier in one cluster costs the others no digits.
    """
    cdef double[:, :, ::1] cells = np.zeros((table.shape[1], k, 5))
    cdef int64_t start = 0, column, n = table.shape[0], step = table.strides[0]
    # So many rows stay in the cache while their columns are read in turn.
    cdef int64_t rows = 16384 if step == sizeof(floating) else 128
    cdef bint weighted = weights is not None
    with nogil:
        while start < n:
            for column in range(table.shape[1]):
                add(
                    &table[start, column], step, &labels[start],
                    &weights[start] if weighted else NULL, min(rows, n - start),
                    <Cell*>&cells[column, 0, 0])
            start += rows
    counts, totals, origins, offsets, squares = cells.base.T
    with np.errstate(all="ignore"):
        steps = offsets / np.where(counts, totals, 1)
        return counts, totals, origins + steps, np.maximum(squares - steps * offsets, 0)
