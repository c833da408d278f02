"""The memory of kernel/start/hartigan.pxd: a copy of sparse rows, and their clusters' sums."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, kernel_table
from common.matrix cimport Source, aligned, entry_at, padded, scale_of, weight_of
from kernel.start.types cimport MOST_LANES, Entry, Hartigan, Row, StartKernels


cdef int64_t number_lines(
    const Source* source, const int64_t[::1] ids, int32_t* lines
) noexcept nogil:
    """Give a line, from 1 on, to each column that two rows share. Return the last plus 1."""
    cdef int64_t i, j, count = 1
    cdef bint shared
    for i in range(ids.shape[0]):
        for j in range(source.indptr[ids[i]], source.indptr[ids[i] + 1]):
            lines[source.columns[j]] += 1
    for j in range(source.d):
        shared = lines[j] > 1
        lines[j] = <int32_t>(count * shared)
        count += shared
    return count


cdef class Partition:
    """Clusters of the rows `ids`, of which there must be fewer than 2^31, in that order.

    At first no row has a cluster. Weights are taken in units of the heaviest.
    """

    cdef Hartigan h
    cdef object rows, entries, sums
    cdef readonly int64_t lines
    cdef readonly object labels, counts, weights, squares, crosses
    cdef readonly double mean_square, longest  # Of the rows' squared lengths.

    def __init__(self, Matrix matrix, const int64_t[::1] ids, double heaviest):
        cdef Source source = matrix.source  # Stores cannot alias a copy.
        cdef int64_t i, j, id, n = ids.shape[0], count = 0
        cdef int32_t[::1] lines = np.zeros(source.d, np.int32)
        cdef int64_t[::1] memory = np.empty(source.indptr[source.n] + n + 18, np.int64)
        cdef int64_t[::1] headers = np.empty((n + 1) * sizeof(Row) // 8, np.int64)
        cdef Entry* entries = <Entry*>&memory[0]
        cdef Row* rows = <Row*>&headers[0]
        cdef double value, scale, square, shared_square, weight, total = 0
        cdef int32_t line
        with nogil:
            self.lines = number_lines(&source, ids, &lines[0])
            for i in range(n):
                id, rows[i].start, square, shared_square = ids[i], count, 0, 0
                scale, weight = scale_of(&source, id), weight_of(&source, id) / heaviest
                for j in range(source.indptr[id], source.indptr[id + 1]):
                    value, line = entry_at(&source, j) * scale, lines[source.columns[j]]
                    entries[count] = Entry(line, <float>value)
                    count += line != 0
                    square += value * value
                    shared_square += value * value * (line != 0)
                entries[count] = Entry(0, 0)
                count += count & 1
                rows[i].weight = <float>max(weight, 1e-12)
                rows[i].square, rows[i].shared_square = <float>square, <float>shared_square
                total += rows[i].weight
                self.mean_square += rows[i].weight * square
                self.longest = max(self.longest, square)
        rows[n].start, self.mean_square = count, self.mean_square / total
        memory[count : count + 18] = 0
        self.h.rows, self.h.entries, self.rows, self.entries = rows, entries, headers, memory
        self.labels = np.full(n, -1, np.int32)

    def start(self, bint spherical, counts, weights, squares, bint crosses):
        """Take clusters whose rows are given by `labels`, and whose sums have these squares."""
        cdef Hartigan* h = &self.h
        cdef int64_t c, i, j, k = len(counts)
        if k > MOST_LANES:
            raise ValueError(f"at most {MOST_LANES} clusters fit")
        h.k, h.stride, h.spherical = k, padded(k, 8), spherical
        self.sums = None
        self.sums = np.zeros(self.lines * h.stride + 32, np.float32)
        self.counts, self.weights, self.squares = counts, weights, squares
        self.crosses = np.zeros((k, k))
        cdef float[::1] sums = self.sums
        cdef int32_t[::1] label_view = self.labels
        cdef int64_t[::1] count_view = counts
        cdef double[::1] weight_view = weights, square_view = squares
        cdef double[::1] cross_view = self.crosses.reshape(-1)
        h.sums, h.labels, h.counts = <float*>aligned(&sums[0]), &label_view[0], &count_view[0]
        h.weights, h.squares = &weight_view[0], &square_view[0]
        h.crosses = &cross_view[0] if crosses else NULL
        for c in range(MOST_LANES):
            h.lane_masses[c] = h.lane_squares[c] = NAN
        for c in range(k):
            h.lane_masses[c] = <float>(sqrt(h.squares[c]) if spherical else h.weights[c])
            h.lane_squares[c] = <float>h.squares[c]
        with nogil:
            for i in range(label_view.shape[0]):
                if h.labels[i] >= 0:
                    for j in range(h.rows[i].start, h.rows[i + 1].start):
                        h.sums[h.entries[j].line * h.stride + h.labels[i]] += (
                            h.rows[i].weight * h.entries[j].value)

    def move(self, int64_t n):
        """One pass over the first n rows. Return how many of them moved."""
        cdef const StartKernels* kernels = <const StartKernels*>kernel_table("start")
        cdef int64_t start, moved = 0
        for start in range(0, n, 4096):
            with nogil:
                moved += kernels.move_rows(&self.h, start, min(n, start + 4096))
            PyErr_CheckSignals()
        return moved
