"""What one block of dense rows adds to many groups at once, and the engine's steps between passes.

`labels` gives each row's group. A row whose label is not one of the groups is skipped.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from bisectkm._base.native cimport Matrix, kernel_table
from common.matrix cimport Source, weight_of
from common.random cimport uniform
from common.read_rows cimport Tile, load_tile
from kernel.split.types cimport (
    FINAL, NOTHING, SQUARES, VECTORS, WEIGHT, Found, Rows, Sample, SplitKernels, precedes, span_of,
    work_size,
)
from two_means.nodes cimport child_seed, origin_grid, set_radius
from two_means.passes cimport cancels
from two_means.starts cimport lay_out, misleads, power_of_two, sample_size
from two_means.state cimport MOMENTUM, Node, tolerance

import numpy as np

cdef enum:
    ROWS = 32


@cython.final
@cython.internal
cdef class Reader:
    """The rows that are in a group, as doubles, a few at a time."""

    cdef const Source* source
    cdef const int32_t[::1] labels
    cdef double[:, ::1] rows
    cdef int64_t ids[ROWS]
    cdef int64_t groups, position, count

    def __init__(self, Matrix matrix not None, const int32_t[::1] labels, int64_t groups):
        self.source, self.labels, self.groups = &matrix.source, labels, groups
        self.rows = np.empty((ROWS, matrix.source.d))

    cdef bint advance(self) noexcept nogil:
        cdef int64_t count = 0, row = self.position
        while count < ROWS and row < self.source.n:
            self.ids[count] = row
            count += <uint64_t>self.labels[row] < <uint64_t>self.groups
            row += 1
        self.position, self.count = row, count
        load_tile(
            self.source, Tile(&self.ids[0], count, 0, NULL, &self.rows[0, 0], self.source.d, 1))
        return count > 0


cdef inline double distance(const double* x, const double* point, int64_t d) noexcept nogil:
    """Squared, in four sums that do not wait for each other."""
    cdef double lanes[4]
    cdef int64_t j, whole = d & ~3
    cdef int lane
    lanes[0] = lanes[1] = lanes[2] = lanes[3] = 0
    for j in range(0, whole, 4):
        for lane in range(4):
            lanes[lane] += (x[j + lane] - point[j + lane]) * (x[j + lane] - point[j + lane])
    for j in range(whole, d):
        lanes[0] += (x[j] - point[j]) * (x[j] - point[j])
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


def tally(Matrix matrix, labels, const double[:, ::1] origins, const double[:, ::1] points):
    """For each group: rows, weight, sum of w |x - point|^2, and then the sum of w (x - origin)."""
    cdef Reader reader = Reader(matrix, labels, origins.shape[0])
    cdef int64_t i, j, group, d = origins.shape[1]
    cdef double[:, ::1] sums = np.zeros((origins.shape[0], 3 + d))
    cdef const double* row
    cdef const double* origin
    cdef double* out
    cdef double weight
    with nogil:
        while reader.advance():
            for i in range(reader.count):
                group = reader.labels[reader.ids[i]]
                weight = weight_of(reader.source, reader.ids[i])
                row, origin, out = &reader.rows[i, 0], &origins[group, 0], &sums[group, 0]
                out[0] += 1
                out[1] += weight
                out[2] += weight * distance(row, &points[group, 0], d)
                for j in range(d):
                    out[3 + j] += weight * (row[j] - origin[j])
    return sums.base


def squares(Matrix matrix, labels, const double[:, ::1] points):
    """Each row's squared distance to the point of its group; 0 for the skipped rows."""
    cdef Reader reader = Reader(matrix, labels, points.shape[0])
    cdef double[::1] out = np.zeros(matrix.source.n)
    cdef int64_t i
    with nogil:
        while reader.advance():
            for i in range(reader.count):
                out[reader.ids[i]] = distance(
                    &reader.rows[i, 0], &points[reader.labels[reader.ids[i]], 0], points.shape[1])
    return out.base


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


def seed_of_child(uint64_t seed, int side):
    return child_seed(seed, side)


cdef class Stream:
    """A node's random numbers."""

    cdef uint64_t state

    def __init__(self, uint64_t seed):
        self.state = seed

    def targets(self, int64_t count, double total):
        """A place in each of `count` equal shares of `total`."""
        cdef double[::1] out = np.empty(count)
        cdef int64_t i
        for i in range(count):
            out[i] = (i + uniform(&self.state)) * (total / count)
        return out.base


cdef const SplitKernels* split_kernels() except NULL:
    return <const SplitKernels*>kernel_table("split")


def anchor(const double[::1] center, double mean_square):
    """The origin that the engine sums a node's rows about."""
    cdef double[::1] out = np.empty(center.shape[0])
    cdef double grid = origin_grid(mean_square, center.shape[0])
    split_kernels().anchor(&center[0], center.shape[0], grid, &out[0])
    return out.base


def centers(const double[:, ::1] sums, const double[:, ::1] origins, bint spherical):
    """From a `tally` about `origins`: the centres and their SSE. An empty group gets zeros."""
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


def rows_to_sample(int64_t n, int64_t d):
    return sample_size(n, d, d)


def sample_misleads(double sampled, double mean_square):
    return misleads(sampled, mean_square)


def sse_cancels(double sse, double squares):
    return cancels(sse, squares)


def momentum():
    return MOMENTUM


def settled_shift(double tol, double gain, double sse, int64_t d):
    return tolerance(tol, gain, sse, d)


def radius_and_sse(double square, double sse, double weight, bint spherical):
    """What the engine records of a node whose farthest row is at the squared distance `square`."""
    cdef Node node = Node(0, 0, 0, 0, weight, sse, 0, 0)
    set_radius(&node, square, spherical)
    return node.radius, node.sse


def principal(
    Matrix matrix not None, const double[::1] weights, const double[::1] center,
    double mean_square, double tol,
):
    """The engine's default pivots for a weighted sample, or None, and whether they lie in a gap.

    `mean_square` is that of the distance from the centre, over all the node's rows.
    """
    cdef const SplitKernels* kernels = split_kernels()
    cdef int64_t i, count = matrix.source.n, d = matrix.source.d
    cdef int64_t[::1] ids = np.arange(count, dtype=np.int64)
    cdef Rows rows = Rows(&matrix.source, count, d, &ids[0], NULL, 0, 0, NULL)
    cdef Sample sample
    sample.rows, sample.count, sample.positions = &rows, count, NULL
    sample.center, sample.factor = &center[0], 1 / power_of_two(sqrt(mean_square))
    sample.mean_square = mean_square * sample.factor * sample.factor
    cdef float[::1] memory = np.empty(lay_out(&sample, NULL), np.float32)
    cdef double[::1] work = np.empty(work_size(d, False))
    cdef double[:, ::1] pivots = np.zeros((2, span_of(d)))
    lay_out(&sample, &memory[0])
    for i in range(count):
        sample.weights[i] = <float>weights[i]
    kernels.wide.gather(&sample, &work[0])
    cdef Found found = kernels.principal(&sample, tol, &pivots[0, 0])
    return None if found == NOTHING else pivots.base[:, :d].copy(), found == FINAL
