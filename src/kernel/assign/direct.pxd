# Labels for rows of few columns, with a row in each lane of a vector, so that nothing is reduced
# across lanes. The scores are those of estimate.pxd. Rows that they leave in doubt are measured.

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy

from common.lanes cimport (
    as_float, as_keys, choose, greater, key_floor, least_keys, lesser, most_keys, multiply_add,
    narrow, splat_key, store_keys, vkey,
)
from common.platform cimport atomic_set
from common.read_rows cimport Tile, load_tile
from common.simd cimport (
    FLOAT_WIDTH, WIDTH, above, load, load_float, splat, splat_float, store, store_float, vd, vf,
)
from kernel.assign.estimate cimport root_below
from kernel.assign.quantize cimport DOWN, TINY, UP, VAST
from kernel.assign.scratch cimport DIRECT_ROWS, Scratch
from kernel.assign.types cimport Assignment, Search, Span, relabel


cdef struct Verdicts:
    int32_t labels[DIRECT_ROWS]
    float upper[DIRECT_ROWS]  # In the frame, more than the squared distance to that centre,
    float lower[DIRECT_ROWS]  # and less than that to any other.


cdef inline void _two_least_keys(
    const Search* search, Scratch* scratch, int64_t start, float slack, float* norms,
    int32_t* first, int32_t* second,
) noexcept nogil:
    """For two vectors of rows, from `start` on. Four centres are taken at a time."""
    cdef int64_t j, d = search.words
    cdef double scale = search.scale
    cdef float* floats = scratch.float_columns
    cdef const float* centers[4]
    cdef vf totals[4][2]
    cdef vf base[2]
    cdef vf x[2]
    cdef vkey least[2]
    cdef vkey runner_up[2]
    cdef vkey key, mask = splat_key(~search.index_mask)
    cdef vf bias
    cdef int32_t c, place
    cdef int i, v
    for v in range(2):
        base[v], least[v], runner_up[v] = splat_float(0), splat_key(INT32_MAX), splat_key(INT32_MAX)
    for j in range(d):
        for v in range(2):
            x[v] = narrow(scratch.columns + j * DIRECT_ROWS + start + v * FLOAT_WIDTH, scale)
            store_float(floats + (2 * j + v) * FLOAT_WIDTH, x[v])
            base[v] = multiply_add(x[v], x[v], base[v])
    for v in range(2):
        store_float(norms + start + v * FLOAT_WIDTH, base[v])
        base[v] = multiply_add(base[v], splat_float(1 - slack), splat_float(-TINY))
    for c in range(0, <int32_t>search.task.k, 4):
        for i in range(4):
            place = (c & -FLOAT_WIDTH) + (i & -FLOAT_WIDTH)
            centers[i] = <const float*>search.panels + place * d + (c + i - place)
            for v in range(2):
                totals[i][v] = load_float(floats + v * FLOAT_WIDTH) * splat_float(centers[i][0])
        for j in range(1, d):
            for v in range(2):
                x[v] = load_float(floats + (2 * j + v) * FLOAT_WIDTH)
            for i in range(4):
                for v in range(2):
                    totals[i][v] = multiply_add(
                        x[v], splat_float(centers[i][j * FLOAT_WIDTH]), totals[i][v])
        for i in range(4):
            for v in range(2):
                bias = multiply_add(
                    splat_float(search.norms[c + i]), splat_float(1 - slack), base[v])
                key = as_keys(multiply_add(totals[i][v], splat_float(-2), bias)) & mask | (c + i)
                runner_up[v] = least_keys(runner_up[v], most_keys(least[v], key))
                least[v] = least_keys(least[v], key)
    for v in range(2):
        store_keys(first + start + v * FLOAT_WIDTH, least[v])
        store_keys(second + start + v * FLOAT_WIDTH, runner_up[v])


cdef inline bint _estimate(
    const Search* search, Scratch* scratch, int64_t count, Verdicts* out
) noexcept nogil:
    """Return whether any row is in doubt, which is so unless its `lower` is above its `upper`.

    The slack is doubled, since a row's norm is summed in one lane. And with |c|^2 at most
    2 |x|^2 + 2 |x - c|^2, the error of the best score is bounded without looking its centre up.
    """
    cdef float norms[DIRECT_ROWS]
    cdef int32_t first[DIRECT_ROWS]
    cdef int32_t second[DIRECT_ROWS]
    cdef float upper, slack = 2 * search.slack, limit = 0 if search.floats_overflow else VAST
    cdef int32_t mask = search.index_mask, settled = 1
    cdef int64_t i = 0
    while i < count:
        _two_least_keys(search, scratch, i, slack, norms, first, second)
        i += 2 * FLOAT_WIDTH
    for i in range(count):
        upper = as_float(max(first[i], <int32_t>0) | mask) + 7 * slack * norms[i] + 2 * TINY
        out.upper[i] = upper * (1 + 5 * slack) if norms[i] < limit else INFINITY
        out.labels[i], out.lower[i] = first[i] & mask, key_floor(second[i], mask)
        settled &= out.lower[i] > out.upper[i]
    return not settled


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


cdef inline void _measure_doubted(
    const Search* search, Scratch* scratch, const int64_t* ids, int64_t count, Verdicts* out
) noexcept nogil:
    cdef int64_t slots[DIRECT_ROWS]
    cdef int64_t rows[DIRECT_ROWS]
    cdef double nearest[DIRECT_ROWS]
    cdef double first[DIRECT_ROWS]
    cdef double second[DIRECT_ROWS]
    cdef double to_frame = search.scale * search.scale
    cdef int64_t i, doubted = 0
    for i in range(count):
        slots[doubted], rows[doubted] = i, ids[i]
        doubted += not out.lower[i] > out.upper[i]
    load_tile(
        search.task.source, Tile(&rows[0], doubted, 0, NULL, &scratch.columns[0], 1, DIRECT_ROWS))
    i = 0
    while i < doubted:
        _two_nearest(search.task, scratch.columns + i, &nearest[i], &first[i], &second[i])
        i += 2 * WIDTH
    for i in range(doubted):
        if not first[i] < INFINITY:
            atomic_set(&search.task.failed, 1)
        out.labels[slots[i]] = <int32_t>nearest[i]
        out.upper[slots[i]] = <float>(first[i] * to_frame) + TINY
        out.lower[slots[i]] = max(
            <float>min(second[i] * to_frame * DOWN, <double>VAST) - TINY, <float>0)


cdef inline void label_directly(
    const Search* search, Scratch* scratch, const int64_t* ids, int64_t count, int64_t ahead
) noexcept nogil:
    """Up to DIRECT_ROWS rows; `ahead` more ids follow them. There must be one group, in floats."""
    cdef Assignment task = search.task[0]
    cdef Span span = scratch.span
    cdef Verdicts out
    cdef int64_t i
    load_tile(
        task.source, Tile(ids, count, ahead, search.origin, &scratch.columns[0], 1, DIRECT_ROWS))
    if _estimate(search, scratch, count, &out):
        _measure_doubted(search, scratch, ids, count, &out)
    if task.source.scale:
        for i in range(count):
            if task.source.scale[ids[i]] == 0:  # It has no direction.
                out.labels[i], out.upper[i] = 0, 0
    if search.upper:
        for i in range(count):
            out.upper[i], out.lower[i] = sqrtf(out.upper[i]) * UP, root_below(out.lower[i])
        for i in range(count):
            search.upper[ids[i]], search.lower[ids[i]] = out.upper[i], out.lower[i]
    if task.fresh:  # The rows are consecutive.
        memcpy(task.labels + ids[0], out.labels, 4 * count)
        return
    for i in range(count):
        relabel(&task, &span, ids[i], out.labels[i])
    scratch.span = span
