# Stable partition of rows by a mask, for every layout.

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from common.platform cimport count_bits, lowest_bit, prefetch
from common.simd cimport WIDTH, pack32, pack64, shuffle32
from kernel.split.types cimport Rows


ctypedef fused item:
    int64_t
    uint32_t


cdef extern from *:
    """static unsigned char ORDERS[256 + 16][8];"""
    # For each mask of eight 32-bit items, and then of four 64-bit ones: the words of its items.
    uint8_t ORDERS[256 + 16][8]


cdef inline void make_orders() noexcept nogil:
    """Call once, before `move`."""
    cdef int mask, word, count
    for mask in range(256 + 16):
        count = 0
        for word in range(8):
            ORDERS[mask][count] = word
            count += mask >> (word if mask < 256 else word // 2) & 1


cdef inline void _pack(item* to, const item* items, unsigned mask) noexcept nogil:
    """Store up to eight items, those whose bit is set first."""
    if item is int64_t:
        if WIDTH == 8:
            pack64(to, items, mask)
        else:
            shuffle32(to, items, ORDERS[256 + (mask & 15)])
            shuffle32(to + count_bits(mask & 15), items + 4, ORDERS[256 + (mask >> 4)])
    elif WIDTH == 8:
        pack32(to, items, mask)
    else:
        shuffle32(to, items, ORDERS[mask])


cdef inline void _partition(
    const item* items, const uint8_t* mask, int64_t count, item* clear, item* marked, int64_t marks
) noexcept nogil:
    cdef int64_t i = 0, taken = 0, place, distance, unmarked = count - marks if clear else count
    cdef unsigned byte, flag
    # While both sides have eight places left, store whole vectors: the excess gets overwritten.
    while WIDTH >= 4 and taken + 8 <= marks and i - taken + 8 <= unmarked:
        byte = mask[i >> 3]
        prefetch(items + i + 256)
        prefetch(marked + taken + 64)
        _pack(marked + taken, items + i, byte)
        if clear:
            prefetch(clear + (i - taken) + 64)
            _pack(clear + (i - taken), items + i, byte ^ 255)
        taken += count_bits(byte)
        i += 8
    if not clear:
        for i in range(i, count, 8):
            byte = mask[i >> 3]
            while byte:
                marked[taken] = items[i + lowest_bit(byte)]
                taken += 1
                byte &= byte - 1
        return
    distance = marked - clear
    while i < count:
        byte = mask[i >> 3]
        if count - i >= 8 and (byte == 0 or byte == 255):
            memcpy(marked + taken if byte else clear + (i - taken), items + i, 8 * sizeof(item))
            taken += 8 if byte else 0
            i += 8
            continue
        for i in range(i, min(i + 8, count)):
            flag, byte = byte & 1, byte >> 1
            place = i - taken
            clear[place + ((distance + taken - place) & -<int64_t>flag)] = items[i]
            taken += flag
        i += 1


cdef inline void _partition_bytes(
    const char* items, int64_t size, const uint8_t* mask, int64_t count, char* clear, char* marked,
    int64_t marks,
) noexcept nogil:
    if size == 8:
        _partition(<const int64_t*>items, mask, count, <int64_t*>clear, <int64_t*>marked, marks)
    else:
        _partition(<const uint32_t*>items, mask, count, <uint32_t*>clear, <uint32_t*>marked, marks)


cdef inline void move(
    const Rows* rows, const uint8_t* mask, Rows* clear, Rows* marked
) noexcept nogil:
    cdef int64_t j, at, count = rows.count, marks = marked.count
    if rows.ids:
        _partition(
            <const int64_t*>rows.ids, mask, count, clear.ids if clear else NULL, marked.ids, marks)
    if rows.weights:
        _partition_bytes(
            <const char*>rows.weights, 8, mask, count, <char*>clear.weights if clear else NULL,
            <char*>marked.weights, marks)
    if not rows.columns:
        return
    for j in range(rows.d):
        at = j * rows.pitch * rows.item_size
        _partition_bytes(
            rows.columns + at, rows.item_size, mask, count, clear.columns + at if clear else NULL,
            marked.columns + at, marks)
