# Rows and centres as small integers: in the frame, a vector is about its step times its code.
#
# Codes are the same at every CPU level, and so are their products. A fine code has a length of at
# most 32,767, so that a product fits 32 bits. A coarse code suits AVX2, which sums the products of
# the first two bytes of every word in one short and those of the last two in another. Each of these
# halves has a length of at most 181, so by Cauchy and Schwarz its sum is within 181^2 < 2^15.

from libc.math cimport sqrtf
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint32_t
from libc.stdlib cimport calloc, free

from common.integers cimport BYTE_OFFSET, has_dot_bytes, store_bytes, store_shorts
from common.lanes cimport (
    as_float, as_keys, lane_distance, most_keys, narrow, splat_key, store_keys, vkey,
)
from common.matrix cimport padded
from common.simd cimport FLOAT_LANES, FLOAT_WIDTH, WIDTH, load_float, splat_float, store_float, vf
from common.team cimport Crew, interrupted, run
from kernel.probe.types cimport (
    BYTE_DOTS, BYTE_PAIRS, PANEL, SHORT_DOTS, SHORT_PAIRS, Code, Level, Packing,
)


cdef extern from *:
    const float LONGEST "0x1p56f"  # No squared length in the frame may be above this.
    const float UNUSED "0x1p62f"  # The squared length at a place without a vector.

cdef enum:
    ROW_LIMIT = 127  # The largest byte of a row,
    CENTER_LIMIT = 64  # and of a centre: two products of a row's unsigned bytes then fit a short.

cdef struct Measures:
    float norm  # The squared length.
    float step

cdef struct PackJob:
    Packing* packing
    Crew* crew
    int64_t chunk


cdef inline void choose_product(Code* code) noexcept nogil:
    """A processor that cannot multiply bytes keeps coarse codes in shorts."""
    if has_dot_bytes():
        code.product = SHORT_DOTS if code.fine else BYTE_DOTS
    else:
        code.product = SHORT_PAIRS if code.fine or WIDTH < 4 else BYTE_PAIRS
    code.words = (code.d + 3) // 4 if code.product >= BYTE_PAIRS else (code.d + 1) // 2


cdef inline Measures encode(
    const Code* code, const double* vector, float limit, int offset, float* floats, void* out
) noexcept nogil:
    """`vector` is taken from the origin. It, `floats` and `out` have whole 16s of values."""
    cdef float lanes[FLOAT_LANES]
    cdef int32_t peaks[FLOAT_LANES]
    cdef vf totals[FLOAT_LANES]
    cdef vf value
    cdef vkey peak = splat_key(0)
    cdef int64_t j, part, size = padded(code.d, 16)
    cdef double scale = code.scale
    cdef float first, second, factor
    for part in range(FLOAT_LANES // FLOAT_WIDTH):
        totals[part] = splat_float(0)
    for j in range(0, size, 16):
        for part in range(FLOAT_LANES // FLOAT_WIDTH):
            value = narrow(vector + j + part * FLOAT_WIDTH, scale)
            store_float(floats + j + part * FLOAT_WIDTH, value)
            totals[part] = totals[part] + value * value
            peak = most_keys(peak, as_keys(value) & INT32_MAX)
    for part in range(FLOAT_LANES // FLOAT_WIDTH):
        store_float(&lanes[part * FLOAT_WIDTH], totals[part])
    store_keys(&peaks[0], peak)
    for j in range(FLOAT_WIDTH):
        peaks[0] = max(peaks[0], peaks[j])
    for j in range(4):
        lanes[j] = (lanes[j] + lanes[j + 8]) + (lanes[j + 4] + lanes[j + 12])
    first, second = lanes[0] + lanes[1] + <float>1e-30, lanes[2] + lanes[3] + <float>1e-30
    # Rounding adds at most a half to each value.
    if code.fine:
        factor = (32700 - sqrtf(size * <float>0.25)) / sqrtf(first + second)
    else:
        factor = (<float>180.9 - sqrtf(size * <float>0.125)) / sqrtf(max(first, second))
        factor = min(factor, limit / (as_float(peaks[0]) + <float>1e-30))
    # Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    cdef vf by = splat_float(factor), rounder = splat_float(12582912)
    if code.product >= BYTE_PAIRS:
        rounder = splat_float(12582912 + offset)
        for j in range(0, size, 16):
            for part in range(FLOAT_LANES // FLOAT_WIDTH):
                value = load_float(floats + j + part * FLOAT_WIDTH) * by + rounder
                store_bytes(<int8_t*>out + j + part * FLOAT_WIDTH, as_keys(value))
    else:
        for j in range(0, size, 16):
            for part in range(FLOAT_LANES // FLOAT_WIDTH):
                value = load_float(floats + j + part * FLOAT_WIDTH) * by + rounder
                store_shorts(<int16_t*>out + j + part * FLOAT_WIDTH, as_keys(value))
    return Measures(first + second, 1 / factor)


cdef inline void _place(
    const Code* code, Level* level, int64_t place, const int32_t* words, float step
) noexcept nogil:
    """The norm is that of the code, so that a score is a true distance between two codes."""
    cdef int32_t* panel = level.words + place // PANEL * PANEL * code.words + place % PANEL
    cdef const int8_t* bytes = <const int8_t*>words
    cdef const int16_t* shorts = <const int16_t*>words
    cdef int32_t first = 0, second = 0, squares = 0
    cdef int64_t j
    if code.product >= BYTE_PAIRS:
        for j in range(4 * code.words):
            squares += bytes[j] * bytes[j]
        for j in range(code.words):
            first += bytes[4 * j] + bytes[4 * j + 1]
            second += bytes[4 * j + 2] + bytes[4 * j + 3]
    else:
        for j in range(2 * code.words):
            squares += shorts[j] * shorts[j]
    for j in range(code.words):
        panel[j * PANEL] = words[j]
    first, second = -BYTE_OFFSET * first, -BYTE_OFFSET * second
    level.offsets[place] = first + second
    if code.product == BYTE_PAIRS:
        level.offsets[place] = <int32_t>(<uint32_t>first & 0xFFFF | <uint32_t>second << 16)
    level.norms[place], level.factors[place] = <float>squares * step * step, -2 * step


cdef inline void _pack_group(Packing* packing, int64_t group, double* scratch) noexcept nogil:
    cdef const Code* code = packing.code
    cdef Level* level = packing.level
    cdef int64_t place, j, count = 0, d = code.d, size = padded(d, 16)
    cdef double* total = scratch + size
    cdef double* first = total + size
    cdef float* floats = <float*>(first + size)
    cdef const double* vector
    cdef double squares = 0
    cdef Measures measures
    for j in range(d):
        total[j] = 0
    for place in range(level.first_panel[group] * PANEL, level.first_panel[group + 1] * PANEL):
        level.norms[place] = UNUSED
        if level.member[place] < 0:
            continue
        vector = packing.vectors + level.member[place] * packing.pitch
        for j in range(d):
            scratch[j] = vector[j] - code.origin[j]
            total[j] += scratch[j]
        if count == 0:  # The variance is summed about the first, where little cancels.
            for j in range(d):
                first[j] = scratch[j]
        squares += lane_distance(scratch, first, size)
        count += 1
        measures = encode(code, scratch, CENTER_LIMIT, 0, floats, floats + size)
        if not measures.norm < LONGEST:
            packing.out_of_range = True
        _place(code, level, place, <const int32_t*>(floats + size), measures.step)
        if packing.variances:
            squares += packing.variances[level.member[place]]
            level.variances[place] = <float>(
                packing.variances[level.member[place]] * code.scale * code.scale)
    for j in range(d):
        total[j] /= count
        packing.means[group * d + j] = code.origin[j] + total[j]
    packing.group_variances[group] = max(squares / count - lane_distance(total, first, size), 0)


cdef inline void _pack_groups(void* context, int64_t item, int worker) noexcept nogil:
    cdef PackJob* job = <PackJob*>context
    cdef int64_t group, size = padded(job.packing.code.d, 16)
    cdef double* scratch = <double*>calloc(4 * size, 8)
    if not scratch:
        job.packing.out_of_memory = True
        return
    for group in range(item * job.chunk, min((item + 1) * job.chunk, job.packing.level.groups)):
        _pack_group(job.packing, group, scratch)
    free(scratch)
    interrupted(job.crew, worker, 128 * job.chunk * size)


cdef inline void pack_level(Packing* packing, Crew* crew) noexcept nogil:
    """Encode a level's vectors, and find the mean and variance of each of its groups."""
    cdef PackJob job = PackJob(packing, crew, 1 + 1024 // packing.code.d)
    run(crew, _pack_groups, &job, (packing.level.groups + job.chunk - 1) // job.chunk)
