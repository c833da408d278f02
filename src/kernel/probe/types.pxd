# What the kernels of probe_level.pyx work on. The caller owns all that these point to.

from libc.stdint cimport int32_t, int64_t

from common.matrix cimport Source
from common.team cimport Crew


cdef enum:
    PANEL = 16  # Vectors whose codes are stored together, word by word.
    MOST_LEVELS = 8

cdef enum Product:  # The instructions that multiply codes. All give the same integers.
    SHORT_PAIRS
    SHORT_DOTS
    BYTE_PAIRS
    BYTE_DOTS

cdef struct Code:  # How vectors become integers: see codes.pxd.
    const double* origin  # Vectors are taken in the frame (x - origin) * scale.
    double scale
    int64_t d
    bint fine  # About 15 bits of precision, rather than 8.
    Product product
    int64_t words  # The 32-bit words of one vector.

cdef struct Level:
    # Vectors in groups. The last level holds the centres. The vectors of each other level are the
    # means of the next one's groups, and the first level is one group.
    int64_t groups
    const int32_t* first_panel  # For each group, and one more for the end.
    # The rest is by place: lane i of panel p is place p * PANEL + i.
    const int32_t* member  # The number of the vector, or -1 after the last of its group.
    int32_t* words
    int32_t* offsets  # What a product starts from, to undo the rows' BYTE_OFFSET.
    float* norms  # Squared lengths.
    float* factors  # -2 times the step.
    float* variances  # For a mean: the mean squared distance from it of the centres below it.

cdef struct Packing:  # Filling one level.
    const Code* code
    Level* level
    const double* vectors  # `pitch` apart.
    int64_t pitch
    const double* variances  # By vector; NULL for centres.
    double* means  # Out, by group; d apart.
    double* group_variances  # Out.
    int64_t out_of_range, out_of_memory

cdef struct Probing:  # One search.
    const Code* code
    const Level* levels
    int64_t depth
    const double* centers  # `pitch` apart.
    int64_t pitch
    const int32_t* group_of  # By centre.
    float margin  # See search.pxd.
    const Source* source
    const int64_t* rows  # The n rows to label; NULL for all.
    int64_t n
    const int32_t* guesses  # NULL, or for each row of the source a centre whose group is probed.
    int64_t wanted  # Centres for each row, at most PANEL.
    int32_t* labels  # Out: n by `wanted`, the nearest first; -1 where there are no more.
    double* squares  # Out, unless NULL: their squared distances, about.
    int64_t panels, rechecks  # Out: the work done, summed over the rows.
    int64_t out_of_range, out_of_memory

cdef struct ProbeKernels:
    void (*choose_product)(Code* code) noexcept nogil
    void (*pack_level)(Packing* packing, Crew* crew) noexcept nogil
    void (*probe)(Probing* probing, Crew* crew) noexcept nogil
