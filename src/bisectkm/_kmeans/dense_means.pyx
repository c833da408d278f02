"""The means of Lloyd's loop on dense rows."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from bisectkm._base.native cimport Team, kernel_table
from bisectkm._rows.dense_search cimport Arrays, DenseSearch
from common.matrix cimport padded
from kernel.update.types cimport PARTIALS, TALLY_ROWS, Sums, UpdateKernels, partial_size


cdef class DenseMeans:
    """Each cluster's sum of rows. It follows a search's labels, and moves its centres."""

    cdef const UpdateKernels* kernels
    cdef DenseSearch search
    cdef Team team
    cdef Arrays arrays
    cdef Sums sums

    def __init__(self, DenseSearch search, bint spherical):
        self.kernels = <const UpdateKernels*>kernel_table("update")
        self.search, self.team, self.arrays = search, search.team, Arrays()
        self.sums.task, self.sums.spherical = &search.task, spherical
        self.sums.stride = padded(search.task.source.d + 1, 8)
        self.sums.scratch = <double*>self.arrays.zeros(
            "scratch", 8 * self.team.crew.size * (TALLY_ROWS + 2) * self.sums.stride)

    def reset(self):
        cdef Sums* sums = &self.sums
        cdef int64_t k = sums.task.k
        sums.centers = <double*>sums.task.centers
        sums.totals = <double*>self.arrays.zeros("totals", 16 * k * sums.stride)
        sums.counts = <int64_t*>self.arrays.zeros("counts", 8 * k)
        sums.peaks = <double*>self.arrays.zeros("peaks", 16 * k)
        sums.shifts = <double*>self.arrays.zeros("shifts", 8 * k)
        sums.touched = <uint8_t*>self.arrays.zeros("touched", k)
        sums.partials = NULL
        if sums.task.source.n >= PARTIALS * max(1024, k * sums.stride):
            sums.partials = <double*>self.arrays.zeros(
                "partials", 8 * PARTIALS * partial_size(k, sums.stride))

    def anchor(self, points, weights):
        """Give each cluster one more weighted row, which never leaves it. Call before `tally`."""
        cdef int64_t k = len(points), d = points.shape[1]
        self.sums.anchors = <double*>self.arrays.zeros("anchors", 8 * k * self.sums.stride)
        self.sums.anchor_weights = <double*>self.arrays.zeros("anchor weights", 8 * k)
        rows = self.arrays.named["anchors"].view(np.float64).reshape(k, -1)
        rows[:, :d], rows[:, d] = points, 1
        self.arrays.named["anchor weights"].view(np.float64)[:] = weights

    def tally(self):
        if self.sums.anchors and self.sums.task.fresh:
            # A centre that has moved must return to its anchor, even if no row is left with it.
            centers, named = self.search.centers(), self.arrays.named
            anchors = named["anchors"].view(np.float64).reshape(len(centers), -1)
            named["touched"] |= (centers != anchors[:, : centers.shape[1]]).any(axis=1)
        with nogil:
            self.kernels.tally(&self.sums, &self.team.crew)
        self.team.check()
        self.sums.task.fresh = False
        return self.sums.changes > 0

    def update(self):
        cdef double shift = 0
        cdef int64_t c
        with nogil:
            self.kernels.average(&self.sums, &self.team.crew)
            for c in range(self.sums.task.k):
                shift += self.sums.shifts[c]
        self.team.check()
        return shift

    def shifts(self):
        """The squared length of each centre's last step."""
        return self.arrays.named["shifts"].view(np.float64)

    def counts(self):
        return self.arrays.named["counts"].view(np.int64).copy()

    def weights(self):
        parts = self.arrays.named["totals"].view(np.float64).reshape(self.sums.task.k, 2, -1)
        return parts[:, 0, self.sums.task.source.d] + parts[:, 1, self.sums.task.source.d]
