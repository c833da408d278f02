# The means of clusters of sparse rows, as sparse rows, summed as in means.pxd.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from common.distance cimport sparse_squared_distance, to_unit_length
from common.matrix cimport Source, entry_at, padded, scale_of, weight_of
from common.platform cimport lowest_bit
from common.team cimport Crew, interrupted, run
from kernel.assign.sparse cimport Context
from kernel.update.means cimport add_row, divide
from kernel.update.types cimport SparseMeans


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


cdef inline double _shift(
    const Source* old, int64_t c, const int32_t* columns, const double* values, int64_t count
) noexcept nogil:
    """The squared distance from centre c to its new mean, seen as a matrix of one row."""
    cdef Source mean = old[0]
    cdef int64_t edges[2]
    edges[0], edges[1] = 0, count
    mean.indptr, mean.columns, mean.values = &edges[0], columns, <const char*>values
    return sparse_squared_distance(old, c, &mean, 0)


cdef inline void _divide_columns(
    double* totals, const double* weight, const int32_t* columns, int64_t count, double* out
) noexcept nogil:
    """Write the means of some columns, and clear their totals."""
    cdef double leading[72]
    cdef double trailing[72]
    cdef int64_t start, i, size
    for i in range(72):
        leading[i] = trailing[i] = 0
    for start in range(0, count, 64):
        size = min(count - start, 64)
        for i in range(size):
            leading[i] = totals[2 * <int64_t>columns[start + i]]
            trailing[i] = totals[2 * <int64_t>columns[start + i] + 1]
        for i in range(size):
            memset(totals + 2 * <int64_t>columns[start + i], 0, 2 * sizeof(double))
        leading[size], trailing[size] = weight[0], weight[8]
        divide(leading, trailing, size, leading)
        memcpy(out + start, leading, size * sizeof(double))


cdef inline void _average_cluster(void* context, int64_t c, int worker) noexcept nogil:
    cdef SparseMeans* means = <SparseMeans*>(<Context*>context).job
    cdef int64_t width = padded(means.source.d, 512), count = 0, word, j
    cdef double* totals = means.scratch + (2 * width + width // 64) * worker
    cdef uint64_t* seen = <uint64_t*>(totals + 2 * width)
    cdef int32_t* columns = means.columns + means.room[c]
    cdef double* values = means.values + means.room[c]
    cdef double weight[16]
    means.shifts[c], means.lengths[c] = 0, -1
    if not means.touched[c]:
        return
    for j in range(16):
        weight[j] = 0
    _sum_rows(means, c, totals, seen, weight)
    for word in range(width // 64):
        while seen[word]:
            columns[count] = <int32_t>(64 * word + lowest_bit(seen[word]))
            seen[word] &= seen[word] - 1
            count += 1
    _divide_columns(totals, weight, columns, count, values)
    if weight[0] > 0 and (not means.spherical or to_unit_length(values, count)):
        means.shifts[c] = _shift(means.old, c, columns, values, count)
        means.lengths[c] = count
    interrupted((<Context*>context).crew, worker, 16 * count)


cdef inline void average_sparse(SparseMeans* means, Crew* crew) noexcept nogil:
    """The mean of each touched cluster. A length of -1 says that the centre stays."""
    cdef Context errand = Context(means, crew)
    run(crew, _average_cluster, &errand, means.old.n)
