# Passes over a split's rows, in chunks. Chunks depend only on the rows, and their results are
# combined in order, so the number of threads changes no bit.

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from common.distance cimport goes_second
from common.matrix cimport padded
from common.platform cimport count_bits
from common.team cimport Job, interrupted, run
from kernel.split.types cimport (
    COUNT, NEAR, SQUARES, VECTORS, WEIGHT, Plane, Rows, bit, part_of, precedes, weight_at,
)
from two_means.reference cimport reference_goes_second
from two_means.state cimport MAX_CHUNKS, Split, least_chunk, sums_size, work_of


cdef struct Pass:
    Split* split
    const Rows* rows
    int64_t chunk, chunks
    # Whichever of these the job needs:
    const Plane* plane
    bint decide
    uint8_t* second
    uint8_t* near
    double* out
    const double* point
    int64_t* positions
    bint both


cdef inline Pass plan(Split* s, const Rows* rows) noexcept nogil:
    cdef Pass p = Pass(s, rows, 0, 0, NULL, False, NULL, NULL, NULL, NULL, NULL, False)
    p.chunk = max(least_chunk(s.engine, s.d), padded(rows.count // MAX_CHUNKS + 1, 64))
    p.chunks = 1 if rows.count <= p.chunk else (rows.count + p.chunk - 1) // p.chunk
    return p


cdef inline Rows chunk_of(const Pass* p, int64_t item, int worker) noexcept nogil:
    cdef int64_t count = min(p.chunk, p.rows.count - item * p.chunk)
    interrupted(p.split.engine.crew, worker, <int64_t>(count * p.split.engine.row_cost) + 256)
    return part_of(p.rows, item * p.chunk, count)


cdef inline bint cancelled(const Split* s) noexcept nogil:
    return interrupted(s.engine.crew, s.worker, 0)


cdef inline bint each_chunk(Pass* p, Job job) noexcept nogil:
    """False means that the fit is cancelled, and that the pass may not have written its results."""
    cdef Split* s = p.split
    cdef int64_t item
    if s.shared:
        run(s.engine.crew, job, p, p.chunks)
    else:
        for item in range(p.chunks):
            if not cancelled(s):
                job(p, item, s.worker)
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
        for i in range(start, start + 8 if near[start >> 3] else start):
            if bit(near, i):
                s.engine.layout.fetch(rows, i, row)
                if s.engine.policy.reference:
                    side = reference_goes_second(s, row)
                else:
                    side = goes_second(row, s.pivots, s.pivots + s.span, 0, s.d)
                second[i >> 3] |= side << (i & 7)
                add_row(s, sums, side, row, weight_at(rows, i))


cdef inline void _sweep_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Split* s = p.split
    cdef Rows rows = chunk_of(p, item, worker)
    cdef int64_t size = sums_size(s.span), at = item * p.chunk >> 3
    cdef double* sums = s.partials + (item * size if s.shared else 0) if item else p.out
    cdef double* work = work_of(s.engine, worker)
    memset(sums, 0, size * sizeof(double))
    s.engine.layout.sweep(&rows, p.plane, sums, p.second + at, p.near + at, work)
    if p.decide and sums[NEAR]:
        _decide_near(s, &rows, sums, p.second + at, p.near + at, work)
    if item and not s.shared:
        add_sums(p.out, sums, s.span)


cdef inline bint sweep(
    Split* s, const Rows* rows, const Plane* plane, bint decide, double* sums, uint8_t* second,
    uint8_t* near,
) noexcept nogil:
    """Sum the rows by side. With `decide`, near rows are counted and then tested literally."""
    cdef Pass p = plan(s, rows)
    cdef int64_t item
    p.plane, p.decide, p.out, p.second, p.near = plane, decide, sums, second, near
    if not each_chunk(&p, _sweep_chunk):
        return False
    for item in range(1, p.chunks if s.shared else 0):
        add_sums(sums, s.partials + item * sums_size(s.span), s.span)
    return True


cdef inline void _move_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Split* s = p.split
    cdef Rows rows = chunk_of(p, item, worker)
    cdef int64_t start = item * p.chunk, before = p.positions[item]
    cdef int64_t first_marked = s.rows.count - p.positions[p.chunks] if p.both else 0
    cdef Rows clear = part_of(&s.spare, start - before, 0)
    cdef Rows marked = part_of(&s.spare, first_marked + before, p.positions[item + 1] - before)
    if s.engine.policy.skip_row_ids:
        rows.ids = NULL
    s.engine.layout.move(&rows, p.second + (start >> 3), &clear if p.both else NULL, &marked)


cdef inline int64_t move(Split* s, uint8_t* mask, bint both) noexcept nogil:
    """Copy the marked rows to `spare`, after the others if `both`. Return how many are marked."""
    cdef int64_t before[MAX_CHUNKS + 1]
    cdef Pass p = plan(s, &s.rows)
    cdef int64_t item, word, count = s.rows.count, marked = 0
    for word in range((count + 7) >> 3, padded(count, 64) >> 3):
        mask[word] = 0
    for item in range(p.chunks):
        before[item] = marked
        for word in range(item * p.chunk >> 6, (min((item + 1) * p.chunk, count) + 63) >> 6):
            marked += count_bits((<const uint64_t*>mask)[word])
    before[p.chunks] = marked
    p.second, p.both, p.positions = mask, both, before
    each_chunk(&p, _move_chunk)
    return marked


cdef inline void _distances_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Rows rows = chunk_of(p, item, worker)
    cdef double* work = work_of(p.split.engine, worker)
    p.split.engine.layout.distances(&rows, p.point, p.out + item * p.chunk, work)


cdef inline void distances(
    Split* s, const Rows* rows, const double* point, double* out
) noexcept nogil:
    cdef Pass p = plan(s, rows)
    p.point, p.out = point, out
    each_chunk(&p, _distances_chunk)


cdef inline int64_t farthest(
    Split* s, const Rows* rows, const double* point, double* squares
) noexcept nogil:
    """The position of the first row that is farthest from a point; `squares` gets all distances."""
    cdef int64_t i, best = 0
    cdef double top = 0
    distances(s, rows, point, squares)
    for i in range(rows.count):
        if squares[i] > top:
            best, top = i, squares[i]
    return best


cdef inline void _extremes_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Rows rows = chunk_of(p, item, worker)
    p.split.engine.layout.extremes(&rows, p.positions + 2 * item, work_of(p.split.engine, worker))


cdef inline void extremes(Split* s) noexcept nogil:
    """Make pivots of the rows lowest and highest in the first column, ties to the lower row."""
    cdef int64_t positions[2 * MAX_CHUNKS]
    cdef Pass p = plan(s, &s.rows)
    cdef double* row = work_of(s.engine, s.worker)
    cdef int64_t item
    cdef int end
    p.positions = positions
    for item in range(p.chunks if each_chunk(&p, _extremes_chunk) else 0):
        for end in range(2):
            s.engine.layout.fetch(&s.rows, item * p.chunk + positions[2 * item + end], row)
            if item == 0 or precedes(row, s.pivots + end * s.span, s.d, 1 - 2 * end):
                memcpy(s.pivots + end * s.span, row, s.d * sizeof(double))


cdef inline void _fill_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Rows rows = chunk_of(p, item, worker)
    cdef int64_t i, start = item * p.chunk
    for i in range(rows.count):
        rows.ids[i] = p.positions[start + i] if p.positions else start + i
    if rows.columns:
        p.split.engine.kernels.fill(&rows, work_of(p.split.engine, worker))


cdef inline bint fill(Split* s, const int64_t* ids) noexcept nogil:
    """Make the split's rows those of the source that `ids` names; NULL names all."""
    cdef Pass p = plan(s, &s.rows)
    p.positions = <int64_t*>ids
    return each_chunk(&p, _fill_chunk)


cdef inline bint cancels(double sse, double squares) noexcept nogil:
    """Whether an SSE has lost more than 12 bits to a far origin."""
    return sse * 4096 < squares


cdef inline double measure(Split* s, const Rows* rows, double* center) noexcept nogil:
    """Write the centre of some rows and return their SSE, or NaN if a distance is not finite.

    Summing about one of the rows makes copies of one point come out exact. Overwrites the split's
    origin, sums and masks.
    """
    cdef Plane nowhere = Plane(s.origin, s.zeros, 1, 0, 0, -1)
    cdef double sse = 0
    cdef int attempt
    if cancelled(s):
        return 0
    s.engine.layout.fetch(rows, 0, s.origin)
    for attempt in range(2):
        if attempt:
            memcpy(s.origin, center, s.d * sizeof(double))
        if not sweep(s, rows, &nowhere, False, s.sums, s.second, s.near) or s.sums[NEAR]:
            return NAN
        sse = s.engine.kernels.center(
            s.sums, 0, s.origin, s.d, s.engine.policy.spherical, center,
            work_of(s.engine, s.worker))
        if not cancels(sse, s.sums[SQUARES]):
            break
    return sse
