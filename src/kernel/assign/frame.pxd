# Reading rows as floats in a search's frame.

from libc.stdint cimport int64_t

from common.lanes cimport narrow
from common.matrix cimport F32, F64, Source, item_size, padded
from common.platform cimport prefetch
from common.read_rows cimport Tile, load_tile
from common.simd cimport (
    FLOAT_WIDTH, WIDTH, load, load_float, real, splat_float, store, store_float, vf,
)
from kernel.assign.types cimport Listed, Search


cdef inline vf _in_frame(const real* values, const real* origin, real scale) noexcept nogil:
    cdef double steps[16]
    cdef int part
    if real is float:
        return (load_float(values) - load_float(origin)) * splat_float(scale)
    else:
        for part in range(FLOAT_WIDTH // WIDTH):
            store(steps + part * WIDTH, load(values + part * WIDTH) - load(origin + part * WIDTH))
        return narrow(steps, scale)


cdef inline void _read_in_place(
    Listed rows, const real* origin, real scale, float* out, int64_t pitch
) noexcept nogil:
    cdef const Source* source = rows.source
    cdef int64_t i, j, last = source.d - FLOAT_WIDTH
    cdef const real* row
    cdef const real* later
    for i in range(rows.count):
        row = later = <const real*>(source.values + rows.ids[i] * source.row_stride)
        if i < rows.ahead:
            later = <const real*>(source.values + rows.ids[rows.count + i] * source.row_stride)
        j = 0
        while j < last:
            prefetch(later + j)
            store_float(out + j, _in_frame(row + j, origin + j, scale))
            j += FLOAT_WIDTH
        prefetch(later + j)
        prefetch(later + last + FLOAT_WIDTH - 1)
        store_float(out + j, splat_float(0))  # The last step overlaps the one before.
        store_float(out + last, _in_frame(row + last, origin + last, scale))
        out += pitch


cdef inline void read_floats(
    const Search* search, Listed rows, double* tile, float* out, int64_t pitch
) noexcept nogil:
    """Rows go `pitch` apart, padded with zeros to whole vectors.

    `tile` has room for the rows in doubles, padded with zeros to a multiple of 16. It may be `out`.
    """
    cdef const Source* source = rows.source
    cdef int64_t i, j, d = source.d, step = padded(d, 16)
    cdef double scale = search.scale
    if d >= FLOAT_WIDTH and source.column_stride == item_size(source.kind) and not source.scale:
        if source.kind == F64:
            _read_in_place(rows, <const double*>search.origin, scale, out, pitch)
            return
        if source.kind == F32 and search.float_origin and 1e-30 < scale < 1e30:
            _read_in_place(rows, <const float*>search.float_origin, <float>scale, out, pitch)
            return
    load_tile(source, Tile(rows.ids, rows.count, rows.ahead, search.origin, tile, step, 1))
    for i in range(rows.count):
        j = 0
        while j < d:
            store_float(out + i * pitch + j, narrow(tile + i * step + j, scale))
            j += FLOAT_WIDTH
