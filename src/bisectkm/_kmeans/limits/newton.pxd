# Newton's method on all the prices at once, as in semi-discrete optimal transport.
#
# Shortest paths carry a surplus across thousands of centres only a row at a time. But the flow over
# an edge is roughly proportional to the change in the difference of its prices, like a current.
# That linear model finds the smooth part of the prices, and leaves only short paths to be found.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport calloc, free

from bisectkm._kmeans.limits.network cimport Edge, Network, return_to_cheapest
from common.matrix cimport carve
from common.team cimport interrupted


cdef struct Model:
    double* by_pair  # For each pair of edges, its conductance: the flow for each unit of price.
    double* conductances  # The same, by centre from `starts`, beside the centres in `heads`.
    int32_t* heads
    int64_t* starts
    double* steps  # The change in each price.


cdef inline void _add_conductances(const Network* net, Model* model, int32_t center) noexcept nogil:
    """Add the centre's half: the density of its moves that cost under a quarter of their mean."""
    cdef double mass = 0, total = 0, rise, flow, cheap
    cdef int32_t e = net.nodes[center].first_edge
    cdef int64_t i
    cdef const Edge* edge
    while e >= 0:
        edge = &net.edges[e]
        rise = net.nodes[edge.head].price - net.nodes[center].price
        for i in range(edge.moves.size):
            flow = net.arcs[edge.moves.items[i].source].flow
            mass, total = mass + flow, total + flow * (edge.moves.items[i].cost + rise)
        e = edge.next
    if not total > 0:
        return
    cheap, e = total / mass / 4, net.nodes[center].first_edge
    while e >= 0:
        edge, mass = &net.edges[e], 0
        rise = net.nodes[edge.head].price - net.nodes[center].price
        for i in range(edge.moves.size):
            if edge.moves.items[i].cost + rise < cheap:
                mass += net.arcs[edge.moves.items[i].source].flow
        model.by_pair[e // 2] += mass / cheap / 2
        e = edge.next


cdef inline void _measure(const Network* net, Model* model) noexcept nogil:
    cdef int32_t center, e
    cdef int64_t count = 0
    for center in range(net.k):
        _add_conductances(net, model, center)
    for center in range(net.k):
        e = net.nodes[center].first_edge
        while e >= 0:
            model.conductances[count], model.heads[count] = model.by_pair[e // 2], net.edges[e].head
            count += model.by_pair[e // 2] > 0
            e = net.edges[e].next
        model.starts[center + 1] = count


cdef inline double _longest_step(const Network* net) noexcept nogil:
    """About what shifts each border by a cluster's width. Stuck centres would drift far."""
    cdef double total = 0
    cdef int64_t arc
    for arc in range(net.n_arcs):
        total += net.arcs[arc].cost * net.arcs[arc].flow
    return 8 * sqrt(<double>net.k) * total / (net.n * net.mean_size)


cdef inline void _solve(Network* net, Model* model) noexcept nogil:
    """By projected successive over-relaxation.

    From one centre to the next the model is mostly noise, so the last two sweeps only average.
    """
    cdef double side = sqrt(<double>net.k), factor = 2 / (1 + 3 / side)
    cdef double total, pull, load, price, step, longest = _longest_step(net)
    cdef int64_t sweeps_left, center, i
    for sweeps_left in range(<int64_t>(2 * side) + 2, 0, -1):
        for center in range(net.k):
            total, pull, price, step = 0, 0, net.nodes[center].price, model.steps[center]
            for i in range(model.starts[center], model.starts[center + 1]):
                total += model.conductances[i]
                pull += model.conductances[i] * model.steps[model.heads[i]]
            if total > 0 and sweeps_left > 2:
                load, total = net.nodes[center].load + pull - total * step, factor / total
                step = max(
                    step + (load - net.high) * total, min(step + (load - net.low) * total, -price))
            elif total > 0 and (price + step) * (price + pull / total) > 0:
                step = pull / total
            model.steps[center] = max(min(step, longest), -longest)
        if interrupted(net.crew, 0, net.n_edges):
            return


cdef inline double _slope(const Network* net, const double* steps, int side) noexcept nogil:
    """Of the dual objective along the steps, just after (1) or before (-1) the present prices."""
    cdef double total = 0, price, step
    cdef int64_t center
    for center in range(net.k):
        price, step = net.nodes[center].price, steps[center]
        if price > 0 or (price == 0 and side * step > 0):
            total += step * (net.nodes[center].load - net.high)
        else:
            total += step * (net.nodes[center].load - net.low)
    return total


cdef inline void _advance(Network* net, const double* steps, double share) noexcept nogil:
    cdef int64_t center
    for center in range(net.k):
        net.nodes[center].price += share * steps[center]
    return_to_cheapest(net)


cdef inline bint _take_step(Network* net, Model* model) noexcept nogil:
    """Return whether the model was good enough for another."""
    cdef double before, after
    _measure(net, model)
    _solve(net, model)
    before = _slope(net, model.steps, 1)
    if not 0 < before < INFINITY:
        return False
    _advance(net, model.steps, 1)
    after = _slope(net, model.steps, -1)
    if after < -before / 4:  # Go back to about where the slope is 0.
        _advance(net, model.steps, after / (before - after))
    return after > -1.5 * before


cdef inline int64_t _lay_out(const Network* net, Model* model, char* base) noexcept nogil:
    cdef int64_t used = 0
    model.by_pair = <double*>carve(base, &used, 4 * net.n_edges)
    model.conductances = <double*>carve(base, &used, 8 * net.n_edges + 8)
    model.heads = <int32_t*>carve(base, &used, 4 * net.n_edges + 4)
    model.starts = <int64_t*>carve(base, &used, 8 * net.k + 8)
    model.steps = <double*>carve(base, &used, 8 * net.k)
    return used


cdef inline bint take_newton_steps(Network* net) noexcept nogil:
    """Return whether the model held to the end."""
    cdef Model model
    cdef char* memory
    cdef bint goes_on
    cdef int _
    return_to_cheapest(net)
    for _ in range(4):
        memory = <char*>calloc(_lay_out(net, &model, NULL), 1)  # A step may add edges.
        if not memory:
            net.out_of_memory = True
            return False
        _lay_out(net, &model, memory)
        goes_on = _take_step(net, &model)
        free(memory)
        if not goes_on:
            return False
    return True
