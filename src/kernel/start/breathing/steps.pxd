# Lloyd's steps on the model, with Hartigan's moves of single points where Lloyd's are stuck.
#
# The threads search for the nearest centres. One thread then moves the points, in their order.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from common.platform cimport lowest_bit
from common.read_rows cimport widen
from common.simd cimport WIDTH, dot, load, splat, store
from common.team cimport run
from kernel.start.breathing.model cimport Model, Pass
from kernel.start.breathing.search cimport search_block


cdef inline void add_point(Model* m, int64_t place, int32_t c, int sign) noexcept nogil:
    cdef const float* row = m.rows + m.ids[place] * m.pitch
    cdef double* sums = m.sums + c * m.pitch
    cdef double weight = sign * m.weights[place]
    cdef int64_t j = 0, d = m.d
    while j < d:
        store(sums + j, load(sums + j) + widen(row + j) * splat(weight))
        j += WIDTH
    m.masses[c] += weight
    m.sizes[c] += sign
    m.stale[c] = True


cdef inline void recount(Model* m) noexcept nogil:
    cdef int64_t place
    memset(m.sums, 0, 8 * m.room * m.pitch)
    memset(m.masses, 0, 8 * m.room)
    memset(m.sizes, 0, 4 * m.room)
    for place in range(m.n):
        add_point(m, place, m.labels[place], 1)


cdef inline void _to_sphere(const Model* m, double* point) noexcept nogil:
    cdef int64_t j
    for j in range(m.pitch):
        point[j] += m.pole[j]
    cdef double factor = m.radius / max(sqrt(dot(point, point, m.pitch)), 1e-9 * m.radius)
    for j in range(m.pitch):
        point[j] = point[j] * factor - m.pole[j]


cdef inline void update(Model* m) noexcept nogil:
    """Move the centres to their means. If rounding has left a cluster no weight, it stays."""
    cdef int64_t c, j, pitch = m.pitch
    cdef double* mean = m.vectors
    cdef double inverse
    for c in range(m.count):
        if m.stale[c] and m.sizes[c] and m.masses[c] > 0:
            inverse = 1 / m.masses[c]
            for j in range(pitch):
                mean[j] = m.sums[c * pitch + j] * inverse
            if m.spherical:
                _to_sphere(m, mean)
            for j in range(pitch):
                m.centers[c * pitch + j] = <float>mean[j]
            m.moved[c] = True
            m.work += 20 + m.d // 4
        m.stale[c] = False


cdef inline double _cost(const Model* m, int64_t place, int32_t c, int sign) noexcept nogil:
    """The SSE that a point adds to a cluster by joining it (1), or saves by leaving it (-1).

    It is per unit of the point's weight. On a sphere, it only has the same order as that SSE.
    """
    cdef const float* row = m.rows + m.ids[place] * m.pitch
    cdef const double* sums = m.sums + c * m.pitch
    cdef double* a = m.vectors
    cdef double* b = a + m.pitch
    cdef double mass = m.masses[c], weight = sign * m.weights[place]
    cdef int64_t j, pitch = m.pitch
    if not m.spherical:
        for j in range(pitch):
            a[j] = row[j] * mass - sums[j]
        return dot(a, a, pitch) / (mass * (mass + weight))
    for j in range(pitch):  # The SSE falls as the sum of the rows grows longer.
        a[j] = sums[j] + mass * m.pole[j]
        b[j] = a[j] + weight * (row[j] + m.pole[j])
    return (sqrt(dot(a, a, pitch)) - sqrt(dot(b, b, pitch))) / weight


cdef inline int64_t _move_points(Model* m, int64_t start, unsigned waiting) noexcept nogil:
    """Move those of a tile's points in `waiting` that gain by it and leave no cluster empty.

    Return how many moved.
    """
    cdef int64_t place, moves = 0
    cdef int32_t old, new
    while waiting:
        place = start + lowest_bit(waiting)
        waiting &= waiting - 1
        old, new = m.labels[place], m.firsts[place] & m.index_mask
        m.work += 16 + m.d // 2
        if m.sizes[old] == 1:
            continue
        if old == new:
            new = m.seconds[place] & m.index_mask
            if old == new or not _cost(m, place, new, 1) < _cost(m, place, old, -1):
                continue
        add_point(m, place, old, -1)
        add_point(m, place, new, 1)
        m.labels[place] = new
        moves += 1
    return moves


cdef inline double sse_of(const Model* m) noexcept nogil:
    """The SSE of the points about their nearest centres, as of the last pass."""
    cdef double sse = 0
    cdef int64_t block
    for block in range(m.block_count):
        sse += m.blocks[block].sse
    return sse


cdef inline int64_t assign(Model* m, Pass kind) noexcept nogil:
    """Bring the keys up to date with the centres, and move points. Return how many moved."""
    cdef int64_t c, block, tile, moves = 0
    m.kind, m.moved_count = kind, 0
    for c in range(m.count):
        m.moved_count += m.moved[c]
        m.inverse_masses[c] = <float>(1 / m.masses[c]) if m.masses[c] > 0 else 0
    run(m.crew, search_block, m, m.block_count)
    for block in range(m.block_count):
        m.work += m.blocks[block].work
    for tile in range(m.tile_count):
        moves += _move_points(m, 16 * tile, m.blocks[tile >> 4].movers[tile & 15])
    memset(m.moved, 0, m.room)
    return moves
