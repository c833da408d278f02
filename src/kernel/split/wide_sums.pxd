# Adding a tile of wide rows to the sums of their sides.

from libc.stdint cimport int64_t
from libc.string cimport memmove

from common.matrix cimport stored
from common.simd cimport WIDTH, load, splat, store, vd
from kernel.split.types cimport TILE, span_of
from kernel.split.wide_reader cimport Reader, offset, origin_at


cdef enum:
    FEW_COLUMNS = 32  # Up to here, `add_tile` is quicker than a queue.

cdef struct Queue:
    # Rows waiting to be added to a side's sum, four at a time.
    const void* values[TILE + 4]
    int64_t[TILE + 4] ids
    int count


cdef inline vd _sum(
    const stored** values, int count, bint scaled, const double* scales, bint weighted,
    const double* weights, int64_t at, vd origin,
) noexcept nogil:
    cdef vd a, total = splat(0)
    cdef int i
    for i in range(count):
        a = offset(values[i] + at, scaled, scales[i], origin)
        if weighted:
            a = a * splat(weights[i])
        total = total + a if i else a
    return total


cdef inline void add_queued(
    const stored* kind, const Reader* reader, const Queue* queue, int first, int count, bint scaled,
    bint weighted, bint shifted, double* total,
) noexcept nogil:
    """Add 1 or 4 rows to a sum."""
    cdef const stored* values[4]
    cdef double scales[4]
    cdef double weights[4]
    cdef const double* origin = reader.origin
    cdef int64_t j, at, d = reader.d
    cdef int i, part
    cdef vd more
    for i in range(count):
        values[i] = <const stored*>queue.values[first + i]
        scales[i] = reader.rows.source.scale[queue.ids[first + i]] if scaled else 1
        weights[i] = reader.rows.source.weights[queue.ids[first + i]] if weighted else 1
    for j in range(0, d - 7, 8):
        for part in range(8 // WIDTH):
            at = j + part * WIDTH
            more = _sum(
                &values[0], count, scaled, scales, weighted, weights, at,
                origin_at(origin, at, shifted))
            store(total + at, load(total + at) + more)
    if not d & 7:
        return
    for part in range(8 // WIDTH):
        at = d - 8 + part * WIDTH
        more = _sum(&values[0], count, scaled, scales, weighted, weights, at, load(origin + at))
        store(total + at, load(total + at) + more * load(&reader.fresh[part * WIDTH]))


cdef inline void enqueue(
    const stored* kind, const Reader* reader, Queue* queue, const int64_t* ids, const void** values,
    int mask, bint scaled, bint weighted, bint shifted, double* total, double* kept_rows,
) noexcept nogil:
    """Queue the masked rows, and add all but the last 0 to 3."""
    cdef int i, done, count = queue.count
    cdef int64_t span = span_of(reader.d)
    for i in range(TILE):
        queue.values[count] = values[i]
        if scaled or weighted:
            queue.ids[count] = ids[i]
        count += mask >> i & 1
    done, queue.count = count & ~3, count & 3
    for i in range(0, done, 4):
        add_queued(kind, reader, queue, i, 4, scaled, weighted, shifted, total)
    for i in range(3):
        queue.values[i] = queue.values[done + i]
        if scaled or weighted:
            queue.ids[i] = queue.ids[done + i]
    if reader.copies:  # The next tile overwrites the copies.
        for i in range(queue.count):
            queue.values[i] = memmove(kept_rows + i * span, queue.values[i], span * sizeof(double))


cdef inline void add_tile(
    const stored* kind, const Reader* reader, const int64_t* ids, const void** values, bint scaled,
    const double* shares, double* totals, int64_t span,
) noexcept nogil:
    """Add each row to both sides' sums, times its share in them. End with `align_tail`."""
    cdef vd a, origin, first, second
    cdef int64_t j, at, d = reader.d
    cdef int i, part
    for j in range(0, d, 8):
        for part in range(8 // WIDTH):
            at = min(j, d - 8) + part * WIDTH
            origin, first, second = load(reader.origin + at), splat(0), splat(0)
            for i in range(TILE):
                a = offset(
                    <const stored*>values[i] + at, scaled,
                    reader.rows.source.scale[ids[i]] if scaled else 1, origin)
                first, second = first + a * splat(shares[i]), second + a * splat(shares[TILE + i])
            at = j + part * WIDTH
            store(totals + at, load(totals + at) + first)
            store(totals + span + at, load(totals + span + at) + second)


cdef inline void align_tail(const Reader* reader, double* total) noexcept nogil:
    """`add_tile` sums the last 8 columns in the place of the last 8 of the padded vector."""
    cdef int64_t j, d = reader.d, span = span_of(d)
    for j in range(span - 8, span):
        total[j] = total[j + span - d] if j < d else 0
