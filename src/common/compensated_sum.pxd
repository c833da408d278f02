# Neumaier's compensated sum, step for step as in Python 3.12.

from libc.math cimport fabs


cdef struct Total:
    double high, low


cdef inline void add_to(Total* total, double value) noexcept nogil:
    cdef double high = total.high + value
    if fabs(total.high) >= fabs(value):
        total.low += (total.high - high) + value
    else:
        total.low += (value - high) + total.high
    total.high = high
