"""The engine's own steps between the passes of a split, for a driver that makes those passes."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t

from bisectkm._base.native cimport Matrix, kernel_table
from common.matrix cimport Source
from common.random cimport uniform
from kernel.split.types cimport (
    COUNT, FINAL, NOTHING, SQUARES, START, VECTORS, WEIGHT, Found, Rows, Sample, SplitKernels,
    span_of, work_size,
)
from two_means.decision cimport decide
from two_means.nodes cimport child_seed, set_origin, set_radius
from two_means.passes cimport cancels
from two_means.starts cimport (
    is_thorough, lay_out, misleads, pivots_to_sphere, power_of_two, sample_size,
)
from two_means.state cimport Engine, Node, Split, sums_size

import numpy as np


cdef class TwoMeans:
    """The state of one node's 2-means loop. It decides, after each pass, what the next one is."""

    cdef Engine engine
    cdef Split split
    cdef Source dense  # It has no rows, and only says that they are not sparse.
    cdef double[:, ::1] vectors
    cdef double[::1] record, work

    def __init__(
        self, policy, bint spherical, const double[::1] center, double weight, double sse
    ):
        cdef Engine* engine = &self.engine
        cdef Split* s = &self.split
        s.engine, s.d, s.span = engine, center.shape[0], span_of(center.shape[0])
        self.vectors, self.record = np.zeros((9, s.span)), np.zeros(sums_size(s.span))
        self.work = np.empty(2 * s.span + 8)
        engine.kernels, engine.work = <const SplitKernels*>kernel_table("split"), &self.work[0]
        engine.policy.start, engine.policy.max_passes = policy.start, policy.max_passes
        engine.policy.tol, engine.policy.spherical = policy.tol, spherical
        s.pivots, s.centers = &self.vectors[0, 0], &self.vectors[2, 0]
        s.origin, s.center = &self.vectors[4, 0], &self.vectors[5, 0]
        s.zeros, s.last_centers = &self.vectors[6, 0], &self.vectors[7, 0]
        s.sums, s.rows.source, s.task.center = &self.record[0], &self.dense, &center[0]
        s.weight, s.sse = weight, sse
        set_origin(s)

    cdef copied(self, place):
        return self.vectors.base[place, : self.split.d].copy()

    def origin(self):
        """The point that the sums of every pass are to be about."""
        return self.copied(4)

    def pivots(self):
        """Those of the next pass, or of the last one if the split has settled."""
        return self.copied(slice(0, 2))

    def sides(self):
        """The centres of the two sides after the last pass, and their SSE."""
        return self.copied(slice(2, 4)), np.array(self.split.side_sse)

    def start(self, pivots, bint final=False):
        """With `final`, one pass settles the split."""
        cdef Split* s = &self.split
        self.vectors.base[:2, : s.d] = pivots
        s.passes, s.start, s.settled = 0, FINAL if final else START, False

    def start_from_sample(self, pivots, int kind):
        """Start from what `principal` returned."""
        self.start(pivots)
        self.split.start = <Found>kind
        if kind != FINAL:
            pivots_to_sphere(&self.split)

    def end_pass(self, const double[:, ::1] sums, bint refilled):
        """Take the two sides' `_blockwise.sums`. Return whether the split has settled."""
        cdef Split* s = &self.split
        cdef int64_t side, j
        for side in range(2):
            s.sums[COUNT + side], s.sums[WEIGHT + side] = sums[side, 0], sums[side, 1]
            s.sums[SQUARES + side] = sums[side, 2]
            for j in range(s.d):
                s.sums[VECTORS + side * s.span + j] = sums[side, 3 + j]
        s.refilled = refilled
        decide(s)
        return s.settled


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


def seed_of_child(uint64_t seed, int side):
    return child_seed(seed, side)


def rows_to_sample(int64_t n, int64_t d, double tol):
    return sample_size(n, d, tol)


def sse_cancels(double sse, double squares):
    return cancels(sse, squares)


def radius_and_sse(double square, double sse, double weight, bint spherical):
    """What the engine records of a node whose farthest row is at the squared distance `square`."""
    cdef Node node = Node(0, 0, 0, 0, weight, sse, 0, 0)
    set_radius(&node, square, spherical)
    return node.radius, node.sse


def principal(
    Matrix matrix not None, squares, bint by_distance, const double[::1] center,
    double mean_square, double tol, int64_t depth,
):
    """The engine's default pivots for a sample, or None, and their kind.

    `squares` are the sample's squared distances from the centre, and `mean_square` is their mean
    over all the node's rows. A sample that was drawn by weight alone may disagree with that mean.
    Then the whole result is None, and one must be drawn `by_distance`.
    """
    cdef int64_t i, count = matrix.source.n, d = matrix.source.d
    cdef bint thorough = is_thorough(depth, count, d, tol)
    if not by_distance and misleads(squares.mean(), mean_square, thorough):
        return None
    cdef const SplitKernels* kernels = <const SplitKernels*>kernel_table("split")
    cdef int64_t[::1] ids = np.arange(count, dtype=np.int64)
    cdef const double[::1] weights = 2 * mean_square / (squares + mean_square)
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
        sample.weights[i] = <float>weights[i] if by_distance else 1
    kernels.wide.gather(&sample, &work[0])
    cdef Found found = kernels.principal(&sample, tol, thorough, &pivots[0, 0])
    return None if found == NOTHING else pivots.base[:, :d].copy(), <int>found
