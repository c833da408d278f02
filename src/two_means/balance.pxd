# The proportional cut: slide the plane between the pivots until the first side has its share.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from common.random cimport uniform
from kernel.split.types cimport Rows, part_of, weight_at
from two_means.measures cimport distances, measure
from two_means.passes cimport cancelled, marked_rows, post_move, run_posted
from two_means.starts cimport row_values
from two_means.state cimport Split, scratch


cdef inline double _quantile(
    Split* s, const double* margins, int64_t* candidates, double* share
) noexcept nogil:
    """The margin at which the weight reaches `share`, which is left as what those rows may add."""
    cdef int64_t i, kept, count = s.rows.count
    cdef double pivot = 0, below, level, weight, sign
    for i in range(count):
        candidates[i] = i
    while count:
        pivot = margins[candidates[<int64_t>(uniform(&s.random) * count)]]
        below = level = 0
        for i in range(count):
            weight = weight_at(&s.rows, candidates[i])
            below += weight * (margins[candidates[i]] < pivot)
            level += weight * (margins[candidates[i]] == pivot)
        if below <= share[0] <= below + level:
            share[0] -= below
            break
        sign = -1 if share[0] < below else 1
        share[0] -= 0 if share[0] < below else below + level
        kept = 0
        for i in range(count):
            candidates[kept] = candidates[i]
            kept += sign * margins[candidates[i]] > sign * pivot
        count = kept
    return pivot


cdef inline double balance(Split* s, double share) noexcept nogil:
    """Mark as second all but `share` of the weight, at least a row each side; return the offset.

    Rows on the plane itself are divided by their order.
    """
    cdef int64_t i, n = s.rows.count, lowest = 0, highest = 0
    cdef double* margins = <double*>scratch(s, n * sizeof(double))
    cdef double* others = row_values(s)
    cdef double cut, weight, last_first = -INFINITY, first_second = INFINITY
    cdef bint second
    if not margins:
        return 0
    distances(s, &s.rows, s.pivots, margins)
    distances(s, &s.rows, s.pivots + s.span, others)
    if cancelled(s):
        return 0
    for i in range(n):
        margins[i] -= others[i]
        lowest = i if margins[i] < margins[lowest] else lowest
        highest = i if margins[i] >= margins[highest] else highest
    cut = _quantile(s, margins, s.spare.ids, &share)
    memset(s.second, 0, (n + 7) >> 3)
    for i in range(n):
        second = margins[i] > cut
        if margins[i] == cut:
            weight = weight_at(&s.rows, i)
            second = share <= 0.5 * weight
            share -= weight
        second = i == highest or (second and i != lowest)
        s.second[i >> 3] |= second << (i & 7)
        last_first = max(last_first, -INFINITY if second else margins[i])
        first_second = min(first_second, margins[i] if second else INFINITY)
    return 0.5 * (last_first + first_second)


cdef inline double balanced_sse(Split* s) noexcept nogil:
    """The SSE that a balanced cut between the pivots leaves. Overwrites the sums and centres."""
    balance(s, s.task.share)
    if cancelled(s):
        return 0
    post_move(s, s.second, True)
    cdef int64_t firsts = s.rows.count - marked_rows(s)
    cdef Rows first = part_of(&s.spare, 0, firsts)
    cdef Rows second = part_of(&s.spare, firsts, s.rows.count - firsts)
    run_posted(s)
    return measure(s, &first, s.centers) + measure(s, &second, s.centers)
