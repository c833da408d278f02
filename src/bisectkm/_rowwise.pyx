"""One number for each row of a matrix: its squared length, or distance to its own centre."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t

from bisectkm._handles cimport Matrix, Team
from engine.team cimport Crew, interrupted, run
from kernel.literal cimport squared_distance
from kernel.split.records cimport TILE, Kernels, Rows, span_of, work_size
from kernel.simd cimport fold
from kernel.source cimport Source, entry_at, scale_of

import numpy as np


cdef struct Job:
    const Kernels* kernels
    Crew* crew
    const Source* source
    const Source* centres  # Doubles, and contiguous if dense. NULL for lengths.
    const double* lengths  # Of sparse centres, squared.
    const int32_t* labels
    double* out
    double* work
    int64_t chunk


cdef double sparse_length(const Source* source, int64_t row) noexcept nogil:
    """In the lanes of the dense form, so that both give a row the same length."""
    cdef double lanes[8]
    cdef int64_t entry
    lanes[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    for entry in range(source.indptr[row], source.indptr[row + 1]):
        lanes[source.columns[entry] & 7] += entry_at(source, entry) * entry_at(source, entry)
    return fold(lanes)


cdef double sparse_distance(const Job* job, int64_t row) noexcept nogil:
    cdef const Source* source = job.source
    cdef const Source* centres = job.centres
    cdef int64_t entry, place, left, half, label = job.labels[row]
    cdef int64_t start = centres.indptr[label], end = centres.indptr[label + 1]
    cdef double a, c, stored = 0
    cdef double covered[8]
    covered[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    for entry in range(source.indptr[row], source.indptr[row + 1]):
        # Bisect for the centre's last column up to this one. The searches are independent and
        # have no branch to mispredict, so that several overlap.
        place, left = start, end - start
        while left > 1:
            half = left >> 1
            place += half & -<int64_t>(centres.columns[place + half] <= source.columns[entry])
            left -= half
        c = entry_at(centres, place) if left else 0
        c *= <int>(left > 0 and centres.columns[place] == source.columns[entry])
        a = entry_at(source, entry) * scale_of(source, row) - c
        stored += a * a
        covered[source.columns[entry] & 7] += c * c
    return stored + max(job.lengths[label] - fold(covered), 0)


cdef void run_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Source* source = job.source
    cdef int64_t ids[256]
    cdef int64_t i, row, d = source.d, start = item * job.chunk
    cdef int64_t end = min(start + job.chunk, source.n)
    cdef double* work = job.work + worker * work_size(d, False) if job.work else NULL
    cdef double* origin = work + (TILE + 1) * span_of(d) if work else NULL
    cdef Rows rows = Rows(source, 0, d, &ids[0], NULL, 0, 0, NULL)
    interrupted(job.crew, worker, 1 << 16)
    if source.indptr:
        for row in range(start, end):
            job.out[row] = sparse_distance(job, row) if job.centres else sparse_length(source, row)
    elif job.centres:
        for ids[0] in range(start, end):
            job.kernels.wide.fetch(&rows, 0, work)
            job.out[ids[0]] = squared_distance(
                work, <const double*>job.centres.values + job.labels[ids[0]] * d, d)
    else:
        for row in range(start, end, 256):
            rows.count = min(end - row, 256)
            for i in range(rows.count):
                ids[i] = row + i
            job.kernels.wide.distances(&rows, origin, job.out + row, work)


cdef int run_job(Job* job, table, Matrix matrix, Team team, double[::1] out) except -1:
    cdef const Source* source = &matrix.source
    cdef double[::1] work
    if not source.n:
        return 0
    job.kernels = <const Kernels*>PyCapsule_GetPointer(table, "bisectkm.split")
    job.crew, job.source, job.out, job.chunk = &team.crew, source, &out[0], 512
    if not source.indptr:
        work = np.zeros(team.crew.size * work_size(source.d, False))
        job.work, job.chunk = &work[0], 8 * (1 + 8192 // source.d)
    with nogil:
        run(job.crew, run_chunk, job, (source.n + job.chunk - 1) // job.chunk)
    return team.check()


def squared_lengths(table, Matrix matrix not None, Team team not None, double[::1] out):
    cdef Job job = Job(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0)
    run_job(&job, table, matrix, team, out)


def squared_distances(
    table, Matrix matrix not None, Team team not None, Matrix centres not None,
    const int32_t[::1] labels, double[::1] out,
):
    """The centres are doubles: sparse if the matrix is, and otherwise in C order."""
    cdef Job job = Job(NULL, NULL, NULL, &centres.source, NULL, &labels[0], NULL, NULL, 0)
    cdef double[::1] lengths
    if centres.source.indptr:
        lengths = np.empty(centres.source.n)
        squared_lengths(table, centres, team, lengths)
        job.lengths = &lengths[0]
    run_job(&job, table, matrix, team, out)
