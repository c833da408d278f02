# Streams of random numbers whose whole state is one word.

from libc.stdint cimport int64_t, uint64_t


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9ULL
    value = (value ^ value >> 27) * 0x94D049BB133111EBULL
    return value ^ value >> 31


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """The next number in [0, 1) of a stream."""
    state[0] += 0x9E3779B97F4A7C15ULL
    return <int64_t>(scramble(state[0]) >> 11) * 1.1102230246251565e-16
