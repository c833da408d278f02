"""The means of clusters of sparse rows."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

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
    cdef int64_t c, k = before.n, width = padded(before.d, 512)
    cdef int32_t[::1] new_columns = np.empty(room[k] + 1, np.int32)
    cdef double[::1] new_values = np.empty(room[k] + 1), shifts = np.empty(k)
    cdef int64_t[::1] lengths = np.empty(k, np.int64), indptr = np.zeros(k + 1, np.int64)
    cdef double[::1] scratch = np.zeros(team.crew.size * (2 * width + width // 64))
    cdef SparseMeans means = SparseMeans(
        &matrix.source, before, &rows[0], &row_starts[0], &touched[0], &room[0], &new_columns[0],
        &new_values[0], &lengths[0], &shifts[0], spherical, &scratch[0],
    )
    with nogil:
        kernels.average_sparse(&means, &team.crew)
    team.check()
    scratch = None
    for c in range(k):
        indptr[c + 1] = indptr[c] + (
            lengths[c] if lengths[c] >= 0 else before.indptr[c + 1] - before.indptr[c])
    cdef int32_t[::1] columns = np.empty(indptr[k], np.int32)
    cdef double[::1] values = np.empty(indptr[k])
    cdef const int32_t* from_columns
    cdef const double* from_values
    for c in range(k):
        from_columns, from_values = means.columns + room[c], means.values + room[c]
        if lengths[c] < 0:
            from_columns = before.columns + before.indptr[c]
            from_values = <const double*>before.values + before.indptr[c]
        memcpy(&columns[indptr[c]], from_columns, (indptr[c + 1] - indptr[c]) * sizeof(int32_t))
        memcpy(&values[indptr[c]], from_values, (indptr[c + 1] - indptr[c]) * sizeof(double))
    return indptr.base, columns.base, values.base, shifts.base
