# One assignment of rows of any width, skipping what bounds rule out.
#
# As in Yinyang k-means (Ding et al., 2015), centres are grouped, and a row keeps an upper bound on
# the distance to its own centre and a lower bound for each group. A group is also ruled out when
# its gap from the row's centre is over twice the upper bound. The groups that remain are estimated
# by panels.pxd, many rows at a time, and a row whose estimates are too close is settled in doubles.
# All bounds are in the search's frame, and rounded outwards.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint16_t, uint64_t

from engine.team cimport Crew, interrupted
from kernel.lanes cimport float_bits_above, lane_distance
from kernel.literal cimport squared_distance
from kernel.nearest_types cimport MOST_GROUPS, Assignment, Search, Span, relabel
from kernel.panels cimport (
    DOWN, SHEET, TINY, UP, VAST, Sheet, frame_row, key_ceiling, key_floor, members_of, rank_sheet,
    root_below, score_row,
)
from kernel.platform cimport atomic_set, lowest_bit
from kernel.simd cimport FLOAT_WIDTH, load_float, splat_float
from kernel.source cimport padded
from kernel.tiles cimport Tile, load_tile


cdef enum:
    SPAN_ROWS = 2048  # At most.
    TILE_VALUES = 1024

cdef struct Slot:  # A row that is being estimated.
    int64_t row
    uint64_t groups
    int64_t best  # The least key, above the number of its group.
    int32_t runner_up  # The least key of the other groups.
    float norm

cdef struct Desk:  # A worker's scratch.
    int64_t* ids
    double* tile
    Slot* slots
    int32_t* keys  # By slot and group, the two least.
    float* rows
    uint16_t* lists  # By group, the slots that need it.
    int64_t used
    int32_t listed[MOST_GROUPS]

cdef struct Best:
    int32_t center
    double distance


cdef inline int64_t tile_rows(const Search* search) noexcept nogil:
    return max(2, TILE_VALUES // search.task.stride)


cdef inline int64_t lay_desk(const Search* search, int worker, Desk* desk) noexcept nogil:
    """Return the bytes that a desk takes."""
    cdef char* base = search.scratch + worker * search.scratch_size
    cdef int64_t batch = search.batch, stride = search.task.stride
    desk.ids = <int64_t*>base
    desk.tile = <double*>(desk.ids + SPAN_ROWS)
    desk.rows = <float*>(desk.tile + (tile_rows(search) + 1) * stride)
    desk.slots = <Slot*>(desk.rows + batch * stride)
    desk.keys = <int32_t*>(desk.slots + batch)
    desk.lists = <uint16_t*>(desk.keys + 2 * batch * search.groups)
    return padded(<char*>(desk.lists + batch * search.groups) - base, 128)


cdef inline uint64_t all_groups(const Search* search) noexcept nogil:
    return ~(<uint64_t>0) >> (64 - search.groups)


cdef inline float root_above(const Search* search, double square) noexcept nogil:
    """More than a distance in the frame, given its square outside the frame."""
    return sqrtf(<float>(square * search.scale * search.scale) + TINY) * UP


cdef inline uint64_t _doubts(
    const float* lower, const float* gaps, float upper, int64_t groups
) noexcept nogil:
    """The groups that may hold a centre as near as the row's own; higher bits mean nothing."""
    cdef uint64_t clear = 0
    cdef int64_t g = 0
    while True:
        clear |= <uint64_t>(
            float_bits_above(load_float(lower + g), splat_float(upper))
            | float_bits_above(load_float(gaps + g), splat_float(upper + upper))
        ) << g
        g += FLOAT_WIDTH
        if g >= groups:
            return ~clear


cdef inline int64_t _scan(const Search* search, const Span* span, int64_t* ids) noexcept nogil:
    """Loosen the bounds by the centres' drift, and list the rows that are then in doubt."""
    cdef int64_t row, i, count = 0, groups = search.groups
    cdef uint64_t every = all_groups(search)
    cdef const int32_t* labels = search.task.labels
    cdef const float* drift = search.drift
    cdef const float* group_drift = search.group_drift
    cdef const float* gaps = search.gaps
    cdef float* uppers = search.upper
    cdef float* lower
    cdef float upper
    if search.task.fresh:
        for row in range(span.start, span.stop):
            ids[row - span.start] = row
        if uppers:
            for i in range(span.start * groups, span.stop * groups):
                search.lower[i] = 0
        return span.stop - span.start
    for row in range(span.start, span.stop, 16):
        lower = search.lower + row * groups
        for i in range(16 * groups):
            lower[i] = (lower[i] - group_drift[i]) * DOWN
    lower = search.lower
    for row in range(span.start, span.stop):
        uppers[row] = upper = (uppers[row] + drift[labels[row]]) * UP
        ids[count] = row
        count += every & _doubts(
            lower + row * groups, gaps + labels[row] * groups, upper, groups
        ) != 0
    return count


cdef inline double _challenge(
    const Assignment* task, const double* x, int32_t center, Best* best
) noexcept nogil:
    """Make `center` the best if it is nearer, and return its squared distance."""
    cdef const double* c = task.centers + center * task.stride
    cdef double distance = lane_distance(x, c, task.stride), ours, theirs
    cdef int64_t d = task.source.d
    # Two orders of summing d squares differ by less than this.
    cdef double doubt = distance * (d + 8) * 4.5e-16 + 1e-300
    if distance + doubt < best.distance:
        best[0] = Best(center, distance)
    elif distance - doubt <= best.distance:
        ours = squared_distance(x, c, d)
        theirs = squared_distance(x, task.centers + best.center * task.stride, d)
        if ours < theirs or (ours == theirs and center < best.center):
            best[0] = Best(center, distance)
    return distance


cdef inline void _settle_blind(
    const Search* search, Span* span, int64_t row, const double* x
) noexcept nogil:
    """For a row that floats cannot hold."""
    cdef Best best = Best(0, INFINITY)
    cdef int64_t i
    for i in range(search.task.k):
        _challenge(search.task, x, <int32_t>i, &best)
    if best.distance == INFINITY:
        atomic_set(&search.task.failed, 1)
    relabel(search.task, span, row, best.center)
    if search.upper:
        search.upper[row] = INFINITY
        for i in range(search.groups):
            search.lower[row * search.groups + i] = 0


cdef inline void _settle(
    const Search* search, Desk* desk, Span* span, int64_t s, float ceiling
) noexcept nogil:
    """Measure in doubles every centre whose score is not above `ceiling`."""
    cdef const Slot* slot = &desk.slots[s]
    cdef Assignment* task = search.task
    cdef double* x = desk.tile + tile_rows(search) * task.stride
    cdef Best best = Best(0, INFINITY)
    cdef uint64_t left = slot.groups
    cdef float scores[32]
    cdef float score, least, runner_up, others = 0
    cdef double to_frame = search.scale * search.scale * DOWN
    cdef int64_t g, place, start, stop, i
    cdef const int32_t* keys
    cdef int32_t leader = 0
    load_tile(task.source, Tile(&slot.row, 1, 0, search.zeros, x, task.stride, 1))
    while left:
        g = lowest_bit(left)
        left &= left - 1
        keys = desk.keys + 2 * (s * search.groups + g)
        if key_floor(search, keys[0]) > ceiling:
            continue
        start = g * search.group_size
        stop = start + members_of(search, g)
        least = runner_up = VAST
        if key_floor(search, keys[1]) > ceiling:
            least = key_floor(search, keys[1])
            start += keys[0] & search.index_mask
            stop, scores[0] = start + 1, 0
        for place in range(start, stop):
            i = (place - start) % (2 * FLOAT_WIDTH)
            if i == 0 and stop - start > 1:
                score_row(search, place, desk.rows + s * task.stride, slot.norm, scores)
            score = scores[i] if stop - start > 1 else 0
            if score <= ceiling:
                score = <float>(_challenge(task, x, search.member[place], &best) * to_frame) - TINY
            runner_up = min(runner_up, max(least, score))
            if score < least:
                least, leader = score, search.member[place]
        if start <= search.place_of[best.center] < stop:
            others = runner_up if leader == best.center else least
        if search.upper:
            search.lower[slot.row * search.groups + g] = root_below(max(least, 0))
    relabel(task, span, slot.row, best.center)
    if search.upper:
        g = search.place_of[best.center] // search.group_size
        search.upper[slot.row] = root_above(search, best.distance)
        search.lower[slot.row * search.groups + g] = root_below(max(others, 0))


cdef inline void _estimate(const Search* search, Desk* desk, int64_t g) noexcept nogil:
    """Rank one group for all the slots that need it."""
    cdef const uint16_t* listed = desk.lists + g * search.batch
    cdef int64_t start, s, groups = search.groups, stride = search.task.stride
    cdef int i, count
    cdef float roots[SHEET]
    cdef float* lower = search.lower
    cdef Sheet sheet
    cdef Slot* slot
    for start in range(0, desk.listed[g], 16):
        count = <int>min(<int64_t>SHEET, desk.listed[g] - start)
        for i in range(SHEET):
            s = listed[start + min(i, count - 1)]
            sheet.rows[i], sheet.norms[i] = desk.rows + s * stride, desk.slots[s].norm
        rank_sheet(search, g, &sheet, count)
        for i in range(SHEET):
            roots[i] = root_below(key_floor(search, sheet.first[i]))
        for i in range(count):
            s = listed[start + i]
            slot = &desk.slots[s]
            desk.keys[2 * (s * groups + g)] = sheet.first[i]
            desk.keys[2 * (s * groups + g) + 1] = sheet.second[i]
            slot.runner_up = min(slot.runner_up, max(sheet.first[i], <int32_t>(slot.best >> 32)))
            slot.best = min(slot.best, sheet.first[i] * (<int64_t>1 << 32) + g)
            if lower:
                lower[slot.row * groups + g] = roots[i]
    desk.listed[g] = 0


cdef inline void _decide(const Search* search, Desk* desk, Span* span) noexcept nogil:
    """Label the rows in the slots, and empty them."""
    cdef int64_t g, s, place
    cdef int32_t key, second
    cdef float ceiling
    cdef const Slot* slot
    for g in range(search.groups):
        _estimate(search, desk, g)
    for s in range(desk.used):
        slot = &desk.slots[s]
        key, g = <int32_t>(slot.best >> 32), slot.best & 63
        place = g * search.group_size + (key & search.index_mask)
        second = desk.keys[2 * (s * search.groups + g) + 1]
        ceiling = key_ceiling(search, key, slot.norm + search.norms[place])
        if key_floor(search, min(second, slot.runner_up)) <= ceiling:
            _settle(search, desk, span, s, ceiling)
            continue
        relabel(search.task, span, slot.row, search.member[place])
        if search.upper:
            search.upper[slot.row] = sqrtf(ceiling) * UP
            search.lower[slot.row * search.groups + g] = root_below(key_floor(search, second))
    desk.used = 0


cdef inline void _admit(
    const Search* search, Desk* desk, Span* span, int64_t row, const double* x
) noexcept nogil:
    """Give a slot to a row, unless its true distance to its own centre ends the doubt."""
    cdef Assignment* task = search.task
    cdef uint64_t groups = all_groups(search)
    cdef int64_t g, label
    cdef float norm
    if task.source.scale and task.source.scale[row] == 0:
        relabel(task, span, row, 0)
        if search.upper:
            search.upper[row] = 0
        return
    if search.upper and search.groups > 1:
        label = task.labels[row]
        search.upper[row] = root_above(
            search, lane_distance(x, task.centers + label * task.stride, task.stride)
        )
        groups &= _doubts(
            search.lower + row * search.groups, search.gaps + label * search.groups,
            search.upper[row], search.groups,
        )
        if not groups:
            return
        groups |= <uint64_t>1 << (search.place_of[label] // <int32_t>search.group_size)
    norm = frame_row(search, x, desk.rows + desk.used * task.stride)
    if search.blind or not norm < VAST:
        _settle_blind(search, span, row, x)
        return
    desk.slots[desk.used] = Slot(row, groups, INT64_MAX, INT32_MAX, norm)
    while groups:
        g = lowest_bit(groups)
        groups &= groups - 1
        desk.lists[g * search.batch + desk.listed[g]] = <uint16_t>desk.used
        desk.listed[g] += 1
    desk.used += 1


cdef inline void assign_span(
    const Search* search, Span* shared, Crew* crew, int worker
) noexcept nogil:
    cdef Span span = Span(shared.start, shared.stop, 0)
    cdef int64_t stride = search.task.stride, done = 0, count, step, i
    cdef Desk desk
    lay_desk(search, worker, &desk)
    desk.used = 0
    for i in range(search.groups):
        desk.listed[i] = 0
    count = _scan(search, &span, desk.ids)
    while done < count:
        step = min(tile_rows(search), count - done, search.batch - desk.used)
        load_tile(search.task.source, Tile(
            desk.ids + done, step, count - done - step, search.zeros, desk.tile, stride, 1
        ))
        for i in range(step):
            _admit(search, &desk, &span, desk.ids[done + i], desk.tile + i * stride)
        done += step
        if desk.used == search.batch or done == count:
            _decide(search, &desk, &span)
            if interrupted(crew, worker, search.batch * stride * (1 + search.task.k // 16)):
                break
    shared.moved = span.moved
