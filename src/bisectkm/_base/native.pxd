from common.matrix cimport Source
from common.team cimport Crew


cdef const void* kernel_table(str family) except NULL


cdef class Matrix:
    cdef Source source
    cdef object arrays


cdef class Team:
    cdef Crew crew
    cdef object error

    cdef void fail(self, object error) noexcept
    cdef int check(self) except -1
