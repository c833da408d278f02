# The two products of a sample of sparse rows, which are read in place.
#
# The rows are taken in `parts` that depend only on the data, so a crew changes no bit.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from common.matrix cimport F64, Source, scale_of
from common.simd cimport real
from common.team cimport Job, run
from kernel.split.types cimport Sample, sampled_row


cdef struct Product:
    const Sample* sample
    const float* given
    float* out


cdef inline void _project(const real* values, const Product* p, int64_t part) noexcept nogil:
    cdef const Sample* sample = p.sample
    cdef const Source* source = sample.rows.source
    cdef const int32_t* columns = source.columns
    cdef const float* direction = p.given
    cdef int64_t i, row, entry, end
    cdef double even, odd
    for i in range(part * sample.count // sample.parts, (part + 1) * sample.count // sample.parts):
        row = sampled_row(sample, i)
        end = source.indptr[row + 1]
        even = odd = 0
        for entry in range(source.indptr[row], end - 1, 2):
            even += <double>values[entry] * direction[columns[entry]]
            odd += <double>values[entry + 1] * direction[columns[entry + 1]]
        if (end - source.indptr[row]) & 1:
            even += <double>values[end - 1] * direction[columns[end - 1]]
        p.out[i] = <float>((even + odd) * scale_of(source, row) * sample.factor)


cdef inline void _combine(const real* values, const Product* p, int64_t part) noexcept nogil:
    cdef const Sample* sample = p.sample
    cdef const Source* source = sample.rows.source
    cdef const int32_t* columns = source.columns
    cdef float* out = sample.partials + (part - 1) * sample.columns if part else p.out
    cdef int64_t i, row, entry
    cdef double factor
    memset(out, 0, sample.columns * sizeof(float))
    for i in range(part * sample.count // sample.parts, (part + 1) * sample.count // sample.parts):
        if p.given[i] != 0:
            row = sampled_row(sample, i)
            factor = p.given[i] * scale_of(source, row) * sample.factor
            for entry in range(source.indptr[row], source.indptr[row + 1]):
                out[columns[entry]] += <float>(values[entry] * factor)


cdef inline void _project_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef const Source* source = (<Product*>context).sample.rows.source
    if source.kind == F64:
        _project(<const double*>source.values, <Product*>context, part)
    else:
        _project(<const float*>source.values, <Product*>context, part)


cdef inline void _combine_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef const Source* source = (<Product*>context).sample.rows.source
    if source.kind == F64:
        _combine(<const double*>source.values, <Product*>context, part)
    else:
        _combine(<const float*>source.values, <Product*>context, part)


cdef inline void _each_part(Job job, Product product) noexcept nogil:
    cdef int64_t part
    if product.sample.crew:
        run(product.sample.crew, job, &product, product.sample.parts)
    else:
        for part in range(product.sample.parts):
            job(&product, part, 0)


cdef inline void project_sparse(
    const Sample* sample, const float* direction, float* out
) noexcept nogil:
    _each_part(_project_part, Product(sample, direction, out))


cdef inline void combine_sparse(
    const Sample* sample, const float* factors, float* out
) noexcept nogil:
    cdef const float* partials = sample.partials
    cdef int64_t j, part, columns = sample.columns
    _each_part(_combine_part, Product(sample, factors, out))
    for part in range(sample.parts - 1):
        for j in range(columns):
            out[j] += partials[part * columns + j]
