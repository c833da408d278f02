# Nearest centres for dense rows, in one pass, on plain pointers.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from common.matrix cimport Source, padded
from common.team cimport Crew
from kernel.assign.types cimport MOST_GROUPS, AssignKernels, Assignment, Search


cdef enum Outcome:
    FOUND
    NOT_FINITE  # Some row has no finite distance to any centre.
    NO_MEMORY


cdef inline Outcome find_nearest(
    const AssignKernels* kernels, const Source* source, const double* centers, int64_t k,
    Crew* crew, int32_t* labels,
) noexcept nogil:
    """Label each row with the nearest of k >= 1 contiguous centres of `source.d` columns."""
    cdef int64_t c, d = source.d, stride = padded(d, 8)
    cdef int64_t group_size = max(32, min(256, 8192 // d // 32 * 32))  # About a first-level cache.
    cdef int64_t groups = min(<int64_t>MOST_GROUPS, (k + group_size - 1) // group_size)
    cdef Outcome outcome = NO_MEMORY
    cdef Assignment task
    cdef Search search
    if source.n == 0:
        return FOUND
    cdef double* rows = NULL
    if stride > d:
        rows = <double*>calloc(k * stride, sizeof(double))
        if not rows:
            return NO_MEMORY
        for c in range(k):
            memcpy(rows + c * stride, centers + c * d, d * sizeof(double))
        centers = rows
    task = Assignment(
        source=source, centers=centers, k=k, stride=stride, labels=labels,
        moves=NULL, spans=NULL, n_spans=0, fresh=True, failed=0)
    memset(&search, 0, sizeof(Search))
    if kernels.open_search(&search, &task, groups, max(crew.size, 1)):
        kernels.search(&search, crew)
        outcome = NOT_FINITE if task.failed else FOUND
    free(search.memory)
    free(rows)
    return outcome
