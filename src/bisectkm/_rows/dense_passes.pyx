"""Single passes over dense rows, against given centres."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.matrix cimport padded
from kernel.assign.one_pass cimport NOT_FINITE, NO_MEMORY, Outcome, find_nearest
from kernel.assign.types cimport AssignKernels
from kernel.update.types cimport SSE_ROWS, TALLY_ROWS, Sse, Table, UpdateKernels


def label_nearest(Matrix matrix, Team team, const double[:, ::1] centers, int32_t[::1] out):
    """Return whether the distances were finite."""
    cdef const AssignKernels* kernels = <const AssignKernels*>kernel_table("assign")
    cdef Outcome outcome
    with nogil:
        outcome = find_nearest(
            kernels, &matrix.source, &centers[0, 0], centers.shape[0], &team.crew, &out[0]
        )
    team.check()
    if outcome == NO_MEMORY:
        raise MemoryError
    return outcome != NOT_FINITE


def dense_sse(
    Matrix matrix, Team team, const double[:, :] centers, const int32_t[::1] labels,
    double[::1] squares=None,
):
    """The weighted SSE about the centres of the labels or, without labels, about the first.

    `squares` gets each row's squared distance.
    """
    cdef const UpdateKernels* kernels = <const UpdateKernels*>kernel_table("update")
    cdef int64_t i, d = matrix.source.d, stride = padded(d, 8)
    cdef double[::1] scratch = np.empty(team.crew.size * TALLY_ROWS * stride)
    cdef double[::1] totals = np.empty(padded(matrix.source.n, SSE_ROWS) // SSE_ROWS)
    cdef double total = 0
    if d != stride or centers.strides[0] != 8 * d or centers.strides[1] != 8:
        rows = np.zeros((centers.shape[0], stride))
        rows[:, :d] = centers
        centers = rows
    cdef Sse job = Sse(
        source=&matrix.source, centers=&centers[0, 0], stride=stride, labels=NULL,
        totals=&totals[0], squares=NULL, scratch=&scratch[0], crew=&team.crew)
    if labels is not None:
        job.labels = &labels[0]
    if squares is not None:
        job.squares = &squares[0]
    with nogil:
        kernels.measure_sse(&job)
        for i in range(totals.shape[0]):
            total += totals[i]
    team.check()
    return total


def distance_table(Matrix matrix, Team team, const double[:, ::1] centers, out):
    """Fill `out`, of floats or doubles. Return whether the distances were finite."""
    cdef const UpdateKernels* kernels = <const UpdateKernels*>kernel_table("update")
    cdef Table job = Table(&matrix.source, &centers[0, 0], centers.shape[0], NULL, NULL, 0)
    cdef float[:, ::1] singles
    cdef double[:, ::1] doubles
    cdef bint done
    if out.itemsize == 4:
        singles = out
        job.singles = &singles[0, 0]
    else:
        doubles = out
        job.doubles = &doubles[0, 0]
    with nogil:
        done = kernels.fill_table(&job, &team.crew)
    team.check()
    if not done:
        raise MemoryError
    return not job.failed
