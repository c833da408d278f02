"""The columns that the nodes of sparse rows use, and those nodes' vectors.

A batch of nodes has its columns in one array, `used`: node i has used[edges[i]:edges[i + 1]], in
ascending order. Dense vectors of the batch are laid out in the same way.
"""

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memset

from bisectkm._base.native cimport Matrix, Team
from common.matrix cimport Source
from common.team cimport Job, run
from two_means.state cimport Node

import numpy as np

cdef enum:
    ENTRIES_PER_ITEM = 32768


cdef int run_on(Team team, Job job, void* context, int64_t count) except -1:
    with nogil:
        run(&team.crew, job, context, count)
    return team.check()


cdef struct Piece:  # Some rows of one node.
    int64_t node
    const int64_t* ids
    int64_t count
    bint is_whole_node

cdef struct Renumbering:
    const Source* source
    int32_t* numbers  # For each entry, the number of its column in its node.
    const Piece* pieces
    const int64_t* old_edges
    int32_t* slots  # For each old number: at first 0, or 1 + the column; at last the new number.
    int64_t* edges
    int32_t* used


cdef void mark_piece(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Renumbering* r = <const Renumbering*>context
    cdef Piece piece = r.pieces[item]
    cdef const int64_t* indptr = r.source.indptr
    cdef const int32_t* columns = r.source.columns
    cdef const int32_t* numbers = r.numbers
    cdef int32_t* slots = r.slots + r.old_edges[piece.node]
    cdef int64_t i, entry
    for i in range(piece.count):
        for entry in range(indptr[piece.ids[i]], indptr[piece.ids[i] + 1]):
            # Threads that share a node store the same values, and test first to spare the cache.
            if piece.is_whole_node or not slots[numbers[entry]]:
                slots[numbers[entry]] = columns[entry] + 1


cdef void count_columns(void* context, int64_t node, int worker) noexcept nogil:
    cdef const Renumbering* r = <const Renumbering*>context
    cdef int32_t* slots = r.slots
    cdef int64_t j, count = 0
    slots[r.old_edges[node]] = 1  # Column 0 is always kept: the start "extremes" sorts by it.
    for j in range(r.old_edges[node], r.old_edges[node + 1]):
        count += slots[j] != 0
    r.edges[node + 1] = count


cdef void number_columns(void* context, int64_t node, int worker) noexcept nogil:
    cdef const Renumbering* r = <const Renumbering*>context
    cdef int32_t* slots = r.slots + r.old_edges[node]
    cdef int32_t* used = r.used + r.edges[node]
    cdef int64_t j = 0, count = 0, total = r.edges[node + 1] - r.edges[node]
    cdef int32_t mark
    while count < total:
        mark = slots[j]
        used[count], slots[j] = mark - 1, <int32_t>count
        count += mark != 0
        j += 1


cdef void rewrite_piece(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Renumbering* r = <const Renumbering*>context
    cdef Piece piece = r.pieces[item]
    cdef const int64_t* indptr = r.source.indptr
    cdef int32_t* numbers = r.numbers
    cdef const int32_t* slots = r.slots + r.old_edges[piece.node]
    cdef int64_t i, entry
    for i in range(piece.count):
        for entry in range(indptr[piece.ids[i]], indptr[piece.ids[i] + 1]):
            numbers[entry] = slots[numbers[entry]]


def renumber(
    Team team not None, Matrix matrix not None, int32_t[::1] numbers, const int64_t[:, ::1] ids,
    const Node[::1] nodes, const int64_t[::1] widths,
):
    """Number the columns that each node uses, and column 0, from 0 on and in the same order.

    Node i's entries have `numbers` below widths[i], which are rewritten. Return `edges` and `used`.
    """
    cdef const Source* source = &matrix.source
    cdef int64_t i, start, count = nodes.shape[0], made = 0, total = 0
    cdef int64_t rows = 1 + ENTRIES_PER_ITEM * source.n // (source.n + source.indptr[source.n])
    for i in range(count):
        total += nodes[i].count
    rows = max(rows, total // team.crew.size + 1)
    cdef int64_t[::1] memory = np.empty(4 * (count + source.n // rows), np.int64)
    cdef int64_t[::1] old_edges = np.empty(count + 1, np.int64), edges = old_edges.copy()
    cdef Piece* pieces = <Piece*>&memory[0]
    old_edges[0] = edges[0] = 0
    for i in range(count):
        old_edges[i + 1], start = old_edges[i] + widths[i], 0
        while start < nodes[i].count:
            pieces[made] = Piece(
                i, &ids[nodes[i].depth & 1, nodes[i].start + start],
                min(rows, nodes[i].count - start), nodes[i].count <= rows)
            made, start = made + 1, start + rows
    cdef int32_t[::1] slots = np.zeros(old_edges[count], np.int32)
    cdef Renumbering r = Renumbering(
        source, &numbers[0], pieces, &old_edges[0], &slots[0], &edges[0], NULL)
    run_on(team, mark_piece, &r, made)
    run_on(team, count_columns, &r, count)
    for i in range(count):
        edges[i + 1] += edges[i]
    cdef int32_t[::1] used = np.empty(edges[count], np.int32)
    r.used = &used[0]
    run_on(team, number_columns, &r, count)
    run_on(team, rewrite_piece, &r, made)
    return np.asarray(edges), np.asarray(used)


cdef struct Vector:
    int64_t count
    double* values  # One block holds these, and the columns after them.
    int32_t* columns

cdef struct Transfer:
    Vector* vectors
    const int64_t* ids
    const int64_t* edges
    int32_t* columns
    double* values
    int64_t per_node  # The vectors that share a node's columns.
    bint out_of_memory


cdef void store_vector(void* context, int64_t item, int worker) noexcept nogil:
    cdef Transfer* t = <Transfer*>context
    cdef int64_t j, count = 0, start = t.edges[item // t.per_node]
    cdef int64_t width = t.edges[item // t.per_node + 1] - start
    cdef const double* dense = t.values + t.per_node * start + item % t.per_node * width
    for j in range(width):
        count += dense[j] != 0
    cdef double* values = <double*>malloc(12 * (count + 1))
    cdef int32_t* columns = <int32_t*>(values + count + 1)
    if not values:
        t.out_of_memory = True
        return
    t.vectors[item] = Vector(count, values, columns)
    count = 0
    for j in range(width):
        columns[count], values[count] = t.columns[start + j], dense[j]
        count += dense[j] != 0


cdef void spread_vector(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Transfer* t = <const Transfer*>context
    cdef Vector vector = t.vectors[t.ids[item]]
    cdef int64_t j, at = 0
    for j in range(t.edges[item], t.edges[item + 1]):
        while at < vector.count and vector.columns[at] < t.columns[j]:
            at += 1
        t.values[j] = 0
        if at < vector.count and vector.columns[at] == t.columns[j]:
            t.values[j] = vector.values[at]
            at += 1


cdef void move_vector(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Transfer* t = <const Transfer*>context
    cdef Vector* vector = &t.vectors[t.ids[item]]
    cdef int64_t j, start = t.edges[item]
    for j in range(vector.count):
        t.columns[start + j], t.values[start + j] = vector.columns[j], vector.values[j]
    drop(vector)


cdef void drop(Vector* vector) noexcept nogil:
    free(vector.values)
    vector[0] = Vector(0, NULL, NULL)


cdef class NodeVectors:
    """A list of sparse vectors, whose columns are numbered as the data's are."""

    cdef Team team
    cdef Vector* vectors
    cdef int64_t count

    def __init__(self, Team team not None):
        self.team = team

    def __dealloc__(self):
        cdef int64_t i
        for i in range(self.count):
            drop(&self.vectors[i])
        free(self.vectors)

    def extend(self, const int64_t[::1] edges, int32_t[::1] used, double[::1] dense):
        """Append the dense vectors of a batch, which has the same number for each node."""
        cdef int64_t per_node = dense.shape[0] // used.shape[0]
        cdef int64_t more = per_node * (edges.shape[0] - 1)
        cdef Vector* vectors = <Vector*>realloc(self.vectors, (self.count + more) * sizeof(Vector))
        if not vectors:
            raise MemoryError()
        cdef Transfer t = Transfer(
            vectors + self.count, NULL, &edges[0], &used[0], &dense[0], per_node, False)
        memset(t.vectors, 0, more * sizeof(Vector))
        self.vectors, self.count = vectors, self.count + more
        run_on(self.team, store_vector, &t, more)
        if t.out_of_memory:
            raise MemoryError()

    def spread(self, const int64_t[::1] ids, const int64_t[::1] edges, int32_t[::1] used):
        """Some vectors in dense form, over the columns of a batch."""
        cdef double[::1] dense = np.empty(used.shape[0])
        cdef Transfer t = Transfer(self.vectors, &ids[0], &edges[0], &used[0], &dense[0], 1, False)
        run_on(self.team, spread_vector, &t, ids.shape[0])
        return dense.base

    def forget(self, const int64_t[::1] ids):
        cdef int64_t i
        for i in range(ids.shape[0]):
            drop(&self.vectors[ids[i]])

    def pop(self, const int64_t[::1] ids):
        """The three arrays of some distinct vectors as sparse rows. The list forgets them."""
        cdef int64_t i, count = ids.shape[0]
        cdef int64_t[::1] indptr = np.zeros(count + 1, np.int64)
        for i in range(count):
            indptr[i + 1] = indptr[i] + self.vectors[ids[i]].count
        cdef int32_t[::1] columns = np.empty(indptr[count], np.int32)
        cdef double[::1] values = np.empty(indptr[count])
        cdef Transfer t = Transfer(
            self.vectors, &ids[0], &indptr[0], &columns[0], &values[0], 1, False)
        run_on(self.team, move_vector, &t, count)
        return indptr.base, columns.base, values.base
