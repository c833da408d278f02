"""The entry to the kernel of src/kernel/summary."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, Team, kernel_table
from kernel.summary.types cimport Cells, SummaryKernels


def bisect_cells(
    Matrix matrix not None, Team team not None, const double[:, ::1] origins, double scale,
    const int64_t[::1] rows, const int64_t[::1] row_starts, const double[::1] weights,
    const int64_t[::1] leaf_starts, bint by_weight, int32_t[::1] labels,
):
    """The leaves' means, and their weights, SSEs and gains: see `Cells`.

    Raises OverflowError if floats are not enough.
    """
    cdef const SummaryKernels* kernels = <const SummaryKernels*>kernel_table("summary")
    cdef int64_t count = origins.shape[0]
    cdef double[:, ::1] means = np.zeros((leaf_starts[count], matrix.source.d))
    cdef double[:, ::1] figures = np.zeros((3, leaf_starts[count]))
    cdef int64_t[::1] order = np.argsort(-np.diff(row_starts), kind="stable").astype(np.int64)
    cdef Cells cells = Cells(
        source=&matrix.source, count=count, origins=&origins[0, 0], scale=scale, rows=&rows[0],
        row_starts=&row_starts[0], weights=NULL, leaf_starts=&leaf_starts[0], order=&order[0],
        by_weight=by_weight, means=&means[0, 0], leaf_weights=&figures[0, 0],
        leaf_sse=&figures[1, 0], leaf_gains=&figures[2, 0],
        labels=&labels[0], out_of_range=False, out_of_memory=False)
    if weights is not None:
        cells.weights = &weights[0]
    with nogil:
        kernels.bisect_cells(&cells, &team.crew)
    team.check()
    if cells.out_of_memory:
        raise MemoryError
    if cells.out_of_range:
        raise OverflowError
    return means.base, figures.base
