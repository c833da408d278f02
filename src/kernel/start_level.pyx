"""The kernels of the starts of k-means, compiled once for each CPU level."""

from cpython.pycapsule cimport PyCapsule_New

from kernel.start.breathing.rounds cimport breathe
from kernel.start.hartigan cimport move_rows
from kernel.start.plus_plus cimport accept_candidate, try_candidates
from kernel.start.types cimport StartKernels
from kernel.start.ward cimport ward_merges

cdef StartKernels kernels = StartKernels(
    try_candidates, accept_candidate, ward_merges, breathe, move_rows,
)
table = PyCapsule_New(&kernels, "start", NULL)
