# Settling in doubles the rows whose estimates are too close to call.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t

from kernel.desk cimport Desk, Slot
from kernel.lanes cimport lane_distance
from kernel.literal cimport squared_distance
from kernel.nearest_types cimport Assignment, Search, relabel
from kernel.panels cimport key_floor, members_of, root_below, score_row
from kernel.platform cimport atomic_set, lowest_bit
from kernel.simd cimport FLOAT_WIDTH
from kernel.tiles cimport Tile, load_tile
from kernel.words cimport DOWN, TINY, UP, VAST


cdef struct Best:
    int32_t center
    double distance


cdef inline float root_above(const Search* search, double square) noexcept nogil:
    """More than a distance in the frame, given its square outside the frame."""
    return sqrtf(<float>(square * search.scale * search.scale) + TINY) * UP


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


cdef inline void settle_blind(const Search* search, Desk* desk, int64_t row) noexcept nogil:
    """Measure every centre, for a row that floats cannot hold."""
    cdef Assignment* task = search.task
    cdef Best best = Best(0, INFINITY)
    cdef int64_t i
    load_tile(task.source, Tile(&row, 1, 0, search.zeros, desk.exact, task.stride, 1))
    for i in range(task.k):
        _challenge(task, desk.exact, <int32_t>i, &best)
    if best.distance == INFINITY:
        atomic_set(&task.failed, 1)
    relabel(task, &desk.span, row, best.center)
    if search.upper:
        search.upper[row] = INFINITY
        for i in range(search.groups):
            search.lower[row * search.groups + i] = 0


cdef inline void settle(const Search* search, Desk* desk, int64_t s, int packing) noexcept nogil:
    """Measure every centre whose score is not above the slot's ceiling."""
    cdef const Slot* slot = &desk.slots[s]
    cdef Assignment* task = search.task
    cdef const int32_t* keys = desk.keys + 2 * s * search.groups
    cdef float* lower = search.lower + slot.row * search.groups
    cdef Best best = Best(0, INFINITY)
    cdef uint64_t left = slot.groups
    cdef float scores[32]
    cdef float score, least, runner_up, others = 0, ceiling = desk.ceilings[s]
    cdef double distance, to_frame = search.scale * search.scale * DOWN
    cdef int64_t g, place, start, stop, i, cost = 24 + 4096 // task.stride
    cdef int32_t leader = 0, mask = search.index_mask
    load_tile(task.source, Tile(&slot.row, 1, 0, search.zeros, desk.exact, task.stride, 1))
    while left:
        g = lowest_bit(left)
        left &= left - 1
        if key_floor(keys[2 * g], mask) > ceiling:
            continue
        start = g * search.group_size
        stop = start + members_of(search, g)
        least = runner_up = VAST
        if key_floor(keys[2 * g + 1], mask) > ceiling:  # Only one member is in question.
            least = key_floor(keys[2 * g + 1], mask)
            start += keys[2 * g] & mask
            stop = start + 1
        for place in range(start, stop):
            i = (place - start) % (2 * FLOAT_WIDTH)
            if i == 0 and stop - start > 1:
                score_row(search, place, desk.rows + s * search.pitch, packing, scores)
                cost += 128 // packing
            score = scores[i] if stop - start > 1 else 0
            if score <= ceiling:
                distance = _challenge(task, desk.exact, search.member[place], &best)
                score = <float>(distance * to_frame) - TINY
                ceiling = min(ceiling, (score + 2 * TINY) * UP * UP)
                cost += 12
            runner_up = min(runner_up, max(least, score))
            if score < least:
                least, leader = score, search.member[place]
        if search.group_of[best.center] == g:
            others = runner_up if leader == best.center else least
        if search.upper:
            lower[g] = root_below(max(least, <float>0))
    relabel(task, &desk.span, slot.row, best.center)
    if search.upper:
        search.upper[slot.row] = root_above(search, best.distance)
        lower[search.group_of[best.center]] = root_below(max(others, <float>0))
    desk.excess += cost * packing
