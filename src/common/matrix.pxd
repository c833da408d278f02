# The caller's matrix, where it lies, and how to read one value of it.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy


cdef enum Kind:  # In the order of bisectkm._rows.data.DTYPES.
    F64
    F32
    F16
    U8
    I32
    I64
    I8

ctypedef fused stored:
    double
    float
    uint16_t  # The bits of a float16.
    uint8_t
    int32_t
    int64_t
    int8_t

cdef struct Source:
    const char* values  # Never written.
    Kind kind  # F64 or F32 when sparse.
    int64_t n, d
    int64_t row_stride, column_stride  # In bytes, of either sign.
    const int64_t* indptr  # NULL when dense; else CSR, each row's columns ascending and distinct.
    const int32_t* columns
    const double* scale  # NULL, or a factor for each row: a row is its stored values times this.
    const double* weights  # NULL when every row weighs 1.


cdef inline void* aligned(void* memory) noexcept nogil:
    return <char*>memory + (-<size_t>memory & 63)


cdef inline int64_t padded(int64_t count, int64_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline void* carve(char* memory, int64_t* used, int64_t size) noexcept nogil:
    """The next `size` bytes of a block, on cache lines of their own. With NULL, only count them."""
    used[0] += padded(size, 64)
    return memory + used[0] - padded(size, 64) if memory else NULL


cdef inline int64_t item_size(Kind kind) noexcept nogil:
    if kind == U8 or kind == I8:
        return 1
    return 2 if kind == F16 else 4 if kind == F32 or kind == I32 else 8


cdef inline double value_at(const stored* place) noexcept nogil:
    cdef uint32_t word
    cdef float single
    if stored is uint16_t:
        # Move the sign, exponent and fraction into a float, then correct the exponent's bias.
        word = (<uint32_t>(place[0] & 0x8000) << 16) | (<uint32_t>(place[0] & 0x7FFF) << 13)
        if place[0] & 0x7C00 == 0x7C00:
            word |= 0x7F800000
        memcpy(&single, &word, 4)
        return <double>single * 5192296858534827628530496329220096.0  # 2^112
    else:
        return <double>place[0]


cdef inline double entry_at(const Source* source, int64_t entry) noexcept nogil:
    """A stored entry of a sparse matrix."""
    if source.kind == F64:
        return (<const double*>source.values)[entry]
    return (<const float*>source.values)[entry]


cdef inline double scale_of(const Source* source, int64_t row) noexcept nogil:
    return source.scale[row] if source.scale else 1.0


cdef inline double weight_of(const Source* source, int64_t row) noexcept nogil:
    return source.weights[row] if source.weights else 1.0


cdef inline double fit_weight(const Source* source, int64_t row) noexcept nogil:
    """The weight of a row in a fit: one without a direction has none."""
    if source.scale and source.scale[row] == 0:
        return 0
    return source.weights[row] if source.weights else 1.0
