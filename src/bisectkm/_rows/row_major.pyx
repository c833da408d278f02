"""Copying a dense matrix of any strides into C order."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from bisectkm._base.native cimport Matrix, Team
from common.matrix cimport Source, item_size
from common.platform cimport prefetch
from common.team cimport Crew, interrupted, run

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    ROWS = 256  # In a block: enough to read long stretches of each column.
    COLUMNS = 16  # Taken at a time: enough to write whole cache lines.

cdef struct Copy:
    Crew* crew
    const Source* source
    void* out


cdef inline void copy_rows(word* out, const Source* given, int64_t start) noexcept nogil:
    cdef Source source = given[0]  # Stores cannot alias a copy.
    cdef int64_t i, j, first = 0, stop = min(start + ROWS, source.n), stride = source.column_stride
    cdef const char* values
    cdef word* row
    while first + COLUMNS <= source.d:
        for i in range(start, stop):
            values = source.values + i * source.row_stride + first * stride
            row = out + i * source.d + first
            prefetch(values + (COLUMNS + i % COLUMNS) * stride)
            for j in range(COLUMNS):
                row[j] = (<const word*>(values + j * stride))[0]
        first += COLUMNS
    for i in range(start, stop):
        values = source.values + i * source.row_stride
        for j in range(first, source.d):
            out[i * source.d + j] = (<const word*>(values + j * stride))[0]


cdef void copy_block(void* context, int64_t block, int worker) noexcept nogil:
    cdef const Copy* copy = <const Copy*>context
    cdef int64_t size = item_size(copy.source.kind)
    if size == 8:
        copy_rows(<uint64_t*>copy.out, copy.source, block * ROWS)
    elif size == 4:
        copy_rows(<uint32_t*>copy.out, copy.source, block * ROWS)
    elif size == 2:
        copy_rows(<uint16_t*>copy.out, copy.source, block * ROWS)
    else:
        copy_rows(<uint8_t*>copy.out, copy.source, block * ROWS)
    interrupted(copy.crew, worker, ROWS * copy.source.d)


def copy_by_rows(Matrix matrix not None, Team team not None, uint8_t[:, ::1] out):
    """`out` is the bytes of an array of the matrix's shape and type."""
    cdef Copy copy = Copy(&team.crew, &matrix.source, &out[0, 0])
    with nogil:
        run(&team.crew, copy_block, &copy, (matrix.source.n + ROWS - 1) // ROWS)
    team.check()
