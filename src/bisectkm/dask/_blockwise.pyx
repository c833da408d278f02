"""What one block of dense rows adds to many groups at once.

`labels` gives each row's group. A row whose label is not one of the groups is skipped.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from bisectkm._base.native cimport Matrix, kernel_table
from common.matrix cimport Source, weight_of
from common.read_rows cimport Tile, load_tile
from kernel.split.types cimport SQUARES, VECTORS, WEIGHT, SplitKernels, precedes, span_of

import numpy as np

cdef enum:
    ROWS = 32


@cython.final
@cython.internal
cdef class Reader:
    """The rows that are in a group, as padded doubles, a few at a time."""

    cdef const Source* source
    cdef const int32_t[::1] labels
    cdef double[:, ::1] rows
    cdef int64_t ids[ROWS]
    cdef int64_t groups, position, count

    def __init__(self, Matrix matrix not None, const int32_t[::1] labels, int64_t groups):
        self.source, self.labels, self.groups = &matrix.source, labels, groups
        self.rows = np.zeros((ROWS, span_of(matrix.source.d)))

    cdef bint advance(self) noexcept nogil:
        cdef int64_t count = 0, row = self.position
        while count < ROWS and row < self.source.n:
            self.ids[count] = row
            count += <uint64_t>self.labels[row] < <uint64_t>self.groups
            row += 1
        self.position, self.count = row, count
        load_tile(
            self.source,
            Tile(&self.ids[0], count, 0, NULL, &self.rows[0, 0], self.rows.shape[1], 1))
        return count > 0


cdef const SplitKernels* split_kernels() except NULL:
    return <const SplitKernels*>kernel_table("split")


def sums(Matrix matrix, labels, const double[:, ::1] origins, centers):
    """For each group: rows, weight, sum of w |x - centre|^2, and then the sum of w (x - origin)."""
    cdef Reader reader = Reader(matrix, labels, origins.shape[0])
    cdef int64_t i, j, group, d = origins.shape[1]
    cdef double[:, ::1] totals = np.zeros((origins.shape[0], 3 + d))
    cdef const double[:, ::1] points = np.ascontiguousarray(
        centers if d == span_of(d) else np.pad(centers, [(0, 0), (0, span_of(d) - d)]))
    cdef const SplitKernels* kernels = split_kernels()
    cdef const double* row
    cdef const double* origin
    cdef double* out
    cdef double weight
    with nogil:
        while reader.advance():
            for i in range(reader.count):
                group = reader.labels[reader.ids[i]]
                weight = weight_of(reader.source, reader.ids[i])
                row, origin, out = &reader.rows[i, 0], &origins[group, 0], &totals[group, 0]
                out[0] += 1
                out[1] += weight
                out[2] += weight * kernels.distance(row, &points[group, 0], d)
                for j in range(d):
                    out[3 + j] += weight * (row[j] - origin[j])
    return totals.base


def extremes(Matrix matrix, labels, int64_t groups):
    """Each group's two rows of `init="extremes"`; NaN for a group without rows."""
    cdef Reader reader = Reader(matrix, labels, groups)
    cdef int64_t i, d = matrix.source.d
    cdef double[:, :, ::1] ends = np.full((groups, 2, d), np.nan)
    cdef double* best
    cdef int end
    with nogil:
        while reader.advance():
            for i in range(reader.count):
                for end in range(2):
                    best = &ends[reader.labels[reader.ids[i]], end, 0]
                    if best[0] != best[0] or precedes(&reader.rows[i, 0], best, d, 1 - 2 * end):
                        memcpy(best, &reader.rows[i, 0], d * sizeof(double))
    return ends.base


def highest(const int32_t[::1] labels, const double[::1] values, int64_t groups):
    """Each group's first row of the highest value, or -1. Without values, its first row."""
    cdef int64_t[::1] best = np.full(groups, -1, np.int64)
    cdef int64_t row, group
    cdef bint valued = values is not None
    with nogil:
        for row in range(labels.shape[0]):
            group = labels[row]
            if 0 <= group < groups and (
                best[group] < 0 or (valued and values[row] > values[best[group]])
            ):
                best[group] = row
    return best.base


def draw(
    const int32_t[::1] labels, const double[::1] chances, const double[::1] targets,
    const int64_t[::1] edges,
):
    """Each group's total of chances (None: 1), and the rows where that total passes the targets.

    Group g has the ascending targets[edges[g] : edges[g + 1]]. Those that rounding puts beyond the
    total get the group's last row that has a chance.
    """
    cdef int64_t row, group, groups = edges.shape[0] - 1
    cdef double[::1] passed = np.zeros(groups)
    cdef int64_t[::1] picks = np.empty(targets.shape[0], np.int64)
    cdef int64_t[::1] waiting = np.array(edges[:groups]), last = np.zeros(groups, np.int64)
    cdef bint even = chances is None
    with nogil:
        for row in range(labels.shape[0]):
            group = labels[row]
            if 0 <= group < groups and (even or chances[row] > 0):
                passed[group] += 1 if even else chances[row]
                last[group] = row
                while waiting[group] < edges[group + 1] and targets[waiting[group]] < passed[group]:
                    picks[waiting[group]] = row
                    waiting[group] += 1
        for group in range(groups):
            for row in range(waiting[group], edges[group + 1]):
                picks[row] = last[group]
    return passed.base, picks.base


def centers(const double[:, ::1] sums, const double[:, ::1] origins, bint spherical):
    """From `sums` about `origins`: the centres and their SSE. An empty group gets zeros."""
    cdef const SplitKernels* kernels = split_kernels()
    cdef int64_t group, d = origins.shape[1], span = span_of(d)
    cdef double[:, ::1] out = np.zeros((sums.shape[0], span))
    cdef double[::1] sse = np.zeros(sums.shape[0]), record = np.zeros(VECTORS + 4 * span)
    cdef double* origin = &record[VECTORS + span]
    for group in range(sums.shape[0]):
        if sums[group, 0] > 0:
            record[<int>WEIGHT], record[<int>SQUARES] = sums[group, 1], sums[group, 2]
            memcpy(&record[<int>VECTORS], &sums[group, 3], d * sizeof(double))
            memcpy(origin, &origins[group, 0], d * sizeof(double))
            sse[group] = kernels.center(
                &record[0], 0, origin, d, spherical, &out[group, 0], origin + span)
    return np.ascontiguousarray(out.base[:, :d]), sse.base
