"""The compiled parts of the starts: greedy k-means++ on dense rows, merging and breathing."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint16_t
from libc.string cimport memcpy, memset

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.lanes cimport lane_distance
from common.matrix cimport fit_weight, padded
from common.read_rows cimport Tile, load_tile
from common.team cimport Crew, interrupted, run
from kernel.start.types cimport MOST_TRIALS, TRIAL_ROWS, Breathing, StartKernels, Trials
from kernel.start.ward cimport cut_merges
from kernel.update.types cimport TALLY_ROWS


cdef int64_t _draw(const Trials* trials, int64_t blocks, double target) noexcept nogil:
    """The row at which the running sum of weighted distances passes `target`."""
    cdef int64_t i, block = 0, row = 0
    cdef double share
    for i in range(blocks):
        if trials.totals[i] > 0:
            block = i
            if target < trials.totals[i]:
                break
            target -= trials.totals[i]
    for i in range(block * TRIAL_ROWS, min((block + 1) * TRIAL_ROWS, trials.source.n)):
        share = trials.closest[i] * fit_weight(trials.source, i)
        if share > 0:
            row = i
            target -= share
            if target < 0:
                break
    return row


cdef int64_t _best_candidate(const Trials* trials, int64_t blocks) noexcept nogil:
    cdef int64_t t, block, best = 0
    cdef double gain, most = 0
    for t in range(trials.count):
        gain = 0
        for block in range(blocks):
            gain += trials.gains[block * MOST_TRIALS + t]
        if gain > most:
            best, most = t, gain
    return best


def plus_plus(Matrix matrix, Team team, int64_t first, const double[:, ::1] draws):
    """Rows for centres, from `first` on; and for every row, the index of the nearest of them.

    Each row of `draws` has a uniform number for each candidate of one step. It stops early when
    every row sits on a centre.
    """
    cdef const StartKernels* kernels = <const StartKernels*>kernel_table("start")
    cdef int64_t n = matrix.source.n, stride = padded(matrix.source.d, 8), k = draws.shape[0] + 1
    cdef int64_t blocks = (n + TRIAL_ROWS - 1) // TRIAL_ROWS, count = draws.shape[1], c, t, step
    cdef double[:, ::1] vectors = np.zeros((k + count + 1, stride))  # Chosen, candidates, zeros.
    cdef double[:, ::1] columns = np.zeros((stride, MOST_TRIALS))
    cdef double[::1] reach = np.empty(k)
    cdef double[::1] closest = np.empty(n), gains = np.empty(blocks * (MOST_TRIALS + 1))
    cdef double[::1] scratch = np.zeros(team.crew.size * (TALLY_ROWS + 1) * stride)
    cdef int32_t[::1] labels = np.empty(n, np.int32)
    cdef uint16_t[::1] takers = np.ones(n, np.uint16)
    cdef int64_t ids[MOST_TRIALS]
    cdef Crew* crew = &team.crew
    cdef double total
    cdef Trials trials = Trials(
        &matrix.source, &vectors[k, 0], &columns[0, 0], count, stride, &reach[0], &closest[0],
        &labels[0], &takers[0], &gains[blocks], &gains[0], 0, 0, &scratch[0],
    )
    if count > MOST_TRIALS:
        raise ValueError(f"at most {MOST_TRIALS} candidates can be tried at a time")
    chosen = []
    for t in range(count):
        ids[t] = first
    for step in range(k):
        with nogil:
            load_tile(
                trials.source,
                Tile(&ids[0], count, 0, &vectors[k + count, 0], &vectors[k, 0], stride, 1),
            )
            for t in range(count):
                for c in range(stride):
                    columns[c, t] = vectors[k + t, c]
            for c in range(step):
                total = INFINITY
                for t in range(count):
                    total = min(total, lane_distance(&vectors[c, 0], &vectors[k + t, 0], stride))
                reach[c] = 0.2499 * total
            if step:
                kernels.try_candidates(&trials, crew)
                trials.winner, trials.label = _best_candidate(&trials, blocks), step
            kernels.accept_candidate(&trials, crew)
            memcpy(&vectors[step, 0], &vectors[k + trials.winner, 0], 8 * stride)
            total = 0
            for c in range(blocks):
                total += trials.totals[c]
        team.check()
        PyErr_CheckSignals()
        if not total < INFINITY:
            raise FloatingPointError
        chosen.append(ids[trials.winner])
        if total == 0 or step == k - 1:
            break
        for t in range(count):
            ids[t] = _draw(&trials, blocks, draws[step, t] * total)
    return np.array(chosen, np.int64), labels.base


cdef struct Batches:
    const StartKernels* kernels
    Crew* crew
    const double* points
    const double* weights
    int64_t d
    const int64_t* edges
    int32_t* into
    double* costs
    bint shared, out_of_memory


cdef void merge_batch(void* context, int64_t item, int worker) noexcept nogil:
    cdef Batches* job = <Batches*>context
    cdef int64_t i, start = job.edges[item], m = job.edges[item + 1] - start
    cdef Crew alone
    memset(&alone, 0, sizeof(Crew))
    if not job.kernels.ward_merges(
        job.points + start * job.d, job.weights + start, m, job.d, job.into + start,
        job.costs + start, job.crew if job.shared else &alone,
    ):
        job.out_of_memory = True
    for i in range(start, start + m):
        job.into[i] += <int32_t>start
    interrupted(job.crew, worker, m * m * (job.d + 16) // 4)


def ward_merges(
    Team team, const double[:, ::1] points, const double[::1] weights, const int64_t[::1] edges
):
    """For each point, the earlier point whose cluster its own joins, and what that costs.

    Points merge only within the batches between `edges`. Without those, there is one batch, and
    its points are given by their squared distances from one another.
    """
    cdef int64_t m = points.shape[0], d = 0 if edges is None else points.shape[1]
    cdef double[::1] costs = np.empty(m)
    cdef int32_t[::1] into = np.empty(m, np.int32)
    if edges is None:
        edges = np.array([0, m], np.int64)
    cdef Batches job = Batches(
        kernels=<const StartKernels*>kernel_table("start"), crew=&team.crew, points=&points[0, 0],
        weights=&weights[0], d=d, edges=&edges[0], into=&into[0], costs=&costs[0],
        shared=edges.shape[0] == 2, out_of_memory=False)
    with nogil:
        if job.shared:
            merge_batch(&job, 0, 0)
        else:
            run(job.crew, merge_batch, &job, edges.shape[0] - 1)
    team.check()
    if job.out_of_memory:
        raise MemoryError
    return into.base, costs.base


def keep_cheapest(int32_t[::1] into, const double[::1] costs, int64_t k):
    """Make the cheapest of `ward_merges` until k clusters are left; `into` becomes their labels."""
    cdef double[::1] ordered = np.empty(costs.shape[0])
    if not cut_merges(&into[0], &costs[0], costs.shape[0], k, &ordered[0]):
        raise FloatingPointError


def breathe(
    Matrix matrix, const int64_t[::1] ids, Team team, int64_t k, bint spherical, int64_t rounds,
    int64_t cycles,
):
    """k centres for the rows `ids`, or for all, and every row's label; None if floats fail."""
    cdef const StartKernels* kernels = <const StartKernels*>kernel_table("start")
    cdef double[:, ::1] centers = np.empty((k, matrix.source.d))
    cdef int32_t[::1] labels = np.zeros(matrix.source.n, np.int32)
    cdef Breathing job = Breathing(
        &matrix.source, NULL, matrix.source.n, k, spherical, rounds, cycles, &centers[0, 0],
        &labels[0], False)
    cdef bint found
    if ids is not None:
        job.ids, job.n = &ids[0], ids.shape[0]
    team.check()
    # Breathing is brief and cannot do with skipped items, so Ctrl-C waits until it is over.
    poll = team.crew.poll
    team.crew.poll = NULL
    with nogil:
        found = kernels.breathe(&job, &team.crew)
    team.crew.poll = poll
    if job.out_of_memory:
        raise MemoryError
    return (centers.base, labels.base) if found else None
