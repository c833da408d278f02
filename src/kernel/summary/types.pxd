# What the kernel of summary_level.pyx works on. The caller owns all that these point to.

from libc.stdint cimport int32_t, int64_t

from common.matrix cimport Source
from common.team cimport Crew


cdef struct Cells:  # Sets of near rows. Each is copied, and bisected by one worker in its cache.
    const Source* source
    int64_t count
    const double* origins  # For each cell, d values near its rows.
    double scale  # Rows are copied as (x - origin) * scale.
    const int64_t* rows  # Cell c has those from row_starts[c] to row_starts[c + 1].
    const int64_t* row_starts
    const double* weights  # Beside `rows`, and near 1; NULL if all are equal.
    const int64_t* leaf_starts  # Likewise, the leaves that each cell may have.
    const int64_t* order  # The cells, the largest first.
    bint by_weight  # Split the heaviest leaf, and not the one of the largest SSE.
    double* means  # Out: d values for each leaf, from left to right.
    double* leaf_weights  # Out; untouched for the leaves that a cell has no rows for.
    double* leaf_sse  # Likewise, in the frame,
    double* leaf_gains  # and what a split may gain, to judge by the last ones in the cell.
    int32_t* labels  # Out, for those rows of the source that are in a cell.
    int64_t out_of_range, out_of_memory

cdef struct SummaryKernels:
    void (*bisect_cells)(Cells* cells, Crew* crew) noexcept nogil
