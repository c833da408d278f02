from engine.team cimport Crew
from kernel.source cimport Source


cdef class Matrix:
    cdef Source source
    cdef object arrays


cdef class Team:
    cdef Crew crew
    cdef object error

    cdef void fail(self, object error) noexcept
    cdef int check(self) except -1
