# Threads that live for one call and share out numbered items.
#
# The calling thread is worker 0 and works too. Items are dealt round, so that pass after pass finds
# its rows in the same core's cache. They are claimed one by one, and an idle worker takes the
# others', so one that the system has set aside holds nobody up unless it has an item. Which worker
# gets an item varies: results must go to a place of the item's own and be combined in order.

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from common.platform cimport atomic_add, atomic_get, atomic_set, atomic_swap_if, give_way


cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock lock)
    int PyThread_acquire_lock(PyThread_type_lock lock, int wait)
    void PyThread_release_lock(PyThread_type_lock lock)
    unsigned long PyThread_start_new_thread(void (*main)(void*) noexcept nogil, void* argument)


ctypedef void (*Job)(void* context, int64_t item, int worker) noexcept nogil

cdef enum:
    PATIENCE = 2000  # Times that an idle worker gives way before it sleeps: about a millisecond.
    WORK_PER_POLL = 1 << 25  # Values read between two looks for Ctrl-C.

cdef struct Member:
    Crew* crew
    int worker
    int64_t asleep
    PyThread_type_lock alarm  # Held, except to wake the member.
    int64_t unclaimed  # Of the items dealt to it.
    char[96] _apart  # From the next member's cache lines.

cdef struct Crew:  # Start from all zeros and set `size`; end with `stop_threads`.
    int size
    Member* members  # NULL until a job needs them.
    int64_t alive, closing, cancelled
    Job job
    void* context
    int64_t count
    void (*poll)(void* owner) noexcept nogil  # May be NULL; may set `cancelled`.
    void* owner
    char[64] _apart  # What follows is written often, so it has its own cache lines.
    int64_t unfinished
    char[64] _apart_too
    int64_t work


cdef inline bint interrupted(Crew* crew, int worker, int64_t work) noexcept nogil:
    """Report `work` values read. True means: return soon, the result will be thrown away."""
    if worker == 0 and crew.poll:
        crew.work += work
        if crew.work >= WORK_PER_POLL:
            crew.work = 0
            crew.poll(crew.owner)
    return atomic_get(&crew.cancelled) != 0


cdef inline int64_t _dealt(const Crew* crew, int64_t worker) noexcept nogil:
    return (crew.count + crew.size - 1 - worker) // crew.size


cdef inline bint _take_item(Crew* crew, int worker) noexcept nogil:
    """False if there was none left."""
    cdef int64_t left, owner = worker
    while True:
        left = atomic_get(&crew.members[owner].unclaimed)
        if left:
            break
        owner = owner + 1 if owner + 1 < crew.size else 0
        if owner == worker:
            return False
    # The job stays until this item is done.
    if atomic_swap_if(&crew.members[owner].unclaimed, left, left - 1):
        if not atomic_get(&crew.cancelled):
            crew.job(crew.context, owner + (_dealt(crew, owner) - left) * crew.size, worker)
        atomic_add(&crew.unfinished, -1)
    return True


cdef inline void _serve(void* argument) noexcept nogil:
    cdef Member* member = <Member*>argument
    cdef Crew* crew = member.crew
    cdef int idle = 0
    while not atomic_get(&crew.closing):
        idle = 0 if _take_item(crew, member.worker) else idle + 1
        if idle > PATIENCE:
            idle = 0
            atomic_set(&member.asleep, 1)
            # Whoever clears `asleep` decides: if it is the waker, the alarm will be released.
            if not (
                (atomic_get(&member.unclaimed) or atomic_get(&crew.closing))
                and atomic_swap_if(&member.asleep, 1, 0)
            ):
                PyThread_acquire_lock(member.alarm, 1)
        elif idle:
            give_way()
    atomic_add(&crew.alive, -1)


cdef inline void _wake(Crew* crew) noexcept nogil:
    cdef int i
    for i in range(1, crew.size):
        if atomic_swap_if(&crew.members[i].asleep, 1, 0):
            PyThread_release_lock(crew.members[i].alarm)


cdef inline void _start_threads(Crew* crew) noexcept nogil:
    """Start the threads. One that cannot be had is done without."""
    cdef Member* member
    cdef int i
    crew.members = <Member*>calloc(crew.size, sizeof(Member))
    for i in range(1, crew.size if crew.members else 0):
        member = &crew.members[i]
        member.crew, member.worker, member.alarm = crew, i, PyThread_allocate_lock()
        if member.alarm:
            PyThread_acquire_lock(member.alarm, 1)
            atomic_add(&crew.alive, 1)
            if PyThread_start_new_thread(_serve, member) == <unsigned long>-1:
                atomic_add(&crew.alive, -1)


cdef inline void run(Crew* crew, Job job, void* context, int64_t count) noexcept nogil:
    """Call job(context, item, worker) for each item below `count`. A job may not call `run`."""
    cdef int64_t item
    if count > 1 and crew.size > 1 and not crew.members:
        _start_threads(crew)
    if count < 2 or not crew.members:
        for item in range(count):
            if not atomic_get(&crew.cancelled):
                job(context, item, 0)
        return
    crew.job, crew.context, crew.count = job, context, count
    atomic_set(&crew.unfinished, count)
    for item in range(crew.size):
        atomic_set(&crew.members[item].unclaimed, _dealt(crew, item))
    _wake(crew)
    while _take_item(crew, 0):
        pass
    while atomic_get(&crew.unfinished):
        interrupted(crew, 0, 1000)
        give_way()


cdef inline void stop_threads(Crew* crew) noexcept nogil:
    cdef int i
    if not crew.members:
        return
    atomic_set(&crew.closing, 1)
    _wake(crew)
    while atomic_get(&crew.alive):
        give_way()
    for i in range(1, crew.size):
        if crew.members[i].alarm:
            PyThread_release_lock(crew.members[i].alarm)
            PyThread_free_lock(crew.members[i].alarm)
    free(crew.members)
    crew.members, crew.closing = NULL, 0
