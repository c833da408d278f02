"""The compiled parts of the search for each row's n nearest centres."""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.distance cimport sparse_squared_distance
from common.matrix cimport padded
from common.team cimport interrupted
from kernel.assign.types cimport MOST_GROUPS, AssignKernels, Assignment, Query, Search


cdef class PackedCenters:
    """Dense centres, ready to be searched. They never change, so threads may share them."""

    cdef const AssignKernels* kernels
    cdef Assignment task
    cdef Search search
    cdef object borrowed

    def __init__(self, centers, Team team):
        cdef int64_t k = len(centers), d = centers.shape[1], stride = padded(d, 8)
        rows = np.pad(centers, [(0, 0), (0, stride - d)]) if stride > d else centers
        cdef const double[:, ::1] values = np.require(rows, np.float64, ["C", "A"])
        cdef int32_t[::1] labels = np.zeros(k, np.int32)
        cdef Matrix matrix = Matrix(values, 0, (k, d))
        cdef int64_t groups = min(<int64_t>MOST_GROUPS, (k + 63) // 64)
        self.kernels, self.borrowed = <const AssignKernels*>kernel_table("assign"), (matrix, labels)
        self.task.source, self.task.labels, self.task.fresh = &matrix.source, &labels[0], True
        self.task.centers, self.task.k, self.task.stride = &values[0, 0], k, stride
        if not self.kernels.open_search(&self.search, &self.task, groups, team.crew.size):
            raise MemoryError
        # Labelling a few of the centres packs them all, and shows whether the packing is too
        # coarse to tell them apart. If it is, the search asks for a finer one.
        self.task.n_spans = 1
        self.task.spans[0].stop = min(k, 32)
        while True:
            with nogil:
                self.kernels.search(&self.search, &team.crew)
            team.check()
            if not self.search.repack:
                break

    def __dealloc__(self):
        free(self.search.memory)

    def find(
        self, Matrix matrix, Team team, int32_t[:, ::1] labels, double[:, ::1] squares,
        const double[::1] prices=None,
    ):
        """Fill in the nearest centres of each row. Return whether the distances were finite.

        A centre's price, which may not be negative, is added to every squared distance from it.
        """
        cdef Query query = Query(
            &self.search, &matrix.source, labels.shape[1], &labels[0, 0], &squares[0, 0], 0, NULL
        )
        cdef bint done
        if prices is not None:
            query.prices = &prices[0]
        with nogil:
            done = self.kernels.find_n_nearest(&query, &team.crew)
        team.check()
        if not done:
            raise MemoryError
        return not query.failed


def sparse_pair_squares(
    Matrix matrix, Team team, Matrix centers, const int64_t[:] rows, const int64_t[:] labels
):
    """The literal squared distance of each pair of a sparse row and a sparse centre."""
    cdef double[::1] squares = np.empty(rows.shape[0])
    cdef const int64_t* starts = centers.source.indptr
    cdef int64_t i
    with nogil:
        for i in range(rows.shape[0]):
            squares[i] = sparse_squared_distance(
                &matrix.source, rows[i], &centers.source, labels[i]
            )
            if interrupted(&team.crew, 0, 1 + starts[labels[i] + 1] - starts[labels[i]]):
                break
    team.check()
    return squares.base
