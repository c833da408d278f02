# The functions that bisectkm/bisect_core.pxd declares. Part of bisect_core.pyx.

from libc.math cimport isfinite
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from common.matrix cimport F32, F64, Kind, Source
from common.team cimport Crew, stop_threads
from kernel.assign.one_pass cimport FOUND, NO_MEMORY, Outcome, find_nearest
from kernel.assign.types cimport AssignKernels

from bisectkm._base import machine
from bisectkm._rows import data

# Read at import, so that no call needs the GIL.
cdef double LARGEST_SSE = data.LARGEST_SSE, SMALLEST_SSE = data.SMALLEST_SSE
cdef int64_t WORK_PER_THREAD = machine.WORK_PER_THREAD
cdef const SplitKernels* split_kernels = NULL
cdef const AssignKernels* nearest_kernels = NULL
try:
    split_kernels = <const SplitKernels*>kernel_table("split")
    nearest_kernels = <const AssignKernels*>kernel_table("assign")
except ValueError:  # A wrong BISECTKM_CPU is reported by the first call, not by the import.
    pass


cdef int describe(Source* source, const void* rows, Kind kind, int64_t n, int64_t d) noexcept nogil:
    if not nearest_kernels:
        return BKM_BAD_CPU_LEVEL
    if n < 0 or (n and not rows) or not 1 <= d <= INT32_MAX or n > INT64_MAX // 16 // d:
        return BKM_BAD_ARGUMENT
    memset(source, 0, sizeof(Source))
    source.values, source.kind, source.n, source.d = <const char*>rows, kind, n, d
    source.column_stride = sizeof(double) if kind == F64 else sizeof(float)
    source.row_stride = d * source.column_stride
    return BKM_OK


cdef Crew crew_for(int threads, double work) noexcept nogil:
    cdef Crew crew
    memset(&crew, 0, sizeof(Crew))
    crew.size = <int>max(1, min(work / WORK_PER_THREAD, threads, 1024))
    return crew


cdef bint one_point(const Source* source) noexcept nogil:
    cdef const double* doubles = <const double*>source.values
    cdef const float* floats = <const float*>source.values
    cdef int64_t i, d = source.d
    for i in range(d, source.n * d):
        if (doubles[i] != doubles[i - d]) if source.kind == F64 else (floats[i] != floats[i - d]):
            return False
    return True


cdef int split_root(
    Engine* engine, double* vectors, int32_t* labels, double* centers, double* sse
) noexcept nogil:
    """`vectors` has room for the root's centre and two pivots."""
    cdef const Source* source = engine.buffers[0].source
    cdef Node root
    cdef Node children[2]
    cdef int64_t i, side
    memset(&root, 0, sizeof(Node))
    make_root(engine, NULL, &root, vectors)
    if engine.out_of_memory:
        return BKM_NO_MEMORY
    if not (root.sse <= LARGEST_SSE and isfinite(root.weight)):
        return BKM_OUT_OF_RANGE
    if root.sse < SMALLEST_SSE:
        return BKM_NO_SPLIT if one_point(source) else BKM_OUT_OF_RANGE
    cdef Task task = Task(
        &root, &children[0], source.d, vectors, NULL, 0, centers, vectors + source.d)
    cdef Group group = Group(engine, engine.splits, 1, 0, True, NULL)
    if open_node(engine.splits, engine, &task, 0, True):
        split_group(&group)
    if engine.out_of_memory:
        return BKM_NO_MEMORY
    if not (children[0].count and children[1].count):
        return BKM_NO_SPLIT
    for side in range(2):
        sse[side] = children[side].sse
        for i in range(children[side].start, children[side].start + children[side].count):
            labels[engine.buffers[1].ids[i]] = side
    return BKM_OK


cdef int split_rows(
    const void* rows, Kind kind, int64_t n, int64_t d, const double* weights, int64_t max_iter,
    double tol, int threads, int32_t* labels, double* centers, double* sse,
) noexcept nogil:
    cdef Source source
    cdef Engine engine
    cdef int64_t i, pitch = n + 8
    cdef int code = describe(&source, rows, kind, n, d)
    if code != BKM_OK:
        return code
    if not (n and max_iter > 0 and 0 <= tol < INFINITY and threads > 0):
        return BKM_BAD_ARGUMENT
    if not (labels and centers and sse):
        return BKM_BAD_ARGUMENT
    if weights:
        for i in range(n):
            if not 0 < weights[i] < INFINITY:
                return BKM_BAD_ARGUMENT
    source.weights = weights
    cdef Crew crew = crew_for(threads, 2.0 * n * (d + 1))
    cdef int64_t* ids = <int64_t*>calloc(2 * pitch, sizeof(int64_t))
    cdef double* vectors = <double*>calloc(3 * d, sizeof(double))
    memset(&engine, 0, sizeof(Engine))
    engine.kernels, engine.row_kernels, engine.crew = split_kernels, &split_kernels.wide, &crew
    engine.policy.start, engine.policy.trials, engine.policy.tol = PRINCIPAL, 1, tol
    engine.policy.max_passes, engine.row_cost = min(max_iter, INT64_MAX - 1) + 1, d
    code = BKM_NO_MEMORY
    if ids and vectors:
        for i in range(2):
            engine.buffers[i] = Rows(&source, n, d, ids + i * pitch, NULL, pitch, 0, NULL)
        if open_engine(&engine):
            code = split_root(&engine, vectors, labels, centers, sse)
    stop_threads(&crew)
    close_engine(&engine, crew.size)
    free(vectors)
    free(ids)
    return code


cdef int label_rows(
    const void* rows, Kind kind, int64_t n, int64_t d, const double* centers, int64_t k,
    int threads, int32_t* labels,
) noexcept nogil:
    cdef Source source
    cdef int64_t i
    cdef int code = describe(&source, rows, kind, n, d)
    if code != BKM_OK:
        return code
    if not (centers and 1 <= k <= INT32_MAX and threads > 0) or (n and not labels):
        return BKM_BAD_ARGUMENT
    for i in range(k * d):
        if not isfinite(centers[i]):
            return BKM_OUT_OF_RANGE
    cdef Crew crew = crew_for(threads, <double>n * (d + 1) * (1 + k // 16))
    cdef Outcome outcome = find_nearest(nearest_kernels, &source, centers, k, &crew, labels)
    stop_threads(&crew)
    if outcome == FOUND:
        return BKM_OK
    return BKM_NO_MEMORY if outcome == NO_MEMORY else BKM_OUT_OF_RANGE


cdef int split_f64(
    const double* rows, int64_t n, int64_t d, const double* weights, int64_t max_iter, double tol,
    int threads, int32_t* labels, double* centers, double* sse,
) noexcept nogil:
    return split_rows(rows, F64, n, d, weights, max_iter, tol, threads, labels, centers, sse)


cdef int split_f32(
    const float* rows, int64_t n, int64_t d, const double* weights, int64_t max_iter, double tol,
    int threads, int32_t* labels, double* centers, double* sse,
) noexcept nogil:
    return split_rows(rows, F32, n, d, weights, max_iter, tol, threads, labels, centers, sse)


cdef int nearest_f64(
    const double* rows, int64_t n, int64_t d, const double* centers, int64_t k, int threads,
    int32_t* labels,
) noexcept nogil:
    return label_rows(rows, F64, n, d, centers, k, threads, labels)


cdef int nearest_f32(
    const float* rows, int64_t n, int64_t d, const double* centers, int64_t k, int threads,
    int32_t* labels,
) noexcept nogil:
    return label_rows(rows, F32, n, d, centers, k, threads, labels)
