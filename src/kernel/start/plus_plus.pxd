# One step of greedy k-means++ on dense rows: try a few candidates, then accept one.
#
# A row is read only if some candidate lies within twice its distance from its centre.

from libc.stdint cimport int32_t, int64_t, uint16_t
from libc.string cimport memset

from common.lanes cimport lane_distance
from common.matrix cimport fit_weight
from common.read_rows cimport Tile, load_tile
from common.simd cimport WIDTH, above, add_if, bits, dot, load, splat, store, vd, vmask
from common.team cimport Crew, run
from kernel.start.types cimport MOST_TRIALS, TRIAL_ROWS, Trials
from kernel.update.types cimport TALLY_ROWS


cdef inline int64_t _load_some(
    const Trials* trials, const int64_t* ids, int64_t count, double* zeros
) noexcept nogil:
    """Load the first few rows after the zeros, and return how many."""
    cdef int64_t stride = trials.stride
    cdef int64_t size = min(count, max(4, min(<int64_t>TALLY_ROWS, 1024 // stride // 4 * 4)))
    load_tile(trials.source, Tile(ids, size, count - size, zeros, zeros + stride, stride, 1))
    return size


cdef inline void _try_four(
    Trials* trials, const int64_t* ids, int64_t count, const double* rows, double* gains
) noexcept nogil:
    """Up to four rows, with a candidate in each lane."""
    cdef vd totals[4]
    cdef vd step, gain
    cdef vmask nearer
    cdef int64_t j, r, t = 0
    while t < trials.count:
        for r in range(4):
            totals[r] = splat(0)
        for j in range(trials.source.d):
            for r in range(4):
                step = load(trials.columns + j * MOST_TRIALS + t)
                step = step - splat(rows[r * trials.stride + j])
                totals[r] = totals[r] + step * step
        for r in range(4):
            if r < count:
                gain = splat(trials.closest[ids[r]]) - totals[r]
                nearer = above(gain, splat(0))
                gain = gain * splat(fit_weight(trials.source, ids[r]))
                store(gains + t, add_if(nearer, load(gains + t), gain))
                trials.takers[ids[r]] |= <uint16_t>(bits(nearer) << t)
        t += WIDTH


cdef inline void _try(void* context, int64_t block, int worker) noexcept nogil:
    cdef Trials* trials = <Trials*>context
    cdef int64_t start = block * TRIAL_ROWS, stop = min(start + TRIAL_ROWS, trials.source.n)
    cdef int64_t row, i, count = 0, done = 0, size
    cdef int64_t ids[TRIAL_ROWS]
    cdef double* zeros = trials.scratch + worker * (TALLY_ROWS + 1) * trials.stride
    cdef double* gains = trials.gains + block * MOST_TRIALS
    cdef const double* closest = trials.closest
    cdef const double* reach = trials.reach
    cdef const int32_t* labels = trials.labels
    for row in range(start, stop):
        ids[count] = row
        count += closest[row] > reach[labels[row]]
    memset(trials.takers + start, 0, 2 * (stop - start))
    memset(gains, 0, 8 * MOST_TRIALS)
    while done < count:
        size = _load_some(trials, &ids[done], count - done, zeros)
        for i in range(0, size, 4):
            _try_four(trials, &ids[done + i], size - i, zeros + (1 + i) * trials.stride, gains)
        done += size


cdef inline void _accept(void* context, int64_t block, int worker) noexcept nogil:
    cdef Trials* trials = <Trials*>context
    cdef int64_t start = block * TRIAL_ROWS, stop = min(start + TRIAL_ROWS, trials.source.n)
    cdef int64_t row, i, count = 0, done = 0, size, stride = trials.stride
    cdef int64_t ids[TRIAL_ROWS]
    cdef double weights[TRIAL_ROWS]
    cdef double* zeros = trials.scratch + worker * (TALLY_ROWS + 1) * stride
    cdef const uint16_t* takers = trials.takers
    cdef uint16_t winner = <uint16_t>(1 << trials.winner), taken = 0
    for row in range(start, stop):
        taken |= takers[row]
    if not taken & winner:
        return
    for row in range(start, stop):
        ids[count] = row
        count += takers[row] & winner != 0
    while done < count:
        size = _load_some(trials, &ids[done], count - done, zeros)
        for i in range(size):
            trials.labels[ids[done + i]] = <int32_t>trials.label
            trials.closest[ids[done + i]] = lane_distance(
                zeros + (1 + i) * stride, trials.candidates + trials.winner * stride, stride
            )
        done += size
    for row in range(start, stop):
        weights[row - start] = fit_weight(trials.source, row)
    trials.totals[block] = dot(trials.closest + start, &weights[0], stop - start)


cdef inline void try_candidates(Trials* trials, Crew* crew) noexcept nogil:
    run(crew, _try, trials, (trials.source.n + TRIAL_ROWS - 1) // TRIAL_ROWS)


cdef inline void accept_candidate(Trials* trials, Crew* crew) noexcept nogil:
    run(crew, _accept, trials, (trials.source.n + TRIAL_ROWS - 1) // TRIAL_ROWS)
