"""The kernels of means, SSE and distances, compiled once for each CPU level."""

from cpython.pycapsule cimport PyCapsule_New

from kernel.update.distance_table cimport fill_table
from kernel.update.means cimport average, tally
from kernel.update.sparse_means cimport average_sparse
from kernel.update.sse cimport measure_sse
from kernel.update.types cimport UpdateKernels

cdef UpdateKernels kernels = UpdateKernels(
    tally, average, measure_sse, fill_table, average_sparse,
)
table = PyCapsule_New(&kernels, "update", NULL)
