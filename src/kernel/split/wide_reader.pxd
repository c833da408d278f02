# Reading dense rows that stay in the caller's array. A vector holds part of one row.
#
# Rows are taken TILE at a time. Contiguous ones are read where they lie; others are first copied
# to the worker's scratch. The last 8 columns overlap the 8 before, and `fresh` masks the repeats.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from common.matrix cimport item_size, stored
from common.read_rows cimport Tile, load_tile, widen
from common.simd cimport load, splat, vd
from kernel.split.types cimport TILE, Rows, span_of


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


cdef inline void open_reader(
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


cdef inline void read_tile(
    const Reader* reader, int64_t start, int64_t count, int64_t* ids, const void** values
) noexcept nogil:
    """Find the next tile. Past the last row, that row stands in."""
    cdef const Rows* rows = reader.rows
    cdef int64_t i, span = span_of(rows.d)
    if count == TILE:
        memcpy(ids, rows.ids + start, TILE * sizeof(int64_t))
    else:
        for i in range(TILE):
            ids[i] = rows.ids[start + min(i, count - 1)]
    if reader.copies:
        load_tile(rows.source, Tile(ids, TILE, 0, NULL, reader.copies, span, 1))
        for i in range(TILE):
            values[i] = reader.copies + i * span
    else:
        for i in range(TILE):
            values[i] = rows.source.values + ids[i] * rows.source.row_stride


cdef inline vd origin_at(const double* origin, int64_t at, bint shifted) noexcept nogil:
    """Unless `shifted`, this is a constant zero, and the compiler drops its subtraction."""
    return load(origin + at) if shifted else splat(0)


cdef inline vd offset(
    const stored* place, bint scaled, double scale, vd origin
) noexcept nogil:
    return widen(place) * splat(scale) - origin if scaled else widen(place) - origin
