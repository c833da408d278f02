# One split of a leaf of a cell: the principal axis of a sample, then a few passes of 2-means.

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from common.random cimport scramble
from kernel.summary.float_rows cimport add_four, float_distance, float_dot, project_four


cdef enum:
    SAMPLE_ROWS = 128
    POWER_STEPS = 4  # On embeddings, two leave the SSE 2% higher. They cost little beside a pass.
    PASSES = 3

cdef struct Leaf:
    int64_t start, count  # Its part of `order`.
    double weight, sse
    double squares  # The SSE about the origin.
    float* mean

cdef struct Cell:
    int64_t size  # The floats in a row: a multiple of 16.
    float* values
    float* weights  # By row,
    float* norms  # and likewise the squared lengths.
    int32_t* order  # The rows, leaf by leaf, and four more that are valid.
    # The rest is scratch.
    int32_t* spare
    uint8_t* sides  # Beside `order`.
    float* axis
    float* total

cdef struct Queue:  # Rows that wait to be added to the cell's `total`.
    int32_t rows[4]
    float factors[4]
    int count


cdef inline void _flush(const Cell* cell, Queue* queue) noexcept nogil:
    cdef int i
    for i in range(queue.count, 4):
        queue.rows[i], queue.factors[i] = 0, 0
    add_four(cell.values, cell.size, queue.rows, queue.factors, cell.total)
    queue.count = 0


cdef inline void _add_if(
    const Cell* cell, Queue* queue, int32_t row, float factor, bint wanted
) noexcept nogil:
    queue.rows[queue.count], queue.factors[queue.count] = row, factor
    queue.count += wanted
    if queue.count == 4:
        _flush(cell, queue)


cdef inline void find_mean(const Cell* cell, Leaf* leaf) noexcept nogil:
    cdef int64_t i
    cdef Queue queue
    queue.count, leaf.weight = 0, 0
    memset(cell.total, 0, 4 * cell.size)
    for i in range(leaf.start, leaf.start + leaf.count):
        leaf.weight += cell.weights[cell.order[i]]
        _add_if(cell, &queue, cell.order[i], cell.weights[cell.order[i]], True)
    _flush(cell, &queue)
    for i in range(cell.size):
        leaf.mean[i] = cell.total[i] * <float>(1 / leaf.weight)


cdef inline void measure(const Cell* cell, Leaf* leaf) noexcept nogil:
    """Set the SSE, from the mean. Where the short way cancels, the rows are read."""
    cdef const int32_t* rows = cell.order + leaf.start
    cdef double squares = 0
    cdef int64_t i
    for i in range(leaf.count):
        squares += cell.weights[rows[i]] * cell.norms[rows[i]]
    leaf.squares = squares
    leaf.sse = squares - leaf.weight * float_dot(leaf.mean, leaf.mean, cell.size)
    if leaf.sse < 1e-4 * squares:
        leaf.sse = 0
        for i in range(leaf.count):
            leaf.sse += cell.weights[rows[i]] * float_distance(
                cell.values + rows[i] * cell.size, leaf.mean, cell.size)


cdef inline void _take_axis(const Cell* cell, const float* mean, float share) noexcept nogil:
    """The axis becomes the direction of total - share * mean, and the total zero."""
    cdef float* axis = cell.axis
    cdef float* total = cell.total
    cdef int64_t j
    for j in range(cell.size):
        axis[j], total[j] = total[j] - share * mean[j], 0
    cdef float factor = 1 / (sqrtf(float_dot(axis, axis, cell.size)) + <float>1e-30)
    for j in range(cell.size):
        axis[j] *= factor


cdef inline void _find_axis(const Cell* cell, const Leaf* leaf) noexcept nogil:
    """Power iteration, from a random combination of the sampled rows."""
    cdef int32_t sample[SAMPLE_ROWS]
    cdef float factors[4]
    cdef int64_t i, r, step, count = min(leaf.count, <int64_t>SAMPLE_ROWS)
    cdef uint64_t chance
    cdef float share, level = 0
    for i in range(SAMPLE_ROWS if count == SAMPLE_ROWS else (count + 3) & -4):
        chance = scramble(<uint64_t>(leaf.start + i)) >> 33
        r = (min(i, count - 1) * leaf.count + <int64_t>chance % (leaf.count - count + 1)) // count
        sample[i] = cell.order[leaf.start + r]
    memset(cell.total, 0, 4 * cell.size)
    for step in range(POWER_STEPS + 1):
        share = 0
        for i in range(0, count, 4):
            if step:
                project_four(cell.values, cell.size, &sample[i], cell.axis, factors)
            for r in range(4):
                if not step:
                    factors[r] = <float>(<int32_t>scramble(<uint64_t>(i + r + 1))) * <float>5e-10
                factors[r] = (factors[r] - level) * cell.weights[sample[i + r]] * (i + r < count)
                share += factors[r]
            add_four(cell.values, cell.size, &sample[i], factors, cell.total)
        _take_axis(cell, leaf.mean, share)
        level = float_dot(cell.axis, leaf.mean, cell.size)


cdef inline int64_t _assign(
    const Cell* cell, const Leaf* leaf, float level, Leaf* side
) noexcept nogil:
    """Put the rows above `level` in `side`, whose sum is the total. Return how many moved."""
    cdef const int32_t* rows = cell.order + leaf.start
    cdef float along[4]
    cdef int64_t i, r, moved = 0
    cdef int change
    cdef Queue queue
    queue.count = 0
    for i in range(0, leaf.count, 4):
        project_four(cell.values, cell.size, rows + i, cell.axis, along)
        for r in range(i, min(i + 4, leaf.count)):
            change = (along[r - i] > level) - cell.sides[r]
            cell.sides[r] += change
            side.count, moved = side.count + change, moved + (change != 0)
            side.weight += change * cell.weights[rows[r]]
            _add_if(cell, &queue, rows[r], change * cell.weights[rows[r]], change != 0)
    _flush(cell, &queue)
    return moved


cdef inline void _reorder(const Cell* cell, const Leaf* leaf) noexcept nogil:
    cdef int32_t* rows = cell.order + leaf.start
    cdef int64_t i, kept = 0
    for i in range(leaf.count):
        rows[kept] = cell.spare[i - kept] = rows[i]
        kept += not cell.sides[i]
    memcpy(rows + kept, cell.spare, 4 * (leaf.count - kept))


cdef inline bint split(const Cell* cell, Leaf* leaf, Leaf* new) noexcept nogil:
    """Move part of the leaf to `new`, whose `mean` must have room. False if none can be."""
    cdef float* mean = leaf.mean
    cdef float* total = cell.total
    cdef int64_t j, step, size = cell.size
    cdef float level, by, ratio = 0
    _find_axis(cell, leaf)
    level = float_dot(cell.axis, mean, size)
    new.count, new.weight = 0, 0
    memset(cell.sides, 0, leaf.count)
    for step in range(PASSES):
        if step:  # The plane half way between the two means, which lie on a line with the leaf's.
            for j in range(size):
                cell.axis[j] = new.mean[j] - mean[j]
            level = float_dot(cell.axis, mean, size)
            level += float_dot(cell.axis, cell.axis, size) * (1 - ratio) / 2
        if not _assign(cell, leaf, level, new):
            break
        if not 0 < new.count < leaf.count:
            return False
        by, ratio = <float>(1 / new.weight), <float>(new.weight / (leaf.weight - new.weight))
        for j in range(size):
            new.mean[j] = total[j] * by
    if new.count == 0:
        return False
    for j in range(size):
        mean[j] += (mean[j] - new.mean[j]) * ratio
    _reorder(cell, leaf)
    leaf.count, leaf.weight = leaf.count - new.count, leaf.weight - new.weight
    new.start = leaf.start + leaf.count
    if ratio > 16:  # Subtracting the heavy side has left few digits.
        find_mean(cell, leaf)
    return True
