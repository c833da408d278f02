# Estimates of squared distances, by a matrix product in floats.
#
# In the search's frame, let S = |x|^2 + |c|^2 and u = 2^-24. Rounding x and c to floats and summing
# d products in any order, fused or not, gets 2 x.c wrong by at most about (d + 2) u S; the norms
# and the last two sums add a few u S. So with `slack` a little above (d + 16) u,
#
#     score = (1 - slack) S - TINY - 2 x.c     obeys     score <= |x - c|^2 <= score + 2 error,
#
# where error = slack S + TINY, and TINY covers underflow. A score travels as a key: its bits, with
# the lowest replaced by the centre's index in its group. Keys compare as integers. Negative ones
# are out of order among themselves, which does no harm, since all of them are read as zero.

from libc.math cimport sqrtf
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy

from kernel.lanes cimport (
    as_keys, least_keys, load_keys, most_keys, multiply_add, store_keys, vkey,
)
from kernel.nearest_types cimport Search
from kernel.simd cimport (
    FLOAT_WIDTH, WIDTH, fold, load, load_float, splat, splat_float, store, store_float, vd, vf,
)


cdef extern from *:
    const float TINY "0x1p-100f"
    const float VAST "0x1p100f"  # No squared length in the frame is estimated beyond this.
    const float UP "(1 + 0x1p-21f)"  # Factors that outweigh a few roundings.
    const float DOWN "(1 - 0x1p-21f)"

cdef enum:
    SHEET = 16  # Rows whose keys are reduced together.

cdef struct Sheet:
    const float* rows[SHEET]
    float norms[SHEET]
    int32_t first[SHEET]  # The least key of each row,
    int32_t second[SHEET]  # and the next.


cdef inline float key_value(int32_t key) noexcept nogil:
    cdef float value
    key = max(key, 0)
    memcpy(&value, &key, 4)
    return value


cdef inline float key_floor(const Search* search, int32_t key) noexcept nogil:
    """At most the squared distance."""
    return key_value(key & ~search.index_mask)


cdef inline float key_ceiling(const Search* search, int32_t key, float norms) noexcept nogil:
    """More than the squared distance, given S."""
    return (key_value(key | search.index_mask) + 2 * (search.slack * norms + TINY)) * UP


cdef inline float root_below(float square) noexcept nogil:
    return sqrtf(square) * DOWN


cdef inline float frame_row(const Search* search, const double* row, float* out) noexcept nogil:
    """Write a padded row in the frame, and return its squared length there."""
    cdef double lanes[8]
    cdef vd totals[8]
    cdef vd value, scale = splat(search.scale)
    cdef const double* origin = search.origin
    cdef int64_t i, j
    for i in range(8 // WIDTH):
        totals[i] = splat(0)
    for j in range(0, search.task.stride, 8):
        for i in range(8 // WIDTH):
            value = (load(row + j + i * WIDTH) - load(origin + j + i * WIDTH)) * scale
            totals[i] = totals[i] + value * value
            store(&lanes[i * WIDTH], value)
        for i in range(8):
            out[j + i] = <float>lanes[i]
    for i in range(8 // WIDTH):
        store(&lanes[i * WIDTH], totals[i])
    return <float>fold(lanes)


cdef inline void pack_center(Search* search, int64_t place, float* row) noexcept nogil:
    """A panel holds -2c for FLOAT_WIDTH centres, column by column. `row` is scratch."""
    cdef int64_t j, d = search.task.source.d, lane = place % FLOAT_WIDTH
    cdef float* panel = search.panels + (place - lane) * d + lane
    search.norms[place] = frame_row(
        search, search.task.centers + search.member[place] * search.task.stride, row
    )
    for j in range(d):
        panel[j * FLOAT_WIDTH] = -2 * row[j]


cdef inline int64_t members_of(const Search* search, int64_t group) noexcept nogil:
    return min(search.group_size, search.task.k - group * search.group_size)


cdef inline void score_tile(
    const Search* search, int64_t place, int panels, const float** rows, const float* norms,
    int count, vf* scores,
) noexcept nogil:
    """scores[2 * r + p] for `count` rows and one or two panels; both numbers are constants."""
    cdef int64_t j, d = search.task.source.d
    cdef const float* panel = search.panels + place * d
    cdef float kept = 1 - search.slack
    cdef vf centers[2]
    cdef vf value
    cdef int r, p
    for r in range(count):
        for p in range(panels):
            scores[2 * r + p] = splat_float(0)
    for j in range(d):
        for p in range(panels):
            centers[p] = load_float(panel + (p * d + j) * FLOAT_WIDTH)
        for r in range(count):
            value = splat_float(rows[r][j])
            for p in range(panels):
                scores[2 * r + p] = multiply_add(value, centers[p], scores[2 * r + p])
    for p in range(panels):
        value = load_float(search.norms + place + p * FLOAT_WIDTH) * splat_float(kept)
        value = value - splat_float(TINY)
        for r in range(count):
            scores[2 * r + p] = scores[2 * r + p] + multiply_add(
                splat_float(norms[r]), splat_float(kept), value
            )


cdef inline void score_row(
    const Search* search, int64_t place, const float* row, float norm, float* out
) noexcept nogil:
    """The scores of one row for the 2 * FLOAT_WIDTH places from `place` on."""
    cdef vf scores[2]
    score_tile(search, place, 2, &row, &norm, 1, scores)
    store_float(out, scores[0])
    store_float(out + FLOAT_WIDTH, scores[1])


cdef inline void _rank_tile(
    const Search* search, int64_t group, int32_t index, int panels, Sheet* sheet, int row,
    int count, int32_t* first, int32_t* second,
) noexcept nogil:
    """Merge a tile's keys into the two least of each row and lane."""
    cdef vf scores[16]
    cdef int32_t lanes[16]
    cdef vkey key, least, runner_up
    cdef int r, p
    for r in range(16):
        lanes[r] = r
    score_tile(
        search, group * search.group_size + index, panels, &sheet.rows[row], &sheet.norms[row],
        count, scores,
    )
    for r in range(count):
        least = load_keys(first + (row + r) * FLOAT_WIDTH)
        runner_up = load_keys(second + (row + r) * FLOAT_WIDTH)
        for p in range(panels):
            key = as_keys(scores[2 * r + p]) & ~search.index_mask
            key = key | (load_keys(lanes) + (index + p * <int32_t>FLOAT_WIDTH))
            runner_up = least_keys(runner_up, most_keys(least, key))
            least = least_keys(least, key)
        store_keys(first + (row + r) * FLOAT_WIDTH, least)
        store_keys(second + (row + r) * FLOAT_WIDTH, runner_up)


cdef inline void _merge_pairs(int32_t* first, int32_t* second, int count) noexcept nogil:
    """Items 2i and 2i + 1 of the first 2 * count become item i of the `count` that follow."""
    cdef int i
    cdef int32_t a, b
    for i in range(count):
        a, b = first[2 * i], first[2 * i + 1]
        first[2 * count + i] = min(a, b)
        second[2 * count + i] = min(max(a, b), min(second[2 * i], second[2 * i + 1]))


cdef inline void rank_sheet(
    const Search* search, int64_t group, Sheet* sheet, int count
) noexcept nogil:
    """The two least keys in a group, for `count` rows. All SHEET rows must be readable."""
    cdef int32_t first[2 * SHEET * 16]
    cdef int32_t second[2 * SHEET * 16]
    cdef int tile = 8 if WIDTH == 8 else 4  # As many rows as the registers hold.
    cdef int i, row = 0, at = 0
    cdef int32_t index, members = <int32_t>members_of(search, group)
    for i in range(SHEET * FLOAT_WIDTH):
        first[i] = second[i] = INT32_MAX
    while row < count:
        index = 0
        while index + FLOAT_WIDTH < members:
            _rank_tile(search, group, index, 2, sheet, row, tile, first, second)
            index += 2 * FLOAT_WIDTH
        if index < members:
            _rank_tile(search, group, index, 1, sheet, row, tile, first, second)
        row += tile
    if FLOAT_WIDTH >= 16:
        _merge_pairs(&first[at], &second[at], 8 * SHEET)
        at += 16 * SHEET
    if FLOAT_WIDTH >= 8:
        _merge_pairs(&first[at], &second[at], 4 * SHEET)
        at += 8 * SHEET
    if FLOAT_WIDTH >= 4:
        _merge_pairs(&first[at], &second[at], 2 * SHEET)
        _merge_pairs(&first[at + 4 * SHEET], &second[at + 4 * SHEET], SHEET)
        at += 6 * SHEET
    for i in range(SHEET):
        sheet.first[i], sheet.second[i] = first[at + i], second[at + i]
