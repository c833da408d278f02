"""Sparse rows down a tree of sparse pivots, a split at a time."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, Team
from common.distance cimport sparse_squared_distance
from common.matrix cimport Source, entry_at, scale_of
from common.team cimport Crew, interrupted, run

import numpy as np


cdef struct Arrival:  # Rows that have reached a split, or the label ~split.
    int64_t split, start, end

cdef struct SparseDescent:  # Each worker takes one share of the rows all the way down.
    Crew* crew
    const Source* source
    const Source* pivots
    const int64_t* onward
    const double* offsets
    int64_t* ids
    double* normals  # One for each share.
    Arrival* arrivals  # Each share has room for as many as there are labels.
    int32_t* labels
    bint finite


cdef int64_t divide_sparse(
    const Source* source, const Source* pivots, int64_t split, double offset, int64_t* ids,
    int64_t count, double* normal, bint* finite,
) noexcept nogil:
    """Put the rows of the first side first, and count them. `normal` is zero before and after."""
    cdef int64_t i, row, entry, firsts = 0
    cdef const int64_t* edges = pivots.indptr + 2 * split
    cdef double x, sign, scale, margin, squares, level = offset, reach = fabs(offset)
    for entry in range(edges[0], edges[2]):
        x, sign = entry_at(pivots, entry), -1 if entry < edges[1] else 1
        normal[pivots.columns[entry]] += 2 * sign * x
        level += sign * x * x
        reach += x * x
    for i in range(count):
        row = ids[i]
        margin, squares, scale = -level, reach, scale_of(source, row)
        for entry in range(source.indptr[row], source.indptr[row + 1]):
            x = entry_at(source, entry) * scale
            margin += x * normal[source.columns[entry]]
            squares += x * x
        if not squares < 1e307:
            finite[0] = False
        # The margin is d0 - d1 - offset. The bound is that of `geometry.aim`, times 2 gap.
        # A row without a direction always ties, and its side does not matter.
        if scale and not fabs(margin) > 3.6e-15 * (source.d + 4) * squares + 1e-300:
            margin = (
                sparse_squared_distance(source, row, pivots, 2 * split)
                - sparse_squared_distance(source, row, pivots, 2 * split + 1)) - offset
        if not margin > 0:
            ids[i], ids[firsts] = ids[firsts], row
            firsts += 1
    for entry in range(edges[0], edges[2]):
        normal[pivots.columns[entry]] = 0
    return firsts


cdef void descend_share(void* context, int64_t share, int worker) noexcept nogil:
    cdef SparseDescent* job = <SparseDescent*>context
    cdef Arrival* waiting = job.arrivals + share * (job.pivots.n // 2 + 1)
    cdef int64_t i, middle, count = 1, n = job.source.n, shares = job.crew.size
    cdef Arrival arrival
    waiting[0] = Arrival(0, share * n // shares, (share + 1) * n // shares)
    while count:
        count -= 1
        arrival = waiting[count]
        if arrival.split < 0:
            for i in range(arrival.start, arrival.end):
                job.labels[job.ids[i]] = ~arrival.split
        elif arrival.end > arrival.start:
            middle = arrival.start + divide_sparse(
                job.source, job.pivots, arrival.split, job.offsets[arrival.split],
                job.ids + arrival.start, arrival.end - arrival.start,
                job.normals + share * job.source.d, &job.finite)
            waiting[count] = Arrival(job.onward[2 * arrival.split], arrival.start, middle)
            waiting[count + 1] = Arrival(job.onward[2 * arrival.split + 1], middle, arrival.end)
            count += 2
            if interrupted(job.crew, worker, 64 * (arrival.end - arrival.start)):
                return


def descend_sparse(
    Matrix matrix not None, Team team not None, const int64_t[::1] onward, Matrix pivots not None,
    const double[::1] offsets, int32_t[::1] labels,
):
    """Fill `labels`, and return whether every distance was finite. There must be a split."""
    cdef int64_t shares = team.crew.size
    cdef int64_t[::1] ids = np.arange(matrix.source.n, dtype=np.int64)
    cdef int64_t[::1] arrivals = np.empty(3 * shares * (offsets.shape[0] + 1), np.int64)
    cdef double[::1] normals = np.zeros(shares * matrix.source.d)
    cdef SparseDescent job = SparseDescent(
        &team.crew, &matrix.source, &pivots.source, &onward[0], &offsets[0], &ids[0], &normals[0],
        <Arrival*>&arrivals[0], &labels[0], True)
    with nogil:
        run(job.crew, descend_share, &job, shares)
    team.check()
    return job.finite
