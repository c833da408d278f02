# A worker's scratch for one assignment by bounds.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from kernel.nearest_types cimport MOST_GROUPS, Search, Span
from kernel.source cimport padded
from kernel.words cimport HEADER_WORDS


cdef enum:
    SPAN_ROWS = 2048  # At most.
    BATCH_ROWS = 512  # At most.

cdef struct Slot:  # A row that is being estimated.
    int64_t row
    uint64_t groups  # Those that have been, or are about to be.
    int64_t best  # The least key, above the number of its group.
    int32_t runner_up  # The least key of the other groups.
    int32_t place  # Of the least key.

cdef struct Desk:
    Span span
    int64_t* ids  # The rows in doubt.
    double* tile  # Rows from the origin, `tile_step` apart.
    int64_t tile_rows, tile_step
    double* exact  # One row as it is.
    int64_t used  # Slots.
    Slot* slots
    int32_t* rows  # By slot, the words.
    float* ceilings  # By slot, more than the least squared distance.
    int32_t* keys  # By slot and group, the two least.
    uint16_t* lists  # By group, the slots that need it.
    int32_t listed[MOST_GROUPS]
    int64_t excess  # See Search.


cdef inline int64_t lay_desk(const Search* search, int worker, Desk* desk) noexcept nogil:
    """Return the bytes that a desk takes."""
    cdef char* base = search.scratch + worker * search.scratch_size
    cdef int64_t batch = search.batch, step = padded(search.task.source.d, 16)
    desk.tile_rows, desk.tile_step = max(4, 1024 // step), step
    desk.ids = <int64_t*>base
    desk.tile = <double*>(desk.ids + SPAN_ROWS)
    desk.exact = desk.tile + desk.tile_rows * step
    desk.rows = <int32_t*>(desk.exact + step)
    desk.slots = <Slot*>(desk.rows + batch * padded(step + HEADER_WORDS, 16))
    desk.ceilings = <float*>(desk.slots + batch)
    desk.keys = <int32_t*>(desk.ceilings + 2 * batch)
    desk.lists = <uint16_t*>(desk.keys + 2 * batch * search.groups)
    return padded(<char*>(desk.lists + batch * search.groups) - base, 128)
