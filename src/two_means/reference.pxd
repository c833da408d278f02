# The reference program's arithmetic, for the few decisions that the fast form cannot make.
# docs/reference-rule.md states the rule. Its rows are two columns: doubles, or floats if they
# are whole numbers small and few enough for every sum to be exact.
#
# Fast sums are exact for whole numbers of ordinary size. Otherwise the means are only within
# `error` of the program's; a split that meets a decision within that error is marked `doubtful`.
# It is then done again in `careful` mode, with the program's own means.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint8_t

from common.compensated_sum cimport Total, add_to
from common.platform cimport host_pow
from kernel.split.types cimport COUNT, NEAR, SQUARES, bit
from two_means.state cimport Split


cdef inline bint _exact(double whole_number) noexcept nogil:
    return fabs(whole_number) < 9007199254740992.0


cdef inline double _pow_distance(double dx, double dy) noexcept nogil:
    return host_pow(fabs(dx), 2) + host_pow(fabs(dy), 2)


cdef inline double _big_mean(Total total, int64_t count) noexcept with gil:
    cdef object high = total.high, low = total.low, divisor = count
    return (int(high) + int(low)) / divisor


cdef inline double reference_mean(
    const double* x, int64_t n, const uint8_t* second, int side, bint whole
) noexcept nogil:
    """The mean of the values on one side, or of all if `second` is NULL. There must be some."""
    cdef Total total = Total(0, 0)
    cdef int64_t i, count = 0
    cdef double low
    for i in range(n):
        if not second or bit(second, i) == side:
            add_to(&total, x[i])
            count += 1
            if whole and count & 0xFFF == 0:  # Keeps `low` small, and so exact.
                low, total.low = total.low, 0
                add_to(&total, low)
    if whole and not _exact(total.high + total.low):
        return _big_mean(total, count)
    return (total.high + total.low) / count


cdef inline double reference_sse(
    const double* x, const double* y, int64_t n, bint whole
) noexcept nogil:
    cdef double mean_x = reference_mean(x, n, NULL, 0, whole)
    cdef double mean_y = reference_mean(y, n, NULL, 0, whole)
    cdef Total total = Total(0, 0)
    cdef int64_t i
    for i in range(n):
        add_to(&total, _pow_distance(x[i] - mean_x, y[i] - mean_y))
    return total.high + total.low


cdef inline bint _big_goes_second(
    const Split* s, const double* row, const double* rounded
) noexcept with gil:
    cdef object distance, first = None, value, pivot, step
    cdef int side, j
    for side in range(2):
        first, distance = distance if side else None, rounded[side]
        if s.untouched[side]:
            distance = 0
            for j in range(2):
                value, pivot = row[j], s.pivots[8 * side + j]
                step = int(value) - int(pivot)
                distance = distance + step * step
    return first > distance


cdef inline bint reference_goes_second(const Split* s, const double* row) noexcept nogil:
    cdef double rounded[2]
    cdef bint integers = False
    cdef int side
    for side in range(2):
        rounded[side] = _pow_distance(row[0] - s.pivots[8 * side], row[1] - s.pivots[8 * side + 1])
        # The distance to an input point is an exact integer in the program.
        integers |= s.engine.policy.whole and s.untouched[side] and not _exact(rounded[side])
    return _big_goes_second(s, row, rounded) if integers else rounded[0] > rounded[1]


cdef inline void widen_for_error(Split* s) noexcept nogil:
    """Let the plane call near every row whose side the pivots' error could change.

    That error moves a margin by at most 2 error (|x - first| + |x - second| + error) / gap.
    """
    cdef double factor, reach = 0
    cdef int j
    if s.error > 0 and s.plane.gap > 0:
        factor = 2 * s.error / s.plane.gap
        for j in range(2):
            reach += fabs(s.pivots[j] - s.origin[j]) + fabs(s.pivots[8 + j] - s.origin[j])
        s.plane.slope += factor / s.spread
        s.plane.floor += factor * (s.spread + reach + s.error)


cdef inline double _error_of_means(const Split* s) noexcept nogil:
    cdef double n = s.rows.count, spread = 0, largest = 0
    cdef int side
    if s.engine.policy.whole and _exact(2 * (
        n * max(fabs(s.origin[0]), fabs(s.origin[1]))
        + sqrt(n * (s.sums[SQUARES] + s.sums[SQUARES + 1]))
    )):
        return 0
    for side in range(2):
        if s.sums[COUNT + side]:
            spread = max(spread, sqrt(s.sums[SQUARES + side] / s.sums[COUNT + side]))
        largest = max(largest, fabs(s.centers[8 * side]), fabs(s.centers[8 * side + 1]))
    # No value passes through more than n / 64 + 2^15 additions; the quotient adds a few roundings.
    return (n / 64 + 32768) * 1.2e-16 * spread + 1e-15 * largest


cdef inline bint reference_settled(Split* s) noexcept nogil:
    """Finish the pass's means by the program's rule, and say whether it would stop."""
    cdef const double* columns = <const double*>s.rows.columns
    cdef double move = 0, error = 0 if s.careful else _error_of_means(s)
    cdef int side, j
    for side in range(2):
        if s.sums[COUNT + side]:
            s.untouched[side] = False
        if s.sums[COUNT + side] and s.careful:
            for j in range(2):
                s.centers[8 * side + j] = reference_mean(
                    columns + j * s.rows.pitch, s.rows.count, s.second, side, s.engine.policy.whole)
        move += host_pow(_pow_distance(
            s.centers[8 * side] - s.pivots[8 * side],
            s.centers[8 * side + 1] - s.pivots[8 * side + 1]), 0.5)
    # A move of exactly 0 after the first pass comes from the same groups, in the program too.
    s.doubtful = (s.error > 0 and s.sums[NEAR] > 0) or (
        (move > 0 or not s.passes) and fabs(move - 1e-6) < 4 * (error + s.error))
    s.error = error
    return s.doubtful or move < 1e-6
