# Kernels for dense rows that stay in the caller's array. A vector holds part of one row.
#
# Rows are taken TILE at a time. Contiguous ones are read where they lie; others are first copied
# to the worker's scratch. The last 8 columns overlap the 8 before, and `fresh` masks the repeats.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memmove, memset

from kernel.platform cimport count_bits, prefetch
from kernel.split.records cimport (
    COUNT, NEAR, SQUARES, TILE, VECTORS, WEIGHT, Plane, Rows, span_of)
from kernel.simd cimport (
    LANES, WIDTH, above, add_if, bits, fold, fold_eight, load, splat, store, vd, vmask)
from kernel.source cimport (
    F16, F32, F64, I32, U8, Source, item_size, stored)
from kernel.tiles cimport Tile, load_tile, widen


cdef struct Queue:
    # Rows waiting to be added to a side's sum, four at a time.
    const void* values[TILE + 4]
    int64_t[TILE + 4] ids
    int count

cdef struct Reader:
    const Rows* rows
    double* work
    double* copies  # NULL when the rows are read in place.
    int64_t d  # At least 8.
    int64_t ahead  # The row this far on is prefetched.
    const double* origin
    double[8] fresh


cdef inline void _clear_padding(double* tile, int64_t span) noexcept nogil:
    cdef int i
    for i in range(TILE):
        memset(tile + (i + 1) * span - 8, 0, 8 * sizeof(double))


cdef inline void _open(
    Reader* reader, const Rows* rows, const double* origin, double* work
) noexcept nogil:
    cdef int j
    reader.work = work
    reader.rows, reader.origin, reader.d, reader.copies = rows, origin, max(rows.d, 8), NULL
    reader.ahead = max(4, min(32, 4096 // (rows.d * item_size(rows.source.kind))))
    if rows.d < 8 or rows.source.column_stride != item_size(rows.source.kind):
        reader.copies = work
        _clear_padding(work, span_of(rows.d))
    for j in range(8):
        reader.fresh[j] = j >= 8 - (reader.d & 7)


cdef inline void _read(
    const Reader* reader, int64_t start, int64_t count, int64_t* ids, const void** values
) noexcept nogil:
    """Find the next tile. Past the last row, that row stands in."""
    cdef const Rows* rows = reader.rows
    cdef int64_t i, span = span_of(rows.d)
    if count == TILE:
        memcpy(ids, rows.ids + start, TILE * sizeof(int64_t))
    for i in range(0 if count == TILE else TILE):
        ids[i] = rows.ids[start + min(i, count - 1)]
    if reader.copies:
        load_tile(rows.source, Tile(ids, TILE, 0, NULL, reader.copies, span, 1))
        for i in range(TILE):
            values[i] = reader.copies + i * span
    else:
        for i in range(TILE):
            values[i] = rows.source.values + ids[i] * rows.source.row_stride


cdef inline vd _offset(
    const stored* place, bint scaled, double scale, vd origin
) noexcept nogil:
    return widen(place) * splat(scale) - origin if scaled else widen(place) - origin


cdef inline void _project_four(
    const stored* kind, const Reader* reader, const int64_t* ids, const void** rows, bint scaled,
    const double* normal, const int64_t* later, double* margin_lanes, double* square_lanes,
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
            direction, origin = load(normal + at), load(reader.origin + at)
            for i in range(4 if j * sizeof(stored) % 64 == 0 else 0):
                if i % (LANES // WIDTH) == part:  # Each part does its share.
                    prefetch(coming[i] + j)
            for i in range(4):
                a = _offset(values[i] + at, scaled, scales[i], origin)
                along[i], square[i] = along[i] + a * direction, square[i] + a * a
        if d & 7:
            at = d - 8 + part * WIDTH
            direction, origin = load(normal + at), load(reader.origin + at)
            for i in range(4):
                a = _offset(values[i] + at, scaled, scales[i], origin)
                a = a * load(&reader.fresh[part * WIDTH])
                along[i], square[i] = along[i] + a * direction, square[i] + a * a
        for i in range(4):
            store(margin_lanes + i * LANES + part * WIDTH, along[i])
            store(square_lanes + i * LANES + part * WIDTH, square[i])


cdef inline void _project(
    const stored* kind, const Reader* reader, int64_t start, const int64_t* ids, const void** rows,
    bint scaled, const double* normal, double* margins, double* squares,
) noexcept nogil:
    cdef double margin_lanes[TILE * LANES]
    cdef double square_lanes[TILE * LANES]
    cdef const int64_t* later = ids
    cdef int i
    if start + reader.ahead + TILE <= reader.rows.count:
        later = reader.rows.ids + start + reader.ahead
    for i in range(0, 8, 4):
        _project_four(
            kind, reader, ids + i, rows + i, scaled, normal, later + i,
            &margin_lanes[i * LANES], &square_lanes[i * LANES])
    fold_eight(margin_lanes, margins)
    fold_eight(square_lanes, squares)


cdef inline vd _sum(
    const stored** values, int count, bint scaled, const double* scales, bint weighted,
    const double* weights, int64_t at, vd origin,
) noexcept nogil:
    cdef vd a, total = splat(0)
    cdef int i
    for i in range(count):
        a = _offset(values[i] + at, scaled, scales[i], origin)
        if weighted:
            a = a * splat(weights[i])
        total = total + a if i else a
    return total


cdef inline void _add(
    const stored* kind, const Reader* reader, const Queue* queue, int first, int count, bint scaled,
    bint weighted, double* total,
) noexcept nogil:
    """Add 1 or 4 rows to a sum."""
    cdef const stored* values[4]
    cdef double scales[4]
    cdef double weights[4]
    cdef const double* origin = reader.origin
    cdef int64_t j, at, d = reader.d
    cdef int i, part
    cdef vd more
    for i in range(count):
        values[i] = <const stored*>queue.values[first + i]
        scales[i] = reader.rows.source.scale[queue.ids[first + i]] if scaled else 1
        weights[i] = reader.rows.source.weights[queue.ids[first + i]] if weighted else 1
    for j in range(0, d - 7, 8):
        for part in range(8 // WIDTH):
            at = j + part * WIDTH
            more = _sum(&values[0], count, scaled, scales, weighted, weights, at, load(origin + at))
            store(total + at, load(total + at) + more)
    for part in range(8 // WIDTH if d & 7 else 0):
        at = d - 8 + part * WIDTH
        more = _sum(&values[0], count, scaled, scales, weighted, weights, at, load(origin + at))
        store(total + at, load(total + at) + more * load(&reader.fresh[part * WIDTH]))


cdef inline void _enqueue(
    const stored* kind, const Reader* reader, Queue* queue, const int64_t* ids, const void** values,
    int mask, bint scaled, bint weighted, double* total, double* shelf,
) noexcept nogil:
    """Queue the masked rows, and add all but the last 0 to 3."""
    cdef int i, done, count = queue.count
    cdef int64_t span = span_of(reader.d)
    for i in range(TILE):
        queue.values[count] = values[i]
        if scaled or weighted:
            queue.ids[count] = ids[i]
        count += mask >> i & 1
    done, queue.count = count & ~3, count & 3
    for i in range(0, done, 4):
        _add(kind, reader, queue, i, 4, scaled, weighted, total)
    for i in range(3):
        queue.values[i] = queue.values[done + i]
        if scaled or weighted:
            queue.ids[i] = queue.ids[done + i]
    for i in range(queue.count if reader.copies else 0):  # The next tile overwrites the copies.
        queue.values[i] = memmove(shelf + i * span, queue.values[i], span * sizeof(double))


cdef inline void _sweep(
    const stored* kind, const Reader* reader, bint scaled, bint weighted, const Plane* plane,
    double* sums, uint8_t* second, uint8_t* near,
) noexcept nogil:
    cdef const Rows* rows = reader.rows
    cdef int64_t ids[TILE]
    cdef const void* values[TILE]
    cdef Queue queues[2]
    cdef double margins[TILE]
    cdef double squares[TILE]
    cdef double weights[TILE]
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
        _read(reader, start, count, ids, values)
        _project(kind, reader, start, ids, values, scaled, plane.normal, margins, squares)
        for i in range(count, TILE):
            margins[i] = NAN  # On neither side.
        for i in range(TILE if weighted else 0):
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
                store(&lanes[side][0][i], add_if(on_side, load(&lanes[side][0][i]), weight))
                store(
                    &lanes[side][1][i], add_if(on_side, load(&lanes[side][1][i]), weight * square))
        present = (1 << count) - 1
        second[start >> 3], near[start >> 3] = masks[1], present ^ masks[0] ^ masks[1]
        for side in range(2):
            sums[COUNT + side] += count_bits(masks[side])
            _enqueue(
                kind, reader, &queues[side], ids, values, masks[side], scaled, weighted,
                sums + VECTORS + side * span, reader.work + (TILE + 3 * side) * span)
    sums[NEAR] = rows.count - sums[COUNT] - sums[COUNT + 1]
    for side in range(2):
        sums[WEIGHT + side], sums[SQUARES + side] = fold(lanes[side][0]), fold(lanes[side][1])
        for i in range(queues[side].count):
            _add(kind, reader, &queues[side], i, 1, scaled, weighted, sums + VECTORS + side * span)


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
        _read(reader, start, count, ids, values)
        _project(kind, reader, start, ids, values, scaled, reader.origin, unused, squares)
        memcpy(out + start, squares, count * sizeof(double))


cdef inline void _run_as(
    const stored* kind, const Reader* reader, const Plane* plane, double* out, uint8_t* second,
    uint8_t* near,
) noexcept nogil:
    cdef bint scaled = reader.rows.source.scale != NULL and reader.copies == NULL
    cdef bint weighted = reader.rows.source.weights != NULL
    if not plane:
        _distances(kind, reader, scaled, out)
    elif scaled or weighted:
        _sweep(kind, reader, scaled, weighted, plane, out, second, near)
    else:
        _sweep(kind, reader, False, False, plane, out, second, near)


cdef inline void _run(
    const Rows* rows, const double* origin, const Plane* plane, double* out, uint8_t* second,
    uint8_t* near, double* work,
) noexcept nogil:
    """A sweep, or without a plane the distances, for the type that the rows are read as."""
    cdef Reader reader
    _open(&reader, rows, origin, work)
    if reader.copies or rows.source.kind == F64:
        _run_as(<const double*>NULL, &reader, plane, out, second, near)
    elif rows.source.kind == F32:
        _run_as(<const float*>NULL, &reader, plane, out, second, near)
    elif rows.source.kind == F16:
        _run_as(<const uint16_t*>NULL, &reader, plane, out, second, near)
    elif rows.source.kind == U8:
        _run_as(<const uint8_t*>NULL, &reader, plane, out, second, near)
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
