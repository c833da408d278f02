# Ward's merging of weighted points, on a full table of their distances.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, qsort
from libc.string cimport memcpy

from common.lanes cimport lesser
from common.matrix cimport padded
from common.simd cimport WIDTH, load, splat, store, vd
from common.team cimport Crew, run
from kernel.update.distance_table cimport make_panels, measure_four


cdef struct Pairs:
    const double* rows
    const double* panels
    int64_t m, d
    double* out


cdef inline void _measure_panel(void* context, int64_t panel, int worker) noexcept nogil:
    """The distances from eight rows to those from the first of them on, and their mirror image."""
    cdef const Pairs* pairs = <Pairs*>context
    cdef int64_t m = pairs.m, d = pairs.d, pitch = padded(m, 8), first = 8 * panel, start, r
    cdef const double* rows[4]
    cdef double* out[4]
    for start in range(first, m, 4):
        for r in range(4):
            rows[r] = pairs.rows + min(start + r, m - 1) * d
            out[r] = pairs.out + min(start + r, m - 1) * pitch + first
        measure_four(pairs.panels + first * d, d, rows, out)
    for start in range(first + 8, m):
        for r in range(first, first + 8):
            pairs.out[r * pitch + start] = pairs.out[start * pitch + r]


cdef inline bint _pair_distances(
    const double* rows, int64_t m, int64_t d, double* out, Crew* crew
) noexcept nogil:
    """Squared distances between m rows; a row of `out` has m rounded up to 8."""
    cdef double* panels = make_panels(rows, m, d)
    cdef Pairs pairs = Pairs(rows, panels, m, d, out)
    if not panels:
        return False
    run(crew, _measure_panel, &pairs, (m + 7) // 8)
    free(panels)
    return True


cdef inline int64_t _cheapest(
    const double* costs, const double* gone, int64_t pitch
) noexcept nogil:
    """The first place of the least cost; `gone` is infinite for places that do not count."""
    cdef double lanes[8]
    cdef vd least = splat(INFINITY), cost
    cdef int64_t i = 0
    while i < pitch:
        cost = load(costs + i) + load(gone + i)
        least = lesser(cost, least)
        i += WIDTH
    store(lanes, least)
    for i in range(WIDTH):
        lanes[0] = min(lanes[0], lanes[i])
    for i in range(pitch):
        if costs[i] == lanes[0] and gone[i] == 0:
            return i
    return -1


cdef inline void _chain_merges(
    double* table, double* weights, int64_t m, int32_t* into, double* costs
) noexcept nogil:
    """Merge until one is left, by a chain of nearest neighbours (Murtagh, 1983).

    `table` starts as `_pair_distances`. It and `weights` are used up; `weights` needs room for
    three rows of the table and one more item, zero beyond m.
    """
    cdef int64_t pitch = padded(m, 8), i, j, a, b, length = 0, _merge
    cdef double* gone = weights + pitch
    cdef int32_t* chain = <int32_t*>(gone + pitch)
    cdef double* ours
    cdef const double* theirs
    cdef double cost, wa, wb
    for i in range(m):
        into[i], costs[i], ours, wa = <int32_t>i, INFINITY, table + i * pitch, weights[i]
        for j in range(m):
            ours[j] *= min(wa, weights[j]) * (max(wa, weights[j]) / (wa + weights[j]))
        ours[i] = INFINITY
    for i in range(m, pitch):
        gone[i] = INFINITY
    for _merge in range(m - 1):
        if length == 0:
            chain[0], length = 0, 1
        while True:
            a = chain[length - 1]
            b = _cheapest(table + a * pitch, gone, pitch)
            if b < 0 or length == m + 1:  # Only costs that are not finite can lead here.
                return
            if length > 1 and table[a * pitch + chain[length - 2]] <= table[a * pitch + b]:
                break
            chain[length] = <int32_t>b
            length += 1
        a, b, length = min(a, chain[length - 2]), max(a, chain[length - 2]), length - 2
        ours, theirs, wa, wb = table + a * pitch, table + b * pitch, weights[a], weights[b]
        cost = ours[b]
        for j in range(m):  # Lance and Williams' update.
            ours[j] = max(cost, (
                (wa + weights[j]) / (wa + wb + weights[j]) * ours[j]
                + (wb + weights[j]) / (wa + wb + weights[j]) * theirs[j]
                - weights[j] / (wa + wb + weights[j]) * cost
            ))
        ours[a] = gone[b] = INFINITY
        weights[a], into[b], costs[b] = wa + wb, <int32_t>a, cost
        for j in range(m):
            if gone[j] == 0:
                table[j * pitch + a] = ours[j]


cdef inline bint ward_merges(
    const double* points, const double* weights, int64_t m, int64_t d, int32_t* into, double* costs,
    Crew* crew,
) noexcept nogil:
    """Point i joins the earlier point into[i], which adds costs[i] to the SSE.

    Costs never fall on the way up. The first point joins none, and has an infinite cost. With
    d = 0, `points` is their m x m squared distances. False means that memory ran out.
    """
    cdef int64_t i, pitch = padded(m, 8)
    cdef double* table = <double*>calloc((m + 3) * pitch + 1, 8)
    cdef bint done = table != NULL and (d == 0 or _pair_distances(points, m, d, table, crew))
    if done:
        for i in range(0 if d else m):
            memcpy(table + i * pitch, points + i * m, 8 * m)
        memcpy(table + m * pitch, weights, 8 * m)
        _chain_merges(table, table + m * pitch, m, into, costs)
    free(table)
    return done


cdef inline int _ascending(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const double*>a)[0], second = (<const double*>b)[0]
    return (first > second) - (first < second)


cdef inline int cut_merges(
    int32_t* into, const double* costs, int64_t m, int64_t k, double* ordered
) noexcept nogil:
    """Make the cheapest merges until k < m clusters are left, and number those in `into`.

    Return whether the next merge would cost far more than the last, or -1 if that is not finite.
    `ordered` is room for m costs.
    """
    cdef int64_t i, ties = 0
    cdef int32_t count = 0
    memcpy(ordered, costs, 8 * m)
    qsort(ordered, m, 8, _ascending)
    cdef double last = ordered[m - k - 1]
    for i in range(m - k):
        ties += ordered[i] == last
    for i in range(m if last < INFINITY else 0):
        if costs[i] < last or (costs[i] == last and ties):
            ties -= costs[i] == last
            into[i] = into[into[i]]
        else:
            into[i] = count
            count += 1
    return ordered[m - k] / 3.5 > last if last < INFINITY else -1
