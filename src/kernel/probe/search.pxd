# The search down the levels, for a block of rows at a time.
#
# Let D be a row's squared distance to a group's mean, B the least D on that level, and V the
# group's variance. The group is probed if D - B <= margin sqrt(V D): the cross term 2 (x - mean).
# (member - mean) is all that can make up for D - B, and it grows with sqrt(V D). A row's result
# does not depend on the other rows of its block.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memset

from common.integers cimport BYTE_OFFSET
from common.lanes cimport as_floats, as_keys, float_bits_above
from common.matrix cimport aligned, carve, padded
from common.platform cimport atomic_add, lowest_bit
from common.read_rows cimport Tile, load_tile
from common.simd cimport FLOAT_WIDTH, load_float, splat_float, vf
from common.team cimport Crew, interrupted, run
from kernel.probe.codes cimport LONGEST, ROW_LIMIT, Measures, encode
from kernel.probe.labels cimport finish_nearest, finish_several, least_of
from kernel.probe.products cimport PARTS, Block, Scorer, Slot, score_group
from kernel.probe.types cimport PANEL, Level, Probing


cdef struct Probe:  # A row that is to be compared with the members of a group.
    int32_t slot, group

cdef struct Growing:
    char* data
    int64_t size

cdef struct Worker:
    Block block
    float* floats
    int32_t* missing  # By slot: the group of its guess until that is listed, and then -1.
    int64_t* ends  # By group: where its slots end in `sorted`.
    Growing probes, sorted, scores
    int64_t listed  # The length of `probes`.
    char* memory
    char[128] _apart

cdef struct ProbeJob:
    Probing* probing
    Crew* crew
    Worker* workers
    int64_t rows  # In a block.
    Scorer score


cdef inline bint _reserve(Growing* array, int64_t size) noexcept nogil:
    if size <= array.size:
        return True
    cdef char* data = <char*>realloc(array.data, 2 * size)
    if data:
        array[0] = Growing(data, 2 * size)
    return data != NULL


cdef inline int64_t _lay_out(const ProbeJob* job, Worker* w, char* base) noexcept nogil:
    cdef const Probing* p = job.probing
    cdef int64_t used = 0, rows = job.rows, size = padded(p.code.d, 16)
    w.block.pitch = padded(p.code.words, 16)
    w.block.words = <int32_t*>carve(base, &used, 4 * rows * w.block.pitch)
    w.block.norms = <float*>carve(base, &used, 4 * rows)
    w.block.steps = <float*>carve(base, &used, 4 * rows)
    w.block.slots = <Slot*>carve(base, &used, rows * sizeof(Slot))
    w.block.ids = <int64_t*>carve(base, &used, 8 * rows)
    w.block.tile = <double*>carve(base, &used, 8 * 8 * size)
    w.floats = <float*>carve(base, &used, 4 * size)
    w.block.least = <float*>carve(base, &used, 4 * rows)
    w.missing = <int32_t*>carve(base, &used, 4 * rows)
    w.ends = <int64_t*>carve(base, &used, 8 * (p.levels[p.depth - 1].groups + 1))
    return used


cdef inline bint _encode_rows(const Probing* p, Worker* w) noexcept nogil:
    """False if some row is beyond the range of floats, or not finite."""
    cdef int64_t s, i, count, size = padded(p.code.d, 16), start = 0
    cdef int64_t step = 2 if p.source.column_stride <= 8 else 8  # Strided rows are read by eights.
    cdef Measures measures
    while start < w.block.count:
        count = min(step, w.block.count - start)
        load_tile(p.source, Tile(
            w.block.ids + start, count, w.block.count - start - count, p.code.origin,
            w.block.tile, size, 1))
        for i in range(count):
            s = start + i
            measures = encode(
                p.code, w.block.tile + i * size, ROW_LIMIT, BYTE_OFFSET, w.floats,
                w.block.words + s * w.block.pitch)
            if not measures.norm < LONGEST:
                return False
            w.block.norms[s], w.block.steps[s] = measures.norm, measures.step
        start += count
    return True


cdef inline int64_t _sort_probes(const Level* level, Worker* w) noexcept nogil:
    """Fill `sorted` and `ends`. Return the panels to score, or -1 if memory ran out."""
    cdef const Probe* probes = <const Probe*>w.probes.data
    cdef int64_t i, g, count, start = 0, panels = 0
    if not _reserve(&w.sorted, 2 * w.listed):
        return -1
    memset(w.ends, 0, 8 * level.groups)
    for i in range(w.listed):
        w.ends[probes[i].group] += 1
    for g in range(level.groups):
        count, w.ends[g] = w.ends[g], start
        start += count
        panels += count * (level.first_panel[g + 1] - level.first_panel[g])
    for i in range(w.listed):
        (<uint16_t*>w.sorted.data)[w.ends[probes[i].group]] = <uint16_t>probes[i].slot
        w.ends[probes[i].group] += 1
    return panels


cdef inline void _score_level(
    const ProbeJob* job, const Level* level, Worker* w, float* out, int worker
) noexcept nogil:
    cdef int64_t s, g, i, count, panels, start = 0
    for s in range(w.block.count):
        for i in range(PANEL):
            w.block.slots[s].scores[i] = INFINITY
    for g in range(level.groups):
        count = w.ends[g] - start
        panels = count * (level.first_panel[g + 1] - level.first_panel[g])
        if count:
            job.score(
                job.probing.code, level, g, &w.block, <uint16_t*>w.sorted.data + start, count, out)
            interrupted(job.crew, worker, panels * job.probing.code.words)
        if out:
            out += panels * PANEL
        start = w.ends[g]
    for s in range(w.block.count):
        w.block.least[s] = least_of(w.block.slots[s].scores)


cdef inline unsigned _within_margin(
    const float* scores, const float* variances, float least, float norm, float margin
) noexcept nogil:
    """The lanes of a panel whose groups are to be probed, as bits."""
    cdef unsigned beyond = 0
    cdef vf score, excess, allowed
    cdef int p
    for p in range(PARTS):
        score = load_float(scores + p * FLOAT_WIDTH)
        excess = score - splat_float(least)
        allowed = as_floats(as_keys(score + splat_float(norm)) & INT32_MAX)
        allowed = allowed * load_float(variances + p * FLOAT_WIDTH) * splat_float(margin * margin)
        beyond |= float_bits_above(excess * excess, allowed) << p * FLOAT_WIDTH
    return ~beyond & 0xFFFF


cdef inline bint _choose_groups(const Probing* p, const Level* level, Worker* w) noexcept nogil:
    """List the next level's probes, from this level's scores. False if memory ran out."""
    cdef const float* scores = <const float*>w.scores.data
    cdef int64_t g, i, place, start = 0
    cdef int32_t s, group
    cdef unsigned lanes
    cdef Probe* probes
    w.listed = 0
    for g in range(level.groups):
        for i in range(start, w.ends[g]):
            s = (<const uint16_t*>w.sorted.data)[i]
            for place in range(level.first_panel[g] * 16, level.first_panel[g + 1] * 16, 16):
                lanes = _within_margin(
                    scores, level.variances + place, w.block.least[s], w.block.norms[s],
                    p.margin)
                scores += PANEL
                if not _reserve(&w.probes, (w.listed + PANEL + w.block.count) * sizeof(Probe)):
                    return False
                probes = <Probe*>w.probes.data
                while lanes:
                    group = level.member[place + lowest_bit(lanes)]
                    lanes &= lanes - 1
                    probes[w.listed] = Probe(s, group)
                    w.listed += 1
                    w.missing[s] = -1 if w.missing[s] == group else w.missing[s]
        start = w.ends[g]
    for s in range(w.block.count):
        (<Probe*>w.probes.data)[w.listed] = Probe(s, w.missing[s])
        w.listed += w.missing[s] >= 0
    return True


cdef inline bint _search_block(const ProbeJob* job, int64_t start, int worker) noexcept nogil:
    """False if memory ran out."""
    cdef Probing* p = job.probing
    cdef Worker* w = &job.workers[worker]
    cdef int64_t s, depth, panels
    if not w.memory:
        w.memory = <char*>calloc(_lay_out(job, w, NULL) + 64, 1)
        if not (w.memory and _reserve(&w.probes, job.rows * sizeof(Probe))):
            return False
        _lay_out(job, w, <char*>aligned(w.memory))
    w.block.count = w.listed = min(job.rows, p.n - start)
    for s in range(w.block.count):
        w.block.ids[s], w.missing[s] = p.rows[start + s] if p.rows else start + s, -1
        (<Probe*>w.probes.data)[s] = Probe(<int32_t>s, 0)
    if not _encode_rows(p, w):
        p.out_of_range = True
        return True
    for depth in range(p.depth):
        panels = _sort_probes(&p.levels[depth], w)
        if panels < 0:
            return False
        atomic_add(&p.panels, panels)
        if depth == p.depth - 1:
            break
        if not _reserve(&w.scores, 4 * PANEL * panels):
            return False
        _score_level(job, &p.levels[depth], w, <float*>w.scores.data, worker)
        if p.guesses and depth == p.depth - 2:
            for s in range(w.block.count):
                w.missing[s] = p.group_of[p.guesses[w.block.ids[s]]]
        if not _choose_groups(p, &p.levels[depth], w):
            return False
    _score_level(job, &p.levels[p.depth - 1], w, NULL, worker)
    if p.wanted == 1:
        atomic_add(&p.rechecks, finish_nearest(p, &w.block, start))
    else:
        finish_several(p, &w.block, start)
    return True


cdef inline void _search_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef ProbeJob* job = <ProbeJob*>context
    if not (job.probing.out_of_memory or _search_block(job, item * job.rows, worker)):
        job.probing.out_of_memory = True


cdef inline void probe(Probing* probing, Crew* crew) noexcept nogil:
    cdef ProbeJob job = ProbeJob(probing, crew, NULL, 0, score_group)
    cdef int i
    # Enough rows that most groups fill their tiles, but some blocks for every worker.
    job.rows = min(max(512, 8 * probing.levels[probing.depth - 1].groups), 16384)
    job.rows = min(job.rows, max(256, probing.n // (2 * crew.size) + 1))
    job.workers = <Worker*>calloc(crew.size, sizeof(Worker))
    if not job.workers:
        probing.out_of_memory = True
        return
    run(crew, _search_item, &job, (probing.n + job.rows - 1) // job.rows)
    for i in range(crew.size):
        free(job.workers[i].memory)
        free(job.workers[i].probes.data)
        free(job.workers[i].sorted.data)
        free(job.workers[i].scores.data)
    free(job.workers)
