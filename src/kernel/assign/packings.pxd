# The kernels of quantize.pxd and estimate.pxd, once for each packing.

from libc.stdint cimport int32_t, int64_t, uint16_t

from common.integers cimport MAY_DOT_BYTES, has_dot_bytes
from common.matrix cimport padded
from common.simd cimport FLOAT_WIDTH, WIDTH
from kernel.assign.estimate cimport rank_slots, score_row, score_slots
from kernel.assign.frame cimport read_floats
from kernel.assign.quantize cimport PAIRED, WIDEST_PACKED, WIDEST_PAIRED, is_paired, pack_floats
from kernel.assign.types cimport Batch, Listed, Search


cdef inline int best_packing(int64_t k, int64_t d) noexcept nogil:
    """The values to a word that suit the processor. More are quicker, but less precise."""
    if not (24 <= d <= WIDEST_PACKED and k > (16 if d < 64 else max(8, FLOAT_WIDTH))):
        return 1
    if has_dot_bytes():
        return 4 if d >= 64 and k >= 256 else 2
    if WIDTH == 4 and 64 <= d <= WIDEST_PAIRED and k >= max(512, 2 * d):
        return 4
    return 2 if WIDTH == 2 or WIDTH == 4 else 1


cdef inline void _pack(
    const Search* search, Listed rows, double* tile, Batch* batch, int64_t slot
) noexcept nogil:
    """Integers, which need at least 16 columns, are rounded from floats at the start of the tile's
    rows, and so spare its padding.
    """
    cdef int64_t pitch = search.pitch
    cdef float* floats = <float*>batch.words + slot * pitch
    if search.packing > 1:
        floats, pitch = <float*>tile, 2 * padded(rows.source.d, 16)
    read_floats(search, rows, tile, floats, pitch)
    if MAY_DOT_BYTES and search.packing == 4:
        pack_floats(search, floats, pitch, batch, slot, rows.count, 4)
    elif WIDTH >= 2 and search.packing == 2:
        pack_floats(search, floats, pitch, batch, slot, rows.count, 2)
    else:
        pack_floats(search, floats, pitch, batch, slot, rows.count, 1)


cdef inline void _rank(
    const Search* search, int64_t group, const Batch* batch, const uint16_t* slots, int64_t count,
    int32_t* first, int32_t* second,
) noexcept nogil:
    if is_paired(search):
        rank_slots(search, group, batch, slots, count, first, second, PAIRED)
    elif MAY_DOT_BYTES and search.packing == 4:
        rank_slots(search, group, batch, slots, count, first, second, 4)
    elif WIDTH >= 2 and search.packing == 2:
        rank_slots(search, group, batch, slots, count, first, second, 2)
    else:
        rank_slots(search, group, batch, slots, count, first, second, 1)


cdef inline void _score(
    const Search* search, int64_t place, const Batch* batch, uint16_t slot, float* out
) noexcept nogil:
    if is_paired(search):
        score_row(search, place, batch, slot, out, PAIRED)
    elif MAY_DOT_BYTES and search.packing == 4:
        score_row(search, place, batch, slot, out, 4)
    elif WIDTH >= 2 and search.packing == 2:
        score_row(search, place, batch, slot, out, 2)
    else:
        score_row(search, place, batch, slot, out, 1)


cdef inline void _score_all(
    const Search* search, const Batch* batch, int64_t count, float* lines, int64_t pitch
) noexcept nogil:
    if is_paired(search):
        score_slots(search, batch, count, lines, pitch, PAIRED)
    elif MAY_DOT_BYTES and search.packing == 4:
        score_slots(search, batch, count, lines, pitch, 4)
    elif WIDTH >= 2 and search.packing == 2:
        score_slots(search, batch, count, lines, pitch, 2)
    else:
        score_slots(search, batch, count, lines, pitch, 1)


cdef inline void set_packing(Search* search, int packing) noexcept nogil:
    cdef int64_t d = search.task.source.d
    cdef double error = (d // FLOAT_WIDTH + 32 + (d if packing == 1 else 0)) * 6.1e-8
    search.packing, search.repack = packing, True
    search.words = (d + packing - 1) // packing
    search.pitch = padded(search.words, 16) | 16  # An odd number of cache lines.
    search.slack = <float>(error / (1 - error) if error < 0.25 else 1)
    search.pack, search.rank, search.score, search.score_all = _pack, _rank, _score, _score_all
