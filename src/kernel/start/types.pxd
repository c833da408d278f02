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

cdef struct StartKernels:
    void (*try_candidates)(Trials* trials, Crew* crew) noexcept nogil
    void (*accept_candidate)(Trials* trials, Crew* crew) noexcept nogil
    bint (*ward_merges)(
        const double* points, const double* weights, int64_t m, int64_t d, int32_t* into,
        double* costs, Crew* crew,
    ) noexcept nogil
    bint (*breathe)(Breathing* job, Crew* crew) noexcept nogil
