# The two products of a sample of rows: with a direction, and with a factor for each row.
#
# A dense sample is a matrix of floats stored by row or by column, each line zero-padded to a
# multiple of 16. Storing it the other way just swaps the two kernels.

from libc.stdint cimport int64_t
from libc.string cimport memset

from kernel.records cimport Sample
from kernel.simd cimport FLOAT_LANES, FLOAT_WIDTH, halve, load_float, splat_float, store_float, vf
from kernel.source cimport padded
from kernel.sparse cimport combine_sample, project_sample


cdef inline void _dots(
    const float* matrix, int64_t pitch, int lines, const float* vector, float* out
) noexcept nogil:
    """The dot products of a vector with 1, 2 or 4 lines."""
    cdef float lanes[4 * FLOAT_LANES]
    cdef float eights[32]
    cdef float fours[16]
    cdef float twos[8]
    cdef vf totals[4][FLOAT_LANES]
    cdef int64_t j, at
    cdef int i, part
    for i in range(lines):
        for part in range(FLOAT_LANES // FLOAT_WIDTH):
            totals[i][part] = splat_float(0)
    for j in range(0, pitch, 16):
        for part in range(FLOAT_LANES // FLOAT_WIDTH):
            at = j + part * FLOAT_WIDTH
            for i in range(lines):
                totals[i][part] = (
                    totals[i][part] + load_float(matrix + i * pitch + at) * load_float(vector + at))
    for i in range(lines):
        for part in range(FLOAT_LANES // FLOAT_WIDTH):
            store_float(&lanes[i * FLOAT_LANES + part * FLOAT_WIDTH], totals[i][part])
    halve(&lanes[0], &eights[0], 8 * lines)
    halve(&eights[0], &fours[0], 4 * lines)
    halve(&fours[0], &twos[0], 2 * lines)
    halve(&twos[0], out, lines)


cdef inline float float_dot(const float* a, const float* b, int64_t length) noexcept nogil:
    cdef float total
    _dots(a, length, 1, b, &total)
    return total


cdef inline void _all_dots(
    const float* matrix, int64_t lines, int64_t pitch, const float* vector, float* out
) noexcept nogil:
    cdef int64_t i, whole = lines & ~3
    for i in range(0, whole, 4):
        _dots(matrix + i * pitch, pitch, 4, vector, out + i)
    if lines & 2:
        _dots(matrix + whole * pitch, pitch, 2, vector, out + whole)
    if lines & 1:
        _dots(matrix + (lines - 1) * pitch, pitch, 1, vector, out + lines - 1)


cdef inline void _add_lines(
    const float* matrix, int64_t pitch, const int64_t* picked, int lines, const float* factors,
    float* out,
) noexcept nogil:
    cdef const float* line[4]
    cdef vf factor[4]
    cdef vf total
    cdef int64_t j = 0
    cdef int i
    for i in range(lines):
        line[i], factor[i] = matrix + picked[i] * pitch, splat_float(factors[picked[i]])
    while j < pitch:
        total = factor[0] * load_float(line[0] + j)
        for i in range(1, lines):
            total = total + factor[i] * load_float(line[i] + j)
        store_float(out + j, load_float(out + j) + total)
        j += FLOAT_WIDTH


cdef inline void _add_all_lines(
    const float* matrix, int64_t lines, int64_t pitch, const float* factors, float* out
) noexcept nogil:
    """Add each line times its factor to `out`. Lines with factor 0 cost nothing."""
    cdef int64_t picked[4]
    cdef int64_t i
    cdef int count = 0
    for i in range(lines):
        picked[count] = i
        count += factors[i] != 0
        if count == 4:
            _add_lines(matrix, pitch, picked, 4, factors, out)
            count = 0
    if count & 2:
        _add_lines(matrix, pitch, picked, 2, factors, out)
    if count & 1:
        _add_lines(matrix, pitch, &picked[count - 1], 1, factors, out)


cdef inline void project(const Sample* sample, const float* direction, float* out) noexcept nogil:
    """out[i] = row i . direction; the padding of `out` stays zero."""
    if not sample.values:
        project_sample(sample, direction, out)
    elif sample.by_column:
        memset(out, 0, sample.pitch * sizeof(float))
        _add_all_lines(sample.values, sample.d, sample.pitch, direction, out)
    else:
        _all_dots(sample.values, sample.count, sample.pitch, direction, out)


cdef inline void combine(const Sample* sample, const float* factors, float* out) noexcept nogil:
    """out = the sum of factors[i] * row i; the padding of `out` stays zero."""
    if sample.by_column:
        _all_dots(sample.values, sample.d, sample.pitch, factors, out)
        return
    memset(out, 0, padded(sample.d, 16) * sizeof(float))
    if sample.values:
        _add_all_lines(sample.values, sample.count, sample.pitch, factors, out)
    else:
        combine_sample(sample, factors, out)


cdef inline double sample_squares(const Sample* sample) noexcept nogil:
    """The sum of the squares of a dense sample's values."""
    cdef int64_t lines = sample.d if sample.by_column else sample.count
    return float_dot(sample.values, sample.values, lines * sample.pitch)
