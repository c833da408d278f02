# Dense rows down a tree. Several rows go down side by side, so that their loads overlap.

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from common.matrix cimport Source
from common.read_rows cimport Tile, load_tile
from common.simd cimport LANES, WIDTH, dot, fold_eight, load, splat, store, vd
from kernel.split.small_tree cimport descend_in_lanes, follow
from kernel.split.types cimport FEW_COLUMNS, FEW_SPLITS, NARROW_TILE, TILE, FlatTree, span_of


cdef inline void _descend_narrow(
    const FlatTree* tree, const double* tile, int64_t count, int64_t d, int32_t* labels
) noexcept nogil:
    cdef int descending[NARROW_TILE]
    cdef int64_t i, row, left
    for i in range(count):
        descending[i], labels[i] = i, 0
    while count:
        for i in range(count):
            row = descending[i]
            labels[row] = follow(tree, labels[row], tile + row * d, d)
        left = 0
        for i in range(count):  # In the loop above, these stores would hold up the next row.
            row = descending[i]
            descending[left] = row
            left += labels[row] >= 0
        count = left


cdef inline void _margins(
    const FlatTree* tree, const double* tile, int64_t span, const int* descending, int64_t count,
    const int32_t* labels, double* margins,
) noexcept nogil:
    """The product of up to TILE rows, each with the normal of the split that it has reached.

    Without labels, it is that of each row with itself.
    """
    cdef double lanes[TILE * LANES]
    cdef const double* planes[TILE]
    cdef const double* rows[TILE]
    cdef vd totals[TILE]
    cdef int64_t j
    cdef int i, part, row
    for i in range(TILE):
        row = descending[i if i < count else 0]
        rows[i] = planes[i] = tile + row * span
        if labels:
            planes[i] = tree.planes + (span + 8) * labels[row]
    for part in range(LANES // WIDTH):
        for i in range(TILE):
            totals[i] = splat(0)
        for j in range(part * WIDTH, span, 8):
            for i in range(TILE):
                totals[i] = totals[i] + load(rows[i] + j) * load(planes[i] + j)
        for i in range(TILE):
            store(&lanes[i * LANES + part * WIDTH], totals[i])
    fold_eight(lanes, margins)


cdef inline void _descend_wide(
    const Source* source, const FlatTree* tree, const int64_t* ids, int64_t count, double* tile,
    double* squares, double* exact, int32_t* labels,
) noexcept nogil:
    cdef int descending[NARROW_TILE]
    cdef double margins[NARROW_TILE]
    cdef int64_t i, row, left, span = span_of(source.d)
    cdef const double* bounds
    cdef double margin
    for i in range(count):
        descending[i], labels[i] = i, 0
    for i in range(0, count, 8):
        _margins(tree, tile, span, &descending[i], count - i, NULL, squares + i)
    while count:
        for i in range(0, count, 8):
            _margins(tree, tile, span, &descending[i], count - i, labels, &margins[i])
        left = 0
        for i in range(count):
            row = descending[i]
            bounds = tree.planes + (span + 8) * labels[row] + span
            margin = margins[i] - bounds[0]
            if fabs(margin) > bounds[1] * squares[row] + bounds[2]:
                labels[row] = tree.next[2 * labels[row] + (margin > 0)]
            else:
                load_tile(source, Tile(ids + row, 1, 0, NULL, exact, 0, 1))
                labels[row] = follow(tree, labels[row], exact, source.d)
            descending[left] = row
            left += labels[row] >= 0
        count = left


cdef inline bint descend(
    const Source* source, const FlatTree* tree, int64_t start, int64_t count, int32_t* labels,
    double* work,
) noexcept nogil:
    """Label `count` rows from `start` on. False means that a distance is not finite."""
    cdef int64_t ids[2 * NARROW_TILE]
    cdef double squares[NARROW_TILE]
    cdef int64_t i, n, d = source.d, span = span_of(source.d), end = start + count
    cdef double total = 0
    cdef int64_t most = max(<int64_t>TILE, 2048 // span & ~7) if d >= LANES else NARROW_TILE
    if tree.splits <= min(<int64_t>FEW_SPLITS, 16 * WIDTH) and d <= FEW_COLUMNS:
        return descend_in_lanes(source, tree, start, count, labels, work)
    if d >= LANES:
        memset(work, 0, most * span * sizeof(double))
    while start < end:
        n = min(end - start, most)
        for i in range(n):
            ids[i] = start + i
        if d >= LANES:
            for i in range(n, 2 * n):  # The rows to prefetch.
                ids[i] = start + i
            load_tile(source, Tile(&ids[0], n, end - start - n, tree.origin, work, span, 1))
            _descend_wide(source, tree, ids, n, work, squares, work + most * span, labels)
            for i in range(n):
                total += squares[i]
        else:
            load_tile(source, Tile(&ids[0], n, 0, NULL, work, d, 1))
            total += dot(work, work, n * d)
            if d == 2:
                _descend_narrow(tree, work, n, 2, labels)
            elif d == 3:
                _descend_narrow(tree, work, n, 3, labels)
            else:
                _descend_narrow(tree, work, n, d, labels)
        for i in range(n):
            labels[i] = ~labels[i]
        labels += n
        start += n
    return total < 1e307
