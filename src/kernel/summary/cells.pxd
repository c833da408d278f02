# Growing a tree in each cell, always at the leaf of highest priority.

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport calloc, free, malloc, qsort
from libc.string cimport memset

from common.lanes cimport narrow
from common.matrix cimport aligned, carve, padded
from common.read_rows cimport Tile, load_tile
from common.simd cimport FLOAT_WIDTH, store_float
from common.team cimport Crew, interrupted, run
from kernel.summary.float_rows cimport float_dot
from kernel.summary.split cimport Cell, Leaf, find_mean, measure, split
from kernel.summary.types cimport Cells


cdef struct Ranked:
    double priority
    Leaf* leaf

cdef struct Grower:  # A worker's memory.
    Cell cell
    Leaf* leaves
    Ranked* heap
    float* means
    double* tile
    char* memory
    int64_t room
    char[128] _apart

cdef struct CellJob:
    Cells* cells
    Crew* crew
    Grower* growers


cdef inline int64_t _lay_out(Grower* g, int64_t rows, int64_t leaves, char* base) noexcept nogil:
    cdef int64_t used = 0, size = g.cell.size
    g.tile = <double*>carve(base, &used, 8 * 8 * size)
    g.cell.axis = <float*>carve(base, &used, 4 * size)
    g.cell.total = <float*>carve(base, &used, 4 * size)
    g.cell.values = <float*>carve(base, &used, 4 * rows * size)
    g.cell.weights = <float*>carve(base, &used, 4 * rows)
    g.cell.norms = <float*>carve(base, &used, 4 * rows)
    g.cell.order = <int32_t*>carve(base, &used, 4 * (rows + 4))
    g.cell.spare = <int32_t*>carve(base, &used, 4 * rows)
    g.cell.sides = <uint8_t*>carve(base, &used, rows)
    g.leaves = <Leaf*>carve(base, &used, leaves * sizeof(Leaf))
    g.heap = <Ranked*>carve(base, &used, leaves * sizeof(Ranked))
    g.means = <float*>carve(base, &used, 4 * leaves * size)
    return used


cdef inline bint _copy_rows(const Cells* cells, int64_t c, Grower* g) noexcept nogil:
    """Fill the cell and its first leaf. False if a row is beyond the range of floats."""
    cdef Cell* cell = &g.cell
    cdef int64_t first = cells.row_starts[c], n = cells.row_starts[c + 1] - first
    cdef int64_t i, j, count, size = cell.size, start = 0
    cdef int64_t step = 2 if cells.source.column_stride <= 8 else 8
    cdef float* row
    memset(g.tile, 0, 8 * 8 * size)
    memset(cell.order + n, 0, 4 * 4)
    while start < n:
        count = min(step, n - start)
        load_tile(cells.source, Tile(
            cells.rows + first + start, count, n - start - count,
            cells.origins + c * cells.source.d, g.tile, size, 1))
        for i in range(start, start + count):
            row, j = cell.values + i * size, 0
            while j < size:
                store_float(row + j, narrow(g.tile + (i - start) * size + j, cells.scale))
                j += FLOAT_WIDTH
            cell.order[i], cell.norms[i] = <int32_t>i, float_dot(row, row, size)
            if not cell.norms[i] < 1e12:
                return False
            cell.weights[i] = <float>cells.weights[first + i] if cells.weights else 1
        start += count
    g.leaves[0] = Leaf(start=0, count=n, weight=0, sse=0, squares=0, mean=g.means)
    find_mean(cell, g.leaves)
    return True


cdef inline void _push(const Cells* cells, Grower* g, int64_t* length, Leaf* leaf) noexcept nogil:
    if leaf.count < 2:
        leaf.sse = 0
        return
    measure(&g.cell, leaf)
    cdef Ranked item = Ranked(leaf.weight if cells.by_weight else leaf.sse, leaf)
    cdef int64_t at = length[0]
    while at and g.heap[(at - 1) // 2].priority < item.priority:
        g.heap[at], at = g.heap[(at - 1) // 2], (at - 1) // 2
    g.heap[at] = item
    length[0] += 1


cdef inline Leaf* _pop(Ranked* heap, int64_t* length) noexcept nogil:
    cdef Leaf* top = heap[0].leaf
    cdef int64_t at = 0, child = 1
    length[0] -= 1
    while child < length[0]:
        child += child + 1 < length[0] and heap[child + 1].priority > heap[child].priority
        if heap[child].priority <= heap[length[0]].priority:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = heap[length[0]]
    return top


cdef inline int _by_start(const void* a, const void* b) noexcept nogil:
    return 1 if (<const Leaf*>a).start > (<const Leaf*>b).start else -1


cdef inline void _report(
    Cells* cells, int64_t c, Grower* g, int64_t count, double gained
) noexcept nogil:
    cdef const int64_t* rows = cells.rows + cells.row_starts[c]
    cdef int64_t number, i, label, d = cells.source.d
    cdef const Leaf* leaf
    cdef double by = 1 / cells.scale
    qsort(g.leaves, count, sizeof(Leaf), _by_start)
    for number in range(count):
        leaf, label = &g.leaves[number], cells.leaf_starts[c] + number
        cells.leaf_weights[label] = leaf.weight
        cells.leaf_sse[label], cells.leaf_gains[label] = leaf.sse, gained * leaf.sse
        for i in range(d):
            cells.means[label * d + i] = cells.origins[c * d + i] + leaf.mean[i] * by
        for i in range(leaf.start, leaf.start + leaf.count):
            cells.labels[rows[g.cell.order[i]]] = <int32_t>label


cdef inline void _grow_cell(void* context, int64_t item, int worker) noexcept nogil:
    cdef CellJob* job = <CellJob*>context
    cdef Cells* cells = job.cells
    cdef Grower* g = &job.growers[worker]
    cdef int64_t c = cells.order[item], rows = cells.row_starts[c + 1] - cells.row_starts[c]
    cdef int64_t wanted = cells.leaf_starts[c + 1] - cells.leaf_starts[c], count = 1, waiting = 0
    cdef Leaf* leaf
    cdef double before, gained = 0.5  # The share of their leaves' SSE that the last splits gained.
    if rows == 0:
        return
    g.cell.size = padded(cells.source.d, 16)
    cdef int64_t room = _lay_out(g, rows, wanted, NULL)
    if room > g.room:
        free(g.memory)
        g.memory = <char*>malloc(room + 64)
        g.room = room if g.memory else 0
    if not g.memory:
        cells.out_of_memory = True
        return
    _lay_out(g, rows, wanted, <char*>aligned(g.memory))
    if not _copy_rows(cells, c, g):
        cells.out_of_range = True
        return
    _push(cells, g, &waiting, g.leaves)
    while waiting and count < wanted:
        leaf = _pop(g.heap, &waiting)
        if interrupted(job.crew, worker, leaf.count * g.cell.size):
            return
        g.leaves[count].mean, before = g.means + count * g.cell.size, leaf.sse
        if split(&g.cell, leaf, &g.leaves[count]):
            if leaf.sse < 1e-10 * leaf.squares:  # Floats have blurred its rows.
                cells.out_of_range = True
            _push(cells, g, &waiting, leaf)
            _push(cells, g, &waiting, &g.leaves[count])
            if before > 0:
                gained += (1 - (leaf.sse + g.leaves[count].sse) / before - gained) / min(count, 4)
            count += 1
    _report(cells, c, g, count, gained)


cdef inline void bisect_cells(Cells* cells, Crew* crew) noexcept nogil:
    cdef CellJob job = CellJob(cells, crew, <Grower*>calloc(crew.size, sizeof(Grower)))
    cdef int i
    if not job.growers:
        cells.out_of_memory = True
        return
    run(crew, _grow_cell, &job, cells.count)
    for i in range(crew.size):
        free(job.growers[i].memory)
    free(job.growers)
