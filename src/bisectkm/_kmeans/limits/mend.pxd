# Bringing loads within the limits when rows have unequal sizes and may not be split.
#
# That is bin packing, so this is a search that can fail. It looks for a chain of centres that
# starts at one outside the limits. Each link moves a row or two either way, or swaps them. A chain
# is made if it lowers the total by which loads miss the limits, so the mending always ends.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from bisectkm._kmeans.limits.network cimport (
    Edge, Move, Network, begin_search, cheapest, place_row, reach, settle_next, size_of,
)
from common.team cimport interrupted


cdef enum:
    WIDEST = 64  # The most rows that are tried on each side of a link.

cdef struct Option:  # The moves of up to two rows along one edge.
    double size, cost
    int32_t first, second  # The arcs that they take, or -1.

cdef struct Link:  # The last link of the best chain to some centre.
    double arriving  # What it adds to that centre's load.
    double cost, gain  # Of the whole chain; the gain is that of the centres before this one.
    Option sent, returned
    int32_t origin

cdef struct Mending:
    Link* links  # By centre.
    int width  # Rows that are tried on each side of a link.
    int64_t most_settled  # In one search.
    double toll  # What a chain pays for each unit of load that it still has to place.
    double fee  # What it pays for each link, so that a chain of little gain is not the best.
    int64_t work_left  # Links that may still be tried.
    Link last  # Of the best whole chain so far.
    double score  # Its cost for each unit of gain.


cdef inline Option _nothing() noexcept nogil:
    return Option(0, 0, -1, -1)


cdef inline double miss(const Network* net, double load) noexcept nogil:
    return max(load - net.high, net.low - load, 0)


cdef inline bint _has_row(const Network* net, Option option, int32_t row) noexcept nogil:
    return (option.first >= 0 and net.arcs[option.first].row == row) or (
        option.second >= 0 and net.arcs[option.second].row == row)


cdef inline int _options(
    Network* net, Edge* edge, double prices, Option taken, int width, Option* out
) noexcept nogil:
    """No move, and then moves from the front of the edge's heap, where the cheap ones are."""
    cdef int count = 1
    cdef int64_t place
    cdef int32_t row
    cdef double size
    cdef Move move
    out[0] = _nothing()
    cheapest(net, edge)
    for place in range(edge.moves.size):
        move = edge.moves.items[place]
        row = net.arcs[move.source].row
        if net.arcs[move.source].flow > 0 and not _has_row(net, taken, row):
            size = size_of(net, row)
            out[count] = Option(size, size * (move.cost + prices), move.target, -1)
            count += 1
            if count > width:
                break
    return count


cdef inline int _with_pairs(Option* out, int singles, int width) noexcept nogil:
    """Fill the room that is left with moves of two rows, and return the new count."""
    cdef int i, j, count = singles
    for j in range(2, singles):
        for i in range(1, j):
            if count <= width and out[i].first != out[j].first:
                out[count] = out[i]
                out[count].size += out[j].size
                out[count].cost += out[j].cost
                out[count].second = out[j].first
                count += 1
    return count


cdef inline void _exchange(Network* net, Option sent, Option returned) noexcept nogil:
    cdef int32_t arc
    cdef int32_t[4] arcs = [sent.first, sent.second, returned.first, returned.second]
    for arc in arcs:
        if arc >= 0:
            place_row(net, arc)


cdef inline int64_t _extend(Network* net, Mending* job, int32_t center, int32_t e) noexcept nogil:
    """Try the links along one edge. Return how many there were."""
    cdef Option sent[WIDEST + 1]
    cdef Option returned[WIDEST + 1]
    cdef int32_t head = net.edges[e].head
    cdef Link before = job.links[center]
    cdef double load = net.nodes[center].load, other = net.nodes[head].load
    cdef double prices = net.nodes[head].price - net.nodes[center].price
    cdef double amount, gain, cost, left, distance
    cdef int i, j
    cdef int n_sent = _options(net, &net.edges[e], prices, before.returned, job.width, sent)
    cdef int n_returned = _options(net, &net.edges[e ^ 1], -prices, _nothing(), job.width, returned)
    n_sent = _with_pairs(sent, n_sent, job.width)
    n_returned = _with_pairs(returned, n_returned, job.width)
    for i in range(n_sent):
        for j in range(n_returned):
            amount = sent[i].size - returned[j].size
            gain = before.gain + miss(net, load) - miss(net, load + before.arriving - amount)
            if amount == 0 or gain <= net.rounding:
                continue
            cost = before.cost + job.fee + max(sent[i].cost, 0) + max(returned[j].cost, 0)
            left = miss(net, other + amount) - miss(net, other)
            cost += job.toll * max(left, 0)
            if gain - left > net.rounding and cost < job.score * (gain - left):
                job.score = cost / (gain - left)
                job.last = Link(amount, cost, gain, sent[i], returned[j], center)
            distance = cost / gain
            if left > 0 and distance < min(net.nodes[head].distance, job.score):
                job.links[head] = Link(amount, cost, gain, sent[i], returned[j], center)
                reach(net, head, distance, e)
    return n_sent * n_returned


cdef inline bint _make_chain(Network* net, Mending* job, int32_t start) noexcept nogil:
    """Make the chain from `start` that costs least for its gain. False if none was found."""
    cdef int32_t center, e
    cdef int64_t _, work = 0
    cdef Link link
    job.links[start], job.score = Link(0, 0, 0, _nothing(), _nothing(), -1), INFINITY
    begin_search(net, start)
    for _ in range(job.most_settled):
        center = settle_next(net, job.score)
        if center < 0:
            break
        e = net.nodes[center].first_edge
        while e >= 0:
            if not net.nodes[net.edges[e].head].settled:
                work += _extend(net, job, center, e)
            e = net.edges[e].next
    job.work_left -= work
    if interrupted(net.crew, 0, 8 * work) or job.score == INFINITY:
        return False
    link = job.last
    while link.origin >= 0:
        _exchange(net, link.sent, link.returned)
        link = job.links[link.origin]
    return True


cdef inline void mend(Network* net, Mending* job) noexcept nogil:
    """No row may be split."""
    cdef int32_t center
    cdef int _
    cdef bint moved
    for _ in range(4):  # One centre's chains may open the way for another's.
        moved = False
        for center in range(net.k):
            while miss(net, net.nodes[center].load) > 0 and not net.out_of_memory:
                if job.work_left < 0 or not _make_chain(net, job, center):
                    break
                moved = True
        if not moved:
            return


cdef inline bint _is_no_worse(const Network* net, double before, double after) noexcept nogil:
    return after > net.rounding and miss(net, after) <= miss(net, before)


cdef inline bint _improve_edge(Network* net, int32_t e, int width) noexcept nogil:
    """Make the move or swap along an edge that saves most, and spoils neither load."""
    cdef Option sent[WIDEST + 1]
    cdef Option returned[WIDEST + 1]
    cdef double load = net.nodes[net.edges[e ^ 1].head].load
    cdef double other = net.nodes[net.edges[e].head].load
    cdef double amount, cost, best = 0
    cdef int i, j, n_sent, n_returned, best_i = 0, best_j = 0
    if min(cheapest(net, &net.edges[e]), cheapest(net, &net.edges[e ^ 1])) >= 0:
        return False
    n_sent = _options(net, &net.edges[e], 0, _nothing(), width, sent)
    n_returned = _options(net, &net.edges[e ^ 1], 0, _nothing(), width, returned)
    for i in range(n_sent):
        for j in range(n_returned):
            amount, cost = sent[i].size - returned[j].size, sent[i].cost + returned[j].cost
            if (
                cost < best
                and cost < -1e-9 * fabs(sent[i].cost)
                and _is_no_worse(net, load, load - amount)
                and _is_no_worse(net, other, other + amount)
            ):
                best, best_i, best_j = cost, i, j
    _exchange(net, sent[best_i], returned[best_j])
    return best < 0


cdef inline void polish(Network* net, int width) noexcept nogil:
    """Lower the cost of whole rows by single moves and swaps."""
    cdef int64_t e
    cdef bint moved = True
    while moved and not net.out_of_memory:
        moved = False
        for e in range(0, net.n_edges, 2):
            while _improve_edge(net, e, width):
                moved = True
                if interrupted(net.crew, 0, 8 * width * width):
                    return
