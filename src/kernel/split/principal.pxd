# The default start, found on a sample: the best threshold along the principal axis, then 2-means,
# then a gap if there is one nearby. A thorough search runs 2-means from three more cuts.

from libc.math cimport INFINITY, fabs, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from kernel.split.axes cimport best_threshold, deviations, find_axis, find_cross_axis
from kernel.split.gap cimport seek_gap
from kernel.split.sample cimport float_dot, project
from kernel.split.sample_cut cimport Cut, cut_at, has_long_rows, open_cut
from kernel.split.types cimport (
    CLUMPED, FINAL, FINE_TOL, NOTHING, ROUGH_TOL, START, Found, Sample, span_of,
)


cdef inline float _least_growth(const Sample* sample, double tol) noexcept nogil:
    """2-means on the sample goes on while a step multiplies the gain by more than this."""
    if sample.values and tol >= ROUGH_TOL:
        return 1.02
    if sample.by_column:  # Few columns make steps cheap.
        return 1.0001
    if not sample.values:
        return <float>(1 + min(max(tol, 0.005), 0.03))
    return 1.005 if has_long_rows(sample) else 1.001


cdef inline void _leave_out_own_rows(Cut* s) noexcept nogil:
    """Correct `along` as if each row had no part in the mean of its side.

    In many columns that part is enough to hold a row on a side where it does not belong.
    """
    cdef const float* weights = s.sample.weights
    cdef float second = float_dot(weights, s.sides, s.rows), first = s.weight - second
    cdef int64_t i
    for i in range(s.sample.count):
        if 4 * weights[i] < min(first, second):
            s.along[i] += weights[i] * s.sample.squares[i] / (-second if s.sides[i] else first)


cdef inline float _settle(Cut* s, float level, float enough) noexcept nogil:
    """2-means from the cut `along > level`. Returns the drop in SSE."""
    cdef float gain = 0, last = 0
    cdef int _
    for _ in range(30):
        gain = cut_at(s, level)
        if not gain > last * enough:
            break
        last = gain
        level = float_dot(s.direction, s.middle, s.columns)
        project(s.sample, s.direction, s.along)
        if has_long_rows(s.sample):
            _leave_out_own_rows(s)
    return gain


cdef inline float _settle_on_sphere(
    Cut* s, float level, float enough, float* direction, float* middle
) noexcept nogil:
    """`_settle` for sparse unit rows, with centres of unit length. Writes the best cut's.

    Such a row shares little with the others, so its own part in its side's centre would hold it
    there. Each row is therefore compared with the centres that the others make.
    """
    cdef const float* weights = s.sample.weights
    cdef float* first = s.normal
    cdef float* second = s.second
    cdef float unit = <float>s.sample.factor, gain = 0, last = 0, first_scale, second_scale, own
    cdef int64_t i
    cdef int _
    for _ in range(30):
        gain = cut_at(s, level)
        for i in range(s.columns):
            first[i] = s.total[i] - second[i]
        first_scale = unit / sqrtf(float_dot(first, first, s.columns))
        second_scale = unit / sqrtf(float_dot(second, second, s.columns))
        if not (gain > last and first_scale + second_scale < INFINITY):
            return last
        for i in range(s.columns):
            direction[i] = second[i] * second_scale - first[i] * first_scale
            middle[i] = <float>0.5 * (second[i] * second_scale + first[i] * first_scale)
        if not gain > last * enough:
            break
        last, level = gain, 0
        project(s.sample, direction, s.along)
        if max(first_scale, second_scale) < 0.5:
            for i in range(s.rows):
                own = -second_scale if s.sides[i] else first_scale
                s.along[i] += weights[i] * unit * unit * own
    return gain


cdef inline float _try_other_cuts(Cut* s, float gain, float* best) noexcept nogil:
    """2-means from the cut in hand turned by 135, 90 and 45 degrees. Returns the highest gain.

    Rows that spread alike in several directions have no principal axis to speak of. From the one
    that power iteration gives, 2-means may stop at a poor cut, such as the diagonal of a square.
    `best` has the direction and middle of the cut in hand, and gets those of the best.
    """
    cdef float* first = s.normal
    cdef float* across = s.change
    cdef float* along = s.along
    cdef float other
    cdef int64_t i
    cdef int share
    memcpy(first, best, s.columns * sizeof(float))
    find_cross_axis(s, first, across)
    for share in range(-1, 2):
        project(s.sample, first, along)
        for i in range(s.rows):
            along[i] = share * along[i] + across[i]
        deviations(s, s.sample.weights, s.weight)
        other = _settle(s, 0, 1.002)
        if gain * <float>1.001 < other < INFINITY:
            gain = other
            memcpy(best, s.direction, 2 * s.columns * sizeof(float))
    memcpy(s.direction, best, 2 * s.columns * sizeof(float))
    return gain


cdef inline bint _is_clumped(Cut* s, float gain) noexcept nogil:
    """Whether the settled cut seems to run between many small clusters of wide rows.

    Such rows have no leading axis, so the cut gains only a few columns' variance. Yet they lie
    further from the plane than a Gaussian's, whose sides explain 64% of the variance across it.
    """
    cdef const Sample* sample = s.sample
    if not sample.values or sample.d < 64 or gain * sample.d > 7 * sample.mean_square * s.weight:
        return False
    deviations(s, sample.weights, s.weight)
    cdef float moment = float_dot(s.factors, s.sides, s.rows)
    cdef float second = float_dot(sample.weights, s.sides, s.rows)
    cdef float between = moment * moment / (second * (1 - second / s.weight))
    return between > <float>0.73 * float_dot(s.factors, s.along, s.rows)


cdef inline Found principal(
    const Sample* sample, double tol, bint thorough, double* pivots
) noexcept nogil:
    """Write two padded pivots, unless NOTHING is found."""
    cdef Cut s
    cdef Found found = START
    cdef int64_t j, span = span_of(sample.d)
    cdef double half, largest = 0, unit = 1 / sample.factor
    cdef float level, gain, slack, enough = _least_growth(sample, tol)
    open_cut(&s, sample)
    find_axis(&s)
    # The axis of sparse rows often runs through a few that share rare columns. Cutting only those
    # off is a poor local optimum, so they are cut at their mean.
    level = best_threshold(&s) if sample.values else 0
    cdef float* direction = s.step + s.columns  # The rest of the scratch keeps the best cut.
    cdef float* middle = direction + s.columns
    if not sample.values and sample.unit_rows:
        gain = _settle_on_sphere(&s, level, enough, direction, middle)
    else:
        gain = _settle(&s, level, enough)
        memcpy(direction, s.direction, 2 * s.columns * sizeof(float))
    if not 0 < gain < INFINITY:
        return NOTHING
    if tol < FINE_TOL and _is_clumped(&s, gain):
        found = CLUMPED
    elif has_long_rows(sample) and tol * sample.count >= 1:
        # The means of m sampled rows are off by about 1 / m of the SSE. If that is within `tol`,
        # more passes over long rows are not worth their cost.
        found = FINAL
    if thorough and sample.d > 1:
        gain = _try_other_cuts(&s, gain, direction)
    # In one column a cut can only slide, into dips that cost as much as they later save.
    if tol > 0 and sample.count >= 64 and sample.values != NULL and sample.d > 1:
        # A gap may raise this split's SSE by 10 tol, and may cost half of its gain.
        slack = <float>(10 * tol * (sample.mean_square * s.weight - gain))
        if seek_gap(&s, gain, max(gain - slack, gain / 2), direction, middle):
            # Lloyd's loop would only move the plane out of the gap. But among clumped long rows,
            # a sample shows too roughly where that is.
            if not (found == CLUMPED and has_long_rows(sample)):
                found = FINAL
    for j in range(sample.d):  # The second pivot is the higher in the column that differs most.
        if fabs(direction[j]) > fabs(largest):
            largest = direction[j]
    for j in range(sample.d):
        half = direction[j] * (0.5 if largest > 0 else -0.5)
        pivots[j] = sample.center[j] + (middle[j] - half) * unit
        pivots[span + j] = sample.center[j] + (middle[j] + half) * unit
    return found
