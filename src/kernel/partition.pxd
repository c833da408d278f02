# Stable partition of rows by a mask, for every layout.

from libc.stdint cimport int64_t, uint8_t, uint32_t

from kernel.platform cimport count_bits, lowest_bit
from kernel.records cimport Rows
from kernel.simd cimport WIDTH, pack32, pack64


ctypedef fused item:
    int64_t
    uint32_t


cdef inline void _pack(item* to, const item* items, unsigned mask) noexcept nogil:
    if item is int64_t:
        pack64(to, items, mask)
    else:
        pack32(to, items, mask)


cdef inline void _deal(
    const item* items, const uint8_t* mask, int64_t count, item* clear, item* marked
) noexcept nogil:
    cdef int64_t i, taken = 0, place, distance
    cdef unsigned byte, present = 255, lane, flag
    for i in range(0, count, 8):
        byte = mask[i >> 3]
        if WIDTH == 8:
            if count - i < 8:
                present = (1 << (count - i)) - 1
            _pack(marked + taken, items + i, byte)
            if clear:
                _pack(clear + (i - taken), items + i, present ^ byte)
            taken += count_bits(byte)
        elif clear:
            distance = marked - clear
            for lane in range(<unsigned>min(count - i, 8)):
                flag = byte >> lane & 1
                place = i + lane - taken
                place += (distance + taken - place) & -<int64_t>flag
                clear[place] = items[i + lane]
                taken += flag
        else:
            while byte:
                marked[taken] = items[i + lowest_bit(byte)]
                taken += 1
                byte &= byte - 1


cdef inline void _deal_bytes(
    const char* items, int64_t size, const uint8_t* mask, int64_t count, char* clear, char* marked
) noexcept nogil:
    if size == 8:
        _deal(<const int64_t*>items, mask, count, <int64_t*>clear, <int64_t*>marked)
    else:
        _deal(<const uint32_t*>items, mask, count, <uint32_t*>clear, <uint32_t*>marked)


cdef inline void move(
    const Rows* rows, const uint8_t* mask, Rows* clear, Rows* marked
) noexcept nogil:
    cdef int64_t j, at
    _deal(<const int64_t*>rows.ids, mask, rows.count, clear.ids if clear else NULL, marked.ids)
    if rows.weights:
        _deal_bytes(
            <const char*>rows.weights, 8, mask, rows.count,
            <char*>clear.weights if clear else NULL, <char*>marked.weights)
    for j in range(rows.d if rows.columns else 0):
        at = j * rows.pitch * rows.item_size
        _deal_bytes(
            rows.columns + at, rows.item_size, mask, rows.count,
            clear.columns + at if clear else NULL, marked.columns + at)
