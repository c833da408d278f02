# A sample of sparse rows, and its two products.
#
# The entries are copied as floats, less the origin, and each row is padded with zeros to a multiple
# of four entries. Sums are taken in `parts` that depend only on the data, so threads change no bit.

from libc.stdint cimport int64_t
from libc.string cimport memset

from common.matrix cimport Source, entry_at, scale_of
from common.team cimport Job, run
from kernel.split.types cimport Quad, Sample, sampled_row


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
    cdef Quad* out
    cdef double scale, value, factor = sample.factor
    cdef int64_t i, j, row, entry
    for i in range(_first_row(p, part), _first_row(p, part + 1)):
        row, out = sampled_row(sample, i), sample.quads + sample.starts[i]
        scale = scale_of(&source, row)
        if sample.starts[i + 1] == sample.starts[i]:  # The row is empty, or repeats the last.
            continue
        memset(sample.quads + sample.starts[i + 1] - 1, 0, sizeof(Quad))
        for j in range(source.indptr[row + 1] - source.indptr[row]):
            entry = source.indptr[row] + j
            value = entry_at(&source, entry) * scale - origin[source.columns[entry]]
            out[j >> 2].columns[j & 3] = source.columns[entry]
            out[j >> 2].values[j & 3] = <float>(value * factor)


cdef inline float _pair(const Quad* quad, int j, const float* direction) noexcept nogil:
    return (
        quad.values[j] * direction[quad.columns[j]]
        + quad.values[j + 1] * direction[quad.columns[j + 1]])


cdef inline void _project_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef const Product* p = <const Product*>context
    # Volatile, or GCC vectorises the inner loop with shuffles, which takes twice as long.
    cdef volatile int64_t* starts = <volatile int64_t*>p.sample.starts
    cdef const Quad* quads = p.sample.quads
    cdef const float* direction = p.given
    cdef float total
    cdef int64_t i, at
    for i in range(_first_row(p, part), _first_row(p, part + 1)):
        total, at = 0, starts[i]
        while at < starts[i + 1]:
            total += _pair(quads + at, 0, direction) + _pair(quads + at, 2, direction)
            at += 1
        p.out[i] = total


cdef inline void _add_quad(const Quad* quad, float factor, float* out) noexcept nogil:
    """The padding names column 0, so it is stored first, before a true entry of that column."""
    cdef int64_t columns[4]
    cdef float sums[4]
    cdef int j
    for j in range(4):
        columns[j] = quad.columns[j]
        sums[j] = out[columns[j]] + quad.values[j] * factor
    for j in range(3, -1, -1):
        out[columns[j]] = sums[j]


cdef inline void _combine_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef const Product* p = <const Product*>context
    cdef const Sample* sample = p.sample
    cdef const Quad* quads = sample.quads
    cdef float* out = sample.partials + (part - 1) * sample.columns if part else p.out
    cdef int64_t i, at
    cdef float factor
    memset(out, 0, sample.columns * sizeof(float))
    for i in range(_first_row(p, part), _first_row(p, part + 1)):
        factor = p.given[i]
        if factor != 0:
            for at in range(sample.starts[i], sample.starts[i + 1]):
                _add_quad(quads + at, factor, out)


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
    return 1 + (sample.starts[sample.count] >> 12)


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
