# Estimates of squared distances, by a matrix product on the words of quantize.pxd.
#
# In the search's frame, let S = |x|^2 + |c|^2 and u = 2^-24. Rounding x and c to floats, summing
# their norms and the last few operations cost at most (d / FLOAT_WIDTH + 32) u S. Summing d float
# products in any order costs d u S more; integer products are exact, but for the row's error bound
# E. With `slack` covering the terms in u, and error = slack S + TINY + 2 E step(x) step(c),
#
#     score = S - 2 x.c - error     obeys     score <= |x - c|^2 <= score + 2 error.
#
# A score travels as a key: its bits, with the lowest replaced by the centre's index in its group.
# Keys compare as integers. Negative ones are out of order among themselves, which does no harm,
# since all of them are read as zero.

from libc.math cimport sqrtf
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t
from libc.string cimport memcpy

from common.integers cimport add_byte_pairs, dot_bytes, dot_shorts, short_pairs
from common.lanes cimport (
    as_float, as_floats, as_keys, least_keys, load_keys, most_keys, multiply_add, splat_key,
    store_keys, to_floats, vkey,
)
from common.simd cimport FLOAT_WIDTH, WIDTH, load_float, splat_float, store_float, vf
from kernel.assign.quantize cimport DOWN, PAIRED, ROW_BLOCK, TINY
from kernel.assign.types cimport Batch, Search


cdef inline float root_below(float square) noexcept nogil:
    return sqrtf(square) * DOWN


cdef inline int64_t members_of(const Search* search, int64_t group) noexcept nogil:
    return min(search.group_size, search.task.k - group * search.group_size)


cdef inline vkey _multiply(vkey row, vkey centers, vkey total, int packing) noexcept nogil:
    if packing == PAIRED:
        return add_byte_pairs(row, centers, total)
    if packing == 4:
        return dot_bytes(row, centers, total)
    return dot_shorts(row, centers, total) if WIDTH == 8 else total + short_pairs(row, centers)


cdef inline void _score_tile(
    const Search* search, int64_t place, int panels, const Batch* batch, const uint16_t* slots,
    int count, int packing, vf* scores,
) noexcept nogil:
    """scores[2 * r + p] for `count` rows and one or two panels. The three ints are constants."""
    cdef int64_t j, done = 0, words = search.words
    cdef const int32_t* panel = search.panels + place * words
    cdef const int32_t* rows[8]
    cdef vkey totals[16]
    cdef vf sums[16]  # For floats. Cast from `totals`, each would take two registers.
    cdef vkey centers[2]
    cdef vkey word
    cdef vf base, bias, product, kept = splat_float(1 - search.slack)
    cdef int r, p
    for r in range(count):
        rows[r] = batch.words + slots[r] * search.pitch
        for p in range(panels):
            word = splat_key(batch.error_bounds[slots[r]] if packing == 2 or packing == 4 else 0)
            if packing >= 4:
                word = word + load_keys(search.offsets + place + p * FLOAT_WIDTH)
            totals[2 * r + p], sums[2 * r + p] = word, splat_float(0)
    if packing == 1 and panels == 1:  # Odd words have sums of their own, which hides the latency.
        for r in range(count):
            sums[2 * r + 1] = splat_float(0)
        for j in range(0, words - 1, 2):
            for p in range(2):
                centers[p] = load_keys(panel + (j + p) * FLOAT_WIDTH)
                for r in range(count):
                    sums[2 * r + p] = multiply_add(
                        splat_float(as_float(rows[r][j + p])), as_floats(centers[p]),
                        sums[2 * r + p])
        for r in range(count):
            sums[2 * r] = sums[2 * r] + sums[2 * r + 1]
        done = words & -2
    for j in range(done, words):
        for p in range(panels):
            centers[p] = load_keys(panel + (p * words + j) * FLOAT_WIDTH)
        for r in range(count):
            word = splat_key(rows[r][j])
            for p in range(panels):
                if packing == 1:
                    sums[2 * r + p] = multiply_add(
                        as_floats(word), as_floats(centers[p]), sums[2 * r + p])
                else:
                    totals[2 * r + p] = _multiply(word, centers[p], totals[2 * r + p], packing)
    for p in range(panels):
        j = place + p * FLOAT_WIDTH
        bias = multiply_add(load_float(search.norms + j), kept, splat_float(-TINY))
        for r in range(count):
            base = multiply_add(splat_float(batch.norms[slots[r]]), kept, bias)
            if packing == PAIRED:
                word = short_pairs(totals[2 * r + p], splat_key(0x10001))
                totals[2 * r + p] = word + splat_key(batch.error_bounds[slots[r]])
            if packing == 1:
                scores[2 * r + p] = multiply_add(sums[2 * r + p], splat_float(-2), base)
            else:
                product = to_floats(totals[2 * r + p]) * load_float(search.steps + j)
                scores[2 * r + p] = multiply_add(product, splat_float(batch.steps[slots[r]]), base)


cdef inline void score_row(
    const Search* search, int64_t place, const Batch* batch, uint16_t slot, float* out, int packing
) noexcept nogil:
    """The scores of one slot for the 2 * FLOAT_WIDTH places from `place` on."""
    cdef vf scores[2]
    _score_tile(search, place, 2, batch, &slot, 1, packing, scores)
    store_float(out, scores[0])
    store_float(out + FLOAT_WIDTH, scores[1])


cdef inline void score_slots(
    const Search* search, const Batch* batch, int64_t count, float* lines, int64_t pitch,
    int packing,
) noexcept nogil:
    """A line of scores for each of the first slots, with the places rounded up to whole tiles."""
    cdef int r, tile = 8 if WIDTH == 8 else 4  # As many rows as the registers hold.
    cdef int64_t slot, place = 0
    cdef uint16_t slots[8]
    cdef vf scores[16]
    while place < search.task.k:
        slot = 0
        while slot + tile <= count:
            for r in range(tile):
                slots[r] = <uint16_t>(slot + r)
            _score_tile(search, place, 2, batch, slots, tile, packing, scores)
            for r in range(tile):
                store_float(lines + (slot + r) * pitch + place, scores[2 * r])
                store_float(lines + (slot + r) * pitch + place + FLOAT_WIDTH, scores[2 * r + 1])
            slot += tile
        while slot < count:
            score_row(search, place, batch, <uint16_t>slot, lines + slot * pitch + place, packing)
            slot += 1
        place += 2 * FLOAT_WIDTH


cdef inline void _rank_tile(
    const Search* search, int64_t start, int32_t index, int panels, const Batch* batch,
    const uint16_t* slots, int count, int packing, int32_t* first, int32_t* second,
) noexcept nogil:
    """Merge a tile's keys into the two least of each row and lane."""
    cdef vf scores[16]
    cdef int32_t lanes[16]
    cdef vkey key, least, runner_up, mask = splat_key(~search.index_mask)
    cdef int r
    for r in range(16):
        lanes[r] = r
    _score_tile(search, start + index, panels, batch, slots, count, packing, scores)
    for r in range(count):
        least = as_keys(scores[2 * r]) & mask | (load_keys(lanes) + index)
        runner_up = splat_key(INT32_MAX)
        if panels == 2:
            key = as_keys(scores[2 * r + 1]) & mask
            key = key | (load_keys(lanes) + (index + <int32_t>FLOAT_WIDTH))
            least, runner_up = least_keys(least, key), most_keys(least, key)
        if index:
            key = load_keys(first + r * FLOAT_WIDTH)
            runner_up = least_keys(runner_up, load_keys(second + r * FLOAT_WIDTH))
            least, runner_up = least_keys(least, key), least_keys(runner_up, most_keys(least, key))
        store_keys(first + r * FLOAT_WIDTH, least)
        store_keys(second + r * FLOAT_WIDTH, runner_up)


cdef inline void _merge_pairs(int32_t* first, int32_t* second, int count) noexcept nogil:
    """Items 2i and 2i + 1 of the first 2 * count become item i of the `count` that follow."""
    cdef int i
    cdef int32_t a, b
    for i in range(count):
        a, b = first[2 * i], first[2 * i + 1]
        first[2 * count + i] = min(a, b)
        second[2 * count + i] = min(max(a, b), min(second[2 * i], second[2 * i + 1]))


cdef inline void rank_slots(
    const Search* search, int64_t group, const Batch* batch, const uint16_t* slots, int64_t count,
    int32_t* least, int32_t* runner_up, int packing,
) noexcept nogil:
    """The two least keys in a group, for each of `slots`. The arrays have whole ROW_BLOCKs."""
    cdef int32_t first[2 * ROW_BLOCK * 16]
    cdef int32_t second[2 * ROW_BLOCK * 16]
    cdef int tile = 8 if WIDTH == 8 else 4  # As many rows as the registers hold.
    cdef int64_t i, done, row, at, start = group * search.group_size
    cdef int32_t index, members = <int32_t>members_of(search, group)
    for done in range(0, count, 16):
        row = 0
        while row < min(<int64_t>ROW_BLOCK, count - done):
            index, at = 0, row * FLOAT_WIDTH
            while index + FLOAT_WIDTH < members:
                _rank_tile(
                    search, start, index, 2, batch, slots + done + row, tile, packing,
                    &first[at], &second[at],
                )
                index += 2 * FLOAT_WIDTH
            if index < members:
                _rank_tile(
                    search, start, index, 1, batch, slots + done + row, tile, packing,
                    &first[at], &second[at],
                )
            row += tile
        for i in range(row, ROW_BLOCK):
            store_keys(&first[i * FLOAT_WIDTH], splat_key(0))
            store_keys(&second[i * FLOAT_WIDTH], splat_key(0))
        at = 0
        if FLOAT_WIDTH >= 16:
            _merge_pairs(&first[at], &second[at], 8 * ROW_BLOCK)
            at += 16 * ROW_BLOCK
        if FLOAT_WIDTH >= 8:
            _merge_pairs(&first[at], &second[at], 4 * ROW_BLOCK)
            at += 8 * ROW_BLOCK
        if FLOAT_WIDTH >= 4:
            _merge_pairs(&first[at], &second[at], 2 * ROW_BLOCK)
            _merge_pairs(&first[at + 4 * ROW_BLOCK], &second[at + 4 * ROW_BLOCK], ROW_BLOCK)
            at += 6 * ROW_BLOCK
        memcpy(least + done, &first[at], 4 * ROW_BLOCK)
        memcpy(runner_up + done, &second[at], 4 * ROW_BLOCK)
