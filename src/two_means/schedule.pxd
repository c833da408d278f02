# Sharing out a batch of splits among the threads.

from libc.stdint cimport int64_t

from common.team cimport run
from two_means.nodes cimport Task
from two_means.state cimport Engine, Node


cdef struct Batch:
    # Task i splits nodes[picked[i]]. Its vectors have edges[i + 1] - edges[i] columns.
    void (*split_node)(Engine* engine, const Task* task, int worker, bint shared) noexcept nogil
    Engine* engine
    Node* nodes
    const int64_t* picked
    const int64_t* edges
    Task first  # The start of each array.
    const double* shares
    int64_t start, count, group


cdef inline void _run_task(const Batch* batch, int64_t i, int worker, bint shared) noexcept nogil:
    cdef int64_t at = batch.edges[i]
    cdef Task task = batch.first
    task.node, task.d = batch.nodes + batch.picked[i], batch.edges[i + 1] - at
    task.children += 2 * i
    task.center += at
    task.centers += 2 * at
    task.pivots += 2 * at
    if task.starts:
        task.starts += 2 * at * batch.engine.policy.trials
    if batch.shares:
        task.share = batch.shares[i]
    batch.split_node(batch.engine, &task, worker, shared)


cdef inline void _run_group(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Batch* batch = <const Batch*>context
    cdef int64_t i, start = batch.start + item * batch.group
    for i in range(start, min(start + batch.group, batch.count)):
        _run_task(batch, i, worker, False)


cdef inline void run_batch(Batch* batch) noexcept nogil:
    """Leading nodes that would keep one thread busy too long get all; the rest get one each."""
    cdef int64_t i, left = 0, threads = batch.engine.crew.size
    for i in range(batch.count):
        left += batch.nodes[batch.picked[i]].count
    for i in range(batch.count):
        if batch.nodes[batch.picked[i]].count * threads <= 1.15 * left:
            break
        _run_task(batch, i, 0, True)
        left -= batch.nodes[batch.picked[i]].count
        batch.start += 1
    left = batch.count - batch.start
    batch.group = 1 + left // (64 * threads)
    run(batch.engine.crew, _run_group, batch, (left + batch.group - 1) // batch.group)
