# Products and sums of rows of floats, four at a time. Their bits are the same at every CPU level.
#
# A row has `size` values, a multiple of 16. A list of rows may be read up to a multiple of four.

from libc.stdint cimport int32_t, int64_t

from common.simd cimport FLOAT_LANES, FLOAT_WIDTH, load_float, splat_float, store_float, vf


cdef inline float _fold(const float* lanes) noexcept nogil:
    cdef float four[4]
    cdef int i
    for i in range(4):
        four[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12])
    return (four[0] + four[2]) + (four[1] + four[3])


cdef inline void _products(
    const float** rows, int count, const float* vector, int64_t size, bint distances, float* out
) noexcept nogil:
    """Dot products or squared distances. `count` and `distances` are constants."""
    cdef vf totals[4 * FLOAT_LANES]
    cdef float lanes[FLOAT_LANES]
    cdef vf value, other
    cdef int64_t j
    cdef int r, p, parts = FLOAT_LANES // FLOAT_WIDTH
    for r in range(count * parts):
        totals[r] = splat_float(0)
    for j in range(0, size, 16):
        for p in range(parts):
            for r in range(count):
                value = load_float(rows[r] + j + p * FLOAT_WIDTH)
                other = load_float(vector + j + p * FLOAT_WIDTH)
                if distances:
                    value = other = value - other
                totals[r * parts + p] = totals[r * parts + p] + value * other
    for r in range(count):
        for p in range(parts):
            store_float(&lanes[p * FLOAT_WIDTH], totals[r * parts + p])
        out[r] = _fold(lanes)


cdef inline float float_dot(const float* a, const float* b, int64_t size) noexcept nogil:
    cdef float product
    _products(&a, 1, b, size, False, &product)
    return product


cdef inline float float_distance(const float* a, const float* b, int64_t size) noexcept nogil:
    cdef float square
    _products(&a, 1, b, size, True, &square)
    return square


cdef inline void project_four(
    const float* values, int64_t size, const int32_t* listed, const float* axis, float* out
) noexcept nogil:
    cdef const float* rows[4]
    cdef int r
    for r in range(4):
        rows[r] = values + listed[r] * size
    _products(rows, 4, axis, size, False, out)


cdef inline void add_four(
    const float* values, int64_t size, const int32_t* listed, const float* factors, float* total
) noexcept nogil:
    cdef const float* rows[4]
    cdef vf by[4]
    cdef int64_t j = 0
    cdef int r
    for r in range(4):
        rows[r], by[r] = values + listed[r] * size, splat_float(factors[r])
    while j < size:
        store_float(total + j, load_float(total + j) + (
            (load_float(rows[0] + j) * by[0] + load_float(rows[1] + j) * by[1])
            + (load_float(rows[2] + j) * by[2] + load_float(rows[3] + j) * by[3])))
        j += FLOAT_WIDTH
