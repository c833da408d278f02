# From a node's record to a split, and from the finished split to its children's records.

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from common.random cimport scramble
from kernel.split.types cimport ONE_DIRECTION, SQUARES, WEIGHT, Rows, part_of
from two_means.passes cimport cancelled, cancels, farthest, fill, measure, move
from two_means.starts cimport power_of_two
from two_means.state cimport Engine, Node, Split, open_split


cdef struct Task:
    Node* node
    Node* children
    int64_t d
    const double* center
    const double* starts  # Two pivots for each trial, if they are given.
    double share  # Of a balanced cut.
    double* centers  # Out: the children's.
    double* pivots  # Out.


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
    if open_split(&s, engine, engine.buffers[0], engine.buffers[1], 0, True) and fill(&s, ids):
        root.count = s.rows.count
        root.sse = measure(&s, &s.rows, s.centers)
        root.weight = s.sums[WEIGHT]
        _find_radius(&s, root, s.centers)
        memcpy(center, s.centers, s.d * sizeof(double))


cdef inline bint open_node(
    Split* s, Engine* engine, const Task* task, int worker, bint shared
) noexcept nogil:
    cdef const Node* node = task.node
    cdef int64_t d = task.d
    cdef double grid, mean_square = node.sse / node.weight
    if not open_split(
        s, engine, _rows_of(engine, node, d, 0), _rows_of(engine, node, d, 1), worker, shared
    ):
        return False
    s.weight, s.sse, s.random = node.weight, node.sse, node.seed
    memcpy(s.center, task.center, d * sizeof(double))
    if not s.rows.source.indptr:
        grid = max(origin_grid(mean_square, d), 1.0 if engine.policy.whole else 0.0)
        engine.kernels.anchor(s.center, d, grid, s.origin)
    s.spread = sqrt(mean_square + engine.kernels.distance(s.center, s.origin, d))
    return True


cdef inline void make_children(Split* s, const Task* task) noexcept nogil:
    """Move the rows to their sides, and describe both."""
    cdef const Node* node = task.node
    cdef Node* child
    cdef Rows rows
    cdef int64_t side, d = task.d, seconds = 0 if cancelled(s) else move(s, s.second, True)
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
