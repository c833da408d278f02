# Sparse rows against centres that are indexed by column, in time proportional to the non-zeros.
#
# A row meets only the centres that share a column with it. With S = |x|^2 + |c|^2 and m values in x
# and c together, both S - 2 x.c and the literal distance are within (m + 4) 2^-52 S of the truth;
# centres that this cannot tell apart are measured literally.

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t

from common.distance cimport sparse_squared_distance
from common.lanes cimport lesser
from common.matrix cimport F64, Source, scale_of
from common.platform cimport atomic_set, count_bits, lowest_bit, prefetch
from common.simd cimport WIDTH, above, bits, load, real, splat, store, vd
from common.team cimport Crew, interrupted, run
from kernel.assign.types cimport Postings


cdef enum:
    SPARSE_ROWS = 128
    ENTRIES = 256  # Of a row, taken at a time.
    AHEAD = 24  # Entries, whose lines are asked for in advance.

cdef struct Context:
    void* job
    Crew* crew


cdef inline void _add_lines(
    const real* values, const Postings* index, int64_t row, int64_t first, int vectors,
    double* scores, double* norm,
) noexcept nogil:
    """Set 1 to 6 vectors of scores, from `first` on. The first call also sets the norm."""
    cdef const Source* source = index.source
    cdef const int32_t* places = index.places
    cdef const int32_t* lines = index.lines
    cdef const double* table = index.table + first
    cdef const double* line
    cdef vd totals[6]
    cdef double x, square = 0, scale = scale_of(source, row)
    cdef int64_t at, stride = index.stride, stop = source.indptr[row + 1]
    cdef int64_t ahead = min(<int64_t>AHEAD, source.indptr[source.n] - stop)
    cdef int v
    for v in range(vectors):
        totals[v] = splat(0)
    for at in range(source.indptr[row], stop):
        if first == 0:
            line = table + lines[places[at + ahead]] * stride
            for v in range((vectors * WIDTH + 7) // 8):
                prefetch(line + 8 * v)
        x, line = values[at] * scale, table + lines[places[at]] * stride
        for v in range(vectors):
            totals[v] = totals[v] + splat(x) * load(line + v * WIDTH)
        square += x * x
    for v in range(vectors):
        store(scores + first + v * WIDTH, totals[v])
    if first == 0:
        norm[0] = square


cdef inline void _add_lists(
    const real* values, const Postings* index, int64_t row, double* scores
) noexcept nogil:
    cdef const Source* source = index.source
    cdef int64_t start, i, j, at, count, stop = source.indptr[row + 1]
    cdef int64_t listed[ENTRIES]
    cdef double x, scale = scale_of(source, row)
    for start in range(source.indptr[row], stop, 256):
        count = 0
        for at in range(start, min(start + ENTRIES, stop)):
            listed[count] = at
            count += index.lines[index.places[at]] == 0
        for i in range(count):
            x, j = values[listed[i]] * scale, index.places[listed[i]]
            for at in range(index.starts[j], index.starts[j + 1]):
                scores[index.owners[at]] += x * index.values[at]


cdef inline double _score(
    const real* values, const Postings* index, int64_t row, int64_t parts, double* scores
) noexcept nogil:
    """Set `parts` vectors of scores to |c|^2 - 2 x.c, and return |x|^2."""
    cdef double norm = 0
    cdef int64_t part, c = 0
    while parts - c > 6:
        _add_lines(values, index, row, c * WIDTH, 4, scores, &norm)
        c += 4
    if parts - c == 6:
        _add_lines(values, index, row, c * WIDTH, 6, scores, &norm)
    elif parts - c == 5:
        _add_lines(values, index, row, c * WIDTH, 5, scores, &norm)
    elif parts - c == 4:
        _add_lines(values, index, row, c * WIDTH, 4, scores, &norm)
    elif parts - c == 3:
        _add_lines(values, index, row, c * WIDTH, 3, scores, &norm)
    elif parts - c == 2:
        _add_lines(values, index, row, c * WIDTH, 2, scores, &norm)
    else:
        _add_lines(values, index, row, c * WIDTH, 1, scores, &norm)
    if index.has_lists:
        _add_lists(values, index, row, scores)
    for part in range(parts):
        c = part * WIDTH
        store(scores + c, load(index.norms + c) + load(scores + c) * load(index.factors + c))
    return norm


cdef inline int32_t _nearest(
    Postings* index, int64_t row, int64_t parts, const double* scores, double norm
) noexcept nogil:
    """-1 if a literal distance is needed, and there are no `centers` to take it from."""
    cdef const Source* source = index.source
    cdef double least = INFINITY, distance
    cdef double slack = 2 * index.slack + (source.indptr[row + 1] - source.indptr[row]) * 9e-16
    cdef double lanes[8]
    cdef vd lowest = splat(INFINITY)
    cdef int64_t c, part, rivals = 0, best = 0
    cdef unsigned close
    for part in range(parts):
        c = part * WIDTH
        lowest = lesser(load(scores + c) + splat(slack) * load(index.reaches + c), lowest)
    store(lanes, lowest)
    for part in range(1, WIDTH):
        lanes[0] = min(lanes[0], lanes[part])
    cdef double ceiling = lanes[0] + 2 * slack * norm + 1e-300 if norm < 1e290 else INFINITY
    for part in range(parts):  # Those whose scores can be as low as that.
        c = part * WIDTH
        lowest = load(scores + c) - splat(slack) * load(index.reaches + c)
        close = bits(above(lowest, splat(ceiling))) ^ ((1 << WIDTH) - 1)
        rivals += count_bits(close)
        best += (c + lowest_bit(close | 1 << WIDTH)) & -<int64_t>(close != 0)
    if rivals == 1 and ceiling < INFINITY:
        return <int32_t>best
    if not index.centers:
        return -1
    best = 0
    for c in range(index.k):
        if scores[c] - slack * index.reaches[c] > ceiling:
            continue
        distance = sparse_squared_distance(source, row, index.centers, c)
        if distance < least:
            least, best = distance, c
    if least == INFINITY:
        atomic_set(&index.failed, 1)
    return <int32_t>best


cdef inline bint _is_precise(double square, double norms) noexcept nogil:
    """Whether a square has kept ten digits."""
    return (square > 1e-5 * norms) & (square < INFINITY)


cdef inline double _square(
    Postings* index, int64_t row, int64_t c, const double* scores, double norm
) noexcept nogil:
    cdef double square = scores[c] + norm
    if not _is_precise(square, norm + index.norms[c]):
        square = sparse_squared_distance(index.source, row, index.centers, c)
        if not square < INFINITY:
            atomic_set(&index.failed, 1)
    return square


cdef inline void _distances(
    Postings* index, int64_t row, const double* scores, double norm
) noexcept nogil:
    cdef double* out = index.distances + row * index.k
    cdef int64_t c
    cdef int precise = 1
    for c in range(index.k):
        out[c] = sqrt(fabs(scores[c] + norm))
        precise &= _is_precise(scores[c] + norm, norm + index.norms[c])
    if not precise:
        for c in range(index.k):
            out[c] = sqrt(_square(index, row, c, scores, norm))


cdef inline void _search_rows(
    const real* values, Postings* index, int64_t start, int64_t stop, int64_t parts, double* scores
) noexcept nogil:
    cdef int64_t row
    cdef int32_t label
    cdef double norm
    cdef bint directed
    for row in range(start, stop):
        norm = _score(values, index, row, parts, scores)
        if not index.labels:
            _distances(index, row, scores, norm)
            continue
        directed = scale_of(index.source, row) != 0
        index.labels[row] = label = _nearest(index, row, parts, scores, norm) if directed else 0
        if index.distances:
            index.distances[row] = _square(index, row, label, scores, norm) if directed else 0


cdef inline void _search_as(
    const real* values, Postings* index, int64_t start, int64_t stop, double* scores
) noexcept nogil:
    """Short rows spend most of their time on the scores, so a few vectors are a constant."""
    cdef int64_t parts = (index.k + WIDTH - 1) // WIDTH
    if parts == 1:
        _search_rows(values, index, start, stop, 1, scores)
    elif parts == 2:
        _search_rows(values, index, start, stop, 2, scores)
    else:
        _search_rows(values, index, start, stop, parts, scores)


cdef inline void _assign_rows(void* context, int64_t item, int worker) noexcept nogil:
    cdef Postings* index = <Postings*>(<Context*>context).job
    cdef const Source* source = index.source
    cdef double* scores = index.scratch + worker * (index.stride + 16)
    cdef int64_t start = item * SPARSE_ROWS, stop = min(start + SPARSE_ROWS, source.n)
    if source.kind == F64:
        _search_as(<const double*>source.values, index, start, stop, scores)
    else:
        _search_as(<const float*>source.values, index, start, stop, scores)
    interrupted(
        (<Context*>context).crew, worker,
        (source.indptr[stop] - source.indptr[start] + SPARSE_ROWS) * index.stride,
    )


cdef inline void search_postings(Postings* index, Crew* crew) noexcept nogil:
    cdef Context errand = Context(index, crew)
    run(crew, _assign_rows, &errand, (index.source.n + SPARSE_ROWS - 1) // SPARSE_ROWS)
