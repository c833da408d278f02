# Ward's merging of weighted points, by a chain of nearest neighbours (Murtagh, 1983).
#
# With few columns, the costs of merging one cluster are measured whenever they are needed. With
# more, they are kept in a table for all pairs.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, qsort
from libc.string cimport memcpy, memset

from common.lanes cimport lesser
from common.matrix cimport padded
from common.simd cimport WIDTH, above, bits, load, splat, store, vd
from common.team cimport Crew, run
from kernel.update.distance_table cimport make_panels, measure_four


cdef enum:
    MOST_COLUMNS_WITHOUT_TABLE = 8
    SCAN = 32  # Costs are scanned so many at a time.

cdef struct Clusters:
    int64_t m, d
    int64_t length, pitch  # m rounded up to SCAN, and the distance between rows of `values`.
    bint has_table
    double* values  # The table of costs, or else the centres column by column.
    double* weights
    double* gone  # Infinite at the places that hold no cluster, and otherwise zero.
    double* measured  # Without a table: the costs that were last asked for.
    const double* points
    const double* panels


cdef inline int64_t merging_cycles(int64_t m, int64_t d) noexcept nogil:
    """About the processor cycles that `ward_merges` takes."""
    return m * m * (3 + d if d <= MOST_COLUMNS_WITHOUT_TABLE else 12 + d // 8)


cdef inline void _to_costs(const Clusters* c, int64_t a, double* squares) noexcept nogil:
    """Turn the squared distances from cluster a into what merging with it adds to the SSE."""
    cdef const double* weights = c.weights
    cdef double own = weights[a]
    cdef int64_t j
    for j in range(c.m):
        squares[j] *= min(own, weights[j]) * (max(own, weights[j]) / (own + weights[j]))
    squares[a] = INFINITY


cdef inline void _measure_panel(void* context, int64_t panel, int worker) noexcept nogil:
    """Fill in the squared distances between eight points and all later ones, both ways round."""
    cdef const Clusters* c = <Clusters*>context
    cdef int64_t m = c.m, d = c.d, pitch = c.pitch, first = 8 * panel, start, r
    cdef const double* rows[4]
    cdef double* out[4]
    for start in range(first, m, 4):
        for r in range(4):
            rows[r] = c.points + min(start + r, m - 1) * d
            out[r] = c.values + min(start + r, m - 1) * pitch + first
        measure_four(c.panels + first * d, d, rows, out)
    for start in range(first + 8, m):
        for r in range(first, first + 8):
            c.values[r * pitch + start] = c.values[start * pitch + r]


cdef inline void _weigh_row(void* context, int64_t a, int worker) noexcept nogil:
    cdef const Clusters* c = <Clusters*>context
    _to_costs(c, a, c.values + a * c.pitch)


cdef inline bint _fill(Clusters* c, Crew* crew) noexcept nogil:
    """Set `values` from the points. False means that memory ran out."""
    cdef int64_t i, j
    if not c.has_table:
        for i in range(c.m):
            for j in range(c.d):
                c.values[j * c.pitch + i] = c.points[i * c.d + j]
        return True
    if c.d:
        c.panels = make_panels(c.points, c.m, c.d)
        if not c.panels:
            return False
        run(crew, _measure_panel, c, (c.m + 7) // 8)
        free(<void*>c.panels)
    else:
        for i in range(c.m):
            memcpy(c.values + i * c.pitch, c.points + i * c.m, 8 * c.m)
    run(crew, _weigh_row, c, c.m)
    return True


cdef inline const double* _costs_from(Clusters* c, int64_t a) noexcept nogil:
    cdef double* squares = c.measured
    cdef const double* column
    cdef double own
    cdef int64_t i, j, m = c.m
    if c.has_table:
        return c.values + a * c.pitch
    memset(squares, 0, 8 * m)
    for j in range(c.d):
        column = c.values + j * c.pitch
        own = column[a]
        for i in range(m):
            squares[i] += (column[i] - own) * (column[i] - own)
    _to_costs(c, a, squares)
    return squares


cdef inline int64_t _cheapest(const Clusters* c, const double* costs) noexcept nogil:
    """The first cluster of the least cost, or -1 if no cost is finite."""
    cdef double lanes[8]
    cdef double least = INFINITY
    cdef vd lowest, cost
    cdef int64_t i, start, best = -1
    for start in range(c.length // SCAN):
        lowest = splat(INFINITY)
        for i in range(SCAN // WIDTH):
            cost = load(costs + start * SCAN + i * WIDTH) + load(c.gone + start * SCAN + i * WIDTH)
            lowest = lesser(cost, lowest)
        if bits(above(splat(least), lowest)):
            store(lanes, lowest)
            for i in range(WIDTH):
                least = min(least, lanes[i])
            best = start * SCAN
    while best >= 0 and costs[best] + c.gone[best] != least:
        best += 1
    return best


cdef inline void _join(Clusters* c, int64_t a, int64_t b, double cost) noexcept nogil:
    """Make cluster b part of cluster a."""
    cdef double* weights = c.weights
    cdef double* values = c.values
    cdef double wa = weights[a], wb = weights[b]
    cdef int64_t j, m = c.m, pitch = c.pitch
    cdef double* ours
    cdef const double* theirs
    c.gone[b] = INFINITY
    if c.has_table:
        ours, theirs = values + a * pitch, values + b * pitch
        for j in range(m):  # Lance and Williams' update.
            ours[j] = max(cost, (
                (wa + weights[j]) / (wa + wb + weights[j]) * ours[j]
                + (wb + weights[j]) / (wa + wb + weights[j]) * theirs[j]
                - weights[j] / (wa + wb + weights[j]) * cost
            ))
        ours[a] = INFINITY
        for j in range(m):
            if c.gone[j] == 0:
                values[j * pitch + a] = ours[j]
    else:
        for j in range(c.d):
            ours = values + j * pitch
            ours[a] += (ours[b] - ours[a]) * (wb / (wa + wb))
    weights[a] = wa + wb


cdef inline void _merge_all(
    Clusters* c, int32_t* chain, int32_t* into, double* costs
) noexcept nogil:
    """Go from each cluster to its cheapest partner, and merge two that choose each other."""
    cdef int64_t i, a, b, length = 0, left = c.m
    cdef const double* from_a
    while left > 1:
        if length == 0:
            chain[0], length = 0, 1
        a = chain[length - 1]
        from_a = _costs_from(c, a)
        b = _cheapest(c, from_a)
        if b < 0:
            return
        if length > 1 and from_a[chain[length - 2]] <= from_a[b]:
            b = chain[length - 2]
            into[max(a, b)], costs[max(a, b)] = <int32_t>min(a, b), from_a[b]
            _join(c, min(a, b), max(a, b), from_a[b])
            length, left = length - 2, left - 1
            continue
        for i in range(length):
            if chain[i] == b:  # Only rounding leads back into the chain, which then starts anew.
                chain[0], length = <int32_t>a, 1
                break
        chain[length] = <int32_t>b
        length += 1


cdef inline bint ward_merges(
    const double* points, const double* weights, int64_t m, int64_t d, int32_t* into, double* costs,
    Crew* crew,
) noexcept nogil:
    """Point i joins the cluster of the earlier point into[i], which adds costs[i] to the SSE.

    A point that joins none, such as the first, has an infinite cost. With d = 0, `points` holds
    the m x m squared distances. False means that memory ran out.
    """
    cdef Clusters c
    cdef int64_t i
    c.m, c.d, c.points, c.length = m, d, points, padded(m, SCAN)
    c.pitch = c.length + 8  # An odd number of cache lines spreads a column over the whole cache.
    c.has_table = d == 0 or d > MOST_COLUMNS_WITHOUT_TABLE
    c.weights = <double*>calloc((4 + (m if c.has_table else d)) * c.pitch, 8)
    if not c.weights:
        return False
    c.gone, c.measured = c.weights + c.pitch, c.weights + 2 * c.pitch
    cdef int32_t* chain = <int32_t*>(c.weights + 3 * c.pitch)
    c.values = c.weights + 4 * c.pitch
    for i in range(m):
        c.weights[i], into[i], costs[i] = weights[i], <int32_t>i, INFINITY
    for i in range(m, c.length):
        c.gone[i] = INFINITY
    cdef bint filled = _fill(&c, crew)
    if filled:
        _merge_all(&c, chain, into, costs)
    free(c.weights)
    return filled


cdef inline int _ascending(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const double*>a)[0], second = (<const double*>b)[0]
    return (first > second) - (first < second)


cdef inline bint cut_merges(
    int32_t* into, const double* costs, int64_t m, int64_t k, double* ordered
) noexcept nogil:
    """Make the cheapest merges until k < m clusters are left, and number those in `into`.

    `ordered` gets the m costs in ascending order. False means that too few of them are finite.
    """
    cdef int64_t i, ties = 0
    cdef int32_t count = 0
    memcpy(ordered, costs, 8 * m)
    qsort(ordered, m, 8, _ascending)
    cdef double last = ordered[m - k - 1]
    if not last < INFINITY:
        return False
    for i in range(m - k):
        ties += ordered[i] == last
    for i in range(m):
        if costs[i] < last or (costs[i] == last and ties):
            ties -= costs[i] == last
            into[i] = into[into[i]]
        else:
            into[i] = count
            count += 1
    return True
