"""Work on the ranges of row ids that the engine's nodes are."""

from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Team
from common.team cimport run
from two_means.state cimport Node

import numpy as np


cdef struct Labelling:
    const int64_t* ids
    int64_t pitch
    const Node* nodes
    const int32_t* node_labels
    int64_t count
    int32_t* labels
    int64_t stripe  # Its rows.
    int64_t parts  # Of the list of nodes.


cdef void label_stripe(void* context, int64_t item, int worker) noexcept nogil:
    """The labels of one stripe of rows, which stays in one core's cache while the leaves write."""
    cdef const Labelling* p = <const Labelling*>context
    cdef int64_t i, low, high, middle, part = item % p.parts
    cdef int64_t first = item // p.parts * p.stripe, end = first + p.stripe
    cdef const int64_t* ids
    cdef int32_t* labels = p.labels
    cdef int32_t label
    for i in range(part * p.count // p.parts, (part + 1) * p.count // p.parts):
        label = p.node_labels[i]
        if label < 0:
            continue
        ids = p.ids + (p.nodes[i].depth & 1) * p.pitch + p.nodes[i].start
        low, high = 0, p.nodes[i].count if first else 0
        while low < high:  # A node's ids ascend.
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if ids[middle] < first else (low, middle)
        high = p.nodes[i].count
        while low < high and ids[low] < end:
            labels[ids[low]] = label
            low += 1


def write_labels(
    Team team not None, const int64_t[:, ::1] ids, const Node[::1] nodes,
    const int32_t[::1] node_labels, int32_t[::1] labels,
):
    """Give the rows of each node its label, unless that is negative."""
    cdef int64_t n = labels.shape[0], count = node_labels.shape[0], threads = team.crew.size
    # A stripe must repay a binary search in every leaf. If that leaves too few, threads share them.
    cdef int64_t stripes = max(1, min(max(n >> 17, threads), n >> 14, n // (32 * count)))
    cdef int64_t parts = max(1, min(threads // stripes, n >> 17))
    cdef Labelling labelling = Labelling(
        &ids[0, 0], ids.shape[1], &nodes[0], &node_labels[0], count, &labels[0], n // stripes + 1,
        parts)
    with nogil:
        run(&team.crew, label_stripe, &labelling, stripes * parts)
    team.check()


cdef struct Exchanges:
    double* vectors
    int64_t d, stripes
    const int64_t* others  # Row i is exchanged with row others[i], in turn.
    int64_t count


cdef void exchange_stripe(void* context, int64_t stripe, int worker) noexcept nogil:
    cdef const Exchanges* e = <const Exchanges*>context
    cdef int64_t i, j, start = stripe * e.d // e.stripes, stop = (stripe + 1) * e.d // e.stripes
    cdef double* front
    cdef double* back
    for i in range(e.count):
        front, back = e.vectors + i * e.d, e.vectors + e.others[i] * e.d
        if front != back:
            for j in range(start, stop):
                front[j], back[j] = back[j], front[j]


def bring_to_front(Team team not None, double[:, ::1] vectors, const int64_t[::1] ids):
    """Exchange rows until row i is what row ids[i] was. The ids are distinct."""
    cdef int64_t i, other, n = vectors.shape[0], d = vectors.shape[1]
    cdef int64_t[::1] memory = np.empty(2 * n, np.int64)
    cdef int64_t* place = &memory[0]
    cdef int64_t* holder = &memory[n]
    cdef int64_t stripes = max(1, min(team.crew.size, d // 16, n * d >> 15))
    cdef Exchanges exchanges = Exchanges(&vectors[0, 0], d, stripes, holder, ids.shape[0])
    with nogil:
        for i in range(n):
            place[i] = holder[i] = i
        for i in range(ids.shape[0]):
            other = place[ids[i]]
            place[holder[i]], holder[other] = other, holder[i]
            holder[i] = other  # No later step looks up the holder of row i.
        run(&team.crew, exchange_stripe, &exchanges, stripes)
    team.check()
