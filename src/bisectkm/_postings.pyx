"""Entries to the kernels for sparse rows with sparse centres, whose values must be doubles."""

import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t

from bisectkm._handles cimport Matrix, Team
from kernel.nearest.records cimport NearestKernels, Postings, SparseMeans
from kernel.source cimport Source, padded


cdef (int64_t, int64_t) _count_columns(Postings* index) noexcept nogil:
    """Give out the lines, and set starts[j + 1] to where list j will start: how many, and room."""
    cdef const Source* centers = index.centers
    cdef int64_t j, count, full, lines = 1, room = 0
    for j in range(centers.indptr[centers.n]):
        index.starts[centers.columns[j] + 1] += 1
    for j in range(centers.d):
        count, index.starts[j + 1] = index.starts[j + 1], room
        full = 12 * count >= index.stride  # Vectors then make a line cheaper than a list.
        index.lines[j] = <int32_t>(full * lines)
        lines += full
        room += (1 - full) * count
    return lines, room


cdef void _fill_columns(Postings* index) noexcept nogil:
    cdef const Source* centers = index.centers
    cdef const double* values = <const double*>centers.values
    cdef int64_t c, j, at, longest = 0
    cdef double norm
    for c in range(centers.n):
        norm = 0
        for at in range(centers.indptr[c], centers.indptr[c + 1]):
            j = centers.columns[at]
            if index.lines[j]:
                index.table[index.lines[j] * index.stride + c] = values[at]
            else:
                index.owners[index.starts[j + 1]] = <int32_t>c
                index.values[index.starts[j + 1]] = values[at]
                index.starts[j + 1] += 1
            norm += values[at] * values[at]
        index.norms[c] = norm
        longest = max(longest, centers.indptr[c + 1] - centers.indptr[c])
    index.slack = (longest + 8) * 4.5e-16


def label_nearest(table, Matrix matrix, Team team, Matrix centers, int32_t[::1] out):
    """Return whether the distances were finite."""
    cdef const NearestKernels* kernels = <NearestKernels*>PyCapsule_GetPointer(table, NULL)
    cdef int64_t n_lines, room, stride = padded(centers.source.n, 8)
    cdef int64_t[::1] starts = np.zeros(centers.source.d + 1, np.int64)
    cdef int32_t[::1] lines = np.empty(centers.source.d, np.int32)
    cdef double[::1] scratch = np.zeros((team.crew.size + 1) * (stride + 16))
    cdef Postings index = Postings(
        &matrix.source, &centers.source, &lines[0], NULL, &starts[0], NULL, NULL, &scratch[0],
        stride, 0, &scratch[stride + 16], &out[0], 0,
    )
    n_lines, room = _count_columns(&index)
    cdef int32_t[::1] owners = np.empty(room + 1, np.int32)
    cdef double[::1] values = np.zeros(room + n_lines * stride + 8)
    index.owners, index.values = &owners[0], &values[0]
    index.table = &values[room] + (-<size_t>&values[room] & 63) // 8
    with nogil:
        _fill_columns(&index)
        kernels.search_postings(&index, &team.crew)
    team.check()
    return not index.failed


def cluster_means(
    table, Matrix matrix, Team team, Matrix old, const int64_t[::1] rows,
    const int64_t[::1] row_starts, const uint8_t[::1] touched, const int64_t[::1] room,
    bint spherical,
):
    """The arrays of the new centres, and their squared steps. See SparseMeans for the arguments."""
    cdef const NearestKernels* kernels = <NearestKernels*>PyCapsule_GetPointer(table, NULL)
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
