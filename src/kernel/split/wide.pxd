# The sides, sums and distances of dense rows that stay in the caller's array.

from libc.math cimport NAN
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from common.matrix cimport F16, F32, F64, I8, I32, U8, Source, stored
from common.platform cimport count_bits, prefetch
from common.simd cimport (
    LANES, WIDTH, above, add_if, bits, fold, fold_eight, load, splat, store, vd, vmask,
)
from kernel.split.types cimport COUNT, NEAR, SQUARES, TILE, VECTORS, WEIGHT, Plane, Rows, span_of
from kernel.split.wide_reader cimport Reader, offset, open_reader, origin_at, read_tile
from kernel.split.wide_sums cimport FEW_COLUMNS, Queue, add_queued, add_tile, align_tail, enqueue


cdef extern from * nogil:
    """
    #if WIDTH == 8
    #define add_exact_product(a, b, total) _mm512_fmadd_pd(a, b, total)
    #elif WIDTH == 4
    #define add_exact_product(a, b, total) _mm256_fmadd_pd(a, b, total)
    #else
    #define add_exact_product(a, b, total) ((total) + (a) * (b))
    #endif
    """
    # The product of two floats is exact in a double, so fusing it with the sum changes no bit.
    vd add_exact_product(vd a, vd b, vd total)


cdef inline vd _add_product(vd a, vd b, vd total, bint floats) noexcept nogil:
    return add_exact_product(a, b, total) if floats else total + a * b


cdef inline void _project_four(
    const stored* kind, const Reader* reader, const int64_t* ids, const void** rows, bint scaled,
    bint shifted, const double* normal, const int64_t* later, double* margin_lanes,
    double* square_lanes,
) noexcept nogil:
    cdef const Source* source = reader.rows.source
    cdef const stored* values[4]
    cdef const stored* coming[4]
    cdef double scales[4]
    cdef vd along[4]
    cdef vd square[4]
    cdef vd a, direction, origin
    cdef int64_t j, at, d = reader.d
    cdef int i, part
    cdef bint floats = (stored is float or sizeof(stored) < 4) and not (scaled or shifted)
    for i in range(4):
        values[i], scales[i] = <const stored*>rows[i], source.scale[ids[i]] if scaled else 1
        coming[i] = <const stored*>(source.values + later[i] * source.row_stride)
        if reader.copies:
            coming[i] = values[i]
        prefetch(coming[i] + d - 1)
    for part in range(LANES // WIDTH):
        for i in range(4):
            along[i] = square[i] = splat(0)
        for j in range(0, d - 7, 8):
            at = j + part * WIDTH
            direction, origin = load(normal + at), origin_at(reader.origin, at, shifted)
            if j * sizeof(stored) % 64 == 0:
                for i in range(4):
                    if i % (LANES // WIDTH) == part:  # Each part does its share.
                        prefetch(coming[i] + j)
            for i in range(4):
                a = offset(values[i] + at, scaled, scales[i], origin)
                along[i] = _add_product(a, direction, along[i], floats)
                square[i] = _add_product(a, a, square[i], floats)
        if d & 7:
            at = d - 8 + part * WIDTH
            direction, origin = load(normal + at), load(reader.origin + at)
            for i in range(4):
                a = offset(values[i] + at, scaled, scales[i], origin)
                a = a * load(&reader.fresh[part * WIDTH])
                along[i], square[i] = along[i] + a * direction, square[i] + a * a
        for i in range(4):
            store(margin_lanes + i * LANES + part * WIDTH, along[i])
            store(square_lanes + i * LANES + part * WIDTH, square[i])


cdef inline void _project(
    const stored* kind, const Reader* reader, int64_t start, const int64_t* ids, const void** rows,
    bint scaled, bint shifted, const double* normal, double* margins, double* squares,
) noexcept nogil:
    cdef double margin_lanes[TILE * LANES]
    cdef double square_lanes[TILE * LANES]
    cdef const int64_t* later = ids
    cdef int i
    if start + reader.ahead + TILE <= reader.rows.count:
        later = reader.rows.ids + start + reader.ahead
    for i in range(0, 8, 4):
        _project_four(
            kind, reader, ids + i, rows + i, scaled, shifted, normal, later + i,
            &margin_lanes[i * LANES], &square_lanes[i * LANES])
    fold_eight(margin_lanes, margins)
    fold_eight(square_lanes, squares)


cdef inline void _sweep(
    const stored* kind, const Reader* reader, bint scaled, bint weighted, bint shifted,
    const Plane* plane, double* sums, uint8_t* second, uint8_t* near,
) noexcept nogil:
    cdef const Rows* rows = reader.rows
    cdef int64_t ids[TILE]
    cdef const void* values[TILE]
    cdef Queue queues[2]
    cdef double margins[TILE]
    cdef double squares[TILE]
    cdef double weights[TILE]
    cdef double shares[2 * TILE]
    cdef bint few = shifted and rows.d <= FEW_COLUMNS
    cdef double lanes[2][2][LANES]  # For each side: weight, then squares.
    cdef int64_t start, count, span = span_of(rows.d)
    cdef int i, side, part, present
    cdef int masks[2]
    cdef vd margin, square, band, weight = splat(1)
    cdef vmask on_side
    memset(lanes, 0, sizeof(lanes))
    memset(queues, 0, sizeof(queues))
    for start in range(0, rows.count, 8):
        count = min(rows.count - start, <int64_t>TILE)
        read_tile(reader, start, count, ids, values)
        _project(kind, reader, start, ids, values, scaled, shifted, plane.normal, margins, squares)
        for i in range(count, TILE):
            margins[i] = NAN  # On neither side.
        if weighted:
            for i in range(TILE):
                weights[i] = rows.source.weights[ids[i]]
        masks[0] = masks[1] = 0
        for part in range(LANES // WIDTH):
            i = part * WIDTH
            margin, square = load(&margins[i]) - splat(plane.level), load(&squares[i])
            band = splat(plane.slope) * square + splat(plane.floor)
            if weighted:
                weight = load(&weights[i])
            for side in range(2):
                on_side = above(margin if side else -margin, band)
                masks[side] |= bits(on_side) << i
                store(&shares[side * TILE + i], add_if(on_side, splat(0), weight))
                store(&lanes[side][0][i], add_if(on_side, load(&lanes[side][0][i]), weight))
                store(
                    &lanes[side][1][i], add_if(on_side, load(&lanes[side][1][i]), weight * square))
        present = (1 << count) - 1
        second[start >> 3], near[start >> 3] = masks[1], present ^ masks[0] ^ masks[1]
        for side in range(2):
            sums[COUNT + side] += count_bits(masks[side])
        if few:
            add_tile(kind, reader, ids, values, scaled, shares, sums + VECTORS, span)
            continue
        for side in range(2):
            enqueue(
                kind, reader, &queues[side], ids, values, masks[side], scaled, weighted, shifted,
                sums + VECTORS + side * span, reader.work + (TILE + 3 * side) * span)
    sums[NEAR] = rows.count - sums[COUNT] - sums[COUNT + 1]
    for side in range(2):
        sums[WEIGHT + side], sums[SQUARES + side] = fold(lanes[side][0]), fold(lanes[side][1])
        if few:
            align_tail(reader, sums + VECTORS + side * span)
        for i in range(queues[side].count):
            add_queued(
                kind, reader, &queues[side], i, 1, scaled, weighted, shifted,
                sums + VECTORS + side * span)


cdef inline void _distances(
    const stored* kind, const Reader* reader, bint scaled, double* out
) noexcept nogil:
    cdef int64_t ids[TILE]
    cdef const void* values[TILE]
    cdef double unused[TILE]
    cdef double squares[TILE]
    cdef int64_t start, count
    for start in range(0, reader.rows.count, 8):
        count = min(reader.rows.count - start, <int64_t>TILE)
        read_tile(reader, start, count, ids, values)
        _project(kind, reader, start, ids, values, scaled, True, reader.origin, unused, squares)
        memcpy(out + start, squares, count * sizeof(double))


cdef inline void _run_as(
    const stored* kind, const Reader* reader, const Plane* plane, double* out, uint8_t* second,
    uint8_t* near,
) noexcept nogil:
    cdef bint scaled = reader.rows.source.scale != NULL and reader.copies == NULL
    cdef bint weighted = reader.rows.source.weights != NULL
    # Subtracting an origin of zero changes no bit, so rare types do without kernels that skip it.
    cdef bint shifted = stored is int32_t or stored is int64_t or not plane or plane.shifted != 0
    if not plane:
        _distances(kind, reader, scaled, out)
    elif weighted or (scaled and shifted):
        _sweep(kind, reader, scaled, weighted, True, plane, out, second, near)
    elif shifted:
        _sweep(kind, reader, False, False, True, plane, out, second, near)
    elif scaled:
        _sweep(kind, reader, True, False, False, plane, out, second, near)
    else:
        _sweep(kind, reader, False, False, False, plane, out, second, near)


cdef inline void _run(
    const Rows* rows, const double* origin, const Plane* plane, double* out, uint8_t* second,
    uint8_t* near, double* work,
) noexcept nogil:
    """A sweep, or without a plane the distances, for the type that the rows are read as."""
    cdef Reader reader
    open_reader(&reader, rows, origin, work)
    if reader.copies or rows.source.kind == F64:
        _run_as(<const double*>NULL, &reader, plane, out, second, near)
    elif rows.source.kind == F32:
        _run_as(<const float*>NULL, &reader, plane, out, second, near)
    elif rows.source.kind == F16:
        _run_as(<const uint16_t*>NULL, &reader, plane, out, second, near)
    elif rows.source.kind == U8:
        _run_as(<const uint8_t*>NULL, &reader, plane, out, second, near)
    elif rows.source.kind == I8:
        _run_as(<const int8_t*>NULL, &reader, plane, out, second, near)
    elif rows.source.kind == I32:
        _run_as(<const int32_t*>NULL, &reader, plane, out, second, near)
    else:
        _run_as(<const int64_t*>NULL, &reader, plane, out, second, near)


cdef inline void sweep(
    const Rows* rows, const Plane* plane, double* sums, uint8_t* second, uint8_t* near,
    double* work,
) noexcept nogil:
    _run(rows, plane.origin, plane, sums, second, near, work)


cdef inline void distances(
    const Rows* rows, const double* point, double* out, double* work
) noexcept nogil:
    _run(rows, point, NULL, out, NULL, NULL, work)
