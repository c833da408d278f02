"""Grouping rows by their labels, with a counting sort."""

import numpy as np

from libc.stdint cimport int32_t, int64_t


def by_label(const int32_t[::1] labels, int64_t count):
    """The places of the labels in stable order, and where each of `count` labels starts there."""
    cdef int64_t[::1] order = np.empty(labels.shape[0], np.int64)
    cdef int64_t[::1] starts = np.zeros(count + 2, np.int64)
    cdef int64_t i
    if labels.shape[0] and not 0 <= np.min(labels) <= np.max(labels) < count:
        raise ValueError(f"labels must lie between 0 and {count - 1}")
    with nogil:
        for i in range(labels.shape[0]):
            starts[labels[i] + 2] += 1
        for i in range(count):
            starts[i + 2] += starts[i + 1]
        for i in range(labels.shape[0]):
            order[starts[labels[i] + 1]] = i
            starts[labels[i] + 1] += 1
    return order.base, starts.base[: count + 1]
