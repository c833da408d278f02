# The state of the search for a start on a sample, and the steps that its stages share.
# The search only proposes two pivots, so floats are enough; rows are then divided in doubles.

from libc.stdint cimport int64_t
from libc.string cimport memset

from common.matrix cimport padded
from kernel.split.sample cimport combine, float_dot
from kernel.split.types cimport COLUMN_SCRATCH, MANY_COLUMNS, Sample


cdef struct Cut:
    const Sample* sample
    int64_t rows, columns  # Both padded to a multiple of 16.
    float weight
    # For each row:
    float* along  # Its position on the direction in hand.
    float* factors
    float* sides  # 0 or 1.
    float* change
    # For each column:
    float* total
    float* second  # The sum of the second side.
    float* direction  # The sides' means are middle -+ direction / 2.
    float* middle
    float* normal
    float* step


cdef inline bint has_long_rows(const Sample* sample) noexcept nogil:
    """Whether the rows are dense and have many columns, which makes every product costly."""
    return sample.values != NULL and sample.d >= MANY_COLUMNS


cdef inline void open_cut(Cut* s, const Sample* sample) noexcept nogil:
    cdef int64_t i, rows = padded(sample.count, 16), columns = sample.columns
    cdef float* by_row = sample.scratch + COLUMN_SCRATCH * columns
    cdef float* by_column = sample.scratch
    s[0] = Cut(
        sample, rows, columns, 0, by_row, by_row + rows, by_row + 2 * rows, by_row + 3 * rows,
        by_column, by_column + columns, by_column + 2 * columns, by_column + 3 * columns,
        by_column + 4 * columns, by_column + 5 * columns)
    memset(by_column, 0, COLUMN_SCRATCH * columns * sizeof(float))
    for i in range(rows):
        s.change[i], s.sides[i] = 1, 0
    s.weight = float_dot(sample.weights, s.change, rows)
    combine(sample, sample.weights, s.total)


cdef inline float cut_at(Cut* s, float level) noexcept nogil:
    """Put the rows with along > level on the second side, and return the drop in SSE.

    Sets `direction` and `middle`, unless a side is empty: then the drop is 0.
    """
    cdef const float* weights = s.sample.weights
    cdef const float* along = s.along
    cdef const float* total = s.total
    cdef float* sides = s.sides
    cdef float* factors = s.factors
    cdef float* second = s.second
    cdef float* direction = s.direction
    cdef float* middle = s.middle
    cdef float* step = s.step
    cdef float side, first_share, second_share, first_mean, second_mean, weight
    cdef int64_t i
    for i in range(s.rows):  # Only the rows that change side are added or taken away.
        side = 1 if along[i] > level else 0
        factors[i] = weights[i] * (side - sides[i])
        sides[i] = side
    combine(s.sample, factors, step)
    for i in range(s.columns):
        second[i] += step[i]
    weight = float_dot(weights, sides, s.rows)
    if not 0 < weight < s.weight:
        return 0
    first_share, second_share = 1 / (s.weight - weight), 1 / weight
    for i in range(s.columns):
        first_mean, second_mean = (total[i] - second[i]) * first_share, second[i] * second_share
        direction[i] = second_mean - first_mean
        middle[i] = <float>0.5 * (first_mean + second_mean)
    return weight * (1 - weight / s.weight) * float_dot(direction, direction, s.columns)
