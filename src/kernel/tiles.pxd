# Reading dense rows of any type and stride into doubles. No other kernel knows those types.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from kernel.platform cimport prefetch
from kernel.simd cimport WIDTH, load, splat, store, vd, widen_f16, widen_f32, widen_u8
from kernel.source cimport F16, F32, F64, I32, U8, Source, scale_of, stored, value_at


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


cdef inline void _load(const stored* values, const Source* source, Tile tile) noexcept nogil:
    cdef int64_t i, j, d = source.d, stride = source.row_stride
    cdef const char* base = <const char*>values
    cdef const stored* row
    cdef const stored* later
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
    for j in range(d):
        base = <const char*>values + j * source.column_stride
        out = tile.out + j * tile.column_step
        origin = tile.origin[j] if tile.origin else 0
        for i in range(tile.count):
            row = <const stored*>(base + tile.ids[i] * stride)
            out[i * tile.row_step] = value_at(row) * scale_of(source, tile.ids[i]) - origin


cdef inline void load_tile(const Source* source, Tile tile) noexcept nogil:
    if source.kind == F64:
        _load(<const double*>source.values, source, tile)
    elif source.kind == F32:
        _load(<const float*>source.values, source, tile)
    elif source.kind == F16:
        _load(<const uint16_t*>source.values, source, tile)
    elif source.kind == U8:
        _load(<const uint8_t*>source.values, source, tile)
    elif source.kind == I32:
        _load(<const int32_t*>source.values, source, tile)
    else:
        _load(<const int64_t*>source.values, source, tile)
