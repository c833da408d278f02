# Measured centres, and putting them in order. The lowest centre wins a tie.
#
# The order of a few distances is too random for branches, so short runs are sorted by counting and
# then merged.

from libc.stdint cimport int32_t, int64_t

from common.simd cimport WIDTH, above, add_if, load, splat, store, vd


cdef enum:
    RUN = 32

cdef struct Listing:  # Each array has room for RUN more.
    double* squares
    int32_t* labels

cdef struct Candidates:
    Listing listed, spare
    int64_t count


cdef inline bint _is_nearer(Listing items, int64_t a, int64_t b) noexcept nogil:
    return (items.squares[a] < items.squares[b]) | (
        (items.squares[a] == items.squares[b]) & (items.labels[a] < items.labels[b]))


cdef inline void _sort_run(Listing items, int64_t start, int64_t count, Listing out) noexcept nogil:
    """An item's place is the number of nearer ones."""
    cdef double places[RUN]
    cdef const double* squares = items.squares + start
    cdef int64_t i = 0, j, place, total = 0
    cdef vd nearer[2]
    cdef int v
    while i < count:
        nearer[0] = nearer[1] = splat(0)
        for j in range(count):
            for v in range(2):
                nearer[v] = nearer[v] + add_if(
                    above(load(squares + i + v * WIDTH), splat(squares[j])), splat(0), splat(1))
        for v in range(2):
            store(places + i + v * WIDTH, nearer[v])
        i += 2 * WIDTH
    for i in range(count):
        total += <int64_t>places[i]
    for i in range(start, start + count):
        place = start + <int64_t>places[i - start]
        if 2 * total != count * (count - 1):  # Some are equal.
            place = start
            for j in range(start, start + count):
                place += _is_nearer(items, j, i)
        out.squares[place], out.labels[place] = items.squares[i], items.labels[i]


cdef inline void _merge(
    Listing items, int64_t start, int64_t middle, int64_t stop, Listing out
) noexcept nogil:
    cdef int64_t i, taken, a = start, b = middle
    cdef bint second
    for i in range(start, stop):
        second = a == middle or (b < stop and _is_nearer(items, b, a))
        taken = b if second else a
        out.squares[i], out.labels[i] = items.squares[taken], items.labels[taken]
        a, b = a + (not second), b + second


cdef inline void sort_candidates(Candidates* c) noexcept nogil:
    """No square may be NaN."""
    cdef int64_t start, size = RUN
    for start in range(0, c.count, 32):
        _sort_run(c.listed, start, min(size, c.count - start), c.spare)
    c.listed, c.spare = c.spare, c.listed
    while size < c.count:
        start = 0
        while start < c.count:
            _merge(
                c.listed, start, min(start + size, c.count), min(start + 2 * size, c.count),
                c.spare)
            start += 2 * size
        c.listed, c.spare, size = c.spare, c.listed, 2 * size


cdef inline bint has_near_ties(const Candidates* c, int64_t n, double share) noexcept nogil:
    """Whether relative errors of `share` could change which are the first n, or their order."""
    cdef const double* squares = c.listed.squares
    cdef int64_t i
    cdef int tied = 0
    for i in range(1, min(n + 1, c.count)):
        tied |= not squares[i] > squares[i - 1] * (1 + share) + 1e-300
    return tied
