# The axes along which a sample spreads, and the best place to cut across one.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from kernel.split.sample cimport combine, float_dot, project, project_some
from kernel.split.sample_cut cimport Cut, has_long_rows

cdef enum:
    BINS = 64


cdef inline void deviations(Cut* s, const float* weights, float total) noexcept nogil:
    """Take the mean from `along`, and set `factors` to the weighted remainder."""
    cdef float* along = s.along
    cdef float* factors = s.factors
    cdef float mean = float_dot(weights, along, s.rows) / total
    cdef int64_t i
    for i in range(s.rows):
        along[i] -= mean
        factors[i] = weights[i] * along[i]


cdef inline void _to_unit_length(const Cut* s, float* vector) noexcept nogil:
    cdef float scale = 1 / sqrtf(float_dot(vector, vector, s.columns))
    cdef int64_t i
    for i in range(s.columns):
        vector[i] *= scale


cdef inline void _turn_axis(Cut* s) noexcept nogil:
    """Set `direction` to the unit vector along the sum of the rows times `factors`."""
    combine(s.sample, s.factors, s.direction)
    _to_unit_length(s, s.direction)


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
        deviations(s, weights, total)
        _turn_axis(s)


cdef inline void _scramble(Cut* s) noexcept nogil:
    """Set `along` to fixed noise, from which power iteration starts."""
    cdef float* along = s.along
    cdef uint32_t noise
    cdef int64_t i
    for i in range(s.rows):
        noise = <uint32_t>(i + 1) * 0x9E3779B1U
        along[i] = <int32_t>((noise ^ noise >> 15) * 0x85EBCA6BU) * <float>4.656612873077393e-10


cdef inline void find_axis(Cut* s) noexcept nogil:
    """Power iteration. Leaves the rows' positions on the axis in `along`."""
    cdef const float* weights = s.sample.weights
    cdef float* along = s.along
    cdef float spread, last = 0
    cdef int64_t _, steps = 8 if s.sample.by_column else 4 if s.sample.values else 3
    if has_long_rows(s.sample) and s.sample.count >= 48:
        _scramble(s)
        _iterate_on_parts(s)
        if float_dot(s.direction, s.direction, s.columns) < 2:  # NaN if a part was all one point.
            project(s.sample, s.direction, along)
            deviations(s, weights, s.weight)
            return
    _scramble(s)
    deviations(s, weights, s.weight)
    for _ in range(steps):
        _turn_axis(s)
        project(s.sample, s.direction, along)
        deviations(s, weights, s.weight)
        spread = float_dot(s.factors, along, s.rows)
        if not spread > last * <float>1.02:
            break
        last = spread


cdef inline void find_cross_axis(Cut* s, float* first, float* positions) noexcept nogil:
    """Scale `first` to unit length, and write the rows' positions on an axis at right angles to it.

    One step of power iteration makes it an axis along which the rows spread.
    """
    cdef float* direction = s.direction
    cdef int64_t i
    _to_unit_length(s, first)
    _scramble(s)
    deviations(s, s.sample.weights, s.weight)
    _turn_axis(s)
    cdef float shared = float_dot(first, direction, s.columns)
    for i in range(s.columns):
        direction[i] -= shared * first[i]
    _to_unit_length(s, direction)
    project(s.sample, direction, positions)


cdef inline float best_threshold(Cut* s) noexcept nogil:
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
