"""The 2-means loop, and the entries through which Python runs it on a batch of nodes."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from bisectkm._base.native cimport Matrix, Team, kernel_table
from kernel.split.types cimport COUNT, Rows, SplitKernels, weight_at
from two_means.assign cimport assign, dissolve_band, end_assignment
from two_means.balance cimport balance, balanced_sse
from two_means.decision cimport decide, update
from two_means.measures cimport farthest
from two_means.nodes cimport make_children, make_root, open_node, set_origin
from two_means.passes cimport add_row, cancelled, post_move
from two_means.reference cimport reference_sse
from two_means.schedule cimport Batch, run_batch
from two_means.starts cimport choose_pivots, far_apart_rows, row_values
from two_means.state cimport (
    PRINCIPAL, Engine, Node, Policy, Split, Task, close_engine, fit_work, open_engine, work_of,
)
from two_means.steps cimport MODERATE, PASSES, SERIAL, Cost, Group, alone, step


cdef bint two_means(Group* g) noexcept nogil:
    """Lloyd's algorithm from each split's pivots. The sides are those of the last pivots.

    False means that the fit is cancelled.
    """
    cdef int64_t i, unsettled = g.count
    while unsettled:
        if not (assign(g) and step(g, end_pass, MODERATE)):
            return False
        unsettled = 0
        for i in range(g.count):
            unsettled += not g.splits[i].settled
    for i in range(g.count):
        g.splits[i].settled = False
    return True


cdef void end_pass(Split* s) noexcept nogil:
    cdef const Policy* policy = &s.engine.policy
    end_assignment(s)
    s.refilled = not policy.reference and not s.refilled and refill(s)
    decide(s)
    if s.settled:
        dissolve_band(s)


cdef inline bint one_sided(const Split* s) noexcept nogil:
    return s.sums[COUNT] == 0 or s.sums[COUNT + 1] == 0


cdef bint refill(Split* s) noexcept nogil:
    """If a side is empty, give it the row that is farthest from the other pivot."""
    if not one_sided(s):
        return False
    cdef int full = s.sums[COUNT] == 0
    cdef double* row = work_of(s.engine, s.worker)
    s.banded = False
    cdef int64_t position = farthest(s, &s.rows, s.pivots + full * s.span, row_values(s))
    s.engine.row_kernels.fetch(&s.rows, position, row)
    add_row(s, s.sums, full, row, -weight_at(&s.rows, position))
    add_row(s, s.sums, 1 - full, row, weight_at(&s.rows, position))
    return True


cdef void start_trial(Split* s) noexcept nogil:
    choose_pivots(s)
    s.passes, s.error, s.refilled, s.untouched[0], s.untouched[1] = 0, 0, False, True, True


cdef void end_trial(Split* s) noexcept nogil:
    """Keep the pivots if they are the best so far. A balanced split is judged after its cut."""
    cdef double sse = s.side_sse[0] + s.side_sse[1]
    if s.engine.policy.balanced:
        sse = balanced_sse(s)
    if s.trial == 0 or sse < s.least_sse:
        s.best_trial, s.least_sse = s.trial, sse
        memcpy(s.best, s.pivots, 2 * s.span * sizeof(double))


cdef void reassign(Split* s) noexcept nogil:
    cdef Group group = alone(s)
    s.passes = 1  # Neither a rough pass, nor one that starts a band.
    if assign(&group):
        end_assignment(s)
        update(s)


cdef void choose_sides(Split* s) noexcept nogil:
    """After the trials: fix the side of each row, and post the move of the rows."""
    cdef const Policy* policy = &s.engine.policy
    cdef Group group = alone(s)
    if s.doubtful:
        s.careful = True
        start_trial(s)
        two_means(&group)
    if policy.trials > 1 and (s.best_trial != s.trial or policy.balanced):
        memcpy(s.pivots, s.best, 2 * s.span * sizeof(double))
        reassign(s)
    if one_sided(s) and not policy.reference:
        far_apart_rows(s)
        reassign(s)
    if policy.balanced:
        s.task.node.offset = balance(s, s.task.share)
    if not cancelled(s):
        post_move(s, s.second, True)


cdef void split_group(Group* g) noexcept nogil:
    cdef const Policy* policy = &g.engine.policy
    cdef bint dense = g.engine.buffers[0].source.indptr == NULL
    cdef Cost start_cost, ending_cost = MODERATE
    cdef int64_t i, trial
    if policy.balanced:
        ending_cost = SERIAL
    elif policy.trials > 1 or policy.radii or policy.reference:
        ending_cost = PASSES
    step(g, set_origin, MODERATE)
    for trial in range(policy.trials):
        for i in range(g.count):
            g.splits[i].trial = trial
        start_cost = SERIAL if dense and policy.start == PRINCIPAL and trial == 0 else PASSES
        if not (step(g, start_trial, start_cost) and two_means(g)):
            return
        if policy.trials > 1:
            step(g, end_trial, ending_cost)
    step(g, choose_sides, ending_cost)
    step(g, make_children, ending_cost)


cdef void call_observer(void* bisector, const Split* s) noexcept nogil:
    cdef Py_ssize_t size = 2 * s.span * sizeof(double)
    with gil:
        try:
            (<Bisector>bisector).observer(
                s.passes, (<const char*>s.pivots)[:size], (<const char*>s.centers)[:size])
        except BaseException as error:
            (<Bisector>bisector).team.fail(error)


cdef class Bisector:
    """The engine on one matrix. The caller owns every array; see `bisectkm._bisect.splitter`.

    `ids` is (2, rows + 8). For narrow rows, `columns` is the bytes of a (2, d, rows + 8) array and
    `weights`, if there are any, is shaped like `ids`.
    """

    cdef Engine engine
    cdef Team team
    cdef int workers
    cdef object borrowed
    cdef object observer

    def __init__(
        self, Matrix matrix not None, Team team not None, Policy policy, int64_t count,
        int64_t[:, ::1] ids, unsigned char[:, :, ::1] columns, double[:, ::1] weights,
        observer=None,
    ):
        cdef const SplitKernels* kernels = <const SplitKernels*>kernel_table("split")
        cdef Engine* engine = &self.engine
        cdef int i
        self.team, self.workers, self.observer = team, team.crew.size, observer
        self.borrowed = matrix, ids, columns, weights
        engine.kernels, engine.crew, engine.policy = kernels, &team.crew, policy
        engine.row_kernels, engine.row_cost = &kernels.wide, matrix.source.d
        if matrix.source.indptr:
            engine.row_kernels = &kernels.sparse
            engine.row_cost = 1 + matrix.source.indptr[matrix.source.n] / <double>matrix.source.n
        for i in range(2):
            engine.buffers[i] = Rows(
                &matrix.source, count, matrix.source.d, &ids[i, 0], NULL, ids.shape[1], 0, NULL)
            if columns is not None:
                engine.row_kernels = &kernels.narrow
                engine.buffers[i].columns = <char*>&columns[i, 0, 0]
                engine.buffers[i].item_size = columns.shape[2] // ids.shape[1]
            if weights is not None:
                engine.buffers[i].weights = &weights[i, 0]
        if observer is not None:
            engine.observe, engine.observer = call_observer, <void*>self
        if not open_engine(engine):
            raise MemoryError()

    def __dealloc__(self):
        close_engine(&self.engine, self.workers)

    cdef int check(self) except -1:
        self.team.check()
        if self.engine.out_of_memory:
            raise MemoryError()
        return 0

    def root(self, const int64_t[::1] ids, Node[::1] nodes, double[::1] center):
        """Take in the rows that `ids` names (None: all), and describe them in nodes[0]."""
        cdef const int64_t* named = NULL
        if ids is not None:
            named = &ids[0]
        with nogil:
            make_root(&self.engine, named, &nodes[0], &center[0])
        self.check()

    def split(
        self, Node[::1] nodes, const int64_t[::1] picked, int64_t first_child,
        const int64_t[::1] edges, const double[::1] parents, double[::1] centers,
        double[::1] pivots, const double[::1] starts, const double[::1] shares,
    ):
        """Split the picked nodes into nodes from `first_child` on. Put the largest first.

        The `Batch` of src/two_means/schedule.pxd explains `edges`, which may be None.
        """
        cdef int64_t i, d = self.engine.buffers[0].d
        cdef Task first = Task(
            NULL, &nodes[first_child], d, &parents[0], NULL, 0, &centers[0], &pivots[0])
        cdef Batch batch = Batch(
            split_group, &self.engine, &nodes[0], &picked[0], NULL, first, NULL, picked.shape[0],
            0, 1)
        if edges is not None:
            batch.edges = &edges[0]
            for i in range(batch.count):
                if not fit_work(&self.engine, edges[i + 1] - edges[i]):
                    raise MemoryError()
        if starts is not None:
            batch.first.starts = &starts[0]
        if shares is not None:
            batch.shares = &shares[0]
        with nogil:
            run_batch(&batch)
        self.check()


def literal_sse(const double[::1] x, const double[::1] y, bint whole):
    """The SSE of some points, at least one, to the last bit as the reference program has it."""
    cdef double sse
    with nogil:
        sse = reference_sse(&x[0], &y[0], x.shape[0], whole)
    return sse


include "c_api.pxi"
