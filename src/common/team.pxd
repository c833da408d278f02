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
    CLOSING = -1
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
    int started  # The threads that have been started, which are workers 1 to `started`.
    Member* members  # NULL until a job needs them.
    int64_t alive, cancelled
    void (*poll)(void* owner) noexcept nogil  # May be NULL; may set `cancelled`.
    void* owner
    # If this is not NULL, it runs each job in place of the threads, in order to time the items.
    void (*record)(Crew* crew, Job job, void* context, int64_t count) noexcept nogil
    char[64] _before_job  # Each group below is written often, so it has its own cache lines.
    Job job
    void* context
    int64_t count
    int64_t active  # The workers that were dealt items of this job.
    int64_t posted  # The number of the job, or CLOSING. It is all that an idle worker reads.
    char[64] _before_unfinished
    int64_t unfinished
    char[64] _before_work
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


cdef inline void _take_items_of(Crew* crew, int64_t owner, int worker) noexcept nogil:
    cdef int64_t* unclaimed = &crew.members[owner].unclaimed
    cdef int64_t done = 0, left = atomic_get(unclaimed)
    while left:
        # The job cannot change between a claim and the report of it to `unfinished`.
        if atomic_swap_if(unclaimed, left, left - 1):
            if not atomic_get(&crew.cancelled):
                crew.job(crew.context, owner + (_dealt(crew, owner) - left) * crew.size, worker)
            done += 1
        left = atomic_get(unclaimed)
    if done:
        atomic_add(&crew.unfinished, -done)


cdef inline void _take_items(Crew* crew, int worker, int64_t active) noexcept nogil:
    """Do the worker's own items, then those that the others have not claimed."""
    cdef int64_t i
    for i in range(active):
        _take_items_of(crew, (worker + i) % active, worker)


cdef inline void _wake_children(Crew* crew, int worker, int64_t active) noexcept nogil:
    """Each worker wakes two more, so that the time to wake all grows with the logarithm."""
    cdef int64_t child
    for child in range(2 * worker + 1, min(2 * worker + 3, active)):
        if atomic_get(&crew.members[child].asleep):
            if atomic_swap_if(&crew.members[child].asleep, 1, 0):
                PyThread_release_lock(crew.members[child].alarm)


cdef inline void _sleep(Member* member, int64_t seen) noexcept nogil:
    """Sleep, unless a job has been posted since job number `seen`."""
    atomic_set(&member.asleep, 1)
    # Whoever clears `asleep` decides: if it is the waker, the alarm will be released.
    if atomic_get(&member.crew.posted) == seen or not atomic_swap_if(&member.asleep, 1, 0):
        PyThread_acquire_lock(member.alarm, 1)


cdef inline void _serve(void* argument) noexcept nogil:
    cdef Member* member = <Member*>argument
    cdef Crew* crew = member.crew
    cdef int64_t active, seen = 0, idle = 0
    while seen != CLOSING:
        if atomic_get(&crew.posted) != seen:
            seen = atomic_get(&crew.posted)
            active = atomic_get(&crew.active)
            if member.worker < active:
                _wake_children(crew, member.worker, active)
                _take_items(crew, member.worker, active)
                idle = 0
        elif idle < PATIENCE:
            idle += 1
            give_way()
        else:
            _sleep(member, seen)
    atomic_add(&crew.alive, -1)


cdef inline void _start_threads(Crew* crew, int64_t active) noexcept nogil:
    """Start the threads that the job needs. Those that cannot be had are done without."""
    cdef Member* member
    while crew.started + 1 < active:
        member = &crew.members[crew.started + 1]
        member.crew, member.worker, member.alarm = crew, crew.started + 1, PyThread_allocate_lock()
        if not member.alarm:
            return
        PyThread_acquire_lock(member.alarm, 1)
        if PyThread_start_new_thread(_serve, member) == <unsigned long>-1:
            _free_alarm(member)
            return
        atomic_add(&crew.alive, 1)
        crew.started += 1


cdef inline void _free_alarm(Member* member) noexcept nogil:
    PyThread_release_lock(member.alarm)
    PyThread_free_lock(member.alarm)


cdef inline void run(Crew* crew, Job job, void* context, int64_t count) noexcept nogil:
    """Call job(context, item, worker) for each item below `count`. A job may not call `run`."""
    cdef int64_t item, active = min(count, <int64_t>crew.size)
    if active > 1 and crew.record:
        crew.record(crew, job, context, count)
        return
    if active > 1 and not crew.members:
        crew.members = <Member*>calloc(crew.size, sizeof(Member))
    if active < 2 or not crew.members:
        for item in range(count):
            if not atomic_get(&crew.cancelled):
                job(context, item, 0)
        return
    crew.job, crew.context, crew.count = job, context, count
    atomic_set(&crew.unfinished, count)
    for item in range(active):
        atomic_set(&crew.members[item].unclaimed, _dealt(crew, item))
    atomic_set(&crew.active, active)
    atomic_add(&crew.posted, 1)
    _wake_children(crew, 0, active)
    _start_threads(crew, active)  # The first to start work while the others are being started.
    _take_items(crew, 0, active)
    while atomic_get(&crew.unfinished):
        interrupted(crew, 0, 1000)
        give_way()


cdef inline void stop_threads(Crew* crew) noexcept nogil:
    cdef int i
    if not crew.members:
        return
    atomic_set(&crew.active, crew.started + 1)
    atomic_set(&crew.posted, CLOSING)
    _wake_children(crew, 0, crew.started + 1)
    while atomic_get(&crew.alive):
        give_way()
    for i in range(crew.started):
        _free_alarm(&crew.members[i + 1])
    free(crew.members)
    crew.members, crew.posted, crew.started = NULL, 0, 0
