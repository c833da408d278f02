"""One number for each row: its squared length, or a sparse row's squared distance to a centre."""

from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.matrix cimport Source, entry_at
from common.simd cimport fold
from common.sparse_distance cimport Point, distance_to_point, open_point
from common.team cimport Crew, interrupted, run
from kernel.split.types cimport TILE, Rows, SplitKernels, span_of, work_size

import numpy as np

from bisectkm._base.grouping import by_label


cdef struct RowPass:
    const SplitKernels* kernels
    Crew* crew
    const Source* source
    const Source* centers  # Sparse, in doubles. NULL for lengths.
    const int32_t* labels
    double* out
    double* work
    int64_t chunk
    # For sparse centres:
    Point* points  # For each worker, the centre that it has laid out.
    const int64_t* order  # The rows, by label.
    int64_t* laid  # For each worker, a label or -1.


cdef double sparse_length(const Source* source, int64_t row) noexcept nogil:
    """In the lanes of the dense form, so that both give a row the same length."""
    cdef double lanes[8]
    cdef int64_t entry
    lanes[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    for entry in range(source.indptr[row], source.indptr[row + 1]):
        lanes[source.columns[entry] & 7] += entry_at(source, entry) * entry_at(source, entry)
    return fold(lanes)


cdef void lay_center(const Source* centers, int64_t label, double* out, bint clear) noexcept nogil:
    cdef int64_t entry
    for entry in range(centers.indptr[label], centers.indptr[label + 1]):
        out[centers.columns[entry]] = 0 if clear else entry_at(centers, entry)


cdef void sparse_chunk(const RowPass* job, int64_t start, int64_t end, int worker) noexcept nogil:
    """The rows come by label, and a worker keeps the centre that it last used laid out in full."""
    cdef double* dense = job.work + worker * job.source.d
    cdef const int64_t* edges = job.centers.indptr
    cdef Point* center = &job.points[worker]
    cdef int64_t i, row, label, laid = job.laid[worker]
    for i in range(start, end):
        row = job.order[i]
        label = job.labels[row]
        if label != laid:
            if laid >= 0:
                lay_center(job.centers, laid, dense, True)
            lay_center(job.centers, label, dense, False)
            open_point(
                center, dense, <const double*>job.centers.values + edges[label],
                edges[label + 1] - edges[label])
            job.laid[worker] = laid = label
        job.out[row] = distance_to_point(job.source, row, center)


cdef void dense_chunk(const RowPass* job, int64_t start, int64_t end, double* work) noexcept nogil:
    cdef int64_t ids[256]
    cdef int64_t i, row, d = job.source.d
    cdef double* origin = work + (TILE + 1) * span_of(d)
    cdef Rows rows = Rows(job.source, 0, d, &ids[0], NULL, 0, 0, NULL)
    for row in range(start, end, 256):
        rows.count = min(end - row, 256)
        for i in range(rows.count):
            ids[i] = row + i
        job.kernels.wide.distances(&rows, origin, job.out + row, work)


cdef void run_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef const RowPass* job = <const RowPass*>context
    cdef int64_t row, start = item * job.chunk, end = min(start + job.chunk, job.source.n)
    interrupted(job.crew, worker, 1 << 16)
    if not job.source.indptr:
        dense_chunk(job, start, end, job.work + worker * work_size(job.source.d, False))
    elif job.centers:
        sparse_chunk(job, start, end, worker)
    else:
        for row in range(start, end):
            job.out[row] = sparse_length(job.source, row)


cdef int run_job(RowPass* job, Matrix matrix, Team team, double[::1] out) except -1:
    cdef const Source* source = &matrix.source
    cdef double[::1] work
    if not source.n:
        return 0
    job.kernels = <const SplitKernels*>kernel_table("split")
    job.crew, job.source, job.out, job.chunk = &team.crew, source, &out[0], 128
    if job.centers:  # Few chunks, since each lays out the centres of its rows.
        job.chunk = max(job.chunk, source.n // (2 * team.crew.size) + 1)
    if not source.indptr:
        work = np.zeros(team.crew.size * work_size(source.d, False))
        job.work, job.chunk = &work[0], 8 * (1 + 8192 // source.d)
    with nogil:
        run(job.crew, run_chunk, job, (source.n + job.chunk - 1) // job.chunk)
    return team.check()


def squared_lengths(Matrix matrix not None, Team team not None, double[::1] out):
    cdef RowPass job = RowPass(NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL)
    run_job(&job, matrix, team, out)


def squared_distances(
    Matrix matrix not None, Team team not None, Matrix centers not None,
    const int32_t[::1] labels, double[::1] out,
):
    """From sparse rows to the centres of their labels, which are sparse and in doubles."""
    cdef RowPass job = RowPass(
        NULL, NULL, NULL, &centers.source, &labels[0], NULL, NULL, 0, NULL, NULL, NULL)
    cdef double[::1] points, dense
    cdef int64_t[::1] order, laid
    if matrix.source.n:
        points = np.empty(team.crew.size * sizeof(Point) // 8)
        dense = np.zeros(team.crew.size * matrix.source.d)
        laid = np.full(team.crew.size, -1, np.int64)
        order = by_label(labels, centers.source.n)[0]
        job.points, job.work = <Point*>&points[0], &dense[0]
        job.order, job.laid = &order[0], &laid[0]
    run_job(&job, matrix, team, out)
