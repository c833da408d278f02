# Kernels for dense rows that stay in the caller's array. TILE rows at a time are read into the
# worker's scratch as doubles, relative to an origin; a vector holds part of one row.

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

from kernel.records cimport (
    COUNT, NEAR, SQUARES, TILE, VECTORS, WEIGHT, Plane, Rows, Sample, precedes, span_of)
from kernel.simd cimport LANES, WIDTH, fold_eight, load, splat, store, vd
from kernel.source cimport weight_of
from kernel.tiles cimport Tile, load_tile


cdef inline void clear_padding(double* tile, int64_t span) noexcept nogil:
    cdef int i
    for i in range(TILE):
        memset(tile + (i + 1) * span - 8, 0, 8 * sizeof(double))


cdef inline int64_t _read(
    const Rows* rows, int64_t start, const double* origin, double* tile
) noexcept nogil:
    """Read the next tile, whose padding must be clear, and return its number of rows."""
    cdef int64_t count = min(rows.count - start, <int64_t>TILE)
    load_tile(rows.source, Tile(
        rows.ids + start, count, rows.count - start - count, origin, tile, span_of(rows.d), 1))
    return count


cdef inline void _project(
    const double* tile, int64_t count, int64_t span, const double* normal, double* margins,
    double* squares,
) noexcept nogil:
    cdef double margin_lanes[TILE * LANES]
    cdef double square_lanes[TILE * LANES]
    cdef const double* rows[4]
    cdef vd along[4]
    cdef vd square[4]
    cdef vd a, direction
    cdef int64_t j
    cdef int i, group, part
    for group in range(2):
        for i in range(4):  # Past the end, the last row stands in.
            rows[i] = tile + min(4 * group + i, count - 1) * span
        for part in range(LANES // WIDTH):
            for i in range(4):
                along[i] = square[i] = splat(0)
            for j in range(part * WIDTH, span, 8):
                direction = load(normal + j)
                for i in range(4):
                    a = load(rows[i] + j)
                    along[i] = along[i] + a * direction
                    square[i] = square[i] + a * a
            for i in range(4):
                store(&margin_lanes[(4 * group + i) * LANES + part * WIDTH], along[i])
                store(&square_lanes[(4 * group + i) * LANES + part * WIDTH], square[i])
    fold_eight(margin_lanes, margins)
    fold_eight(square_lanes, squares)


cdef inline void _add_row(
    double* total, const double* row, int64_t span, bint weighted, double weight
) noexcept nogil:
    cdef int64_t j, at
    cdef int part
    for j in range(0, span, 8):
        for part in range(8 // WIDTH):
            at = j + part * WIDTH
            if weighted:
                store(total + at, load(total + at) + load(row + at) * splat(weight))
            else:
                store(total + at, load(total + at) + load(row + at))


cdef inline void sweep(
    const Rows* rows, const Plane* plane, double* sums, uint8_t* second, uint8_t* near,
    double* work,
) noexcept nogil:
    cdef double margins[TILE]
    cdef double squares[TILE]
    cdef int64_t start, i, count, span = span_of(rows.d)
    cdef double margin, weight
    cdef int side, second_bits, near_bits
    clear_padding(work, span)
    for start in range(0, rows.count, 8):
        count = _read(rows, start, plane.origin, work)
        _project(work, count, span, plane.normal, margins, squares)
        second_bits = near_bits = 0
        for i in range(count):
            margin = margins[i] - plane.level
            if not fabs(margin) > plane.slope * squares[i] + plane.floor:
                near_bits |= 1 << i
                sums[NEAR] += 1
                continue
            side = margin > 0
            second_bits |= side << i
            weight = weight_of(rows.source, rows.ids[start + i])
            sums[COUNT + side] += 1
            sums[WEIGHT + side] += weight
            sums[SQUARES + side] += weight * squares[i]
            if rows.source.weights:
                _add_row(sums + VECTORS + side * span, work + i * span, span, True, weight)
            else:
                _add_row(sums + VECTORS + side * span, work + i * span, span, False, 1)
        second[start >> 3], near[start >> 3] = second_bits, near_bits


cdef inline void fetch(const Rows* rows, int64_t position, double* out) noexcept nogil:
    load_tile(rows.source, Tile(rows.ids + position, 1, 0, NULL, out, 0, 1))


cdef inline void distances(
    const Rows* rows, const double* point, double* out, double* work
) noexcept nogil:
    cdef double unused[TILE]
    cdef double squares[TILE]
    cdef int64_t start, count, span = span_of(rows.d)
    clear_padding(work, span)
    for start in range(0, rows.count, 8):
        count = _read(rows, start, point, work)
        _project(work, count, span, point, unused, squares)
        memcpy(out + start, squares, count * sizeof(double))


cdef inline void extremes(const Rows* rows, int64_t* positions, double* work) noexcept nogil:
    cdef int64_t position, span = span_of(rows.d)
    cdef double* row = work + 2 * span
    cdef int end
    for position in range(rows.count):
        fetch(rows, position, row)
        for end in range(2):
            if position == 0 or precedes(row, work + end * span, rows.d, 1 - 2 * end):
                positions[end] = position
                memcpy(work + end * span, row, rows.d * sizeof(double))


cdef inline void gather(Sample* sample, double* work) noexcept nogil:
    cdef int64_t ids[2 * TILE]
    cdef int64_t start, i, j, count, known, d = sample.d, span = span_of(sample.d)
    cdef double factor = sample.factor
    cdef float* out
    clear_padding(work, span)
    for start in range(0, sample.count, 8):
        known = min(sample.count - start, <int64_t>(2 * TILE))
        for i in range(known):
            ids[i] = sample.rows.ids[sample.positions[start + i] if sample.positions else start + i]
        count = min(known, <int64_t>TILE)
        load_tile(sample.rows.source, Tile(&ids[0], count, known - count, sample.centre, work, span, 1))
        for i in range(count):
            if sample.by_column:
                out = sample.values + start + i
                for j in range(d):
                    out[j * sample.pitch] = <float>(work[i * span + j] * factor)
            else:
                out = sample.values + (start + i) * sample.pitch
                for j in range(span):
                    out[j] = <float>(work[i * span + j] * factor)
