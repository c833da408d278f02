# The first two pivots of a split.

from libc.math cimport frexp, ldexp, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from common.matrix cimport padded
from common.random cimport uniform
from kernel.split.types cimport (
    COLUMN_SCRATCH, GAP, NOTHING, PACKED_COLUMNS, ROW_SCRATCH, START, Found, Sample, weight_at,
)
from two_means.passes cimport cancelled, distances, extremes, farthest
from two_means.state cimport EXTREMES, PLUS_PLUS, PRINCIPAL, Split, reserve, work_of


cdef inline double power_of_two(double value) noexcept nogil:
    """The largest that is not above `value`; scaling by it rounds nothing."""
    cdef int exponent
    frexp(value, &exponent)
    return ldexp(0.5, exponent) if value > 0 else 0


cdef inline double* row_values(const Split* s) noexcept nogil:
    """A double for each row, in the part of the other buffer that is this split's to use."""
    return <double*>s.spare.ids


cdef inline void _draw(
    Split* s, const double* chances, double total, int64_t count, int64_t* positions
) noexcept nogil:
    """One row from each of `count` equal shares of the total of weight times chance (NULL: 1)."""
    cdef int64_t i, position = -1, last = s.rows.count - 1
    cdef double target, passed = 0, step = total / count
    for i in range(count):
        target = (i + uniform(&s.random)) * step
        if not chances and not s.rows.source.weights:
            position = min(<int64_t>target, last)
        else:
            while position < 0 or (passed <= target and position < last):
                position += 1
                passed += weight_at(&s.rows, position) * (chances[position] if chances else 1)
        positions[i] = position


cdef inline double _weighted_sum(const Split* s, const double* values) noexcept nogil:
    cdef double total = 0
    cdef int64_t i
    for i in range(s.rows.count):
        total += weight_at(&s.rows, i) * values[i]
    return total


cdef inline void _random_rows(Split* s, bint by_distance) noexcept nogil:
    """A row by weight, and a different one by weight or by weight times squared distance."""
    cdef double* chances = row_values(s)
    cdef int64_t i, position
    _draw(s, NULL, s.weight, 1, &position)
    s.engine.layout.fetch(&s.rows, position, s.pivots)
    distances(s, &s.rows, s.pivots, chances)
    for i in range(0 if by_distance else s.rows.count):
        chances[i] = chances[i] > 0
    _draw(s, chances, _weighted_sum(s, chances), 1, &position)
    s.engine.layout.fetch(&s.rows, position, s.pivots + s.span)


cdef inline void far_apart_rows(Split* s) noexcept nogil:
    """Pivots that separate something, unless all the rows are one point."""
    s.engine.layout.fetch(&s.rows, 0, s.pivots)
    s.engine.layout.fetch(
        &s.rows, farthest(s, &s.rows, s.pivots, row_values(s)), s.pivots + s.span)


cdef inline int64_t sample_size(int64_t n, int64_t d, double row_cost) noexcept nogil:
    """How many of a node's n rows the search sees.

    A gap shows only if each cluster has several rows in the sample, and a plane in many columns
    cuts many clusters. A sample may take 2 MB, or 12 bytes for each of the node's rows.
    """
    cdef int64_t wanted = max(
        512 if d >= PACKED_COLUMNS else 1024, min(4096 if d < 8 else 16384, n // 4))
    cdef int64_t room = max(12 * n, <int64_t>1 << 21) // (2 * <int64_t>row_cost)
    cdef int64_t size = max(128, min(wanted, room))
    return n if 2 * n <= 3 * size else size


cdef inline int64_t lay_out(Sample* sample, float* memory) noexcept nogil:
    """Place the arrays of a sample that has its `rows` and `count`, and give each row weight 1.

    Returns the floats that they take; if `memory` is NULL, does nothing else.
    """
    cdef bint sparse = sample.rows.source.indptr != NULL
    cdef int64_t i, d = sample.rows.d, rows = padded(sample.count, 16)
    sample.d, sample.by_column = d, d < PACKED_COLUMNS and not sparse
    sample.columns = padded(d, 16 if sample.by_column else 32)
    sample.pitch = rows if sample.by_column else sample.columns // 2
    cdef int64_t before = (1 + ROW_SCRATCH) * rows + COLUMN_SCRATCH * sample.columns
    if memory:
        sample.weights, sample.scratch = memory, memory + rows
        sample.values, sample.partials = NULL if sparse else memory + before, memory + before
        for i in range(rows):
            memory[i] = i < sample.count
        for i in range(d if sample.by_column else 0):
            memset(sample.values + (i + 1) * rows - 16, 0, 16 * sizeof(float))
    if sparse:
        return before + (sample.parts - 1) * sample.columns
    return before + sample.pitch * (d if sample.by_column else sample.count)


cdef inline bint misleads(double sampled, double mean_square) noexcept nogil:
    """Where a few far rows carry the SSE, a plain sample has too few or too many of them."""
    return not mean_square / 1.3 < sampled < mean_square * 1.3


cdef inline void _draw_by_distance(Split* s, Sample* sample, int64_t* positions) noexcept nogil:
    """Half by weight and half by share of the SSE: a lightweight coreset (Bachem et al., 2018)."""
    cdef double* chances = row_values(s)
    cdef double mean = s.sse / s.weight
    cdef int64_t i
    distances(s, &s.rows, s.center, chances)
    for i in range(s.rows.count):
        chances[i] += mean
    _draw(s, chances, 2 * s.sse, sample.count, positions)
    for i in range(sample.count):
        sample.weights[i] = <float>(2 * mean / chances[positions[i]])


cdef inline Found _principal(Split* s) noexcept nogil:
    cdef int64_t i, count = sample_size(s.rows.count, s.d, s.engine.row_cost)
    cdef Sample sample
    if s.rows.source.indptr:  # Such a sample takes no room, and rare columns need many rows.
        count = min(s.rows.count, max(32768, s.rows.count // 4))
        sample.crew, sample.parts = s.engine.crew if s.shared else NULL, 1
        while sample.parts < 16 and count * s.engine.row_cost >= 4 * sample.parts * (s.d + 8192):
            sample.parts *= 2
    cdef double mean_square = s.sse / s.weight
    cdef double* work = work_of(s.engine, s.worker)
    sample.rows, sample.count = &s.rows, count
    cdef int64_t* positions = <int64_t*>reserve(
        s.engine, 2 * s.worker + 1, 8 * padded(count, 8) + 4 * lay_out(&sample, NULL))
    if not positions or not mean_square > 0:
        return NOTHING
    lay_out(&sample, <float*>(positions + padded(count, 8)))
    sample.center = s.center if sample.values else s.zeros
    sample.factor = 1 / power_of_two(sqrt(mean_square))
    sample.mean_square = mean_square * sample.factor * sample.factor
    sample.positions = positions if count < s.rows.count else NULL
    if sample.positions:
        _draw(s, NULL, s.weight, count, positions)
    elif s.rows.source.weights:
        for i in range(count):
            sample.weights[i] = <float>(weight_at(&s.rows, i) * count / s.weight)
    if sample.values:
        s.engine.layout.gather(&sample, work)
    if sample.values != NULL and sample.positions != NULL:
        if misleads(s.engine.kernels.sample_squares(&sample) / count, sample.mean_square):
            _draw_by_distance(s, &sample, positions)
            s.engine.layout.gather(&sample, work)
    if cancelled(s):
        return NOTHING
    return s.engine.kernels.principal(&sample, s.engine.policy.tol, s.pivots)


cdef inline void pivots_to_sphere(Split* s) noexcept nogil:
    cdef double* pivot
    cdef double length
    cdef int64_t side, j
    for side in range(2 if s.engine.policy.spherical else 0):
        pivot = s.pivots + side * s.span
        length = sqrt(s.engine.kernels.distance(pivot, s.zeros, s.d))
        for j in range(s.d if length > 0 else 0):
            pivot[j] /= length


cdef inline void choose_pivots(Split* s, int64_t trial) noexcept nogil:
    """A deterministic start serves the first trial; the others are k-means++."""
    cdef int start = s.engine.policy.start
    cdef Found found = NOTHING
    if start == EXTREMES and trial == 0:
        extremes(s)
    elif start == PRINCIPAL and trial == 0:
        found = _principal(s)
        if found == NOTHING:
            far_apart_rows(s)
        elif found == START:  # Moving the pivots would move the plane out of a gap.
            pivots_to_sphere(s)
    else:
        _random_rows(s, start <= PLUS_PLUS)
    s.in_gap = found == GAP
