# A few thousand weighted points in floats, and a clustering of them.
#
# The model only proposes a start, so floats are enough. Points are kept in tiles of 16,
# column by column: a vector holds one column of several, and no sum depends on the vector width.

from libc.math cimport ldexp, sqrtf
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy, memset

from common.lanes cimport as_float
from common.matrix cimport Source, aligned, carve, padded, weight_of
from common.read_rows cimport Tile, load_tile
from common.simd cimport (
    FLOAT_WIDTH, WIDTH, load, load_float, splat, splat_float, store, store_float, vd, vf,
)


cdef struct Model:
    int64_t n, d
    int64_t tile_count  # The places past n repeat a point, with no weight.
    int64_t pitch  # d, padded to a multiple of 8.
    int64_t count, room  # Of centres: now, and at most. `room` is a multiple of 16.
    int32_t index_mask  # A key is a squared distance with a centre's number in these bits.
    double scale  # A point is (row - origin) * scale.
    double* origin
    bint spherical  # Then centres lie at `radius` from the point -pole.
    double radius
    double* pole
    float* rows  # The points in the caller's order,
    float* row_weights  # and their weights, of which the largest is 1.
    # By place, where near points are together:
    int32_t* ids
    float* tiles
    float* weights
    bint sorted  # Then each tile has a ball that holds it:
    float* middles  # These are in tiles too.
    float* radii
    uint64_t random
    int64_t work  # About the cycles spent so far.
    # The clustering, which is the `state_size` bytes from `labels` on:
    int32_t* labels
    int32_t* firsts  # The keys of the nearest centre,
    int32_t* seconds  # and of the next that was measured.
    float* centers
    double* sums
    double* masses
    int32_t* sizes
    uint8_t* stale  # The cluster has changed since its centre was set.
    int64_t state_size
    char* saved
    # Scratch:
    uint8_t* moved  # The centre has moved since the keys were set.
    float* inverse_masses
    float* from_middles  # 16 times `room`, like the next.
    int32_t* numbers
    double* vectors  # 16 times `pitch`.
    double* means  # `room` times d + 1.
    char* memory
    bint out_of_memory


cdef inline int64_t _lay_out(Model* m, char* base) noexcept nogil:
    cdef int64_t used = 0, start, places = 16 * m.tile_count
    m.origin = <double*>carve(base, &used, 8 * m.pitch)
    m.pole = <double*>carve(base, &used, 8 * m.pitch)
    m.rows = <float*>carve(base, &used, 4 * m.n * m.pitch)
    m.row_weights = <float*>carve(base, &used, 4 * m.n)
    m.ids = <int32_t*>carve(base, &used, 4 * places)
    m.tiles = <float*>carve(base, &used, 4 * places * m.d)
    m.weights = <float*>carve(base, &used, 4 * places)
    m.middles = <float*>carve(base, &used, 4 * padded(m.tile_count, 16) * m.d)
    m.radii = <float*>carve(base, &used, 4 * padded(m.tile_count, 16))
    start = used
    m.labels = <int32_t*>carve(base, &used, 4 * places)
    m.firsts = <int32_t*>carve(base, &used, 4 * places)
    m.seconds = <int32_t*>carve(base, &used, 4 * places)
    m.centers = <float*>carve(base, &used, 4 * m.room * m.pitch)
    m.sums = <double*>carve(base, &used, 8 * m.room * m.pitch)
    m.masses = <double*>carve(base, &used, 8 * m.room)
    m.sizes = <int32_t*>carve(base, &used, 4 * m.room)
    m.stale = <uint8_t*>carve(base, &used, m.room)
    m.state_size = used - start
    m.saved = <char*>carve(base, &used, m.state_size)
    m.moved = <uint8_t*>carve(base, &used, m.room)
    m.inverse_masses = <float*>carve(base, &used, 4 * (m.room + 32))
    m.from_middles = <float*>carve(base, &used, 64 * m.room)
    m.numbers = <int32_t*>carve(base, &used, 64 * m.room)
    m.vectors = <double*>carve(base, &used, 8 * 16 * m.pitch)
    m.means = <double*>carve(base, &used, 8 * m.room * (m.d + 1))
    return used


cdef inline bint open_model(Model* m, int64_t n, int64_t d, int64_t centers) noexcept nogil:
    """Free `memory` in the end."""
    m.n, m.d, m.tile_count, m.pitch = n, d, padded(n, 16) // 16, padded(d, 8)
    m.count, m.room, m.index_mask = 0, padded(centers, 16), 15
    m.work, m.random, m.sorted = 0, 0, False
    while m.index_mask < m.room - 1:
        m.index_mask = 2 * m.index_mask + 1
    m.memory = <char*>malloc(_lay_out(m, NULL) + 64)
    m.out_of_memory = m.memory == NULL
    if m.memory:
        _lay_out(m, <char*>aligned(m.memory))
        memset(m.labels, 0, m.state_size)
        memset(m.moved, 0, <char*>(m.vectors + 16 * m.pitch) - <char*>m.moved)
    return m.memory != NULL


cdef inline int64_t _read(
    Model* m, const Source* source, const int64_t* ids, int64_t start, const double* origin
) noexcept nogil:
    """Up to 16 rows into `vectors`: how many."""
    cdef int64_t i, count = min(16, m.n - start)
    cdef int64_t named[16]
    for i in range(count):
        named[i] = ids[start + i] if ids else start + i
    load_tile(source, Tile(&named[0], count, 0, origin, m.vectors, m.pitch, 1))
    return count


cdef inline bint fill_model(Model* m, const Source* source, const int64_t* ids) noexcept nogil:
    """Take the rows that `ids` names (NULL: all), about their mean. False if out of range."""
    cdef double heaviest = 0, total = 0, scale
    cdef const double* vectors = m.vectors
    cdef double* origin = m.origin
    cdef float* rows
    cdef int64_t start, i, j, count, largest = 0, pitch = m.pitch
    cdef int exponent
    cdef vd more, row
    for i in range(m.n):
        heaviest = max(heaviest, weight_of(source, ids[i] if ids else i))
    for i in range(m.n):
        m.ids[i] = <int32_t>i
        m.row_weights[i] = <float>(weight_of(source, ids[i] if ids else i) / heaviest)
        total += m.row_weights[i]
        if m.row_weights[i] < 1e-12:  # Sums would lose it.
            return False
    memset(origin, 0, 8 * pitch)
    for start in range(0, m.n, 16):
        count = _read(m, source, ids, start, NULL)
        for j in range(pitch // WIDTH):
            more = splat(0)
            for i in range(count):
                row = load(vectors + i * pitch + j * WIDTH)
                more = more + splat(m.row_weights[start + i]) * row
            store(origin + j * WIDTH, load(origin + j * WIDTH) + more * splat(1 / total))
        for j in range(count * pitch):  # Magnitudes are in the order of their bits.
            largest = max(largest, (<const int64_t*>vectors)[j] & INT64_MAX)
    exponent = <int>(largest >> 52) - 1023
    if not -400 < exponent < 400:
        return False
    m.scale = scale = ldexp(1, 40 - exponent)
    for start in range(0, m.n, 16):
        rows = m.rows + start * pitch
        for j in range(_read(m, source, ids, start, origin) * pitch):
            rows[j] = <float>(vectors[j] * scale)
    for j in range(pitch):
        m.pole[j] = origin[j] * scale
    make_tiles(m)
    return True


cdef inline void tile_distances(
    const float* tile, int64_t d, const float** points, int count, vf* out
) noexcept nogil:
    """From FLOAT_WIDTH lanes of a tile to each of 1, 2 or 4 points, squared."""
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


cdef inline void make_tiles(Model* m) noexcept nogil:
    """Lay the points out in the order of `ids`."""
    cdef int64_t start, i, j, place, d = m.d
    cdef const float* rows[16]
    cdef float* tile
    for start in range(0, m.n, 16):
        tile = m.tiles + start * d
        for i in range(16):
            place = start + i
            m.ids[place] = m.ids[min(place, m.n - 1)]
            m.weights[place] = m.row_weights[m.ids[place]] if place < m.n else 0
            rows[i] = m.rows + m.ids[place] * m.pitch
        for j in range(d):
            for i in range(16):
                tile[16 * j + i] = rows[i][j]


cdef inline void _make_ball(Model* m, int64_t t) noexcept nogil:
    cdef float* middle = <float*>m.vectors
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


cdef inline void sort_by_label(Model* m) noexcept nogil:
    """Put each cluster's points together, so that a tile is near few centres. Spoils the keys."""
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
    make_tiles(m)
    memset(m.middles, 0, 4 * padded(m.tile_count, 16) * m.d)
    memset(m.radii, 0, 4 * padded(m.tile_count, 16))
    for i in range(m.tile_count):
        _make_ball(m, i)
    m.sorted = True
