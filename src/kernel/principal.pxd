# The default start, found on a sample: the best threshold along the principal axis, then 2-means.
# It only proposes two pivots, so floats are enough; the rows are divided in doubles afterwards.

from libc.math cimport INFINITY, fabsf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from kernel.records cimport Sample, span_of
from kernel.sample cimport combine, float_dot, project
from kernel.source cimport padded

cdef extern from *:
    double KNOB[16]

cdef enum:
    BINS = 64


cdef struct Search:
    const Sample* sample
    int64_t rows, columns  # Both padded to a multiple of 16.
    float weight
    float* along  # For each row.
    float* factors
    float* sides
    float* total  # For each column.
    float* direction
    float* second
    float* middle


cdef inline void _deviations(Search* s) noexcept nogil:
    """Take the mean from `along`, and set `factors` to the weighted remainder."""
    cdef const float* weights = s.sample.weights
    cdef float* along = s.along
    cdef float* factors = s.factors
    cdef float mean = float_dot(weights, along, s.rows) / s.weight
    cdef int64_t i
    for i in range(s.rows):
        along[i] -= mean
        factors[i] = weights[i] * along[i]


cdef inline void _find_axis(Search* s) noexcept nogil:
    """Power iteration from a fixed scramble of the rows. Leaves the rows' positions in `along`."""
    cdef float* direction = s.direction
    cdef float* along = s.along
    cdef float scale, spread, last = 0
    cdef uint32_t noise
    cdef int64_t i
    cdef int step
    for i in range(s.rows):
        noise = <uint32_t>(i + 1) * 0x9E3779B1U
        along[i] = <int32_t>((noise ^ noise >> 15) * 0x85EBCA6BU) * <float>4.656612873077393e-10
    _deviations(s)
    for step in range(<int>KNOB[0]):
        combine(s.sample, s.factors, direction)
        scale = 1 / sqrtf(float_dot(direction, direction, s.columns))
        for i in range(s.columns):
            direction[i] *= scale
        project(s.sample, direction, along)
        _deviations(s)
        spread = float_dot(s.factors, along, s.rows)
        if not spread > last * <float>(1 + KNOB[1]):
            break
        last = spread


cdef inline float _best_threshold(Search* s) noexcept nogil:
    """The edge between two bins of `along` that lowers the SSE on the axis most."""
    cdef float bins[BINS + 1][2]
    cdef int32_t* places = <int32_t*>s.sides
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


cdef inline bint _settle(Search* s, float level) noexcept nogil:
    """2-means from the cut `along > level`. Leaves the means at middle -+ direction / 2."""
    cdef const float* weights = s.sample.weights
    cdef float* along = s.along
    cdef float* sides = s.sides
    cdef float* factors = s.factors
    cdef float* direction = s.direction
    cdef float* second = s.second
    cdef float* middle = s.middle
    cdef const float* total = s.total
    cdef float side, heavy, light, first_mean, second_mean, gain, last = 0
    cdef int64_t i
    cdef int step
    memset(sides, 0, s.rows * sizeof(float))
    for step in range(<int>KNOB[2]):
        for i in range(s.rows):  # Only the rows that change side are added or taken away.
            side = along[i] > level
            factors[i] = weights[i] * (side - sides[i])
            sides[i] = side
        heavy = float_dot(weights, sides, s.rows)
        light = s.weight - heavy
        if not (heavy > 0 and light > 0):
            return step > 0
        combine(s.sample, factors, direction)
        gain = heavy * light
        heavy, light = 1 / heavy, 1 / light
        for i in range(s.columns):
            second[i] += direction[i]
            first_mean, second_mean = (total[i] - second[i]) * light, second[i] * heavy
            direction[i] = second_mean - first_mean
            middle[i] = <float>0.5 * (first_mean + second_mean)
        gain *= float_dot(direction, direction, s.columns)
        if not gain > last * <float>(1 + KNOB[3]):
            break
        last = gain
        level = float_dot(direction, middle, s.columns)
        project(s.sample, direction, along)
    return 0 < gain < INFINITY


cdef inline bint principal(const Sample* sample, double* pivots) noexcept nogil:
    """Write two padded pivots, or return False. Needs 3 floats a row and 4 a column of scratch."""
    cdef Search s
    cdef int64_t j, span = span_of(sample.d)
    cdef double half, middle, largest = 0, unit = 1 / sample.factor
    s.sample, s.rows, s.columns = sample, padded(sample.count, 16), padded(sample.d, 16)
    s.along, s.factors, s.sides = sample.scratch, sample.scratch + s.rows, sample.scratch + 2 * s.rows
    s.total = s.sides + s.rows
    s.direction, s.second, s.middle = s.total + s.columns, s.total + 2 * s.columns, s.total + 3 * s.columns
    memset(s.total, 0, 4 * s.columns * sizeof(float))
    for j in range(s.rows):
        s.sides[j] = 1
    s.weight = float_dot(sample.weights, s.sides, s.rows)
    combine(sample, sample.weights, s.total)
    _find_axis(&s)
    if not _settle(&s, _best_threshold(&s)):
        return False
    for j in range(sample.d):  # The second pivot is the higher in the column that differs most.
        if fabsf(s.direction[j]) > fabsf(largest):
            largest = s.direction[j]
    for j in range(sample.d):
        middle, half = s.middle[j], s.direction[j] * (0.5 if largest > 0 else -0.5)
        pivots[j] = sample.centre[j] + (middle - half) * unit
        pivots[span + j] = sample.centre[j] + (middle + half) * unit
    return True
