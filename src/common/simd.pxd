# Native vectors, and sums whose bits do not depend on the vector width.
#
# A sum always runs in LANES (or FLOAT_LANES) interleaved lanes, whichever number of native vectors
# that takes, and the lanes are then added pairwise. Nothing is contracted into a fused
# multiply-add. So every CPU level performs the same roundings.

from libc.stdint cimport int8_t, int64_t, uint8_t, uint16_t


cdef extern from "common/simd.h" nogil:
    ctypedef double vd  # WIDTH doubles; + - * work lane by lane
    ctypedef float vf  # FLOAT_WIDTH floats
    ctypedef int vmask
    enum:
        WIDTH
        FLOAT_WIDTH
    vd splat(double value)
    vd load(const double* place)
    void store(double* place, vd value)
    vf splat_float(float value)
    vf load_float(const float* place)
    void store_float(float* place, vf value)
    vf upper_halves(const float* place)  # Each float with its low 16 bits cleared.
    vf lower_halves(const float* place)  # Those bits, moved to the top.
    vmask above(vd a, vd b)  # False where either is NaN
    int bits(vmask mask)
    vd add_if(vmask mask, vd total, vd value)
    # Only where WIDTH >= 4.
    vd widen_f32(const float* place)
    vd widen_f16(const uint16_t* place)
    vd widen_u8(const uint8_t* place)
    vd widen_i8(const int8_t* place)
    # Only where WIDTH == 8: store eight items, those whose bit is set first.
    void pack64(void* to, const void* items, unsigned mask)
    void pack32(void* to, const void* items, unsigned mask)
    # Only where WIDTH == 4: to[i] = words[order[i]], for eight 32-bit words.
    void shuffle32(void* to, const void* words, const uint8_t* order)


cdef enum:
    LANES = 8
    FLOAT_LANES = 16

ctypedef fused real:
    float
    double


cdef inline void halve(const real* lanes, real* pairs, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        pairs[i] = lanes[2 * i] + lanes[2 * i + 1]


cdef inline double fold(const double* v) noexcept nogil:
    """The sum of LANES values, in the order of three halvings."""
    return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]))


cdef inline void fold_eight(const double* lanes, double* sums) noexcept nogil:
    """Eight folds at once."""
    cdef double fours[32]
    cdef double twos[16]
    halve(lanes, &fours[0], 32)
    halve(&fours[0], &twos[0], 16)
    halve(&twos[0], sums, 8)


cdef inline double dot(const double* a, const double* b, int64_t d) noexcept nogil:
    cdef double lanes[LANES]
    cdef double total = 0
    cdef int64_t j, part, whole = d - d % LANES
    cdef vd partial
    if whole:
        for part in range(LANES // WIDTH):
            partial = splat(0)
            for j in range(part * WIDTH, whole, 8):
                partial = partial + load(a + j) * load(b + j)
            store(&lanes[part * WIDTH], partial)
        total = fold(lanes)
    for j in range(whole, d):
        total += a[j] * b[j]
    return total
