# What the kernels of start_level.pyx work on. The caller owns all memory.

from libc.stdint cimport int32_t, int64_t, uint16_t

from common.matrix cimport Source
from common.team cimport Crew


cdef struct Trials:  # One step of k-means++: see plus_plus.pxd.
    const Source* source
    const double* candidates
    const double* columns  # The same, column by column, MOST_TRIALS to a column.
    int64_t count, stride
    const double* reach  # By chosen centre: no candidate can take a row that is this close.
    double* closest  # By row: the squared distance to the nearest chosen centre.
    int32_t* labels  # By row: the number of that centre.
    uint16_t* takers  # By row: a bit for each candidate that is nearer still.
    double* gains  # By block of TRIAL_ROWS rows and candidate.
    double* totals  # By block: the weighted sum of `closest`.
    int64_t winner, label
    double* scratch  # For each worker, (TALLY_ROWS + 1) * stride zeros.

cdef enum:
    TRIAL_ROWS = 512
    MOST_TRIALS = 16

cdef struct Breathing:  # See kernel/start/breathing.
    const Source* source
    const int64_t* ids  # The n rows to use, all with weight; NULL for all.
    int64_t n, k
    bint spherical
    int64_t rounds, cycles  # The most rounds, and about the most processor cycles for them.
    double* centers  # Output.
    int32_t* labels  # Output, for each row of the source that is used.
    bint out_of_memory

cdef enum:
    MOST_LANES = 256

cdef struct Entry:
    int32_t line  # Of `Hartigan.sums`.
    float value

cdef struct Row:
    int64_t start  # Of its entries. They end where the next row's start, and their number is even.
    float weight
    float square  # Its squared length,
    float shared_square  # and that of its entries: columns that no other row has are left out.

cdef struct Hartigan:  # See hartigan.pxd.
    const Row* rows
    const Entry* entries  # 18 more may be read.
    int32_t* labels  # -1 for a row that has no cluster yet.
    int64_t k, stride
    bint spherical
    float* sums  # Of the clusters' weighted rows: a line of `stride` for each column, and 16 more.
    int64_t* counts
    double* weights
    double* squares  # The squared length of each sum.
    double* crosses  # NULL, or k x k: (a, b) plus (b, a) is the product of two sums.
    float lane_masses[MOST_LANES]  # NaN from k on.
    float lane_squares[MOST_LANES]

cdef struct StartKernels:
    void (*try_candidates)(Trials* trials, Crew* crew) noexcept nogil
    void (*accept_candidate)(Trials* trials, Crew* crew) noexcept nogil
    bint (*ward_merges)(
        const double* points, const double* weights, int64_t m, int64_t d, int32_t* into,
        double* costs, Crew* crew,
    ) noexcept nogil
    bint (*breathe)(Breathing* job, Crew* crew) noexcept nogil
    int64_t (*move_rows)(Hartigan* h, int64_t start, int64_t stop) noexcept nogil
