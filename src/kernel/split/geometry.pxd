# From sums to centres, and from centres to the plane between them.

from libc.math cimport INFINITY, fabs, rint, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from common.simd cimport LANES, WIDTH, dot, fold, load, splat, store, vd
from kernel.split.types cimport (
    MANY_COLUMNS, ONE_DIRECTION, SQUARES, VECTORS, WEIGHT, Plane, span_of,
)


cdef inline void anchor(const double* center, int64_t d, double grid, double* out) noexcept nogil:
    """Round a centre to a grid, a power of two: whole numbers then have exact sums about it.

    The grid's step is a quarter to an eighth of a column's spread. Rows of many columns whose
    centre is within a few spreads of zero get the origin zero, which saves a subtraction a value.
    """
    cdef double coarse = grid * 4503599627370496.0  # From 2^52 steps on, all doubles are on it.
    cdef int64_t j
    if d >= MANY_COLUMNS and dot(center, center, d) <= 512 * d * grid * grid:
        memset(out, 0, d * sizeof(double))
        return
    for j in range(d):
        out[j] = center[j] if fabs(center[j]) >= coarse else rint(center[j] / grid) * grid


cdef inline double distance(const double* a, const double* b, int64_t d) noexcept nogil:
    """The squared distance between two padded vectors."""
    cdef double lanes[LANES]
    cdef int64_t j, part
    cdef vd total, step
    for part in range(LANES // WIDTH):
        total = splat(0)
        for j in range(part * WIDTH, span_of(d), 8):
            step = load(a + j) - load(b + j)
            total = total + step * step
        store(&lanes[part * WIDTH], total)
    return fold(lanes)


cdef inline double center(
    const double* sums, int side, const double* origin, int64_t d, bint spherical, double* out,
    double* work,
) noexcept nogil:
    """Write the centre of a side that has weight, and return the side's SSE about it."""
    cdef int64_t j, span = span_of(d)
    cdef const double* total = sums + VECTORS + side * span
    cdef double weight = sums[WEIGHT + side], length, step, sse
    for j in range(span):
        # Whole numbers get their exact sum divided once; a constant column keeps its value.
        out[j] = origin[j] if total[j] == 0 else (origin[j] * weight + total[j]) / weight
    if spherical:
        length = sqrt(dot(out, out, span))
        if length < 1e-140:  # The rows cancel, and every direction is as good as any other.
            out[0] = length = 1
        length = 1 / length
        for j in range(span):
            out[j] *= length
    # With e = centre - origin:  sum w |a - e|^2 = sum w |a|^2 + e . (weight e - 2 sum w a).
    for j in range(span):
        step = out[j] - origin[j]
        work[j], work[span + j] = step, weight * step - 2 * total[j]
    sse = sums[SQUARES + side] + dot(work, work + span, span)
    return 0 if sse <= (ONE_DIRECTION * weight if spherical else 0) else sse


cdef inline void aim(
    Plane* plane, const double* first, const double* second, int64_t d, double offset, double* work
) noexcept nogil:
    """Set the plane so that it agrees with `distance.goes_second` on every row that is not near.

    Exactly, margin = (d0 - d1 - offset) / (2 gap), with d0 and d1 the squared distances to the
    pivots. Let g = (d + 4) 2^-52, r = |x - origin|^2, and P the same for both pivots together.
    The literal form errs by at most g (d0 + d1) <= g (4 r + 2 P). The margin errs by at most
    g (sqrt(r) + |middle| + gap), which the inequality of means bounds by g (r + 4 P) / gap. So
    their signs agree beyond 8 g (r + P) / gap.
    """
    cdef const double* origin = plane.origin
    cdef double* normal = plane.normal
    cdef double inverse, squared_gap, rounding = 8 * (d + 4) * 2.220446049250313e-16
    cdef int64_t j
    for j in range(d):
        normal[j] = second[j] - first[j]
        work[j] = 0.5 * ((first[j] - origin[j]) + (second[j] - origin[j]))  # The middle.
    squared_gap = dot(normal, normal, d)
    plane.gap = sqrt(squared_gap)
    if not 1e-280 < squared_gap < INFINITY:
        plane.level, plane.slope, plane.floor, plane.gap = 0, 0, INFINITY, 0
        return
    inverse = 1 / plane.gap
    for j in range(d):
        normal[j] *= inverse
    plane.level = dot(normal, work, d) + 0.5 * offset * inverse
    plane.slope = rounding * inverse
    plane.floor = plane.slope * (2 * dot(work, work, d) + 0.5 * squared_gap + fabs(offset))
