# Tables of distances between all of some rows and all of some points.
#
# With many columns and points, a square is |x|^2 + |c|^2 - 2 x.c, where x and c are measured from
# the points' mean. That errs by about 1e-16 (|x|^2 + |c|^2). A result above TRUSTED times that sum
# keeps ten digits, and any other is measured again by subtracting. All sums run in the order of the
# columns, so a table has the same bits on every CPU level.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from common.distance cimport squared_distance
from common.matrix cimport padded
from common.platform cimport atomic_set
from common.read_rows cimport Tile, load_tile
from common.simd cimport WIDTH, dot, load, splat, store, vd
from common.team cimport Crew, interrupted, run
from kernel.update.types cimport Table


cdef extern from *:
    const double TRUSTED "1e-5"

cdef enum:
    TABLE_ROWS = 256
    MOST_IN_TILE = 16

cdef struct Filling:
    Table* table
    double* panels
    double* origin  # NULL unless products are used.
    double* norms  # Of the points, from the origin.
    int64_t tile_rows
    double* scratch  # For each worker: a tile of rows, their lines of the table, and one more row.
    int64_t scratch_size
    Crew* crew


cdef inline double* make_panels(const double* points, int64_t m, int64_t d) noexcept nogil:
    """Eight points at a time, column by column. The caller frees them; NULL if memory ran out."""
    cdef double* panels = <double*>calloc(padded(m, 8) * d, 8)
    cdef int64_t i, j
    if panels:
        for i in range(m):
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


cdef inline void _multiply_rows(
    const double* panel, int64_t d, const double* rows, double* out, int64_t pitch
) noexcept nogil:
    """out[r * pitch + lane] = the product of row r with that point of the panel, for 8 rows."""
    cdef vd totals[8][8]
    cdef int64_t j
    cdef int r, part, _, count = 8 if WIDTH == 8 else 4  # As many as the registers hold.
    for _ in range(8 // count):
        for r in range(count):
            for part in range(8 // WIDTH):
                totals[r][part] = splat(0)
        for j in range(d):
            for r in range(count):
                for part in range(8 // WIDTH):
                    totals[r][part] = totals[r][part] + (
                        load(panel + 8 * j + part * WIDTH) * splat(rows[r * d + j])
                    )
        for r in range(count):
            for part in range(8 // WIDTH):
                store(out + r * pitch + part * WIDTH, totals[r][part])
        rows += count * d
        out += count * pitch


cdef inline void _squares_by_subtracting(
    const Filling* filling, const double* tile, double* lines
) noexcept nogil:
    cdef int64_t c, r, d = filling.table.source.d, pitch = padded(filling.table.k, 8)
    cdef const double* rows[4]
    cdef double* out[4]
    for c in range(0, pitch, 8):
        for r in range(4):
            rows[r], out[r] = tile + r * d, lines + r * pitch + c
        measure_four(filling.panels + c * d, d, rows, out)


cdef inline void _squares_by_product(
    const Filling* filling, const int64_t* ids, int64_t count, const double* tile, double* lines
) noexcept nogil:
    cdef const Table* table = filling.table
    cdef int64_t c, r, d = table.source.d, k = table.k, pitch = padded(k, 8)
    cdef const double* norms = filling.norms
    cdef double* exact = lines + filling.tile_rows * pitch
    cdef double* line
    cdef double norm
    cdef int doubted
    for c in range(0, pitch, 8):
        for r in range(0, count, 8):
            _multiply_rows(filling.panels + c * d, d, tile + r * d, lines + r * pitch + c, pitch)
    for r in range(count):
        line, norm, doubted = lines + r * pitch, dot(tile + r * d, tile + r * d, d), 0
        for c in range(k):
            line[c] = norm + norms[c] - 2 * line[c]
            doubted |= not line[c] > TRUSTED * (norm + norms[c])
        if doubted:
            load_tile(table.source, Tile(ids + r, 1, 0, NULL, exact, d, 1))
            for c in range(k):
                if not line[c] > TRUSTED * (norm + norms[c]):
                    line[c] = squared_distance(exact, table.centers + c * d, d)


cdef inline bint _write_line(Table* table, int64_t row, double* line) noexcept nogil:
    """Store the roots of a row's squares. Return whether they are finite."""
    cdef int64_t c, k = table.k
    cdef int wild = 0
    for c in range(padded(k, 8)):
        line[c] = sqrt(line[c])
    for c in range(k):
        wild |= not line[c] < INFINITY
    if table.singles:
        for c in range(k):
            table.singles[row * k + c] = <float>line[c]
    else:
        for c in range(k):
            table.doubles[row * k + c] = line[c]
    return not wild


cdef inline void _fill_rows(void* context, int64_t item, int worker) noexcept nogil:
    cdef Filling* filling = <Filling*>context
    cdef Table* table = filling.table
    cdef int64_t d = table.source.d, pitch = padded(table.k, 8), count, r
    cdef int64_t start = item * TABLE_ROWS, stop = min(start + TABLE_ROWS, table.source.n)
    cdef double* tile = filling.scratch + worker * filling.scratch_size
    cdef double* lines = tile + filling.tile_rows * d
    cdef int64_t ids[2 * MOST_IN_TILE]
    while start < stop:
        count = min(filling.tile_rows, stop - start)
        for r in range(2 * count):
            ids[r] = start + r
        load_tile(
            table.source, Tile(&ids[0], count, stop - start - count, filling.origin, tile, d, 1)
        )
        if filling.origin:
            _squares_by_product(filling, ids, count, tile, lines)
        else:
            _squares_by_subtracting(filling, tile, lines)
        for r in range(count):
            if not _write_line(table, start + r, lines + r * pitch):
                atomic_set(&table.failed, 1)
        start += count
    interrupted(filling.crew, worker, TABLE_ROWS * (d + 8) * pitch // 8)


cdef inline void _center_panels(Filling* filling) noexcept nogil:
    """Measure the points from their mean, which keeps the lengths small."""
    cdef int64_t c, j, k = filling.table.k, d = filling.table.source.d
    cdef const double* points = filling.table.centers
    cdef double value
    for c in range(k):
        for j in range(d):
            filling.origin[j] += points[c * d + j] * (1.0 / k)
    for c in range(k):
        for j in range(d):
            value = points[c * d + j] - filling.origin[j]
            filling.panels[(c // 8 * d + j) * 8 + c % 8] = value
            filling.norms[c] += value * value


cdef inline bint fill_table(Table* table, Crew* crew) noexcept nogil:
    cdef int64_t d = table.source.d, k = table.k
    cdef bint by_product = d >= 32 and k > 16  # Otherwise the lengths cost more than it saves.
    cdef Filling filling
    filling.table, filling.crew, filling.origin = table, crew, NULL
    filling.tile_rows = MOST_IN_TILE if by_product else 4
    filling.scratch_size = padded(filling.tile_rows * (d + padded(k, 8)) + d + 16, 16)
    filling.scratch = <double*>calloc(crew.size * filling.scratch_size + d + k, 8)
    filling.panels = make_panels(table.centers, k, d)
    cdef bint ready = filling.panels != NULL and filling.scratch != NULL
    if ready:
        if by_product:
            filling.origin = filling.scratch + crew.size * filling.scratch_size
            filling.norms = filling.origin + d
            _center_panels(&filling)
        run(crew, _fill_rows, &filling, (table.source.n + TABLE_ROWS - 1) // TABLE_ROWS)
    free(filling.scratch)
    free(filling.panels)
    return ready
