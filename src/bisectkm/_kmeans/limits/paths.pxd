# The least-cost flow within the limits, by successive shortest paths (Ahuja, Magnanti and Orlin,
# "Network Flows", chapter 9).
#
# Every row always lies on arcs of the least cost plus price. The flow is then the best one as soon
# as each load is `high` where the price is positive, `low` where it is negative, and between the
# two where it is 0. A centre with too much sheds it along the cheapest path to one with room, and
# prices rise behind it: `sign` is 1. With too little, all is mirrored: `sign` is -1.
#
# A path carries only as much as its cheapest moves. Large surpluses are therefore first sent in
# chunks, whatever further moves that takes, and then in ever smaller ones. After each size, the
# rows that this has left on dear arcs go back to cheap ones.

from libc.math cimport INFINITY, fabs, floor
from libc.stdint cimport int32_t, int64_t

from bisectkm._kmeans.limits.network cimport (
    Edge, Move, Network, Node, begin_search, cheapest, is_cheaper, make_move, reach, settle_next,
)
from common.team cimport interrupted


cdef enum Outcome:
    DONE
    STUCK
    PAUSED
    MOVED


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
            work += 1
    net.work += work
    interrupted(net.crew, 0, 16 * work)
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


cdef inline void _send_cheapest(
    Network* net, int32_t start, int32_t end, int sign, double amount
) noexcept nogil:
    """Along the path of the last search, by the first move of each edge."""
    cdef int32_t center = end
    cdef int64_t i, count = 0
    cdef Move move
    # A move lists others, which may come first on the path's edges; so note them all beforehand.
    while center != start:
        move = net.edges[net.nodes[center].via ^ (sign < 0)].moves.items[0]
        # A row that passes through a centre goes straight on, however little it has there.
        if count and move.target == net.path[count - 1].source:
            net.path[count - 1].source = move.source
        elif count and move.source == net.path[count - 1].target:
            net.path[count - 1].target = move.target
        else:
            net.path[count] = move
            count += 1
        center = net.edges[net.nodes[center].via ^ 1].head
    for i in range(count):
        amount = min(amount, net.arcs[net.path[i].source].flow)
    for i in range(count):
        # What no load feels is not split off other rows.
        if amount > net.rounding or net.arcs[net.path[i].source].flow == amount:
            make_move(net, net.path[i], amount)


cdef inline void _send_chunk(
    Network* net, int32_t start, int32_t end, int sign, double amount
) noexcept nogil:
    """Along the path of the last search, as far as the edges have moves."""
    cdef int32_t center = end, e
    cdef double left, part
    while center != start:
        e, left = net.nodes[center].via ^ (sign < 0), amount
        while left > 0 and cheapest(net, &net.edges[e]) < INFINITY:
            part = min(left, net.arcs[net.edges[e].moves.items[0].source].flow)
            make_move(net, net.edges[e].moves.items[0], part)
            left -= part
        amount -= left
        center = net.edges[net.nodes[center].via ^ 1].head


cdef inline void _return_to_cheapest(Network* net) noexcept nogil:
    cdef bint moved = True
    cdef int64_t e
    cdef Move move
    while moved and not net.out_of_memory:
        moved = False
        for e in range(net.n_edges):
            while cheapest(net, &net.edges[e]) < INFINITY:
                move = net.edges[e].moves.items[0]
                if not is_cheaper(net, move.target, move.source):
                    break
                make_move(net, move, net.arcs[move.source].flow)
                moved = True


cdef inline void _choose_chunk(Network* net, double most) noexcept nogil:
    """From the surpluses that are left."""
    cdef double total = 0, chunk
    cdef const Node* node
    cdef int64_t center
    for center in range(net.k):
        node = &net.nodes[center]
        total += max(-room(net, node, 1, node.price), -room(net, node, -1, node.price), 0)
    chunk = min(most, total / net.k / 2)
    net.chunk = 0 if chunk < net.least_chunk else chunk if net.sizes else floor(chunk)
    net.chunks_left = 8 * net.k + <int64_t>(total / max(chunk, net.least_chunk))


cdef inline Outcome _pass(Network* net, int64_t most_work) noexcept nogil:
    """Remove each centre's surplus, down to a chunk."""
    cdef int32_t center, end
    cdef int sign
    cdef bint moved = False, stuck = False
    cdef int64_t i
    cdef double amount
    cdef const Node* node
    for center in range(net.k):
        net.nodes[center].stuck[0] = net.nodes[center].stuck[1] = False
    for center in range(net.k):
        node = &net.nodes[center]
        for sign in range(1, -2, -2):
            while -room(net, node, sign, node.price) > net.chunk + net.rounding:
                if node.stuck[sign < 0]:
                    break
                if net.out_of_memory or interrupted(net.crew, 0, 100):
                    return DONE
                if net.chunk and net.chunks_left <= 0:
                    return DONE
                if net.work > most_work:
                    return PAUSED
                end = _search(net, center, sign)
                if end < 0:
                    for i in range(net.n_reached):
                        net.nodes[net.reached[i]].stuck[sign < 0] = True
                    stuck = True
                    break
                moved = True
                amount = min(
                    -room(net, node, sign, node.price),
                    room(net, &net.nodes[end], sign, net.nodes[end].price))
                if net.chunk and amount > net.rounding:
                    _send_chunk(net, center, end, sign, min(amount, net.chunk))
                    net.chunks_left -= 1
                    break  # The centres take turns, so that their prices move together.
                elif amount > net.rounding:
                    _send_cheapest(net, center, end, sign, amount)
    return STUCK if stuck else MOVED if moved else DONE


cdef inline Outcome balance(Network* net, int64_t most_work, bint persist) noexcept nogil:
    """With `persist`, make do with one pass for each size of chunk, even if centres are stuck."""
    cdef Outcome outcome
    net.work = 0
    if net.upset:
        _return_to_cheapest(net)
        _choose_chunk(net, INFINITY)
        net.upset = False
    while True:
        outcome = _pass(net, most_work)
        if persist and outcome != PAUSED:
            outcome = DONE
        if outcome == DONE and net.chunk:
            _return_to_cheapest(net)
            _choose_chunk(net, net.chunk / 2)
        elif outcome != MOVED:
            return outcome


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
