# The weighted SSE of dense rows about given centres, summed block by block.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from common.matrix cimport fit_weight
from common.read_rows cimport Tile, load_tile
from common.simd cimport LANES, WIDTH, dot, fold, load, splat, store, vd
from common.team cimport Crew, interrupted, run
from kernel.update.types cimport SSE_ROWS, TALLY_ROWS, Sse


cdef inline void _narrow_squares(
    const Sse* job, const int64_t* ids, int64_t count, double* zeros, double* squares
) noexcept nogil:
    cdef double columns[LANES * SSE_ROWS]
    cdef const double* centers = job.centers
    cdef double step
    cdef int64_t i, j
    load_tile(job.source, Tile(ids, count, 0, zeros, &columns[0], 1, SSE_ROWS))
    for i in range(count):
        squares[i] = 0
    for j in range(job.source.d):
        for i in range(count):
            step = centers[job.labels[ids[i]] * LANES + j] if job.labels else centers[j]
            step -= columns[j * SSE_ROWS + i]
            squares[i] += step * step


cdef inline void _four_distances(
    const double* rows, const double** centers, int64_t stride, double* out
) noexcept nogil:
    """`lane_distance` for four rows at once, so that their sums do not wait for each other."""
    cdef double lanes[4][LANES]
    cdef vd totals[4]
    cdef vd step
    cdef int64_t j, part
    cdef int r
    for part in range(LANES // WIDTH):
        for r in range(4):
            totals[r] = splat(0)
        for j in range(part * WIDTH, stride, 8):
            for r in range(4):
                step = load(rows + r * stride + j) - load(centers[r] + j)
                totals[r] = totals[r] + step * step
        for r in range(4):
            store(&lanes[r][part * WIDTH], totals[r])
    for r in range(4):
        out[r] = fold(lanes[r])


cdef inline void _wide_squares(
    const Sse* job, const int64_t* ids, int64_t count, double* zeros, double* squares
) noexcept nogil:
    cdef int64_t i, r, size, label, done = 0, stride = job.stride
    cdef double* tile = zeros + stride
    cdef const double* centers[4]
    while done < count:
        size = min(count - done, <int64_t>(TALLY_ROWS if stride <= 64 else 4))
        load_tile(job.source, Tile(ids + done, size, count - done - size, NULL, tile, stride, 1))
        for i in range(0, size, 4):
            for r in range(4):
                label = job.labels[ids[done + min(i + r, size - 1)]] if job.labels else 0
                centers[r] = job.centers + label * stride
            _four_distances(tile + i * stride, centers, stride, squares + done + i)
        done += size


cdef inline void _measure_block(void* context, int64_t block, int worker) noexcept nogil:
    cdef Sse* job = <Sse*>context
    cdef int64_t i, start = block * SSE_ROWS
    cdef int64_t count = min(<int64_t>SSE_ROWS, job.source.n - start)
    cdef double* zeros = job.scratch + worker * (TALLY_ROWS + 1) * job.stride
    cdef int64_t ids[SSE_ROWS]
    cdef double squares[SSE_ROWS]
    cdef double weights[SSE_ROWS]
    for i in range(count):
        ids[i], weights[i] = start + i, fit_weight(job.source, start + i)
    if job.source.d < LANES:
        _narrow_squares(job, &ids[0], count, zeros, &squares[0])
    else:
        _wide_squares(job, &ids[0], count, zeros, &squares[0])
    job.totals[block] = dot(&squares[0], &weights[0], count)
    if job.squares:
        memcpy(job.squares + start, &squares[0], 8 * count)
    interrupted(job.crew, worker, count * job.stride)


cdef inline void measure_sse(Sse* job) noexcept nogil:
    run(job.crew, _measure_block, job, (job.source.n + SSE_ROWS - 1) // SSE_ROWS)
