# Splits that take their steps together.
#
# A step calls one function on each split of a group, which may post a pass over its rows. The
# chunks of all those passes are then one job for the team. So a few large nodes keep every thread
# busy, whatever their sizes. A small node is a group of its own, on one thread.

from libc.stdint cimport int64_t

from common.team cimport interrupted, run
from two_means.passes cimport run_posted
from two_means.state cimport Engine, Split, least_chunk

ctypedef void (*Action)(Split* s) noexcept nogil

cdef enum Cost:  # Of an action on one split.
    SLIGHT
    MODERATE  # It may go through a few vectors, or through a mask of the rows.
    SERIAL  # It is long, and cannot use the team.
    PASSES  # It runs passes of its own, on the team if it has that.

cdef struct Group:
    Engine* engine
    Split* splits  # The largest first.
    int64_t count
    int worker  # The thread that leads the group.
    bint has_team  # Always, if there are several splits.
    Action action


cdef inline Group alone(Split* s) noexcept nogil:
    """A group for steps that only this split needs."""
    return Group(s.engine, s, 1, s.worker, s.has_team, NULL)


cdef inline bint _quicker_in_turn(const Group* g) noexcept nogil:
    """Whether passes end sooner if each split has the team in turn, than if each has one thread."""
    cdef double rows, total = 0, in_turn = 0, threads = g.engine.crew.size
    cdef int64_t i
    for i in range(g.count):
        rows = g.splits[i].rows.count
        total += rows
        in_turn += max(rows / threads, min(rows, least_chunk(g.engine, g.splits[i].d)))
    return 1.3 * in_turn < max(g.splits[0].rows.count, total / threads)


cdef inline bint _side_by_side(const Group* g, Cost cost) noexcept nogil:
    if g.count == 1 or cost == SLIGHT:
        return False
    if cost == MODERATE:
        return g.count * (g.splits[0].d + g.splits[0].rows.count // 1024) >= 1024
    return cost == SERIAL or not _quicker_in_turn(g)


cdef inline void _act(Split* s, Action action, int worker, bint has_team) noexcept nogil:
    if not (s.settled or interrupted(s.engine.crew, worker, 0)):
        s.worker, s.has_team = worker, has_team
        action(s)


cdef inline void _act_on_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Group* g = <const Group*>context
    _act(&g.splits[item], g.action, worker, False)


cdef inline void _run_chunk(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Group* g = <const Group*>context
    cdef Split* s = &g.splits[g.count - 1]
    while s.posted.first_item > item:
        s -= 1
    s.posted.job(s, item - s.posted.first_item, worker)


cdef inline void _run_together(Group* g) noexcept nogil:
    cdef int64_t i, items = 0
    for i in range(g.count):
        g.splits[i].posted.first_item = items
        if g.splits[i].posted.job:
            items += g.splits[i].posted.chunks
    run(g.engine.crew, _run_chunk, g, items)
    for i in range(g.count):
        g.splits[i].posted.job = NULL


cdef inline bint step(Group* g, Action action, Cost cost) noexcept nogil:
    """Act on the splits that have not settled, and run their passes. False means cancelled."""
    cdef int64_t i
    if _side_by_side(g, cost):
        g.action = action
        run(g.engine.crew, _act_on_item, g, g.count)
    else:
        for i in range(g.count):
            _act(&g.splits[i], action, g.worker, g.has_team)
    if g.count > 1:
        _run_together(g)
    elif g.splits.posted.job:
        run_posted(g.splits)
    return not interrupted(g.engine.crew, g.worker, 0)
