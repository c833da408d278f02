"""The searches of Lloyd's loop on dense rows: the objects that own the memory of the kernels."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.stdlib cimport free
from libc.string cimport memset

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.matrix cimport F64, Source, aligned, fit_weight, padded
from common.team cimport run
from kernel.assign.scratch cimport SPAN_ROWS
from kernel.assign.types cimport (
    BOX_COLUMNS, BOX_DEPTH, SPARE, AssignKernels, Assignment, BoxTree, Move, Search, Span,
    relabel,
)

WIDEST_BOX = BOX_COLUMNS


cdef enum:
    COPIED = 512  # Centres in one item of work.

cdef struct Copy:
    Assignment* task
    const char* centers
    int64_t row_stride, column_stride


cdef void copy_centers(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Copy* copy = <Copy*>context
    cdef double* out = <double*>copy.task.centers
    cdef int64_t c, j
    for c in range(item * COPIED, min((item + 1) * COPIED, copy.task.k)):
        for j in range(copy.task.source.d):
            out[c * copy.task.stride + j] = (
                <const double*>(copy.centers + c * copy.row_stride + j * copy.column_stride))[0]


cdef class Arrays:
    """Memory that kernels borrow, by name."""

    def __cinit__(self):
        self.named = {}

    cdef void* zeros(self, str name, int64_t size) except NULL:
        """`size` bytes that start on a cache line, in place of the last of that name."""
        self.named.pop(name, None)
        cdef uint8_t[::1] memory = np.zeros(size + 64, np.uint8)
        cdef size_t skip = <uint8_t*>aligned(&memory[0]) - &memory[0]
        self.named[name] = memory.base[skip : skip + size]
        return &memory[skip]


cdef class DenseSearch:
    """Centres, labels, and the list of rows that last moved. A subclass adds `assign`.

    One in Python finds the labels in any way, and passes them to `relabel`.
    """

    def __init__(self, Matrix matrix, Team team):
        self.matrix, self.team, self.arrays = matrix, team, Arrays()
        self.task.source, self.task.stride = &matrix.source, padded(matrix.source.d, 8)
        self.task.labels = <int32_t*>self.arrays.zeros("labels", 4 * (matrix.source.n + SPARE))
        self.task.moves = <Move*>self.arrays.zeros("moves", sizeof(Move) * (matrix.source.n + 1))

    cdef int make_spans(self, int64_t rows) except -1:
        cdef int64_t i, n = self.task.source.n
        self.task.n_spans = (n + rows - 1) // rows
        self.task.spans = <Span*>self.arrays.zeros("spans", self.task.n_spans * sizeof(Span))
        for i in range(self.task.n_spans):
            self.task.spans[i] = Span(i * rows, min(n, (i + 1) * rows), 0)
        return 0

    cdef int prepare(self) except -1:
        """Get ready for new centres."""
        return self.make_spans(SPAN_ROWS)

    cdef int put_labels(self, labels) except -1:
        self.arrays.named["labels"].view(np.int32)[: len(labels)] = labels
        return 0

    cdef int check(self) except -1:
        """Call after a kernel has run."""
        self.team.check()
        if self.task.failed:
            raise FloatingPointError
        return 0

    def start(self, centers, guess=None):
        self.task.k, self.task.fresh = len(centers), True
        self.task.centers = <double*>self.arrays.zeros(
            "centers", 8 * self.task.k * self.task.stride)
        cdef const double[:, :] given = np.asarray(centers, np.float64)
        if given.shape[1] != self.task.source.d:
            raise ValueError("the centres and the rows differ in their columns")
        cdef Copy copy = Copy(
            &self.task, <const char*>&given[0, 0], given.strides[0], given.strides[1])
        with nogil:  # Thousands of wide centres take a while, most of it in page faults.
            run(&self.team.crew, copy_centers, &copy, (self.task.k + COPIED - 1) // COPIED)
        self.team.check()
        if guess is None:
            memset(self.task.labels, 0, 4 * self.task.source.n)
        else:
            self.put_labels(guess)
        self.prepare()

    def assign(self):
        raise NotImplementedError

    def relabel(self, const int32_t[::1] labels):
        cdef Span* span
        cdef int64_t i, row
        with nogil:
            for i in range(self.task.n_spans):
                span = &self.task.spans[i]
                span.moved = 0
                for row in range(span.start, span.stop):
                    relabel(&self.task, span, row, labels[row])

    def labels(self):
        return self.arrays.named["labels"].view(np.int32)[: self.task.source.n].copy()

    def centers(self):
        """A view, which an update changes."""
        padded_rows = self.arrays.named["centers"].view(np.float64).reshape(self.task.k, -1)
        return padded_rows[:, : self.task.source.d]


cdef class ExactSearch(DenseSearch):
    """Finds the nearest centres, with the help of what it learnt in earlier passes."""

    cdef const AssignKernels* kernels
    cdef bint relabelled  # What it has learnt holds only for its own labels.

    def __init__(self, Matrix matrix, Team team):
        super().__init__(matrix, team)
        self.kernels = <const AssignKernels*>kernel_table("assign")

    def relabel(self, labels):
        self.put_labels(labels)
        self.task.fresh = self.relabelled = True

    def assign(self):
        self.task.fresh, self.relabelled = self.task.fresh or self.relabelled, False
        with nogil:
            self.find()
        self.check()

    cdef void find(self) noexcept nogil:
        pass


cdef class BoundedSearch(ExactSearch):
    """For any width. A row keeps up to `most_groups` lower bounds.

    With `one_pass` it keeps none, and each assignment must have its own start.
    """

    cdef Search search
    cdef int64_t most_groups
    cdef bint one_pass

    def __init__(self, Matrix matrix, Team team, int64_t most_groups, bint one_pass=False):
        super().__init__(matrix, team)
        self.most_groups, self.one_pass = most_groups, one_pass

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
        if self.one_pass:
            self.search.one_pass, rows = True, self.team.crew.size * SPAN_ROWS
            self.search.packing = 1  # Only floats keep the gaps between near centres sharp.
        self.search.upper = <float*>self.arrays.zeros(
            "bounds", 4 * (rows * (groups + 1) + SPARE))
        self.search.lower = self.search.upper + rows
        if not self.kernels.open_search(&self.search, &self.task, groups, self.team.crew.size):
            raise MemoryError
        return 0

    cdef void find(self) noexcept nogil:
        self.kernels.search(&self.search, &self.team.crew)


cdef class BoxedSearch(ExactSearch):
    """For up to WIDEST_BOX columns and fewer than 2^31 rows; it works on a sorted copy."""

    cdef BoxTree tree
    cdef Source ordered

    def __init__(self, Matrix matrix, Team team):
        super().__init__(matrix, team)
        cdef BoxTree* tree = &self.tree
        cdef int64_t i, n = matrix.source.n, d = matrix.source.d
        cdef bint built
        cdef double* weights = NULL
        tree.task, tree.n, tree.d, tree.pitch = &self.task, n, d, padded(n, 8) + 24
        tree.columns = <double*>self.arrays.zeros("columns", 8 * (d * tree.pitch + SPARE))
        tree.ids = <int32_t*>self.arrays.zeros("ids", 6 * n)
        tree.cells = <uint16_t*>(tree.ids + n)
        tree.targets, tree.spare = self.task.labels, <double*>self.task.moves
        with nogil:
            built = self.kernels.build_boxes(tree, &matrix.source, &team.crew)
        self.check()
        if not built:
            raise MemoryError
        if matrix.source.weights or matrix.source.scale:
            weights = <double*>self.arrays.zeros("weights", 8 * n)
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
        self.tree.candidates = <int32_t*>self.arrays.zeros("candidates", 5 * room)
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
            if scale:
                for i in range(self.tree.n):
                    out[i] *= scale[i] != 0
        return labels
