# One step of greedy k-means++ on dense rows: try a few candidates, then accept one.
#
# A row is read only if some candidate lies within twice its distance from its centre.

from libc.stdint cimport int32_t, int64_t, uint16_t

from engine.team cimport Crew, run
from kernel.lanes cimport lane_distance
from kernel.nearest_types cimport MOST_TRIALS, TALLY_ROWS, TRIAL_ROWS, Trials, say_of
from kernel.simd cimport WIDTH, above, bits, load, splat
from kernel.tiles cimport Tile, load_tile


cdef inline void _visit(Trials* trials, int64_t block, int worker, bint accept) noexcept nogil:
    cdef int64_t start = block * TRIAL_ROWS, stop = min(start + TRIAL_ROWS, trials.source.n)
    cdef int64_t stride = trials.stride, step = max(2, min(<int64_t>TALLY_ROWS, 1024 // stride))
    cdef int64_t row, t, i, count = 0, done = 0, size
    cdef int64_t ids[TRIAL_ROWS]
    cdef double* zeros = trials.scratch + worker * (TALLY_ROWS + 1) * stride
    cdef double* tile = zeros + stride
    cdef double* gains = trials.gains + block * MOST_TRIALS
    cdef const double* reach
    cdef double distance, gain
    cdef unsigned takers
    for row in range(start, stop):
        if accept:
            takers = trials.takers[row] >> trials.winner & 1
        else:
            reach, takers = trials.reach + trials.labels[row] * MOST_TRIALS, 0
            for t in range(MOST_TRIALS // WIDTH):
                takers |= bits(above(splat(trials.closest[row]), load(reach + t * WIDTH))) << (
                    t * WIDTH
                )
            trials.takers[row] = <uint16_t>takers
        ids[count] = row
        count += takers != 0
    for t in range(MOST_TRIALS):
        gains[t] = 0
    while done < count:
        size = min(step, count - done)
        load_tile(trials.source, Tile(&ids[done], size, count - done - size, zeros, tile, stride, 1))
        for i in range(size):
            row = ids[done + i]
            if accept:
                trials.labels[row] = <int32_t>trials.label
                trials.closest[row] = lane_distance(
                    tile + i * stride, trials.candidates + trials.winner * stride, stride
                )
                continue
            takers = 0
            for t in range(trials.count):
                distance = lane_distance(tile + i * stride, trials.candidates + t * stride, stride)
                gain = trials.closest[row] - distance
                gains[t] += max(gain, 0.0) * say_of(trials.source, row)
                takers |= (gain > 0) << t
            trials.takers[row] = <uint16_t>takers
        done += size
    if accept and count:
        distance = 0
        for row in range(start, stop):
            distance += trials.closest[row] * say_of(trials.source, row)
        trials.totals[block] = distance


cdef inline void _try(void* context, int64_t block, int worker) noexcept nogil:
    _visit(<Trials*>context, block, worker, False)


cdef inline void _accept(void* context, int64_t block, int worker) noexcept nogil:
    _visit(<Trials*>context, block, worker, True)


cdef inline void try_candidates(Trials* trials, Crew* crew) noexcept nogil:
    run(crew, _try, trials, (trials.source.n + TRIAL_ROWS - 1) // TRIAL_ROWS)


cdef inline void accept_candidate(Trials* trials, Crew* crew) noexcept nogil:
    run(crew, _accept, trials, (trials.source.n + TRIAL_ROWS - 1) // TRIAL_ROWS)
