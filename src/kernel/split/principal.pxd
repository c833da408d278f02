# The default start, found on a sample: the best threshold along the principal axis, then 2-means,
# then a gap if there is one nearby.

from libc.math cimport INFINITY, fabs, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from kernel.split.gap cimport seek_gap
from kernel.split.sample cimport combine, float_dot, project, project_some
from kernel.split.sample_cut cimport Cut, cut_at, open_cut
from kernel.split.types cimport FINAL, MANY_COLUMNS, NOTHING, START, Found, Sample, span_of

cdef enum:
    BINS = 64


cdef inline bint _is_long(const Sample* sample) noexcept nogil:
    """Whether the rows are dense and have many columns, which makes every product costly."""
    return sample.values != NULL and sample.d >= MANY_COLUMNS


cdef inline void _deviations(Cut* s, const float* weights, float total) noexcept nogil:
    """Take the mean from `along`, and set `factors` to the weighted remainder."""
    cdef float* along = s.along
    cdef float* factors = s.factors
    cdef float mean = float_dot(weights, along, s.rows) / total
    cdef int64_t i
    for i in range(s.rows):
        along[i] -= mean
        factors[i] = weights[i] * along[i]


cdef inline void _turn_axis(Cut* s) noexcept nogil:
    """Set `direction` to the unit vector along the sum of the rows times `factors`."""
    cdef float* direction = s.direction
    cdef int64_t i
    combine(s.sample, s.factors, direction)
    cdef float scale = 1 / sqrtf(float_dot(direction, direction, s.columns))
    for i in range(s.columns):
        direction[i] *= scale


cdef inline void _iterate_on_parts(Cut* s) noexcept nogil:
    """Four steps of power iteration: on two quarters of the rows, and then on each half.

    They find as good an axis as four steps on all the rows, at half the cost.
    """
    cdef float* weights = s.change
    cdef float total
    cdef int64_t i, parts, turn, whole = s.sample.count & ~3
    for turn in range(4):
        parts, total = 4 if turn < 2 and whole >= 96 else 2, 0
        memset(weights, 0, s.rows * sizeof(float))
        for i in range(whole):
            if i >> 2 & (parts - 1) == turn & 1:
                weights[i] = s.sample.weights[i]
                total += weights[i]
        if turn:
            project_some(s.sample, s.direction, turn & 1, parts, s.along)
        _deviations(s, weights, total)
        _turn_axis(s)


cdef inline void _scramble(Cut* s) noexcept nogil:
    """Set `along` to fixed noise, from which power iteration starts."""
    cdef float* along = s.along
    cdef uint32_t noise
    cdef int64_t i
    for i in range(s.rows):
        noise = <uint32_t>(i + 1) * 0x9E3779B1U
        along[i] = <int32_t>((noise ^ noise >> 15) * 0x85EBCA6BU) * <float>4.656612873077393e-10


cdef inline void _find_axis(Cut* s) noexcept nogil:
    """Power iteration. Leaves the rows' positions on the axis in `along`."""
    cdef const float* weights = s.sample.weights
    cdef float* along = s.along
    cdef float spread, last = 0
    cdef int64_t _, steps = 8 if s.sample.by_column else 4
    if _is_long(s.sample) and s.sample.count >= 48:
        _scramble(s)
        _iterate_on_parts(s)
        if float_dot(s.direction, s.direction, s.columns) < 2:  # NaN if a part was all one point.
            project(s.sample, s.direction, along)
            _deviations(s, weights, s.weight)
            return
    _scramble(s)
    _deviations(s, weights, s.weight)
    for _ in range(steps):
        _turn_axis(s)
        project(s.sample, s.direction, along)
        _deviations(s, weights, s.weight)
        spread = float_dot(s.factors, along, s.rows)
        if not spread > last * <float>1.02:
            break
        last = spread


cdef inline float _best_threshold(Cut* s) noexcept nogil:
    """The edge between two bins of `along` that lowers the SSE on the axis most."""
    cdef float bins[BINS + 1][2]
    cdef int32_t* places = <int32_t*>s.change
    cdef const float* along = s.along
    cdef int32_t largest = 0, count = min(s.rows, <int64_t>BINS), best = 0
    cdef float reach, scale, weight = 0, moment = 0, top = 0, bottom = 1, product
    cdef int64_t i
    for i in range(s.rows):  # Magnitudes order as their bits do.
        largest = max(largest, (<const int32_t*>along)[i] & 0x7FFFFFFF)
    memcpy(&reach, &largest, 4)
    if not 1e-30 < reach < 1e30:
        return INFINITY
    scale = count / (2 * reach)
    for i in range(s.rows):
        places[i] = <int32_t>((along[i] + reach) * scale)
    memset(bins, 0, (count + 1) * sizeof(bins[0]))
    for i in range(s.sample.count):
        bins[places[i]][0] += s.sample.weights[i]
        bins[places[i]][1] += s.factors[i]
    for i in range(count - 1):
        # The mean is 0, so the drop is in proportion to moment^2 / (weight * the other weight).
        weight += bins[i][0]
        moment += bins[i][1]
        product = weight * (s.weight - weight)
        if product > <float>1e-6 * s.weight * s.weight and moment * moment * bottom > top * product:
            best, top, bottom = i, moment * moment, product
    return (best + 1) / scale - reach


cdef inline float _least_growth(const Sample* sample, double tol) noexcept nogil:
    """2-means on the sample goes on while a step multiplies the gain by more than this."""
    if sample.by_column:  # Few columns make steps cheap.
        return 1.0001
    if not sample.values:
        return <float>(1 + min(max(tol, 0.002), 0.03))
    return 1.005 if _is_long(sample) else 1.001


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
        if _is_long(s.sample):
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


cdef inline Found principal(const Sample* sample, double tol, double* pivots) noexcept nogil:
    """Write two padded pivots, unless NOTHING is found."""
    cdef Cut s
    cdef Found found = START
    cdef int64_t j, span = span_of(sample.d)
    cdef double half, largest = 0, unit = 1 / sample.factor
    cdef float level, gain, slack, enough = _least_growth(sample, tol)
    open_cut(&s, sample)
    _find_axis(&s)
    # The axis of sparse rows often runs through a few that share rare columns. Cutting only those
    # off is a poor local optimum, so they are cut at their mean.
    level = _best_threshold(&s) if sample.values else 0
    cdef float* direction = s.step + s.columns  # The rest of the scratch keeps the best cut.
    cdef float* middle = direction + s.columns
    if not sample.values and sample.unit_rows:
        gain = _settle_on_sphere(&s, level, enough, direction, middle)
    else:
        gain = _settle(&s, level, enough)
        memcpy(direction, s.direction, 2 * s.columns * sizeof(float))
    if not 0 < gain < INFINITY:
        return NOTHING
    # The means of m sampled rows are off by about 1 / m of the SSE. If that is within `tol`, more
    # passes over long rows are not worth their cost.
    if _is_long(sample) and tol * sample.count >= 1:
        found = FINAL
    # In one column a cut can only slide, into dips that cost as much as they later save.
    if tol > 0 and sample.count >= 64 and sample.values != NULL and sample.d > 1:
        # A gap may raise this split's SSE by 10 tol, and may cost half of its gain.
        slack = <float>(10 * tol * (sample.mean_square * s.weight - gain))
        if seek_gap(&s, gain, max(gain - slack, gain / 2), direction, middle):
            found = FINAL  # Lloyd's loop would only move the plane out of the gap.
    for j in range(sample.d):  # The second pivot is the higher in the column that differs most.
        if fabs(direction[j]) > fabs(largest):
            largest = direction[j]
    for j in range(sample.d):
        half = direction[j] * (0.5 if largest > 0 else -0.5)
        pivots[j] = sample.center[j] + (middle[j] - half) * unit
        pivots[span + j] = sample.center[j] + (middle[j] + half) * unit
    return found
