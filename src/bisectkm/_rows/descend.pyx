"""Dense rows down a tree: at each split a row takes the side that it would have in the fit."""

from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.matrix cimport Source, aligned
from common.team cimport Crew, interrupted, run
from kernel.split.types cimport FEW_SPLITS, FlatTree, Plane, SplitKernels, span_of, work_size

import numpy as np

SMALL_TREE = FEW_SPLITS


def planes(const double[:, ::1] pivots, const double[::1] offsets, const double[::1] origin):
    """The fast form of each split's side test, for `descend_dense`."""
    cdef const SplitKernels* kernels = <const SplitKernels*>kernel_table("split")
    cdef int64_t i, d = pivots.shape[1], span = span_of(d)
    cdef double[::1] memory = np.zeros(offsets.shape[0] * (span + 8) + 8), work = np.empty(span)
    cdef Plane plane
    for i in range(offsets.shape[0]):
        plane.origin, plane.normal = &origin[0], <double*>aligned(&memory[0]) + i * (span + 8)
        kernels.aim(&plane, &pivots[2 * i, 0], &pivots[2 * i + 1, 0], d, offsets[i], &work[0])
        plane.normal[span], plane.normal[span + 1] = plane.level, plane.slope
        plane.normal[span + 2] = plane.floor
    return memory.base


cdef struct Descent:
    const SplitKernels* kernels
    Crew* crew
    const Source* source
    FlatTree tree
    int32_t* labels
    double* work
    int64_t chunk
    bint finite


cdef void run_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef Descent* descent = <Descent*>context
    cdef int64_t start = item * descent.chunk
    cdef int64_t count = min(descent.chunk, descent.source.n - start)
    cdef double* work = descent.work + worker * work_size(descent.source.d, False)
    cdef int32_t* labels = descent.labels + start
    if not descent.kernels.descend(descent.source, &descent.tree, start, count, labels, work):
        descent.finite = False
    interrupted(descent.crew, worker, 8 * count * descent.source.d)


def descend_dense(
    Matrix matrix not None, Team team not None, const int64_t[::1] onward,
    const double[:, ::1] pivots, const double[::1] offsets, const double[::1] origin,
    double[::1] planes, int32_t[::1] labels,
):
    """Fill `labels`, and return whether every distance was finite. There must be a split."""
    cdef double[::1] work = np.empty(team.crew.size * work_size(matrix.source.d, False) + 8)
    cdef FlatTree tree = FlatTree(
        &onward[0], &pivots[0, 0], &offsets[0], &origin[0], NULL, offsets.shape[0])
    if planes is not None:
        tree.planes = <double*>aligned(&planes[0])
    cdef Descent descent = Descent(
        <const SplitKernels*>kernel_table("split"), &team.crew, &matrix.source,
        tree, &labels[0], <double*>aligned(&work[0]), 64 * (1 + 512 // matrix.source.d), True)
    cdef int64_t chunks = (descent.source.n + descent.chunk - 1) // descent.chunk
    with nogil:
        run(descent.crew, run_chunk, &descent, chunks)
    team.check()
    return descent.finite
