# The kernels that copy dense rows out of the caller's array: one row, the extremes, a sample.

from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy, memset

from common.matrix cimport F16, F32, F64, Source, item_size, scale_of, stored, value_at
from common.platform cimport prefetch
from common.read_rows cimport Tile, load_tile, widen
from common.simd cimport WIDTH, load, splat, store
from kernel.split.sample cimport pack, packed_squares
from kernel.split.types cimport MANY_COLUMNS, TILE, Rows, Sample, precedes, sampled_row, span_of


cdef inline void fetch(const Rows* rows, int64_t position, double* out) noexcept nogil:
    load_tile(rows.source, Tile(rows.ids + position, 1, 0, NULL, out, 0, 1))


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


cdef inline void _gather_long_rows(const stored* kind, Sample* sample) noexcept nogil:
    """Pack contiguous rows as they are read, so that the arithmetic hides the wait for memory."""
    cdef const Source* source = sample.rows.source
    cdef const double* center = sample.center
    cdef const stored* row
    cdef const char* coming
    cdef float* out
    cdef double values[32]
    cdef int64_t i, j, at, later, d = sample.d, whole = d & ~31
    cdef int64_t ahead = 1 + 4096 // (d * sizeof(stored))
    cdef double scale, factor = sample.factor
    cdef int part
    for i in range(sample.count):
        row = <const stored*>(source.values + sampled_row(sample, i) * source.row_stride)
        later = sampled_row(sample, min(i + ahead, sample.count - 1))
        coming = source.values + later * source.row_stride
        scale, out = scale_of(source, sampled_row(sample, i)), sample.values + i * sample.pitch
        prefetch(coming + d * sizeof(stored) - 1)
        for j in range(0, whole, 32):
            for part in range(<int>sizeof(stored) // 2):
                prefetch(coming + j * sizeof(stored) + 64 * part)
            for part in range(32 // WIDTH):
                at = j + part * WIDTH
                store(&values[part * WIDTH], widen(row + at) * splat(scale) - load(center + at))
            pack(values, factor, 32, out + j // 2)
        if whole < d:
            memset(values, 0, sizeof(values))
            for j in range(whole, d):
                values[j - whole] = value_at(row + j) * scale - center[j]
            pack(values, factor, 32, out + whole // 2)
        sample.squares[i] = packed_squares(out, sample.pitch)


cdef inline void _gather_tiles(Sample* sample, double* work) noexcept nogil:
    cdef const Source* source = sample.rows.source
    cdef int64_t ids[2 * TILE]
    cdef int64_t start = 0, i, j, count, known, d = sample.d, pitch = sample.columns
    cdef float* column
    cdef float* row
    cdef double factor = sample.factor
    memset(work, 0, TILE * pitch * sizeof(double))
    while start < sample.count:
        known = min(sample.count - start, 2 * TILE)
        for i in range(known):
            ids[i] = sampled_row(sample, start + i)
        count = min(known, <int64_t>TILE)
        load_tile(source, Tile(&ids[0], count, known - count, sample.center, work, pitch, 1))
        for i in range(count):
            if sample.by_column:
                column = sample.values + start + i
                for j in range(d):
                    column[j * sample.pitch] = <float>(work[i * pitch + j] * factor)
            else:
                row = sample.values + (start + i) * sample.pitch
                pack(work + i * pitch, factor, pitch, row)
                if d >= MANY_COLUMNS:
                    sample.squares[start + i] = packed_squares(row, sample.pitch)
        start += count


cdef inline void gather(Sample* sample, double* work) noexcept nogil:
    cdef const Source* source = sample.rows.source
    cdef bint long_rows = sample.d >= MANY_COLUMNS and (
        source.column_stride == item_size(source.kind))
    if long_rows and source.kind == F32:
        _gather_long_rows(<const float*>NULL, sample)
    elif long_rows and source.kind == F64:
        _gather_long_rows(<const double*>NULL, sample)
    elif long_rows and source.kind == F16:
        _gather_long_rows(<const uint16_t*>NULL, sample)
    else:
        _gather_tiles(sample, work)
