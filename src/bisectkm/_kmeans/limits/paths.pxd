# The least-cost flow within the limits, by successive shortest paths (Ahuja, Magnanti and Orlin,
# "Network Flows", chapter 9).
#
# Every row always lies on arcs of the least cost plus price. The flow is then the best one as soon
# as each load is `high` where the price is positive, `low` where it is negative, and between the
# two where it is 0. A centre with too much sheds it along the cheapest path to one with room, and
# prices rise behind it: `sign` is 1. With too little, all is mirrored: `sign` is -1.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from bisectkm._kmeans.limits.network cimport (
    Edge, Move, Network, Node, begin_search, cheapest, reach, set_flow, settle_next,
)
from common.team cimport interrupted


cdef inline double room(
    const Network* net, const Node* node, int sign, double price
) noexcept nogil:
    """What a centre can take (or, mirrored, give) at some price. A surplus is negative room."""
    if sign > 0:
        return (net.low if price < 0 else net.high) - node.load
    return node.load - (net.high if price > 0 else net.low)


cdef inline bint _stops_at_zero(const Network* net, const Node* node, int sign) noexcept nogil:
    """Whether the price is on its way to 0, where the centre will have room."""
    return sign * node.price < 0 and room(net, node, sign, 0) > net.rounding


cdef inline int32_t _search(Network* net, int32_t start, int sign) noexcept nogil:
    """Dijkstra's search for room. Move the prices so that the path to it costs nothing.

    Return the centre where the path ends, or -1 if there is none.
    """
    cdef double limit = INFINITY, base, distance
    cdef int32_t e, end = -1, center
    cdef bint at_zero = False, stops
    cdef int64_t i, work = 0
    cdef Node* node
    cdef Node* other
    cdef Edge* edge
    begin_search(net, start)
    while True:
        center = settle_next(net, limit)
        if center < 0:
            break
        node = &net.nodes[center]
        if _stops_at_zero(net, node, sign) and node.distance + fabs(node.price) < limit:
            limit, end, at_zero = node.distance + fabs(node.price), center, True
        e = node.first_edge
        while e >= 0:
            center, edge = net.edges[e].head, &net.edges[e ^ (sign < 0)]
            other = &net.nodes[center]
            base = node.distance + sign * (other.price - node.price)
            if not other.settled and base + edge.least < min(other.distance, limit):
                distance = max(base + cheapest(net, edge), node.distance)
                if distance < min(other.distance, limit):
                    reach(net, center, distance, e)
                    if room(net, other, sign, other.price) > net.rounding:
                        limit, end, at_zero = distance, center, False
            e = net.edges[e].next
            work += 16
    interrupted(net.crew, 0, work)
    if end < 0:
        return -1
    for i in range(net.n_reached):
        node = &net.nodes[net.reached[i]]
        if node.settled:
            stops = _stops_at_zero(net, node, sign)
            node.price += sign * (limit - node.distance)
            if stops and sign * node.price > 0:  # Only by rounding.
                node.price = 0
    if at_zero:
        net.nodes[end].price = 0
    return end


cdef inline void _augment(Network* net, int32_t start, int32_t end, int sign) noexcept nogil:
    """Send as much as the path of the last search can carry."""
    cdef const Node* first = &net.nodes[start]
    cdef const Node* last = &net.nodes[end]
    cdef double surplus = -room(net, first, sign, first.price)
    cdef double amount = min(surplus, room(net, last, sign, last.price))
    cdef int32_t center = end
    cdef int64_t i, count = 0
    cdef Move move
    if amount <= net.rounding:
        return
    # A move lists others, which may come first on the path's edges; so note them all beforehand.
    while center != start:
        move = net.edges[net.nodes[center].via ^ (sign < 0)].moves.items[0]
        amount = min(amount, net.arcs[move.source].flow)
        net.path[count] = move
        count += 1
        center = net.edges[net.nodes[center].via ^ 1].head
    for i in range(count):
        move = net.path[i]
        set_flow(net, move.source, net.arcs[move.source].flow - amount)
        set_flow(net, move.target, net.arcs[move.target].flow + amount)


cdef inline int balance(Network* net, bint persist) noexcept nogil:
    """Return 0, or the sign of a search that found no room among the centres that it reached.

    With `persist`, leave such a centre as it is and go on with the others.
    """
    cdef int32_t center, end
    cdef int sign
    cdef bint moved = True
    cdef const Node* node
    while moved:
        moved = False
        for center in range(net.k):
            node = &net.nodes[center]
            for sign in range(1, -2, -2):
                while room(net, node, sign, node.price) < -net.rounding:
                    if net.out_of_memory or interrupted(net.crew, 0, 100):
                        return 0
                    end = _search(net, center, sign)
                    if end < 0:
                        if persist:
                            break
                        return sign
                    _augment(net, center, end, sign)
                    moved = not persist
    return 0


cdef inline void center_prices(Network* net, int sweeps) noexcept nogil:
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
                other = net.nodes[net.edges[e].head].price
                highest = min(highest, other + cheapest(net, &net.edges[e]))
                lowest = max(lowest, other - cheapest(net, &net.edges[e ^ 1]))
                e = net.edges[e].next
            if -INFINITY < lowest < highest < INFINITY:
                net.nodes[center].price = (lowest + highest) / 2
