# Rows of few columns down a small tree. With a row in each lane, a vector takes every split in
# turn, and each row heeds those on its own path. That is less work than following rows one by one.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from common.distance cimport goes_second
from common.lanes cimport choose
from common.matrix cimport Source
from common.read_rows cimport Tile, load_tile
from common.simd cimport WIDTH, above, load, splat, store, vd
from kernel.split.types cimport FEW_SPLITS, FlatTree, span_of


cdef enum:
    LANE_ROWS = 64
    # A row's place is the next split on its path, or LEAF plus its label, or NEAR once it has come
    # too near a plane.
    NEAR = FEW_SPLITS
    LEAF = FEW_SPLITS + 1

cdef struct Tests:
    double onward[2 * FEW_SPLITS]  # The places that the sides lead to.
    double slope, floor  # The most of any plane.


cdef inline int64_t follow(
    const FlatTree* tree, int64_t split, const double* row, int64_t d
) noexcept nogil:
    cdef const double* first = tree.pivots + 2 * split * d
    return tree.next[2 * split + goes_second(row, first, first + d, tree.offsets[split], d)]


cdef inline void _take_tests(
    const FlatTree* tree, const Tests* tests, const double* columns, int64_t d, double* squares,
    double* places,
) noexcept nogil:
    """For four vectors of rows."""
    cdef int64_t j, split, span = span_of(d)
    cdef const double* plane
    cdef vd place[4]
    cdef vd bound[4]
    cdef vd margin[4]
    cdef vd value
    cdef int v
    for v in range(4):
        place[v] = bound[v] = splat(0)
    for j in range(d):
        for v in range(4):
            value = load(columns + j * LANE_ROWS + v * WIDTH)
            bound[v] = bound[v] + value * value
    for v in range(4):
        store(squares + v * WIDTH, bound[v])
        bound[v] = bound[v] * splat(tests.slope) + splat(tests.floor)
    for split in range(tree.splits):
        plane = tree.planes + (span + 8) * split
        for v in range(4):
            margin[v] = splat(-plane[span])
        for j in range(d):
            for v in range(4):
                margin[v] = margin[v] + load(columns + j * LANE_ROWS + v * WIDTH) * splat(plane[j])
        for v in range(4):
            value = choose(above(-bound[v], margin[v]), splat(tests.onward[2 * split]), splat(NEAR))
            value = choose(above(margin[v], bound[v]), splat(tests.onward[2 * split + 1]), value)
            place[v] = choose(above(splat(split + 1), place[v]), value, place[v])
    for v in range(4):
        store(places + v * WIDTH, place[v])


cdef inline bint descend_in_lanes(
    const Source* source, const FlatTree* tree, int64_t start, int64_t count, int32_t* labels,
    double* work,
) noexcept nogil:
    """As `descent.descend`, for up to FEW_SPLITS and FEW_COLUMNS."""
    cdef int64_t ids[LANE_ROWS]
    cdef double squares[LANE_ROWS]
    cdef double places[LANE_ROWS]
    cdef int64_t i, n, split, d = source.d, span = span_of(d), end = start + count
    cdef const double* bounds
    cdef int finite = 1, clear
    cdef Tests tests
    tests.slope = tests.floor = 0
    for i in range(2 * tree.splits):
        tests.onward[i] = tree.next[i] if tree.next[i] >= 0 else LEAF + ~tree.next[i]
        bounds = tree.planes + (span + 8) * (i >> 1) + span
        tests.slope = max(tests.slope, bounds[1])
        tests.floor = max(tests.floor, bounds[2]) if bounds[2] < INFINITY else INFINITY
    memset(work, 0, LANE_ROWS * d * sizeof(double))
    while start < end:
        n, clear = min(end - start, <int64_t>LANE_ROWS), 1
        for i in range(n):
            ids[i] = start + i
        load_tile(source, Tile(&ids[0], n, 0, tree.origin, work, 1, LANE_ROWS))
        i = 0
        while i < n:
            _take_tests(tree, &tests, work + i, d, &squares[i], &places[i])
            i += 4 * WIDTH
        for i in range(n):
            labels[i] = <int32_t>(places[i] - LEAF)
            finite &= squares[i] < 1e304
            clear &= labels[i] >= 0
        if not clear:
            for i in range(n):
                if labels[i] < 0:
                    load_tile(source, Tile(&ids[i], 1, 0, NULL, work, 0, 1))
                    split = 0
                    while split >= 0:
                        split = follow(tree, split, work, d)
                    labels[i] = <int32_t>~split
        labels += n
        start += n
    return finite
