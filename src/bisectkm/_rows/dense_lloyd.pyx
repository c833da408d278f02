"""Lloyd's two steps on dense rows: the objects that own the memory of the kernels."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.stdlib cimport free
from libc.string cimport memset

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.matrix cimport F64, Source, aligned, fit_weight, padded
from kernel.assign.types cimport (
    BOX_COLUMNS, BOX_DEPTH, SPARE, AssignKernels, Assignment, BoxTree, Move, Search,
)
from kernel.update.types cimport PARTIALS, TALLY_ROWS, Sums, UpdateKernels, partial_size

WIDEST_BOX = BOX_COLUMNS


cdef class DenseLloyd:
    """The centres and their sums. A subclass finds the nearest."""

    cdef const AssignKernels* kernels
    cdef const UpdateKernels* updates
    cdef Matrix matrix
    cdef Team team
    cdef Assignment task
    cdef Sums sums
    cdef dict arrays

    def __init__(self, Matrix matrix, Team team, bint spherical):
        self.kernels = <const AssignKernels*>kernel_table("assign")
        self.updates = <const UpdateKernels*>kernel_table("update")
        self.matrix, self.team, self.arrays = matrix, team, {}
        self.task.source, self.task.stride = &matrix.source, padded(matrix.source.d, 8)
        self.sums.task, self.sums.stride = &self.task, padded(matrix.source.d + 1, 8)
        self.sums.spherical = spherical
        self.sums.scratch = <double*>self.hold(
            "scratch", 8 * team.crew.size * (TALLY_ROWS + 2) * self.sums.stride
        )
        self.task.labels = <int32_t*>self.hold("labels", 4 * (matrix.source.n + SPARE))
        self.task.moves = <Move*>self.hold("moves", sizeof(Move) * (matrix.source.n + 1))

    cdef void* hold(self, str name, int64_t size) except NULL:
        """Zeros, on a cache line of their own, in place of the last of that name."""
        self.arrays.pop(name, None)
        cdef uint8_t[::1] memory = np.zeros(size + 64, np.uint8)
        cdef size_t skip = <uint8_t*>aligned(&memory[0]) - &memory[0]
        self.arrays[name] = memory.base[skip : skip + size]
        return &memory[skip]

    cdef object table(self, str name):
        return self.arrays[name].view(np.float64).reshape(self.task.k, -1)

    cdef int prepare(self) except -1:
        """Get ready for new centres."""
        raise NotImplementedError

    cdef void find(self) noexcept nogil:
        pass

    cdef int put_labels(self, labels) except -1:
        self.arrays["labels"].view(np.int32)[: len(labels)] = labels
        return 0

    def labels(self):
        return self.arrays["labels"].view(np.int32)[: self.task.source.n].copy()

    def start(self, centers, guess=None):
        cdef int64_t k = len(centers)
        self.task.k, self.task.fresh = k, True
        self.task.centers = self.sums.centers = <double*>self.hold(
            "centers", 8 * k * self.task.stride
        )
        self.table("centers")[:, : self.task.source.d] = centers
        self.sums.totals = <double*>self.hold("totals", 16 * k * self.sums.stride)
        self.sums.counts = <int64_t*>self.hold("counts", 33 * k)
        self.sums.peaks = <double*>(self.sums.counts + k)
        self.sums.shifts = self.sums.peaks + 2 * k
        self.sums.touched = <uint8_t*>(self.sums.shifts + k)
        self.sums.partials = NULL
        if self.task.source.n >= PARTIALS * max(1024, k * self.sums.stride):
            self.sums.partials = <double*>self.hold(
                "partials", 8 * PARTIALS * partial_size(k, self.sums.stride)
            )
        if guess is None:
            memset(self.task.labels, 0, 4 * self.task.source.n)
        else:
            self.put_labels(guess)
        self.prepare()

    def assign(self):
        with nogil:
            self.find()
            if not self.task.failed:
                self.updates.tally(&self.sums, &self.team.crew)
        self.team.check()
        self.task.fresh = False
        if self.task.failed:
            raise FloatingPointError
        return self.sums.changes > 0

    def relabel(self, labels):
        self.put_labels(labels)
        self.task.fresh = True
        with nogil:
            self.updates.tally(&self.sums, &self.team.crew)
        self.team.check()

    def update(self):
        cdef double shift = 0
        cdef int64_t c
        with nogil:
            self.updates.average(&self.sums, &self.team.crew)
            for c in range(self.task.k):
                shift += self.sums.shifts[c]
        self.team.check()
        return shift

    def empty(self):
        cdef int64_t c
        return [c for c in range(self.task.k) if self.sums.counts[c] == 0]

    def centers(self):
        return self.table("centers")[:, : self.task.source.d].copy()

    def weights(self):
        parts = self.table("totals")
        return parts[:, self.task.source.d] + parts[:, self.sums.stride + self.task.source.d]


cdef class BoundedLloyd(DenseLloyd):
    """For any width. A row keeps up to `most_groups` lower bounds."""

    cdef Search search
    cdef int64_t most_groups

    def __init__(self, Matrix matrix, Team team, bint spherical, int64_t most_groups):
        super().__init__(matrix, team, spherical)
        self.most_groups = most_groups

    def __dealloc__(self):
        free(self.search.memory)

    cdef int prepare(self) except -1:
        cdef int64_t rows = padded(self.task.source.n, 16)
        cdef int64_t k = self.task.k, d = self.task.source.d, size = 64 if d < 16 else 32
        # A group must save enough arithmetic to pay for its upkeep.
        cdef int64_t groups = 1 if k * d <= 2048 else max(min(16, (k + size - 1) // size), k // 64)
        groups = min(groups, self.most_groups)
        free(self.search.memory)
        memset(&self.search, 0, sizeof(Search))
        self.search.upper = <float*>self.hold("bounds", 4 * (rows * (groups + 1) + SPARE))
        self.search.lower = self.search.upper + rows
        if not self.kernels.open_search(&self.search, &self.task, groups, self.team.crew.size):
            raise MemoryError
        return 0

    cdef void find(self) noexcept nogil:
        self.kernels.search(&self.search, &self.team.crew)


cdef class BoxedLloyd(DenseLloyd):
    """For up to WIDEST_BOX columns and fewer than 2^31 rows; it works on a sorted copy."""

    cdef BoxTree tree
    cdef Source ordered

    def __init__(self, Matrix matrix, Team team, bint spherical):
        super().__init__(matrix, team, spherical)
        cdef BoxTree* tree = &self.tree
        cdef int64_t i, n = matrix.source.n, d = matrix.source.d
        cdef bint built
        cdef double* weights = NULL
        tree.task, tree.n, tree.d, tree.pitch = &self.task, n, d, padded(n, 8) + 24
        tree.columns = <double*>self.hold("columns", 8 * (d * tree.pitch + SPARE))
        tree.ids = <int32_t*>self.hold("ids", 6 * n)
        tree.cells = <uint16_t*>(tree.ids + n)
        tree.targets, tree.spare = self.task.labels, <double*>self.task.moves
        with nogil:
            built = self.kernels.build_boxes(tree, &matrix.source, &team.crew)
        team.check()
        if not built:
            raise MemoryError
        if self.task.failed:
            raise FloatingPointError
        if matrix.source.weights or matrix.source.scale:
            weights = <double*>self.hold("weights", 8 * n)
            for i in range(n):
                weights[i] = fit_weight(&matrix.source, tree.ids[i])
        self.ordered = Source(
            <const char*>tree.columns, F64, n, d, 8, 8 * tree.pitch, NULL, NULL, NULL, weights
        )
        self.task.source = &self.ordered

    def __dealloc__(self):
        if self.tree.task:
            self.kernels.free_boxes(&self.tree)

    def start(self, centers, guess=None):
        super().start(centers)  # Boxes have no use for a guess.

    cdef int prepare(self) except -1:
        cdef int64_t room = self.team.crew.size * ((BOX_DEPTH + 2) * self.task.k + 64)
        self.tree.candidates = <int32_t*>self.hold("candidates", 5 * room)
        self.tree.verdicts = <uint8_t*>(self.tree.candidates + room)
        return 0

    cdef void find(self) noexcept nogil:
        self.kernels.assign_by_boxes(&self.tree, &self.team.crew)

    cdef int put_labels(self, labels) except -1:
        cdef const int32_t[::1] given = labels
        cdef int64_t i
        for i in range(self.tree.n):
            self.task.labels[i] = given[self.tree.ids[i]]
        return 0

    def labels(self):
        labels = np.empty(self.tree.n, np.int32)
        cdef int32_t[::1] out = labels
        cdef const double* scale = self.matrix.source.scale
        cdef int64_t i
        with nogil:
            for i in range(self.tree.n):
                out[self.tree.ids[i]] = self.task.labels[i]
            for i in range(self.tree.n if scale else 0):
                out[i] *= scale[i] != 0
        return labels
