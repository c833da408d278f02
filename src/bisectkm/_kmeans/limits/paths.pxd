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
    Edge, Move, Network, Node, begin_search, cheapest, is_cheaper, make_move, reach,
    return_to_cheapest, settle_next,
)
from bisectkm._kmeans.limits.newton cimport take_newton_steps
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
    node = &net.nodes[start]
    if sign * node.price < 0 and room(net, node, sign, 0) >= -net.rounding:
        limit, end, at_zero = fabs(node.price), start, True  # There its surplus is gone.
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
    net.work, net.searches = net.work + work, net.searches + 1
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


cdef inline double _send_cheapest(
    Network* net, int32_t start, int32_t end, int sign, double amount
) noexcept nogil:
    """Along the path of the last search, by the first move of each edge. Return how much."""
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
    return amount


cdef inline bint _is_free(Network* net, int32_t start, int32_t end, int sign) noexcept nogil:
    """Whether the path of the last search still costs nothing, as it does for copies of a row."""
    cdef Edge* edge
    while end != start:
        edge = &net.edges[net.nodes[end].via ^ (sign < 0)]
        if cheapest(net, edge) == INFINITY:
            return False
        if is_cheaper(net, edge.moves.items[0].source, edge.moves.items[0].target):
            return False
        end = net.edges[net.nodes[end].via ^ 1].head
    return True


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


cdef inline double _imbalance(const Network* net) noexcept nogil:
    """What all the centres have too much or too little."""
    cdef double total = 0
    cdef const Node* node
    cdef int64_t center
    for center in range(net.k):
        node = &net.nodes[center]
        total += max(-room(net, node, 1, node.price), -room(net, node, -1, node.price), 0)
    return total


cdef inline bint _needs_newton(const Network* net) noexcept nogil:
    """Whether the searches have taken as long as its steps would, and will take as long again."""
    cdef int64_t cost = 10 * net.n_edges + net.n // 2
    if net.newtons_left <= 0 or net.work < net.newton_work + cost:
        return False
    if net.searches % (net.k // 8 + 1):  # The next test looks at every centre.
        return False
    return _imbalance(net) / net.mean_size * net.work / net.searches > cost


cdef inline void _choose_chunk(Network* net, double most) noexcept nogil:
    cdef double total = _imbalance(net), least = net.mean_size / 8 if net.sizes else 2, chunk
    chunk = min(most, total / net.k / 2)
    net.chunk = 0 if chunk < least else chunk if net.sizes else floor(chunk)
    net.chunks_left = 8 * net.k + <int64_t>(total / max(chunk, least))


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
            while -room(net, node, sign, node.price) > max(net.chunk, net.slack) + net.rounding:
                if node.stuck[sign < 0]:
                    break
                if net.out_of_memory or interrupted(net.crew, 0, 100):
                    return DONE
                if net.chunk and net.chunks_left <= 0:
                    return DONE
                if net.work > most_work:
                    return PAUSED
                if _needs_newton(net):
                    net.newtons_left = net.newtons_left - 1 if take_newton_steps(net) else 0
                    net.newton_work = 2 * net.work
                    _choose_chunk(net, INFINITY)
                    return MOVED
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
                while amount > net.rounding:
                    amount -= _send_cheapest(net, center, end, sign, amount)
                    if not _is_free(net, center, end, sign):
                        break
    return STUCK if stuck else MOVED if moved else DONE


cdef inline Outcome balance(Network* net, int64_t most_work, bint persist) noexcept nogil:
    """With `persist`, centres that are stuck stay as they are."""
    cdef Outcome outcome
    net.work = net.searches = net.newton_work = 0
    if net.upset:
        return_to_cheapest(net)
        _choose_chunk(net, INFINITY)
        net.upset = False
    while True:
        outcome = _pass(net, most_work)
        if persist and outcome == STUCK:
            outcome = DONE
        if outcome == DONE and net.chunk:
            return_to_cheapest(net)
            _choose_chunk(net, net.chunk / 2)
        elif outcome != MOVED:
            return outcome
