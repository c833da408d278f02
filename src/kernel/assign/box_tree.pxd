# Sorting narrow rows into nested boxes.
#
# Rows in the order of box_sort.pxd are halved by finding where a bit of the cell's number changes,
# and only a range within one cell needs a finer grid. Nothing here depends on the number of
# threads.

from libc.stdint cimport int32_t, int64_t, uint16_t
from libc.stdlib cimport calloc, free

from common.matrix cimport Source
from common.platform cimport atomic_set
from common.read_rows cimport Tile, load_tile
from common.team cimport Crew, run
from kernel.assign.box_sort cimport GRID_BITS, extent, sort_rows
from kernel.assign.types cimport BOX_DEPTH, Box, BoxTree, Span


cdef enum:
    LEAF_ROWS = 128  # Up to twice this, or more if they cannot be parted.
    COPY_ROWS = 1024
    MOST_SPANS = 512

cdef struct Copy:
    BoxTree* tree
    const Source* source


cdef inline int64_t _halve(BoxTree* tree, int64_t start, int64_t stop, Crew* crew) noexcept nogil:
    """Where the second half of some rows starts, or 0 if they cannot be parted."""
    cdef const uint16_t* cells = tree.cells
    cdef int64_t middle, last = stop - 1
    cdef int bit = 1 << GRID_BITS
    if cells[start] == cells[last] and not sort_rows(tree, start, stop - start, crew):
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
    BoxTree* tree, int32_t* starts, int32_t* stops, bint* whole, int most, int64_t small,
    Crew* crew,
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
        middle = _halve(tree, starts[largest], stops[largest], crew)
        whole[largest] = middle == 0
        if middle:
            starts[count], stops[count], whole[count] = <int32_t>middle, stops[largest], False
            stops[largest] = <int32_t>middle
            count += 1
    return count


cdef inline void _outline(const BoxTree* tree, Box* box) noexcept nogil:
    """Set the corners, once those of the inner boxes are set."""
    cdef const Box* inner
    cdef double unused
    cdef int64_t i, j
    for i in range(box.count):
        inner = box.inner[i]
        for j in range(tree.d):
            if inner:
                extent(inner.low[j], inner.count, &box.low[j][i], &unused)
                extent(inner.high[j], inner.count, &unused, &box.high[j][i])
            else:
                extent(
                    tree.columns + j * tree.pitch + box.start[i], box.stop[i] - box.start[i],
                    &box.low[j][i], &box.high[j][i],
                )


cdef inline void _grow(void* context, int64_t item, int worker) noexcept nogil:
    """Make the boxes of one span, depth first."""
    cdef BoxTree* tree = <BoxTree*>context
    cdef Box* path[BOX_DEPTH]
    cdef int lanes[BOX_DEPTH]
    cdef bint whole[BOX_DEPTH][8]
    cdef Box** place = &tree.roots[item]
    cdef Box* box
    cdef int32_t start = <int32_t>tree.task.spans[item].start
    cdef int32_t stop = <int32_t>tree.task.spans[item].stop
    cdef int depth = -1, i
    while place or depth >= 0:
        if place:
            box = place[0] = <Box*>calloc(1, sizeof(Box))
            if not box:
                atomic_set(&tree.out_of_memory, 1)
                return
            depth += 1
            box.start[0], box.stop[0], path[depth], lanes[depth], place = start, stop, box, 0, NULL
            box.count = _carve(tree, box.start, box.stop, whole[depth], 8, LEAF_ROWS, NULL)
        box, i = path[depth], lanes[depth]
        lanes[depth] += 1
        if i == box.count:
            _outline(tree, box)
            depth -= 1
        elif box.stop[i] - box.start[i] > 2 * LEAF_ROWS:
            if not whole[depth][i] and depth + 1 < BOX_DEPTH:
                place, start, stop = &box.inner[i], box.start[i], box.stop[i]


cdef inline void _copy_rows(void* context, int64_t item, int worker) noexcept nogil:
    cdef BoxTree* tree = (<Copy*>context).tree
    cdef int64_t i, j, start = item * COPY_ROWS, count = min(<int64_t>COPY_ROWS, tree.n - start)
    cdef int64_t ids[COPY_ROWS]
    cdef double zeros[8]
    cdef const double* x
    cdef int wild = 0
    for i in range(count):
        ids[i] = start + i
        tree.ids[start + i], tree.cells[start + i] = <int32_t>(start + i), 0
    for j in range(8):
        zeros[j] = 0
    load_tile(
        (<Copy*>context).source,
        Tile(&ids[0], count, 0, &zeros[0], tree.columns + start, 1, tree.pitch),
    )
    for j in range(tree.d):
        x = tree.columns + j * tree.pitch + start
        for i in range(count):
            wild |= x[i] - x[i] != 0
    if wild:
        atomic_set(&tree.task.failed, 1)


cdef inline bint build_boxes(BoxTree* tree, const Source* source, Crew* crew) noexcept nogil:
    """Copy and sort the rows, and make the spans and boxes, unless a value is not finite."""
    cdef Copy copy = Copy(tree, source)
    cdef int32_t starts[MOST_SPANS]
    cdef int32_t stops[MOST_SPANS]
    cdef bint whole[MOST_SPANS]
    cdef int64_t i, count
    run(crew, _copy_rows, &copy, (tree.n + COPY_ROWS - 1) // COPY_ROWS)
    if tree.task.failed or crew.cancelled:
        return True
    starts[0], stops[0] = 0, <int32_t>tree.n
    count = _carve(tree, starts, stops, whole, MOST_SPANS, max(4096, tree.n // 48), crew)
    tree.roots = <Box**>calloc(count, sizeof(Box*) + sizeof(Span))
    if not tree.roots:
        return False
    tree.task.spans, tree.task.n_spans = <Span*>(tree.roots + count), count
    for i in range(count):
        tree.task.spans[i] = Span(starts[i], stops[i], 0)
    run(crew, _grow, tree, count)
    return not tree.out_of_memory


cdef inline void free_boxes(BoxTree* tree) noexcept nogil:
    """Free what `build_boxes` took, however far it got."""
    cdef Box* waiting[8 * BOX_DEPTH + 1]
    cdef Box* box
    cdef int64_t item, i, count
    if tree.roots:
        for item in range(tree.task.n_spans):
            waiting[0], count = tree.roots[item], 1
            while count:
                count -= 1
                box = waiting[count]
                if box:
                    for i in range(box.count):
                        waiting[count] = box.inner[i]
                        count += 1
                free(box)
    free(tree.roots)
    tree.roots = NULL
