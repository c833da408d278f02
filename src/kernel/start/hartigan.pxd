# A pass of Hartigan's method over sparse rows, in floats: each row in turn moves to the cluster
# where it adds least to the SSE.
#
# Unlike Lloyd's step, this leaves a row out of its own centre. That matters for rows that are
# nearly orthogonal, whose product with themselves would outweigh those with all the others.
# Each cluster has a lane of its own, so the bits are the same at every CPU level.

from libc.math cimport INFINITY, fabsf, sqrt, sqrtf
from libc.stdint cimport int32_t, int64_t

from common.lanes cimport float_bits_above
from common.platform cimport lowest_bit, prefetch
from common.simd cimport FLOAT_WIDTH, load_float, splat_float, store_float, vf
from kernel.start.types cimport MOST_LANES, Entry, Hartigan, Row


cdef inline void _products(
    const Hartigan* h, const Row* row, int64_t first, int vectors, float* out
) noexcept nogil:
    """Of a row with the sums of some vectors of clusters. `vectors` is a constant."""
    cdef const Entry* entry = h.entries + row.start
    cdef const Entry* end = h.entries + row[1].start
    cdef const float* sums = h.sums + first
    cdef int64_t stride = h.stride
    cdef vf totals[2][4]
    cdef int half, v
    for half in range(2):
        for v in range(vectors):
            totals[half][v] = splat_float(0)
    while entry < end:
        for half in range(2):
            prefetch(sums + entry[16 + half].line * stride)
            for v in range(vectors):
                totals[half][v] = totals[half][v] + splat_float(entry[half].value) * load_float(
                    sums + entry[half].line * stride + v * FLOAT_WIDTH)
        entry += 2
    for v in range(vectors):
        store_float(out + first + v * FLOAT_WIDTH, totals[0][v] + totals[1][v])


cdef inline void _all_products(const Hartigan* h, const Row* row, float* out) noexcept nogil:
    cdef int64_t first = 0
    while h.k - first > 3 * FLOAT_WIDTH:
        _products(h, row, first, 4, out)
        first += 4 * FLOAT_WIDTH
    if h.k - first > 2 * FLOAT_WIDTH:
        _products(h, row, first, 3, out)
    elif h.k - first > FLOAT_WIDTH:
        _products(h, row, first, 2, out)
    elif h.k > first:
        _products(h, row, first, 1, out)


cdef inline float _cost(
    Row row, float product, float mass, float square, bint spherical
) noexcept nogil:
    """What a row adds to the SSE of a cluster that lacks it, for each unit of its weight.

    On the sphere, it is half of that, less 1.
    """
    cdef float growth = 2 * product + row.weight * row.square
    if spherical:
        return -growth / (sqrtf(fabsf(square + row.weight * growth)) + mass)
    return (mass * row.square - 2 * product + square / (mass + <float>1e-30)) / (mass + row.weight)


cdef inline double _mass(const Hartigan* h, double weight, double square) noexcept nogil:
    """The divisor that turns a cluster's sum into its centre."""
    return sqrt(max(square, 0)) if h.spherical else weight


cdef inline void _post(
    Hartigan* h, const Row* row, int32_t c, int sign, const float* products
) noexcept nogil:
    """Add a row to cluster c, or take it out. The products are with sums that lack the row."""
    cdef float weight = sign * row.weight
    cdef double* crosses = h.crosses + c * h.k if h.crosses else NULL
    cdef float* sums = h.sums + c
    cdef int64_t i, stride = h.stride
    for i in range(row.start, row[1].start):
        sums[h.entries[i].line * stride] += weight * h.entries[i].value
    if crosses:
        for i in range(h.k):
            crosses[i] += weight * products[i]
    h.counts[c] += sign
    h.weights[c] += weight
    h.squares[c] += weight * (2.0 * products[c] + row.weight * row.square)
    h.lane_masses[c] = <float>_mass(h, h.weights[c], h.squares[c])
    h.lane_squares[c] = <float>h.squares[c]


cdef inline int32_t _cheapest(
    const Hartigan* h, Row row, const float* products, int32_t own, float* least, bint spherical
) noexcept nogil:
    """The first other cluster whose cost is lowest and below `least`, which falls to it."""
    cdef float costs[16]
    cdef int64_t first = 0
    cdef int32_t best = max(own, <int32_t>0)
    cdef unsigned below
    cdef int i
    while first < h.k:
        for i in range(FLOAT_WIDTH):
            costs[i] = _cost(
                row, products[first + i], h.lane_masses[first + i], h.lane_squares[first + i],
                spherical)
        below = float_bits_above(splat_float(least[0]), load_float(costs))
        below &= ~(<unsigned>(<unsigned>(own - first) < FLOAT_WIDTH) << (own & (FLOAT_WIDTH - 1)))
        while below:
            i = lowest_bit(below)
            below &= below - 1
            if costs[i] < least[0]:
                best, least[0] = <int32_t>(first + i), costs[i]
        first += FLOAT_WIDTH
    return best


cdef inline int64_t move_rows(Hartigan* h, int64_t start, int64_t stop) noexcept nogil:
    """Visit some rows, and return how many of them moved."""
    cdef float products[MOST_LANES]
    cdef const Row* row
    cdef float least, product = 0
    cdef double square
    cdef int64_t i, moved = 0
    cdef int32_t own, best
    for i in range(start, stop):
        row, own, least = h.rows + i, h.labels[i], INFINITY
        if own >= 0 and h.counts[own] == 1:
            continue
        _all_products(h, row, products)
        if own >= 0:
            product = products[own] - row.weight * row.shared_square
            square = h.squares[own] - row.weight * (2.0 * product + row.weight * row.square)
            least = _cost(
                row[0], product, <float>_mass(h, h.weights[own] - row.weight, square),
                <float>square, h.spherical)
        if h.spherical:
            best = _cheapest(h, row[0], products, own, &least, True)
        else:
            best = _cheapest(h, row[0], products, own, &least, False)
        if best == own:
            continue
        if own >= 0:
            products[own] = product
            _post(h, row, own, -1, products)
        _post(h, row, best, 1, products)
        h.labels[i] = best
        moved += 1
    return moved
