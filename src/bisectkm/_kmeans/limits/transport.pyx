"""The assignment of rows to centres under limits on the loads: the owner of a network's memory."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.stdlib cimport calloc, free, realloc

from bisectkm._base.native cimport Team
from bisectkm._kmeans.limits.mend cimport WIDEST, Link, Mending, mend, polish
from bisectkm._kmeans.limits.network cimport (
    Arc, Move, Network, Node, clear_moves, drop_edges, grow_edges, is_cheaper, list_move,
    list_moves_from, main_arc, place_row, priced, size_of,
)
from bisectkm._kmeans.limits.paths cimport Outcome, balance
from bisectkm._kmeans.limits.separate cimport center_prices
from common.team cimport interrupted

PAUSED, STUCK = Outcome.PAUSED, Outcome.STUCK


cdef enum:
    WORK_PER_CENTER = 50_000  # Links that one call of `mend` may try.


cdef inline bint add_arcs(
    Network* net, int32_t row, const int32_t* centers, const double* costs, int64_t count,
    bint may_move,
) noexcept nogil:
    """Return whether the row took one of the new arcs."""
    cdef int32_t own = main_arc(net, row), best = own, first_new = net.n_arcs, arc, new
    cdef int64_t j
    for j in range(count):
        arc = net.first_arc[row]
        while arc >= 0 and net.arcs[arc].center != centers[j]:
            arc = net.arcs[arc].next
        if arc < 0 and costs[j] < INFINITY:
            new = net.n_arcs
            net.arcs[new] = Arc(costs[j], 0, row, centers[j], net.first_arc[row])
            net.first_arc[row] = new
            net.n_arcs += 1
            if best < 0 or (may_move and is_cheaper(net, new, best)):
                best = new
    if best != own:
        place_row(net, best)
        return True
    arc = net.first_arc[row]
    while arc >= 0:
        if net.arcs[arc].flow > 0:
            for new in range(first_new, net.n_arcs):
                list_move(net, arc, new)
        arc = net.arcs[arc].next
    return False


cdef class Transport:
    """The least-cost assignment of n rows to k centres, among the pairs that it was offered."""

    cdef Network net
    cdef Team team
    cdef object sizes

    def __init__(self, int64_t n, int64_t k, const double[::1] sizes, Team team not None):
        cdef Network* net = &self.net
        cdef int64_t center
        self.team, self.sizes = team, sizes
        net.n, net.k, net.crew = n, k, &team.crew
        net.mean_size = 1
        if sizes is not None:
            net.sizes, net.mean_size = &sizes[0], np.mean(sizes)
            net.rounding = 1e-11 * np.sum(sizes) / k
        net.first_arc = <int32_t*>calloc(n, sizeof(int32_t))
        net.nodes = <Node*>calloc(k, sizeof(Node))
        net.reached = <int32_t*>calloc(k, sizeof(int32_t))
        net.path = <Move*>calloc(k, sizeof(Move))
        if not (net.first_arc and net.nodes and net.reached and net.path and grow_edges(net)):
            raise MemoryError
        for center in range(k):
            net.nodes[center].distance, net.nodes[center].first_edge = INFINITY, -1

    def __dealloc__(self):
        cdef int64_t edge
        for edge in range(self.net.n_edges):
            free(self.net.edges[edge].moves.items)
        free(self.net.edges)
        free(self.net.table)
        free(self.net.arcs)
        free(self.net.first_arc)
        free(self.net.nodes)
        free(self.net.reached)
        free(self.net.path)
        free(self.net.queue.items)

    cdef int check(self) except -1:
        self.team.check()
        if self.net.out_of_memory:
            raise MemoryError
        return 0

    def reset(self, const double[::1] prices, const double[::1] loads=None):
        """Forget all arcs. Prices near the final ones save time. `loads` are of other rows."""
        cdef int64_t i, idle = 0
        for i in range(0, self.net.n_edges, 2):
            idle += self.net.edges[i].moves.size + self.net.edges[i + 1].moves.size == 0
        if 8 * idle > self.net.n_edges:  # Edges keep their memory, unless a quarter are unused.
            drop_edges(&self.net)
        clear_moves(&self.net)
        self.net.n_arcs, self.net.heaviest, self.net.newtons_left = 0, INFINITY, 4
        for i in range(self.net.n):
            self.net.first_arc[i] = -1
        for i in range(self.net.k):
            self.net.nodes[i].price = prices[i]
            self.net.nodes[i].load = 0 if loads is None else loads[i]

    def offer(
        self, const int64_t[::1] rows, const int32_t[:, ::1] centers, const double[:, ::1] costs,
        bint may_move=True,
    ):
        """Let rows[i] take centers[i] at costs[i], where those are finite.

        Return how many rows took one at once, as the cheapest. The first wins a tie.
        """
        cdef Network* net = &self.net
        cdef int64_t i, moved = 0, width = centers.shape[1]
        cdef int64_t needed = net.n_arcs + rows.shape[0] * width
        cdef Arc* arcs
        if needed > INT32_MAX:
            raise ValueError("X has too many rows for k-means under limits")
        if needed > net.arc_room:
            needed = max(needed + needed // 4, net.n * min(width, 4))
            arcs = <Arc*>realloc(net.arcs, needed * sizeof(Arc))
            if not arcs:
                raise MemoryError
            net.arcs, net.arc_room = arcs, needed
        with nogil:
            for i in range(rows.shape[0]):
                moved += add_arcs(net, rows[i], &centers[i, 0], &costs[i, 0], width, may_move)
                if i % 1024 == 0 and interrupted(net.crew, 0, 16384 * width):
                    break
        net.upset |= 16 * moved > net.n
        self.check()
        return moved

    def solve(self, double low, double high, double slack, int64_t most_work, bint persist=False):
        """Bring each load within `slack` of the limits, splitting rows if need be, and return 0.

        Otherwise some centres are STUCK, which with `persist` they stay. Or it has PAUSED, having
        looked at `most_work` edges.
        """
        cdef int outcome
        self.net.low, self.net.high, self.net.slack = low, high, slack
        with nogil:
            outcome = balance(&self.net, most_work, persist)
        self.check()
        return outcome

    def stuck(self, int sign):
        """The centres that have too much (1) or too little (-1), and no arc to mend that by."""
        return np.array([self.net.nodes[i].stuck[sign < 0] for i in range(self.net.k)], bool)

    def pin(self, double heaviest):
        """Give each row above this size to its main centre, and let `solve` move it no more."""
        cdef int64_t row
        self.net.heaviest = heaviest
        with nogil:
            for row in range(self.net.n):
                if size_of(&self.net, row) > heaviest and self.net.first_arc[row] >= 0:
                    place_row(&self.net, main_arc(&self.net, row))
        self.check()

    def place(self, const int32_t[::1] labels, const double[::1] prices):
        """Give each row wholly to a centre that it has been offered, and free the pinned ones."""
        cdef Network* net = &self.net
        cdef int64_t i
        cdef Arc* arc
        with nogil:
            clear_moves(net)
            net.heaviest = INFINITY
            for i in range(net.k):
                net.nodes[i].price, net.nodes[i].load = prices[i], 0
            for i in range(net.n_arcs):
                net.arcs[i].flow = 0
            for i in range(net.n_arcs):
                arc = &net.arcs[i]
                if arc.center == labels[arc.row]:
                    arc.flow = size_of(net, arc.row)
                    net.nodes[arc.center].load += arc.flow
                    list_moves_from(net, i)
        self.check()

    def mend(self, double low, double high, int width, int64_t most_settled, double toll):
        """After `place`, bring loads within the limits without splitting a row, if it can."""
        cdef Mending job
        job.links = <Link*>calloc(self.net.k, sizeof(Link))
        if not job.links:
            raise MemoryError
        job.width, job.most_settled, job.toll = min(width, WIDEST), most_settled, toll
        job.fee = toll * self.net.mean_size / 8
        job.work_left = WORK_PER_CENTER * (self.net.k + 200)
        self.net.low, self.net.high = low, high
        with nogil:
            mend(&self.net, &job)
        free(job.links)
        self.check()

    def polish(self, double low, double high, int width):
        """After `place`, lower the cost as far as the limits allow, without splitting a row."""
        self.net.low, self.net.high = low, high
        with nogil:
            polish(&self.net, min(width, WIDEST))
        self.check()

    def centered_prices(self, int sweeps):
        cdef double[::1] prices = self.prices()
        with nogil:
            center_prices(&self.net, &prices[0], sweeps)
        return prices.base

    def prices(self):
        return np.array([self.net.nodes[center].price for center in range(self.net.k)])

    def margins(self):
        """For each row: by how much its second cheapest arc is dearer than its cheapest."""
        cdef double[::1] margins = np.empty(self.net.n)
        cdef double first, second, cost
        cdef int64_t row
        cdef int32_t arc
        with nogil:
            for row in range(self.net.n):
                first, second, arc = INFINITY, INFINITY, self.net.first_arc[row]
                while arc >= 0:
                    cost = priced(&self.net, arc)
                    first, second = min(first, cost), min(second, max(first, cost))
                    arc = self.net.arcs[arc].next
                margins[row] = second - first if second < INFINITY else INFINITY
        return margins.base

    def assignment(self):
        """For each row: the centre that has the most of it, and its cost there; or -1 and inf."""
        cdef int32_t[::1] labels = np.full(self.net.n, -1, np.int32)
        cdef double[::1] costs = np.full(self.net.n, INFINITY)
        cdef int64_t row
        cdef int32_t arc
        with nogil:
            for row in range(self.net.n):
                arc = main_arc(&self.net, row)
                if arc >= 0:
                    labels[row], costs[row] = self.net.arcs[arc].center, self.net.arcs[arc].cost
        return labels.base, costs.base
