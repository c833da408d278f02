# Lloyd's steps on the model, with Hartigan's moves of single points where Lloyd's are stuck.

from libc.math cimport sqrt, sqrtf
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memset

from common.lanes cimport (
    as_float, as_floats, as_keys, float_bits_above, least_keys, load_keys, look_up, most_keys,
    splat_key, store_keys, to_floats, vkey,
)
from common.platform cimport lowest_bit
from common.read_rows cimport widen
from common.simd cimport (
    FLOAT_WIDTH, WIDTH, dot, load, load_float, splat, splat_float, store, store_float, vf,
)
from kernel.start.breathing.model cimport Model, tile_distances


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
    """Move the centres to their means. One whose weight has cancelled out stays."""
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


cdef inline void _measure_balls(Model* m, int64_t tile, float* reach) noexcept nogil:
    """For 16 tiles: each centre's squared distance from their middles, and the most that can be
    if the centre is the nearest of any point in the ball."""
    cdef const float* centers[4]
    cdef int32_t least[16]
    cdef vf squares[4]
    cdef vkey nearest
    cdef int64_t c
    cdef int i, part
    for part in range(16 // FLOAT_WIDTH):
        nearest = splat_key(INT32_MAX)
        for c in range(0, m.count, 4):
            for i in range(4):
                centers[i] = m.centers + min(c + i, m.count - 1) * m.pitch
            tile_distances(m.middles + tile * m.d + part * FLOAT_WIDTH, m.d, centers, 4, squares)
            for i in range(4):
                store_float(m.from_middles + 16 * (c + i) + part * FLOAT_WIDTH, squares[i])
                nearest = least_keys(nearest, as_keys(squares[i]))
        store_keys(&least[part * FLOAT_WIDTH], nearest)
    for i in range(16):
        reach[i] = sqrtf(as_float(least[i])) + 2 * m.radii[tile + i]
        reach[i] *= reach[i] * <float>1.001
    m.work += m.count * (m.d + 3)


cdef inline void _list_centers(
    Model* m, int64_t tile, unsigned tiles, unsigned kept, int* counts
) noexcept nogil:
    """For some of 16 tiles, the centres to measure: only the moved ones, if keys are kept."""
    cdef float reach[16]
    cdef unsigned needing
    cdef vf square
    cdef int64_t c, room = m.room
    cdef int32_t* numbers = m.numbers
    cdef int t, part
    if m.sorted:
        _measure_balls(m, tile, reach)
    memset(counts, 0, 16 * sizeof(int))
    for c in range(m.count):
        needing = tiles if m.moved[c] else tiles & ~kept
        for part in range(16 // FLOAT_WIDTH if m.sorted else 0):
            t = part * FLOAT_WIDTH
            square = load_float(m.from_middles + 16 * c + t)
            needing &= ~(float_bits_above(square, load_float(&reach[t])) << t)
        while needing:
            t = lowest_bit(needing)
            needing &= needing - 1
            numbers[t * room + counts[t]] = <int32_t>c
            counts[t] += 1


cdef inline void _rank_some(
    const Model* m, const float* lanes, const int32_t* numbers, int count, vkey* first, vkey* second
) noexcept nogil:
    cdef const float* centers[4]
    cdef vf squares[4]
    cdef vkey key
    cdef int i
    for i in range(count):
        centers[i] = m.centers + numbers[i] * m.pitch
    tile_distances(lanes, m.d, centers, count, squares)
    for i in range(count):
        key = as_keys(squares[i]) & splat_key(~m.index_mask) | splat_key(numbers[i])
        second[0] = least_keys(second[0], most_keys(first[0], key))
        first[0] = least_keys(first[0], key)


cdef inline void _rank(Model* m, int64_t tile, int count, bint afresh) noexcept nogil:
    """Merge the listed centres into the tile's keys."""
    cdef const int32_t* numbers = m.numbers + (tile & 15) * m.room
    cdef const float* lanes
    cdef vkey first, second
    cdef int64_t place
    cdef int i, part
    for part in range(16 // FLOAT_WIDTH):
        place = 16 * tile + part * FLOAT_WIDTH
        lanes = m.tiles + 16 * tile * m.d + part * FLOAT_WIDTH
        first = second = splat_key(0x7F000000)
        if not afresh:
            first, second = load_keys(m.firsts + place), load_keys(m.seconds + place)
        for i in range(0, count - 3, 4):
            _rank_some(m, lanes, numbers + i, 4, &first, &second)
        if count & 2:
            _rank_some(m, lanes, numbers + (count & ~3), 2, &first, &second)
        if count & 1:
            _rank_some(m, lanes, numbers + count - 1, 1, &first, &second)
        store_keys(m.firsts + place, first)
        store_keys(m.seconds + place, second)


cdef inline bint _keys_hold(const Model* m, int64_t tile) noexcept nogil:
    cdef int64_t place
    cdef int moved = 0
    for place in range(16 * tile, 16 * tile + 16):
        moved |= m.moved[m.firsts[place] & m.index_mask] | m.moved[m.seconds[place] & m.index_mask]
    return not moved


cdef inline double _cost(const Model* m, int64_t place, int32_t c, int sign) noexcept nogil:
    """The SSE that a point adds to a cluster by joining it (1), or saves by leaving it (-1).

    It is for each unit of the point's weight, and on a sphere less a constant and a factor.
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


cdef inline unsigned _close_calls(const Model* m, int64_t start) noexcept nogil:
    """The points of a tile that may pay to move to their second centre, since both would shift."""
    cdef int32_t numbers[32]
    cdef float inverses[32]
    cdef vf weight, first, second
    cdef unsigned close = 0
    cdef int i, part
    for i in range(16):
        numbers[i] = m.firsts[start + i] & m.index_mask
        numbers[16 + i] = m.seconds[start + i] & m.index_mask
    look_up(m.inverse_masses, m.count, numbers, 32, inverses)
    for part in range(16 // FLOAT_WIDTH):
        i = part * FLOAT_WIDTH
        # first / (1 - w / its mass) > second / (1 + w / its mass), multiplied out.
        weight = load_float(m.weights + start + i)
        first = as_floats(load_keys(m.firsts + start + i))
        second = as_floats(load_keys(m.seconds + start + i))
        close |= float_bits_above(
            first * (splat_float(1) + weight * load_float(&inverses[16 + i])),
            second * (splat_float(1) - weight * load_float(&inverses[i]))) << i
    return close


cdef inline unsigned _strays(const Model* m, int64_t start) noexcept nogil:
    """The points of a tile whose nearest centre is not their own."""
    cdef unsigned strays = 0
    cdef vkey difference
    cdef int i, part
    for part in range(16 // FLOAT_WIDTH):
        i = part * FLOAT_WIDTH
        difference = load_keys(m.firsts + start + i) & splat_key(m.index_mask)
        difference = difference ^ load_keys(m.labels + start + i)
        strays |= float_bits_above(to_floats(difference), splat_float(0)) << i
    return strays


cdef inline int64_t _move_points(Model* m, int64_t tile, bint singly) noexcept nogil:
    """Return how many of the tile's points moved. None leaves a cluster empty."""
    cdef int64_t place, moves = 0, start = 16 * tile
    cdef unsigned strays = _strays(m, start), waiting = strays
    cdef int32_t old, new
    if singly:
        waiting |= _close_calls(m, start)
    waiting &= (1 << max(0, min(16, m.n - start))) - 1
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
    """Of the points about their nearest centres."""
    cdef float lanes[16]
    cdef vf total
    cdef double sse = 0
    cdef int64_t place, part
    for part in range(16 // FLOAT_WIDTH):
        total = splat_float(0)
        for place in range(part * FLOAT_WIDTH, 16 * m.tile_count, 16):
            total = total + load_float(m.weights + place) * as_floats(
                load_keys(m.firsts + place) & splat_key(~m.index_mask))
        store_float(&lanes[part * FLOAT_WIDTH], total)
    for part in range(16):
        sse += lanes[part]
    return sse


cdef enum Manner:
    SEEDING  # Only the keys are set, and centres have only been added.
    ADDING  # Points move too.
    LLOYD  # Any centre may have moved.
    HARTIGAN  # Points also move where that pays only because the centres follow.


cdef inline int64_t assign(Model* m, Manner manner) noexcept nogil:
    """Bring the keys up to date with the centres, and move points: how many."""
    cdef int64_t c, start, moves = 0, moved = 0
    cdef unsigned kept
    cdef int counts[16]
    cdef int t, tiles
    for c in range(m.count):
        moved += m.moved[c]
        m.inverse_masses[c] = <float>(1 / m.masses[c]) if m.masses[c] > 0 else 0
    for start in range(0, m.tile_count, 16):
        tiles, kept = <int>min(16, m.tile_count - start), 0xFFFF if manner < LLOYD else 0
        for t in range(tiles if not kept and 2 * moved < m.count else 0):
            kept |= _keys_hold(m, start + t) << t
        _list_centers(m, start, (1 << tiles) - 1, kept, counts)
        for t in range(tiles):
            m.work += 30 + counts[t] * (m.d + 4)
            if counts[t]:
                _rank(m, start + t, counts[t], not kept >> t & 1)
                if manner != SEEDING:
                    moves += _move_points(m, start + t, manner == HARTIGAN)
    memset(m.moved, 0, m.room)
    return moves
