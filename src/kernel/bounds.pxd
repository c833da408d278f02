# One assignment of rows of any width, skipping what bounds rule out.
#
# As in Yinyang k-means (Ding et al., 2015), centres are grouped, and a row keeps an upper bound on
# the distance to its own centre and a lower bound for each group. A group is also ruled out when
# its gap from the row's centre is over twice the upper bound. Rows in doubt go in batches through
# panels.pxd: first for their own group, which tightens the upper bound, then for the groups that
# remain. All bounds are in the search's frame, and rounded outwards.

from libc.math cimport sqrtf
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint16_t, uint64_t

from engine.team cimport Crew, interrupted
from kernel.desk cimport SPAN_ROWS, Desk, Slot, lay_desk
from kernel.lanes cimport float_bits_above
from kernel.nearest_types cimport Assignment, Search, Span, relabel
from kernel.panels cimport SHEET, Sheet, key_ceiling, key_floor, members_of, rank_sheet, root_below
from kernel.platform cimport atomic_add, atomic_get, atomic_set, lowest_bit
from kernel.settle cimport settle, settle_blind
from kernel.simd cimport FLOAT_WIDTH, load_float, splat_float
from kernel.tiles cimport Tile, load_tile
from kernel.words cimport DOWN, UP, VAST, header_of, pack_row


cdef inline uint64_t _all_groups(const Search* search) noexcept nogil:
    return ~(<uint64_t>0) >> (64 - search.groups)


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
    cdef int64_t i, j, count = 0, groups = search.groups, size = span.stop - span.start
    cdef uint64_t every = _all_groups(search)
    cdef const int32_t* labels = search.task.labels + span.start
    cdef const float* drift = search.drift
    cdef const float* group_drift = search.group_drift
    cdef const float* gaps = search.gaps
    cdef float* upper = search.upper + span.start
    cdef float* lower = search.lower + span.start * groups
    cdef int32_t doubted[SPAN_ROWS]
    if search.task.fresh:
        for i in range(size):
            ids[i] = span.start + i
        for i in range(size * groups if search.upper else 0):
            lower[i] = 0
        return size
    for i in range(0, size, 16):
        for j in range(16 * groups):
            lower[i * groups + j] = (lower[i * groups + j] - group_drift[j]) * DOWN
    for i in range(size):
        upper[i] = (upper[i] + drift[labels[i]]) * UP
    if groups == 1:
        for i in range(size):
            doubted[i] = (lower[i] <= upper[i]) & (gaps[labels[i]] <= 2 * upper[i])
    else:
        for i in range(size):
            doubted[i] = every & _doubts(
                lower + i * groups, gaps + labels[i] * groups, upper[i], groups
            ) != 0
    j = span.start
    for i in range(size):
        ids[count] = j + i
        count += doubted[i]
    return count


cdef inline void _enlist(const Search* search, Desk* desk, int64_t s, int64_t g) noexcept nogil:
    desk.lists[g * search.batch + desk.listed[g]] = <uint16_t>s
    desk.listed[g] += 1


cdef inline void _estimate_group(
    const Search* search, Desk* desk, int64_t g, const uint16_t* listed, int64_t size, int packing
) noexcept nogil:
    cdef int64_t start, s, groups = search.groups, pitch = search.pitch
    cdef int32_t mask = search.index_mask
    cdef int32_t* keys = desk.keys + 2 * g
    cdef int i, count
    cdef float roots[SHEET]
    cdef float* lower = search.lower + g if search.upper and groups > 1 else NULL
    cdef Sheet sheet
    cdef Slot* slot
    for start in range(0, size, 16):
        count = <int>min(<int64_t>SHEET, size - start)
        for i in range(SHEET):
            sheet.rows[i] = desk.rows + listed[start + min(i, count - 1)] * pitch
        rank_sheet(search, g, &sheet, count, packing)
        for i in range(SHEET):
            roots[i] = root_below(key_floor(sheet.first[i], mask))
        for i in range(count):
            s = listed[start + i]
            slot = &desk.slots[s]
            keys[2 * s * groups], keys[2 * s * groups + 1] = sheet.first[i], sheet.second[i]
            slot.runner_up = min(slot.runner_up, max(sheet.first[i], <int32_t>(slot.best >> 32)))
            slot.best = min(slot.best, sheet.first[i] * (<int64_t>1 << 32) + g)
            if lower:
                lower[slot.row * groups] = roots[i]
    desk.excess -= size * members_of(search, g)


cdef inline void _estimate(const Search* search, Desk* desk, int packing) noexcept nogil:
    """Rank the listed groups, and set each slot's place and ceiling."""
    cdef int64_t g, s, listed
    cdef int32_t key
    cdef Slot* slot
    for g in range(search.groups):
        listed = g if search.upper else 0  # Without bounds, one list serves every group.
        _estimate_group(
            search, desk, g, desk.lists + listed * search.batch, desk.listed[listed], packing
        )
    for g in range(search.groups):
        desk.listed[g] = 0
    for s in range(desk.used):
        slot = &desk.slots[s]
        key = <int32_t>(slot.best >> 32)
        slot.place = <int32_t>((slot.best & 63) * search.group_size + (key & search.index_mask))
        desk.ceilings[s] = key_ceiling(
            search, key, header_of(search, desk.rows + s * search.pitch), slot.place, packing
        )
    for s in range(desk.used):
        desk.ceilings[search.batch + s] = sqrtf(desk.ceilings[s]) * UP


cdef inline void _widen(const Search* search, Desk* desk) noexcept nogil:
    """List the groups that are still in doubt, now that the slots know their own."""
    cdef int64_t s, groups = search.groups
    cdef uint64_t more
    cdef Slot* slot
    for s in range(desk.used):
        slot = &desk.slots[s]
        slot.groups |= _all_groups(search) & _doubts(
            search.lower + slot.row * groups, search.gaps + search.member[slot.place] * groups,
            desk.ceilings[search.batch + s], groups,
        )
    for s in range(desk.used):
        more = desk.slots[s].groups & ~(<uint64_t>1 << (desk.slots[s].best & 63))
        while more:
            _enlist(search, desk, s, lowest_bit(more))
            more &= more - 1


cdef inline void _decide(const Search* search, Desk* desk, int packing) noexcept nogil:
    """Label the rows in the slots, and empty them."""
    cdef int64_t g, s, turn, groups = search.groups
    cdef int32_t second, mask = search.index_mask
    cdef const Slot* slot
    for turn in range(2 if search.upper and groups > 1 else 1):
        if turn:
            _widen(search, desk)
        _estimate(search, desk, packing)
    for s in range(desk.used):
        slot = &desk.slots[s]
        g = slot.best & 63
        second = desk.keys[2 * (s * groups + g) + 1]
        if key_floor(min(second, slot.runner_up), mask) <= desk.ceilings[s]:
            settle(search, desk, s, packing)
            continue
        relabel(search.task, &desk.span, slot.row, search.member[slot.place])
        if search.upper:
            search.upper[slot.row] = desk.ceilings[search.batch + s]
            search.lower[slot.row * groups + g] = root_below(key_floor(second, mask))
    desk.used = 0


cdef inline void _admit(
    const Search* search, Desk* desk, const int64_t* ids, int64_t count, int packing
) noexcept nogil:
    """Give slots to the rows in the tile."""
    cdef Assignment* task = search.task
    cdef int64_t i, g = 0, row
    cdef uint64_t groups = _all_groups(search)
    cdef int32_t* words
    for i in range(count):
        row, words = ids[i], desk.rows + desk.used * search.pitch
        pack_row(search, desk.tile + i * desk.tile_step, words, packing)
        if task.source.scale and task.source.scale[row] == 0:  # It has no direction.
            relabel(task, &desk.span, row, 0)
            if search.upper:
                search.upper[row] = 0
        elif search.blind or not header_of(search, words).norm < VAST:
            settle_blind(search, desk, row)
        else:
            if search.upper:
                g = search.group_of[task.labels[row]]
                groups = <uint64_t>1 << g
            desk.slots[desk.used] = Slot(row, groups, INT64_MAX, INT32_MAX, 0)
            _enlist(search, desk, desk.used, g)
            desk.used += 1


cdef inline void assign_span(
    Search* search, Span* span, Crew* crew, int worker, int packing
) noexcept nogil:
    cdef int64_t done = 0, count, step, i
    cdef Search local = search[0]  # Stores cannot alias a copy.
    cdef Desk desk
    lay_desk(&local, worker, &desk)
    desk.span, desk.used, desk.excess = Span(span.start, span.stop, 0), 0, 0
    for i in range(local.groups):
        desk.listed[i] = 0
    count = _scan(&local, span, desk.ids)
    while done < count and not atomic_get(&search.abandoned):
        step = min(desk.tile_rows, count - done, local.batch - desk.used)
        load_tile(local.task.source, Tile(
            desk.ids + done, step, count - done - step, local.origin, desk.tile, desk.tile_step, 1
        ))
        _admit(&local, &desk, desk.ids + done, step, packing)
        done += step
        if desk.used == local.batch or done == count:
            _decide(&local, &desk, packing)
            if interrupted(crew, worker, local.batch * local.words * (1 + local.task.k // 16)):
                break
            if packing > 1 and local.task.fresh and desk.excess > (done + 32) * local.task.k:
                atomic_set(&search.abandoned, 1)
    span.moved = desk.span.moved
    atomic_add(&search.excess, desk.excess)
