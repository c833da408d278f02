# The model that breathing works on: a few thousand weighted points, and a clustering of them.
#
# It only proposes a start, so floats are enough. Points are kept in tiles of 16, column by column:
# a vector holds one column of several points, and no sum depends on the vector width. A block of
# 16 tiles is one item of work for the threads.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport malloc
from libc.string cimport memset

from common.matrix cimport aligned, carve, padded
from common.team cimport Crew


cdef enum:
    BLOCK_POINTS = 256
    SHARED_FROM = 6000  # Points times (columns + 4). A smaller pass ends before threads can help.

cdef enum Pass:
    SEEDING  # Centres have only been added, and points keep their labels.
    ADDING  # Centres have only been added, and points move to their nearest.
    LLOYD  # Any centre may have moved, and points move to their nearest.
    HARTIGAN  # Points also move where that pays only because the centres follow them.

cdef struct Block:  # What the last pass found in one block. It fills a cache line.
    double sse
    int64_t work
    int64_t largest  # While the model is filled: the bits of the largest magnitude.
    uint16_t[20] movers  # For each tile, a bit for each point that may change its cluster.

cdef struct Model:
    int64_t n, d
    int64_t tile_count, block_count  # The last tile is filled up with weightless copies of a point.
    int64_t pitch  # d, padded to a multiple of 8.
    int64_t count, room  # The centres now, and the most there can be, which is a multiple of 16.
    int32_t index_mask  # A key is a squared distance with a centre's number in these low bits.
    double scale  # A point is (row - origin) * scale.
    double* origin
    bint spherical  # If so, centres lie at `radius` from the point -pole.
    double radius
    double* pole
    float* rows  # The points, in the caller's order.
    float* row_weights  # The largest is 1.
    # These are by place: an order in which near points are together, once it is `sorted`.
    int32_t* ids
    float* tiles
    float* weights
    bint sorted  # If so, each tile has a ball that holds its points.
    float* middles  # The balls' middles, laid out as one tile for each block.
    float* radii
    uint64_t random
    int64_t work  # An estimate of the processor cycles spent so far.
    Pass kind  # Of the pass that is under way.
    bint separated  # One merge more would have cost far more than the last one did.
    # The clustering. It is the `state_size` bytes from `labels` on, so one copy saves it.
    int32_t* labels
    int32_t* firsts  # Each point's key for its nearest centre.
    int32_t* seconds  # Its key for the next nearest of those that were measured.
    Block* blocks
    float* centers
    double* sums
    double* masses
    int32_t* sizes
    uint8_t* stale  # The cluster has changed since its centre was set.
    int64_t state_size
    char* saved
    # Scratch.
    uint8_t* moved  # The centre has moved since the keys were set.
    int64_t moved_count
    float* inverse_masses
    int32_t* numbers  # One for each centre.
    double* means  # `room` times (d + 1) values.
    double* block_sums  # `pitch` values for each block.
    double* vectors  # For each worker, 16 times `pitch` values.
    float* from_middles  # For each worker, 16 times `room` values.
    int32_t* candidates  # Likewise.
    Crew* crew
    Crew alone
    char* memory
    bint out_of_memory


cdef inline int64_t _lay_out(Model* m, char* base) noexcept nogil:
    cdef int64_t used = 0, start, places = 16 * m.tile_count, workers = max(m.crew.size, 1)
    m.origin = <double*>carve(base, &used, 8 * m.pitch)
    m.pole = <double*>carve(base, &used, 8 * m.pitch)
    m.rows = <float*>carve(base, &used, 4 * m.n * m.pitch)
    m.row_weights = <float*>carve(base, &used, 4 * m.n)
    m.ids = <int32_t*>carve(base, &used, 4 * places)
    m.tiles = <float*>carve(base, &used, 4 * places * m.d)
    m.weights = <float*>carve(base, &used, 4 * places)
    m.middles = <float*>carve(base, &used, 4 * 16 * m.block_count * m.d)
    m.radii = <float*>carve(base, &used, 4 * 16 * m.block_count)
    start = used
    m.labels = <int32_t*>carve(base, &used, 4 * places)
    m.firsts = <int32_t*>carve(base, &used, 4 * places)
    m.seconds = <int32_t*>carve(base, &used, 4 * places)
    m.blocks = <Block*>carve(base, &used, sizeof(Block) * m.block_count)
    m.centers = <float*>carve(base, &used, 4 * m.room * m.pitch)
    m.sums = <double*>carve(base, &used, 8 * m.room * m.pitch)
    m.masses = <double*>carve(base, &used, 8 * m.room)
    m.sizes = <int32_t*>carve(base, &used, 4 * m.room)
    m.stale = <uint8_t*>carve(base, &used, m.room)
    m.state_size = used - start
    m.saved = <char*>carve(base, &used, m.state_size)
    m.moved = <uint8_t*>carve(base, &used, m.room)
    m.inverse_masses = <float*>carve(base, &used, 4 * (m.room + 32))
    m.numbers = <int32_t*>carve(base, &used, 4 * m.room)
    m.block_sums = <double*>carve(base, &used, 8 * m.pitch * m.block_count)
    m.vectors = <double*>carve(base, &used, 8 * 16 * m.pitch * workers)
    m.means = <double*>carve(base, &used, 8 * m.room * (m.d + 1))
    m.from_middles = <float*>carve(base, &used, 4 * 16 * m.room * workers)
    m.candidates = <int32_t*>carve(base, &used, 4 * 16 * m.room * workers)
    return used


cdef inline bint open_model(
    Model* m, int64_t n, int64_t d, int64_t centers, Crew* crew
) noexcept nogil:
    """Make room for n points and so many centres. The caller frees `memory`."""
    memset(m, 0, sizeof(Model))
    m.block_count = (n + BLOCK_POINTS - 1) // BLOCK_POINTS
    m.crew = crew if m.block_count > 1 and n * (d + 4) >= SHARED_FROM else &m.alone
    m.n, m.d, m.tile_count, m.pitch = n, d, padded(n, 16) // 16, padded(d, 8)
    m.room, m.index_mask = padded(centers, 16), 15
    while m.index_mask < m.room - 1:
        m.index_mask = 2 * m.index_mask + 1
    m.memory = <char*>malloc(_lay_out(m, NULL) + 64)
    m.out_of_memory = m.memory == NULL
    if m.memory:
        _lay_out(m, <char*>aligned(m.memory))
        memset(m.labels, 0, m.state_size)
        memset(m.moved, 0, <char*>m.means - <char*>m.moved)
    return m.memory != NULL


cdef inline int64_t block_end(const Model* m, int64_t block) noexcept nogil:
    return min(m.n, (block + 1) * BLOCK_POINTS)
