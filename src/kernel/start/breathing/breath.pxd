# The parts of one breath: adding centres where the SSE is, merging clusters, and Lloyd's steps.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from common.lanes cimport key_floor
from common.random cimport uniform
from kernel.start.breathing.model cimport (
    BLOCK_POINTS, HARTIGAN, LLOYD, SEEDING, Model, Pass, block_end,
)
from kernel.start.breathing.steps cimport assign, recount, sse_of, update
from kernel.start.ward cimport cut_merges, merging_cycles, ward_merges


cdef inline void add_centers(Model* m, int64_t count) noexcept nogil:
    """Put a centre on a random point in each of `count` equal shares of the SSE.

    A point that spans several shares gets only one.
    """
    cdef double passed = 0, share = sse_of(m) / count, target = uniform(&m.random) * share
    cdef int64_t block, place, drawn = 0
    for block in range(m.block_count):
        if passed + m.blocks[block].sse < target:
            passed += m.blocks[block].sse
            continue
        for place in range(block * BLOCK_POINTS, block_end(m, block)):
            passed += m.weights[place] * key_floor(m.firsts[place], m.index_mask)
            if passed > target and drawn < count:
                memcpy(m.centers + m.count * m.pitch, m.rows + m.ids[place] * m.pitch, 4 * m.pitch)
                m.moved[m.count] = True
                m.count += 1
                while drawn < count and target < passed:
                    drawn += 1
                    target = (drawn + uniform(&m.random)) * share
    m.work += 3 * m.n


cdef inline double seed(Model* m, int64_t count) noexcept nogil:
    """Start anew with up to `count` centres, a few at a time. Return the SSE about the mean."""
    cdef int64_t place, before = 0
    memset(m.centers, 0, 4 * m.pitch)
    m.count, m.moved[0] = 1, True
    assign(m, LLOYD)
    cdef double total = sse_of(m)
    add_centers(m, 1)  # The mean only serves to choose the first.
    memcpy(m.centers, m.centers + m.pitch, 4 * m.pitch)
    m.count, m.moved[0] = 1, True
    assign(m, LLOYD)
    while before < m.count < count:
        before = m.count
        add_centers(m, min(count - m.count, 1 + m.count // 3))
        assign(m, SEEDING)
    for place in range(m.n):
        m.labels[place] = m.firsts[place] & m.index_mask
    recount(m)
    memset(m.moved, 1, m.room)
    return total


cdef inline void _merge(Model* m, const int32_t* into, int64_t count) noexcept nogil:
    """Make cluster c part of into[c]. The `count` new clusters are numbered as they appear."""
    cdef int64_t c, j, place, pitch = m.pitch
    cdef double* sums = m.sums
    for c in range(m.count):
        if into[c] != c and m.sizes[c]:
            for j in range(pitch):
                sums[into[c] * pitch + j] += sums[c * pitch + j]
            m.masses[into[c]] += m.masses[c]
            m.sizes[into[c]] += m.sizes[c]
            m.stale[into[c]] = True
            memset(sums + c * pitch, 0, 8 * pitch)
            m.masses[c], m.sizes[c] = 0, 0
    for place in range(m.n):
        m.labels[place] = into[m.labels[place]]
    m.count = count
    memset(m.moved, 1, m.room)


cdef inline void find_means(Model* m) noexcept nogil:
    """Drop the empty clusters, and put the others' means in `means`."""
    cdef int64_t c, j, count = 0
    for c in range(m.count):
        m.numbers[c] = <int32_t>count
        count += m.sizes[c] > 0
    if count < m.count:
        _merge(m, m.numbers, count)
    for c in range(count):
        for j in range(m.d):
            m.means[c * m.d + j] = m.sums[c * m.pitch + j] / m.masses[c]


cdef inline bint merge_down(Model* m, int64_t k) noexcept nogil:
    """Leave at most k clusters, all with points, and set `separated`. False on failure."""
    cdef double* costs = m.means + m.room * m.d
    cdef double* ordered = m.means  # The means are no longer needed by then.
    m.separated = False
    find_means(m)
    if m.count <= k:
        return True
    m.work += merging_cycles(m.count, m.d) + 2 * m.n
    if not ward_merges(m.means, m.masses, m.count, m.d, m.numbers, costs, m.crew):
        m.out_of_memory = True
        return False
    if not cut_merges(m.numbers, costs, m.count, k, ordered):
        return False
    m.separated = ordered[m.count - k] > 3.5 * ordered[m.count - k - 1]
    _merge(m, m.numbers, k)
    return True


cdef inline double converge(Model* m, double rival) noexcept nogil:
    """Take steps while the SSE falls fast enough to matter, and to beat `rival`. Return it."""
    # One point hardly moves the centre of a large cluster, least of all in few columns.
    cdef Pass kind = HARTIGAN if m.n < m.count * (32 + 16 * m.d) else LLOYD
    cdef double sse = INFINITY, drop
    cdef int64_t moves
    cdef int _
    for _ in range(30):
        update(m)
        moves, drop = assign(m, kind), sse
        sse = sse_of(m)
        drop -= sse
        if not moves or drop < 3e-4 * sse or 6 * drop < sse - rival:
            break
    return sse
