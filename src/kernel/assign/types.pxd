# What the kernels of assign_level.pyx work on. The caller owns all memory, except the Box nodes.
#
# Centres are rows of `stride` doubles, zero beyond column d. "Nearest" always means the least
# common.distance.squared_distance, and the lowest index among equals.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from common.matrix cimport Source
from common.team cimport Crew


cdef enum:
    MOST_GROUPS = 64  # A set of groups is one 64-bit word.
    BOX_COLUMNS = 4  # The widest rows that are sorted into boxes.
    BOX_DEPTH = 24
    SPARE = 64  # Items that may be read, but not written, past the end of an array that says so.

cdef struct Move:
    int32_t offset  # The row, counted from the start of its span.
    int32_t old  # Its label before.

cdef struct Span:  # Rows that one worker labels; their moves are listed from moves[start] on.
    int64_t start, stop, moved

cdef struct Assignment:
    const Source* source
    const double* centers
    int64_t k, stride
    int32_t* labels  # Always below k.
    Move* moves  # NULL if nobody will ask.
    Span* spans
    int64_t n_spans
    bint fresh  # Nothing is known from an earlier pass; labels are guesses, and no move is listed.
    int64_t failed  # Set when a distance is not finite.

cdef enum:
    BATCH_ROWS = 512  # At most.

cdef struct Batch:  # Vectors as words, one to a slot: see quantize.pxd.
    int32_t* words  # `pitch` apart.
    float norms[BATCH_ROWS + 16]  # The squared length.
    float steps[BATCH_ROWS + 16]  # The value that the integer 1 stands for.
    float lengths[BATCH_ROWS + 16]  # At least the length of the integer vector.
    float residues[BATCH_ROWS + 16]  # At least the length of the rounding error, in steps.
    int32_t error_bounds[BATCH_ROWS + 16]

cdef struct Listed:  # Some rows. `ahead` more ids follow, which will be read next.
    const Source* source
    const int64_t* ids
    int64_t count, ahead

cdef struct Search:  # For rows of any width: see estimate.pxd and yinyang.pxd.
    Assignment* task
    int64_t groups, group_size  # Group g has the places from g * group_size on; k are in use.
    int32_t* member  # The centre at each place.
    int32_t* group_of
    double* origin  # Estimates are made in the frame (x - origin) * scale.
    float* float_origin  # The same, or NULL if floats would round it.
    double scale
    bint direct  # A vector holds several rows, not several centres: see direct.pxd.
    bint floats_overflow  # Floats cannot hold the centres.
    int packing  # Values to a word: a float, two shorts or four bytes.
    # Called through pointers, their loops get all the registers.
    void (*pack)(
        const Search* search, Listed rows, double* tile, Batch* batch, int64_t slot
    ) noexcept nogil
    void (*rank)(
        const Search* search, int64_t group, const Batch* batch, const uint16_t* slots,
        int64_t count, int32_t* first, int32_t* second,
    ) noexcept nogil
    void (*score)(
        const Search* search, int64_t place, const Batch* batch, uint16_t slot, float* out
    ) noexcept nogil
    void (*score_all)(
        const Search* search, const Batch* batch, int64_t count, float* lines, int64_t pitch
    ) noexcept nogil
    bint repack  # No panel is up to date.
    int64_t words, pitch  # Of a row, without and with padding.
    float slack  # The relative error of an estimate, from rounding floats.
    int32_t index_mask  # The bits of a key that hold a centre's index in its group.
    int32_t* panels  # The centres as words, FLOAT_WIDTH of them side by side.
    float* norms  # By place, like the next four. See Batch.
    float* steps
    float* lengths
    float* residues
    int32_t* offsets
    float length, residue  # The most of any centre.
    int64_t excess  # What near-ties have cost in this pass, less what the packing has saved.
    int64_t abandoned  # Set when the pass is given up, to be made again with a finer packing.
    # The rest of the bounds is NULL when there will be only one pass.
    double* packed  # The centres as they were at the last pass.
    float* drift  # By centre: at least how far it has moved since the last pass. SPARE.
    float* group_drift  # The largest drift in each group; the list is repeated 16 times.
    float* gaps  # By centre and group: at most the distance to any other member. SPARE.
    float* upper  # By row: at least the distance to its centre.
    float* lower  # By row and group: at most the distance to any member but its centre. SPARE.
    bint one_pass  # `upper` and `lower` have room only for a span of each worker.
    int64_t batch  # Rows that are estimated together.
    char* scratch  # A Scratch for each worker.
    char* memory

cdef struct Query:  # For the n nearest centres of each row: see n_nearest.pxd.
    const Search* search  # Its centres are packed, and it is only read.
    const Source* source
    int64_t n
    int32_t* labels  # Out: n for each row, the nearest first.
    double* squares  # Out: their squared distances.
    int64_t failed  # Set when a distance is not finite.
    const double* prices  # NULL, or for each centre 0 or more that is added to its squares.

cdef struct Box:  # Up to eight boxes of rows, one to a lane.
    double low[BOX_COLUMNS][8]
    double high[BOX_COLUMNS][8]
    int32_t start[8]
    int32_t stop[8]
    int32_t owner[8]  # The label of all the rows, or -1. What lies below an owner is out of date.
    Box* inner[8]  # NULL for a leaf.
    int count

cdef struct BoxTree:  # For narrow rows: see box_tree.pxd and boxes.pxd.
    Assignment* task
    int64_t n, d
    double* columns  # A copy of the rows, near ones together; column j starts at j * pitch. SPARE.
    int64_t pitch
    int32_t* ids  # Where each row came from.
    Box** roots  # One for each span.
    int32_t* candidates  # For each worker, (BOX_DEPTH + 2) * k + 64.
    uint8_t* verdicts  # Likewise.
    # Room for sorting, one item a row.
    uint16_t* cells
    int32_t* targets
    double* spare
    int64_t out_of_memory

cdef struct Postings:  # Sparse vectors by column, one for each centre: see sparse.pxd.
    const Source* source
    const int32_t* places  # For each entry of the rows, its column in the index.
    const Source* centers  # NULL if the vectors only approximate multiples of the centres.
    int64_t k, stride
    int32_t* lines  # By column: its line of `table`, or 0 (a line of zeros) if it has a list.
    double* table  # Lines of `stride` values, one for each centre.
    bint has_lists
    int64_t* starts  # Where each column's list starts, and the last ends.
    int32_t* owners
    double* values
    # `stride` of each. A score is norm + factor x.vector, and errs by at most
    # slack (|x|^2 + reach). Past k, norms are infinite.
    double* norms
    double* factors
    double* reaches
    double slack
    double* scratch  # For each worker, `stride` + 16.
    int32_t* labels  # Out, unless NULL.
    # Out, unless NULL: each row's squared distance from the centre of its label or, without labels,
    # its k distances.
    double* distances
    int64_t failed

cdef struct AssignKernels:
    # A bint result is False when memory ran out.
    bint (*open_search)(
        Search* search, Assignment* task, int64_t groups, int workers
    ) noexcept nogil
    void (*search)(Search* search, Crew* crew) noexcept nogil
    bint (*build_boxes)(BoxTree* tree, const Source* source, Crew* crew) noexcept nogil
    void (*free_boxes)(BoxTree* tree) noexcept nogil
    void (*assign_by_boxes)(BoxTree* tree, Crew* crew) noexcept nogil
    void (*search_postings)(Postings* postings, Crew* crew) noexcept nogil
    bint (*find_n_nearest)(Query* query, Crew* crew) noexcept nogil


cdef inline void relabel(Assignment* task, Span* span, int64_t row, int32_t label) noexcept nogil:
    """Call at most once a row in a pass. The list has room for the write that is not counted."""
    if not task.fresh:
        task.moves[span.start + span.moved] = Move(<int32_t>(row - span.start), task.labels[row])
        span.moved += task.labels[row] != label
    task.labels[row] = label
