# The two products of a sample of rows: with a direction, and with a factor for each row.
#
# A dense sample is a matrix stored by column or by row, which just swaps the two kernels. Each
# line is zero-padded. Columns are plain floats. Rows are packed, so that twice as many stay in
# cache: of each 32 values, float i holds the top 16 bits of value i and of value 16 + i.
#
# A packed value has 8 significant bits, and is multiplied only by numbers of 16. Neither has a bit
# below 2^-74. So each product is exact, and fusing it with a sum changes no bit at any CPU level.

from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from common.lanes cimport multiply_add
from common.simd cimport (
    FLOAT_LANES, FLOAT_WIDTH, halve, load_float, lower_halves, splat_float, store_float,
    upper_halves, vf,
)
from kernel.split.sparse_sample cimport combine_sparse, project_sparse
from kernel.split.types cimport MANY_COLUMNS, Sample


cdef inline float _without_tiny_bits(float value) noexcept nogil:
    """A multiple of 2^-74."""
    return (value + <float>8.881784197001252e-16) - <float>8.881784197001252e-16  # 2^-50


cdef inline float _shortened(float value) noexcept nogil:
    """A number whose products with packed values are exact."""
    cdef uint32_t word
    value = _without_tiny_bits(value)
    memcpy(&word, &value, 4)
    word &= 0xFFFFFF00U
    memcpy(&value, &word, 4)
    return value


cdef inline void pack(const double* row, double factor, int64_t count, float* out) noexcept nogil:
    cdef float values[32]
    cdef const uint32_t* words = <const uint32_t*>&values[0]
    cdef int64_t j
    cdef int i
    for j in range(0, count, 32):
        for i in range(32):
            values[i] = _without_tiny_bits(<float>(row[j + i] * factor))
        for i in range(16):
            (<uint32_t*>out)[j // 2 + i] = (
                (words[i] + 0x8000U) & 0xFFFF0000U | (words[16 + i] + 0x8000U) >> 16)


cdef inline vf _values(const float* place, bint packed, int half) noexcept nogil:
    if not packed:
        return load_float(place)
    return lower_halves(place) if half else upper_halves(place)


cdef inline vf _add_product(
    vf total, const float* place, bint packed, int half, vf factor
) noexcept nogil:
    if packed:
        return multiply_add(_values(place, True, half), factor, total)
    return total + load_float(place) * factor


cdef inline void _dots(
    const float* matrix, bint packed, int64_t pitch, int lines, const float* vector, float* out
) noexcept nogil:
    """The dot products of a vector with 1, 2 or 4 lines."""
    cdef float lanes[4 * FLOAT_LANES]
    cdef float eights[32]
    cdef float fours[16]
    cdef float twos[8]
    cdef vf totals[4][FLOAT_LANES]
    cdef const float* place
    cdef const float* factors
    cdef vf total
    cdef int64_t j, at
    cdef int i, part
    for i in range(lines):
        for part in range(FLOAT_LANES // FLOAT_WIDTH):
            totals[i][part] = splat_float(0)
    for j in range(0, pitch, 16):
        for part in range(FLOAT_LANES // FLOAT_WIDTH):
            at = j + part * FLOAT_WIDTH
            factors = vector + at + packed * j
            for i in range(lines):
                place = matrix + i * pitch + at
                total = _add_product(totals[i][part], place, packed, 0, load_float(factors))
                if packed:
                    total = _add_product(total, place, True, 1, load_float(factors + 16))
                totals[i][part] = total
    for i in range(lines):
        for part in range(FLOAT_LANES // FLOAT_WIDTH):
            store_float(&lanes[i * FLOAT_LANES + part * FLOAT_WIDTH], totals[i][part])
    halve(&lanes[0], &eights[0], 8 * lines)
    halve(&eights[0], &fours[0], 4 * lines)
    halve(&fours[0], &twos[0], 2 * lines)
    halve(&twos[0], out, lines)


cdef inline float float_dot(const float* a, const float* b, int64_t length) noexcept nogil:
    cdef float total
    _dots(a, False, length, 1, b, &total)
    return total


cdef inline void _all_dots(
    const float* matrix, bint packed, int64_t lines, int64_t pitch, const float* vector, float* out
) noexcept nogil:
    cdef int64_t i, whole = lines & ~3
    for i in range(0, whole, 4):
        _dots(matrix + i * pitch, packed, pitch, 4, vector, out + i)
    if lines & 2:
        _dots(matrix + whole * pitch, packed, pitch, 2, vector, out + whole)
    if lines & 1:
        _dots(matrix + (lines - 1) * pitch, packed, pitch, 1, vector, out + lines - 1)


cdef inline void _add_lines(
    const float* matrix, bint packed, int64_t pitch, const int64_t* picked, int lines,
    const float* factors, float* out,
) noexcept nogil:
    cdef const float* line[4]
    cdef vf factor[4]
    cdef vf totals[2]
    cdef float* place
    cdef int64_t j, at
    cdef int i, part, half
    for i in range(lines):
        line[i] = matrix + picked[i] * pitch
        factor[i] = splat_float(_shortened(factors[picked[i]]) if packed else factors[picked[i]])
    for j in range(0, pitch, 16):
        for part in range(FLOAT_LANES // FLOAT_WIDTH):
            at = j + part * FLOAT_WIDTH
            for half in range(1 + packed):
                totals[half] = factor[0] * _values(line[0] + at, packed, half)
                for i in range(1, lines):
                    totals[half] = _add_product(totals[half], line[i] + at, packed, half, factor[i])
            for half in range(1 + packed):
                place = out + at + packed * j + 16 * half
                store_float(place, load_float(place) + totals[half])


cdef inline void _add_all_lines(
    const float* matrix, bint packed, int64_t lines, int64_t pitch, const float* factors, float* out
) noexcept nogil:
    """Add each line times its factor to `out`. Lines with factor 0 cost nothing."""
    cdef int64_t picked[4]
    cdef int64_t i
    cdef int count = 0
    for i in range(lines):
        picked[count] = i
        count += factors[i] != 0
        if count == 4:
            _add_lines(matrix, packed, pitch, picked, 4, factors, out)
            count = 0
    if count & 2:
        _add_lines(matrix, packed, pitch, picked, 2, factors, out)
    if count & 1:
        _add_lines(matrix, packed, pitch, &picked[count - 1], 1, factors, out)


cdef inline void _shorten(float* direction, int64_t columns) noexcept nogil:
    cdef int64_t j
    for j in range(columns):
        direction[j] = _shortened(direction[j])


cdef inline void project(const Sample* sample, float* direction, float* out) noexcept nogil:
    """out[i] = row i . direction; the padding of `out` stays zero. May round the direction."""
    if not sample.values:
        project_sparse(sample, direction, out)
    elif sample.by_column:
        memset(out, 0, sample.pitch * sizeof(float))
        _add_all_lines(sample.values, False, sample.d, sample.pitch, direction, out)
    else:
        _shorten(direction, sample.columns)
        _all_dots(sample.values, True, sample.count, sample.pitch, direction, out)


cdef inline void project_some(
    const Sample* sample, float* direction, int64_t first, int64_t step, float* out
) noexcept nogil:
    """`project` for packed rows in runs of four: run number `first`, and every `step`-th after."""
    cdef int64_t i = 4 * first
    _shorten(direction, sample.columns)
    while i + 4 <= sample.count:
        _dots(sample.values + i * sample.pitch, True, sample.pitch, 4, direction, out + i)
        i += 4 * step


cdef inline void combine(const Sample* sample, const float* factors, float* out) noexcept nogil:
    """out = the sum of factors[i] * row i; the padding of `out` stays zero."""
    if not sample.values:
        combine_sparse(sample, factors, out)
    elif sample.by_column:
        _all_dots(sample.values, False, sample.d, sample.pitch, factors, out)
    else:
        memset(out, 0, sample.columns * sizeof(float))
        _add_all_lines(sample.values, True, sample.count, sample.pitch, factors, out)


cdef inline float packed_squares(const float* values, int64_t count) noexcept nogil:
    """The sum of the squares of the values that are packed in `count` floats."""
    cdef float lanes[FLOAT_LANES]
    cdef vf total, upper, lower
    cdef int64_t j
    cdef int part
    for part in range(FLOAT_LANES // FLOAT_WIDTH):
        total = splat_float(0)
        for j in range(part * FLOAT_WIDTH, count, 16):
            upper, lower = upper_halves(values + j), lower_halves(values + j)
            total = total + multiply_add(upper, upper, lower * lower)
        store_float(&lanes[part * FLOAT_WIDTH], total)
    for part in range(8):
        lanes[part] += lanes[part + 8]
    for part in range(4):
        lanes[part] += lanes[part + 4]
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline double sample_squares(const Sample* sample) noexcept nogil:
    """The sum of the squares of a dense sample's values."""
    cdef double total = 0
    cdef int64_t i
    if sample.by_column:
        return float_dot(sample.values, sample.values, sample.d * sample.pitch)
    if sample.d < MANY_COLUMNS:
        return packed_squares(sample.values, sample.count * sample.pitch)
    for i in range(sample.count):
        total += sample.squares[i]
    return total
