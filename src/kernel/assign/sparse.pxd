# Sparse rows against centres that are indexed by column, in time proportional to the non-zeros.
#
# A row meets only the centres that share a column with it. With S = |x|^2 + |c|^2 and m values in x
# and c together, both S - 2 x.c and the literal distance are within (m + 4) 2^-52 S of the truth;
# centres that this cannot tell apart are measured literally.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from common.distance cimport sparse_squared_distance
from common.lanes cimport lesser
from common.matrix cimport F64, Source, scale_of
from common.platform cimport atomic_set, count_bits, lowest_bit
from common.simd cimport WIDTH, above, bits, load, real, splat, store, vd
from common.team cimport Crew, interrupted, run
from kernel.assign.types cimport Postings


cdef enum:
    SPARSE_ROWS = 64
    ENTRIES = 256  # Of a row, taken at a time.

cdef struct Stretch:  # Up to ENTRIES of a row's entries.
    int64_t start, count
    double scale, norm
    int32_t listed[ENTRIES]  # Those whose columns have lists.
    int64_t n_listed

cdef struct Context:
    void* job
    Crew* crew


cdef inline void _add_lines(
    const real* values, const Postings* index, Stretch* stretch, int64_t first, int vectors,
    double* scores,
) noexcept nogil:
    """Add to 1 to 4 vectors of scores, from `first` on. The first call also fills the stretch."""
    cdef const int32_t* columns = index.source.columns + stretch.start
    cdef const int32_t* lines = index.lines
    cdef const double* table = index.table + first
    cdef vd totals[4]
    cdef double x, norm = 0, scale = stretch.scale
    cdef int64_t i, line, n_listed = 0, stride = index.stride
    cdef int v
    for v in range(vectors):
        totals[v] = load(scores + first + v * WIDTH)
    for i in range(stretch.count):
        x, line = values[stretch.start + i] * scale, lines[columns[i]]
        for v in range(vectors):
            totals[v] = totals[v] + splat(x) * load(table + line * stride + v * WIDTH)
        if first == 0:
            stretch.listed[n_listed] = <int32_t>i
            n_listed += line == 0
            norm += x * x
    for v in range(vectors):
        store(scores + first + v * WIDTH, totals[v])
    if first == 0:
        stretch.n_listed, stretch.norm = n_listed, stretch.norm + norm


cdef inline double _products(
    const real* values, const Postings* index, int64_t row, double* scores
) noexcept nogil:
    cdef const Source* source = index.source
    cdef int64_t start, i, j, at, stride = index.stride, stop = source.indptr[row + 1]
    cdef Stretch stretch
    cdef double x
    stretch.scale, stretch.norm = scale_of(source, row), 0
    for start in range(source.indptr[row], stop, 256):
        stretch.start, stretch.count, j = start, min(<int64_t>ENTRIES, stop - start), 0
        while j + 4 * WIDTH <= stride:
            _add_lines(values, index, &stretch, j, 4, scores)
            j += 4 * WIDTH
        if j + 3 * WIDTH == stride:
            _add_lines(values, index, &stretch, j, 3, scores)
        elif j + 2 * WIDTH == stride:
            _add_lines(values, index, &stretch, j, 2, scores)
        elif j < stride:
            _add_lines(values, index, &stretch, j, 1, scores)
        for i in range(stretch.n_listed):
            at = start + stretch.listed[i]
            x, j = values[at] * stretch.scale, source.columns[at]
            for at in range(index.starts[j], index.starts[j + 1]):
                scores[index.owners[at]] += x * index.values[at]
    return stretch.norm


cdef inline double _score(const Postings* index, int64_t row, double* scores) noexcept nogil:
    """Set scores to |c|^2 - 2 x.c, and return |x|^2."""
    cdef double norm
    cdef int64_t part, c
    for part in range(index.stride // WIDTH):
        store(scores + part * WIDTH, splat(0))
    if index.source.kind == F64:
        norm = _products(<const double*>index.source.values, index, row, scores)
    else:
        norm = _products(<const float*>index.source.values, index, row, scores)
    for part in range(index.stride // WIDTH):
        c = part * WIDTH
        store(scores + c, load(index.norms + c) + load(scores + c) * load(index.factors + c))
    return norm


cdef inline int32_t _nearest(Postings* index, int64_t row, double* scores) noexcept nogil:
    """-1 if a literal distance is needed, and there are no `centers` to take it from."""
    cdef const Source* source = index.source
    cdef double norm = _score(index, row, scores), least = INFINITY, distance
    cdef double slack = index.slack + (source.indptr[row + 1] - source.indptr[row]) * 4.5e-16
    cdef double lanes[8]
    cdef vd lowest = splat(INFINITY), doubt
    cdef int64_t c, part, rivals = 0, best = 0
    cdef unsigned close
    for part in range(index.stride // WIDTH):  # Each score falls to the least that it can be.
        c = part * WIDTH
        doubt = splat(2 * slack) * load(index.reaches + c)
        lowest = lesser(load(scores + c) + doubt, lowest)
        store(scores + c, load(scores + c) - doubt)
    store(lanes, lowest)
    for part in range(1, WIDTH):
        lanes[0] = min(lanes[0], lanes[part])
    cdef double ceiling = lanes[0] + 4 * slack * norm + 1e-300 if norm < 1e290 else INFINITY
    for part in range(index.stride // WIDTH):
        close = bits(above(load(scores + part * WIDTH), splat(ceiling))) ^ ((1 << WIDTH) - 1)
        rivals += count_bits(close)
        best = part * WIDTH + lowest_bit(close | 1 << WIDTH) if close else best
    if rivals == 1 and ceiling < INFINITY:
        return <int32_t>best
    if not index.centers:
        return -1
    best = 0
    for c in range(index.k):
        if scores[c] > ceiling:
            continue
        distance = sparse_squared_distance(source, row, index.centers, c)
        if distance < least:
            least, best = distance, c
    if least == INFINITY:
        atomic_set(&index.failed, 1)
    return <int32_t>best


cdef inline void _distances(Postings* index, int64_t row, double* scores) noexcept nogil:
    """A square that has kept ten digits is trusted."""
    cdef double norm = _score(index, row, scores)
    cdef double* out = index.distances + row * index.k
    cdef int64_t c
    cdef int doubted = 0
    for c in range(index.k):
        scores[c] += norm
        doubted |= not 1e-5 * (norm + index.norms[c]) < scores[c] < INFINITY
    if doubted:
        for c in range(index.k):
            if not 1e-5 * (norm + index.norms[c]) < scores[c] < INFINITY:
                scores[c] = sparse_squared_distance(index.source, row, index.centers, c)
                if not scores[c] < INFINITY:
                    atomic_set(&index.failed, 1)
    for c in range(index.k):
        out[c] = sqrt(scores[c])


cdef inline void _assign_rows(void* context, int64_t item, int worker) noexcept nogil:
    cdef Postings* index = <Postings*>(<Context*>context).job
    cdef const Source* source = index.source
    cdef double* scores = index.scratch + worker * (index.stride + 16)
    cdef int64_t row, start = item * SPARSE_ROWS, stop = min(start + SPARSE_ROWS, source.n)
    for row in range(start, stop):
        if index.distances:
            _distances(index, row, scores)
        else:
            index.labels[row] = _nearest(index, row, scores) if scale_of(source, row) != 0 else 0
    interrupted(
        (<Context*>context).crew, worker,
        (source.indptr[stop] - source.indptr[start] + SPARSE_ROWS) * index.stride,
    )


cdef inline void search_postings(Postings* index, Crew* crew) noexcept nogil:
    cdef Context errand = Context(index, crew)
    run(crew, _assign_rows, &errand, (index.source.n + SPARSE_ROWS - 1) // SPARSE_ROWS)
