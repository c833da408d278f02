"""The cheapest centres of rows of few columns, found by filtering the centres through nested boxes.

That is the method of Kanungo and others (2002), for n answers and with prices. Two centres' costs
differ by a linear function of the row, so one corner shows whether either wins in a whole box.
"""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Team
from common.distance cimport squared_distance
from common.team cimport Crew, interrupted, run


cdef enum:
    COLUMNS = 4
    ANSWERS = 32
    LEAF_ROWS = 32  # At most. A leaf has at least a quarter of this, unless it is the only one.

MOST_COLUMNS, MOST_ANSWERS = COLUMNS, ANSWERS

cdef struct Box:
    double middle[COLUMNS]
    double half[COLUMNS]  # Of each side.
    int32_t start, stop  # In `ids`.
    int32_t second  # The first inner box follows this one. A leaf has 0.

cdef struct Query:
    const double* rows
    const int32_t* ids
    const Box* boxes
    const int32_t* tops  # The boxes that are items of work.
    const double* centers
    const double* prices
    int64_t d, k, n
    int32_t* labels
    double* squares
    int32_t* lists  # For each worker, `room` places for the candidates of nested boxes.
    int64_t room
    Crew* crew


cdef inline int64_t keep_candidates(
    const Query* query, const Box* box, const int32_t* given, int64_t count, int32_t* kept,
    int64_t d,
) noexcept nogil:
    """Drop the centres that the n cheapest at the middle all beat in the whole box."""
    cdef double least[ANSWERS]
    cdef const double* rivals[ANSWERS]
    cdef const double* center
    cdef double cost, swing, size = 0
    cdef int64_t i, j, place, n_kept = 0, n = query.n
    cdef bint stays
    for place in range(n):
        least[place], rivals[place] = INFINITY, query.centers
    for i in range(count):
        center, place = query.centers + given[i] * d, n - 1
        cost = squared_distance(box.middle, center, d) + query.prices[given[i]]
        if cost < least[place]:
            while place and cost < least[place - 1]:
                least[place], rivals[place] = least[place - 1], rivals[place - 1]
                place -= 1
            least[place], rivals[place] = cost, center
    for j in range(d):
        size += box.half[j] * box.half[j]
    for i in range(count):
        center, stays = query.centers + given[i] * d, False
        cost = squared_distance(box.middle, center, d) + query.prices[given[i]]
        # No term exceeds a few times cost + size, so this is far more than rounding can change.
        cost -= 1e-13 * (cost + size) + 1e-300
        for place in range(n):
            swing = 0
            for j in range(d):
                swing += box.half[j] * fabs(center[j] - rivals[place][j])
            stays |= not cost - 2 * swing > least[place]
        kept[n_kept] = given[i]
        n_kept += stays
    return n_kept


cdef inline void answer_leaf(
    const Query* query, const Box* box, const int32_t* candidates, int64_t count, int64_t d
) noexcept nogil:
    """The inner loops run over the rows without a branch, so labels are held as doubles."""
    cdef double columns[COLUMNS][LEAF_ROWS]
    cdef double least[ANSWERS][LEAF_ROWS]
    cdef double labels[ANSWERS][LEAF_ROWS]
    cdef double costs[LEAF_ROWS]
    cdef double center[COLUMNS]
    cdef double label, price, cost, step, held, held_label
    cdef const int32_t* ids = query.ids + box.start
    cdef int64_t c, i, j, place, at, size = box.stop - box.start, n = query.n
    cdef int64_t even = size + size % 2
    for i in range(even):
        for j in range(d):
            columns[j][i] = query.rows[ids[min(i, size - 1)] * d + j]
        for place in range(n):
            least[place][i], labels[place][i] = INFINITY, -1
    for c in range(count):
        label, price = candidates[c], query.prices[candidates[c]]
        for j in range(d):
            center[j] = query.centers[candidates[c] * d + j]
        for i in range(even):
            cost = 0
            for j in range(d):
                step = columns[j][i] - center[j]
                cost += step * step
            costs[i] = cost + price
        for place in range(n - 1, 0, -1):
            for i in range(even):
                cost, held, held_label = costs[i], least[place - 1][i], labels[place - 1][i]
                step = labels[place][i]
                step = label if cost < least[place][i] else step
                labels[place][i] = held_label if cost < held else step
                least[place][i] = max(min(cost, least[place][i]), held)
        for i in range(even):
            cost, held, held_label = costs[i], least[0][i], labels[0][i]
            labels[0][i] = label if cost < held else held_label
            least[0][i] = min(cost, held)
    for i in range(size):
        for place in range(n):
            at, c = ids[i] * n + place, <int64_t>labels[place][i]
            query.labels[at] = <int32_t>c
            query.squares[at] = INFINITY if c < 0 else squared_distance(
                query.rows + ids[i] * d, query.centers + c * d, d)


cdef inline int64_t visit(
    const Query* query, const Box* box, int32_t* given, int64_t count, int64_t d
) noexcept nogil:
    """List the box's candidates after the `given` ones, and return their count."""
    cdef int64_t n_kept = keep_candidates(query, box, given, count, given + count, d)
    if not box.second:
        answer_leaf(query, box, given + count, n_kept, d)
    return n_kept


cdef void descend(
    const Query* query, const Box* box, int32_t* given, int64_t count, int worker
) noexcept nogil:
    cdef int64_t n_kept
    if interrupted(query.crew, worker, 64 * count):
        return
    if query.d == 2:  # The compiler unrolls the loops over a constant number of columns.
        n_kept = visit(query, box, given, count, 2)
    elif query.d == 3:
        n_kept = visit(query, box, given, count, 3)
    else:
        n_kept = visit(query, box, given, count, query.d)
    if box.second:
        descend(query, box + 1, given + count, n_kept, worker)
        descend(query, query.boxes + box.second, given + count, n_kept, worker)


cdef void answer_top(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Query* query = <const Query*>context
    cdef int32_t* everyone = query.lists + worker * query.room
    cdef int64_t center
    for center in range(query.k):
        everyone[center] = <int32_t>center
    descend(query, query.boxes + query.tops[item], everyone, query.k, worker)


cdef class Boxes:
    """Nested boxes around some finite rows. In `ids`, the rows of each box are neighbours."""

    cdef const double[:, ::1] rows
    cdef readonly int32_t[::1] ids
    cdef int32_t[::1] tops
    cdef double[::1] memory
    cdef Box* boxes
    cdef int64_t n_boxes, n_tops, depth, top_rows

    def __init__(self, const double[:, ::1] rows, Team team not None):
        cdef int64_t n = rows.shape[0], most_boxes = 8 * n // LEAF_ROWS + 1
        self.rows, self.ids = rows, np.arange(n, dtype=np.int32)
        self.memory, self.tops = np.empty(most_boxes * sizeof(Box) // 8), np.empty(1024, np.int32)
        self.boxes, self.top_rows = <Box*>&self.memory[0], max(n // 64, 2048)
        with nogil:
            self.add_box(0, n, 1, False, &team.crew)
        team.check()

    cdef void add_box(
        self, int64_t start, int64_t stop, int64_t depth, bint is_in_top, Crew* crew
    ) noexcept nogil:
        """Add the box of some rows and its inner ones, parted at the mean of the widest column."""
        cdef Box* box = &self.boxes[self.n_boxes]
        cdef int32_t* ids = &self.ids[0]
        cdef int32_t row
        cdef int64_t i, j, middle = start, widest = 0, least = (stop - start) // 8 + 4
        cdef double low, high, total, mean = 0
        for j in range(self.rows.shape[1]):
            low, high, total = INFINITY, -INFINITY, 0
            for i in range(start, stop):
                low, high = min(low, self.rows[ids[i], j]), max(high, self.rows[ids[i], j])
                total += self.rows[ids[i], j]
            box.middle[j] = low / 2 + high / 2
            box.half[j] = max(high - box.middle[j], box.middle[j] - low)
            if box.half[j] >= box.half[widest]:
                widest, mean = j, total / (stop - start)
        box.start, box.stop, box.second = <int32_t>start, <int32_t>stop, 0
        if not is_in_top and stop - start <= self.top_rows:
            self.tops[self.n_tops], is_in_top = <int32_t>self.n_boxes, True
            self.n_tops += 1
        self.n_boxes, self.depth = self.n_boxes + 1, max(self.depth, depth)
        if stop - start <= LEAF_ROWS or interrupted(crew, 0, 16 * (stop - start)):
            return
        for i in range(start, stop):
            row = ids[i]
            ids[i], ids[middle] = ids[middle], row
            middle += self.rows[row, widest] < mean
        middle = min(max(middle, start + least), stop - least)
        self.add_box(start, middle, depth + 1, is_in_top, crew)
        box.second = <int32_t>self.n_boxes
        self.add_box(middle, stop, depth + 1, is_in_top, crew)

    def find(
        self, const double[:, ::1] centers, const double[::1] prices, Team team not None,
        int32_t[:, ::1] labels, double[:, ::1] squares,
    ):
        """Fill in each row's cheapest centres, the first among equals, and its squared distances.

        No price may be negative. A distance that overflows is given as infinite.
        """
        cdef int64_t k = centers.shape[0], room = (self.depth + 1) * k + 16
        cdef int32_t[::1] lists = np.empty(team.crew.size * room, np.int32)
        cdef Query query = Query(
            &self.rows[0, 0], &self.ids[0], self.boxes, &self.tops[0], &centers[0, 0], &prices[0],
            self.rows.shape[1], k, labels.shape[1], &labels[0, 0], &squares[0, 0], &lists[0], room,
            &team.crew,
        )
        with nogil:
            run(&team.crew, answer_top, &query, self.n_tops)
        team.check()
