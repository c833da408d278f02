# Reading dense rows of any type and stride into doubles. No other kernel knows those types.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t

from common.matrix cimport F16, F32, F64, I8, I32, U8, Source, scale_of, stored, value_at
from common.platform cimport prefetch
from common.simd cimport WIDTH, load, splat, store, vd, widen_f16, widen_f32, widen_i8, widen_u8


cdef inline vd widen(const stored* place) noexcept nogil:
    """WIDTH neighbouring values, as doubles."""
    cdef double lanes[8]
    cdef int i
    if stored is double:
        return load(place)
    else:
        if WIDTH >= 4:
            if stored is float:
                return widen_f32(place)
            elif stored is uint16_t:
                return widen_f16(place)
            elif stored is uint8_t:
                return widen_u8(place)
            elif stored is int8_t:
                return widen_i8(place)
        for i in range(WIDTH):
            lanes[i] = value_at(place + i)
        return load(lanes)


cdef struct Tile:
    # Row ids[i] minus `origin` goes to out[i * row_step + j * column_step], for i below `count`.
    const int64_t* ids
    int64_t count
    int64_t ahead  # Row ids[count + i] is prefetched for i below this.
    const double* origin  # NULL for zeros.
    double* out
    int64_t row_step, column_step


cdef inline void _load_row(
    const stored* row, int64_t d, bint scaled, double scale, const double* origin, double* out,
    const stored* later,
) noexcept nogil:
    cdef int64_t j = 0, part, at
    cdef vd value
    while True:
        prefetch(later + j)
        for part in range(8 // WIDTH):
            at = j + part * WIDTH
            value = widen(row + at)
            if scaled:
                value = value * splat(scale)
            if origin:
                value = value - load(origin + at)
            store(out + at, value)
        if j == d - 8:
            break
        j = min(j + 8, d - 8)  # The last step overlaps the one before.
    prefetch(later + d - 1)


cdef inline void _load_strided(
    const stored* values, const Source* source, Tile tile, int64_t first
) noexcept nogil:
    """Eight rows whose columns lie apart. Each value may be a cache miss, so ask well ahead."""
    cdef const char* rows[8]
    cdef double scales[8]
    cdef double* out = tile.out + first * tile.row_step
    cdef int64_t i, j, at, ahead, stride = source.column_stride
    cdef double origin
    for i in range(8):
        rows[i] = <const char*>values + tile.ids[first + i] * source.row_stride
        scales[i] = scale_of(source, tile.ids[first + i])
    for j in range(source.d):
        at, origin = j * stride, tile.origin[j] if tile.origin else 0
        # Past the last column come the first ones of the rows that follow.
        ahead = at + 8 * stride if j + 8 < source.d else (j + 8 - source.d) * stride + 64
        for i in range(8):
            prefetch(rows[i] + ahead)
            out[i * tile.row_step + j * tile.column_step] = (
                value_at(<const stored*>(rows[i] + at)) * scales[i] - origin)


cdef inline void _load_across(
    const stored* values, const Source* source, Tile tile, int64_t first, bint scaled
) noexcept nogil:
    """Eight rows, of which each column goes to neighbouring places."""
    cdef const char* rows[8]
    cdef double scales[8]
    cdef double lanes[8]
    cdef int64_t j, d = source.d, stride = source.column_stride
    cdef int i, part
    cdef vd value
    for i in range(8):
        rows[i] = <const char*>values + tile.ids[first + i] * source.row_stride
        scales[i] = source.scale[tile.ids[first + i]] if scaled else 1
    for j in range(d):
        for part in range(8 // WIDTH):
            for i in range(WIDTH):
                lanes[i] = value_at(<const stored*>(rows[part * WIDTH + i] + j * stride))
            value = load(lanes) * load(scales + part * WIDTH) if scaled else load(lanes)
            if tile.origin:
                value = value - splat(tile.origin[j])
            store(tile.out + j * tile.column_step + first + part * WIDTH, value)


cdef inline bint _are_consecutive(const int64_t* ids, int64_t count) noexcept nogil:
    cdef int64_t i, gaps = 0
    for i in range(count):
        gaps |= ids[i] - i - ids[0]
    return gaps == 0


cdef inline void _load_columns(
    const stored* values, const Source* source, Tile tile, int64_t count
) noexcept nogil:
    """Whole 8s of consecutive rows of a column-major matrix."""
    cdef const double* scale = source.scale + tile.ids[0] if source.scale else NULL
    cdef const stored* column
    cdef double lanes[8]
    cdef double* out
    cdef int64_t first, j, d = source.d, stride = source.column_stride
    cdef int i, part
    cdef vd value, origin
    for j in range(d):
        column = <const stored*>(<const char*>(values + tile.ids[0]) + j * stride)
        origin = splat(tile.origin[j] if tile.origin else 0)
        for first in range(0, count, 8):
            prefetch(column + first + max(count, 32))  # The processor cannot follow many columns.
            out = tile.out + j * tile.column_step + first * tile.row_step
            for part in range(8 // WIDTH):
                value = widen(column + first + part * WIDTH)
                if scale:
                    value = value * load(scale + first + part * WIDTH)
                if tile.row_step == 1:
                    store(out + part * WIDTH, value - origin)
                else:
                    store(lanes, value - origin)
                    for i in range(WIDTH):
                        out[(part * WIDTH + i) * tile.row_step] = lanes[i]


cdef inline void _load(const stored* values, const Source* source, Tile tile) noexcept nogil:
    cdef int64_t i, j, first = 0, d = source.d, stride = source.row_stride
    cdef const char* base = <const char*>values
    cdef const stored* row
    cdef const stored* later
    cdef const double* scale = source.scale
    cdef double* out
    cdef double origin
    if d >= 8 and source.column_stride == sizeof(stored) and tile.column_step == 1:
        for i in range(tile.count):
            row = later = <const stored*>(base + tile.ids[i] * stride)
            if i < tile.ahead:
                later = <const stored*>(base + tile.ids[tile.count + i] * stride)
            out = tile.out + i * tile.row_step
            if source.scale:
                _load_row(row, d, True, source.scale[tile.ids[i]], tile.origin, out, later)
            else:
                _load_row(row, d, False, 1, tile.origin, out, later)
        return
    cdef bint together = source.column_stride == sizeof(stored)
    cdef bint strided = d >= 8 and not together
    cdef int64_t done = tile.count & ~7 if strided or tile.row_step == 1 else 0
    # The processor foresees consecutive rows.
    if together and tile.ahead > 0 and tile.ids[tile.count] != tile.ids[0] + tile.count:
        for i in range(min(tile.count, tile.ahead)):
            later = <const stored*>(base + tile.ids[tile.count + i] * stride)
            for j in range(0, d * <int>sizeof(stored), 64):
                prefetch(<const char*>later + j)
            prefetch(later + d - 1)
    if done and stride == sizeof(stored) and _are_consecutive(tile.ids, done):
        _load_columns(values, source, tile, done)
        first = done
    for i in range(first, done, 8):
        if strided:
            _load_strided(values, source, tile, i)
        elif scale:
            _load_across(values, source, tile, i, True)
        else:
            _load_across(values, source, tile, i, False)
    if done < tile.count:
        for j in range(d):
            base = <const char*>values + j * source.column_stride
            out = tile.out + j * tile.column_step
            origin = tile.origin[j] if tile.origin else 0
            for i in range(done, tile.count):
                row = <const stored*>(base + tile.ids[i] * stride)
                if scale:
                    out[i * tile.row_step] = value_at(row) * scale[tile.ids[i]] - origin
                else:
                    out[i * tile.row_step] = value_at(row) - origin


cdef inline void load_tile(const Source* source, Tile tile) noexcept nogil:
    if source.kind == F64:
        _load(<const double*>source.values, source, tile)
    elif source.kind == F32:
        _load(<const float*>source.values, source, tile)
    elif source.kind == F16:
        _load(<const uint16_t*>source.values, source, tile)
    elif source.kind == U8:
        _load(<const uint8_t*>source.values, source, tile)
    elif source.kind == I8:
        _load(<const int8_t*>source.values, source, tile)
    elif source.kind == I32:
        _load(<const int32_t*>source.values, source, tile)
    else:
        _load(<const int64_t*>source.values, source, tile)
