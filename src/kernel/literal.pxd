# The definition of distance. Fast forms decide only where they provably agree with this one.

from libc.stdint cimport int64_t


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
