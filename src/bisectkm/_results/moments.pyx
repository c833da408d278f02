"""The moments of each column in each cluster, in one pass."""

import numpy as np

from cython cimport floating
from libc.math cimport isfinite
from libc.stdint cimport int64_t

cdef enum:
    ROWS = 256  # So many stay in the cache while their columns are read in turn.


cdef struct Cell:
    double count, weight, origin, offsets, squares


def moments(
    const floating[:, :] table, const Py_ssize_t[::1] labels, const double[::1] weights, int64_t k
):
    """The count, weight, mean and SSE of the finite values that have a weight and a label from 0.

    Each has a row for each of k clusters. A cluster's sums are about its first value, so that a
    constant has no error, and an outlier in one cluster costs the others no digits.
    """
    cdef double[:, :, ::1] cells = np.zeros((table.shape[1], k, 5))
    cdef int64_t start = 0, row, column
    cdef bint weighted = weights is not None
    cdef double x, weight
    cdef Cell* cell
    with nogil:
        while start < table.shape[0]:
            for column in range(table.shape[1]):
                for row in range(start, min(start + ROWS, table.shape[0])):
                    x, weight = table[row, column], weights[row] if weighted else 1
                    if isfinite(x) and labels[row] >= 0 and weight > 0:
                        cell = <Cell*>&cells[column, labels[row], 0]
                        if cell.count == 0:
                            cell.origin = x
                        x -= cell.origin
                        cell.count += 1
                        cell.weight += weight
                        cell.offsets += weight * x
                        cell.squares += weight * x * x
            start += ROWS
    counts, totals, origins, offsets, squares = cells.base.T
    with np.errstate(all="ignore"):
        steps = offsets / np.where(counts, totals, 1)
        return counts, totals, origins + steps, np.maximum(squares - steps * offsets, 0)
