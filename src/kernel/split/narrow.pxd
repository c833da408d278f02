# Kernels for rows of up to 7 columns, copied and stored by column. A vector holds several rows.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

from common.platform cimport count_bits, prefetch
from common.read_rows cimport Tile, load_tile, widen
from common.simd cimport (
    LANES, WIDTH, above, add_if, bits, fold, load, real, splat, store, vd, vmask,
)
from kernel.split.types cimport (
    COUNT, NARROW_TILE, NEAR, SQUARES, VECTORS, WEIGHT, Plane, Rows, Sample, precedes,
)


cdef enum:
    BLOCK = 1024  # Rows that stay in the first-level cache while each part of the lanes is run.


cdef inline void _sweep_block(
    const real* x, int64_t pitch, const double* weights, bint weighted, int64_t n, int d,
    const Plane* plane, double* sums, uint8_t* second, uint8_t* near,
) noexcept nogil:
    cdef double lanes[2][10][LANES]  # For each side: count, weight, squares, then the columns.
    cdef double absent[LANES]
    cdef vd totals[2][10]
    cdef vd a[7]
    cdef vd origin[7]
    cdef vd normal[7]
    cdef vmask sides[2]
    cdef vd margin, squares, band, floor, weight
    cdef vd level = splat(plane.level), slope = splat(plane.slope)
    cdef int64_t counts[2]
    cdef int64_t i, at
    cdef int j, side, part, shift
    cdef unsigned firsts, seconds
    cdef double count
    for j in range(d):
        origin[j], normal[j] = splat(plane.origin[j]), splat(plane.normal[j])
    counts[0] = counts[1] = 0
    for j in range(LANES):
        absent[j] = INFINITY if j >= (n & 7) else 0
    for part in range(LANES // WIDTH):
        shift = part * WIDTH
        floor = splat(plane.floor)
        for side in range(2):
            for j in range(3 + d):
                totals[side][j] = splat(0)
        for i in range(0, n, 8):
            at = i + shift
            if n - i < 8:  # An infinite band keeps the lanes past the end out of both sides.
                floor = floor + load(&absent[shift])
            for j in range(d):
                prefetch(x + j * pitch + at + 256)
                a[j] = widen(x + j * pitch + at) - origin[j]
            margin, squares = a[0] * normal[0] - level, a[0] * a[0]
            for j in range(1, d):
                margin, squares = margin + a[j] * normal[j], squares + a[j] * a[j]
            band = slope * squares + floor
            sides[0], sides[1] = above(-margin, band), above(margin, band)
            firsts, seconds = bits(sides[0]), bits(sides[1])
            second[i >> 3] = (second[i >> 3] if part else 0) | seconds << shift
            near[i >> 3] = (near[i >> 3] if part else 255) ^ (firsts | seconds) << shift
            if weighted:
                weight = load(weights + at)
                squares = squares * weight
                for j in range(d):
                    a[j] = a[j] * weight
            for side in range(2):
                if WIDTH >= 4:
                    counts[side] += count_bits(seconds if side else firsts)
                else:  # The baseline has no instruction that counts bits.
                    totals[side][0] = add_if(sides[side], totals[side][0], splat(1))
                if weighted:
                    totals[side][1] = add_if(sides[side], totals[side][1], weight)
                totals[side][2] = add_if(sides[side], totals[side][2], squares)
                for j in range(d):
                    totals[side][3 + j] = add_if(sides[side], totals[side][3 + j], a[j])
        for side in range(2):
            for j in range(3 + d):
                store(&lanes[side][j][shift], totals[side][j])
    if n & 7:
        near[n >> 3] &= (1 << (n & 7)) - 1
    sums[NEAR] += n
    for side in range(2):
        count = counts[side] if WIDTH >= 4 else fold(lanes[side][0])
        sums[NEAR] -= count
        sums[COUNT + side] += count
        sums[WEIGHT + side] += fold(lanes[side][1]) if weighted else count
        sums[SQUARES + side] += fold(lanes[side][2])
        for j in range(d):
            sums[VECTORS + 8 * side + j] += fold(lanes[side][3 + j])


cdef inline void _sweep_blocks(
    const real* x, const Rows* rows, int d, const Plane* plane, double* sums, uint8_t* second,
    uint8_t* near,
) noexcept nogil:
    cdef int64_t i = 0, n
    while i < rows.count:
        n = min(rows.count - i, <int64_t>BLOCK)
        if rows.weights:
            _sweep_block(
                x + i, rows.pitch, rows.weights + i, True, n, d, plane, sums, second, near)
        else:
            _sweep_block(x + i, rows.pitch, NULL, False, n, d, plane, sums, second, near)
        i += n
        second += n >> 3
        near += n >> 3


cdef inline void _sweep(
    const real* x, const Rows* rows, const Plane* plane, double* sums, uint8_t* second,
    uint8_t* near,
) noexcept nogil:
    # With a constant width, the sums stay in registers.
    if rows.d == 1:
        _sweep_blocks(x, rows, 1, plane, sums, second, near)
    elif rows.d == 2:
        _sweep_blocks(x, rows, 2, plane, sums, second, near)
    elif rows.d == 3:
        _sweep_blocks(x, rows, 3, plane, sums, second, near)
    elif rows.d == 4:
        _sweep_blocks(x, rows, 4, plane, sums, second, near)
    elif rows.d == 5:
        _sweep_blocks(x, rows, 5, plane, sums, second, near)
    elif rows.d == 6:
        _sweep_blocks(x, rows, 6, plane, sums, second, near)
    else:
        _sweep_blocks(x, rows, 7, plane, sums, second, near)


cdef inline void sweep(
    const Rows* rows, const Plane* plane, double* sums, uint8_t* second, uint8_t* near,
    double* work,
) noexcept nogil:
    if rows.item_size == 8:
        _sweep(<const double*>rows.columns, rows, plane, sums, second, near)
    else:
        _sweep(<const float*>rows.columns, rows, plane, sums, second, near)


cdef inline void fetch(const Rows* rows, int64_t position, double* out) noexcept nogil:
    cdef int64_t j
    for j in range(rows.d):
        if rows.item_size == 8:
            out[j] = (<const double*>rows.columns)[j * rows.pitch + position]
        else:
            out[j] = (<const float*>rows.columns)[j * rows.pitch + position]


cdef inline void _distances(
    const real* x, const Rows* rows, const double* point, double* out
) noexcept nogil:
    cdef int64_t i, j
    cdef double center
    for i in range(rows.count):
        out[i] = 0
    for j in range(rows.d):
        center = point[j]
        for i in range(rows.count):
            out[i] += (x[i] - center) * (x[i] - center)
        x += rows.pitch


cdef inline void distances(
    const Rows* rows, const double* point, double* out, double* work
) noexcept nogil:
    if rows.item_size == 8:
        _distances(<const double*>rows.columns, rows, point, out)
    else:
        _distances(<const float*>rows.columns, rows, point, out)


cdef inline void _offer(
    const Rows* rows, int64_t position, int64_t* positions, double* best
) noexcept nogil:
    cdef double row[8]
    cdef int end
    fetch(rows, position, row)
    for end in range(2):
        if precedes(row, best + 8 * end, rows.d, 1 - 2 * end):
            positions[end] = position
            fetch(rows, position, best + 8 * end)


cdef inline void _extremes(
    const real* x, const Rows* rows, int64_t* positions, double* best
) noexcept nogil:
    cdef int64_t i, lane
    cdef int inside, part
    cdef vd value, low, high
    positions[0] = positions[1] = 0
    fetch(rows, 0, best)
    fetch(rows, 0, best + 8)
    _offer(rows, rows.count - 1, positions, best)  # Settles it early for sorted rows.
    low, high = splat(best[0]), splat(best[8])
    for i in range(0, rows.count, 8):
        inside = 0
        prefetch(x + i + 512)
        for part in range(8 // WIDTH):
            value = widen(x + i + part * WIDTH)
            inside |= (bits(above(value, low)) & bits(above(high, value))) << (part * WIDTH)
        if inside != 255:
            for lane in range(min(rows.count - i, 8)):
                if not inside >> lane & 1:
                    _offer(rows, i + lane, positions, best)
            low, high = splat(best[0]), splat(best[8])


cdef inline void extremes(const Rows* rows, int64_t* positions, double* work) noexcept nogil:
    if rows.item_size == 8:
        _extremes(<const double*>rows.columns, rows, positions, work)
    else:
        _extremes(<const float*>rows.columns, rows, positions, work)


cdef inline void _gather(const real* x, Sample* sample) noexcept nogil:
    cdef int64_t i, j, count = sample.count
    cdef const int64_t* positions = sample.positions
    cdef float* out = sample.values
    cdef double center, factor = sample.factor
    for j in range(sample.d):
        center = sample.center[j]
        if positions:
            for i in range(count):
                out[i] = <float>((x[positions[i]] - center) * factor)
        else:
            for i in range(count):
                out[i] = <float>((x[i] - center) * factor)
        x += sample.rows.pitch
        out += sample.pitch


cdef inline void gather(Sample* sample, double* work) noexcept nogil:
    if sample.rows.item_size == 8:
        _gather(<const double*>sample.rows.columns, sample)
    else:
        _gather(<const float*>sample.rows.columns, sample)


cdef inline void fill(Rows* rows, double* work) noexcept nogil:
    """Copy the rows that `rows.ids` names from the source."""
    cdef int64_t i, j, n, start = 0
    cdef float* column
    while start < rows.count:
        n = min(rows.count - start, <int64_t>NARROW_TILE)
        if rows.item_size == 8:
            load_tile(rows.source, Tile(
                rows.ids + start, n, 0, NULL, <double*>rows.columns + start, 1, rows.pitch))
        else:
            load_tile(rows.source, Tile(rows.ids + start, n, 0, NULL, work, 1, n))
            for j in range(rows.d):
                column = <float*>rows.columns + j * rows.pitch + start
                for i in range(n):
                    column[i] = <float>work[j * n + i]
        start += n
    if rows.weights:
        for i in range(rows.count):
            rows.weights[i] = rows.source.weights[rows.ids[i]]
