# Rows and centres as the 32-bit words that estimate.pxd multiplies.
#
# A word holds one float or, where the processor multiplies those faster, two shorts or four bytes.
# With integers a vector is step * (integers + residue). Then by Cauchy and Schwarz, in steps,
#
#     |x.c - integers(x).integers(c)| <= residue(x) length(c) + (length(x) + residue(x)) residue(c)
#
# and a row's error bound is that bound for the worst centre.

from libc.math cimport sqrtf
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint32_t

from common.integers cimport BYTE_OFFSET, has_dot_bytes, store_bytes, store_shorts
from common.lanes cimport as_floats, as_keys, most_keys, multiply_add, splat_key, store_keys, vkey
from common.matrix cimport padded
from common.simd cimport FLOAT_WIDTH, WIDTH, load_float, splat_float, store_float, vf
from kernel.assign.types cimport Batch, Search


cdef extern from *:
    const float TINY "0x1p-100f"  # Covers underflow.
    const float VAST "0x1p100f"  # No squared length in the frame is estimated beyond this.
    const float UP "(1 + 0x1p-21f)"  # Factors that outweigh a few roundings.
    const float DOWN "(1 - 0x1p-21f)"

cdef enum:
    PAIRED = 8  # In place of a packing of 4: bytes that are multiplied by `add_byte_pairs`.
    ROW_BLOCK = 16  # Rows whose lanes are reduced together.
    WIDEST_PAIRED = 1024  # Columns; with more, those are too coarse to rule much out.
    WIDEST_PACKED = 1 << 16  # Columns; the 1.01 below covers the rounding of sums this long.


cdef inline bint is_paired(const Search* search) noexcept nogil:
    """AVX2 without VNNI sums each half of a word's products in a short."""
    return WIDTH == 4 and search.packing == 4 and not has_dot_bytes()


cdef inline float _paired_factor(const float* squares, float largest, int64_t d) noexcept nogil:
    """From the lanes of a squared length: a factor that keeps those shorts from overflowing.

    No byte is above 64, and each half of the integers is no longer than 181, the root of 2^15.
    """
    cdef float first = squares[0] + squares[1] + squares[4] + squares[5]
    cdef float second = squares[2] + squares[3] + squares[6] + squares[7]
    cdef float room = <float>180.5 - sqrtf((d + 2) * <float>0.125)  # Rounding adds the rest.
    return min(room / sqrtf(max(first, second) + TINY), 64 / (largest + TINY))


cdef inline void _pair_up(float* lanes, int count, bint largest) noexcept nogil:
    """Items 2i and 2i + 1 of the first 2 * count become item i of the `count` that follow."""
    cdef int i
    for i in range(count):
        if largest:
            lanes[2 * count + i] = max(lanes[2 * i], lanes[2 * i + 1])
        else:
            lanes[2 * count + i] = lanes[2 * i] + lanes[2 * i + 1]


cdef inline const float* _reduce(float* lanes, int64_t count, bint largest) noexcept nogil:
    """The sum or the largest of the lanes, for `count` vectors in room for 2 * ROW_BLOCK."""
    cdef int64_t i
    for i in range(count, ROW_BLOCK):
        store_float(lanes + i * FLOAT_WIDTH, splat_float(0))
    if FLOAT_WIDTH >= 16:
        _pair_up(lanes, 8 * ROW_BLOCK, largest)
        lanes += 16 * ROW_BLOCK
    if FLOAT_WIDTH >= 8:
        _pair_up(lanes, 4 * ROW_BLOCK, largest)
        lanes += 8 * ROW_BLOCK
    if FLOAT_WIDTH >= 4:
        _pair_up(lanes, 2 * ROW_BLOCK, largest)
        _pair_up(lanes + 4 * ROW_BLOCK, ROW_BLOCK, largest)
        lanes += 6 * ROW_BLOCK
    return lanes


cdef inline void _round_rows(
    const Search* search, const float* rows, Batch* batch, int64_t slot, int64_t count,
    const float* largest, const float* square_lanes, int packing,
) noexcept nogil:
    """Floats become integers. Bytes have BYTE_OFFSET added."""
    cdef int64_t i, j, d = search.task.source.d, step = 2 * padded(d, 16)
    cdef float lanes[2 * ROW_BLOCK * 16]
    cdef float factors[ROW_BLOCK]
    cdef float lengths[ROW_BLOCK]
    cdef float residue
    cdef const float* squares
    cdef int32_t* out
    # Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    cdef vf value, rounded, total, rounder = splat_float(12582912 + BYTE_OFFSET * (packing == 4))
    for i in range(ROW_BLOCK):
        lengths[i] = sqrtf(batch.norms[slot + i] + TINY) * <float>1.01
        factors[i] = 32700 / lengths[i]  # No product, even with the 128s, can overflow a word.
        if packing == 4:
            factors[i] = min(factors[i] * <float>0.97, 127 / (largest[i] + TINY))
    if packing == 4 and is_paired(search):
        for i in range(count):
            factors[i] = _paired_factor(square_lanes + i * FLOAT_WIDTH, largest[i], d)
    for i in range(count):
        out, total, j = batch.words + (slot + i) * search.pitch, splat_float(0), 0
        # Any order of the columns will do, and this one takes no shuffle.
        while packing == 2 and j + 2 * FLOAT_WIDTH <= d:
            value = multiply_add(load_float(rows + i * step + j), splat_float(factors[i]), rounder)
            rounded = multiply_add(
                load_float(rows + i * step + j + FLOAT_WIDTH), splat_float(factors[i]), rounder)
            store_keys(out + (j >> 1), as_keys(value) & 0xFFFF | as_keys(rounded) << 16)
            j += 2 * FLOAT_WIDTH
        while j < d:
            value = load_float(rows + i * step + j)
            rounded = multiply_add(value, splat_float(factors[i]), rounder)
            if packing == 4:
                value = multiply_add(value, splat_float(factors[i]), rounder - rounded)
                total = multiply_add(value, value, total)
                store_bytes(<int8_t*>out + j, as_keys(rounded))
            else:
                store_shorts(<int16_t*>out + j, as_keys(rounded))
            j += FLOAT_WIDTH
        store_float(&lanes[i * FLOAT_WIDTH], total)
    squares = _reduce(&lanes[0], count, False) if packing == 4 else NULL
    for i in range(ROW_BLOCK):
        residue = sqrtf(squares[i] if packing == 4 else d * <float>0.25) * <float>1.01
        batch.steps[slot + i], batch.residues[slot + i] = 1 / factors[i], residue
        batch.lengths[slot + i] = lengths[i] = lengths[i] * factors[i] + residue
        residue = residue * search.length + (lengths[i] + residue) * search.residue
        batch.error_bounds[slot + i] = <int32_t>(residue if residue < 1e8 else 0) + 1


cdef inline void _pack_block(
    const Search* search, const float* floats, int64_t pitch, Batch* batch, int64_t slot,
    int64_t count, int packing,
) noexcept nogil:
    """Up to ROW_BLOCK rows. Four go side by side, so that their sums do not wait for each other."""
    cdef int64_t i, j, d = search.task.source.d
    cdef float squares[2 * ROW_BLOCK * 16]
    cdef float peaks[2 * ROW_BLOCK * 16]
    cdef const float* rows[4]
    cdef const float* norms
    cdef vf totals[4]
    cdef vkey largest[4]
    cdef vf value
    cdef int r
    for i in range(0, count, 4):
        for r in range(4):
            rows[r] = floats + min(i + r, count - 1) * pitch
            totals[r], largest[r] = splat_float(0), splat_key(0)
        j = 0
        while j < d:
            for r in range(4):
                value = load_float(rows[r] + j)
                totals[r] = multiply_add(value, value, totals[r])
                largest[r] = most_keys(largest[r], as_keys(value) & INT32_MAX)
            j += FLOAT_WIDTH
        for r in range(4):
            store_float(&squares[(i + r) * FLOAT_WIDTH], totals[r])
            if packing == 4:
                store_float(&peaks[(i + r) * FLOAT_WIDTH], as_floats(largest[r]))
    norms = _reduce(&squares[0], count, False)
    for i in range(ROW_BLOCK):
        batch.norms[slot + i] = norms[i]
    if packing > 1:
        norms = _reduce(&peaks[0], count, True) if packing == 4 else NULL
        _round_rows(search, floats, batch, slot, count, norms, &squares[0], packing)


cdef inline void pack_floats(
    const Search* search, const float* floats, int64_t pitch, Batch* batch, int64_t slot,
    int64_t count, int packing,
) noexcept nogil:
    """Fill `count` slots from `slot` on, and overwrite the rest of a ROW_BLOCK of them."""
    cdef int64_t i
    for i in range(0, count, 16):
        _pack_block(
            search, floats + i * pitch, pitch, batch, slot + i, min(16, count - i), packing)


cdef inline void place_center(
    Search* search, int64_t place, const Batch* batch, int slot
) noexcept nogil:
    """A panel holds FLOAT_WIDTH centres, word by word. Their bytes are signed."""
    cdef int64_t j, lane = place % FLOAT_WIDTH
    cdef int32_t* panel = search.panels + (place - lane) * search.words + lane
    cdef int32_t* words = batch.words + slot * search.pitch
    cdef int32_t first = 0, second = 0
    cdef int8_t* bytes = <int8_t*>words
    if search.packing == 4:
        for j in range(4 * search.words):
            bytes[j] ^= -BYTE_OFFSET
        for j in range(search.words):
            first -= BYTE_OFFSET * (bytes[4 * j] + bytes[4 * j + 1])
            second -= BYTE_OFFSET * (bytes[4 * j + 2] + bytes[4 * j + 3])
    for j in range(search.words):
        panel[j * FLOAT_WIDTH] = words[j]
    search.norms[place], search.offsets[place] = batch.norms[slot], first + second
    if is_paired(search):
        search.offsets[place] = <int32_t>(<uint32_t>first & 0xFFFF | <uint32_t>second << 16)
    if search.packing > 1:
        search.steps[place] = -2 * batch.steps[slot]
        search.lengths[place], search.residues[place] = batch.lengths[slot], batch.residues[slot]
