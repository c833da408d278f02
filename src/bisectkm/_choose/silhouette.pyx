"""The silhouettes of some rows, from their distances to all."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t


def silhouettes_of(
    const double[:, ::1] table, int64_t first, const int32_t[::1] labels, const double[::1] weights
):
    """Column j of `table` has the distances from row `first + j`. A row that is alone scores 0."""
    cdef const double[::1] totals = np.bincount(labels, weights)
    cdef int64_t i, j, cluster, own, count = table.shape[1]
    cdef double[:, ::1] sums = np.zeros((totals.shape[0], count))
    cdef double[::1] values = np.zeros(count)
    cdef double weight, peers, within, nearest
    cdef const double* distances
    cdef double* out
    with nogil:
        for i in range(table.shape[0]):
            distances, out, weight = &table[i, 0], &sums[labels[i], 0], weights[i]
            for j in range(count):
                out[j] += weight * distances[j]
        for j in range(count):
            own, nearest = labels[first + j], INFINITY
            for cluster in range(totals.shape[0]):
                if cluster != own and totals[cluster] > 0:
                    nearest = min(nearest, sums[cluster, j] / totals[cluster])
            peers = totals[own] - weights[first + j]
            if peers > 0 and nearest < INFINITY and nearest + sums[own, j] > 0:
                within = sums[own, j] / peers
                values[j] = (nearest - within) / max(nearest, within)
    return values.base
