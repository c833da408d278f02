"""The kernels of the probed search, compiled once for each CPU level."""

from cpython.pycapsule cimport PyCapsule_New

from kernel.probe.codes cimport choose_product, pack_level
from kernel.probe.search cimport probe
from kernel.probe.types cimport ProbeKernels

cdef ProbeKernels kernels = ProbeKernels(choose_product, pack_level, probe)
table = PyCapsule_New(&kernels, "probe", NULL)
