# A sample of sparse rows, and its two products.
#
# The entries are copied as floats, less the origin, and each row is padded with zeros to a multiple
# of four entries. Sums are taken in `parts` that depend only on the data, so threads change no bit.

from libc.stdint cimport int64_t
from libc.string cimport memset

from common.matrix cimport Source, entry_at, scale_of
from common.team cimport Job, run
from kernel.split.types cimport Entry, Sample, sampled_row


cdef struct Product:
    const Sample* sample
    const float* given
    float* out
    int64_t parts


cdef inline int64_t _first_row(const Product* p, int64_t part) noexcept nogil:
    return part * p.sample.count // p.parts


cdef inline void _gather_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef const Product* p = <const Product*>context
    cdef const Sample* sample = p.sample
    cdef Source source = sample.rows.source[0]  # Stores cannot alias a copy.
    cdef const double* origin = sample.center
    cdef Entry* out
    cdef double scale, value, factor = sample.factor
    cdef int64_t i, row, entry
    for i in range(_first_row(p, part), _first_row(p, part + 1)):
        row, out = sampled_row(sample, i), sample.entries + sample.starts[i]
        scale = scale_of(&source, row)
        if sample.starts[i + 1] == sample.starts[i]:  # The row is empty, or repeats the last.
            continue
        memset(sample.entries + sample.starts[i + 1] - 4, 0, 4 * sizeof(Entry))
        for entry in range(source.indptr[row], source.indptr[row + 1]):
            value = entry_at(&source, entry) * scale - origin[source.columns[entry]]
            out.column, out.value = source.columns[entry], <float>(value * factor)
            out += 1


cdef inline void _project_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef const Product* p = <const Product*>context
    cdef const int64_t* starts = p.sample.starts
    cdef const Entry* entries = p.sample.entries
    cdef const float* direction = p.given
    cdef float even, odd
    cdef const Entry* four
    cdef int64_t i, at
    for i in range(_first_row(p, part), _first_row(p, part + 1)):
        even = odd = 0
        for at in range(starts[i], starts[i + 1], 4):
            four = entries + at
            even += _term(four, direction) + _term(four + 2, direction)
            odd += _term(four + 1, direction) + _term(four + 3, direction)
        p.out[i] = even + odd


cdef inline float _term(const Entry* entry, const float* direction) noexcept nogil:
    return entry.value * direction[entry.column]


cdef inline void _combine_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef const Product* p = <const Product*>context
    cdef const Sample* sample = p.sample
    cdef const Entry* entries = sample.entries
    cdef float* out = sample.partials + (part - 1) * sample.columns if part else p.out
    cdef int64_t i, at, j
    cdef float factor
    memset(out, 0, sample.columns * sizeof(float))
    for i in range(_first_row(p, part), _first_row(p, part + 1)):
        factor = p.given[i]
        if factor != 0:
            for at in range(sample.starts[i], sample.starts[i + 1], 4):
                for j in range(4):
                    out[entries[at + j].column] += entries[at + j].value * factor


cdef inline void _add_partials(void* context, int64_t stripe, int worker) noexcept nogil:
    cdef const Product* p = <const Product*>context
    cdef const float* partials = p.sample.partials
    cdef float* out = p.out
    cdef int64_t j, part, columns = p.sample.columns
    for part in range(p.sample.parts - 1):
        for j in range(stripe * columns // p.parts, (stripe + 1) * columns // p.parts):
            out[j] += partials[part * columns + j]


cdef inline void _each_part(Job job, Product product) noexcept nogil:
    cdef int64_t part
    if product.sample.crew:
        run(product.sample.crew, job, &product, product.parts)
    else:
        for part in range(product.parts):
            job(&product, part, 0)


cdef inline int64_t _row_parts(const Sample* sample) noexcept nogil:
    """How many parts to make of work in which each row has a result of its own."""
    return 1 + (sample.starts[sample.count] >> 14)


cdef inline void gather(Sample* sample, double* work) noexcept nogil:
    _each_part(_gather_part, Product(sample, NULL, NULL, _row_parts(sample)))


cdef inline void project_sparse(
    const Sample* sample, const float* direction, float* out
) noexcept nogil:
    _each_part(_project_part, Product(sample, direction, out, _row_parts(sample)))


cdef inline void combine_sparse(
    const Sample* sample, const float* factors, float* out
) noexcept nogil:
    _each_part(_combine_part, Product(sample, factors, out, sample.parts))
    _each_part(_add_partials, Product(sample, NULL, out, 1 + (sample.parts * sample.columns >> 17)))
