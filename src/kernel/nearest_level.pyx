"""The kernels of k-means and of nearest-centre prediction, compiled once for each CPU level."""

from cpython.pycapsule cimport PyCapsule_New

from kernel.breathing.rounds cimport breathe
from kernel.nearest.boxes cimport sift
from kernel.nearest.grid cimport fell, plant
from kernel.nearest.records cimport NearestKernels
from kernel.nearest.postings cimport search_postings
from kernel.nearest.search cimport open_search, search_rows
from kernel.nearest.sparse_means cimport average_sparse
from kernel.nearest.spread cimport measure_spread
from kernel.nearest.sums cimport average, tally
from kernel.nearest.table cimport fill_table
from kernel.nearest.trials cimport accept_candidate, try_candidates
from kernel.nearest.ward cimport ward_merges

cdef NearestKernels kernels = NearestKernels(
    open_search, search_rows, plant, fell, sift, tally, average, measure_spread, fill_table,
    search_postings, average_sparse, try_candidates, accept_candidate, ward_merges, breathe,
)
table = PyCapsule_New(&kernels, NULL, NULL)
