# The n nearest centres of each dense row, in order.
#
# A score of estimate.pxd is at most the squared distance. So the centres with about the n least
# scores are measured first, and then every centre whose score is not above the n-th least distance
# so far. Scores are compared by their bits, as integers, and negative ones count as zero.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from common.lanes cimport as_float, float_bits_above
from common.matrix cimport aligned, carve, padded, scale_of
from common.platform cimport atomic_get, atomic_set, lowest_bit
from common.read_rows cimport Tile, load_tile
from common.simd cimport (
    FLOAT_WIDTH, LANES, WIDTH, fold, load, load_float, splat, splat_float, store, vd,
)
from common.team cimport Crew, interrupted, run
from kernel.assign.heap cimport Heap, has_near_ties, offer, sort_heap
from kernel.assign.quantize cimport ROW_BLOCK, TINY, UP, VAST
from kernel.assign.types cimport Assignment, Batch, Listed, Query, Search


cdef enum:
    QUERY_ROWS = 64  # At most this many rows share one read of the centres.
    TOGETHER = 4  # Distances that are summed side by side, since each sum is a serial chain.
    LITERAL_COLUMNS = 16  # With fewer, lanes save nothing, and ties are common.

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


cdef inline void _measure(
    const Query* query, const double* row, const int32_t* labels, int count, bint literal,
    Heap* heap,
) noexcept nogil:
    """Offer up to TOGETHER centres. Sums in lanes are quicker than the literal ones."""
    cdef const Assignment* task = query.search.task
    cdef const double* centers[TOGETHER]
    cdef double totals[TOGETHER]
    cdef double lanes[TOGETHER][LANES]
    cdef vd sums[TOGETHER][LANES]
    cdef vd steps
    cdef double step
    cdef int64_t j
    cdef int i, part
    for i in range(TOGETHER):
        centers[i], totals[i] = task.centers + labels[i if i < count else 0] * task.stride, 0
        for part in range(LANES // WIDTH):
            sums[i][part] = splat(0)
    if literal:
        for j in range(task.source.d):
            for i in range(TOGETHER):
                step = row[j] - centers[i][j]
                totals[i] += step * step
    else:
        for j in range(0, task.stride, 8):
            for i in range(TOGETHER):
                for part in range(LANES // WIDTH):
                    steps = load(row + j + part * WIDTH) - load(centers[i] + j + part * WIDTH)
                    sums[i][part] = sums[i][part] + steps * steps
        for i in range(TOGETHER):
            for part in range(LANES // WIDTH):
                store(&lanes[i][part * WIDTH], sums[i][part])
            totals[i] = fold(lanes[i])
    for i in range(count):
        offer(heap, totals[i] + (query.prices[labels[i]] if query.prices else 0), labels[i])


cdef inline float _ceiling(const Search* search, const Heap* heap) noexcept nogil:
    """A centre with a score above this cannot enter a full heap."""
    return <float>(heap.squares[0] * search.scale * search.scale) * UP + TINY


cdef inline void _measure_between(
    const Query* query, const Scratch* scratch, const float* line, float floor, float ceiling,
    bint literal, Heap* heap,
) noexcept nogil:
    """Offer the centres whose scores are above `floor`, and not above `ceiling`."""
    cdef const Search* search = query.search
    cdef int32_t labels[TOGETHER]
    cdef int64_t start = 0, place, k = search.task.k
    cdef int count = 0, part
    cdef unsigned beyond, within
    while start < k:
        beyond = 0
        for part in range(32 // FLOAT_WIDTH):
            beyond |= <unsigned>float_bits_above(
                load_float(line + start + part * FLOAT_WIDTH), splat_float(ceiling)
            ) << part * FLOAT_WIDTH
        within = ~beyond
        while within:
            place = start + lowest_bit(within)
            within &= within - 1
            if place < k and line[place] > floor:
                labels[count] = search.member[place]
                count += 1
            if count == TOGETHER:
                _measure(query, scratch.row, labels, TOGETHER, literal, heap)
                count = 0
                if heap.size == heap.room:
                    ceiling = min(ceiling, _ceiling(search, heap))
        start += 32
    if count:
        _measure(query, scratch.row, labels, count, literal, heap)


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
    cdef Heap heap = Heap(
        query.squares + row * query.n, query.labels + row * query.n, 0, query.n, INFINITY)
    cdef float* line = scratch.lines + slot * job.pitch
    cdef int64_t i, k = search.task.k
    cdef float threshold
    cdef bint literal = query.source.d < LITERAL_COLUMNS
    if scale_of(query.source, row) == 0:  # It has no direction, and is as far from every centre.
        for i in range(query.n):
            heap.squares[i], heap.labels[i] = 1, <int32_t>i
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
    while True:
        _measure_between(query, scratch, line, -INFINITY, threshold, literal, &heap)
        if _ceiling(search, &heap) > threshold:
            _measure_between(
                query, scratch, line, threshold, _ceiling(search, &heap), literal, &heap)
        if not heap.squares[0] < INFINITY:
            atomic_set(&query.failed, 1)
        sort_heap(&heap)
        # Two orders of summing d squares differ by less than this share.
        if literal or not has_near_ties(&heap, (query.source.d + 8) * 4.5e-16):
            return
        literal, heap.size = True, 0


cdef inline int64_t _lay_out(const Job* job, char* base, Scratch* scratch) noexcept nogil:
    """Point a worker's arrays into `base`, and return the bytes that they take."""
    cdef int64_t used = 0, step = padded(job.query.source.d, 16)
    scratch.batch = <Batch*>carve(base, &used, sizeof(Batch))
    scratch.tile = <double*>carve(base, &used, 8 * step * min(job.rows, <int64_t>ROW_BLOCK))
    scratch.row = <double*>carve(base, &used, 8 * step)
    scratch.lines = <float*>carve(base, &used, 4 * job.rows * job.pitch)
    scratch.minima = <int32_t*>carve(base, &used, 4 * job.buckets)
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
