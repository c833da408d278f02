# Assigning rows to the pivots, while skipping those that cannot change side.
#
# Between two planes, a row's margin changes by at most |n - n'| sqrt(r) + |level - level'|, and
# sqrt(r) <= r / (2 spread) + spread / 2. So with
#
#     drift = max(|n - n'|, |n - n'| / 2 + |level - level'| / spread)
#
# it changes by at most drift (r / (2 spread) + spread). A row whose margin exceeds that form for
# some `width` keeps its side under every plane within that drift, and is summed once.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from kernel.split.types cimport NEAR, Plane, bit, part_of
from two_means.passes cimport add_sums, end_sweep, marked_rows, post_move, post_sweep
from two_means.reference cimport widen_for_error
from two_means.state cimport PRINCIPAL, SPARSE_SAMPLE, Policy, Split, work_of
from two_means.steps cimport MODERATE, SLIGHT, Group, step

cdef enum:
    LEAST_VALUES = 4096  # A smaller node is swept whole.


cdef inline double _drift(const Split* s, const Plane* other) noexcept nogil:
    cdef double turn = sqrt(s.engine.kernels.distance(s.plane.normal, other.normal, s.d))
    return max(turn, 0.5 * turn + fabs(s.plane.level - other.level) / s.spread)


cdef inline bint _band_holds(const Split* s) noexcept nogil:
    """Whether no frozen row can be near the plane now. The last percent allows for rounding."""
    cdef double drift = _drift(s, &s.band_plane)
    return (
        drift / (2 * s.spread) + 2 * s.plane.slope < 0.99 * s.band_plane.slope
        and drift * s.spread + 2 * s.plane.floor < 0.99 * s.band_plane.floor)


cdef inline void _copy_plane(const Split* s, Plane* to) noexcept nogil:
    memcpy(to.normal, s.plane.normal, s.d * sizeof(double))
    to.level = s.plane.level


cdef inline void _try_band(Split* s) noexcept nogil:
    """Freeze the far rows, if the plane has slowed down enough for a thin band to last."""
    cdef double width = 4 * _drift(s, &s.last_plane)
    if not width * s.spread < 0.1 * s.plane.gap:
        return
    _copy_plane(s, &s.band_plane)
    s.band_plane.slope, s.band_plane.floor = width / (2 * s.spread), width * s.spread
    s.band_plane.gap, s.band_plane.shifted = s.plane.gap, s.plane.shifted
    s.band_is_due = _band_holds(s)
    if s.band_is_due:
        post_sweep(s, &s.rows, &s.band_plane, False, s.frozen, s.second, s.near)


cdef inline void _round_normal(Split* s) noexcept nogil:
    """Round the normal to floats. That moves a margin by at most 2^-24 sqrt(r)."""
    cdef double* normal = s.plane.normal
    cdef int64_t j
    for j in range(s.d):
        normal[j] = <float>normal[j]
    s.plane.slope += 6e-8 / s.spread
    s.plane.floor += 6e-8 * s.spread


cdef inline bint _many_may_tie(const Split* s) noexcept nogil:
    """A sparse row that shares no column with two pivots of one length is equally far from both.

    The first pivots may lack its columns if they are single rows, or come from a sample.
    """
    cdef const Policy* policy = &s.engine.policy
    if policy.start != PRINCIPAL or policy.trials > 1:
        return True
    return policy.spherical and s.rows.count > SPARSE_SAMPLE


cdef inline void _aim(Split* s) noexcept nogil:
    """Set the plane between the pivots, and decide whether a band will do."""
    cdef const Policy* policy = &s.engine.policy
    s.engine.kernels.aim(
        &s.plane, s.pivots, s.pivots + s.span, s.d, 0, work_of(s.engine, s.worker))
    if policy.reference:
        widen_for_error(s)
    elif not s.rows.source.indptr:
        if not s.plane.shifted:
            _round_normal(s)
    elif s.passes == 0 and _many_may_tie(s):  # A literal test of a tie reads every column.
        s.plane.level, s.plane.slope, s.plane.floor = s.plane.level + s.plane.floor, 0, -1
    if s.passes and s.rows.count * s.engine.row_cost >= LEAST_VALUES and not s.careful:
        s.banded = s.banded and _band_holds(s)
        if not s.banded and s.passes >= 2:
            _try_band(s)
        _copy_plane(s, &s.last_plane)


cdef inline void _copy_band(Split* s) noexcept nogil:
    if s.band_is_due:
        end_sweep(s)
        post_move(s, s.near, False)
        s.band = part_of(&s.spare, 0, marked_rows(s))
        s.frozen[NEAR] = 0
        s.banded, s.band_is_due = True, False


cdef inline void _sweep(Split* s) noexcept nogil:
    if s.banded:
        post_sweep(s, &s.band, &s.plane, True, s.sums, s.band_second, s.band_near)
    else:
        post_sweep(s, &s.rows, &s.plane, True, s.sums, s.second, s.near)


cdef inline bint assign(Group* g) noexcept nogil:
    """Sum each split's rows by their nearer pivot. Call `end_assignment` on each split next.

    False means that the fit is cancelled.
    """
    cdef int64_t i
    step(g, _aim, MODERATE)
    for i in range(g.count):
        if g.splits[i].band_is_due:
            step(g, _copy_band, MODERATE)
            break
    return step(g, _sweep, SLIGHT)


cdef inline void end_assignment(Split* s) noexcept nogil:
    end_sweep(s)
    if s.banded:
        add_sums(s.sums, s.frozen, s.span)


cdef inline void dissolve_band(Split* s) noexcept nogil:
    """Make `second` the last assignment of all the rows, and free `spare`."""
    cdef int64_t word, position = 0
    cdef uint64_t members, seconds
    if not s.banded:
        return
    for word in range((s.rows.count + 63) >> 6):
        members, seconds = (<const uint64_t*>s.near)[word], 0  # The move cleared the excess bits.
        while members:
            seconds |= members & -members & -<uint64_t>bit(s.band_second, position)
            position += 1
            members &= members - 1
        (<uint64_t*>s.second)[word] |= seconds
    s.banded = False
