# The weighted SSE of dense rows about given centres, summed block by block.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from common.lane_squares cimport four_squares
from common.matrix cimport F32, F64, Source, fit_weight, item_size
from common.read_rows cimport Tile, load_tile
from common.simd cimport LANES, WIDTH, dot, fold_eight, load, real, splat, store, vd
from common.team cimport Crew, interrupted, run
from kernel.update.types cimport SSE_ROWS, TALLY_ROWS, Sse


cdef inline void _narrow_squares(
    const Sse* job, const int64_t* ids, int64_t count, const int32_t* labels, double* squares
) noexcept nogil:
    """A row to a lane. `labels` and `squares` have whole 8s."""
    cdef double columns[LANES * SSE_ROWS]
    cdef double lanes[8]
    cdef const double* centers[8]
    cdef vd totals[8]
    cdef vd step
    cdef int64_t first, j
    cdef int i, part
    for j in range(job.source.d):
        memset(&columns[j * SSE_ROWS + ((count - 1) & ~7)], 0, 64)
    load_tile(job.source, Tile(ids, count, 0, NULL, &columns[0], 1, SSE_ROWS))
    for first in range(0, count, 8):
        for i in range(8):
            centers[i] = job.centers + labels[first + i] * <int64_t>LANES
        for part in range(8 // WIDTH):
            totals[part] = splat(0)
        for j in range(job.source.d):
            for part in range(8 // WIDTH):
                for i in range(WIDTH):
                    lanes[i] = centers[part * WIDTH + i][j]
                step = load(lanes) - load(&columns[j * SSE_ROWS + first + part * WIDTH])
                totals[part] = totals[part] + step * step
        for part in range(8 // WIDTH):
            store(squares + first + part * WIDTH, totals[part])


cdef inline void _rows_squares(
    const Sse* job, const real* values, int64_t pitch, int64_t count, const int32_t* labels,
    double* squares,
) noexcept nogil:
    """For rows that are `pitch` bytes apart. `labels` and `squares` have whole 8s."""
    cdef double lanes[8 * LANES]
    cdef const real* rows[4]
    cdef const double* centers[4]
    cdef int64_t first, row
    cdef int half, r
    for first in range(0, count, 8):
        for half in range(2):
            for r in range(4):
                row = first + 4 * half + r
                rows[r] = <const real*>(<const char*>values + min(row, count - 1) * pitch)
                centers[r] = job.centers + labels[row] * job.stride
            four_squares(rows, centers, job.source.d, 4 * pitch, &lanes[4 * half * LANES])
        fold_eight(lanes, squares + first)


cdef inline void _wide_squares(
    const Sse* job, const int64_t* ids, int64_t count, const int32_t* labels, double* tile,
    double* squares,
) noexcept nogil:
    """Plain rows of floats or doubles are read where they lie."""
    cdef const Source* source = job.source
    cdef const char* first = source.values + ids[0] * source.row_stride
    cdef int64_t size, done = 0, stride = job.stride
    cdef bint plain = source.column_stride == item_size(source.kind) and not source.scale
    if plain and source.kind == F64:
        _rows_squares(job, <const double*>first, source.row_stride, count, labels, squares)
    elif plain and source.kind == F32:
        _rows_squares(job, <const float*>first, source.row_stride, count, labels, squares)
    else:
        while done < count:
            size = min(count - done, <int64_t>(TALLY_ROWS if stride <= 64 else 8))
            load_tile(source, Tile(ids + done, size, count - done - size, NULL, tile, stride, 1))
            _rows_squares(job, <const double*>tile, 8 * stride, size, labels + done, squares + done)
            done += size


cdef inline void _measure_block(void* context, int64_t block, int worker) noexcept nogil:
    cdef Sse* job = <Sse*>context
    cdef int64_t i, start = block * SSE_ROWS
    cdef int64_t count = min(<int64_t>SSE_ROWS, job.source.n - start)
    cdef double* tile = job.scratch + worker * TALLY_ROWS * job.stride
    cdef int64_t ids[SSE_ROWS]
    cdef int32_t labels[SSE_ROWS]
    cdef double squares[SSE_ROWS]
    cdef double weights[SSE_ROWS]
    cdef Source source = job.source[0]  # Stores cannot alias a copy.
    memset(labels, 0, sizeof(labels))
    if job.labels:
        memcpy(labels, job.labels + start, 4 * count)
    for i in range(count):
        ids[i] = start + i
    for i in range(count):
        weights[i] = fit_weight(&source, start + i)
    if source.d < LANES:
        _narrow_squares(job, &ids[0], count, &labels[0], &squares[0])
    else:
        _wide_squares(job, &ids[0], count, &labels[0], tile, &squares[0])
    job.totals[block] = dot(&squares[0], &weights[0], count)
    if job.squares:
        memcpy(job.squares + start, &squares[0], 8 * count)
    interrupted(job.crew, worker, count * job.stride)


cdef inline void measure_sse(Sse* job) noexcept nogil:
    run(job.crew, _measure_block, job, (job.source.n + SSE_ROWS - 1) // SSE_ROWS)
