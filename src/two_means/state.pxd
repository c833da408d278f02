# The records of a fit and of one split, and the memory that a split works in.
#
# A node is a range of positions in one of two buffers of rows, chosen by the parity of its depth.
# Splitting it writes its children to the same range of the other buffer, which until then is the
# split's to use. So splits of different nodes share nothing, and each depends only on its own rows.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

from common.matrix cimport aligned, padded
from common.team cimport Crew
from kernel.split.types cimport VECTORS, Layout, Plane, Rows, SplitKernels, span_of, work_size


cdef extern from *:
    const double MOMENTUM "0.8"  # The share of the centres' last step that the pivots go on by.

cdef struct Node:  # bisectkm._nodes.NODE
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
    double tol
    bint spherical, radii, balanced
    bint reference  # Follow the reference program's arithmetic.
    bint skip_row_ids  # With it: row ids are not moved, so they soon mean nothing.
    bint whole  # With it: every coordinate is a whole number.

cdef struct Arena:
    char* memory
    size_t size

cdef struct Engine:
    const SplitKernels* kernels
    const Layout* layout
    Crew* crew
    Policy policy
    Rows[2] buffers
    double row_cost  # The values that a row stores, on average.
    double* work  # work_size doubles for each worker.
    int64_t work_size
    Arena* arenas  # Two for each worker: for its split, and for that split's start.
    int64_t out_of_memory
    # Called after each pass, unless NULL.
    void (*observe)(void* observer, const Split* split) noexcept nogil
    void* observer

cdef enum:
    MAX_CHUNKS = 64
    CHUNK_VALUES = 32768

cdef struct Split:
    Engine* engine
    int worker
    bint shared  # Its passes use the whole crew. The result is the same either way.
    Rows rows, spare
    int64_t d, span
    double weight, sse
    double spread  # About the typical distance of a row from the origin.
    uint64_t random
    int64_t passes
    bint in_gap  # The start lies in a gap between clusters, and is final.
    double* center  # Of the node.
    double* origin  # Near the centre; all sums are about it.
    double* zeros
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
    Rows band
    Plane band_plane
    double* frozen  # The sums of the others.
    uint8_t* band_second
    uint8_t* band_near
    # The reference rule.
    bint careful, doubtful
    bint[2] untouched  # The pivot is still an input point.
    double error  # How far the pivots may be from the reference program's.


cdef inline double tolerance(double tol, double gain, double sse, int64_t d) noexcept nogil:
    """The drop in SSE at which a split has settled: `tol` times its gain, or up to half its SSE.

    Where the gain dwarfs a column's variance, few rows are near enough to the plane for the
    centres' remaining noise to move them, and the bound grows with that ratio.
    """
    return tol * max(gain, min(sse, gain * d * (gain / sse)) / 2) if gain > 0 else 0


cdef inline int64_t sums_size(int64_t span) noexcept nogil:
    return VECTORS + 2 * span


cdef inline int64_t least_chunk(const Engine* engine, int64_t d) noexcept nogil:
    """The fewest rows that repay a chunk's own record of sums."""
    return padded(<int64_t>(max(<int64_t>CHUNK_VALUES, 4 * d) / engine.row_cost) + 1, 64)


cdef inline double* work_of(const Engine* engine, int worker) noexcept nogil:
    return <double*>aligned(engine.work) + worker * engine.work_size


cdef inline bint open_engine(Engine* engine) noexcept nogil:
    """Allocate the workers' memory. Call `close_engine` whether or not that succeeds."""
    cdef const Rows* rows = &engine.buffers[0]
    engine.work_size = work_size(rows.d, rows.source.indptr != NULL)
    engine.work = <double*>malloc(engine.crew.size * engine.work_size * sizeof(double) + 64)
    engine.arenas = <Arena*>calloc(2 * engine.crew.size, sizeof(Arena))
    return engine.work != NULL and engine.arenas != NULL


cdef inline void close_engine(Engine* engine, int workers) noexcept nogil:
    cdef int i
    for i in range(2 * workers if engine.arenas else 0):
        free(engine.arenas[i].memory)
    free(engine.arenas)
    free(engine.work)


cdef inline void* reserve(Engine* engine, int arena_index, size_t size) noexcept nogil:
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


cdef inline double* _take(double** place, int64_t count) noexcept nogil:
    place[0] += count
    return place[0] - count


cdef inline bint open_split(
    Split* s, Engine* engine, Rows rows, Rows spare, int worker, bint shared
) noexcept nogil:
    cdef int64_t span = span_of(rows.d), record = sums_size(span)
    cdef int64_t mask = padded(rows.count, 64) // 8, vectors = 14 * span
    cdef int64_t chunks = rows.count // least_chunk(engine, rows.d) + 1 if shared else 1
    cdef int64_t doubles = vectors + record * (2 + min(chunks, <int64_t>MAX_CHUNKS))
    cdef double* place = <double*>reserve(engine, 2 * worker, doubles * sizeof(double) + 4 * mask)
    if not place:
        return False
    memset(place, 0, vectors * sizeof(double))
    s.engine, s.worker, s.shared, s.rows, s.spare = engine, worker, shared, rows, spare
    s.d, s.span = rows.d, span
    s.second = <uint8_t*>(place + doubles)
    s.near, s.band_second, s.band_near = s.second + mask, s.second + 2 * mask, s.second + 3 * mask
    s.center, s.origin, s.zeros = _take(&place, span), _take(&place, span), _take(&place, span)
    s.pivots, s.centers = _take(&place, 2 * span), _take(&place, 2 * span)
    s.last_centers, s.best = _take(&place, 2 * span), _take(&place, 2 * span)
    s.plane = Plane(s.origin, _take(&place, span), 0, 0, 0, 0)
    s.last_plane = Plane(s.origin, _take(&place, span), 0, 0, 0, 0)
    s.band_plane = Plane(s.origin, _take(&place, span), 0, 0, 0, 0)
    s.sums, s.frozen, s.partials = _take(&place, record), _take(&place, record), place
    s.in_gap = s.banded = s.careful = s.doubtful = False
    return True
