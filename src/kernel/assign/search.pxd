# Setting up a Search, and bringing it up to date with the centres before each assignment.

from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc
from libc.string cimport memcmp, memcpy, memset

from common.lanes cimport key_floor, lane_distance
from common.matrix cimport F64, Source, aligned, carve, padded
from common.team cimport Crew, interrupted, run
from kernel.assign.estimate cimport members_of, root_below
from kernel.assign.groups cimport find_origin, form_groups
from kernel.assign.packings cimport best_packing, set_packing
from kernel.assign.quantize cimport ROW_BLOCK, VAST, place_center
from kernel.assign.recheck cimport root_above
from kernel.assign.scratch cimport (
    DIRECT_CENTERS, DIRECT_COLUMNS, SPAN_ROWS, Scratch, lay_out_scratch, scratch_of, scratch_size,
)
from kernel.assign.types cimport BATCH_ROWS, SPARE, Assignment, Listed, Search, Span
from kernel.assign.yinyang cimport assign_span


cdef struct Pass:
    Search* search
    Crew* crew


cdef inline int64_t _lay_out(Search* s, char* base, bint bounded, int workers) noexcept nogil:
    """Point the arrays into `base`, and return the bytes that they take."""
    cdef Assignment* task = s.task
    cdef int64_t used = 0, k = task.k, places = padded(k, 16) + 32
    s.scratch = <char*>carve(base, &used, workers * scratch_size(s))
    s.member = <int32_t*>carve(base, &used, 4 * k)
    s.group_of = <int32_t*>carve(base, &used, 4 * k)
    s.origin = <double*>carve(base, &used, 8 * task.stride)
    s.float_origin = <float*>carve(base, &used, 4 * task.stride)
    s.panels = <int32_t*>carve(base, &used, 4 * places * task.source.d)
    s.lengths = <float*>carve(base, &used, 4 * k)
    s.residues = <float*>carve(base, &used, 4 * k)
    s.norms = <float*>carve(base, &used, 4 * places)
    s.steps = <float*>carve(base, &used, 4 * places)
    s.offsets = <int32_t*>carve(base, &used, 4 * places)
    task.spans = <Span*>carve(base, &used, task.n_spans * sizeof(Span))
    if bounded:
        s.packed = <double*>carve(base, &used, 8 * k * task.stride)
        s.drift = <float*>carve(base, &used, 4 * (k + SPARE))
        s.group_drift = <float*>carve(base, &used, 4 * 16 * s.groups)
        s.gaps = <float*>carve(base, &used, 4 * (k * s.groups + SPARE))
    return used


cdef inline bint open_search(
    Search* search, Assignment* task, int64_t groups, int workers
) noexcept nogil:
    """Start from zeros, but for `upper` and `lower` if there is to be more than one pass.

    Those need room for the rows, rounded up to 16, and `groups`. Free `memory` in the end. A
    `packing` that is already set is the most that will be used.
    """
    cdef int64_t i, n = task.source.n, d = task.source.d
    cdef int64_t span = min(<int64_t>SPAN_ROWS, padded(n // 32 + 1, 128))
    search.task = task
    search.group_size = padded((task.k + groups - 1) // groups, 32)
    search.groups = (task.k + search.group_size - 1) // search.group_size
    search.index_mask = 15
    while search.index_mask < search.group_size - 1:
        search.index_mask = 2 * search.index_mask + 1
    search.direct = search.groups == 1 and d < DIRECT_COLUMNS and task.k <= DIRECT_CENTERS
    set_packing(search, min(best_packing(task.k, d), search.packing if search.packing else 4))
    # Enough rows to keep each group's product full, but no more than the second-level cache holds.
    search.batch = min(<int64_t>BATCH_ROWS, 64 * search.groups, 4096 // search.pitch * 16 + 16)
    if search.groups == 1:  # Every row meets every centre, so the first-level cache is better.
        search.batch = min(64, 256 // search.pitch * 16 + 16)
    task.n_spans = (n + span - 1) // span
    search.memory = <char*>calloc(_lay_out(search, NULL, search.upper != NULL, workers) + 64, 1)
    if not search.memory:
        return False
    _lay_out(search, <char*>aligned(search.memory), search.upper != NULL, workers)
    for i in range(workers):
        lay_out_scratch(search, scratch_of(search, <int>i))
    for i in range(task.n_spans):
        task.spans[i] = Span(i * span, min(n, (i + 1) * span), 0)
    for i in range(task.k, padded(task.k, 16) + 32):
        search.norms[i] = 1024 * VAST  # An unused place loses to every centre.
    return find_origin(search) and form_groups(search)


cdef inline void _choose_scale(Search* search) noexcept nogil:
    """Bring the farthest centre to about 2^20, which leaves floats room on both sides."""
    cdef const Assignment* task = search.task
    cdef double farthest = 0
    cdef int64_t c
    cdef int exponent = 0
    for c in range(task.k):
        farthest = max(
            farthest, lane_distance(task.centers + c * task.stride, search.origin, task.stride)
        )
    frexp(farthest, &exponent)
    search.scale = ldexp(1, max(-400, min(400, 20 - exponent // 2)))


cdef inline void _pack_centers(
    const Search* search, Scratch* scratch, const int64_t* places, int64_t count
) noexcept nogil:
    """Put up to ROW_BLOCK centres in the first slots."""
    cdef const Assignment* task = search.task
    cdef Source centers = Source(
        <const char*>task.centers, F64, task.k, task.source.d, 8 * task.stride, 8, NULL, NULL, NULL,
        NULL)
    cdef int64_t ids[ROW_BLOCK]
    cdef int64_t i
    for i in range(count):
        ids[i] = search.member[places[i]]
    search.pack(search, Listed(&centers, &ids[0], count, 0), scratch.tile, &scratch.batch, 0)


cdef inline bint _note_drift(Search* search, int64_t c) noexcept nogil:
    """Return whether a centre's panel is out of date."""
    cdef int64_t stride = search.task.stride
    cdef const double* center = search.task.centers + c * stride
    cdef double* before = search.packed + c * stride
    search.drift[c] = 0
    if not search.repack and memcmp(center, before, 8 * stride) == 0:
        return False
    search.drift[c] = root_above(search, lane_distance(center, before, stride))
    memcpy(before, center, 8 * stride)
    return True


cdef inline void _pack_group(void* context, int64_t g, int worker) noexcept nogil:
    cdef Search* search = (<Pass*>context).search
    cdef Scratch* scratch = scratch_of(search, worker)
    cdef int64_t place, i, count = 0, start = g * search.group_size
    cdef int64_t stop = start + members_of(search, g)
    cdef int64_t places[ROW_BLOCK]
    cdef float most = 0
    for place in range(start, stop):
        places[count] = place
        count += not search.upper or _note_drift(search, search.member[place])
        if search.upper:
            most = max(most, search.drift[search.member[place]])
        if count == ROW_BLOCK or (count and place == stop - 1):
            _pack_centers(search, scratch, &places[0], count)
            for i in range(count):
                place_center(search, places[i], &scratch.batch, <int>i)
            count = 0
    if search.upper:
        for i in range(16):
            search.group_drift[i * search.groups + g] = most


cdef inline void _measure_gaps(void* context, int64_t item, int worker) noexcept nogil:
    """The gaps of the centres at ROW_BLOCK neighbouring places."""
    cdef Search* search = (<Pass*>context).search
    cdef Scratch* scratch = scratch_of(search, worker)
    cdef int64_t g, i, count = min(<int64_t>ROW_BLOCK, search.task.k - item * ROW_BLOCK)
    cdef int64_t places[ROW_BLOCK]
    cdef int32_t key, mask = search.index_mask
    for i in range(ROW_BLOCK):
        places[i] = item * ROW_BLOCK + i
    _pack_centers(search, scratch, &places[0], count)
    for g in range(search.groups):
        search.rank(
            search, g, &scratch.batch, &scratch.every[0], count, scratch.firsts, scratch.seconds)
        for i in range(count):
            key = scratch.firsts[i]
            if g * search.group_size + (key & mask) == places[i]:
                key = scratch.seconds[i]
            search.gaps[search.member[places[i]] * search.groups + g] = root_below(
                key_floor(key, mask)
            )
    interrupted((<Pass*>context).crew, worker, search.task.k * search.words)


cdef inline void _assign(void* context, int64_t item, int worker) noexcept nogil:
    cdef Pass* work = <Pass*>context
    assign_span(work.search, &work.search.task.spans[item], work.crew, worker)


cdef inline void _pack(Pass* work) noexcept nogil:
    cdef Search* search = work.search
    cdef int64_t place, k = search.task.k
    if search.task.fresh:
        _choose_scale(search)
        search.repack = True
    if search.repack and k % 16:  # The unused lanes of the last panels.
        memset(search.panels + k // 16 * 16 * search.words, 0, 4 * 16 * search.words)
    run(work.crew, _pack_group, work, search.groups)
    search.floats_overflow, search.repack = search.slack >= 1, False
    search.length = search.residue = 0
    for place in range(k):
        search.floats_overflow |= not search.norms[place] < VAST
        search.length = max(search.length, search.lengths[place])
        search.residue = max(search.residue, search.residues[place])


cdef inline void search_rows(Search* search, Crew* crew) noexcept nogil:
    """Give every row the label of its nearest centre. This may set `fresh`.

    Integers give way to a finer packing once their near-ties cost more than they save.
    """
    cdef Pass work = Pass(search, crew)
    cdef Assignment* task = search.task
    task.fresh |= search.floats_overflow
    while True:
        _pack(&work)
        if search.floats_overflow and not task.fresh:  # The centres have left the frame.
            task.fresh = True
            continue
        if search.upper and search.floats_overflow:
            memset(search.gaps, 0, 4 * task.k * search.groups)
        elif search.upper and task.source.n >= 4 * task.k:
            run(crew, _measure_gaps, &work, (task.k + ROW_BLOCK - 1) // ROW_BLOCK)
        search.excess = search.abandoned = 0
        run(crew, _assign, &work, task.n_spans)
        if search.packing > 1 and (search.excess > 0 or search.abandoned):
            set_packing(search, search.packing // 2)
        if not search.abandoned:
            return
