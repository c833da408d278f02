# Moving a cut into a gap between clusters.
#
# A plane through a tight cluster costs little at its own split, and much later on: each fragment
# needs a leaf of its own or spoils another. Lloyd's loop leaves such a plane slowly, if at all. So
# the rows within `reach` of the plane push it away, by gradient steps on
#
#     crowding = sum of weight * (reach - |distance to the plane|)^2 over those rows.
#
# In many columns a plane can dodge the rows of a sample without there being any gap. So at first
# only the even rows push, and the gap counts as real when the odd rows are less crowded too.

from libc.math cimport copysignf, fabsf, sqrtf
from libc.stdint cimport int64_t

from kernel.split.sample cimport combine, float_dot, project
from kernel.split.sample_cut cimport Cut, cut_at
from kernel.split.types cimport MANY_COLUMNS


cdef inline float _pushes(Cut* s, float reach, int64_t parity, int64_t mask) noexcept nogil:
    """Set `factors` to the push of each row i with i & mask == parity; return their crowding."""
    cdef const float* weights = s.sample.weights
    cdef const float* along = s.along
    cdef float* factors = s.factors
    cdef float* pushes = s.change
    cdef float push
    cdef int i
    for i in range(<int>s.rows):
        push = reach - fabsf(along[i])
        pushes[i] = copysignf(push if push > 0 and i & <int>mask == <int>parity else 0, along[i])
        factors[i] = weights[i] * pushes[i]
    return float_dot(factors, pushes, s.rows)


cdef inline float _push(Cut* s, float level) noexcept nogil:
    """Take one step by `factors`. Updates `normal` and `along`, and returns the new level."""
    cdef const float* weights = s.sample.weights
    cdef float* along = s.along
    cdef float* factors = s.factors
    cdef float* change = s.change
    cdef float* normal = s.normal
    cdef float* step = s.step
    cdef float net, radial, slide, size, shrink
    cdef int64_t i
    for i in range(s.rows):
        change[i] = 1
    net = float_dot(factors, change, s.rows)
    combine(s.sample, factors, step)
    for i in range(s.columns):  # The plane turns about the sample's mean.
        step[i] -= net / s.weight * s.total[i]
    radial = float_dot(step, normal, s.columns)
    for i in range(s.columns):
        step[i] -= radial * normal[i]
    slide = net * <float>(s.sample.mean_square / s.sample.d)
    slide -= float_dot(step, s.total, s.columns) / s.weight
    project(s.sample, step, change)
    for i in range(s.rows):
        change[i] += slide
    size = float_dot(factors, change, s.rows)
    for i in range(s.rows):
        factors[i] = weights[i] * change[i] if factors[i] != 0 else 0
    size *= <float>1.5 / float_dot(factors, change, s.rows)  # Past the parabola's minimum.
    for i in range(s.columns):
        normal[i] += size * step[i]
    shrink = 1 / sqrtf(float_dot(normal, normal, s.columns))
    for i in range(s.columns):
        normal[i] *= shrink
    for i in range(s.rows):
        along[i] = (along[i] + size * change[i]) * shrink
    return (level - size * slide) * shrink


cdef inline bint seek_gap(
    Cut* s, float gain, float least_gain, float* direction, float* middle
) noexcept nogil:
    """Look for a gap near the cut in hand, which lowers the SSE by `gain`.

    If there is one, overwrite the two vectors with pivots middle -+ direction / 2 on either side.
    """
    cdef float length = sqrtf(float_dot(s.direction, s.direction, s.columns)), reach = length / 4
    cdef float level, before, goal, now, kept, offset, last = 0
    cdef bint real = False
    cdef int64_t i
    cdef int steps
    for i in range(s.columns):
        s.normal[i] = s.direction[i] / length
    level = float_dot(s.normal, s.middle, s.columns)
    project(s.sample, s.normal, s.along)
    for i in range(s.rows):
        s.along[i] -= level
    before = _pushes(s, reach, 1, 1)
    for i in range(s.rows):
        s.factors[i] *= s.change[i]
    # The odd rows' crowding must fall by half of its standard error.
    goal = before - max(before / 100, sqrtf(float_dot(s.factors, s.factors, s.rows)) / 2)
    if not goal > 0:
        return False
    for steps in range(20):
        now = _pushes(s, reach, 0, not real)
        if not now > 0 or (last > 0 and not now < last * <float>0.93):
            break
        last = now if real else 0
        level = _push(s, level)
        kept = cut_at(s, 0)
        if not kept > least_gain:
            break
        if not real:
            # Sliding a cut into the tail of a single Gaussian also lowers the crowding, by up to
            # three times the share of the gain that is lost. A penalty of four times cancels that.
            now = _pushes(s, reach, 1, 1) + 4 * before * (1 - kept / gain)
            real = now < goal
            if s.sample.d >= MANY_COLUMNS and not now < before:  # Steps are costly: give up early.
                break
            if steps >= (2 if s.sample.by_column else 1) and not now < (before + goal) / 2:
                break
        if real:
            offset = level - float_dot(s.normal, s.middle, s.columns)
            for i in range(s.columns):
                direction[i], middle[i] = s.normal[i] * length, s.middle[i] + offset * s.normal[i]
    return real
