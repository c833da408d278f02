# What the kernels of update_level.pyx work on. The caller owns all memory.

from libc.stdint cimport int32_t, int64_t, uint8_t

from common.matrix cimport Source, padded
from common.team cimport Crew
from kernel.assign.types cimport Assignment


cdef struct Sums:  # See means.pxd.
    Assignment* task
    int64_t stride  # Room for d columns and then the weight.
    double* totals  # For each centre, `stride` leading parts and then `stride` trailing parts.
    int64_t* counts  # Rows that have weight.
    uint8_t* touched  # Whether the totals have changed since the centre was their mean.
    double* peaks  # For each centre, the largest weight and the largest total that it has had.
    double* shifts  # The squared length of each centre's last step.
    double* centers
    bint spherical
    # NULL, or for each centre one more row that is always in its cluster, laid out like the leading
    # parts of `totals` but with a 1 for the weight, and then those rows' weights.
    const double* anchors
    const double* anchor_weights
    double* partials  # NULL, or PARTIALS times `partial_size` zeros.
    int64_t parts, changes, imprecise
    double* scratch  # For each worker, (TALLY_ROWS + 2) * stride.

cdef enum:
    PARTIALS = 16
    TALLY_ROWS = 16
    SSE_ROWS = 512

cdef struct Sse:  # See sse.pxd.
    const Source* source
    const double* centers
    int64_t stride
    const int32_t* labels  # NULL if there is one centre.
    double* totals  # Out: the SSE of each block of SSE_ROWS rows.
    double* squares  # Out, unless NULL: the squared distance of each row.
    double* scratch  # For each worker, TALLY_ROWS * stride.
    Crew* crew

cdef struct Table:  # The distance from each dense row to each centre: see distance_table.pxd.
    const Source* source
    const double* centers  # Not padded.
    int64_t k
    float* singles  # Out, unless NULL,
    double* doubles  # and otherwise this.
    int64_t failed

cdef struct SparseMeans:  # See sparse_means.pxd.
    const Source* source
    const Source* old  # The centres so far.
    const int64_t* rows  # Cluster c has rows[row_starts[c]:row_starts[c + 1]], all with weight.
    const int64_t* row_starts
    const uint8_t* touched
    const int64_t* room  # Where each new centre may be written.
    int32_t* columns
    double* values
    int64_t* lengths
    double* shifts
    bint spherical
    double* scratch  # Zeros. Each worker has 2 + 1 / 64 for each of padded(d, 512) columns.

cdef struct UpdateKernels:
    # A bint result is False when memory ran out.
    void (*tally)(Sums* sums, Crew* crew) noexcept nogil
    void (*average)(Sums* sums, Crew* crew) noexcept nogil
    void (*measure_sse)(Sse* spread) noexcept nogil
    bint (*fill_table)(Table* table, Crew* crew) noexcept nogil
    void (*average_sparse)(SparseMeans* means, Crew* crew) noexcept nogil


cdef inline int64_t partial_size(int64_t k, int64_t stride) noexcept nogil:
    """In doubles: the totals, counts and marks of k clusters, on cache lines of their own."""
    return padded(2 * k * (stride + 1), 16)
