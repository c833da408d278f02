"""What nogil code borrows from Python: a table of kernels, a matrix, and a team of threads."""

import functools
import importlib
import os

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t

from common.matrix cimport Kind
from common.platform cimport BUILT_LEVELS, atomic_set, has_avx2, has_avx512
from common.team cimport Crew, Job, stop_threads

cdef object requested_level = os.environ.get("BISECTKM_CPU")
cdef object recorder = None


def cpu_levels():
    """The levels that this processor can run, the fastest last."""
    levels = ["baseline", "avx2", "avx512"][:1 + has_avx2() + has_avx512()]
    return [level for i, level in enumerate(levels) if BUILT_LEVELS >> i & 1]


def cpu_level():
    """The instruction set in use: "baseline", "avx2" or "avx512". Results do not depend on it.

    It is the fastest that the processor has, unless BISECTKM_CPU named another at import.
    """
    levels = cpu_levels()
    if not levels:
        raise ValueError("bisectkm was built with BISECTKM_NATIVE_ONLY for a newer processor")
    if requested_level and requested_level not in levels:
        raise ValueError(
            f"BISECTKM_CPU is {requested_level!r}, but this processor has {', '.join(levels)}"
        )
    return requested_level or levels[len(levels) - 1]


@functools.cache
def _capsule(family):
    return importlib.import_module(f"bisectkm._{family}_{cpu_level()}").table


cdef const void* kernel_table(str family) except NULL:
    """The functions of src/kernel/<family>_level.pyx, at the level in use."""
    return PyCapsule_GetPointer(_capsule(family), family.encode())


cdef class Matrix:
    """A view of arrays that `Data` has checked. `indptr` and `columns` make it sparse."""

    def __init__(
        self,
        values,
        int kind,
        shape,
        const double[::1] scale=None,
        const double[::1] weights=None,
        const int64_t[::1] indptr=None,
        const int32_t[::1] columns=None,
    ):
        cdef Py_buffer view
        self.arrays = values, scale, weights, indptr, columns
        PyObject_GetBuffer(values, &view, PyBUF_STRIDES)
        self.source.values = <const char*>view.buf
        self.source.row_stride = view.strides[0]
        self.source.column_stride = view.strides[view.ndim - 1]
        PyBuffer_Release(&view)
        self.source.kind = <Kind>kind
        self.source.n, self.source.d = shape
        if scale is not None:
            self.source.scale = &scale[0]
        if weights is not None:
            self.source.weights = &weights[0]
        if indptr is not None:
            self.source.indptr, self.source.columns = &indptr[0], &columns[0]


cdef void _poll(void* owner) noexcept nogil:
    with gil:
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            (<Team>owner).fail(error)


cdef class Items:
    """The items of a job, for a recorder. They are valid only until the recorder returns."""

    cdef Job job
    cdef void* context
    cdef readonly int64_t count
    cdef readonly int workers
    cdef readonly int started  # How many threads the team would have started before this job.
    cdef readonly size_t address  # Of the job's function, by which its name can be looked up.

    def run(self, int64_t item):
        with nogil:
            self.job(self.context, item, 0)


def record_jobs(new_recorder):
    """Make the teams that are created from now on start no threads, until this is given None.

    They divide work as their size asks, and call `new_recorder(items)`, which must run each item.
    benchmarks/many_cores.py times the items in that way.
    """
    global recorder
    recorder = new_recorder


cdef void _record(Crew* crew, Job job, void* context, int64_t count) noexcept nogil:
    with gil:
        try:
            if not crew.cancelled:
                items = Items()
                items.job, items.context, items.address = job, context, <size_t>job
                items.count, items.workers, items.started = count, crew.size, crew.started
                crew.started = max(crew.started, min(count, crew.size) - 1)
                recorder(items)
        except BaseException as error:
            (<Team>crew.owner).fail(error)


cdef class Team:
    """Up to `size` threads, the caller's among them, until the `with` block ends."""

    def __init__(self, int size):
        self.crew.size = size
        self.crew.poll, self.crew.owner = _poll, <void*>self
        if recorder is not None:
            self.crew.record = _record

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with nogil:
            stop_threads(&self.crew)

    def __dealloc__(self):
        stop_threads(&self.crew)

    @property
    def size(self):
        return self.crew.size

    cdef void fail(self, object error) noexcept:
        """Cancel the work under way; `check` will raise `error`."""
        self.error = error
        atomic_set(&self.crew.cancelled, 1)

    cdef int check(self) except -1:
        """Call after every nogil section that uses the crew."""
        if self.error is not None:
            error, self.error = self.error, None
            raise error
        return 0
