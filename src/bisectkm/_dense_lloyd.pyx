"""Lloyd's two steps on dense rows: the objects that own the memory of the kernels."""

import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.stdlib cimport free
from libc.string cimport memset

from bisectkm._handles cimport Matrix, Team
from kernel.nearest.records cimport (
    BOX_COLUMNS, BOX_DEPTH, DRAFTS, SPARE, TALLY_ROWS, Assignment, Forest, Move,
    NearestKernels, Search, Sums, draft_size, say_of,
)
from kernel.source cimport F64, Source, aligned, padded

WIDEST_BOX = BOX_COLUMNS


cdef class DenseLloyd:
    """The centres and their sums. A subclass finds the nearest. See `bisectkm._lloyd.Engine`."""

    cdef const NearestKernels* kernels
    cdef Matrix matrix
    cdef Team team
    cdef Assignment task
    cdef Sums sums
    cdef dict arrays

    def __init__(self, table, Matrix matrix, Team team, bint spherical):
        self.kernels = <NearestKernels*>PyCapsule_GetPointer(table, NULL)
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
        self.sums.drafts = NULL
        if self.task.source.n >= DRAFTS * max(1024, k * self.sums.stride):
            self.sums.drafts = <double*>self.hold(
                "drafts", 8 * DRAFTS * draft_size(k, self.sums.stride)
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
                self.kernels.tally(&self.sums, &self.team.crew)
        self.team.check()
        self.task.fresh = False
        if self.task.failed:
            raise FloatingPointError
        return self.sums.changes > 0

    def relabel(self, labels):
        self.put_labels(labels)
        self.task.fresh = True
        with nogil:
            self.kernels.tally(&self.sums, &self.team.crew)
        self.team.check()

    def update(self):
        cdef double shift = 0
        cdef int64_t c
        with nogil:
            self.kernels.average(&self.sums, &self.team.crew)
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

    def __init__(self, table, Matrix matrix, Team team, bint spherical, int64_t most_groups):
        super().__init__(table, matrix, team, spherical)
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

    cdef Forest forest
    cdef Source ordered

    def __init__(self, table, Matrix matrix, Team team, bint spherical):
        super().__init__(table, matrix, team, spherical)
        cdef Forest* forest = &self.forest
        cdef int64_t i, n = matrix.source.n, d = matrix.source.d
        cdef bint planted
        cdef double* weights = NULL
        forest.task, forest.n, forest.d, forest.pitch = &self.task, n, d, padded(n, 8) + 24
        forest.columns = <double*>self.hold("columns", 8 * (d * forest.pitch + SPARE))
        forest.ids = <int32_t*>self.hold("ids", 6 * n)
        forest.cells = <uint16_t*>(forest.ids + n)
        forest.targets, forest.spare = self.task.labels, <double*>self.task.moves
        with nogil:
            planted = self.kernels.plant(forest, &matrix.source, &team.crew)
        team.check()
        if not planted:
            raise MemoryError
        if self.task.failed:
            raise FloatingPointError
        if matrix.source.weights or matrix.source.scale:
            weights = <double*>self.hold("weights", 8 * n)
            for i in range(n):
                weights[i] = say_of(&matrix.source, forest.ids[i])
        self.ordered = Source(
            <const char*>forest.columns, F64, n, d, 8, 8 * forest.pitch, NULL, NULL, NULL, weights
        )
        self.task.source = &self.ordered

    def __dealloc__(self):
        if self.forest.task:
            self.kernels.fell(&self.forest)

    def start(self, centers, guess=None):
        super().start(centers)  # Boxes have no use for a guess.

    cdef int prepare(self) except -1:
        cdef int64_t room = self.team.crew.size * ((BOX_DEPTH + 2) * self.task.k + 64)
        self.forest.candidates = <int32_t*>self.hold("candidates", 5 * room)
        self.forest.verdicts = <uint8_t*>(self.forest.candidates + room)
        return 0

    cdef void find(self) noexcept nogil:
        self.kernels.sift(&self.forest, &self.team.crew)

    cdef int put_labels(self, labels) except -1:
        cdef const int32_t[::1] given = labels
        cdef int64_t i
        for i in range(self.forest.n):
            self.task.labels[i] = given[self.forest.ids[i]]
        return 0

    def labels(self):
        labels = np.empty(self.forest.n, np.int32)
        cdef int32_t[::1] out = labels
        cdef const double* scale = self.matrix.source.scale
        cdef int64_t i
        with nogil:
            for i in range(self.forest.n):
                out[self.forest.ids[i]] = self.task.labels[i]
            for i in range(self.forest.n if scale else 0):
                out[i] *= scale[i] != 0
        return labels
