# Sorting a range of narrow rows by the cells of a grid over their own bounding box.
#
# Each bit of a cell's number, from the highest down, halves the widest side.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint16_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from common.lanes cimport greater, lesser
from common.simd cimport WIDTH, load, splat, store, vd
from common.team cimport Crew, run
from kernel.assign.types cimport BOX_COLUMNS, BoxTree


cdef enum:
    GRID_BITS = 10  # At most.
    CELL_ROWS = 16  # A grid is no finer than this many rows to a cell, on average.
    MOST_CHUNKS = 16

cdef struct Chunk:  # A worker's share of a sort.
    double low[BOX_COLUMNS]
    double high[BOX_COLUMNS]
    int32_t next[1 << GRID_BITS]  # How many rows it has in each cell; then where the next goes.

cdef enum Stage:
    MEASURE
    NUMBER
    AIM
    SCATTER
    GATHER

cdef struct Sort:  # A stable counting sort, so the number of chunks does not change the result.
    BoxTree* tree
    int64_t start, count
    Chunk* chunks
    int n_chunks, bits
    Stage stage
    int column  # -1 for the ids and cells.
    double low[BOX_COLUMNS]
    double side[BOX_COLUMNS]  # Of a cell.
    int axis_of[GRID_BITS]  # For each bit of a cell's number.


cdef inline void extent(const double* x, int64_t count, double* low, double* high) noexcept nogil:
    cdef double lows[8]
    cdef double highs[8]
    cdef vd least = splat(x[0]), most = least, value
    cdef int64_t i = 0
    while i < count and count >= WIDTH:
        value = load(x + min(i, count - WIDTH))
        least = lesser(value, least)
        most = greater(value, most)
        i += WIDTH
    store(&lows[0], least)
    store(&highs[0], most)
    for i in range(WIDTH):
        lows[0] = min(lows[0], lows[i] if count >= WIDTH else x[min(i, count - 1)])
        highs[0] = max(highs[0], highs[i] if count >= WIDTH else x[min(i, count - 1)])
    low[0], high[0] = lows[0], highs[0]


cdef inline void _number_cells(const Sort* sort, int64_t start, int64_t count) noexcept nogil:
    cdef BoxTree* tree = sort.tree
    cdef uint16_t spread[1 << GRID_BITS]
    cdef uint16_t* cells = tree.cells + start
    cdef int32_t* steps = tree.targets + start
    cdef const double* x
    cdef double factor, least
    cdef int64_t i, j
    cdef int bit, size
    for i in range(count):
        cells[i] = 0
    for j in range(tree.d):
        spread[0], size = 0, 1
        for bit in range(sort.bits):
            if sort.axis_of[bit] == j:
                for i in range(size):
                    spread[size + i] = spread[i] | (1 << bit)
                size *= 2
        if size > 1:
            x = tree.columns + j * tree.pitch + start
            factor, least = 1 / sort.side[j], sort.low[j]
            for i in range(count):
                steps[i] = min(<int32_t>((x[i] - least) * factor), size - 1)
            for i in range(count):
                cells[i] |= spread[steps[i]]


cdef inline void _sort_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Sort* sort = <Sort*>context
    cdef BoxTree* tree = sort.tree
    cdef Chunk* chunk = &sort.chunks[item]
    cdef int64_t i, start = sort.start + item * sort.count // sort.n_chunks
    cdef int64_t stop = sort.start + (item + 1) * sort.count // sort.n_chunks
    cdef double* x = tree.columns + max(sort.column, 0) * tree.pitch
    cdef double* spare = tree.spare
    cdef int64_t* pairs = <int64_t*>spare
    cdef uint16_t* cells = tree.cells
    cdef int32_t* targets = tree.targets
    cdef int32_t* ids = tree.ids
    if sort.stage == MEASURE:
        for i in range(tree.d):
            extent(x + i * tree.pitch + start, stop - start, &chunk.low[i], &chunk.high[i])
    elif sort.stage == NUMBER:
        _number_cells(sort, start, stop - start)
        memset(chunk.next, 0, 4 << sort.bits)
        for i in range(start, stop):
            chunk.next[cells[i]] += 1
    elif sort.stage == AIM:
        for i in range(start, stop):
            targets[i] = chunk.next[cells[i]]
            chunk.next[cells[i]] += 1
            pairs[targets[i]] = <int64_t>cells[i] << 32 | ids[i]
    elif sort.stage == SCATTER:
        for i in range(start, stop):
            spare[targets[i]] = x[i]
    elif sort.column < 0:
        for i in range(start, stop):
            ids[i], cells[i] = <int32_t>pairs[i], <uint16_t>(pairs[i] >> 32)
    else:
        memcpy(x + start, spare + start, 8 * (stop - start))


cdef inline void _do(Sort* sort, Stage stage, int column, Crew* crew) noexcept nogil:
    sort.stage, sort.column = stage, column
    if sort.n_chunks > 1:
        run(crew, _sort_chunk, sort, sort.n_chunks)
    else:
        _sort_chunk(sort, 0, 0)


cdef inline bint _choose_grid(Sort* sort) noexcept nogil:
    """False if the rows are too close to part."""
    cdef int64_t i, j, widest
    cdef double high
    cdef int bit
    sort.bits = 2
    while sort.bits < GRID_BITS and sort.count >> sort.bits > CELL_ROWS:
        sort.bits += 1
    for j in range(sort.tree.d):
        sort.low[j], high = INFINITY, -INFINITY
        for i in range(sort.n_chunks):
            sort.low[j] = min(sort.low[j], sort.chunks[i].low[j])
            high = max(high, sort.chunks[i].high[j])
        sort.side[j] = high - sort.low[j]
    for bit in range(sort.bits - 1, -1, -1):
        widest = 0
        for j in range(sort.tree.d):
            widest = j if sort.side[j] > sort.side[widest] else widest
        if not 1e-290 < sort.side[widest] < INFINITY:
            return False
        sort.axis_of[bit] = <int>widest
        sort.side[widest] /= 2
    return True


cdef inline bint sort_rows(BoxTree* tree, int64_t start, int64_t count, Crew* crew) noexcept nogil:
    """Order rows by the cells of a new grid, with the help of the crew if there is one."""
    cdef Chunk alone
    cdef Chunk* shares = NULL
    cdef Sort sort
    cdef int64_t cell, i
    cdef int32_t size, end = <int32_t>start
    sort.tree, sort.start, sort.count = tree, start, count
    sort.n_chunks = <int>min(crew.size if crew else 1, <int64_t>MOST_CHUNKS, count >> 13)
    if sort.n_chunks > 1:
        shares = <Chunk*>calloc(sort.n_chunks, sizeof(Chunk))
    sort.chunks = shares if shares else &alone
    sort.n_chunks = sort.n_chunks if shares else 1
    _do(&sort, MEASURE, 0, crew)
    cdef bint parted = not (crew and crew.cancelled) and _choose_grid(&sort)
    if parted:
        _do(&sort, NUMBER, 0, crew)
        for cell in range(1 << sort.bits):
            for i in range(sort.n_chunks):
                size, sort.chunks[i].next[cell] = sort.chunks[i].next[cell], end
                end += size
        _do(&sort, AIM, 0, crew)
        _do(&sort, GATHER, -1, crew)
        for i in range(tree.d):
            _do(&sort, SCATTER, <int>i, crew)
            _do(&sort, GATHER, <int>i, crew)
    free(shares)
    return parted and not (crew and crew.cancelled)
