# The records of a fit and of one split, and the memory that a split works in.
#
# A node is a range of positions in one of two buffers of rows, chosen by the parity of its depth.
# Splitting it writes its children to the same range of the other buffer, which until then is the
# split's to use. So splits of different nodes share nothing, and each depends only on its own rows.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from common.matrix cimport aligned, padded
from common.team cimport Crew, Job
from kernel.split.types cimport (
    VECTORS, Found, Plane, RowKernels, Rows, SplitKernels, span_of, work_size,
)


cdef struct Node:  # bisectkm._bisect.nodes.NODE
    int64_t start, count, depth
    uint64_t seed
    double weight, sse
    double radius  # Squared; only if the policy asks for it.
    double offset  # Of the side test that split the node.

cdef enum Start:  # In the order of bisectkm._bisect.splitter.STARTS.
    PRINCIPAL
    EXTREMES
    PLUS_PLUS
    RANDOM
    GIVEN

cdef struct Policy:
    int start
    int64_t trials, max_passes
    int64_t root_depth  # Where the rows are one node of a larger tree, its depth there.
    double tol
    bint spherical, radii, balanced
    bint reference  # Follow the reference program's arithmetic.
    bint skip_row_ids  # Move only the coordinates. Nodes then have sizes, but no list of rows.
    bint whole  # Every coordinate is a whole number. Only the reference rule sets these two.

cdef struct Task:
    Node* node
    Node* children
    int64_t d
    const double* center
    const double* starts  # Two pivots for each trial, if they are given.
    double share  # The weight that a balanced cut gives the first child.
    double* centers  # Out: the children's.
    double* pivots  # Out.

cdef struct Arena:
    char* memory
    size_t size

cdef struct Engine:
    const SplitKernels* kernels
    const RowKernels* row_kernels
    Crew* crew
    Policy policy
    Rows[2] buffers
    double row_cost  # The values that a row stores, on average.
    double* work  # work_size doubles for each worker.
    int64_t work_size
    Split* splits  # Room for a group: see two_means.steps.
    Arena* arenas  # A scratch area for each worker, and then the memory of each open split.
    int64_t out_of_memory
    # Called after each pass, unless NULL.
    void (*observe)(void* observer, const Split* split) noexcept nogil
    void* observer

cdef enum:
    MAX_CHUNKS = 256  # A few for each worker of a large machine. They fix the order of sums.
    CHUNK_VALUES = 32768
    SPLITS_PER_WORKER = 3  # In a group, at most.
    SPARSE_SAMPLE = 32768  # The default start sees all the rows of a sparse node up to this size.

cdef struct Pass:
    Job job  # Does one chunk. NULL once the pass has been run.
    const Rows* rows
    int64_t chunk, chunks
    int64_t first_item  # The number of its first chunk among those of the whole group.
    # Whichever of these the job needs:
    const Plane* plane
    bint decide
    uint8_t* second
    uint8_t* near
    double* out
    const double* point
    const int64_t* ids
    bint both

cdef struct Split:
    Engine* engine
    Task task
    int worker
    bint shared  # Its chunks may run on any threads at once. The result is the same either way.
    bint has_team  # The team is idle, so the step in hand may use it.
    Pass posted
    int64_t* chunk_results  # Two for each chunk.
    Rows rows, spare
    int64_t d, span
    double weight, sse
    double spread  # About the typical distance of a row from the origin.
    uint64_t random
    int64_t passes, trial, best_trial
    double least_sse  # Of the best trial.
    Found start  # What kind of pivots the trial began with.
    bint refilled  # The last pass left a side empty, and that side was given a row.
    bint settled  # It waits for the other splits of its group to settle.
    double* center  # Of the node.
    double* origin  # Near the centre; all sums are about it.
    double* zeros
    double* base  # The origin of `measure`.
    double* pivots  # The two centres that rows are assigned to.
    double* centers  # The means of the two sides.
    double* last_centers
    double last_gain
    double* best  # The pivots of the best trial.
    double* sums
    double* partials  # A record of sums for each chunk.
    double[2] side_sse
    Plane plane, last_plane
    uint8_t* second
    uint8_t* near
    # The band: the rows near an earlier plane, copied to `spare`. The others cannot change side.
    bint banded
    bint band_is_due  # The posted sweep finds its rows.
    Rows band
    Plane band_plane
    double* frozen  # The sums of the others.
    uint8_t* band_second
    uint8_t* band_near
    # The reference rule.
    bint careful, doubtful
    bint[2] untouched  # The pivot is still an input point.
    double error  # How far the pivots may be from the reference program's.


cdef inline int64_t sums_size(int64_t span) noexcept nogil:
    return VECTORS + 2 * span


cdef inline int64_t least_chunk(const Engine* engine, int64_t d) noexcept nogil:
    """The fewest rows that repay a chunk's own record of sums."""
    return max(256, padded(<int64_t>(max(<int64_t>CHUNK_VALUES, 4 * d) / engine.row_cost) + 1, 64))


cdef inline double* work_of(const Engine* engine, int worker) noexcept nogil:
    return <double*>aligned(engine.work) + worker * engine.work_size


cdef inline bint open_engine(Engine* engine) noexcept nogil:
    """Allocate the workers' memory. Call `close_engine` whether or not that succeeds."""
    cdef int workers = engine.crew.size
    engine.splits = <Split*>malloc(SPLITS_PER_WORKER * workers * sizeof(Split))
    engine.arenas = <Arena*>calloc((1 + SPLITS_PER_WORKER) * workers, sizeof(Arena))
    return engine.splits != NULL and engine.arenas != NULL and fit_work(engine, engine.buffers[0].d)


cdef inline bint fit_work(Engine* engine, int64_t d) noexcept nogil:
    """Make the workers' `work` large enough for d columns."""
    cdef int64_t size = work_size(d, engine.buffers[0].source.indptr != NULL)
    if size > engine.work_size:
        free(engine.work)
        engine.work = <double*>malloc(engine.crew.size * size * sizeof(double) + 64)
        engine.work_size = size if engine.work else 0
    return engine.work != NULL


cdef inline void close_engine(Engine* engine, int workers) noexcept nogil:
    cdef int i
    if engine.arenas:
        for i in range((1 + SPLITS_PER_WORKER) * workers):
            free(engine.arenas[i].memory)
    free(engine.arenas)
    free(engine.splits)
    free(engine.work)


cdef inline void* _reserve(Engine* engine, int64_t arena_index, size_t size) noexcept nogil:
    """Aligned memory that lasts until the arena's next call. NULL cancels the fit."""
    cdef Arena* arena = &engine.arenas[arena_index]
    if size > arena.size:
        free(arena.memory)
        arena.memory = <char*>malloc(size + 64)
        arena.size = size if arena.memory else 0
    if not arena.memory:
        engine.out_of_memory = engine.crew.cancelled = 1
        return NULL
    return aligned(arena.memory)


cdef inline void* scratch(const Split* s, size_t size) noexcept nogil:
    """Memory that lasts until the end of the step in hand, or until the next call."""
    return _reserve(s.engine, s.worker, size)


cdef inline double* _take(double** place, int64_t count) noexcept nogil:
    place[0] += count
    return place[0] - count


cdef inline bint open_split(
    Split* s, Engine* engine, Rows rows, Rows spare, int64_t slot, bint shared
) noexcept nogil:
    """Splits that are open at the same time must have different slots."""
    cdef int64_t i, span = span_of(rows.d), record = sums_size(span), chunks = 1
    if rows.count > 256:
        chunks = min(rows.count // least_chunk(engine, rows.d) + 1, <int64_t>MAX_CHUNKS)
    cdef int64_t mask = padded(rows.count, 64) // 8, vectors = 15
    cdef int64_t doubles = vectors * span + record * (2 + (chunks if shared else 1))
    cdef double* place = <double*>_reserve(
        engine, engine.crew.size + slot, 8 * (doubles + 2 * chunks) + 4 * mask)
    if not place:
        return False
    for i in range(vectors):  # Only the padding: many of these vectors are never used.
        memset(place + (i + 1) * span - 8, 0, 8 * sizeof(double))
    s.engine, s.shared, s.rows, s.spare, s.d, s.span = engine, shared, rows, spare, rows.d, span
    s.chunk_results = <int64_t*>(place + doubles)
    s.second = <uint8_t*>(s.chunk_results + 2 * chunks)
    s.near, s.band_second, s.band_near = s.second + mask, s.second + 2 * mask, s.second + 3 * mask
    s.center, s.origin = _take(&place, span), _take(&place, span)
    s.zeros, s.base = _take(&place, span), _take(&place, span)
    s.pivots, s.centers = _take(&place, 2 * span), _take(&place, 2 * span)
    s.last_centers, s.best = _take(&place, 2 * span), _take(&place, 2 * span)
    s.plane = Plane(s.origin, _take(&place, span), 0, 0, 0, 0, 0)
    s.last_plane = Plane(s.origin, _take(&place, span), 0, 0, 0, 0, 0)
    s.band_plane = Plane(s.origin, _take(&place, span), 0, 0, 0, 0, 0)
    s.sums, s.frozen, s.partials = _take(&place, record), _take(&place, record), place
    memset(s.zeros, 0, span * sizeof(double))
    s.settled = s.banded = s.band_is_due = s.careful = s.doubtful = False
    s.posted.job = NULL
    return True
