from libc.stdint cimport int64_t

from bisectkm._base.native cimport Matrix, Team
from kernel.assign.types cimport Assignment


cdef class Arrays:
    cdef dict named

    cdef void* zeros(self, str name, int64_t size) except NULL


cdef class DenseSearch:
    cdef Matrix matrix
    cdef Team team
    cdef Arrays arrays
    cdef Assignment task

    cdef int make_spans(self, int64_t rows) except -1
    cdef int prepare(self) except -1
    cdef int put_labels(self, labels) except -1
    cdef int check(self) except -1
