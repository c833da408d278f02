"""The means of clusters of sparse rows."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.matrix cimport Source, padded
from kernel.update.types cimport SparseMeans, UpdateKernels


def cluster_means(
    Matrix matrix, Team team, Matrix old, const int64_t[::1] rows,
    const int64_t[::1] row_starts, const uint8_t[::1] touched, const int64_t[::1] room,
    bint spherical,
):
    """The arrays of the new centres, and their squared steps. See SparseMeans for the arguments."""
    cdef const UpdateKernels* kernels = <const UpdateKernels*>kernel_table("update")
    cdef const Source* before = &old.source
    cdef int64_t c, i, at, k = before.n, size = room[k] + before.indptr[k] + 1
    cdef int32_t[::1] columns = np.empty(2 * size, np.int32)
    cdef double[::1] values = np.empty(2 * size), shifts = np.empty(k)
    cdef int64_t[::1] lengths = np.empty(k, np.int64), indptr = np.zeros(k + 1, np.int64)
    cdef double[::1] scratch = np.zeros(team.crew.size * 5 * padded(before.d + 9, 64))
    cdef SparseMeans means = SparseMeans(
        &matrix.source, before, &rows[0], &row_starts[0], &touched[0], &room[0], &columns[size],
        &values[size], &lengths[0], &shifts[0], spherical, &scratch[0],
    )
    with nogil:
        kernels.average_sparse(&means, &team.crew)
    team.check()
    at = 0
    for c in range(k):
        if lengths[c] < 0:
            for i in range(before.indptr[c], before.indptr[c + 1]):
                columns[at], values[at] = before.columns[i], (<const double*>before.values)[i]
                at += 1
        for i in range(room[c], room[c] + lengths[c]):
            columns[at], values[at] = means.columns[i], means.values[i]
            at += 1
        indptr[c + 1] = at
    return indptr.base, columns.base[:at].copy(), values.base[:at].copy(), shifts.base
