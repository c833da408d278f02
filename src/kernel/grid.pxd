# Sorting narrow rows into nested boxes.
#
# A range of rows is sorted by the cells of a grid over its own bounding box, in an order where each
# bit of a cell's number halves the widest side. So a range is halved by finding where a bit
# changes, and only a range within one cell needs a finer grid. Nothing here depends on the threads.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint16_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from engine.team cimport Crew, run
from kernel.lanes cimport choose
from kernel.nearest_types cimport BOX_COLUMNS, BOX_DEPTH, Box, Forest, Span
from kernel.platform cimport atomic_set
from kernel.simd cimport WIDTH, above, load, splat, store, vd
from kernel.source cimport Source
from kernel.tiles cimport Tile, load_tile


cdef enum:
    LEAF_ROWS = 64
    GRID_BITS = 10
    COPY_ROWS = 1024
    MOST_SPANS = 512

cdef struct Copy:
    Forest* forest
    const Source* source


cdef inline void _extent(const double* x, int64_t count, double* low, double* high) noexcept nogil:
    cdef double lows[8]
    cdef double highs[8]
    cdef vd least = splat(x[0]), most = least, value
    cdef int64_t i = 0
    while i < count and count >= WIDTH:
        value = load(x + min(i, count - WIDTH))
        least = choose(above(least, value), value, least)
        most = choose(above(value, most), value, most)
        i += WIDTH
    store(&lows[0], least)
    store(&highs[0], most)
    for i in range(WIDTH):
        lows[0] = min(lows[0], lows[i] if count >= WIDTH else x[min(i, count - 1)])
        highs[0] = max(highs[0], highs[i] if count >= WIDTH else x[min(i, count - 1)])
    low[0], high[0] = lows[0], highs[0]


cdef inline bint _number_cells(Forest* forest, int64_t start, int64_t count, int bits) noexcept nogil:
    """Give the rows their cells in a grid of 2^bits. False if they are too close to part."""
    cdef double low[BOX_COLUMNS]
    cdef double side[BOX_COLUMNS]
    cdef int axis_of[GRID_BITS]
    cdef uint16_t spread[1 << GRID_BITS]
    cdef uint16_t* cells = forest.cells + start
    cdef int32_t* steps = forest.targets + start
    cdef const double* x
    cdef double factor, least
    cdef int64_t i, j, widest
    cdef int bit, size
    for j in range(forest.d):
        _extent(forest.columns + j * forest.pitch + start, count, &low[j], &side[j])
        side[j] -= low[j]
    for bit in range(bits - 1, -1, -1):
        widest = 0
        for j in range(forest.d):
            widest = j if side[j] > side[widest] else widest
        if not 1e-290 < side[widest] < INFINITY:
            return False
        axis_of[bit] = <int>widest
        side[widest] /= 2
    for i in range(count):
        cells[i] = 0
    for j in range(forest.d):
        spread[0], size = 0, 1
        for bit in range(bits):
            if axis_of[bit] == j:
                for i in range(size):
                    spread[size + i] = spread[i] | (1 << bit)
                size *= 2
        if size > 1:
            x, factor, least = forest.columns + j * forest.pitch + start, 1 / side[j], low[j]
            for i in range(count):
                steps[i] = min(<int32_t>((x[i] - least) * factor), size - 1)
            for i in range(count):
                cells[i] |= spread[steps[i]]
    return True


cdef inline bint _sort(Forest* forest, int64_t start, int64_t count) noexcept nogil:
    """Order rows by the cells of a new grid."""
    cdef int32_t ends[(1 << GRID_BITS) + 1]
    cdef uint16_t* cells = forest.cells + start
    cdef int32_t* targets = forest.targets + start
    cdef int32_t* ids = forest.ids + start
    cdef double* spare = forest.spare + start
    cdef double* x
    cdef int64_t i, j
    cdef int bits = 2, cell
    while bits < GRID_BITS and count >> bits > LEAF_ROWS // 8:
        bits += 1
    if not _number_cells(forest, start, count, bits):
        return False
    for cell in range((1 << bits) + 1):
        ends[cell] = 0
    for i in range(count):
        ends[cells[i] + 1] += 1
    for cell in range(1 << bits):
        ends[cell + 1] += ends[cell]
    for i in range(count):
        targets[i] = ends[cells[i]]
        ends[cells[i]] += 1
        (<int32_t*>spare)[targets[i]] = ids[i]
    memcpy(ids, spare, 4 * count)
    for j in range(forest.d):
        x = forest.columns + j * forest.pitch + start
        for i in range(count):
            spare[targets[i]] = x[i]
        memcpy(x, spare, 8 * count)
    for cell in range(1 << bits):
        for i in range(ends[cell - 1] if cell else 0, ends[cell]):
            cells[i] = <uint16_t>cell
    return True


cdef inline int64_t _halve(Forest* forest, int64_t start, int64_t stop) noexcept nogil:
    """Where the second half of some rows starts, or 0 if they cannot be parted."""
    cdef const uint16_t* cells = forest.cells
    cdef int64_t middle, last = stop - 1
    cdef int bit = 1 << GRID_BITS
    if cells[start] == cells[last] and not _sort(forest, start, stop - start):
        return 0
    while bit and not (cells[start] ^ cells[last]) & bit:
        bit >>= 1
    while last - start > 1:
        middle = (start + last) // 2
        if cells[middle] & bit:
            last = middle
        else:
            start = middle
    return last


cdef inline int _carve(
    Forest* forest, int32_t* starts, int32_t* stops, bint* whole, int most, int64_t small
) noexcept nogil:
    """Halve the largest piece, from one, until all are small or there are `most`: the count."""
    cdef int count = 1, i, largest
    cdef int64_t size, middle
    whole[0] = False
    while count < most:
        largest, size = -1, small
        for i in range(count):
            if not whole[i] and stops[i] - starts[i] > size:
                largest, size = i, stops[i] - starts[i]
        if largest < 0:
            break
        middle = _halve(forest, starts[largest], stops[largest])
        whole[largest] = middle == 0
        if middle:
            starts[count], stops[count], whole[count] = <int32_t>middle, stops[largest], False
            stops[largest] = <int32_t>middle
            count += 1
    return count


cdef inline void _outline(const Forest* forest, Box* box) noexcept nogil:
    """Set the corners, once those of the inner boxes are set."""
    cdef const Box* inner
    cdef double unused
    cdef int64_t i, j
    for i in range(box.count):
        inner = box.inner[i]
        for j in range(forest.d):
            if inner:
                _extent(inner.low[j], inner.count, &box.low[j][i], &unused)
                _extent(inner.high[j], inner.count, &unused, &box.high[j][i])
            else:
                _extent(
                    forest.columns + j * forest.pitch + box.start[i], box.stop[i] - box.start[i],
                    &box.low[j][i], &box.high[j][i],
                )


cdef inline void _grow(void* context, int64_t item, int worker) noexcept nogil:
    """Make the boxes of one span, depth first."""
    cdef Forest* forest = <Forest*>context
    cdef Box* path[BOX_DEPTH]
    cdef int lanes[BOX_DEPTH]
    cdef bint whole[BOX_DEPTH][8]
    cdef Box** place = &forest.roots[item]
    cdef Box* box
    cdef int32_t start = <int32_t>forest.task.spans[item].start
    cdef int32_t stop = <int32_t>forest.task.spans[item].stop
    cdef int depth = -1, i
    while place or depth >= 0:
        if place:
            box = place[0] = <Box*>calloc(1, sizeof(Box))
            if not box:
                atomic_set(&forest.out_of_memory, 1)
                return
            depth += 1
            box.start[0], box.stop[0], path[depth], lanes[depth], place = start, stop, box, 0, NULL
            box.count = _carve(forest, box.start, box.stop, whole[depth], 8, LEAF_ROWS)
        box, i = path[depth], lanes[depth]
        lanes[depth] += 1
        if i == box.count:
            _outline(forest, box)
            depth -= 1
        elif box.stop[i] - box.start[i] > 2 * LEAF_ROWS:
            if not whole[depth][i] and depth + 1 < BOX_DEPTH:
                place, start, stop = &box.inner[i], box.start[i], box.stop[i]


cdef inline void _copy_rows(void* context, int64_t item, int worker) noexcept nogil:
    cdef Forest* forest = (<Copy*>context).forest
    cdef int64_t i, j, start = item * COPY_ROWS, count = min(<int64_t>COPY_ROWS, forest.n - start)
    cdef int64_t ids[COPY_ROWS]
    cdef double zeros[8]
    cdef const double* x
    cdef int wild = 0
    for i in range(count):
        ids[i] = start + i
        forest.ids[start + i], forest.cells[start + i] = <int32_t>(start + i), 0
    for j in range(8):
        zeros[j] = 0
    load_tile(
        (<Copy*>context).source,
        Tile(&ids[0], count, 0, &zeros[0], forest.columns + start, 1, forest.pitch),
    )
    for j in range(forest.d):
        x = forest.columns + j * forest.pitch + start
        for i in range(count):
            wild |= x[i] - x[i] != 0
    if wild:
        atomic_set(&forest.task.failed, 1)


cdef inline bint plant(Forest* forest, const Source* source, Crew* crew) noexcept nogil:
    """Copy and sort the rows, and make the spans and boxes, unless a value is not finite."""
    cdef Copy copy = Copy(forest, source)
    cdef int32_t starts[MOST_SPANS]
    cdef int32_t stops[MOST_SPANS]
    cdef bint whole[MOST_SPANS]
    cdef int64_t i, count
    run(crew, _copy_rows, &copy, (forest.n + COPY_ROWS - 1) // COPY_ROWS)
    if forest.task.failed or crew.cancelled:
        return True
    starts[0], stops[0] = 0, <int32_t>forest.n
    count = _carve(forest, starts, stops, whole, MOST_SPANS, max(4096, forest.n // 48))
    forest.roots = <Box**>calloc(count, sizeof(Box*) + sizeof(Span))
    if not forest.roots:
        return False
    forest.task.spans, forest.task.n_spans = <Span*>(forest.roots + count), count
    for i in range(count):
        forest.task.spans[i] = Span(starts[i], stops[i], 0)
    run(crew, _grow, forest, count)
    return not forest.out_of_memory


cdef inline void fell(Forest* forest) noexcept nogil:
    """Free what `plant` took, however far it got."""
    cdef Box* waiting[8 * BOX_DEPTH + 1]
    cdef Box* box
    cdef int64_t item, i, count
    for item in range(forest.task.n_spans if forest.roots else 0):
        waiting[0], count = forest.roots[item], 1
        while count:
            count -= 1
            box = waiting[count]
            for i in range(box.count if box else 0):
                waiting[count] = box.inner[i]
                count += 1
            free(box)
    free(forest.roots)
    forest.roots = NULL
