"""Indexes by column of the centres of sparse rows, whose values must be doubles."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, Team, kernel_table
from common.matrix cimport Source, aligned, entry_at, fit_weight, padded, scale_of
from kernel.assign.types cimport AssignKernels, Postings


cdef class Index:
    """A vector for each of k centres, by column, to score rows against."""

    cdef Postings index
    cdef list borrowed

    def __init__(self, int64_t d, int64_t k):
        cdef Postings* index = &self.index
        cdef int64_t c, stride = padded(k, 8)
        self.borrowed = []
        index.k, index.stride = k, stride
        index.starts = <int64_t*>self.zeros(d + 2)  # An empty column follows the d.
        index.lines = <int32_t*>self.zeros(d // 2 + 1)
        index.norms = self.zeros(3 * stride)
        index.factors, index.reaches = index.norms + stride, index.norms + 2 * stride
        for c in range(k, stride):
            index.norms[c] = INFINITY

    cdef double* zeros(self, int64_t count) except NULL:
        """On a cache line of their own, for as long as the index lasts."""
        cdef double[::1] memory = np.zeros(count + 8)
        self.borrowed.append(memory)
        return <double*>aligned(&memory[0])

    cdef int make_room(self, const Source* entries, int64_t share) except -1:
        """For vectors of these entries. A column that has 1 / share of a line's gets a line.

        Leaves starts[j + 1] where list j is to start, for `append`.
        """
        cdef Postings* index = &self.index
        cdef int64_t j, count, full, lines = 1, room = 0
        for j in range(entries.indptr[entries.n]):
            index.starts[entries.columns[j] + 1] += 1
        for j in range(entries.d):
            count, index.starts[j + 1] = index.starts[j + 1], room
            full = share * count >= index.stride
            index.lines[j] = <int32_t>(full * lines)
            lines += full
            room += (1 - full) * count
        index.starts[entries.d + 1], index.has_lists = room, room > 0
        index.table = self.zeros(lines * index.stride + room + room // 2 + 1)
        index.values = index.table + lines * index.stride
        index.owners = <int32_t*>(index.values + room)
        return 0

    def search(
        self, Matrix matrix, const int32_t[::1] places, Team team, int32_t[::1] labels,
        double[::1] distances,
    ):
        """See Postings for the arguments. FloatingPointError if a distance is not finite."""
        cdef const AssignKernels* kernels = <const AssignKernels*>kernel_table("assign")
        cdef Postings index = self.index  # A copy, so that threads may share the index.
        cdef double[::1] scratch = np.empty(team.crew.size * (index.stride + 16) + 8)
        index.source, index.scratch = &matrix.source, <double*>aligned(&scratch[0])
        index.places = matrix.source.columns if places is None else &places[0]
        index.labels = NULL if labels is None else &labels[0]
        index.distances = NULL if distances is None else &distances[0]
        with nogil:
            kernels.search_postings(&index, &team.crew)
        team.check()
        if index.failed:
            raise FloatingPointError


cdef inline void append(Postings* index, int64_t j, int64_t owner, double value) noexcept nogil:
    index.owners[index.starts[j + 1]], index.values[index.starts[j + 1]] = <int32_t>owner, value
    index.starts[j + 1] += 1


cdef class CenterIndex(Index):
    """The vectors are the centres. `numbered` has them too, in the columns of the index."""

    def __init__(self, Matrix centers, Matrix numbered):
        super().__init__(numbered.source.d, centers.source.n)
        cdef Postings* index = &self.index
        cdef const Source* given = &numbered.source
        cdef const double* values = <const double*>given.values
        cdef int64_t c, j, at, longest = 0
        cdef double norm
        self.borrowed.append(centers)
        self.make_room(given, 24 if index.stride <= 24 else 12)  # Few centres need no lists.
        index.centers = &centers.source
        with nogil:
            for c in range(given.n):
                norm = 0
                for at in range(given.indptr[c], given.indptr[c + 1]):
                    j = given.columns[at]
                    if index.lines[j]:
                        index.table[index.lines[j] * index.stride + c] = values[at]
                    else:
                        append(index, j, c, values[at])
                    norm += values[at] * values[at]
                index.norms[c], index.reaches[c], index.factors[c] = norm, norm, -2
                longest = max(longest, given.indptr[c + 1] - given.indptr[c])
        index.slack = (longest + 8) * 4.5e-16


cdef struct Account:  # Of a cluster in a SumIndex.
    double weight
    double square  # The squared length of its sum.
    double before  # The squared length of its centre before the moves.
    double cross  # The product of that centre with the sum.
    # These bound the rounding errors. They are sums over the rows that ever came or went.
    double steps  # Of 1.
    double traffic  # Of the weight.
    double bulk  # Of weight * |x|.


cdef inline void record(Account* account, double weight, int sign, double square) noexcept nogil:
    """Note that a row has come or gone. `square` is that of the row times its weight."""
    account.weight += sign * weight
    account.steps += 1
    account.traffic += weight
    account.bulk += sqrt(square)


cdef class SumIndex(Index):
    """The vectors are the clusters' sums, which a row that moves changes only in its own columns.

    A rare column lists its own entries, each with the label of its row.

    The sums gather rounding errors. With e = (steps + d + 16) 2^-52, a sum errs by at most e bulk,
    its square by 4 e bulk^2, and its weight by e traffic. So with R = bulk / weight (on a sphere,
    bulk / |sum|), a score is within 16 e (traffic / weight) (|x|^2 + R^2) of the literal one. A row
    that this leaves in doubt gets the label -1.
    """

    cdef Account* accounts
    cdef bint spherical

    def __init__(self, Matrix matrix, int64_t k, const int32_t[::1] labels, bint spherical):
        super().__init__(matrix.source.d, k)
        cdef const Source* source = &matrix.source
        cdef double[::1] sums = np.zeros(k)
        cdef int64_t row
        self.accounts = <Account*>self.zeros(k * sizeof(Account) // 8)
        self.spherical, self.index.source = spherical, source
        self.borrowed.append(matrix)
        self.make_room(source, 8)
        with nogil:
            for row in range(source.n):
                self.enter(row, labels[row] if fit_weight(source, row) else 0)
            self.sum_squares(&sums[0])
            self.close()

    cdef void enter(self, int64_t row, int32_t c) noexcept nogil:
        """Put a row in the index for the first time, and leave the squares as they are."""
        cdef Postings* index = &self.index
        cdef const Source* source = index.source
        cdef double value, square = 0, weight = fit_weight(source, row)
        cdef int64_t at, j
        for at in range(source.indptr[row], source.indptr[row + 1]):
            j, value = source.columns[at], term(source, row, at)
            square += value * value
            if index.lines[j]:
                index.table[index.lines[j] * index.stride + c] += value
            else:
                append(index, j, c, value)
        record(&self.accounts[c], weight, 1, square)

    cdef void sum_squares(self, double* sums) noexcept nogil:
        """Set the square of each cluster's sum. `sums` has a zero for each cluster."""
        cdef const Postings* index = &self.index
        cdef const double* line
        cdef int64_t c, i, j
        for j in range(index.source.d):
            if index.lines[j]:
                line = index.table + index.lines[j] * index.stride
                for c in range(index.k):
                    self.accounts[c].square += line[c] * line[c]
            for i in range(index.starts[j], index.starts[j + 1]):
                sums[index.owners[i]] += index.values[i]
            for i in range(index.starts[j], index.starts[j + 1]):
                c = index.owners[i]
                self.accounts[c].square += sums[c] * sums[c]
                sums[c] = 0

    cdef double product(self, int64_t row, int32_t c) noexcept nogil:
        """Of a weighted row with a cluster's sum."""
        cdef const Postings* index = &self.index
        cdef const Source* source = index.source
        cdef double value, total = 0
        cdef int64_t at, i, j
        for at in range(source.indptr[row], source.indptr[row + 1]):
            j = source.columns[at]
            value = index.table[index.lines[j] * index.stride + c]
            for i in range(index.starts[j], index.starts[j + 1]):
                value += index.values[i] * (index.owners[i] == c)
            total += term(source, row, at) * value
        return total

    cdef void post(self, int64_t row, int32_t c, int sign) noexcept nogil:
        """Add a row to a cluster, or take it out. Outside, its entries belong to `stride`."""
        cdef Postings* index = &self.index
        cdef const Source* source = index.source
        cdef Account* account = &self.accounts[c]
        cdef double value, square = 0, weight = fit_weight(source, row)
        cdef int32_t old = c if sign < 0 else <int32_t>index.stride
        cdef int64_t at, i, j
        if weight == 0:
            return
        account.square += 2 * sign * self.product(row, c)
        for at in range(source.indptr[row], source.indptr[row + 1]):
            j, value = source.columns[at], term(source, row, at)
            square += value * value
            if index.lines[j]:
                index.table[index.lines[j] * index.stride + c] += sign * value
            for i in range(index.starts[j], index.starts[j + 1]):
                if index.owners[i] == old and index.values[i] == value:  # Any such will do.
                    index.owners[i] = c + <int32_t>index.stride - old
                    break
        account.square += square
        record(account, weight, sign, square)

    cdef double close(self) noexcept nogil:
        """Set the index by the sums. Return the centres' squared steps, or -1 if out of range."""
        cdef Postings* index = &self.index
        cdef Account* a
        cdef double factor, error, norm, shift = 0, reach = 0
        cdef int64_t c
        index.slack = 0
        for c in range(index.k):
            a = &self.accounts[c]
            factor = 1 / (sqrt(a.square) if self.spherical else a.weight)
            if not (1e-100 < a.weight and 1e-100 < a.bulk < 1e100 and 1e-100 < factor < 1e100):
                return -1
            error = (a.steps + index.source.d + 16) * 3.6e-15 * a.traffic / a.weight
            norm = a.square * factor * factor
            index.norms[c], index.factors[c] = norm, -2 * factor
            index.reaches[c], index.slack = (a.bulk * factor) ** 2, max(index.slack, error)
            shift += norm + a.before - 2 * a.cross * factor
            reach += index.reaches[c]
            a.before, a.cross = norm, a.square * factor
        return shift if shift > 1e-11 * reach else -1  # Else rounding has had too large a part.

    def move(self, const int64_t[::1] rows, const int32_t[::1] old, const int32_t[::1] new):
        """Follow some rows from their old labels to their new ones.

        Return the sum of the centres' squared steps; or -1, and then the index is of no more use.
        """
        cdef const double* factors = self.index.factors
        cdef int64_t i, row
        cdef double shift
        with nogil:
            for i in range(rows.shape[0]):
                row = rows[i]
                self.accounts[old[row]].cross += self.product(row, old[row]) * factors[old[row]] / 2
                self.accounts[new[row]].cross -= self.product(row, new[row]) * factors[new[row]] / 2
            for i in range(rows.shape[0]):
                self.post(rows[i], old[rows[i]], -1)
                self.post(rows[i], new[rows[i]], 1)
            shift = self.close()
        return shift


cdef inline double term(const Source* source, int64_t row, int64_t at) noexcept nogil:
    return entry_at(source, at) * scale_of(source, row) * fit_weight(source, row)
