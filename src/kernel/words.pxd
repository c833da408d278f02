# Rows and centres as the 32-bit words that panels.pxd multiplies.
#
# A word holds one float or, where the processor multiplies those faster, two shorts or four bytes.
# With integers a vector is step * (integers + residue). Then by Cauchy and Schwarz, in steps,
#
#     |x.c - integers(x).integers(c)| <= residue(x) length(c) + (length(x) + residue(x)) residue(c)
#
# and a row's `doubt` is that bound for the worst centre.

from libc.math cimport sqrtf
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t
from libc.string cimport memcpy

from kernel.lanes cimport (
    as_keys, lane_most, lane_sum, most_keys, multiply_add, narrow, splat_key, store_bytes,
    store_shorts, vkey,
)
from kernel.nearest_types cimport Scales, Search
from kernel.simd cimport FLOAT_WIDTH, load_float, splat_float, store_float, vf


cdef extern from *:
    const float TINY "0x1p-100f"  # Covers underflow.
    const float VAST "0x1p100f"  # No squared length in the frame is estimated beyond this.
    const float UP "(1 + 0x1p-21f)"  # Factors that outweigh a few roundings.
    const float DOWN "(1 - 0x1p-21f)"

cdef enum:
    HEADER_WORDS = 3
    WIDEST_PACKED = 1 << 16  # Columns; the 1.01 below covers the rounding of sums this long.

cdef struct Header:  # Follows a row's words.
    float norm, step
    int32_t doubt


cdef inline float as_float(int32_t key) noexcept nogil:
    cdef float value
    memcpy(&value, &key, 4)
    return value


cdef inline Scales _to_words(
    const Search* search, double* row, int32_t* out, int packing, float shift
) noexcept nogil:
    """`row` is measured from the origin and padded with zeros to 16.

    Packing uses it up, but spares the padding, since it needs at least 16 columns.
    """
    cdef float* floats = <float*>out if packing == 1 else <float*>row
    cdef int64_t j = 0, d = search.task.source.d
    cdef double scale = search.scale
    cdef vf value, rounded, total = splat_float(0), rounder = splat_float(<float>12582912 + shift)
    cdef vkey largest = splat_key(0)
    cdef float norm, length, factor, residue
    while j < d:
        value = narrow(row + j, scale)
        store_float(floats + j, value)
        total = multiply_add(value, value, total)
        largest = most_keys(largest, as_keys(value) & INT32_MAX)
        j += FLOAT_WIDTH
    norm = lane_sum(total)
    if packing == 1 or not norm < VAST:
        return Scales(norm, 0, 0, 0)
    length = sqrtf(norm + TINY)
    factor = min(  # These lengths keep a product, and the bytes' offset, within a word.
        <float>(127 if packing == 4 else 32767) / (as_float(lane_most(largest)) + TINY),
        <float>(32000 if packing == 4 else 44000) / length,
    )
    total, j = splat_float(0), 0
    while j < d:  # Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
        value = load_float(floats + j)
        rounded = multiply_add(value, splat_float(factor), rounder)
        value = multiply_add(value, splat_float(factor), rounder - rounded)
        total = multiply_add(value, value, total)
        if packing == 4:
            store_bytes(<int8_t*>out + j, as_keys(rounded))
        else:
            store_shorts(<int16_t*>out + j, as_keys(rounded))
        j += FLOAT_WIDTH
    residue = sqrtf(lane_sum(total)) * <float>1.01
    return Scales(norm, 1 / factor, length * factor * <float>1.01 + residue, residue)


cdef inline Header* header_of(const Search* search, const int32_t* row) noexcept nogil:
    return <Header*>(row + search.words)


cdef inline void pack_row(
    const Search* search, double* row, int32_t* out, int packing
) noexcept nogil:
    """Bytes are made unsigned by adding 128."""
    cdef Scales scales = _to_words(search, row, out, packing, 128 if packing == 4 else 0)
    cdef float doubt = (
        scales.residue * search.length + (scales.length + scales.residue) * search.residue
    )
    header_of(search, out)[0] = Header(scales.norm, scales.step, <int32_t>doubt + 1)


cdef inline void center_from_origin(const Search* search, int64_t c, double* out) noexcept nogil:
    cdef const double* center = search.task.centers + c * search.task.stride
    cdef int64_t j
    for j in range(search.task.source.d):
        out[j] = center[j] - search.origin[j]


cdef inline void pack_center(
    Search* search, int64_t place, double* row, int32_t* words
) noexcept nogil:
    """A panel holds FLOAT_WIDTH centres, word by word. `row` and `words` are scratch."""
    cdef int64_t j, lane = place % FLOAT_WIDTH
    cdef int32_t* panel = search.panels + (place - lane) * search.words + lane
    cdef int32_t total = 0
    center_from_origin(search, search.member[place], row)
    cdef Scales scales = _to_words(search, row, words, search.packing, 0)
    for j in range(search.words):
        panel[j * FLOAT_WIDTH] = words[j]
    for j in range(4 * search.words if search.packing == 4 else 0):
        total += (<int8_t*>words)[j]
    search.scales[place], search.offsets[place] = scales, -128 * total
    search.biases[place] = scales.norm * (1 - search.slack) - TINY
    search.steps[place] = -2 * scales.step
