# The two choices that a Search makes once. They change its speed, never its result.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free, malloc, qsort
from libc.string cimport memcpy

from common.read_rows cimport Tile, load_tile
from common.simd cimport dot
from kernel.assign.types cimport MOST_GROUPS, Search


cdef enum:
    ORIGIN_ROWS = 15
    SKETCH_COLUMNS = 128

cdef struct Ranked:
    double along
    int32_t center


cdef inline bint find_origin(Search* search) noexcept nogil:
    """The median of a few rows in each column: estimates are sharpest near the origin."""
    cdef int64_t i, j, at, n = search.task.source.n, d = search.task.source.d
    cdef int64_t ids[ORIGIN_ROWS]
    cdef double* sample = <double*>malloc(8 * ORIGIN_ROWS * d)
    cdef double a, b
    if not sample:
        return False
    for i in range(ORIGIN_ROWS):
        ids[i] = (2 * i + 1) * n // (2 * ORIGIN_ROWS)
    load_tile(search.task.source, Tile(&ids[0], ORIGIN_ROWS, 0, NULL, sample, d, 1))
    for i in range(ORIGIN_ROWS // 2 + 1):
        for at in range(i + 1, ORIGIN_ROWS):
            for j in range(d):
                a, b = sample[i * d + j], sample[at * d + j]
                sample[i * d + j], sample[at * d + j] = min(a, b), max(a, b)
    memcpy(search.origin, sample + ORIGIN_ROWS // 2 * d, 8 * d)
    free(sample)
    for j in range(d):
        search.float_origin[j] = <float>search.origin[j]
        if search.float_origin[j] != search.origin[j]:
            search.float_origin = NULL
            break
    return True


cdef inline int _by_position(const void* a, const void* b) noexcept nogil:
    cdef double first = (<const Ranked*>a).along, second = (<const Ranked*>b).along
    return (first > second) - (first < second)


cdef inline int64_t _halve_centers(
    const double* points, int64_t width, Ranked* ranked, int64_t count, int64_t group_size
) noexcept nogil:
    """Order centres along an axis that parts them well; return a cut between whole groups."""
    cdef int64_t i, j, _round, cut = (count + group_size) // (2 * group_size) * group_size
    cdef double axis[SKETCH_COLUMNS]
    cdef double share, along
    for _round in range(4):
        for j in range(width):
            axis[j] = 0
        for i in range(count):
            share = 1.0 / cut if i < cut else -1.0 / (count - cut)
            for j in range(width):
                axis[j] -= share * points[ranked[i].center * width + j]
        for i in range(count):
            along = dot(&axis[0], points + ranked[i].center * width, width)
            ranked[i].along = along if along == along else 0
        qsort(ranked, count, sizeof(Ranked), _by_position)
    return cut


cdef inline bint form_groups(Search* search) noexcept nogil:
    """Put near centres in one group, by halving a sketch of them until the parts are groups."""
    cdef int64_t i, j, start = 0, depth = search.upper != NULL and search.groups > 1
    cdef int64_t k = search.task.k, stride = search.task.stride
    cdef int64_t width = min(stride, <int64_t>SKETCH_COLUMNS)
    cdef int64_t stops[MOST_GROUPS]
    cdef Ranked* ranked = <Ranked*>calloc(k, sizeof(Ranked) + 8 * width * depth)
    cdef double* points = <double*>(ranked + k)
    if not ranked:
        return False
    for i in range(k):
        ranked[i].center = <int32_t>i
        for j in range(stride * depth):
            points[i * width + j % SKETCH_COLUMNS] += (
                search.task.centers[i * stride + j] - search.origin[j]
            )
    stops[0] = k
    while depth:
        if stops[depth - 1] - start <= search.group_size:
            depth -= 1
            start = stops[depth]
        else:
            stops[depth] = start + _halve_centers(
                points, width, ranked + start, stops[depth - 1] - start, search.group_size
            )
            depth += 1
    for i in range(k):
        search.member[i] = ranked[i].center
        search.group_of[ranked[i].center] = <int32_t>(i // search.group_size)
    free(ranked)
    return True
