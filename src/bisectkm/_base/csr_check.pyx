"""The check of a CSR matrix's structure, in one quick pass."""

from libc.stdint cimport int32_t, int64_t


def is_canonical(const int64_t[::1] indptr, const int32_t[::1] columns, int32_t width):
    """Whether `indptr` divides `columns` into rows that ascend strictly and lie in the width."""
    cdef int64_t i, start, descents = 0, count = columns.shape[0], n = indptr.shape[0] - 1
    cdef const int32_t* values = &columns[0]
    cdef bint valid = n >= 0 and indptr[0] == 0 and indptr[n] == count
    with nogil:
        for i in range(n):
            start = indptr[i]
            valid = valid and start <= indptr[i + 1] <= count
            if valid and start < indptr[i + 1]:
                valid = values[start] >= 0 and values[indptr[i + 1] - 1] < width
                descents -= start > 0 and values[start] <= values[start - 1]  # Between two rows.
        for i in range(1, count):
            descents += values[i] <= values[i - 1]
    return valid and descents == 0
