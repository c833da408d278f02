"""Centres in groups, encoded for the probed search of src/kernel/probe."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, Team, kernel_table
from bisectkm._rows.dense_search cimport Arrays
from common.matrix cimport padded
from kernel.probe.types cimport MOST_LEVELS, PANEL, Code, Level, Packing, ProbeKernels, Probing


cdef class CenterGroups:
    """`groupings[0]` has each centre's group, `groupings[1]` each of those groups' own, and so on.

    The last is all zeros, and no group is empty. A vector that floats cannot hold in the frame
    (x - origin) * scale raises OverflowError.
    """

    cdef const ProbeKernels* kernels
    cdef Team team
    cdef Arrays arrays
    cdef Code code
    cdef Level levels[MOST_LEVELS]
    cdef int64_t depth
    cdef const int32_t[::1] group_of
    cdef const double[:, :] centers
    cdef list borrowed

    def __init__(self, list groupings, const double[::1] origin, double scale, Team team):
        cdef const int32_t[::1] first_panel, member
        cdef Level* level
        self.kernels = <const ProbeKernels*>kernel_table("probe")
        self.team, self.arrays, self.borrowed = team, Arrays(), [origin]
        self.code.origin, self.code.scale, self.code.d = &origin[0], scale, origin.shape[0]
        self.depth, self.group_of = len(groupings), groupings[0]
        for i, groups in enumerate(reversed(groupings)):
            sizes = np.bincount(groups)
            panels = np.cumsum(np.append(0, -(-sizes // PANEL)), dtype=np.int32)
            places = np.full(panels[len(sizes)] * PANEL, -1, np.int32)
            gaps = panels[: len(sizes)] * PANEL - (np.cumsum(sizes) - sizes)
            places[np.arange(len(groups)) + gaps.repeat(sizes)] = groups.argsort(kind="stable")
            first_panel, member, level = panels, places, &self.levels[<int>i]
            self.borrowed += [panels, places]
            level.groups, level.first_panel, level.member = len(sizes), &first_panel[0], &member[0]

    def encode(self, centers, bint fine):
        """Take the centres as they now are, as a `DenseSearch` holds them: padded with zeros."""
        cdef const double[:, :] vectors = centers
        cdef const double[::1] variances = None
        cdef double[:, ::1] means
        cdef double[::1] group_variances
        cdef Packing packing
        cdef Level* level
        cdef int64_t depth, places
        if vectors.strides[0] != 8 * padded(self.code.d, 8):
            raise ValueError("the centres are not padded")
        self.centers, self.code.fine = vectors, fine
        self.kernels.choose_product(&self.code)
        for depth in reversed(range(self.depth)):
            level = &self.levels[depth]
            places = <int64_t>level.first_panel[level.groups] * PANEL
            level.words = <int32_t*>self.arrays.zeros(
                str(depth), 4 * places * (self.code.words + 4))
            level.offsets = level.words + places * self.code.words
            level.norms = <float*>(level.offsets + places)
            level.factors, level.variances = level.norms + places, level.norms + 2 * places
            means, group_variances = np.empty((level.groups, self.code.d)), np.empty(level.groups)
            packing = Packing(
                code=&self.code, level=level, vectors=&vectors[0, 0], pitch=vectors.strides[0] // 8,
                variances=NULL, means=&means[0, 0], group_variances=&group_variances[0],
                out_of_range=False, out_of_memory=False)
            if variances is not None:
                packing.variances = &variances[0]
            with nogil:
                self.kernels.pack_level(&packing, &self.team.crew)
            self.check(packing.out_of_range, packing.out_of_memory)
            vectors, variances = means, group_variances

    def search(
        self, Matrix matrix not None, const int64_t[::1] rows, const int32_t[::1] guesses,
        float margin, int32_t[:, ::1] labels, double[:, ::1] squares=None,
    ):
        """Fill `labels` for some rows (None: all); see `Probing`.

        Return the mean number of vectors that a row was compared with, and the share of the rows
        that had to be measured in doubles.
        """
        cdef Probing probing = Probing(
            code=&self.code, levels=&self.levels[0], depth=self.depth, centers=&self.centers[0, 0],
            pitch=self.centers.strides[0] // 8, group_of=&self.group_of[0], margin=margin,
            source=&matrix.source, rows=NULL, n=labels.shape[0], guesses=NULL,
            wanted=labels.shape[1], labels=&labels[0, 0], squares=NULL, panels=0, rechecks=0,
            out_of_range=False, out_of_memory=False)
        if not 0 < probing.wanted <= PANEL:
            raise ValueError(f"a probed search finds at most {PANEL} centres for a row")
        if rows is not None:
            probing.rows = &rows[0]
        if guesses is not None:
            probing.guesses = &guesses[0]
        if squares is not None:
            probing.squares = &squares[0, 0]
        with nogil:
            self.kernels.probe(&probing, &self.team.crew)
        self.check(probing.out_of_range, probing.out_of_memory)
        return <double>probing.panels * PANEL / probing.n, <double>probing.rechecks / probing.n

    cdef int check(self, bint out_of_range, bint out_of_memory) except -1:
        self.team.check()
        if out_of_memory:
            raise MemoryError
        if out_of_range:
            raise OverflowError
        return 0
