# The definition of distance. Fast forms decide only where they provably agree with this one.

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from common.matrix cimport Source, entry_at, scale_of


cdef inline double squared_distance(const double* x, const double* c, int64_t d) noexcept nogil:
    cdef double total = 0
    cdef int64_t j
    for j in range(d):
        total += (x[j] - c[j]) * (x[j] - c[j])
    return total


cdef inline bint goes_second(
    const double* x, const double* first, const double* second, double offset, int64_t d
) noexcept nogil:
    """The side test: the nearer pivot wins, and the first wins a tie."""
    return squared_distance(x, first, d) - squared_distance(x, second, d) > offset


cdef inline double sparse_squared_distance(
    const Source* a, int64_t a_row, const Source* b, int64_t b_row
) noexcept nogil:
    """`squared_distance` of two sparse rows, to the bit: shared zeros add nothing."""
    cdef int64_t i = a.indptr[a_row], k = b.indptr[b_row], a_column, b_column
    cdef int64_t a_stop = a.indptr[a_row + 1], b_stop = b.indptr[b_row + 1]
    cdef double step, total = 0, a_scale = scale_of(a, a_row), b_scale = scale_of(b, b_row)
    while i < a_stop or k < b_stop:
        a_column = a.columns[i] if i < a_stop else a.d
        b_column = b.columns[k] if k < b_stop else a.d
        step = entry_at(a, i) * a_scale if a_column <= b_column else 0
        step -= entry_at(b, k) * b_scale if b_column <= a_column else 0
        total += step * step
        i += a_column <= b_column
        k += b_column <= a_column
    return total


cdef inline bint to_unit_length(double* vector, int64_t count) noexcept nogil:
    """False, and no change, if the vector has no direction."""
    cdef double length = 0
    cdef int64_t j
    for j in range(count):
        length += vector[j] * vector[j]
    if length < 1e-280:
        return False
    length = sqrt(length)
    for j in range(count):
        vector[j] /= length
    return True
