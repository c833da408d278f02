"""The kernels of the 2-means engine at one CPU level, as a table of functions."""

from cpython.pycapsule cimport PyCapsule_New

cimport kernel.split.descent as descent
cimport kernel.split.geometry as geometry
cimport kernel.split.narrow as narrow
cimport kernel.split.partition as partition
cimport kernel.split.principal as principal
cimport kernel.split.sample as sample
cimport kernel.split.sparse as sparse
cimport kernel.split.sparse_sample as sparse_sample
cimport kernel.split.wide as wide
cimport kernel.split.wide_gather as wide_gather
from kernel.split.types cimport RowKernels, SplitKernels

cdef SplitKernels kernels = SplitKernels(
    narrow=RowKernels(
        narrow.sweep, partition.move, narrow.fetch, narrow.distances, narrow.extremes,
        narrow.gather),
    wide=RowKernels(
        wide.sweep, partition.move, wide_gather.fetch, wide.distances, wide_gather.extremes,
        wide_gather.gather),
    sparse=RowKernels(
        sparse.sweep, partition.move, sparse.fetch, sparse.distances, sparse.extremes,
        sparse_sample.gather),
    fill=narrow.fill,
    anchor=geometry.anchor,
    aim=geometry.aim,
    center=geometry.center,
    distance=geometry.distance,
    sample_squares=sample.sample_squares,
    principal=principal.principal,
    descend=descent.descend,
)

partition.make_orders()
table = PyCapsule_New(&kernels, "split", NULL)
