# Sharing out a batch of splits among the threads.

from libc.stdint cimport int64_t

from common.team cimport run
from two_means.nodes cimport open_node
from two_means.state cimport SPLITS_PER_WORKER, Engine, Node, Split, Task, least_chunk
from two_means.steps cimport Group


cdef struct Batch:
    # Task i splits nodes[picked[i]]. Its vectors have edges[i + 1] - edges[i] columns. Without
    # `edges` all have first.d columns, and the parents' centres are numbered as the nodes are.
    void (*split_group)(Group* group) noexcept nogil
    Engine* engine
    Node* nodes
    const int64_t* picked
    const int64_t* edges
    Task first  # The start of each array.
    const double* shares
    int64_t count
    int64_t first_small  # The tasks from this one on get one thread each.
    int64_t tasks_per_item


cdef inline Task _task(const Batch* batch, int64_t i) noexcept nogil:
    cdef Task task = batch.first
    cdef int64_t at = i * task.d
    if batch.edges:
        at, task.d = batch.edges[i], batch.edges[i + 1] - batch.edges[i]
    task.node = batch.nodes + batch.picked[i]
    task.children += 2 * i
    task.center += at if batch.edges else batch.picked[i] * task.d
    task.centers += 2 * at
    task.pivots += 2 * at
    if task.starts:
        task.starts += 2 * at * batch.engine.policy.trials
    if batch.shares:
        task.share = batch.shares[i]
    return task


cdef inline void _split_small(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Batch* batch = <const Batch*>context
    cdef int64_t i, start = batch.first_small + item * batch.tasks_per_item
    cdef Split s
    cdef Task task
    cdef Group group = Group(batch.engine, &s, 1, worker, False, NULL)
    for i in range(start, min(start + batch.tasks_per_item, batch.count)):
        task = _task(batch, i)
        if open_node(&s, batch.engine, &task, worker, False):
            batch.split_group(&group)


cdef inline void _split_large(const Batch* batch, int64_t start, int64_t count) noexcept nogil:
    cdef Engine* engine = batch.engine
    cdef Group group = Group(engine, engine.splits, count, 0, True, NULL)
    cdef Task task
    cdef int64_t i
    for i in range(count):
        task = _task(batch, start + i)
        if not open_node(&engine.splits[i], engine, &task, i, True):
            return
    batch.split_group(&group)


cdef inline int64_t _count_large(const Batch* batch) noexcept nogil:
    """How many of the leading nodes would leave other threads idle, if each had only one.

    The more threads there are, the more nodes each needs for their loads to even out.
    """
    cdef int64_t i, left = 0, threads = batch.engine.crew.size
    cdef double nodes_needed = threads * min(0.6 + 0.15 * threads, <double>SPLITS_PER_WORKER)
    cdef Task task
    for i in range(batch.count):
        left += batch.nodes[batch.picked[i]].count
    for i in range(batch.count):
        task = _task(batch, i)
        if task.node.count * nodes_needed <= left or (
            task.node.count <= least_chunk(batch.engine, task.d) and left > task.node.count
        ):
            return i
        left -= task.node.count
    return batch.count


cdef inline void run_batch(Batch* batch) noexcept nogil:
    """The leading large nodes are split in groups, on the whole team; then the others."""
    cdef int64_t threads = batch.engine.crew.size, most = SPLITS_PER_WORKER * threads, start = 0
    batch.first_small = _count_large(batch)
    while start < batch.first_small:
        _split_large(batch, start, min(most, batch.first_small - start))
        start += most
    cdef int64_t small = batch.count - batch.first_small
    batch.tasks_per_item = 1 + small // (64 * threads)
    run(
        batch.engine.crew, _split_small, batch,
        (small + batch.tasks_per_item - 1) // batch.tasks_per_item)
