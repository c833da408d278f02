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
    int64_t stripe


cdef void label_stripe(void* context, int64_t item, int worker) noexcept nogil:
    """The labels of one stripe of rows, which stays in one core's cache while all leaves write."""
    cdef const Labelling* p = <const Labelling*>context
    cdef int64_t i, low, high, middle, first = item * p.stripe, end = first + p.stripe
    cdef const int64_t* ids
    cdef int32_t* labels = p.labels
    cdef int32_t label
    for i in range(p.count):
        label = p.node_labels[i]
        if label < 0:
            continue
        ids = p.ids + (p.nodes[i].depth & 1) * p.pitch + p.nodes[i].start
        low, high = 0, p.nodes[i].count if item else 0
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
    cdef int64_t n = labels.shape[0], count = node_labels.shape[0]
    cdef int64_t stripes = max(1, min(n >> 17, n // (128 * count)))
    cdef Labelling labelling = Labelling(
        &ids[0, 0], ids.shape[1], &nodes[0], &node_labels[0], count, &labels[0], n // stripes + 1)
    with nogil:
        run(&team.crew, label_stripe, &labelling, stripes)
    team.check()


def bring_to_front(double[:, ::1] vectors, const int64_t[::1] ids):
    """Exchange rows until row i is what row ids[i] was. The ids are distinct."""
    cdef int64_t[::1] place = np.arange(vectors.shape[0], dtype=np.int64)
    cdef int64_t[::1] holder = np.arange(vectors.shape[0], dtype=np.int64)
    cdef int64_t i, j, other
    cdef double* front
    cdef double* back
    with nogil:
        for i in range(ids.shape[0]):
            other = place[ids[i]]
            place[holder[i]], holder[other] = other, holder[i]
            front, back = &vectors[i, 0], &vectors[other, 0]
            for j in range(vectors.shape[1] if other != i else 0):
                front[j], back[j] = back[j], front[j]
