"""The searches for nearest centres, compiled once for each CPU level."""

from cpython.pycapsule cimport PyCapsule_New

from kernel.assign.box_tree cimport build_boxes, free_boxes
from kernel.assign.boxes cimport assign_by_boxes
from kernel.assign.n_nearest cimport find_n_nearest
from kernel.assign.search cimport open_search, search_rows
from kernel.assign.sparse cimport search_postings
from kernel.assign.types cimport AssignKernels

cdef AssignKernels kernels = AssignKernels(
    open_search, search_rows, build_boxes, free_boxes, assign_by_boxes, search_postings,
    find_n_nearest,
)
table = PyCapsule_New(&kernels, "assign", NULL)
