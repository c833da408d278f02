# Passes over a split's rows, in chunks. Chunks depend only on the rows, and their results are
# combined in order, so the number of threads changes no bit.
#
# A `post_` function only describes a pass, which two_means.steps then runs together with those of
# other splits. The other functions run theirs at once.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memset

from common.distance cimport goes_second
from common.matrix cimport padded
from common.platform cimport count_bits
from common.team cimport Job, interrupted, run
from kernel.split.types cimport (
    COUNT, NEAR, SQUARES, VECTORS, WEIGHT, Plane, Rows, bit, part_of, weight_at,
)
from two_means.reference cimport reference_goes_second
from two_means.state cimport (
    CHUNK_VALUES, MAX_CHUNKS, Pass, Split, least_chunk, sums_size, work_of,
)


cdef inline Pass* post(Split* s, Job job, const Rows* rows) noexcept nogil:
    """The job will be given the split as its context."""
    cdef Pass* p = &s.posted
    p.job, p.rows, p.chunk, p.chunks = job, rows, 256, 1
    if rows.count > p.chunk:
        p.chunk = max(least_chunk(s.engine, s.d), padded(rows.count // MAX_CHUNKS + 1, 64))
        p.chunks = (rows.count + p.chunk - 1) // p.chunk
    return p


cdef inline Rows chunk_of(const Split* s, int64_t item, int worker) noexcept nogil:
    cdef const Pass* p = &s.posted
    cdef int64_t count = min(p.chunk, p.rows.count - item * p.chunk)
    interrupted(s.engine.crew, worker, <int64_t>(count * s.engine.row_cost) + 256)
    return part_of(p.rows, item * p.chunk, count)


cdef inline bint cancelled(const Split* s) noexcept nogil:
    return interrupted(s.engine.crew, s.worker, 0)


cdef inline bint run_posted(Split* s) noexcept nogil:
    """False means that the fit is cancelled, and that the pass may not have written its results."""
    cdef int64_t item
    if s.has_team:
        run(s.engine.crew, s.posted.job, s, s.posted.chunks)
    else:
        for item in range(s.posted.chunks):
            if not cancelled(s):
                s.posted.job(s, item, s.worker)
    s.posted.job = NULL
    return not cancelled(s)


cdef inline void add_sums(double* total, const double* more, int64_t span) noexcept nogil:
    cdef int64_t j
    for j in range(sums_size(span)):
        total[j] += more[j]


cdef inline void add_row(
    const Split* s, double* sums, int side, const double* row, double weight
) noexcept nogil:
    """A negative weight takes the row away."""
    cdef double a, squares = 0
    cdef int64_t j
    for j in range(s.d):
        a = row[j] - s.origin[j]
        sums[VECTORS + side * s.span + j] += weight * a
        squares += a * a
    sums[COUNT + side] += 1 if weight > 0 else -1
    sums[WEIGHT + side] += weight
    sums[SQUARES + side] += weight * squares


cdef inline void _decide_near(
    const Split* s, const Rows* rows, double* sums, uint8_t* second, const uint8_t* near,
    double* row,
) noexcept nogil:
    cdef int64_t start, i
    cdef int side
    for start in range(0, rows.count, 8):
        if not near[start >> 3]:
            continue
        for i in range(start, start + 8):
            if bit(near, i):
                s.engine.row_kernels.fetch(rows, i, row)
                if s.engine.policy.reference:
                    side = reference_goes_second(s, row)
                else:
                    side = goes_second(row, s.pivots, s.pivots + s.span, 0, s.d)
                second[i >> 3] |= side << (i & 7)
                add_row(s, sums, side, row, weight_at(rows, i))


cdef inline void _sweep_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Split* s = <Split*>context
    cdef const Pass* p = &s.posted
    cdef Rows rows = chunk_of(s, item, worker)
    cdef int64_t size = sums_size(s.span), at = item * p.chunk >> 3
    cdef double* sums = s.partials + (item * size if s.shared else 0) if item else p.out
    cdef double* work = work_of(s.engine, worker)
    memset(sums, 0, size * sizeof(double))
    s.engine.row_kernels.sweep(&rows, p.plane, sums, p.second + at, p.near + at, work)
    if p.decide and sums[NEAR]:
        _decide_near(s, &rows, sums, p.second + at, p.near + at, work)
    if item and not s.shared:
        add_sums(p.out, sums, s.span)


cdef inline void post_sweep(
    Split* s, const Rows* rows, const Plane* plane, bint decide, double* sums, uint8_t* second,
    uint8_t* near,
) noexcept nogil:
    """Sum the rows by side. With `decide`, near rows are counted and then tested literally.

    Call `end_sweep` after the pass has run.
    """
    cdef Pass* p = post(s, _sweep_chunk, rows)
    p.plane, p.decide, p.out, p.second, p.near = plane, decide, sums, second, near


cdef inline void _add_stripe(void* context, int64_t stripe, int worker) noexcept nogil:
    """Add one stripe of every chunk's record to the first chunk's."""
    cdef const Split* s = <const Split*>context
    cdef int64_t item, j, size = sums_size(s.span)
    cdef double* total = s.posted.out
    cdef const double* more
    for item in range(1, s.posted.chunks):
        more = s.partials + item * size
        for j in range(stripe * _stripe_size(s), min((stripe + 1) * _stripe_size(s), size)):
            total[j] += more[j]


cdef inline int64_t _stripe_size(const Split* s) noexcept nogil:
    return padded(CHUNK_VALUES // s.posted.chunks, 8) if s.has_team else sums_size(s.span)


cdef inline void end_sweep(Split* s) noexcept nogil:
    if not s.shared or s.posted.chunks == 1:
        return
    if s.has_team:
        run(s.engine.crew, _add_stripe, s, (sums_size(s.span) - 1) // _stripe_size(s) + 1)
    else:
        _add_stripe(s, 0, s.worker)


cdef inline void _move_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Split* s = <Split*>context
    cdef const Pass* p = &s.posted
    cdef const int64_t* marks = s.chunk_results  # The marked rows before each chunk.
    cdef Rows rows = chunk_of(s, item, worker)
    cdef int64_t start = item * p.chunk
    cdef int64_t first_marked = s.rows.count - marked_rows(s) if p.both else 0
    cdef Rows clear = part_of(&s.spare, start - marks[item], 0)
    cdef Rows marked = part_of(&s.spare, first_marked + marks[item], marks[item + 1] - marks[item])
    if s.engine.policy.skip_row_ids:
        rows.ids = NULL
    s.engine.row_kernels.move(&rows, p.second + (start >> 3), &clear if p.both else NULL, &marked)


cdef inline void post_move(Split* s, uint8_t* mask, bint both) noexcept nogil:
    """Copy the marked rows to `spare`, after the others if `both`."""
    cdef Pass* p = post(s, _move_chunk, &s.rows)
    cdef int64_t item, word, count = s.rows.count, marked = 0
    for word in range((count + 7) >> 3, padded(count, 64) >> 3):
        mask[word] = 0
    for item in range(p.chunks):
        s.chunk_results[item] = marked
        for word in range(item * p.chunk >> 6, (min((item + 1) * p.chunk, count) + 63) >> 6):
            marked += count_bits((<const uint64_t*>mask)[word])
    s.chunk_results[p.chunks] = marked
    p.second, p.both = mask, both


cdef inline int64_t marked_rows(const Split* s) noexcept nogil:
    """How many rows are marked in the move that was posted last."""
    return s.chunk_results[s.posted.chunks]


cdef inline void _fill_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Split* s = <Split*>context
    cdef Rows rows = chunk_of(s, item, worker)
    cdef const int64_t* ids = s.posted.ids
    cdef int64_t i, start = item * s.posted.chunk
    for i in range(rows.count):
        rows.ids[i] = ids[start + i] if ids else start + i
    if rows.columns:
        s.engine.kernels.fill(&rows, work_of(s.engine, worker))


cdef inline bint fill(Split* s, const int64_t* ids) noexcept nogil:
    """Make the split's rows those of the source that `ids` names; NULL names all."""
    post(s, _fill_chunk, &s.rows).ids = ids
    return run_posted(s)


cdef inline bint cancels(double sse, double squares) noexcept nogil:
    """Whether an SSE has lost more than 12 bits to a far origin."""
    return sse * 4096 < squares
