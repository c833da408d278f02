"""The columns that the nodes of sparse rows use."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


def renumber(
    const int64_t[::1] indptr, int32_t[::1] columns, const int64_t[::1] ids, int64_t width
):
    """Number the columns that some sparse rows use, and column 0, from 0 on and in the same order.

    Rewrites those rows' part of `columns`, and returns the old number of each new column.
    """
    cdef int32_t[::1] numbers = np.zeros(width, np.int32), kept = np.empty(width, np.int32)
    cdef int64_t i, entry
    cdef int32_t used, count = 0
    with nogil:
        numbers[0] = 1
        for i in range(ids.shape[0]):
            for entry in range(indptr[ids[i]], indptr[ids[i] + 1]):
                numbers[columns[entry]] = 1
        for i in range(width):
            used, numbers[i], kept[count] = numbers[i], count, i
            count += used
        for i in range(ids.shape[0] if count < width else 0):
            for entry in range(indptr[ids[i]], indptr[ids[i] + 1]):
                columns[entry] = numbers[columns[entry]]
    return np.asarray(kept[:count])


def non_zeros(list supports, list vectors):
    """The three arrays of sparse rows, from each row's values and their columns."""
    cdef int64_t[::1] indptr = np.zeros(len(vectors) + 1, np.int64)
    cdef const int32_t[::1] support
    cdef const double[::1] vector
    cdef int64_t i, j, count = 0
    for i, vector in enumerate(vectors):
        for j in range(vector.shape[0]):
            count += vector[j] != 0
        indptr[i + 1] = count
    cdef int32_t[::1] columns = np.empty(count + 1, np.int32)
    cdef double[::1] values = np.empty(count + 1)
    count = 0
    for support, vector in zip(supports, vectors, strict=True):
        for j in range(vector.shape[0]):
            columns[count], values[count] = support[j], vector[j]
            count += vector[j] != 0
    return indptr.base, columns.base[:count], values.base[:count]
