# Settling in doubles the rows whose estimates are too close to call.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memcpy

from common.distance cimport squared_distance
from common.lanes cimport as_float, float_bits_above, key_floor, lane_distance
from common.matrix cimport scale_of
from common.platform cimport atomic_set, lowest_bit
from common.read_rows cimport Tile, load_tile
from common.simd cimport FLOAT_WIDTH, load_float, splat_float
from kernel.assign.estimate cimport members_of, root_below
from kernel.assign.quantize cimport DOWN, TINY, UP, VAST
from kernel.assign.scratch cimport Scratch
from kernel.assign.types cimport Assignment, Search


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


cdef inline int32_t measure_all(const Search* search, Scratch* scratch, int64_t row) noexcept nogil:
    """The label from measuring every centre, for a row that floats cannot hold."""
    cdef Assignment* task = search.task
    cdef Best best = Best(0, INFINITY)
    cdef int64_t i
    load_tile(task.source, Tile(&row, 1, 0, NULL, scratch.exact, task.stride, 1))
    for i in range(task.k):
        _challenge(task, scratch.exact, <int32_t>i, &best)
    if best.distance == INFINITY:
        atomic_set(&task.failed, 1)
    if search.upper:
        search.upper[row] = INFINITY
        for i in range(search.groups):
            search.lower[row * search.groups + i] = 0
    return 0 if scale_of(task.source, row) == 0 else best.center


cdef inline unsigned _contenders(
    const Search* search, Scratch* scratch, int64_t s, int64_t place, int64_t count, float ceiling,
    float* rest,
) noexcept nogil:
    """Those of up to 2 * FLOAT_WIDTH places whose scores are not above `ceiling`, as bits.

    `rest` falls to the least of the other scores.
    """
    cdef float scores[32]
    cdef int32_t keys[32]
    cdef int32_t least = INT32_MAX, limit = 0
    cdef unsigned above = 0
    cdef int i
    search.score(search, place, &scratch.batch, <uint16_t>s, &scores[0])
    for i in range(2):
        above |= float_bits_above(
            load_float(&scores[i * FLOAT_WIDTH]), splat_float(ceiling)
        ) << i * FLOAT_WIDTH
    memcpy(&keys[0], &scores[0], 8 * FLOAT_WIDTH)
    memcpy(&limit, &ceiling, 4)
    for i in range(2 * FLOAT_WIDTH):
        least = min(least, keys[i] if (keys[i] > limit) & (i < <int>count) else 0x7F000000)
    rest[0] = min(rest[0], as_float(least))
    scratch.excess += 128
    return ~above & <unsigned>((<uint64_t>1 << count) - 1)


cdef inline int32_t recheck(
    const Search* search, Scratch* scratch, int64_t s, int64_t row
) noexcept nogil:
    """The label from measuring every centre whose score is not above the slot's ceiling."""
    cdef Assignment* task = search.task
    cdef float* lower = search.lower + row * search.groups if search.upper else NULL
    cdef Best best = Best(0, INFINITY)
    cdef uint64_t left = scratch.groups[s], close = 0
    cdef float score, rest, least, runner_up, others = 0, ceiling = scratch.ceiling[s]
    cdef double distance, to_frame = search.scale * search.scale * DOWN
    cdef int64_t g, place, stop, count, at
    cdef int32_t center, leader = 0, mask = search.index_mask
    cdef unsigned contenders
    load_tile(task.source, Tile(&row, 1, 0, NULL, scratch.exact, task.stride, 1))
    for g in range(search.groups):
        close |= <uint64_t>(key_floor(scratch.firsts[g * search.batch + s], mask) <= ceiling) << g
    left &= close
    while left:
        g = lowest_bit(left)
        left &= left - 1
        at, place, least, runner_up = g * search.batch + s, g * search.group_size, VAST, VAST
        stop, rest = place + members_of(search, g), key_floor(scratch.seconds[at], mask)
        if rest > ceiling:  # Only one member is in question.
            place += scratch.firsts[at] & mask
            stop = place + 1
        else:
            rest = VAST
        while place < stop:
            count, contenders = min(stop - place, <int64_t>(2 * FLOAT_WIDTH)), 1
            if count > 1:
                contenders = _contenders(search, scratch, s, place, count, ceiling, &rest)
            while contenders:
                center = search.member[place + lowest_bit(contenders)]
                contenders &= contenders - 1
                distance = _challenge(task, scratch.exact, center, &best)
                score = <float>(distance * to_frame) - TINY
                leader = center if score < least else leader
                least, runner_up = min(least, score), min(runner_up, max(least, score))
                scratch.excess += 12 * search.packing
            place += count
        if search.group_of[best.center] == g:
            others = min(rest, runner_up if leader == best.center else least)
        if search.upper:
            lower[g] = root_below(max(min(rest, least), <float>0))
    if search.upper:
        search.upper[row] = root_above(search, best.distance)
        lower[search.group_of[best.center]] = root_below(max(others, <float>0))
    scratch.excess += (24 + 4096 // task.stride) * search.packing
    return best.center
