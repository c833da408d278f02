# Setting up a Search, and bringing it up to date with the centres before each assignment.

from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, malloc, qsort
from libc.string cimport memcmp, memcpy, memset

from engine.team cimport Crew, run
from kernel.bounds cimport assign_span
from kernel.desk cimport BATCH_ROWS, SPAN_ROWS, Desk, lay_desk
from kernel.lanes cimport best_packing, lane_distance
from kernel.nearest_types cimport MOST_GROUPS, SPARE, Assignment, Scales, Search, Span
from kernel.panels cimport SHEET, Sheet, key_floor, members_of, rank_sheet, root_below
from kernel.settle cimport root_above
from kernel.simd cimport FLOAT_WIDTH, WIDTH, dot
from kernel.source cimport padded
from kernel.tiles cimport Tile, load_tile
from kernel.words cimport (
    HEADER_WORDS, VAST, WIDEST_PACKED, center_from_origin, pack_center, pack_row,
)


cdef struct Ranked:
    double along
    int32_t center

cdef struct Pass:
    Search* search
    Crew* crew

cdef enum:
    ORIGIN_ROWS = 15


cdef inline void* _take(char* memory, int64_t* used, int64_t size) noexcept nogil:
    used[0] += padded(size, 64)
    return memory + used[0] - padded(size, 64)


cdef inline int64_t _lay_out(Search* s, char* base, bint bounded, int workers) noexcept nogil:
    """Point the arrays into `base`, and return the bytes that they take."""
    cdef Assignment* task = s.task
    cdef int64_t used = 0, k = task.k, places = padded(k, 16) + 32
    cdef Desk desk
    s.scratch_size = lay_desk(s, 0, &desk)
    s.scratch = <char*>_take(base, &used, workers * s.scratch_size)
    s.member = <int32_t*>_take(base, &used, 4 * k)
    s.group_of = <int32_t*>_take(base, &used, 4 * k)
    s.origin = <double*>_take(base, &used, 8 * task.stride)
    s.zeros = <double*>_take(base, &used, 8 * task.stride)
    s.panels = <int32_t*>_take(base, &used, 4 * places * task.source.d)
    s.scales = <Scales*>_take(base, &used, k * sizeof(Scales))
    s.biases = <float*>_take(base, &used, 4 * places)
    s.steps = <float*>_take(base, &used, 4 * places)
    s.offsets = <int32_t*>_take(base, &used, 4 * places)
    task.spans = <Span*>_take(base, &used, task.n_spans * sizeof(Span))
    if bounded:
        s.packed = <double*>_take(base, &used, 8 * k * task.stride)
        s.drift = <float*>_take(base, &used, 4 * k)
        s.group_drift = <float*>_take(base, &used, 4 * 16 * s.groups)
        s.gaps = <float*>_take(base, &used, 4 * (k * s.groups + SPARE))
    return used


cdef inline bint _find_origin(Search* search) noexcept nogil:
    """The median of a few rows in each column: estimates are sharpest near the origin."""
    cdef int64_t i, j, at, n = search.task.source.n, d = search.task.source.d
    cdef int64_t ids[ORIGIN_ROWS]
    cdef double* sample = <double*>malloc(8 * ORIGIN_ROWS * d)
    cdef double a, b
    if not sample:
        return False
    for i in range(ORIGIN_ROWS):
        ids[i] = (2 * i + 1) * n // (2 * ORIGIN_ROWS)
    load_tile(search.task.source, Tile(&ids[0], ORIGIN_ROWS, 0, search.zeros, sample, d, 1))
    for i in range(ORIGIN_ROWS // 2 + 1):
        for at in range(i + 1, ORIGIN_ROWS):
            for j in range(d):
                a, b = sample[i * d + j], sample[at * d + j]
                sample[i * d + j], sample[at * d + j] = min(a, b), max(a, b)
    memcpy(search.origin, sample + ORIGIN_ROWS // 2 * d, 8 * d)
    free(sample)
    return True


cdef inline int _by_position(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Ranked*>a).along, second = (<const Ranked*>b).along
    return (first > second) - (first < second)


cdef inline int64_t _halve_centers(
    const Search* search, Ranked* ranked, int64_t count, double* axis
) noexcept nogil:
    """Order centres along an axis that parts them well; return a cut between whole groups."""
    cdef const double* centers = search.task.centers
    cdef int64_t i, j, _round, stride = search.task.stride
    cdef int64_t cut = (count + search.group_size) // (2 * search.group_size) * search.group_size
    cdef double share, along
    for _round in range(4):
        for j in range(stride):
            axis[j] = 0
        for i in range(count):
            share = 1.0 / cut if i < cut else -1.0 / (count - cut)
            for j in range(stride):
                axis[j] -= share * (centers[ranked[i].center * stride + j] - search.origin[j])
        for i in range(count):
            along = dot(axis, centers + ranked[i].center * stride, stride)
            ranked[i].along = along if along == along else 0
        qsort(ranked, count, sizeof(Ranked), _by_position)
    return cut


cdef inline bint _form_groups(Search* search) noexcept nogil:
    """Put near centres in one group, by halving until the parts are groups."""
    cdef int64_t i, start = 0, depth = 1, k = search.task.k
    cdef int64_t stops[MOST_GROUPS]
    cdef Ranked* ranked = <Ranked*>malloc(k * sizeof(Ranked) + 8 * search.task.stride)
    if not ranked:
        return False
    for i in range(k):
        ranked[i].center = <int32_t>i
    stops[0] = k
    while depth and search.upper:
        if stops[depth - 1] - start <= search.group_size:
            depth -= 1
            start = stops[depth]
        else:
            stops[depth] = start + _halve_centers(
                search, ranked + start, stops[depth - 1] - start, <double*>(ranked + k)
            )
            depth += 1
    for i in range(k):
        search.member[i] = ranked[i].center
        search.group_of[ranked[i].center] = <int32_t>(i // search.group_size)
    free(ranked)
    return True


cdef inline void _set_packing(Search* search, int packing) noexcept nogil:
    cdef int64_t d = search.task.source.d
    cdef double error = (d // FLOAT_WIDTH + 32 + (d if packing == 1 else 0)) * 6.1e-8
    search.packing, search.repack = packing, True
    search.words = (d + packing - 1) // packing
    search.pitch = padded(search.words + HEADER_WORDS, 16)
    search.slack = <float>(error / (1 - error) if error < 0.25 else 1)


cdef inline bint open_search(
    Search* search, Assignment* task, int64_t groups, int workers
) noexcept nogil:
    """Start from zeros, but for `upper` and `lower` if there is to be more than one pass.

    Those need room for the rows, rounded up to 16, and `groups`. Free `memory` in the end.
    """
    cdef int64_t i, n = task.source.n, d = task.source.d
    cdef int64_t span = min(<int64_t>SPAN_ROWS, padded(n // (8 * workers) + 1, 128))
    cdef int packing = 1
    search.task = task
    search.group_size = padded((task.k + groups - 1) // groups, 16)
    search.groups = (task.k + search.group_size - 1) // search.group_size
    search.index_mask = 15
    while search.index_mask < search.group_size - 1:
        search.index_mask = 2 * search.index_mask + 1
    if 24 <= d <= WIDEST_PACKED and task.k > 16:
        packing = min(best_packing(), 4 if d >= 64 and task.k >= 256 else 2)
    _set_packing(search, packing)
    search.batch = min(<int64_t>BATCH_ROWS, 32 * search.groups, 65536 // search.pitch // 16 * 16 + 16)
    task.n_spans = (n + span - 1) // span
    search.memory = <char*>calloc(_lay_out(search, NULL, search.upper != NULL, workers) + 64, 1)
    if not search.memory:
        return False
    _lay_out(search, search.memory + (-<size_t>search.memory & 63), search.upper != NULL, workers)
    for i in range(task.n_spans):
        task.spans[i] = Span(i * span, min(n, (i + 1) * span), 0)
    for i in range(task.k, padded(task.k, 16) + 32):
        search.biases[i] = 1024 * VAST  # An unused place loses to every centre.
    return _find_origin(search) and _form_groups(search)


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


cdef inline void _pack_group(void* context, int64_t g, int worker) noexcept nogil:
    cdef Search* search = (<Pass*>context).search
    cdef int64_t place, c, i, stride = search.task.stride
    cdef const double* center
    cdef float most = 0
    cdef Desk desk
    lay_desk(search, worker, &desk)
    for place in range(g * search.group_size, g * search.group_size + members_of(search, g)):
        c = search.member[place]
        center = search.task.centers + c * stride
        if search.upper:
            search.drift[c] = 0
            if not search.repack and memcmp(center, search.packed + c * stride, 8 * stride) == 0:
                continue
            search.drift[c] = root_above(
                search, lane_distance(center, search.packed + c * stride, stride)
            )
            most = max(most, search.drift[c])
            memcpy(search.packed + c * stride, center, 8 * stride)
        pack_center(search, place, desk.tile, desk.rows)
    if search.upper:
        for i in range(16):
            search.group_drift[i * search.groups + g] = most


cdef inline void _measure_gaps(Search* search, int64_t start, int worker, int packing) noexcept nogil:
    """The gaps of the centres at one sheet of places."""
    cdef int i, count = <int>min(<int64_t>SHEET, search.task.k - start)
    cdef int32_t key, mask = search.index_mask
    cdef int64_t g
    cdef Sheet sheet
    cdef Desk desk
    lay_desk(search, worker, &desk)
    for i in range(SHEET):
        center_from_origin(search, search.member[start + min(i, count - 1)], desk.tile)
        pack_row(search, desk.tile, desk.rows + i * search.pitch, packing)
        sheet.rows[i] = desk.rows + i * search.pitch
    for g in range(search.groups):
        rank_sheet(search, g, &sheet, count, packing)
        for i in range(count):
            key = sheet.first[i]
            if g * search.group_size + (key & mask) == start + i:
                key = sheet.second[i]
            search.gaps[search.member[start + i] * search.groups + g] = root_below(
                key_floor(key, mask)
            )


cdef inline void _gap_job(void* context, int64_t item, int worker) noexcept nogil:
    cdef Search* search = (<Pass*>context).search
    if WIDTH == 8 and search.packing == 4:
        _measure_gaps(search, item * SHEET, worker, 4)
    elif WIDTH >= 4 and search.packing == 2:
        _measure_gaps(search, item * SHEET, worker, 2)
    else:
        _measure_gaps(search, item * SHEET, worker, 1)


cdef inline void _span_job(void* context, int64_t item, int worker) noexcept nogil:
    cdef Search* search = (<Pass*>context).search
    cdef Crew* crew = (<Pass*>context).crew
    if WIDTH == 8 and search.packing == 4:
        assign_span(search, &search.task.spans[item], crew, worker, 4)
    elif WIDTH >= 4 and search.packing == 2:
        assign_span(search, &search.task.spans[item], crew, worker, 2)
    else:
        assign_span(search, &search.task.spans[item], crew, worker, 1)


cdef inline void _pack(Pass* work) noexcept nogil:
    cdef Search* search = work.search
    cdef int64_t place, k = search.task.k
    if search.task.fresh:
        _choose_scale(search)
        search.repack = True
    if search.repack and k % 16:  # The unused lanes of the last panels.
        memset(search.panels + k // 16 * 16 * search.words, 0, 4 * 16 * search.words)
    run(work.crew, _pack_group, work, search.groups)
    search.blind, search.repack, search.length, search.residue = search.slack >= 1, False, 0, 0
    for place in range(k):
        search.blind |= not search.scales[place].norm < VAST
        search.length = max(search.length, search.scales[place].length)
        search.residue = max(search.residue, search.scales[place].residue)


cdef inline void search_rows(Search* search, Crew* crew) noexcept nogil:
    """Give every row the label of its nearest centre. This may set `fresh`.

    Integers give way to a finer packing once their near-ties cost more than they save.
    """
    cdef Pass work = Pass(search, crew)
    cdef Assignment* task = search.task
    task.fresh |= search.blind
    while True:
        _pack(&work)
        if search.blind and not task.fresh:  # The centres have left the frame.
            task.fresh = True
            continue
        if search.upper and search.blind:
            memset(search.gaps, 0, 4 * task.k * search.groups)
        elif search.upper and task.source.n >= 4 * task.k:
            run(crew, _gap_job, &work, (task.k + SHEET - 1) // SHEET)
        search.excess = search.abandoned = 0
        run(crew, _span_job, &work, task.n_spans)
        if search.packing > 1 and (search.excess > 0 or search.abandoned):
            _set_packing(search, search.packing // 2)
        if not search.abandoned:
            return
