# Breathing k-means (Fritzke, 2020). A round, or breath, adds centres, takes two of Lloyd's steps,
# merges back to k clusters by Ward's criterion, and takes more steps. The best result is kept.
#
# Many points are first put in groups, and the groups stand in for them. Rounds are then so cheap
# that many can be taken, and each of Hartigan's moves shifts a whole group.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from common.distance cimport to_unit_length
from common.matrix cimport F64, Source
from common.simd cimport dot
from common.team cimport Crew
from kernel.start.breathing.breath cimport add_centers, converge, find_means, merge_down, seed
from kernel.start.breathing.model cimport ADDING, LLOYD, Model, open_model
from kernel.start.breathing.points cimport fill_model, sort_by_label
from kernel.start.breathing.steps cimport assign, recount, update
from kernel.start.types cimport Breathing


cdef struct Effort:
    int64_t rounds, cycles  # The most rounds, and about the most processor cycles.
    int64_t patience  # Fruitless rounds in a row that end it, after an eighth of the cycles.
    bint restarts  # Every other round starts anew.
    bint finished  # Output: the clusters lie far apart, and no round improves on them.


cdef inline int64_t _most_centers(int64_t k) noexcept nogil:
    """The most centres that there are in the middle of a round."""
    return k + max(k, 3)


cdef inline double _take_breaths(Model* m, int64_t k, Effort* effort) noexcept nogil:
    """From k or more clusters to the best k that are found. Return their SSE, or infinity."""
    cdef int64_t attempt, _, fruitless = 0
    cdef double sse, least = INFINITY
    cdef bint stalled
    for attempt in range(effort.rounds):
        if effort.restarts and attempt % 2:
            seed(m, k)
        elif attempt:
            add_centers(m, max(3, k // (1 + attempt // 2 % 2)))
            assign(m, ADDING)
        if m.count > k:
            for _ in range(2):
                update(m)
                assign(m, LLOYD)
        if not merge_down(m, k):
            return INFINITY
        sse = converge(m, least)
        if not sse > 0:
            return INFINITY
        fruitless = 0 if sse < 0.9995 * least else fruitless + 1
        effort.finished = m.separated and fruitless > 1
        if m.count == k and sse < least:
            least = sse
            memcpy(m.saved, m.labels, m.state_size)
        elif least < INFINITY:
            m.count = k
            memcpy(m.labels, m.saved, m.state_size)
        stalled = fruitless >= effort.patience and 8 * m.work > effort.cycles
        if effort.finished or stalled or m.work > effort.cycles:
            break
    return least


cdef inline bint _merge_groups(Model* m, int64_t k, Effort* effort) noexcept nogil:
    """Make k clusters of the model's many, by breathing on those as weighted points."""
    cdef Model groups
    cdef int64_t i
    find_means(m)
    cdef Source means = Source(
        <const char*>m.means, F64, m.count, m.d, 8 * m.d, 8, NULL, NULL, NULL, m.masses)
    cdef bint found = (
        open_model(&groups, m.count, m.d, _most_centers(k), m.crew)
        and fill_model(&groups, &means, NULL))
    if found:
        groups.spherical, groups.radius = m.spherical, m.radius * groups.scale
        for i in range(m.pitch):
            groups.pole[i] += m.pole[i] * groups.scale
        seed(&groups, _most_centers(k))
        found = _take_breaths(&groups, k, effort) < INFINITY
    if found:
        for i in range(m.n):
            m.labels[i] = groups.labels[m.labels[i]]
        m.count, m.work = k, m.work + groups.work
        recount(m)
    m.out_of_memory = groups.out_of_memory
    free(groups.memory)
    return found


cdef inline bint _search(Model* m, const Breathing* job, int64_t seeds) noexcept nogil:
    cdef Effort effort = Effort(job.rounds, job.cycles, 13, job.k <= 12, False)
    cdef double total = seed(m, seeds)
    if job.k > 4:  # Fewer centres are quicker to measure than to rule out.
        sort_by_label(m)
    if m.count > _most_centers(job.k):
        effort.cycles = job.cycles * 3 // 5
        if not _merge_groups(m, job.k, &effort):
            return False
        effort = Effort(1 if effort.finished else job.rounds, job.cycles, 2, False, False)
    # Below this share of the total SSE, floats are too coarse to tell the clusters apart.
    return 1e-9 * total < _take_breaths(m, job.k, &effort) < INFINITY


cdef inline bint _report(const Model* m, Breathing* job) noexcept nogil:
    cdef double* center
    cdef int64_t c, j
    for c in range(m.count):
        center = job.centers + c * m.d
        for j in range(m.d):
            center[j] = m.origin[j] + m.sums[c * m.pitch + j] / m.masses[c] / m.scale
        if not dot(center, center, m.d) < INFINITY:
            return False
        if job.spherical and not to_unit_length(center, m.d):
            return False
    for j in range(m.n):
        job.labels[job.ids[m.ids[j]] if job.ids else m.ids[j]] = m.labels[j]
    return True


cdef inline bint breathe(Breathing* job, Crew* crew) noexcept nogil:
    """False if the model cannot tell k clusters apart, or if memory ran out."""
    cdef Model m
    cdef int64_t groups = max(64, job.k * (16 if job.source.d < 8 else 8))
    cdef int64_t seeds = groups if job.n >= 4 * groups else _most_centers(job.k)
    cdef bint found = (
        open_model(&m, job.n, job.source.d, seeds, crew) and fill_model(&m, job.source, job.ids))
    if found:
        m.spherical, m.radius = job.spherical, m.scale
        found = _search(&m, job, seeds) and _report(&m, job)
    job.out_of_memory = m.out_of_memory
    free(m.memory)
    return found
