# One assignment of rows of any width, skipping what bounds rule out.
#
# As in Yinyang k-means (Ding et al., 2015), centres are grouped, and a row keeps an upper bound on
# the distance to its own centre and a lower bound for each group. A group is also ruled out when
# its gap from the row's centre is over twice the upper bound. Rows in doubt go in batches through
# estimate.pxd: first for their own group, which tightens the upper bound, then for the groups that
# remain. All bounds are in the search's frame, and rounded outwards.

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memset

from common.lanes cimport as_float, float_bits_above, key_floor, look_up
from common.platform cimport atomic_add, atomic_get, atomic_set, lowest_bit
from common.simd cimport FLOAT_WIDTH, load_float, splat_float
from common.team cimport Crew, interrupted
from kernel.assign.direct cimport label_directly
from kernel.assign.estimate cimport members_of, root_below
from kernel.assign.quantize cimport DOWN, TINY, UP, VAST
from kernel.assign.recheck cimport measure_all, recheck
from kernel.assign.scratch cimport DIRECT_ROWS, SPAN_ROWS, Scratch, scratch_of
from kernel.assign.types cimport BATCH_ROWS, Assignment, Listed, Search, Span, relabel


cdef inline uint64_t _all_groups(const Search* search) noexcept nogil:
    return ~(<uint64_t>0) >> (64 - search.groups)


cdef inline uint64_t _open_groups(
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
    cdef int64_t i, j, count = 0, groups = search.groups, size = span.stop - span.start
    cdef uint64_t every = _all_groups(search)
    cdef const int32_t* labels = search.task.labels + span.start
    cdef const float* group_drift = search.group_drift
    cdef const float* gaps = search.gaps
    cdef float* upper = search.upper + span.start if search.upper else NULL
    cdef float* lower = search.lower + span.start * groups if upper else NULL
    cdef int32_t doubted[SPAN_ROWS]
    cdef float looked_up[SPAN_ROWS]
    if search.task.fresh:
        for i in range(size):
            ids[i] = span.start + i
        if search.upper:
            for i in range(size * groups):
                lower[i] = 0
        return size
    for i in range(0, size, 16):
        for j in range(16 * groups):
            lower[i * groups + j] = (lower[i * groups + j] - group_drift[j]) * DOWN
    look_up(search.drift, search.task.k, labels, size, &looked_up[0])
    for i in range(size):
        upper[i] = (upper[i] + looked_up[i]) * UP
    if groups == 1:
        look_up(gaps, search.task.k, labels, size, &looked_up[0])
        for i in range(size):
            doubted[i] = (lower[i] <= upper[i]) & (looked_up[i] <= 2 * upper[i])
    else:
        for i in range(size):
            doubted[i] = every & _open_groups(
                lower + i * groups, gaps + labels[i] * groups, upper[i], groups
            ) != 0
    j = span.start
    for i in range(size):
        ids[count] = j + i
        count += doubted[i]
    return count


cdef inline void _enlist(
    const Search* search, Scratch* scratch, int64_t s, int64_t g
) noexcept nogil:
    scratch.lists[g * search.batch + scratch.listed[g]] = <uint16_t>s
    scratch.listed[g] += 1


cdef inline void _merge(
    Scratch* scratch, int64_t s, int32_t g, int32_t first, int32_t second
) noexcept nogil:
    cdef int32_t best = scratch.best[s], wins = -<int32_t>(first < best)
    scratch.runner_up[s] = min(min(scratch.runner_up[s], second), max(first, best))
    scratch.group[s] ^= (scratch.group[s] ^ g) & wins
    scratch.best[s] = min(first, best)


cdef inline void _rank_all(const Search* search, Scratch* scratch, int64_t count) noexcept nogil:
    """Rank every group for every slot."""
    cdef int64_t g, s
    cdef int32_t* firsts
    cdef int32_t* seconds
    for g in range(search.groups):
        firsts, seconds = scratch.firsts + g * search.batch, scratch.seconds + g * search.batch
        search.rank(search, g, &scratch.batch, &scratch.every[0], count, firsts, seconds)
        for s in range(count):
            _merge(scratch, s, <int32_t>g, firsts[s], seconds[s])
    for s in range(count):
        scratch.groups[s] = _all_groups(search)
    scratch.excess -= count * search.task.k


cdef inline void _rank_listed(
    const Search* search, Scratch* scratch, const int64_t* ids
) noexcept nogil:
    """Rank each group for the slots in its list, and empty the lists."""
    cdef int32_t firsts[BATCH_ROWS]
    cdef int32_t seconds[BATCH_ROWS]
    cdef float roots[BATCH_ROWS]
    cdef int64_t g, i, s, count, at
    cdef const uint16_t* listed
    for g in range(search.groups):
        at, count, scratch.listed[g] = g * search.batch, scratch.listed[g], 0
        if count == 0:
            continue
        listed = scratch.lists + at
        search.rank(search, g, &scratch.batch, listed, count, &firsts[0], &seconds[0])
        for i in range((count + 15) & -16):
            roots[i] = root_below(key_floor(firsts[i], search.index_mask))
        for i in range(count):
            s = listed[i]
            scratch.firsts[at + s], scratch.seconds[at + s] = firsts[i], seconds[i]
            search.lower[ids[s] * search.groups + g] = roots[i]
            _merge(scratch, s, <int32_t>g, firsts[i], seconds[i])
        scratch.excess -= count * members_of(search, g)


cdef inline void _read_best(
    const Search* search, Scratch* scratch, int64_t count, float* upper
) noexcept nogil:
    """Set each slot's label and ceiling, and a bound on its distance."""
    cdef float norms[BATCH_ROWS]
    cdef float steps[BATCH_ROWS]
    cdef int32_t places[BATCH_ROWS]
    cdef int64_t s
    cdef int32_t mask = search.index_mask, size = <int32_t>search.group_size
    cdef float error
    for s in range(count):
        places[s] = scratch.group[s] * size + (scratch.best[s] & mask)
    for s in range(count):
        scratch.label[s] = search.member[places[s]]
    look_up(search.norms, search.task.k, &places[0], count, &norms[0])
    look_up(search.steps, search.task.k, &places[0], count, &steps[0])
    for s in range(count):
        error = search.slack * (scratch.batch.norms[s] + norms[s]) + TINY
        if search.packing > 1:
            error -= scratch.batch.steps[s] * steps[s] * scratch.batch.error_bounds[s]
        scratch.ceiling[s] = (as_float(max(scratch.best[s], <int32_t>0) | mask) + 2 * error) * UP
        upper[s] = sqrtf(scratch.ceiling[s]) * UP


cdef inline void _rank_by_bounds(
    const Search* search, Scratch* scratch, const int64_t* ids, int64_t count, float* upper
) noexcept nogil:
    """Rank each slot's own group, and then those that are still in doubt."""
    cdef int64_t s, groups = search.groups
    cdef uint64_t more
    for s in range(count):
        _enlist(search, scratch, s, search.group_of[search.task.labels[ids[s]]])
    _rank_listed(search, scratch, ids)
    _read_best(search, scratch, count, upper)
    for s in range(count):
        scratch.groups[s] = <uint64_t>1 << scratch.group[s] | _all_groups(search) & _open_groups(
            search.lower + ids[s] * groups, search.gaps + scratch.label[s] * groups, upper[s],
            groups,
        )
    for s in range(count):
        more = scratch.groups[s] ^ <uint64_t>1 << scratch.group[s]
        while more:
            _enlist(search, scratch, s, lowest_bit(more))
            more &= more - 1
    _rank_listed(search, scratch, ids)


cdef inline void _decide(
    const Search* search, Scratch* scratch, const int64_t* ids, int64_t count
) noexcept nogil:
    """Label the rows in the slots."""
    cdef Assignment task = search.task[0]
    cdef float upper[BATCH_ROWS]
    cdef float lower[BATCH_ROWS]
    cdef int32_t to_recheck[BATCH_ROWS]
    cdef int32_t seconds[BATCH_ROWS]
    cdef int32_t mask = search.index_mask, any_vast = 0, any_to_recheck = 0
    cdef int64_t s, groups = search.groups
    for s in range(count):
        to_recheck[s] = 2 * (not scratch.batch.norms[s] < VAST)
        any_vast |= to_recheck[s]
        scratch.best[s] = scratch.runner_up[s] = 0x7FFFFFFF
    if any_vast:
        for s in range(count):
            if to_recheck[s]:  # Its estimates will be ignored, but must be numbers.
                memset(scratch.batch.words + s * search.pitch, 0, 4 * search.pitch)
                scratch.batch.norms[s] = scratch.batch.steps[s] = scratch.batch.error_bounds[s] = 0
    if search.upper and groups > 1:
        _rank_by_bounds(search, scratch, ids, count, &upper[0])
        for s in range(count):
            seconds[s] = scratch.seconds[scratch.group[s] * search.batch + s]
    else:
        _rank_all(search, scratch, count)
        for s in range(count):
            seconds[s] = scratch.runner_up[s]
    _read_best(search, scratch, count, &upper[0])
    for s in range(count):
        lower[s] = root_below(key_floor(seconds[s], mask))
        to_recheck[s] |= key_floor(scratch.runner_up[s], mask) <= scratch.ceiling[s]
    if task.source.scale:
        for s in range(count):
            if task.source.scale[ids[s]] == 0:  # It has no direction.
                to_recheck[s] = scratch.label[s] = 0
                upper[s] = 0
    cdef Span span = scratch.span
    if search.upper:
        for s in range(count):
            search.upper[ids[s]] = upper[s]
            search.lower[ids[s] * groups + scratch.group[s]] = lower[s]
    for s in range(count):
        any_to_recheck |= to_recheck[s]
    if any_to_recheck:
        for s in range(count):
            if to_recheck[s] == 1:
                scratch.label[s] = recheck(search, scratch, s, ids[s])
            elif to_recheck[s]:
                scratch.label[s] = measure_all(search, scratch, ids[s])
    for s in range(count):
        relabel(&task, &span, ids[s], scratch.label[s])
    scratch.span = span


cdef inline void assign_span(Search* search, Span* span, Crew* crew, int worker) noexcept nogil:
    cdef int64_t done = 0, count, size, used, step, row
    cdef Search local = search[0]  # Stores cannot alias a copy.
    cdef Scratch* scratch = scratch_of(search, worker)
    cdef Listed rows
    scratch.span, scratch.excess = Span(span.start, span.stop, 0), 0
    if local.one_pass:
        local.upper += worker * SPAN_ROWS - span.start
        local.lower += (worker * SPAN_ROWS - span.start) * local.groups
    count = _scan(&local, span, scratch.ids)
    while done < count and local.direct:
        size = min(<int64_t>DIRECT_ROWS, count - done)
        label_directly(&local, scratch, scratch.ids + done, size, count - done - size)
        interrupted(crew, worker, size * local.words * (1 + local.task.k // 16))
        done += size
    while done < count and not atomic_get(&search.abandoned):
        size, used = min(local.batch, count - done), 0
        while used < size:
            step = min(scratch.tile_rows, size - used)
            rows = Listed(local.task.source, scratch.ids + done + used, step, 0)
            rows.ahead = count - done - used - step
            search.pack(search, rows, scratch.tile, &scratch.batch, used)
            used += step
        if local.floats_overflow:
            for used in range(done, done + size):
                row = scratch.ids[used]
                relabel(local.task, &scratch.span, row, measure_all(&local, scratch, row))
        else:
            _decide(&local, scratch, scratch.ids + done, size)
        done += size
        if interrupted(crew, worker, size * local.words * (1 + local.task.k // 16)):
            break
        if local.packing > 1 and local.task.fresh and scratch.excess > (done + 32) * local.task.k:
            atomic_set(&search.abandoned, 1)
    span.moved = scratch.span.moved
    atomic_add(&search.excess, scratch.excess)
