# A transportation problem between rows and centres, kept as a graph on the centres alone.
#
# An arc joins a row to a centre that it may take, and carries some of the row's size. A move
# shifts flow from one arc of a row to another. The edge from centre a to centre b is a heap of
# the moves between them, so a path through the graph looks only at rows near a boundary.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memset

from common.team cimport Crew


cdef struct Arc:
    double cost  # For each unit of flow.
    double flow
    int32_t row, center
    int32_t next  # The row's next arc, or -1.

cdef struct Move:
    double cost  # The target's less the source's.
    int32_t source, target  # Arcs.

cdef struct Heap:  # The cheapest comes first.
    Move* items
    int32_t size, room

cdef struct Edge:  # Edges e and e ^ 1 join the same centres, in opposite directions.
    double least  # At most the cost of any of its moves.
    int32_t head  # The centre that it leads to.
    int32_t next  # The next edge from the same centre, or -1.
    Heap moves  # A move stays here after its source has run dry, until it comes first.

cdef struct Node:  # A centre.
    double price, load
    double distance  # In the current search; infinite until that reaches it.
    int32_t via  # The edge by which that search came.
    int32_t first_edge
    bint settled
    bint stuck[2]  # In a group that no arc can rid of too much, or give what it lacks.

cdef struct Network:
    int64_t n, k
    const double* sizes  # By row; NULL if each is 1.
    double mean_size
    int32_t* first_arc  # By row, or -1.
    Arc* arcs
    int64_t n_arcs, arc_room
    Node* nodes
    Edge* edges
    int64_t n_edges, edge_room
    int32_t* table  # A hash table of 2 * edge_room slots: an edge plus 1, or 0.
    double low, high  # The limits on each load.
    double heaviest  # Larger rows stay where they are.
    double rounding  # A load may be off by this much.
    Heap queue  # Of the current search: a distance, and as `source` a centre.
    int32_t* reached  # The centres that the search has given a distance.
    int64_t n_reached
    Move* path  # Room for k.
    double chunk  # What a path carries at a time; 0 for only its cheapest moves.
    bint upset  # Many rows have moved since the chunk was chosen.
    int64_t chunks_left  # Before the chunk is made smaller in any case.
    double slack  # A surplus of this much may be left.
    int64_t searches, work  # The work is the edges that they have looked at.
    int newtons_left  # Tries of Newton's method, until the next reset.
    int64_t newton_work  # The work before the next one is considered.
    Crew* crew
    bint out_of_memory


cdef inline double size_of(const Network* net, int64_t row) noexcept nogil:
    return net.sizes[row] if net.sizes else 1.0


cdef inline void push(Network* net, Heap* heap, Move move) noexcept nogil:
    cdef int64_t place = heap.size
    cdef Move* items = heap.items
    if place == heap.room:
        items = <Move*>realloc(items, (place + place // 2 + 2) * sizeof(Move))
        if not items:
            net.out_of_memory = True
            return
        heap.items, heap.room = items, place + place // 2 + 2
    while place and move.cost < items[(place - 1) // 2].cost:
        items[place] = items[(place - 1) // 2]
        place = (place - 1) // 2
    items[place] = move
    heap.size += 1


cdef inline Move pop(Heap* heap) noexcept nogil:
    cdef Move* items = heap.items
    cdef Move first = items[0], last = items[heap.size - 1]
    cdef int64_t place = 0, child = 1
    heap.size -= 1
    while child < heap.size:
        child += items[child + 1].cost < items[child].cost
        if last.cost <= items[child].cost:
            break
        items[place] = items[child]
        place, child = child, 2 * child + 1
    items[place] = last
    return first


cdef inline int32_t* _slot(const Network* net, int32_t tail, int32_t head) noexcept nogil:
    """Where the table has the edge, or would have it."""
    cdef uint64_t mask = 2 * net.edge_room - 1
    cdef uint64_t place = (<uint64_t>tail * net.k + head) * 0x9E3779B97F4A7C15ULL >> 32
    cdef int32_t edge
    while True:
        edge = net.table[place & mask] - 1
        if edge < 0 or (net.edges[edge].head == head and net.edges[edge ^ 1].head == tail):
            return &net.table[place & mask]
        place += 1


cdef inline bint grow_edges(Network* net) noexcept nogil:
    cdef int64_t edge, room = max(2 * net.edge_room, 256)
    cdef Edge* edges = <Edge*>realloc(net.edges, room * sizeof(Edge))
    cdef int32_t* table = <int32_t*>calloc(2 * room, sizeof(int32_t))
    if edges:
        net.edges = edges
    if not (edges and table):
        free(table)
        net.out_of_memory = True
        return False
    free(net.table)
    net.table, net.edge_room = table, room
    for edge in range(net.n_edges):
        _slot(net, edges[edge ^ 1].head, edges[edge].head)[0] = edge + 1
    return True


cdef inline void _add_edges(Network* net, int32_t tail, int32_t head) noexcept nogil:
    cdef int32_t edge = net.n_edges
    net.edges[edge] = Edge(INFINITY, head, net.nodes[tail].first_edge, Heap(NULL, 0, 0))
    net.edges[edge + 1] = Edge(INFINITY, tail, net.nodes[head].first_edge, Heap(NULL, 0, 0))
    net.nodes[tail].first_edge, net.nodes[head].first_edge = edge, edge + 1
    _slot(net, tail, head)[0] = edge + 1
    _slot(net, head, tail)[0] = edge + 2
    net.n_edges += 2


cdef inline void list_move(Network* net, int32_t source, int32_t target) noexcept nogil:
    cdef int32_t tail = net.arcs[source].center, head = net.arcs[target].center
    cdef double cost = net.arcs[target].cost - net.arcs[source].cost
    cdef int32_t edge = _slot(net, tail, head)[0] - 1
    if edge < 0:
        if net.n_edges == net.edge_room and not grow_edges(net):
            return
        edge = net.n_edges
        _add_edges(net, tail, head)
    push(net, &net.edges[edge].moves, Move(cost, source, target))
    net.edges[edge].least = min(net.edges[edge].least, cost)


cdef inline void list_moves_from(Network* net, int32_t source) noexcept nogil:
    cdef int32_t target = net.first_arc[net.arcs[source].row]
    while target >= 0:
        if target != source:
            list_move(net, source, target)
        target = net.arcs[target].next


cdef inline void clear_moves(Network* net) noexcept nogil:
    cdef int64_t edge
    for edge in range(net.n_edges):
        net.edges[edge].moves.size, net.edges[edge].least = 0, INFINITY


cdef inline void drop_edges(Network* net) noexcept nogil:
    cdef int64_t i
    for i in range(net.n_edges):
        free(net.edges[i].moves.items)
    for i in range(net.k):
        net.nodes[i].first_edge = -1
    memset(net.table, 0, 2 * net.edge_room * sizeof(int32_t))
    net.n_edges = 0


cdef inline double cheapest(Network* net, Edge* edge) noexcept nogil:
    """Bring a move that can be made to the front of the edge, and return its cost."""
    cdef const Arc* source
    while edge.moves.size:
        source = &net.arcs[edge.moves.items[0].source]
        if source.flow > 0 and size_of(net, source.row) <= net.heaviest:
            edge.least = edge.moves.items[0].cost
            return edge.least
        pop(&edge.moves)
    edge.least = INFINITY
    return INFINITY


cdef inline double priced(const Network* net, int32_t arc) noexcept nogil:
    return net.arcs[arc].cost + net.nodes[net.arcs[arc].center].price


cdef inline bint is_cheaper(const Network* net, int32_t arc, int32_t other) noexcept nogil:
    """By more than the rounding that the prices have gathered."""
    cdef double scale = fabs(net.arcs[other].cost) + fabs(net.nodes[net.arcs[other].center].price)
    return priced(net, arc) < priced(net, other) - 1e-13 * scale


cdef inline void set_flow(Network* net, int32_t arc, double flow) noexcept nogil:
    cdef double before = net.arcs[arc].flow
    net.arcs[arc].flow = flow
    net.nodes[net.arcs[arc].center].load += flow - before
    if before == 0 and flow > 0:
        list_moves_from(net, arc)


cdef inline void make_move(Network* net, Move move, double amount) noexcept nogil:
    set_flow(net, move.source, net.arcs[move.source].flow - amount)
    set_flow(net, move.target, net.arcs[move.target].flow + amount)


cdef inline void return_to_cheapest(Network* net) noexcept nogil:
    """Make every move that lowers a row's cost plus price."""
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


cdef inline void place_row(Network* net, int32_t chosen) noexcept nogil:
    """Put the whole of a row on one of its arcs."""
    cdef int32_t row = net.arcs[chosen].row, arc = net.first_arc[row]
    while arc >= 0:
        if arc != chosen and net.arcs[arc].flow > 0:
            set_flow(net, arc, 0)
        arc = net.arcs[arc].next
    set_flow(net, chosen, size_of(net, row))


cdef inline int32_t main_arc(const Network* net, int64_t row) noexcept nogil:
    """The arc that carries the most of a row, or -1 if it has none."""
    cdef int32_t arc = net.first_arc[row], best = arc
    while arc >= 0:
        if net.arcs[arc].flow > net.arcs[best].flow:
            best = arc
        arc = net.arcs[arc].next
    return best


cdef inline void reach(Network* net, int32_t center, double distance, int32_t via) noexcept nogil:
    """Note a shorter way to a centre in the current search."""
    cdef Node* node = &net.nodes[center]
    if node.distance == INFINITY:
        net.reached[net.n_reached] = center
        net.n_reached += 1
    node.distance, node.via = distance, via
    push(net, &net.queue, Move(distance, center, 0))


cdef inline int32_t settle_next(Network* net, double limit) noexcept nogil:
    """The nearest centre that is not yet settled, or -1 if none is nearer than `limit`."""
    cdef int32_t center
    while net.queue.size and net.queue.items[0].cost < limit:
        center = pop(&net.queue).source
        if not net.nodes[center].settled:
            net.nodes[center].settled = True
            return center
    return -1


cdef inline void begin_search(Network* net, int32_t start) noexcept nogil:
    cdef int64_t i
    for i in range(net.n_reached):
        net.nodes[net.reached[i]].distance = INFINITY
        net.nodes[net.reached[i]].settled = False
    net.n_reached = net.queue.size = 0
    reach(net, start, 0, -1)
