# Passes that answer one question about some rows: distances, extremes, the centre and SSE.

from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from kernel.split.types cimport MANY_COLUMNS, NEAR, SQUARES, Plane, Rows, precedes
from two_means.passes cimport (
    cancelled, cancels, chunk_of, end_sweep, post, post_sweep, run_posted,
)
from two_means.state cimport Pass, Split, work_of


cdef inline void _distances_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Split* s = <Split*>context
    cdef Rows rows = chunk_of(s, item, worker)
    cdef double* squares = s.posted.out + item * s.posted.chunk
    s.engine.row_kernels.distances(&rows, s.posted.point, squares, work_of(s.engine, worker))


cdef inline void distances(
    Split* s, const Rows* rows, const double* point, double* out
) noexcept nogil:
    cdef Pass* p = post(s, _distances_chunk, rows)
    p.point, p.out = point, out
    run_posted(s)


cdef inline void _farthest_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Split* s = <Split*>context
    cdef const Pass* p = &s.posted
    cdef int64_t i, best = item * p.chunk
    cdef double top = 0
    _distances_chunk(context, item, worker)
    for i in range(item * p.chunk, min((item + 1) * p.chunk, p.rows.count)):
        if p.out[i] > top:
            best, top = i, p.out[i]
    s.chunk_results[item] = best


cdef inline int64_t farthest(
    Split* s, const Rows* rows, const double* point, double* squares
) noexcept nogil:
    """The position of the first row that is farthest from a point; `squares` gets all distances."""
    cdef Pass* p = post(s, _farthest_chunk, rows)
    cdef int64_t item, best = 0
    p.point, p.out = point, squares
    if run_posted(s):
        for item in range(p.chunks):
            if squares[s.chunk_results[item]] > squares[best]:
                best = s.chunk_results[item]
    return best


cdef inline void _extremes_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Split* s = <Split*>context
    cdef Rows rows = chunk_of(s, item, worker)
    s.engine.row_kernels.extremes(&rows, s.chunk_results + 2 * item, work_of(s.engine, worker))


cdef inline void extremes(Split* s) noexcept nogil:
    """Make pivots of the rows lowest and highest in the first column, ties to the lower row."""
    cdef const Pass* p = post(s, _extremes_chunk, &s.rows)
    cdef double* row = work_of(s.engine, s.worker)
    cdef int64_t item, position
    cdef int end
    if not run_posted(s):
        return
    for item in range(p.chunks):
        for end in range(2):
            position = item * p.chunk + s.chunk_results[2 * item + end]
            s.engine.row_kernels.fetch(&s.rows, position, row)
            if item == 0 or precedes(row, s.pivots + end * s.span, s.d, 1 - 2 * end):
                memcpy(s.pivots + end * s.span, row, s.d * sizeof(double))


cdef inline double _measure_about_base(
    Split* s, const Rows* rows, int64_t shifted, double* center
) noexcept nogil:
    cdef Plane nowhere = Plane(s.base, s.zeros, 1, 0, 0, -1, shifted)
    post_sweep(s, rows, &nowhere, False, s.sums, s.second, s.near)
    if not run_posted(s):
        return NAN
    end_sweep(s)
    if s.sums[NEAR]:
        return NAN
    return s.engine.kernels.center(
        s.sums, 0, s.base, s.d, s.engine.policy.spherical, center, work_of(s.engine, s.worker))


cdef inline bint _lies_near_zero(Split* s, const Rows* rows) noexcept nogil:
    """A guess from the first row, which is in `base`, and the last."""
    cdef double* last = work_of(s.engine, s.worker)
    memset(last + s.span - 8, 0, 8 * sizeof(double))
    s.engine.row_kernels.fetch(rows, rows.count - 1, last)
    return s.engine.kernels.distance(s.base, s.zeros, s.d) < 8 * s.engine.kernels.distance(
        s.base, last, s.d)


cdef inline double measure(Split* s, const Rows* rows, double* center) noexcept nogil:
    """Write the centre of some rows and return their SSE, or NaN if a distance is not finite.

    Summing about one of the rows makes copies of one point come out exact. Overwrites the split's
    sums and masks.
    """
    cdef double sse
    cdef int64_t shifted = s.d
    if cancelled(s):
        return 0
    s.engine.row_kernels.fetch(rows, 0, s.base)
    if s.d >= MANY_COLUMNS and not rows.source.indptr and _lies_near_zero(s, rows):
        memset(s.base, 0, s.d * sizeof(double))  # The kernels are quicker about zero.
        shifted = 0
    sse = _measure_about_base(s, rows, shifted, center)
    if cancels(sse, s.sums[SQUARES]):
        memcpy(s.base, center, s.d * sizeof(double))
        sse = _measure_about_base(s, rows, s.d, center)
    return sse
