# The weighted mean of each cluster, kept up to date by the rows that move.
#
# A total is a pair of doubles whose sum is right to about 106 bits (Knuth's two-sum and Dekker's
# product). So taking a row out leaves no trace, distance from the origin costs nothing, and a mean
# is in effect the true one, rounded once: copies of a row have that row as their mean. Workers
# share out the clusters, not the rows, so each total is summed in row order on any number of them.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from engine.team cimport Crew, interrupted, run
from kernel.nearest.lanes cimport lane_distance
from kernel.nearest.records cimport TALLY_ROWS, Assignment, Span, Sums, say_of
from kernel.platform cimport atomic_add, atomic_set
from kernel.simd cimport WIDTH, dot, load, splat, store, vd
from kernel.tiles cimport Tile, load_tile


cdef enum:
    LEDGER = 256

cdef struct Ledger:  # Rows that wait to be added to a cluster, or with ~cluster to be taken out.
    int64_t rows[LEDGER + 2]
    int32_t clusters[LEDGER + 2]
    int64_t count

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


cdef inline bint to_unit_length(double* vector, int64_t count) noexcept nogil:
    """False, and no change, if the vector has no direction."""
    cdef double length = 0
    cdef int64_t j
    for j in range(count):
        length += vector[j] * vector[j]
    if length < 1e-280:
        return False
    length = sqrt(length)
    for j in range(count):
        vector[j] /= length
    return True


cdef inline int64_t _post(Sums* sums, Ledger* ledger, int worker) noexcept nogil:
    """Empty the ledger into the totals, and return how many of its rows had weight."""
    cdef const Assignment* task = sums.task
    cdef int64_t stride = sums.stride, d = task.source.d, start = 0, count, i, c, posted = 0
    cdef int64_t step = max(2, min(<int64_t>TALLY_ROWS, 1024 // stride))
    cdef double* zeros = sums.scratch + worker * (TALLY_ROWS + 2) * stride
    cdef double* tile = zeros + 2 * stride
    cdef double* totals
    cdef double weight
    cdef int sign
    for i in range(step):
        tile[i * stride + d] = 1
    while start < ledger.count:
        count = min(step, ledger.count - start)
        load_tile(task.source, Tile(
            &ledger.rows[start], count, ledger.count - start - count, zeros, tile, stride, 1
        ))
        for i in range(count):
            weight = say_of(task.source, ledger.rows[start + i])
            if weight == 0:
                continue
            c = ledger.clusters[start + i]
            sign = 1 - 2 * (c < 0)
            c = max(c, ~c)
            totals = sums.totals + 2 * c * stride
            if task.source.weights:
                add_row(totals, totals + stride, tile + i * stride, d + 1, sign * weight, False)
            else:
                add_row(totals, totals + stride, tile + i * stride, d + 1, sign, True)
            sums.counts[c] += sign
            sums.touched[c] = True
            posted += 1
        start += count
    ledger.count = 0
    return posted


cdef inline void _note(
    Ledger* ledger, int64_t row, int32_t entry, int64_t first, int64_t stop
) noexcept nogil:
    cdef int32_t cluster = max(entry, ~entry)
    ledger.rows[ledger.count], ledger.clusters[ledger.count] = row, entry
    ledger.count += (first <= cluster) & (cluster < stop)


cdef inline void _check_wear(Sums* sums, int64_t c) noexcept nogil:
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
        atomic_set(&sums.worn, 1)
    peaks[0], peaks[1] = max(peaks[0], weight), max(peaks[1], largest)


cdef inline void _tally_part(void* context, int64_t part, int worker) noexcept nogil:
    cdef Sums* sums = (<Tally*>context).sums
    cdef const Assignment* task = sums.task
    cdef int64_t first = part * task.k // sums.parts, stop = (part + 1) * task.k // sums.parts
    cdef int64_t item, i, row, posted = 0
    cdef const Span* span
    cdef Ledger ledger
    ledger.count = 0
    if task.fresh:
        memset(sums.totals + 2 * first * sums.stride, 0, 16 * (stop - first) * sums.stride)
        memset(sums.counts + first, 0, 8 * (stop - first))
        memset(sums.peaks + 2 * first, 0, 16 * (stop - first))
    for item in range(task.n_spans):
        span = &task.spans[item]
        for i in range(span.start, span.stop if task.fresh else span.start + span.moved):
            row = i if task.fresh else span.start + task.moves[i].offset
            _note(&ledger, row, task.labels[row], first, stop)
            if not task.fresh:
                _note(&ledger, row, ~task.moves[i].old, first, stop)
            if ledger.count >= LEDGER:
                posted += _post(sums, &ledger, worker)
                if interrupted((<Tally*>context).crew, worker, LEDGER * sums.stride):
                    return
    atomic_add(&sums.changes, posted + _post(sums, &ledger, worker))
    for i in range(first, stop):
        if sums.touched[i]:
            _check_wear(sums, i)


cdef inline int64_t _parts(const Sums* sums, const Crew* crew, int64_t rows) noexcept nogil:
    return max(1, min(<int64_t>crew.size, sums.task.k, 32, rows * (sums.stride + 32) // 16384))


cdef inline void tally(Sums* sums, Crew* crew) noexcept nogil:
    """Bring the totals up to date with the labels; `changes` is 0 if there was nothing to do."""
    cdef Tally work = Tally(sums, crew)
    cdef int64_t item, rows = 0
    for item in range(sums.task.n_spans):
        rows += 2 * sums.task.spans[item].moved
    sums.changes = sums.worn = 0
    sums.parts = _parts(sums, crew, sums.task.source.n if sums.task.fresh else rows)
    run(crew, _tally_part, &work, sums.parts)
    if sums.worn:
        sums.task.fresh = True
        run(crew, _tally_part, &work, sums.parts)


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
