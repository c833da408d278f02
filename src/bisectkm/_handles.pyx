"""The Python objects that own what nogil code borrows: a matrix, and a team of threads."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t

from engine.team cimport disband
from kernel.platform cimport atomic_set, has_avx2, has_avx512
from kernel.source cimport Kind


def cpu_levels():
    """The levels that this processor can run, the fastest last."""
    return ["baseline", "avx2", "avx512"][:1 + has_avx2() + has_avx512()]


cdef class Matrix:
    """A view of arrays that `bisectkm._data` has checked. `indptr` and `columns` make it sparse."""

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


cdef class Team:
    """Up to `size` threads, the caller's among them, until the `with` block ends."""

    def __init__(self, int size):
        self.crew.size = size
        self.crew.poll, self.crew.owner = _poll, <void*>self

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with nogil:
            disband(&self.crew)

    def __dealloc__(self):
        disband(&self.crew)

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
