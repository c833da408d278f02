# The weighted SSE of dense rows about given centres, summed block by block.

from libc.stdint cimport int64_t

from engine.team cimport Crew, interrupted, run
from kernel.nearest.lanes cimport lane_distance
from kernel.nearest.records cimport SPREAD_ROWS, TALLY_ROWS, Spread, say_of
from kernel.simd cimport LANES, dot
from kernel.tiles cimport Tile, load_tile


cdef inline void _narrow_squares(
    const Spread* spread, const int64_t* ids, int64_t count, double* zeros, double* squares
) noexcept nogil:
    cdef double columns[LANES * SPREAD_ROWS]
    cdef const double* centers = spread.centers
    cdef double step
    cdef int64_t i, j
    load_tile(spread.source, Tile(ids, count, 0, zeros, &columns[0], 1, SPREAD_ROWS))
    for i in range(count):
        squares[i] = 0
    for j in range(spread.source.d):
        for i in range(count):
            step = centers[spread.labels[ids[i]] * LANES + j] if spread.labels else centers[j]
            step -= columns[j * SPREAD_ROWS + i]
            squares[i] += step * step


cdef inline void _wide_squares(
    const Spread* spread, const int64_t* ids, int64_t count, double* zeros, double* squares
) noexcept nogil:
    cdef int64_t i, size, done = 0, stride = spread.stride
    cdef double* tile = zeros + stride
    while done < count:
        size = min(count - done, max(2, min(<int64_t>TALLY_ROWS, 1024 // stride)))
        load_tile(
            spread.source, Tile(ids + done, size, count - done - size, zeros, tile, stride, 1)
        )
        for i in range(size):
            squares[done + i] = lane_distance(
                tile + i * stride,
                spread.centers + (spread.labels[ids[done + i]] * stride if spread.labels else 0),
                stride,
            )
        done += size


cdef inline void _measure_block(void* context, int64_t block, int worker) noexcept nogil:
    cdef Spread* spread = <Spread*>context
    cdef int64_t i, largest = 0, start = block * SPREAD_ROWS
    cdef int64_t count = min(<int64_t>SPREAD_ROWS, spread.source.n - start)
    cdef double* zeros = spread.scratch + worker * (TALLY_ROWS + 1) * spread.stride
    cdef int64_t ids[SPREAD_ROWS]
    cdef double squares[SPREAD_ROWS]
    cdef double weights[SPREAD_ROWS]
    for i in range(count):
        ids[i], weights[i] = start + i, say_of(spread.source, start + i)
    if spread.source.d < LANES:
        _narrow_squares(spread, &ids[0], count, zeros, &squares[0])
    else:
        _wide_squares(spread, &ids[0], count, zeros, &squares[0])
    spread.totals[2 * block] = dot(&squares[0], &weights[0], count)
    for i in range(count):  # Doubles that are not negative are in the order of their bits.
        largest = max(largest, (<const int64_t*>&squares[0])[i])
    (<int64_t*>spread.totals)[2 * block + 1] = largest
    interrupted(spread.crew, worker, count * spread.stride)


cdef inline void measure_spread(Spread* spread) noexcept nogil:
    run(spread.crew, _measure_block, spread, (spread.source.n + SPREAD_ROWS - 1) // SPREAD_ROWS)
