# Labels for a few centres in a few columns: every literal distance, a vector of rows at a time.
# That is less work than estimating them.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from common.lanes cimport choose, greater, lesser
from common.platform cimport atomic_set
from common.read_rows cimport Tile, load_tile
from common.simd cimport WIDTH, above, load, splat, store, vd
from kernel.assign.estimate cimport root_below
from kernel.assign.quantize cimport DOWN, TINY, VAST
from kernel.assign.recheck cimport root_above
from kernel.assign.scratch cimport DIRECT_COLUMNS, DIRECT_ROWS, Scratch
from kernel.assign.types cimport Assignment, Search, Span, relabel


cdef inline bint is_direct(int64_t k, int64_t d) noexcept nogil:
    return d <= DIRECT_COLUMNS and k * (d + 2) + 4 * d <= (200 if WIDTH == 8 else 160)


cdef inline void _two_nearest(
    const Assignment* task, const double* columns, double* nearest, double* first, double* second
) noexcept nogil:
    """For two vectors of rows: the nearest centre, its squared distance, and the next."""
    cdef vd label[2]
    cdef vd least[2]
    cdef vd runner_up[2]
    cdef vd total[2]
    cdef vd step
    cdef const double* center
    cdef int64_t c, j, d = task.source.d
    cdef int v
    for v in range(2):
        label[v], least[v], runner_up[v] = splat(0), splat(INFINITY), splat(INFINITY)
    for c in range(task.k):
        center = task.centers + c * task.stride
        for v in range(2):
            step = load(columns + v * WIDTH) - splat(center[0])
            total[v] = step * step
        for j in range(1, d):
            for v in range(2):
                step = load(columns + j * DIRECT_ROWS + v * WIDTH) - splat(center[j])
                total[v] = total[v] + step * step
        for v in range(2):
            label[v] = choose(above(least[v], total[v]), splat(c), label[v])
            runner_up[v] = lesser(greater(total[v], least[v]), runner_up[v])
            least[v] = lesser(total[v], least[v])
    for v in range(2):
        store(nearest + v * WIDTH, label[v])
        store(first + v * WIDTH, least[v])
        store(second + v * WIDTH, runner_up[v])


cdef inline void label_directly(
    const Search* search, Scratch* scratch, const int64_t* ids, int64_t count, int64_t ahead
) noexcept nogil:
    """Up to DIRECT_ROWS rows; `ahead` more ids follow them. There must be one group."""
    cdef Assignment task = search.task[0]
    cdef Span span = scratch.span
    cdef double nearest[DIRECT_ROWS]
    cdef double first[DIRECT_ROWS]
    cdef double second[DIRECT_ROWS]
    cdef float upper[DIRECT_ROWS]
    cdef float lower[DIRECT_ROWS]
    cdef double to_frame = search.scale * search.scale * DOWN
    cdef int64_t i = 0
    cdef int wild = 0
    load_tile(task.source, Tile(ids, count, ahead, NULL, &scratch.columns[0], 1, DIRECT_ROWS))
    while i < count:
        _two_nearest(&task, scratch.columns + i, &nearest[i], &first[i], &second[i])
        i += 2 * WIDTH
    for i in range(count):
        wild |= not first[i] < INFINITY
    if wild:
        atomic_set(&search.task.failed, 1)
    if task.source.scale:
        for i in range(count):
            if task.source.scale[ids[i]] == 0:  # It has no direction.
                nearest[i] = first[i] = 0
    if search.upper:
        for i in range(count):
            upper[i] = root_above(search, first[i])
            lower[i] = <float>min(second[i] * to_frame, <double>VAST) - TINY
            lower[i] = root_below(max(lower[i], <float>0))
        for i in range(count):
            search.upper[ids[i]], search.lower[ids[i]] = upper[i], lower[i]
    for i in range(count):
        relabel(&task, &span, ids[i], <int32_t>nearest[i])
    scratch.span = span
