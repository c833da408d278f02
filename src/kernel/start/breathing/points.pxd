# Copying rows into the model as points, and arranging those in tiles.

from libc.math cimport ldexp, sqrtf
from libc.stdint cimport INT64_MAX, int32_t, int64_t
from libc.string cimport memcpy, memset

from common.lanes cimport as_float
from common.matrix cimport Source, weight_of
from common.read_rows cimport Tile, load_tile
from common.simd cimport (
    FLOAT_WIDTH, WIDTH, load, load_float, splat, splat_float, store, store_float, vd, vf,
)
from common.team cimport run
from kernel.start.breathing.model cimport BLOCK_POINTS, Model, block_end


cdef struct Filling:
    Model* model
    const Source* source
    const int64_t* ids


cdef inline int64_t _read(
    const Filling* job, int64_t start, const double* origin, double* vectors
) noexcept nogil:
    """Load up to 16 rows, and return how many."""
    cdef int64_t i, count = min(16, job.model.n - start)
    cdef int64_t named[16]
    for i in range(count):
        named[i] = job.ids[start + i] if job.ids else start + i
    load_tile(job.source, Tile(&named[0], count, 0, origin, vectors, job.model.pitch, 1))
    return count


cdef inline void _sum_block(void* context, int64_t block, int worker) noexcept nogil:
    """Find the weighted sum of a block's rows, and their largest magnitude."""
    cdef Model* m = (<Filling*>context).model
    cdef int64_t start, i, j, count, largest = 0, pitch = m.pitch
    cdef double* vectors = m.vectors + 16 * pitch * worker
    cdef double* sums = m.block_sums + pitch * block
    cdef vd total
    for start in range(block * BLOCK_POINTS, block_end(m, block), 16):
        count = _read(<Filling*>context, start, NULL, vectors)
        for j in range(pitch // WIDTH):
            total = load(sums + j * WIDTH)
            for i in range(count):
                total = total + splat(m.row_weights[start + i]) * load(
                    vectors + i * pitch + j * WIDTH)
            store(sums + j * WIDTH, total)
        for j in range(count * pitch):  # Magnitudes are in the order of their bits.
            largest = max(largest, (<const int64_t*>vectors)[j] & INT64_MAX)
    m.blocks[block].largest = largest


cdef inline void _copy_block(void* context, int64_t block, int worker) noexcept nogil:
    cdef Model* m = (<Filling*>context).model
    cdef double* vectors = m.vectors + 16 * m.pitch * worker
    cdef double scale = m.scale
    cdef float* rows
    cdef int64_t start, j
    for start in range(block * BLOCK_POINTS, block_end(m, block), 16):
        rows = m.rows + start * m.pitch
        for j in range(_read(<Filling*>context, start, m.origin, vectors) * m.pitch):
            rows[j] = <float>(vectors[j] * scale)
        _make_tile(m, start)


cdef inline bint fill_model(Model* m, const Source* source, const int64_t* ids) noexcept nogil:
    """Take the rows that `ids` names, or all if it is NULL. False if floats cannot hold them."""
    cdef Filling job = Filling(m, source, ids)
    cdef double heaviest = 0, total = 0
    cdef int64_t block, i, j, largest = 0
    for i in range(m.n):
        heaviest = max(heaviest, weight_of(source, ids[i] if ids else i))
    for i in range(m.n):
        m.ids[i] = <int32_t>i
        m.row_weights[i] = <float>(weight_of(source, ids[i] if ids else i) / heaviest)
        total += m.row_weights[i]
        if m.row_weights[i] < 1e-12:  # Sums would lose it.
            return False
    run(m.crew, _sum_block, &job, m.block_count)
    memset(m.origin, 0, 8 * m.pitch)
    for block in range(m.block_count):
        largest = max(largest, m.blocks[block].largest)
        for j in range(m.pitch):
            m.origin[j] += m.block_sums[block * m.pitch + j] / total
    cdef int exponent = <int>(largest >> 52) - 1023
    if not -400 < exponent < 400:
        return False
    m.scale = ldexp(1, 40 - exponent)  # Sums of squares then stay well within a float's range.
    for j in range(m.pitch):
        m.pole[j] = m.origin[j] * m.scale
    run(m.crew, _copy_block, &job, m.block_count)
    return True


cdef inline void tile_distances(
    const float* tile, int64_t d, const float** points, int count, vf* out
) noexcept nogil:
    """The squared distances from FLOAT_WIDTH points of a tile to each of up to four others."""
    cdef vf column, step
    cdef int64_t j
    cdef int p
    for p in range(count):
        out[p] = splat_float(0)
    for j in range(d):
        column = load_float(tile + 16 * j)
        for p in range(count):
            step = column - splat_float(points[p][j])
            out[p] = out[p] + step * step


cdef inline void _make_tile(Model* m, int64_t start) noexcept nogil:
    """Lay out the 16 points from the place `start` on."""
    cdef int64_t i, j, place, d = m.d
    cdef const float* rows[16]
    cdef float* tile = m.tiles + start * d
    for i in range(16):
        place = start + i
        m.ids[place] = m.ids[min(place, m.n - 1)]
        m.weights[place] = m.row_weights[m.ids[place]] if place < m.n else 0
        rows[i] = m.rows + m.ids[place] * m.pitch
    for j in range(d):
        for i in range(16):
            tile[16 * j + i] = rows[i][j]


cdef inline void _make_ball(Model* m, int64_t t, float* middle) noexcept nogil:
    """Find the ball of tile t. `middle` is scratch."""
    cdef const float* row
    cdef float squares[16]
    cdef int32_t largest = 0
    cdef int64_t i, j, pitch = m.pitch
    cdef vf square
    memset(middle, 0, 4 * pitch)
    for i in range(16 * t, 16 * t + 16):
        row = m.rows + m.ids[i] * pitch
        for j in range(pitch):
            middle[j] += row[j] * <float>0.0625
    for j in range(m.d):
        m.middles[(t & ~15) * m.d + 16 * j + (t & 15)] = middle[j]
    for i in range(16 // FLOAT_WIDTH):
        tile_distances(
            m.tiles + 16 * t * m.d + i * FLOAT_WIDTH, m.d, <const float**>&middle, 1, &square)
        store_float(&squares[i * FLOAT_WIDTH], square)
    for i in range(16):  # Floats that are not negative are in the order of their bits.
        largest = max(largest, (<const int32_t*>&squares[0])[i])
    m.radii[t] = sqrtf(as_float(largest))


cdef inline void _remake_block(void* context, int64_t block, int worker) noexcept nogil:
    cdef Model* m = <Model*>context
    cdef int64_t start
    memset(m.middles + 16 * block * m.d, 0, 4 * 16 * m.d)
    memset(m.radii + 16 * block, 0, 4 * 16)
    for start in range(block * BLOCK_POINTS, block_end(m, block), 16):
        _make_tile(m, start)
        _make_ball(m, start // 16, <float*>(m.vectors + 16 * m.pitch * worker))


cdef inline void sort_by_label(Model* m) noexcept nogil:
    """Put each cluster's points together, so that a tile is near few centres. The keys are lost."""
    cdef int32_t* starts = m.numbers
    cdef int32_t* ids = m.firsts
    cdef int32_t end = 0
    cdef int64_t i, c
    for c in range(m.count):
        starts[c] = end
        for i in range(m.sizes[c]):
            m.seconds[end + i] = <int32_t>c
        end += m.sizes[c]
    for i in range(m.n):
        ids[starts[m.labels[i]]] = m.ids[i]
        starts[m.labels[i]] += 1
    memcpy(m.ids, ids, 4 * m.n)
    memcpy(m.labels, m.seconds, 4 * m.n)
    run(m.crew, _remake_block, m, m.block_count)
    m.sorted = True
