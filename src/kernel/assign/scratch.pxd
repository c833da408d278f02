# A worker's scratch for one assignment by bounds.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from common.matrix cimport padded
from kernel.assign.quantize cimport ROW_BLOCK
from kernel.assign.types cimport BATCH_ROWS, MOST_GROUPS, Batch, Search, Span


cdef enum:
    SPAN_ROWS = 2048  # At most.
    DIRECT_ROWS = 64
    DIRECT_COLUMNS = 24  # From so many on, products are of integers.
    DIRECT_CENTERS = 256

cdef struct Scratch:
    double columns[DIRECT_COLUMNS * DIRECT_ROWS]  # For direct.pxd,
    float float_columns[DIRECT_COLUMNS * DIRECT_ROWS]  # like these.
    Span span
    int64_t* ids  # The rows in doubt.
    double* tile  # For frame.pxd.
    int64_t tile_rows
    double* exact  # One row as it is.
    int32_t* firsts  # By group and slot: the least key.
    int32_t* seconds  # By group and slot: the second least key.
    uint16_t* lists  # By group, the slots that need it.
    int64_t excess  # See Search.
    int32_t listed[MOST_GROUPS]
    Batch batch
    # The rest is by slot.
    uint16_t every[BATCH_ROWS]  # 0, 1, 2 ...
    uint64_t groups[BATCH_ROWS]  # Those that are ranked.
    int32_t best[BATCH_ROWS]  # The least key of all.
    int32_t group[BATCH_ROWS]  # The group of that key.
    int32_t label[BATCH_ROWS]  # The centre of that key.
    float ceiling[BATCH_ROWS]  # More than that centre's squared distance.
    int32_t runner_up[BATCH_ROWS]  # The next key.


cdef inline int64_t _tile_size(int64_t step) noexcept nogil:
    return max(2048, ROW_BLOCK * step)


cdef inline int64_t scratch_size(const Search* search) noexcept nogil:
    cdef int64_t step = padded(search.task.source.d, 16)
    return padded(
        sizeof(Scratch) + 64 + 8 * SPAN_ROWS + 8 * (_tile_size(step) + step)
        + search.batch * (4 * (step + 16) + 10 * search.groups),
        128,
    )


cdef inline Scratch* scratch_of(const Search* search, int worker) noexcept nogil:
    return <Scratch*>(search.scratch + worker * scratch_size(search))


cdef inline void lay_out_scratch(const Search* search, Scratch* scratch) noexcept nogil:
    """In zeroed memory of `scratch_size`."""
    cdef int64_t s, batch = search.batch, step = padded(search.task.source.d, 16)
    scratch.tile_rows = max(4, min(64, 2048 // step) & -4)
    scratch.ids = <int64_t*>(<char*>scratch + padded(sizeof(Scratch), 64))
    scratch.tile = <double*>(scratch.ids + SPAN_ROWS)
    scratch.exact = scratch.tile + _tile_size(step)
    scratch.batch.words = <int32_t*>(scratch.exact + step)
    scratch.firsts = scratch.batch.words + batch * (step + 16)
    scratch.seconds = scratch.firsts + batch * search.groups
    scratch.lists = <uint16_t*>(scratch.seconds + batch * search.groups)
    for s in range(batch):
        scratch.every[s] = <uint16_t>s
