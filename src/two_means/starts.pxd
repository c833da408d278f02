# The first two pivots of a split.

from libc.math cimport frexp, ldexp, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from common.matrix cimport padded
from common.random cimport uniform
from kernel.split.types cimport (
    COLUMN_SCRATCH, FINAL, FINE_TOL, MANY_COLUMNS, NOTHING, PACKED_COLUMNS, ROUGH_TOL, ROW_SCRATCH,
    START, Found, Quad, Rows, Sample, sampled_row, weight_at,
)
from two_means.measures cimport distances, extremes, farthest
from two_means.passes cimport cancelled, chunk_of, post, run_posted
from two_means.state cimport (
    EXTREMES, GIVEN, PLUS_PLUS, PRINCIPAL, SPARSE_SAMPLE, Split, scratch, work_of,
)


cdef inline double power_of_two(double value) noexcept nogil:
    """The largest that is not above `value`; scaling by it rounds nothing."""
    cdef int exponent
    frexp(value, &exponent)
    return ldexp(0.5, exponent) if value > 0 else 0


cdef inline double* row_values(const Split* s) noexcept nogil:
    """A double for each row, in the part of the other buffer that is this split's to use."""
    return <double*>s.spare.ids


cdef inline void _total_chunk(void* context, int64_t item, int worker) noexcept nogil:
    """Sum weight times chance over each block of 64 rows, into the memory of the `near` mask."""
    cdef Split* s = <Split*>context
    cdef Rows rows = chunk_of(s, item, worker)
    cdef int64_t i, block, first = item * s.posted.chunk
    cdef const double* chances = s.posted.point
    cdef double total
    for block in range(0, rows.count, 64):
        total = 0
        for i in range(block, min(block + 64, rows.count)):
            total += weight_at(&rows, i) * (chances[first + i] if chances else 1)
        (<double*>s.near)[(first + block) >> 6] = total


cdef inline void _draw(
    Split* s, const double* chances, int64_t count, int64_t* positions
) noexcept nogil:
    """One row from each of `count` equal shares of the total of weight times chance (NULL: 1)."""
    cdef const double* blocks = <const double*>s.near
    cdef int64_t i, taken = 0, n = s.rows.count
    cdef double target, passed = 0, total = 0, share = <double>n / count
    if not chances and not s.rows.source.weights:
        for i in range(count):
            positions[i] = min(<int64_t>((i + uniform(&s.random)) * share), n - 1)
        return
    post(s, _total_chunk, &s.rows).point = chances
    run_posted(s)
    for i in range((n + 63) >> 6):
        total += blocks[i]
    share = total / count
    for i in range(count):
        target = (i + uniform(&s.random)) * share
        while taken == 0 or (passed <= target and taken < n):
            if taken & 63 == 0 and taken + 64 < n and passed + blocks[taken >> 6] <= target:
                passed += blocks[taken >> 6]
                taken += 64
            else:
                passed += weight_at(&s.rows, taken) * (chances[taken] if chances else 1)
                taken += 1
        positions[i] = taken - 1


cdef inline void _random_rows(Split* s, bint by_distance) noexcept nogil:
    """A row by weight, and a different one by weight or by weight times squared distance."""
    cdef double* chances = row_values(s)
    cdef int64_t i, position
    _draw(s, NULL, 1, &position)
    s.engine.row_kernels.fetch(&s.rows, position, s.pivots)
    distances(s, &s.rows, s.pivots, chances)
    if not by_distance:
        for i in range(s.rows.count):
            chances[i] = chances[i] > 0
    _draw(s, chances, 1, &position)
    s.engine.row_kernels.fetch(&s.rows, position, s.pivots + s.span)


cdef inline void far_apart_rows(Split* s) noexcept nogil:
    """Pivots that separate something, unless all the rows are one point."""
    s.engine.row_kernels.fetch(&s.rows, 0, s.pivots)
    s.engine.row_kernels.fetch(
        &s.rows, farthest(s, &s.rows, s.pivots, row_values(s)), s.pivots + s.span)


cdef inline int64_t sample_size(int64_t n, int64_t d, double tol) noexcept nogil:
    """How many of a node's n rows the search sees.

    A gap shows only if each cluster has several rows in the sample, and a plane in many columns
    cuts many clusters. A sample may take 2 MB, or 12 bytes for each of the node's rows.
    """
    cdef int64_t wanted = max(
        512 if d >= PACKED_COLUMNS else 1024, min(4096 if d < 8 else 16384, n // 4))
    if tol >= ROUGH_TOL:
        wanted = max(256, min(2048, n // 8))
    cdef int64_t room = max(12 * n, <int64_t>1 << 21) // (2 * d)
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
    cdef int64_t before = (2 + ROW_SCRATCH) * rows + COLUMN_SCRATCH * sample.columns
    if memory:
        sample.weights, sample.squares, sample.scratch = memory, memory + rows, memory + 2 * rows
        sample.values, sample.partials = NULL if sparse else memory + before, memory + before
        for i in range(rows):
            memory[i] = i < sample.count
        if sample.by_column:
            for i in range(d):
                memset(sample.values + (i + 1) * rows - 16, 0, 16 * sizeof(float))
    if sparse:
        return before + (sample.parts - 1) * sample.columns
    return before + sample.pitch * (d if sample.by_column else sample.count)


cdef inline bint is_thorough(int64_t depth, int64_t count, int64_t d, double tol) noexcept nogil:
    """Whether a dense sample is searched from several starts, and checked more strictly.

    The first splits decide most about a tree, and in few columns their starts differ most. The
    samples of one level may have 2^18 values in all.
    """
    cdef int levels = 4 if d < PACKED_COLUMNS else 2 if d < MANY_COLUMNS else 0
    return tol < FINE_TOL and depth < levels and count * d << depth <= 1 << 18


cdef inline bint misleads(double sampled, double mean_square, bint thorough) noexcept nogil:
    """Where a few far rows carry the SSE, a plain sample has too few or too many of them."""
    cdef double allowed = 1.1 if thorough else 1.3
    return not mean_square / allowed < sampled < mean_square * allowed


cdef inline void _draw_by_distance(Split* s, Sample* sample, int64_t* positions) noexcept nogil:
    """Half by weight and half by share of the SSE: a lightweight coreset (Bachem et al., 2018)."""
    cdef double* chances = row_values(s)
    cdef double mean = s.sse / s.weight
    cdef int64_t i
    distances(s, &s.rows, s.center, chances)
    for i in range(s.rows.count):
        chances[i] += mean
    _draw(s, chances, sample.count, positions)
    for i in range(sample.count):
        sample.weights[i] = <float>(2 * mean / chances[positions[i]])


cdef inline void _weigh_all_rows(const Split* s, Sample* sample) noexcept nogil:
    cdef int64_t i
    if s.rows.source.weights:
        for i in range(sample.count):
            sample.weights[i] = <float>(weight_at(&s.rows, i) * sample.count / s.weight)


cdef inline void _dense_sample(
    Split* s, Sample* sample, int64_t count, bint thorough
) noexcept nogil:
    cdef double* work = work_of(s.engine, s.worker)
    sample.count, sample.center = count, s.center
    cdef int64_t* positions = <int64_t*>scratch(s, 8 * padded(count, 8) + 4 * lay_out(sample, NULL))
    if not positions:
        return
    lay_out(sample, <float*>(positions + padded(count, 8)))
    sample.positions = positions if count < s.rows.count else NULL
    if sample.positions:
        _draw(s, NULL, count, positions)
    else:
        _weigh_all_rows(s, sample)
    s.engine.row_kernels.gather(sample, work)
    if sample.positions != NULL and misleads(
        s.engine.kernels.sample_squares(sample) / count, sample.mean_square, thorough
    ):
        _draw_by_distance(s, sample, positions)
        s.engine.row_kernels.gather(sample, work)


cdef inline int64_t _quads_of(const Sample* sample, int64_t i) noexcept nogil:
    cdef const int64_t* edges = sample.rows.source.indptr + sampled_row(sample, i)
    return (edges[1] - edges[0] + 3) >> 2


cdef inline bint _repeats(const Sample* sample, int64_t i) noexcept nogil:
    return sample.positions != NULL and i > 0 and sample.positions[i] == sample.positions[i - 1]


cdef inline void _sparse_sample(Split* s, Sample* sample) noexcept nogil:
    """Rare columns need a large sample. A row that is drawn repeatedly is copied only once."""
    cdef int64_t i, quads = 0, first = 0
    cdef int64_t count = min(s.rows.count, max(<int64_t>SPARSE_SAMPLE, s.rows.count // 4))
    sample.count, sample.center, sample.positions = count, s.origin, NULL
    if count < s.rows.count:
        sample.positions = s.spare.ids
        _draw(s, NULL, count, s.spare.ids)
    for i in range(count):
        if not _repeats(sample, i):
            quads += _quads_of(sample, i)
    sample.unit_rows = s.rows.source.scale != NULL and not s.plane.shifted
    sample.crew, sample.parts = s.engine.crew if s.has_team else NULL, 1
    while sample.parts < 64 and quads >= sample.parts * (s.d + 8192):
        sample.parts *= 2
    cdef int64_t floats = lay_out(sample, NULL)
    cdef float* memory = <float*>scratch(s, 4 * floats + 8 * (count + 1) + quads * sizeof(Quad))
    if not memory:
        return
    lay_out(sample, memory)
    if not sample.positions:
        _weigh_all_rows(s, sample)
    cdef int64_t* starts = <int64_t*>(memory + floats)
    sample.starts, sample.quads, starts[0] = starts, <Quad*>(starts + count + 1), 0
    for i in range(count):
        if _repeats(sample, i):
            starts[i + 1], sample.weights[i] = starts[i], 0
            sample.weights[first] += 1
        else:
            starts[i + 1], first = starts[i] + _quads_of(sample, i), i
    s.engine.row_kernels.gather(sample, NULL)


cdef inline Found _principal(Split* s) noexcept nogil:
    cdef Sample sample
    cdef double mean_square = s.sse / s.weight, tol = s.engine.policy.tol
    cdef int64_t count, depth = s.engine.policy.root_depth + s.task.node.depth
    cdef bint thorough = False
    if not mean_square > 0:
        return NOTHING
    sample.rows, sample.factor = &s.rows, 1 / power_of_two(sqrt(mean_square))
    sample.mean_square = mean_square * sample.factor * sample.factor
    if s.rows.source.indptr:
        _sparse_sample(s, &sample)
    else:
        count = sample_size(s.rows.count, s.d, tol)
        thorough = is_thorough(depth, count, s.d, tol)
        _dense_sample(s, &sample, count, thorough)
    if cancelled(s):
        return NOTHING
    return s.engine.kernels.principal(&sample, tol, thorough, s.pivots)


cdef inline void pivots_to_sphere(Split* s) noexcept nogil:
    cdef double* pivot
    cdef double length
    cdef int64_t side, j
    if not s.engine.policy.spherical:
        return
    for side in range(2):
        pivot = s.pivots + side * s.span
        length = sqrt(s.engine.kernels.distance(pivot, s.zeros, s.d))
        if length > 0:
            for j in range(s.d):
                pivot[j] /= length


cdef inline void choose_pivots(Split* s) noexcept nogil:
    """A deterministic start serves the first trial; the others are k-means++."""
    cdef int side, start = s.engine.policy.start
    s.start = START
    if start == GIVEN:
        for side in range(2):
            memcpy(
                s.pivots + side * s.span, s.task.starts + (2 * s.trial + side) * s.d,
                s.d * sizeof(double))
    elif start == EXTREMES and s.trial == 0:
        extremes(s)
    elif start == PRINCIPAL and s.trial == 0:
        s.start = _principal(s)
        if s.start == NOTHING:
            far_apart_rows(s)
        elif s.start != FINAL:
            pivots_to_sphere(s)
    else:
        _random_rows(s, start <= PLUS_PLUS)
