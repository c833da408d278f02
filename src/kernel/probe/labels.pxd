# From the best score in each lane to a row's labels.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, int64_t

from common.lanes cimport float_bits_above, lane_distance
from common.matrix cimport padded, scale_of
from common.platform cimport lowest_bit
from common.read_rows cimport Tile, load_tile
from common.simd cimport FLOAT_WIDTH, load_float, splat_float
from kernel.probe.codes cimport UNUSED
from kernel.probe.products cimport PARTS, Block, Slot
from kernel.probe.types cimport PANEL, Level, Probing


cdef inline float least_of(const float* scores) noexcept nogil:
    cdef float four[4]
    cdef int i
    for i in range(4):
        four[i] = min(min(scores[i], scores[i + 8]), min(scores[i + 4], scores[i + 12]))
    return min(min(four[0], four[2]), min(four[1], four[3]))


cdef inline unsigned _lanes_up_to(const Slot* slot, float ceiling) noexcept nogil:
    cdef unsigned above = 0
    cdef int p
    for p in range(PARTS):
        above |= float_bits_above(
            load_float(&slot.scores[p * FLOAT_WIDTH]), splat_float(ceiling)) << p * FLOAT_WIDTH
    return ~above & 0xFFFF


cdef inline int64_t _place_of(const Slot* slot, int lane) noexcept nogil:
    return <int64_t>slot.panels[lane] * PANEL + lane


cdef inline float _blur(const Block* block, int64_t s) noexcept nogil:
    """About the error that all of a row's squared distances share. It grows far from the origin."""
    return block.steps[s] * sqrtf(block.norms[s]) + <float>5e-7 * block.norms[s]


cdef inline unsigned _close_lanes(
    const Level* level, const Block* block, int64_t s
) noexcept nogil:
    """The lanes whose best centres the codes cannot tell from the nearest.

    Rounding to steps a and b moves a squared distance D by about 0.58 sqrt(D (a^2 + b^2)), and a
    difference of two by sqrt(2) times that. Two such deviations are allowed for.
    """
    cdef const Slot* slot = &block.slots[s]
    cdef float least = block.least[s], norm = block.norms[s], a = block.steps[s]
    cdef float b = level.factors[_place_of(slot, lowest_bit(_lanes_up_to(slot, least)))] / 2
    cdef float square = max(least + norm, _blur(block, s))
    cdef float error = <float>1.6 * sqrtf(square) * sqrtf(a * a + b * b)
    return _lanes_up_to(slot, least + error + <float>5e-7 * norm)


cdef inline int64_t finish_nearest(
    const Probing* p, Block* block, int64_t start
) noexcept nogil:
    """Write the block's labels, and return how many rows had near-ties."""
    cdef const Level* level = &p.levels[p.depth - 1]
    cdef int64_t s, rechecks = 0, size = padded(p.code.d, 8)
    cdef int32_t center, label
    cdef double square, least
    cdef unsigned lanes
    cdef bint blurred
    for s in range(block.count):
        lanes = _close_lanes(level, block, s)
        label = level.member[_place_of(&block.slots[s], lowest_bit(lanes))]
        least = max(block.least[s] + block.norms[s], <float>0) / (p.code.scale * p.code.scale)
        rechecks += (lanes & (lanes - 1)) != 0
        blurred = block.least[s] + block.norms[s] < 10 * _blur(block, s)
        if lanes & (lanes - 1) or (p.squares and blurred):
            least = INFINITY
            load_tile(p.source, Tile(block.ids + s, 1, 0, NULL, block.tile, size, 1))
            while lanes:
                center = level.member[_place_of(&block.slots[s], lowest_bit(lanes))]
                lanes &= lanes - 1
                square = lane_distance(block.tile, p.centers + center * p.pitch, size)
                if square < least or (square == least and center < label):
                    label, least = center, square
        p.labels[start + s] = label if scale_of(p.source, block.ids[s]) != 0 else 0
        if p.squares:
            p.squares[start + s] = least
    return rechecks


cdef inline void finish_several(const Probing* p, Block* block, int64_t start) noexcept nogil:
    """Write the best centres of the `wanted` best lanes."""
    cdef const Level* level = &p.levels[p.depth - 1]
    cdef int64_t s, at
    cdef Slot* slot
    cdef float least
    cdef int lane
    for s in range(block.count):
        slot = &block.slots[s]
        for at in range((start + s) * p.wanted, (start + s + 1) * p.wanted):
            least = least_of(slot.scores)
            lane = lowest_bit(_lanes_up_to(slot, least))
            slot.scores[lane] = INFINITY
            p.labels[at] = level.member[_place_of(slot, lane)]
            if p.squares:
                p.squares[at] = INFINITY if least >= UNUSED else (
                    max(least + block.norms[s], <float>0) / (p.code.scale * p.code.scale))
