# The C face of bisectkm, for other Cython modules: `from bisectkm cimport bisect_core`.
#
# No function takes the GIL, keeps a pointer or writes to its inputs. Matrices are contiguous, by
# row. `threads` is the most that a call may use, the caller's among them; it changes no result.
# Each function returns one of these codes. Only BKM_OK leaves meaningful values in the outputs.

from libc.stdint cimport int32_t, int64_t


cdef enum:
    BKM_OK = 0
    BKM_BAD_ARGUMENT = 1  # A NULL pointer, or a count, option or weight outside its range.
    BKM_OUT_OF_RANGE = 2  # NaN or infinity, or squared distances that overflow or underflow.
    BKM_NO_MEMORY = 3
    BKM_NO_SPLIT = 4  # All the rows are the same point.
    BKM_BAD_CPU_LEVEL = 5  # BISECTKM_CPU names a level that the processor lacks.


# Split n >= 1 rows of d columns in two, as `bisectkm.bisect` does with these `max_iter` and `tol`.
# `weights` is NULL or n positive values. Out: n `labels` of 0 or 1, the 2 x d `centers`, two `sse`.
cdef int split_f64(
    const double* rows, int64_t n, int64_t d, const double* weights, int64_t max_iter, double tol,
    int threads, int32_t* labels, double* centers, double* sse) noexcept nogil
cdef int split_f32(
    const float* rows, int64_t n, int64_t d, const double* weights, int64_t max_iter, double tol,
    int threads, int32_t* labels, double* centers, double* sse) noexcept nogil

# Label each of n >= 0 rows with the nearest of the k x d `centers`, the first among equals.
cdef int nearest_f64(
    const double* rows, int64_t n, int64_t d, const double* centers, int64_t k, int threads,
    int32_t* labels) noexcept nogil
cdef int nearest_f32(
    const float* rows, int64_t n, int64_t d, const double* centers, int64_t k, int threads,
    int32_t* labels) noexcept nogil
