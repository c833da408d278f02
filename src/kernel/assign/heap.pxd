# The n least of some squared distances, with their centres. The lowest centre wins a tie.

from libc.stdint cimport int32_t, int64_t


cdef struct Heap:  # The nearest centres so far, the farthest of them first.
    double* squares
    int32_t* labels
    int64_t size, room
    double beyond  # The least square that it had no room for.


cdef inline bint _farther(double a, int32_t a_label, double b, int32_t b_label) noexcept nogil:
    return (a > b) | ((a == b) & (a_label > b_label))


cdef inline void _replace_first(Heap* heap, double square, int32_t label) noexcept nogil:
    cdef double* squares = heap.squares
    cdef int32_t* labels = heap.labels
    cdef int64_t at = 0, child = 1
    while child < heap.size:
        if child + 1 < heap.size:
            child += _farther(squares[child + 1], labels[child + 1], squares[child], labels[child])
        if _farther(square, label, squares[child], labels[child]):
            break
        squares[at], labels[at] = squares[child], labels[child]
        at, child = child, 2 * child + 1
    squares[at], labels[at] = square, label


cdef inline void offer(Heap* heap, double square, int32_t label) noexcept nogil:
    cdef int64_t at = heap.size, parent
    if heap.size == heap.room:
        heap.beyond = min(heap.beyond, max(square, heap.squares[0]))
        if _farther(heap.squares[0], heap.labels[0], square, label):
            _replace_first(heap, square, label)
        return
    heap.size += 1
    while at:
        parent = (at - 1) // 2
        if _farther(heap.squares[parent], heap.labels[parent], square, label):
            break
        heap.squares[at], heap.labels[at] = heap.squares[parent], heap.labels[parent]
        at = parent
    heap.squares[at], heap.labels[at] = square, label


cdef inline void sort_heap(Heap* heap) noexcept nogil:
    cdef double square
    cdef int32_t label
    while heap.size > 1:
        heap.size -= 1
        square, label = heap.squares[heap.size], heap.labels[heap.size]
        heap.squares[heap.size], heap.labels[heap.size] = heap.squares[0], heap.labels[0]
        _replace_first(heap, square, label)


cdef inline bint has_near_ties(const Heap* heap, double share) noexcept nogil:
    """Whether relative errors of `share` could change which centres a sorted heap has, or where."""
    cdef const double* squares = heap.squares
    cdef int64_t i
    cdef int tied = not heap.beyond > squares[heap.room - 1] * (1 + share) + 1e-300
    for i in range(1, heap.room):
        tied |= not squares[i] > squares[i - 1] * (1 + share) + 1e-300
    return tied
