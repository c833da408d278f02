# The two nearest centres of the points in one block of the model.
#
# A tile is measured only against the centres that can be nearest to some point of its ball. If none
# of the centres in its keys has moved, it keeps the keys, and only moved centres are measured.

from libc.math cimport sqrtf
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t
from libc.string cimport memset

from common.lanes cimport (
    as_float, as_floats, as_keys, float_bits_above, least_keys, load_keys, look_up, most_keys,
    splat_key, store_keys, to_floats, vkey,
)
from common.platform cimport lowest_bit
from common.simd cimport FLOAT_WIDTH, load_float, splat_float, store_float, vf
from kernel.start.breathing.model cimport (
    BLOCK_POINTS, HARTIGAN, LLOYD, SEEDING, Block, Model, block_end,
)
from kernel.start.breathing.points cimport tile_distances


cdef inline void _measure_balls(
    const Model* m, int64_t tile, float* from_middles, float* reach
) noexcept nogil:
    """For 16 tiles from `tile` on, find each centre's squared distance from their middles.

    A centre whose square is above a tile's `reach` is not the nearest of any of its points.
    """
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
                store_float(from_middles + 16 * (c + i) + part * FLOAT_WIDTH, squares[i])
                nearest = least_keys(nearest, as_keys(squares[i]))
        store_keys(&least[part * FLOAT_WIDTH], nearest)
    for i in range(16):
        reach[i] = sqrtf(as_float(least[i])) + 2 * m.radii[tile + i]
        reach[i] *= reach[i] * <float>1.001


cdef inline void _list_centers(
    const Model* m, int64_t tile, unsigned tiles, unsigned kept, float* from_middles,
    int32_t* numbers, int* counts,
) noexcept nogil:
    """List the centres to measure, for each tile from `tile` on that has a bit in `tiles`."""
    cdef float reach[16]
    cdef unsigned needing
    cdef vf square
    cdef int64_t c, room = m.room
    cdef int t, part
    if m.sorted:
        _measure_balls(m, tile, from_middles, reach)
    memset(counts, 0, 16 * sizeof(int))
    for c in range(m.count):
        needing = tiles if m.moved[c] else tiles & ~kept
        if m.sorted:
            for part in range(16 // FLOAT_WIDTH):
                t = part * FLOAT_WIDTH
                square = load_float(from_middles + 16 * c + t)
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


cdef inline void _rank(
    const Model* m, int64_t tile, const int32_t* numbers, int count, bint afresh
) noexcept nogil:
    """Merge the listed centres into the tile's keys."""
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


cdef inline unsigned _hartigan_candidates(const Model* m, int64_t start) noexcept nogil:
    """The points of a tile that may gain by moving to their second centre, as both would shift."""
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


cdef inline unsigned _nearer_to_another(const Model* m, int64_t start) noexcept nogil:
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


cdef inline double _block_sse(const Model* m, int64_t block) noexcept nogil:
    cdef float lanes[16]
    cdef vf total
    cdef double sse = 0
    cdef int64_t start, place, part
    for part in range(16 // FLOAT_WIDTH):
        total = splat_float(0)
        for start in range(block * BLOCK_POINTS, block_end(m, block), 16):
            place = start + part * FLOAT_WIDTH
            total = total + load_float(m.weights + place) * as_floats(
                load_keys(m.firsts + place) & splat_key(~m.index_mask))
        store_float(&lanes[part * FLOAT_WIDTH], total)
    for part in range(16):
        sse += lanes[part]
    return sse


cdef inline void search_block(void* context, int64_t block, int worker) noexcept nogil:
    """Update the block's keys, and note its SSE and the points that may move."""
    cdef const Model* m = <Model*>context
    cdef Block* found = m.blocks + block
    cdef int32_t* candidates = m.candidates + 16 * m.room * worker
    cdef int64_t start, first = 16 * block, work = m.sorted * m.count * (m.d + 3)
    cdef int t, tiles = <int>min(16, m.tile_count - first)
    cdef unsigned movers, kept = 0  # A bit for each tile that keeps its keys.
    cdef int counts[16]
    if m.kind < LLOYD:
        kept = 0xFFFF
    elif 2 * m.moved_count < m.count:
        for t in range(tiles):
            kept |= _keys_hold(m, first + t) << t
    _list_centers(
        m, first, (1 << tiles) - 1, kept, m.from_middles + 16 * m.room * worker, candidates, counts)
    for t in range(tiles):
        start, movers = 16 * (first + t), 0
        work += 30 + counts[t] * (m.d + 4)
        if counts[t]:
            _rank(m, first + t, candidates + t * m.room, counts[t], not kept >> t & 1)
            if m.kind != SEEDING:
                movers = _nearer_to_another(m, start)
            if m.kind == HARTIGAN:
                movers |= _hartigan_candidates(m, start)
        found.movers[t] = <uint16_t>(movers & ((1 << min(16, m.n - start)) - 1))
    found.work, found.sse = work, _block_sse(m, block)
