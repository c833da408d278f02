# Vector operations for the nearest-centre search, beside those of simd.pxd.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from common.simd cimport LANES, WIDTH, fold, load, splat, store, store_float, vd, vf, vmask


cdef extern from "common/lanes.h" nogil:
    ctypedef int32_t vkey  # FLOAT_WIDTH integers; & | + work lane by lane, also with one integer
    vkey as_keys(vf values)  # The same bits
    vf as_floats(vkey keys)  # Likewise
    vf to_floats(vkey keys)  # The same values
    vkey splat_key(int32_t key)
    vkey load_keys(const int32_t* place)
    void store_keys(int32_t* place, vkey keys)
    vkey least_keys(vkey a, vkey b)
    vkey most_keys(vkey a, vkey b)
    unsigned float_bits_above(vf a, vf b)
    vd choose(vmask mask, vd where_set, vd elsewhere)
    vd lesser(vd a, vd b)  # b if either is NaN
    vd greater(vd a, vd b)  # Likewise
    vf pick(const float* table, vkey places)  # Only where WIDTH == 8, from a table of 32
    vf narrow(const double* place, double factor)
    vkey where_below(vf a, vf b, vkey where_so, vkey elsewhere)
    # Rounds once or twice, depending on the CPU level: only for estimates with an error bound.
    vf multiply_add(vf a, vf b, vf c)


cdef inline double lane_distance(const double* a, const double* b, int64_t stride) noexcept nogil:
    """The squared distance between rows padded to a multiple of LANES; the same at every level."""
    cdef double lanes[LANES]
    cdef vd totals[LANES]
    cdef vd step
    cdef int64_t j, part
    for part in range(LANES // WIDTH):
        totals[part] = splat(0)
    for j in range(0, stride, 8):
        for part in range(LANES // WIDTH):
            step = load(a + j + part * WIDTH) - load(b + j + part * WIDTH)
            totals[part] = totals[part] + step * step
    for part in range(LANES // WIDTH):
        store(&lanes[part * WIDTH], totals[part])
    return fold(lanes)


cdef inline void look_up(
    const float* table, int64_t size, const int32_t* places, int64_t count, float* out
) noexcept nogil:
    """out[i] = table[places[i]]. The table needs room for 32, and the others for whole 16s."""
    cdef int64_t i
    if WIDTH == 8 and size <= 32:
        for i in range(0, count, 16):
            store_float(out + i, pick(table, load_keys(places + i)))
    else:
        for i in range(count):
            out[i] = table[places[i]]


cdef inline float as_float(int32_t key) noexcept nogil:
    cdef float value
    memcpy(&value, &key, 4)
    return value


cdef inline float key_floor(int32_t key, int32_t index_mask) noexcept nogil:
    """At most the squared distance."""
    return as_float(max(key, <int32_t>0) & ~index_mask)
