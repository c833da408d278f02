"""The kernel that summarises wide rows, compiled once for each CPU level."""

from cpython.pycapsule cimport PyCapsule_New

from kernel.summary.cells cimport bisect_cells
from kernel.summary.types cimport SummaryKernels

cdef SummaryKernels kernels = SummaryKernels(bisect_cells)
table = PyCapsule_New(&kernels, "summary", NULL)
