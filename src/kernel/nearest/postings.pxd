# Lloyd's two steps for sparse rows and sparse centres, in time proportional to the non-zeros.
#
# Centres are indexed by column, so a row meets only the centres that share a column with it. With
# S = |x|^2 + |c|^2 and m values in x and c together, both S - 2 x.c and the literal distance are
# within (m + 4) 2^-52 S of the truth; centres that this cannot tell apart are measured literally.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from engine.team cimport Crew, interrupted, run
from kernel.nearest.records cimport Postings, SparseMeans
from kernel.platform cimport atomic_set, lowest_bit
from kernel.simd cimport WIDTH, dot, load, splat, store, vd
from kernel.source cimport Source, entry_at, padded, scale_of, weight_of
from kernel.nearest.sums cimport add_row, divide, to_unit_length


cdef enum:
    SPARSE_ROWS = 64
    ENTRIES = 256  # Of a row, taken at a time.

cdef struct Errand:
    void* job
    Crew* crew


cdef inline double _literal(
    const Source* source, int64_t row, const int32_t* columns, const double* values, int64_t count
) noexcept nogil:
    """kernel.literal.squared_distance: columns where both are zero add nothing to it."""
    cdef int64_t at = source.indptr[row], stop = source.indptr[row + 1], i = 0
    cdef double total = 0, step, scale = scale_of(source, row)
    cdef int32_t ours, theirs
    while at < stop or i < count:
        ours = source.columns[at] if at < stop else INT32_MAX
        theirs = columns[i] if i < count else INT32_MAX
        step = entry_at(source, at) * scale if ours <= theirs else 0
        step -= values[i] if theirs <= ours else 0
        total += step * step
        at += ours <= theirs
        i += theirs <= ours
    return total


cdef inline void _add_lines(
    const double* table, const int64_t* lines, const double* xs, int64_t count, double* scores,
    int vectors,
) noexcept nogil:
    cdef vd totals[4]
    cdef int64_t i
    cdef int v
    for v in range(vectors):
        totals[v] = load(scores + v * WIDTH)
    for i in range(count):
        for v in range(vectors):
            totals[v] = totals[v] + splat(xs[i]) * load(table + lines[i] + v * WIDTH)
    for v in range(vectors):
        store(scores + v * WIDTH, totals[v])


cdef inline double _score(const Postings* index, int64_t row, double* scores) noexcept nogil:
    """Set scores to |c|^2 - 2 x.c, and return |x|^2."""
    cdef Source source = index.source[0]
    cdef int64_t lines[ENTRIES]
    cdef int32_t listed[ENTRIES]
    cdef double xs[ENTRIES]
    cdef int64_t at, i, j, count, n_listed, stride = index.stride, stop = source.indptr[row + 1]
    cdef double norm = 0, scale = -2 * scale_of(&source, row)
    cdef const int32_t* columns
    memcpy(scores, index.norms, 8 * stride)
    for at in range(source.indptr[row], stop, 256):
        columns, count, n_listed = source.columns + at, min(<int64_t>ENTRIES, stop - at), 0
        for i in range(count):
            xs[i] = entry_at(&source, at + i) * scale
        for i in range(count):
            lines[i], listed[n_listed] = index.lines[columns[i]] * stride, <int32_t>i
            n_listed += lines[i] == 0
        norm += dot(&xs[0], &xs[0], count) / 4
        j = 0
        while j + 4 * WIDTH <= stride:
            _add_lines(index.table + j, &lines[0], &xs[0], count, scores + j, 4)
            j += 4 * WIDTH
        if j + 2 * WIDTH <= stride:
            _add_lines(index.table + j, &lines[0], &xs[0], count, scores + j, 2)
            j += 2 * WIDTH
        if j < stride:
            _add_lines(index.table + j, &lines[0], &xs[0], count, scores + j, 1)
        for i in range(n_listed):
            for j in range(index.starts[columns[listed[i]]], index.starts[columns[listed[i]] + 1]):
                scores[index.owners[j]] += xs[listed[i]] * index.values[j]
    return norm


cdef inline int32_t _nearest(Postings* index, int64_t row, double* scores) noexcept nogil:
    cdef const Source* source = index.source
    cdef const Source* centers = index.centers
    cdef int64_t c, start, rivals = 0
    cdef double norm = _score(index, row, scores), least = INFINITY, ceiling, distance
    cdef double slack = index.slack + (source.indptr[row + 1] - source.indptr[row]) * 4.5e-16
    cdef int32_t best = 0
    for c in range(centers.n):
        if scores[c] < least:
            least, best = scores[c], <int32_t>c
    ceiling = least + 2 * slack * (2 * norm + index.norms[best]) + 1e-300
    for c in range(centers.n):
        scores[c] -= 2 * slack * index.norms[c]
        rivals += not scores[c] > ceiling
    if rivals == 1 and norm < 1e290:
        return best
    least = INFINITY
    for c in range(centers.n):
        if not (scores[c] > ceiling and norm < 1e290):
            start = centers.indptr[c]
            distance = _literal(
                source, row, centers.columns + start, <const double*>centers.values + start,
                centers.indptr[c + 1] - start,
            )
            if distance < least:
                least, best = distance, <int32_t>c
    if least == INFINITY:
        atomic_set(&index.failed, 1)
    return best


cdef inline void _assign_rows(void* context, int64_t item, int worker) noexcept nogil:
    cdef Postings* index = <Postings*>(<Errand*>context).job
    cdef const Source* source = index.source
    cdef int64_t row, start = item * SPARSE_ROWS, stop = min(start + SPARSE_ROWS, source.n)
    for row in range(start, stop):
        index.labels[row] = 0
        if scale_of(source, row) != 0:
            index.labels[row] = _nearest(index, row, index.scratch + worker * (index.stride + 16))
    interrupted(
        (<Errand*>context).crew, worker,
        (source.indptr[stop] - source.indptr[start] + SPARSE_ROWS) * index.stride,
    )


cdef inline void search_postings(Postings* index, Crew* crew) noexcept nogil:
    cdef Errand errand = Errand(index, crew)
    run(crew, _assign_rows, &errand, (index.source.n + SPARSE_ROWS - 1) // SPARSE_ROWS)


cdef inline void _sum_rows(
    const SparseMeans* means, int64_t c, double* totals, uint64_t* seen, double* weight
) noexcept nogil:
    """Add a cluster's rows to `totals`, where column j has its two parts at 2j and 2j + 1."""
    cdef Source copy = means.source[0]  # Stores cannot alias a copy.
    cdef const Source* source = &copy
    cdef double scale
    cdef double row[64]
    cdef double leading[64]
    cdef double trailing[64]
    cdef const int32_t* columns
    cdef int64_t member, r, at, count, i
    for i in range(64):
        row[i] = leading[i] = trailing[i] = 0
    for member in range(means.row_starts[c], means.row_starts[c + 1]):
        r = means.rows[member]
        scale = scale_of(source, r)
        for at in range(source.indptr[r], source.indptr[r + 1], 64):
            columns, count = source.columns + at, min(64, source.indptr[r + 1] - at)
            for i in range(count):
                row[i] = entry_at(source, at + i) * scale
            for i in range(count):
                leading[i], trailing[i] = totals[2 * columns[i]], totals[2 * columns[i] + 1]
                seen[columns[i] >> 6] |= <uint64_t>1 << (columns[i] & 63)
            add_row(leading, trailing, row, count, weight_of(source, r), not source.weights)
            for i in range(count):
                totals[2 * columns[i]], totals[2 * columns[i] + 1] = leading[i], trailing[i]
        row[0] = weight_of(source, r)
        add_row(weight, weight + 8, row, 1, 1, True)


cdef inline void _average_cluster(void* context, int64_t c, int worker) noexcept nogil:
    cdef SparseMeans* means = <SparseMeans*>(<Errand*>context).job
    cdef int64_t width = padded(means.source.d + 9, 64), count = 0, word, j
    cdef double* totals = means.scratch + 5 * width * worker
    cdef double* leading = totals + 2 * width
    cdef double* trailing = totals + 3 * width
    cdef uint64_t* seen = <uint64_t*>(totals + 4 * width)
    cdef int32_t* columns = means.columns + means.room[c]
    cdef double weight[16]
    means.shifts[c], means.lengths[c] = 0, -1
    if not means.touched[c]:
        return
    for j in range(16):
        weight[j] = 0
    _sum_rows(means, c, totals, seen, weight)
    for word in range(width // 64):
        while seen[word]:
            j = 64 * word + lowest_bit(seen[word])
            seen[word] &= seen[word] - 1
            columns[count] = <int32_t>j
            leading[count], trailing[count] = totals[2 * j], totals[2 * j + 1]
            totals[2 * j] = totals[2 * j + 1] = 0
            count += 1
    leading[count], trailing[count] = weight[0], weight[8]
    divide(leading, trailing, count, leading)
    if weight[0] > 0 and (not means.spherical or to_unit_length(leading, count)):
        memcpy(means.values + means.room[c], leading, 8 * count)
        means.shifts[c], means.lengths[c] = _literal(means.old, c, columns, leading, count), count
    interrupted((<Errand*>context).crew, worker, 16 * count)


cdef inline void average_sparse(SparseMeans* means, Crew* crew) noexcept nogil:
    """The mean of each touched cluster. A length of -1 says that the centre stays."""
    cdef Errand errand = Errand(means, crew)
    run(crew, _average_cluster, &errand, means.old.n)
