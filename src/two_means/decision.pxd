# What follows a pass of 2-means. It reads only the pass's sums, so the rows may be anywhere.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from kernel.split.types cimport CLUMPED, FINAL, WEIGHT
from two_means.reference cimport reference_settled
from two_means.starts cimport pivots_to_sphere
from two_means.state cimport PRINCIPAL, Policy, Split, work_of


cdef extern from *:
    const double MOMENTUM "0.8"  # The share of the centres' last step that the pivots go on by.


cdef inline void update(Split* s) noexcept nogil:
    """Set each side's centre and SSE from the sums. An empty side keeps its pivot."""
    cdef int side
    for side in range(2):
        if s.sums[WEIGHT + side] > 0:
            s.side_sse[side] = s.engine.kernels.center(
                s.sums, side, s.origin, s.d, s.engine.policy.spherical, s.centers + side * s.span,
                work_of(s.engine, s.worker))
        else:
            s.side_sse[side] = 0
            memcpy(s.centers + side * s.span, s.pivots + side * s.span, s.d * sizeof(double))


cdef inline double shift(const Split* s) noexcept nogil:
    """How much the SSE fell when the pivots moved to the centres."""
    cdef int64_t span = s.span
    return (
        s.sums[WEIGHT] * s.engine.kernels.distance(s.pivots, s.centers, s.d)
        + s.sums[WEIGHT + 1] * s.engine.kernels.distance(s.pivots + span, s.centers + span, s.d))


cdef inline double gain(const Split* s) noexcept nogil:
    return max(s.sse - s.side_sse[0] - s.side_sse[1], 0)


cdef inline double tolerance(const Split* s) noexcept nogil:
    """The drop in SSE at which a split has settled: `tol` times its gain, or up to half its SSE.

    Where the gain dwarfs a column's variance, few rows are near enough to the plane for the
    centres' remaining noise to move them, and the bound grows with that ratio.
    """
    cdef double drop = gain(s), tol = s.engine.policy.tol / (8 if s.start == CLUMPED else 1)
    return tol * max(drop, min(s.sse, drop * s.d * (drop / s.sse)) / 2) if drop > 0 else 0


cdef inline bint rough(const Split* s) noexcept nogil:
    """Whether the pass skipped the literal test, so that `predict` might not repeat it."""
    return s.plane.floor < 0


cdef inline void advance(Split* s) noexcept nogil:
    """Move the pivots to the centres. From the default start, where exact passes are not asked
    for, move them on in the direction that the centres have been going while that pays."""
    cdef const Policy* policy = &s.engine.policy
    cdef bint hurry = policy.start == PRINCIPAL and policy.tol > 0
    cdef int64_t j
    memcpy(s.pivots, s.centers, 2 * s.span * sizeof(double))
    if hurry and s.passes > 1 and gain(s) > s.last_gain:
        for j in range(2 * s.span):
            s.pivots[j] += MOMENTUM * (s.centers[j] - s.last_centers[j])
        pivots_to_sphere(s)
    memcpy(s.last_centers, s.centers, 2 * s.span * sizeof(double))
    s.last_gain = gain(s)


cdef inline void decide(Split* s) noexcept nogil:
    """Update the centres, and either settle the split or move its pivots on."""
    cdef const Policy* policy = &s.engine.policy
    update(s)
    if policy.reference:
        s.settled = reference_settled(s)
    elif not (s.refilled or rough(s)):
        s.settled = s.start == FINAL or shift(s) <= tolerance(s)
    if s.engine.observe:
        s.engine.observe(s.engine.observer, s)
    s.passes += 1
    s.settled |= s.passes >= policy.max_passes and not s.refilled
    if not s.settled:
        advance(s)
