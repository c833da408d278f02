# Tables of literal distances between all of some rows and all of some points.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from common.matrix cimport padded
from common.platform cimport atomic_set
from common.read_rows cimport Tile, load_tile
from common.simd cimport WIDTH, load, splat, store, vd
from common.team cimport Crew, interrupted, run
from kernel.update.types cimport Table


cdef enum:
    TABLE_ROWS = 256

cdef struct Filling:
    Table* table
    const double* panels
    double* scratch  # For each worker: four rows, and their four lines of the table.
    Crew* crew


cdef inline double* make_panels(const double* points, int64_t m, int64_t d) noexcept nogil:
    """Eight points at a time, column by column. The caller frees them; NULL if memory ran out."""
    cdef double* panels = <double*>calloc(padded(m, 8) * d, 8)
    cdef int64_t i, j
    for i in range(m if panels else 0):
        for j in range(d):
            panels[(i // 8 * d + j) * 8 + i % 8] = points[i * d + j]
    return panels


cdef inline void measure_four(
    const double* panel, int64_t d, const double** rows, double** out
) noexcept nogil:
    """out[r][lane] = common.distance.squared_distance from row r to that point of the panel."""
    cdef vd totals[4][8]
    cdef vd step
    cdef int64_t j
    cdef int r, part
    for r in range(4):
        for part in range(8 // WIDTH):
            totals[r][part] = splat(0)
    for j in range(d):
        for r in range(4):
            for part in range(8 // WIDTH):
                step = load(panel + 8 * j + part * WIDTH) - splat(rows[r][j])
                totals[r][part] = totals[r][part] + step * step
    for r in range(4):
        for part in range(8 // WIDTH):
            store(out[r] + part * WIDTH, totals[r][part])


cdef inline void _fill_rows(void* context, int64_t item, int worker) noexcept nogil:
    cdef Filling* filling = <Filling*>context
    cdef Table* table = filling.table
    cdef int64_t d = table.source.d, k = table.k, pitch = padded(k, 8), start, count, c, r
    cdef int64_t stop = min((item + 1) * TABLE_ROWS, table.source.n)
    cdef double* tile = filling.scratch + worker * padded(4 * (d + pitch) + 16, 16)
    cdef double* line
    cdef const double* rows[4]
    cdef double* out[4]
    cdef int64_t ids[8]
    cdef int wild = 0
    for start in range(item * TABLE_ROWS, stop, 4):
        count = min(4, stop - start)
        for r in range(8):
            ids[r] = start + r
        load_tile(table.source, Tile(&ids[0], count, stop - start - count, NULL, tile, d, 1))
        for c in range(0, k, 8):
            for r in range(4):
                rows[r], out[r] = tile + r * d, tile + 4 * d + r * pitch + c
            measure_four(filling.panels + c * d, d, rows, out)
        for r in range(count):
            line = tile + 4 * d + r * pitch
            for c in range(pitch):
                line[c] = sqrt(line[c])
            for c in range(k):
                wild |= not line[c] < INFINITY
            if table.singles:
                for c in range(k):
                    table.singles[(start + r) * k + c] = <float>line[c]
            else:
                for c in range(k):
                    table.doubles[(start + r) * k + c] = line[c]
    if wild:
        atomic_set(&table.failed, 1)
    interrupted(filling.crew, worker, TABLE_ROWS * (d + 8) * pitch // 8)


cdef inline bint fill_table(Table* table, Crew* crew) noexcept nogil:
    cdef int64_t d = table.source.d, size = padded(4 * (d + padded(table.k, 8)) + 16, 16)
    cdef double* panels = make_panels(table.centers, table.k, d)
    cdef Filling filling = Filling(table, panels, <double*>calloc(crew.size * size, 8), crew)
    cdef bint ready = panels != NULL and filling.scratch != NULL
    if ready:
        run(crew, _fill_rows, &filling, (table.source.n + TABLE_ROWS - 1) // TABLE_ROWS)
    free(filling.scratch)
    free(panels)
    return ready
