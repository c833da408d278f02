# The squared distance from a sparse row to a point, in time proportional to the row's entries.
#
# The columns that the row lacks add the point's squares there, which is the sum of all its squares
# less those in the row's columns. One large column, such as a timestamp, makes that difference
# cancel. It is then taken apart for each class of magnitude. If the row has every column of a
# class, both sums have the same terms in the same order and cancel exactly. If not, the difference
# is at least one term of the class, which is far above the rounding of its sums.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from common.matrix cimport Source, entry_at, scale_of

cdef enum:
    CLASSES = 256  # The squares of one class differ by a factor below 256.

cdef struct Point:
    const double* values  # Of all the columns.
    double length  # Squared.
    int lowest, highest  # The classes in use.
    double[CLASSES] squares  # The sum for each class.


cdef inline int _class_of(double square) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, &square, 8)
    return word >> 55 & 255


cdef inline void open_point(
    Point* point, const double* values, const double* entries, int64_t count
) noexcept nogil:
    """`entries` has the values in the order of their columns, with or without the zeros."""
    cdef double square, length = 0
    cdef int64_t j
    cdef int lowest = 0, highest = CLASSES - 1
    memset(point.squares, 0, sizeof(point.squares))
    for j in range(count):
        square = entries[j] * entries[j]
        point.squares[_class_of(square)] += square
        length += square
    while highest > 0 and point.squares[highest] == 0:
        highest -= 1
    while lowest < highest and point.squares[lowest] == 0:
        lowest += 1
    point.values, point.length, point.lowest, point.highest = values, length, lowest, highest


cdef inline double _absent_by_class(
    const Source* source, int64_t row, const Point* point
) noexcept nogil:
    cdef double present[CLASSES]
    cdef double value, total = 0
    cdef int64_t entry
    cdef int i
    memset(&present[point.lowest], 0, (point.highest + 1 - point.lowest) * sizeof(double))
    for entry in range(source.indptr[row], source.indptr[row + 1]):
        value = point.values[source.columns[entry]]
        if value * value != 0:
            present[_class_of(value * value)] += value * value
    for i in range(point.lowest, point.highest + 1):
        total += point.squares[i] - present[i]
    return total


cdef inline double distance_to_point(
    const Source* source, int64_t row, const Point* point
) noexcept nogil:
    cdef double value, step, stored = 0, present = 0, scale = scale_of(source, row)
    cdef int64_t entry
    for entry in range(source.indptr[row], source.indptr[row + 1]):
        value = point.values[source.columns[entry]]
        step = entry_at(source, entry) * scale - value
        stored += step * step
        present += value * value
    cdef double square = stored + (point.length - present)
    if square > 1e-3 * point.length:  # At most three digits have cancelled.
        return square
    return stored + _absent_by_class(source, row, point)
