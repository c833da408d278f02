# The n nearest centres of each dense row, in order.
#
# A score of estimate.pxd is at most the squared distance. So the centres with about the n least
# scores are measured first, and then every centre whose score is not above the n-th least distance
# so far. Scores are compared by their bits, as integers, and negative ones count as zero.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from common.lane_squares cimport four_squares
from common.lanes cimport as_float, float_bits_above
from common.matrix cimport aligned, carve, padded, scale_of
from common.platform cimport atomic_get, atomic_set, lowest_bit
from common.read_rows cimport Tile, load_tile
from common.simd cimport FLOAT_WIDTH, LANES, fold, load_float, splat_float, vf
from common.team cimport Crew, interrupted, run
from kernel.assign.candidates cimport RUN, Candidates, has_near_ties, sort_candidates
from kernel.assign.quantize cimport ROW_BLOCK, TINY, UP, VAST
from kernel.assign.types cimport Assignment, Batch, Listed, Query, Search


cdef enum:
    QUERY_ROWS = 64  # At most this many rows share one read of the centres.

cdef struct Job:
    Query* query
    Crew* crew
    int64_t rows  # Of an item.
    int64_t pitch  # Of a line of scores.
    int64_t buckets
    char* scratch
    int64_t scratch_size
    float* prices  # By place, in the frame of the scores and rounded down; NULL without prices.

cdef struct Scratch:
    Batch* batch
    double* tile
    double* row
    float* lines
    int32_t* minima
    Candidates found  # None yet.


cdef inline void _measure(
    const Query* query, const double* row, Candidates* found, int64_t start, bint literal
) noexcept nogil:
    """Set the squares of the candidates from `start` on, and put all in order.

    Sums in lanes are quicker than the literal ones.
    """
    cdef const Assignment* task = query.search.task
    cdef const double* rows[4]
    cdef const double* centers[4]
    cdef double totals[4]
    cdef double lanes[4 * LANES]
    cdef int32_t* labels = found.listed.labels
    cdef double* squares = found.listed.squares
    cdef double step
    cdef int64_t at, j
    cdef int i
    for i in range(4):
        labels[found.count + i] = labels[found.count - 1]
    for at in range(start, found.count, 4):
        for i in range(4):
            rows[i], centers[i], totals[i] = row, task.centers + labels[at + i] * task.stride, 0
        if literal:
            for j in range(task.source.d):
                for i in range(4):
                    step = row[j] - centers[i][j]
                    totals[i] += step * step
        else:
            four_squares(rows, centers, task.source.d, 0, lanes)
            for i in range(4):
                totals[i] = fold(lanes + i * LANES)
        for i in range(4):
            step = totals[i] + (query.prices[labels[at + i]] if query.prices else 0)
            squares[at + i] = step if step < INFINITY else INFINITY
    sort_candidates(found)


cdef inline void _list_between(
    const Search* search, const float* line, float floor, float ceiling, Candidates* found
) noexcept nogil:
    """Add the centres whose scores are above `floor`, and not above `ceiling`."""
    cdef int64_t start, place, count = found.count, k = search.task.k
    cdef int part
    cdef unsigned within
    cdef vf scores
    for start in range(0, k, 32):
        within = 0
        for part in range(32 // FLOAT_WIDTH):
            scores = load_float(line + start + part * FLOAT_WIDTH)
            within |= <unsigned>(
                float_bits_above(scores, splat_float(floor))
                & ~float_bits_above(scores, splat_float(ceiling))) << part * FLOAT_WIDTH
        within &= ~<unsigned>0 >> max(start + 32 - k, 0)
        while within:
            place = start + lowest_bit(within)
            within &= within - 1
            found.listed.labels[count] = search.member[place]
            count += 1
    found.count = count


cdef inline float _threshold(const Job* job, const float* line, int32_t* minima) noexcept nogil:
    """A value that at least n scores do not exceed, and seldom many more.

    The scores are dealt into buckets, and it is about the n-th least of the buckets' minima.
    """
    cdef const int32_t* keys = <const int32_t*>line
    cdef int64_t i, start = 0, buckets = job.buckets, places = padded(job.query.search.task.k, 32)
    cdef int32_t low = INT32_MAX, high = 0, middle, count
    for i in range(buckets):
        minima[i] = INT32_MAX
    while start < places:
        for i in range(min(buckets, places - start)):
            minima[i] = min(minima[i], keys[start + i])
        start += buckets
    for i in range(buckets):
        low, high = min(low, minima[i]), max(high, minima[i])
    low = max(low, <int32_t>0)
    if job.query.n == 1:
        return as_float(low)
    while low < high:
        middle, count = low + (high - low) // 2, 0
        for i in range(buckets):
            count += minima[i] <= middle
        if count == job.query.n:
            return as_float(middle)
        if count > job.query.n:
            high = middle
        else:
            low = middle + 1
    return as_float(high)


cdef inline void _answer_row(
    const Job* job, const Scratch* scratch, int64_t row, int64_t slot
) noexcept nogil:
    cdef Query* query = job.query
    cdef const Search* search = query.search
    cdef Candidates found = scratch.found
    cdef float* line = scratch.lines + slot * job.pitch
    cdef int64_t i, measured, k = search.task.k, n = query.n, d = query.source.d
    cdef float threshold, ceiling
    if scale_of(query.source, row) == 0:  # It has no direction, and is as far from every centre.
        for i in range(n):
            query.squares[row * n + i], query.labels[row * n + i] = 1, <int32_t>i
        return
    if search.floats_overflow or not scratch.batch.norms[slot] < VAST:
        memset(line, 0, 4 * k)  # Without estimates, every centre is measured.
    if job.prices:
        for i in range(k):
            line[i] += job.prices[i]
    for i in range(k, padded(k, 32)):
        line[i] = 1024 * VAST
    load_tile(query.source, Tile(&row, 1, 0, NULL, scratch.row, 0, 1))
    threshold = _threshold(job, line, scratch.minima)
    _list_between(search, line, -INFINITY, threshold, &found)
    _measure(query, scratch.row, &found, 0, d < LANES)
    ceiling = <float>(found.listed.squares[n - 1] * search.scale * search.scale) * UP + TINY
    measured = found.count
    if ceiling > threshold:
        _list_between(search, line, threshold, ceiling, &found)
    if found.count > measured:
        _measure(query, scratch.row, &found, measured, d < LANES)
    # Two orders of summing d squares differ by less than this share.
    if d >= LANES and has_near_ties(&found, n, (d + 8) * 4.5e-16):
        _measure(query, scratch.row, &found, 0, True)
    if found.listed.squares[n - 1] == INFINITY:
        atomic_set(&query.failed, 1)
    for i in range(n):
        query.squares[row * n + i] = found.listed.squares[i]
        query.labels[row * n + i] = found.listed.labels[i]


cdef inline int64_t _lay_out(const Job* job, char* base, Scratch* scratch) noexcept nogil:
    """Point a worker's arrays into `base`, and return the bytes that they take."""
    cdef int64_t used = 0, step = padded(job.query.source.d, 16)
    scratch.batch = <Batch*>carve(base, &used, sizeof(Batch))
    scratch.tile = <double*>carve(base, &used, 8 * step * min(job.rows, <int64_t>ROW_BLOCK))
    scratch.row = <double*>carve(base, &used, 8 * step)
    scratch.lines = <float*>carve(base, &used, 4 * job.rows * job.pitch)
    scratch.minima = <int32_t*>carve(base, &used, 4 * job.buckets)
    cdef int64_t room = job.query.search.task.k + RUN
    scratch.found.count = 0
    scratch.found.listed.squares = <double*>carve(base, &used, 8 * room)
    scratch.found.spare.squares = <double*>carve(base, &used, 8 * room)
    scratch.found.listed.labels = <int32_t*>carve(base, &used, 4 * room)
    scratch.found.spare.labels = <int32_t*>carve(base, &used, 4 * room)
    cdef void* words = carve(base, &used, 4 * job.rows * job.query.search.pitch)
    if base:
        scratch.batch.words = <int32_t*>words
    return used


cdef inline void _answer_rows(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Query* query = job.query
    cdef const Search* search = query.search
    cdef int64_t i, slot, size, start = item * job.rows, d = query.source.d
    cdef int64_t count = min(job.rows, query.source.n - start)
    cdef int64_t ids[QUERY_ROWS]
    cdef Scratch scratch
    if atomic_get(&query.failed):
        return
    _lay_out(job, job.scratch + worker * job.scratch_size, &scratch)
    for i in range(count):
        ids[i] = start + i
    for slot in range(0, count, 16):
        size = min(<int64_t>ROW_BLOCK, count - slot)
        search.pack(
            search, Listed(query.source, &ids[slot], size, count - slot - size), scratch.tile,
            scratch.batch, slot)
    search.score_all(search, scratch.batch, count, scratch.lines, job.pitch)
    for slot in range(count):
        _answer_row(job, &scratch, start + slot, slot)
    interrupted(job.crew, worker, count * (d + 8) * (query.n + search.task.k // 16))


cdef inline void _scale_prices(const Query* query, float* out) noexcept nogil:
    cdef const Search* search = query.search
    cdef double price
    cdef int64_t place
    for place in range(search.task.k):
        price = query.prices[search.member[place]] * search.scale * search.scale
        out[place] = <float>min(price / UP, <double>VAST)


cdef inline bint find_n_nearest(Query* query, Crew* crew) noexcept nogil:
    """There must be rows, and n must lie between 1 and k."""
    cdef int64_t rows = query.source.n, places = padded(query.search.task.k, 32)
    cdef int64_t share = min(padded(rows // crew.size + 1, ROW_BLOCK), <int64_t>QUERY_ROWS)
    cdef Scratch unplaced
    cdef Job job
    job.query, job.crew, job.rows = query, crew, min(rows, share)
    job.pitch = places + 16  # An odd number of cache lines.
    job.buckets = min(places, padded(4 * query.n, 32))
    job.scratch_size = _lay_out(&job, NULL, &unplaced)
    cdef int64_t items = (rows + job.rows - 1) // job.rows
    cdef int64_t size = (crew.size if items > 1 else 1) * job.scratch_size
    cdef void* memory = calloc(size + 4 * places + 64, 1)
    if not memory:
        return False
    job.scratch = <char*>aligned(memory)
    job.prices = NULL
    if query.prices:
        job.prices = <float*>(job.scratch + size)
        _scale_prices(query, job.prices)
    run(crew, _answer_rows, &job, items)
    free(memory)
    return True
