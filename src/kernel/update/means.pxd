# The weighted mean of each cluster, kept up to date by the rows that move.
#
# A total is a pair of doubles whose sum is right to about 106 bits (Knuth's two-sum and Dekker's
# product). So taking a row out leaves no trace, distance from the origin costs nothing, and a mean
# is in effect the true one, rounded once: copies of a row have that row as their mean.
#
# The order of the additions depends only on the data. Workers share out the clusters; where those
# are few, the spans are also dealt to a fixed number of partial sums, which are then added up in
# order. Their rows are still in the cache of the core that labelled them.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from common.distance cimport to_unit_length
from common.lanes cimport lane_distance
from common.matrix cimport fit_weight
from common.platform cimport atomic_add, atomic_set
from common.read_rows cimport Tile, load_tile
from common.simd cimport WIDTH, dot, load, splat, store, vd
from common.team cimport Crew, interrupted, run
from kernel.assign.types cimport Assignment, Span
from kernel.update.types cimport PARTIALS, TALLY_ROWS, Sums, partial_size


cdef enum:
    MOST_PENDING = 256

cdef struct Pending:  # Rows that wait to be added to a cluster, or with ~cluster to be taken out.
    int64_t rows[MOST_PENDING + 2]
    int32_t clusters[MOST_PENDING + 2]
    int64_t count

cdef struct Totals:  # The totals, or a partial sum of changes to them.
    double* totals
    int64_t* counts
    uint8_t* touched

cdef struct Tally:
    Sums* sums
    Crew* crew


cdef inline vd sum_error(vd a, vd b, vd total) noexcept nogil:
    """What the rounded total of a and b lacks."""
    cdef vd share = total - a
    return (a - (total - share)) + (b - share)


cdef inline vd _leading_half(vd a) noexcept nogil:
    cdef vd spread = a * splat(134217729.0)
    return spread - (spread - a)


cdef inline vd product_error(vd a, vd b, vd product) noexcept nogil:
    """What the rounded product of a and b lacks."""
    cdef vd a1 = _leading_half(a), a2 = a - a1, b1 = _leading_half(b), b2 = b - b1
    return ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


cdef inline void add_row(
    double* leading, double* trailing, const double* row, int64_t count, double weight, bint unit
) noexcept nogil:
    """Add weight * row, in whole vectors. `unit` promises a weight of 1 or -1."""
    cdef vd term, before, total, error
    cdef int64_t j = 0
    while j < count:
        term, before = load(row + j) * splat(weight), load(leading + j)
        total = before + term
        error = sum_error(before, term, total)
        if not unit:
            error = error + product_error(load(row + j), splat(weight), term)
        store(leading + j, total)
        store(trailing + j, load(trailing + j) + error)
        j += WIDTH


cdef inline void divide(
    const double* leading, const double* trailing, int64_t count, double* out
) noexcept nogil:
    """The first `count` totals over the one that follows them, in whole vectors."""
    cdef vd weight = splat(leading[count] + trailing[count]), total, guess, product, rest
    cdef vd weight_rest = sum_error(splat(leading[count]), splat(trailing[count]), weight)
    cdef int64_t j = 0
    while j < count:
        total = load(leading + j) + load(trailing + j)
        guess = total / weight
        product = guess * weight
        rest = (total - product) - product_error(guess, weight, product)
        rest = rest + sum_error(load(leading + j), load(trailing + j), total) - guess * weight_rest
        store(out + j, guess + rest / weight)
        j += WIDTH


cdef inline Totals _target(const Sums* sums, int64_t partial) noexcept nogil:
    cdef int64_t k = sums.task.k
    if not sums.partials:
        return Totals(sums.totals, sums.counts, sums.touched)
    cdef double* totals = sums.partials + partial * partial_size(k, sums.stride)
    cdef int64_t* counts = <int64_t*>(totals + 2 * k * sums.stride)
    return Totals(totals, counts, <uint8_t*>(counts + k))


cdef inline int64_t _flush(
    const Sums* sums, Pending* pending, Totals target, int worker
) noexcept nogil:
    """Add the pending rows to the target, and return how many of its rows had weight."""
    cdef const Assignment* task = sums.task
    cdef int64_t stride = sums.stride, d = task.source.d, start = 0, count, i, c, added = 0
    cdef int64_t step = max(2, min(<int64_t>TALLY_ROWS, 1024 // stride))
    cdef double* zeros = sums.scratch + worker * (TALLY_ROWS + 2) * stride
    cdef double* tile = zeros + 2 * stride
    cdef double* totals
    cdef double weight
    cdef int sign
    for i in range(step):
        tile[i * stride + d] = 1
    while start < pending.count:
        count = min(step, pending.count - start)
        load_tile(task.source, Tile(
            &pending.rows[start], count, pending.count - start - count, zeros, tile, stride, 1
        ))
        for i in range(count):
            weight = fit_weight(task.source, pending.rows[start + i])
            if weight == 0:
                continue
            c = pending.clusters[start + i]
            sign = 1 - 2 * (c < 0)
            c = max(c, ~c)
            totals = target.totals + 2 * c * stride
            if task.source.weights:
                add_row(totals, totals + stride, tile + i * stride, d + 1, sign * weight, False)
            else:
                add_row(totals, totals + stride, tile + i * stride, d + 1, sign, True)
            target.counts[c] += sign
            target.touched[c] = True
            added += 1
        start += count
    pending.count = 0
    return added


cdef inline void _note(
    Pending* pending, int64_t row, int32_t entry, int64_t first, int64_t stop
) noexcept nogil:
    cdef int32_t cluster = max(entry, ~entry)
    pending.rows[pending.count], pending.clusters[pending.count] = row, entry
    pending.count += (first <= cluster) & (cluster < stop)


cdef inline void _check_precision(Sums* sums, int64_t c) noexcept nogil:
    """Totals that were once vastly larger have too few bits left, and must be summed afresh."""
    cdef int64_t d = sums.task.source.d
    cdef double* totals = sums.totals + 2 * c * sums.stride
    cdef double* peaks = sums.peaks + 2 * c
    cdef double largest, weight = totals[d] + totals[sums.stride + d]
    if sums.counts[c] == 0:
        memset(totals, 0, 16 * sums.stride)
        peaks[0] = peaks[1] = 0
        return
    largest = dot(totals, totals, d)
    if weight < 1e-9 * peaks[0] or largest < 1e-18 * peaks[1]:
        atomic_set(&sums.imprecise, 1)
    peaks[0], peaks[1] = max(peaks[0], weight), max(peaks[1], largest)


cdef inline void _tally_part(void* context, int64_t item, int worker) noexcept nogil:
    cdef Sums* sums = (<Tally*>context).sums
    cdef const Assignment* task = sums.task
    cdef int64_t copies = PARTIALS if sums.partials else 1, part = item // copies
    cdef int64_t first = part * task.k // sums.parts, stop = (part + 1) * task.k // sums.parts
    cdef int64_t number, i, row, added = 0
    cdef Totals target = _target(sums, item % copies)
    cdef const Span* span
    cdef Pending pending
    pending.count = 0
    for number in range((task.n_spans + copies - 1 - item % copies) // copies):
        span = &task.spans[number * copies + item % copies]
        for i in range(span.start, span.stop if task.fresh else span.start + span.moved):
            row = i if task.fresh else span.start + task.moves[i].offset
            _note(&pending, row, task.labels[row], first, stop)
            if not task.fresh:
                _note(&pending, row, ~task.moves[i].old, first, stop)
            if pending.count >= MOST_PENDING:
                added += _flush(sums, &pending, target, worker)
                if interrupted((<Tally*>context).crew, worker, MOST_PENDING * sums.stride):
                    return
    atomic_add(&sums.changes, added + _flush(sums, &pending, target, worker))


cdef inline void _close_part(void* context, int64_t part, int worker) noexcept nogil:
    """Move the partial sums into the totals, and check those."""
    cdef Sums* sums = <Sums*>context
    cdef int64_t c, partial, k = sums.task.k, stride = sums.stride
    cdef double* totals
    cdef double* more
    cdef Totals target
    for c in range(part * k // sums.parts, (part + 1) * k // sums.parts):
        totals = sums.totals + 2 * c * stride
        if sums.partials:
            for partial in range(PARTIALS):
                target = _target(sums, partial)
                if target.touched[c]:
                    more = target.totals + 2 * c * stride
                    add_row(totals, totals + stride, more, stride, 1, True)
                    add_row(totals, totals + stride, more + stride, stride, 1, True)
                    memset(more, 0, 16 * stride)
                    sums.counts[c] += target.counts[c]
                    sums.touched[c], target.touched[c], target.counts[c] = True, False, 0
        if sums.touched[c]:
            _check_precision(sums, c)


cdef inline void _clear_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef Sums* sums = <Sums*>context
    cdef int64_t first = part * sums.task.k // sums.parts
    cdef int64_t count = (part + 1) * sums.task.k // sums.parts - first
    memset(sums.totals + 2 * first * sums.stride, 0, 16 * count * sums.stride)


cdef inline int64_t _parts(const Sums* sums, const Crew* crew, int64_t rows) noexcept nogil:
    return max(1, min(<int64_t>crew.size, sums.task.k, rows * (sums.stride + 32) // 16384))


cdef inline void _add_anchors(Sums* sums) noexcept nogil:
    cdef int64_t c, stride = sums.stride
    cdef double* totals
    cdef double weight
    for c in range(sums.task.k):
        totals, weight = sums.totals + 2 * c * stride, sums.anchor_weights[c]
        add_row(totals, totals + stride, sums.anchors + c * stride, stride, weight, False)
        sums.counts[c] += weight > 0


cdef inline void tally(Sums* sums, Crew* crew) noexcept nogil:
    """Bring the totals up to date with the labels; `changes` is 0 if there was nothing to do."""
    cdef Tally work = Tally(sums, crew)
    cdef Assignment* task = sums.task
    cdef int64_t item, moves = 0, copies = PARTIALS if sums.partials else 1
    cdef int _
    for item in range(task.n_spans):
        moves += 2 * task.spans[item].moved
    sums.changes = 0
    for _ in range(2):
        if task.fresh:
            sums.parts = _parts(sums, crew, task.k)
            run(crew, _clear_part, sums, sums.parts)
            memset(sums.counts, 0, 8 * task.k)
            memset(sums.peaks, 0, 16 * task.k)
            if sums.anchors:
                _add_anchors(sums)
        sums.imprecise = 0
        sums.parts = (_parts(sums, crew, task.source.n if task.fresh else moves) - 1) // copies + 1
        run(crew, _tally_part, &work, sums.parts * copies)
        sums.parts = _parts(sums, crew, min(task.k, sums.changes))
        run(crew, _close_part, sums, sums.parts)
        if not sums.imprecise:
            break
        task.fresh = True


cdef inline void _average_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef Sums* sums = <Sums*>context
    cdef int64_t c, j, k = sums.task.k, d = sums.task.source.d, stride = sums.task.stride
    cdef double* mean = sums.scratch + (worker * (TALLY_ROWS + 2) + 1) * sums.stride
    cdef const double* totals
    for c in range(part * k // sums.parts, (part + 1) * k // sums.parts):
        sums.shifts[c] = 0
        if sums.touched[c] and sums.counts[c]:
            totals = sums.totals + 2 * c * sums.stride
            divide(totals, totals + sums.stride, d, mean)
            for j in range(d, stride):
                mean[j] = 0
            if not sums.spherical or to_unit_length(mean, d):
                sums.shifts[c] = lane_distance(mean, sums.centers + c * stride, stride)
                memcpy(sums.centers + c * stride, mean, 8 * stride)
        sums.touched[c] = False


cdef inline void average(Sums* sums, Crew* crew) noexcept nogil:
    """Move each centre to its mean. One without rows, or without a direction, stays."""
    sums.parts = _parts(sums, crew, min(sums.task.k, sums.changes))
    run(crew, _average_part, sums, sums.parts)
