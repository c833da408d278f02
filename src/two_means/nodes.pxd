# From a node's record to a split, and from the finished split to its children's records.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from common.random cimport scramble
from kernel.split.types cimport MANY_COLUMNS, ONE_DIRECTION, SQUARES, WEIGHT, Rows, part_of
from two_means.measures cimport farthest, measure
from two_means.passes cimport cancels, fill, marked_rows
from two_means.starts cimport power_of_two
from two_means.state cimport Engine, Node, Split, Task, open_split


cdef inline double origin_grid(double mean_square, int64_t d) noexcept nogil:
    return power_of_two(sqrt(mean_square / d) / 4)


cdef inline uint64_t child_seed(uint64_t seed, int64_t side) noexcept nogil:
    return scramble(seed + side + 1)


cdef inline void set_radius(Node* node, double square, bint spherical) noexcept nogil:
    """A far row may be too light for the SSE to show it. The node must still count as divisible."""
    node.radius = 0 if spherical and square <= ONE_DIRECTION else square
    if node.radius > 0 and node.sse == 0:
        node.sse = max(1e-30 * node.radius * node.weight, 1e-300)


cdef inline Rows _rows_of(
    const Engine* engine, const Node* node, int64_t d, int other
) noexcept nogil:
    cdef Rows rows = part_of(&engine.buffers[(node.depth + other) & 1], node.start, node.count)
    rows.d = d
    return rows


cdef inline void _find_radius(Split* s, Node* node, const double* center) noexcept nogil:
    cdef Rows rows = _rows_of(s.engine, node, s.d, 0)
    cdef double* squares = <double*>_rows_of(s.engine, node, s.d, 1).ids
    if s.engine.policy.radii and node.count > 1:
        set_radius(node, squares[farthest(s, &rows, center, squares)], s.engine.policy.spherical)


cdef inline void make_root(
    Engine* engine, const int64_t* ids, Node* root, double* center
) noexcept nogil:
    cdef Split s
    s.worker, s.has_team = 0, True
    cdef bint shared = engine.crew.size > 1
    if open_split(&s, engine, engine.buffers[0], engine.buffers[1], 0, shared) and fill(&s, ids):
        root.count = s.rows.count
        root.sse = measure(&s, &s.rows, s.centers)
        root.weight = s.sums[WEIGHT]
        _find_radius(&s, root, s.centers)
        memcpy(center, s.centers, s.d * sizeof(double))


cdef inline bint open_node(
    Split* s, Engine* engine, const Task* task, int64_t slot, bint shared
) noexcept nogil:
    cdef const Node* node = task.node
    s.task, s.weight, s.sse, s.random = task[0], node.weight, node.sse, node.seed
    return open_split(
        s, engine, _rows_of(engine, node, task.d, 0), _rows_of(engine, node, task.d, 1), slot,
        shared)


cdef inline void set_origin(Split* s) noexcept nogil:
    """Choose the point that the split's sums are taken about.

    For sparse rows it is zero, except in columns whose mean is 256 times the rows' spread or more.
    Sums about zero would cancel there, and nearly every row has an entry there.
    """
    cdef double grid, mean_square = s.sse / s.weight
    cdef double large = 256 * sqrt(mean_square)
    cdef const double* center = s.task.center
    cdef double* origin = s.origin
    cdef int64_t j, shifted = 0
    memcpy(s.center, center, s.d * sizeof(double))
    if s.rows.source.indptr:
        for j in range(s.d):
            origin[j] = center[j] if fabs(center[j]) > large else 0
            shifted += fabs(center[j]) > large
    else:
        grid = max(origin_grid(mean_square, s.d), 1.0 if s.engine.policy.whole else 0.0)
        s.engine.kernels.anchor(s.center, s.d, grid, origin)
        if s.d < MANY_COLUMNS or memcmp(origin, s.zeros, s.d * sizeof(double)):
            shifted = s.d
    s.plane.shifted = shifted
    s.spread = sqrt(mean_square + s.engine.kernels.distance(s.center, origin, s.d))


cdef inline void make_children(Split* s) noexcept nogil:
    """Describe both sides, once the rows have been moved to them."""
    cdef const Task* task = &s.task
    cdef const Node* node = task.node
    cdef Node* child
    cdef Rows rows
    cdef int64_t side, d = task.d, seconds = marked_rows(s)
    cdef bint inexact[2]
    for side in range(2):
        task.children[side] = Node(
            start=node.start + (node.count - seconds) * side,
            count=seconds if side else node.count - seconds,
            depth=node.depth + 1,
            seed=child_seed(node.seed, side),
            weight=s.sums[WEIGHT + side],
            sse=s.side_sse[side],
            radius=0,
            offset=0)
        inexact[side] = s.engine.policy.balanced or cancels(
            s.side_sse[side], s.sums[SQUARES + side])
    for side in range(2):
        child = &task.children[side]
        if inexact[side] and child.count:
            rows = _rows_of(s.engine, child, d, 0)
            child.sse = measure(s, &rows, s.centers + side * s.span)
            child.weight = s.sums[WEIGHT]
        _find_radius(s, child, s.centers + side * s.span)
        memcpy(task.centers + side * d, s.centers + side * s.span, d * sizeof(double))
        memcpy(task.pivots + side * d, s.pivots + side * s.span, d * sizeof(double))
