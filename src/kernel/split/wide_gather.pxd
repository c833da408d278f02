# The kernels that copy dense rows out of the caller's array: one row, the extremes, a sample.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from common.matrix cimport Source, item_size
from common.read_rows cimport Tile, load_tile
from kernel.split.sample cimport pack
from kernel.split.types cimport TILE, Rows, Sample, precedes, sampled_row, span_of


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


cdef inline void gather(Sample* sample, double* work) noexcept nogil:
    cdef const Source* source = sample.rows.source
    cdef int64_t ids[2 * TILE]
    cdef int64_t start = 0, i, j, count, known, d = sample.d, pitch = sample.columns
    # Strided rows are best read many at a time, and contiguous ones few enough to stay in cache.
    cdef int64_t step = 2 if d > 256 and source.column_stride == item_size(source.kind) else TILE
    cdef float* column
    cdef double factor = sample.factor
    memset(work, 0, step * pitch * sizeof(double))
    while start < sample.count:
        known = min(sample.count - start, 2 * step)
        for i in range(known):
            ids[i] = sampled_row(sample, start + i)
        count = min(known, step)
        load_tile(source, Tile(&ids[0], count, known - count, sample.center, work, pitch, 1))
        for i in range(count):
            if sample.by_column:
                column = sample.values + start + i
                for j in range(d):
                    column[j * sample.pitch] = <float>(work[i * pitch + j] * factor)
            else:
                pack(work + i * pitch, factor, pitch, sample.values + (start + i) * sample.pitch)
        start += count
