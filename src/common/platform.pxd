# Compiler builtins and system calls. All atomic operations are sequentially consistent.

from libc.stdint cimport int64_t, uint64_t


cdef extern from "common/platform.h" nogil:
    int64_t atomic_get(int64_t* place)
    void atomic_set(int64_t* place, int64_t value)
    void atomic_add(int64_t* place, int64_t value)
    bint atomic_swap_if(int64_t* place, int64_t old, int64_t value)
    void give_way()
    void prefetch(const void* place)
    int count_bits(uint64_t value)
    int lowest_bit(uint64_t value)
    const int BUILT_LEVELS  # A bit for each level that setup.py has built, the baseline lowest.
    bint has_avx2()  # All of x86-64-v3.
    bint has_avx512()  # All of x86-64-v4.
    bint has_avx_vnni()
    bint has_avx512_vnni()
    bint has_arm_dot_product()
    double host_pow(double base, double exponent)
