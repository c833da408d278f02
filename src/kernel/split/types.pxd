# What the 2-means engine and its kernels pass to each other.
#
# Vectors have d values and are zero-padded to a multiple of 8, called `span`. A mask has one bit a
# row, lowest first, and zeros past the last row.

from libc.stdint cimport int32_t, int64_t, uint8_t

from common.matrix cimport Source
from common.team cimport Crew


cdef extern from *:
    # Unit vectors this close, squared, differ only by the rounding of their lengths.
    const double ONE_DIRECTION "1e-30"
    # Below this `tol`, a split takes the pains that lower a tree's SSE by about as much.
    const double FINE_TOL "0.01"
    # From this one on, any fair cut will do, as for the leaves that summarise the rows.
    const double ROUGH_TOL "1.0"

cdef struct Rows:
    # Some rows of the source, in the source's order. Narrow rows are copied and stored by column;
    # wide and sparse ones stay in the source. Arrays may be read 7 items past `count`.
    const Source* source
    int64_t count, d
    int64_t* ids
    char* columns  # Narrow only: column j begins j * pitch items on.
    int64_t pitch, item_size
    double* weights  # Narrow only; NULL when every row weighs 1.

cdef struct Plane:
    # With a = x - origin, a row's margin is a . normal - level, positive on the second side.
    # The row is "near" unless |margin| > slope * |a|^2 + floor.
    const double* origin
    double* normal
    double level, slope, floor
    double gap  # The distance between the pivots. Negative for "no plane: all rows are first".
    # The number of columns in which the origin may not be 0. For dense rows that is d, unless the
    # origin is zero and every value of the normal is a float.
    int64_t shifted

cdef enum:
    # Offsets into a record of sums. Add the side, 0 or 1, to each of the first three.
    COUNT = 0
    WEIGHT = 2
    SQUARES = 4  # Of weight * |a|^2.
    NEAR = 6  # The count of near rows, which are in no other sum.
    VECTORS = 8  # Add side * span: the sum of weight * a.

cdef enum:
    TILE = 8  # Wide rows read at a time.
    NARROW_TILE = 256
    PACKED_COLUMNS = 16  # From this width on, a sample is stored by row.
    MANY_COLUMNS = 256  # From this width on, a pass over the rows costs what reading them does.
    # Up to so many splits and columns, a vector of rows may take all the side tests of a tree.
    FEW_SPLITS = 64
    FEW_COLUMNS = 32
    # The floats of a sample's scratch, for each padded row and column.
    ROW_SCRATCH = 4
    COLUMN_SCRATCH = 8

cdef enum Found:  # By the search on a sample.
    NOTHING
    START  # Pivots for Lloyd's loop to go on from.
    CLUMPED  # The same, but stopping early would cut fragments off small clusters.
    FINAL  # Pivots that Lloyd's loop is not to move.

cdef struct Quad:  # Four entries of a sparse row.
    int32_t[4] columns
    float[4] values

cdef struct Sample:
    # Rows picked for the search for a start, as (x - centre) * factor in floats.
    int64_t count, d
    int64_t columns  # d, padded to a multiple of 16, or of 32 if the values are packed.
    const int64_t* positions  # In `rows`; NULL for all of them.
    const Rows* rows
    const double* center
    double factor
    double mean_square  # Of the distance from the centre over all the rows, times factor^2.
    float* values  # NULL for sparse rows.
    bint by_column  # If false, the values are packed row by row: see kernel.split.sample.
    int64_t pitch  # The floats in a line.
    float* weights  # Zero-padded to a multiple of 16.
    float* squares  # Each row's squared length, only from MANY_COLUMNS on.
    float* scratch
    # Sparse rows only: see kernel.split.sparse_sample.
    Quad* quads
    const int64_t* starts  # Where each row's quads begin, and the last row's end.
    bint unit_rows  # The rows have length 1, and `center` is zero.
    int64_t parts
    float* partials  # `columns` for each part after the first.
    Crew* crew  # NULL unless it is free to help.

cdef struct FlatTree:
    # A tree's splits. Side s of split i leads to split next[2 i + s], or to the label ~next[...].
    const int64_t* next
    const double* pivots
    const double* offsets
    const double* origin
    double* planes  # Or NULL. For each split: span values of normal, then level, slope, floor.
    int64_t splits  # Each comes after its parent.

cdef struct RowKernels:
    # The kernels for one way of storing rows: narrow, wide or sparse.
    # `work` is the calling worker's own, of work_size(d) doubles.
    # Add each row that is not near to the sums of its side, and write both masks.
    void (*sweep)(
        const Rows* rows, const Plane* plane, double* sums, uint8_t* second, uint8_t* near,
        double* work) noexcept nogil
    # Copy the rows, in order, to `clear` (unless NULL) or to `marked`, whose count is given.
    void (*move)(const Rows* rows, const uint8_t* mask, Rows* clear, Rows* marked) noexcept nogil
    void (*fetch)(const Rows* rows, int64_t position, double* out) noexcept nogil
    void (*distances)(
        const Rows* rows, const double* point, double* out, double* work) noexcept nogil
    # The positions of the rows that come first by `precedes`, for signs +1 and -1.
    void (*extremes)(const Rows* rows, int64_t* positions, double* work) noexcept nogil
    void (*gather)(Sample* sample, double* work) noexcept nogil

cdef struct SplitKernels:
    RowKernels narrow, wide, sparse
    void (*fill)(Rows* rows, double* work) noexcept nogil
    void (*anchor)(const double* center, int64_t d, double grid, double* out) noexcept nogil
    void (*aim)(
        Plane* plane, const double* first, const double* second, int64_t d, double offset,
        double* work) noexcept nogil
    double (*center)(
        const double* sums, int side, const double* origin, int64_t d, bint spherical,
        double* out, double* work) noexcept nogil
    double (*distance)(const double* a, const double* b, int64_t d) noexcept nogil
    double (*sample_squares)(const Sample* sample) noexcept nogil
    Found (*principal)(
        const Sample* sample, double tol, bint thorough, double* pivots) noexcept nogil
    bint (*descend)(
        const Source* source, const FlatTree* tree, int64_t start, int64_t count, int32_t* labels,
        double* work) noexcept nogil


cdef inline int64_t span_of(int64_t d) noexcept nogil:
    return (d + 7) & ~7


cdef inline int64_t work_size(int64_t d, bint sparse) noexcept nogil:
    return (2 if sparse else 2 * TILE) * span_of(d) + 8 * NARROW_TILE


cdef inline Rows part_of(const Rows* rows, int64_t start, int64_t count) noexcept nogil:
    cdef Rows part = rows[0]
    part.count = count
    part.ids += start
    if part.columns:
        part.columns += start * part.item_size
    if part.weights:
        part.weights += start
    return part


cdef inline double weight_at(const Rows* rows, int64_t position) noexcept nogil:
    if rows.weights:
        return rows.weights[position]
    return rows.source.weights[rows.ids[position]] if rows.source.weights else 1.0


cdef inline int64_t sampled_row(const Sample* sample, int64_t i) noexcept nogil:
    return sample.rows.ids[sample.positions[i] if sample.positions else i]


cdef inline bint bit(const uint8_t* mask, int64_t position) noexcept nogil:
    return mask[position >> 3] >> (position & 7) & 1


cdef inline bint precedes(const double* a, const double* b, int64_t d, int sign) noexcept nogil:
    """Whether a is lower than b in sign * the first column, or else in the next that differs."""
    cdef int64_t j
    if a[0] != b[0]:
        return sign * a[0] < sign * b[0]
    for j in range(1, d):
        if a[j] != b[j]:
            return a[j] < b[j]
    return False
