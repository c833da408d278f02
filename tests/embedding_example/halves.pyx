# cython: boundscheck=False, wraparound=False, freethreading_compatible=True
"""Each function of bisectkm's C face, called without the GIL."""

cimport bisectkm.bisect_core as core
from libc.stdint cimport int32_t, int64_t

import numpy as np

ctypedef fused real:
    float
    double


cdef int check(int code) except -1:
    if code == core.BKM_NO_MEMORY:
        raise MemoryError()
    if code != core.BKM_OK:
        raise ValueError({
            core.BKM_BAD_ARGUMENT: "bad argument",
            core.BKM_OUT_OF_RANGE: "out of range",
            core.BKM_NO_SPLIT: "no split",
            core.BKM_BAD_CPU_LEVEL: "bad CPU level",
        }[code])
    return 0


def split(
    const real[:, ::1] rows, const double[::1] weights=None, int64_t max_iter=300, double tol=0,
    int threads=1,
):
    """The rows' labels, the two centres, and the SSE of each half."""
    cdef int64_t n = rows.shape[0], d = rows.shape[1]
    cdef int32_t[::1] labels = np.empty(n, np.int32)
    cdef double[:, ::1] centers = np.empty((2, d))
    cdef double sse[2]
    cdef const double* w = NULL
    cdef int code
    if weights is not None:
        if weights.shape[0] != n:
            raise ValueError("there must be one weight a row")
        w = &weights[0]
    with nogil:
        if real is double:
            code = core.split_f64(
                &rows[0, 0], n, d, w, max_iter, tol, threads, &labels[0], &centers[0, 0], sse)
        else:
            code = core.split_f32(
                &rows[0, 0], n, d, w, max_iter, tol, threads, &labels[0], &centers[0, 0], sse)
    check(code)
    return labels.base, centers.base, sse


def nearest(const real[:, ::1] rows, const double[:, ::1] centers, int threads=1):
    cdef int64_t n = rows.shape[0], d = rows.shape[1], k = centers.shape[0]
    cdef int32_t[::1] labels = np.empty(n, np.int32)
    cdef int code
    if centers.shape[1] != d:
        raise ValueError("rows and centres must have the same columns")
    with nogil:
        if real is double:
            code = core.nearest_f64(&rows[0, 0], n, d, &centers[0, 0], k, threads, &labels[0])
        else:
            code = core.nearest_f32(&rows[0, 0], n, d, &centers[0, 0], k, threads, &labels[0])
    check(code)
    return labels.base
