# Prices for `predict`, which leave no row tied between two centres where that can be helped.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from bisectkm._kmeans.limits.network cimport Edge, Move, Network


cdef inline double _least_cost(const Network* net, const Edge* edge) noexcept nogil:
    """As `cheapest`, but it changes nothing."""
    cdef const Move* moves = edge.moves.items
    cdef double least = INFINITY
    cdef int64_t i
    if edge.moves.size and net.arcs[moves[0].source].flow > 0:
        return moves[0].cost
    for i in range(edge.moves.size):
        if moves[i].cost < least and net.arcs[moves[i].source].flow > 0:
            least = moves[i].cost
    return least


cdef inline void center_prices(const Network* net, double* prices, int sweeps) noexcept nogil:
    """Move each price to the middle of the range in which no row would change its centre.

    The paths leave a row exactly on most boundaries. After this, its centre wins outright.
    """
    cdef double lowest, highest, other
    cdef int32_t center, e
    cdef int _
    for _ in range(sweeps):
        for center in range(net.k):
            lowest, highest, e = -INFINITY, INFINITY, net.nodes[center].first_edge
            while e >= 0:
                other = prices[net.edges[e].head]
                highest = min(highest, other + _least_cost(net, &net.edges[e]))
                lowest = max(lowest, other - _least_cost(net, &net.edges[e ^ 1]))
                e = net.edges[e].next
            if -INFINITY < lowest < highest < INFINITY:
                prices[center] = (lowest + highest) / 2
