"""The cheapest centres of rows of few columns, found by filtering the centres through nested boxes.

That is the method of Kanungo and others (2002), for n answers and with prices. Two centres' costs
differ by a linear function of the row, so one corner shows whether either wins in a whole box.
Wider rows are compared with every centre, which for a few centres is quicker than any estimate.
"""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t

from bisectkm._base.native cimport Matrix, Team
from common.distance cimport squared_distance
from common.matrix cimport Source
from common.read_rows cimport Tile, load_tile
from common.team cimport Crew, interrupted, run


cdef enum:
    COLUMNS = 4  # The most for boxes,
    DIRECT_COLUMNS = 64  # and without them.
    DIRECT_ROWS = 1024  # In an item of work.
    ANSWERS = 32
    LEAF_ROWS = 32  # At most. A leaf has at least a quarter of this, unless it is the only one.

MOST_COLUMNS, MOST_DIRECT_COLUMNS, MOST_ANSWERS = COLUMNS, DIRECT_COLUMNS, ANSWERS

cdef struct Box:
    double middle[COLUMNS]
    double half[COLUMNS]  # Of each side.
    int64_t start, stop  # In `ids`.
    int64_t second  # The first inner box follows this one. A leaf has 0.

cdef struct Query:
    const Source* source
    const int64_t* ids
    const Box* boxes
    const int64_t* tops  # The boxes that are items of work.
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


cdef inline void answer_rows(
    const Query* query, const int64_t* ids, int64_t size, const int32_t* candidates, int64_t count,
    int64_t d,
) noexcept nogil:
    """The inner loops run over the rows without a branch, so labels are held as doubles."""
    cdef double columns[DIRECT_COLUMNS][LEAF_ROWS]
    cdef double least[ANSWERS][LEAF_ROWS]
    cdef double labels[ANSWERS][LEAF_ROWS]
    cdef double costs[LEAF_ROWS]
    cdef double sums[4]
    cdef const double* center
    cdef double label, price, cost, step, held, held_label
    cdef int64_t c, i, j, lane, place, n = query.n, lanes = (size + 3) // 4 * 4
    load_tile(query.source, Tile(ids, size, 0, NULL, &columns[0][0], 1, LEAF_ROWS))
    for j in range(d):
        for i in range(size, lanes):
            columns[j][i] = 0
    for place in range(n):
        for i in range(lanes):
            least[place][i], labels[place][i] = INFINITY, -1
    for c in range(count):
        label, price = candidates[c], query.prices[candidates[c]]
        center = query.centers + candidates[c] * d
        for i in range(0, lanes, 4):
            for lane in range(4):
                sums[lane] = 0
            for j in range(d):
                for lane in range(4):
                    step = columns[j][i + lane] - center[j]
                    sums[lane] += step * step
            for lane in range(4):
                costs[i + lane] = sums[lane] + price
        for place in range(n - 1, 0, -1):
            for i in range(lanes):
                cost, held, held_label = costs[i], least[place - 1][i], labels[place - 1][i]
                step = labels[place][i]
                step = label if cost < least[place][i] else step
                labels[place][i] = held_label if cost < held else step
                least[place][i] = max(min(cost, least[place][i]), held)
        for i in range(lanes):
            cost, held, held_label = costs[i], least[0][i], labels[0][i]
            labels[0][i] = label if cost < held else held_label
            least[0][i] = min(cost, held)
    for i in range(size):
        for place in range(n):
            c = <int64_t>labels[place][i]
            query.labels[ids[i] * n + place] = <int32_t>c
            query.squares[ids[i] * n + place] = least[place][i] - query.prices[max(c, 0)]


cdef inline int64_t visit(
    const Query* query, const Box* box, int32_t* given, int64_t count, int64_t d
) noexcept nogil:
    """List the box's candidates after the `given` ones, and return their count."""
    cdef int64_t n_kept = keep_candidates(query, box, given, count, given + count, d)
    if not box.second:
        answer_rows(query, query.ids + box.start, box.stop - box.start, given + count, n_kept, d)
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


cdef void answer_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Query* query = <const Query*>context
    cdef int32_t* everyone = query.lists + worker * query.room
    cdef int64_t ids[LEAF_ROWS]
    cdef int64_t i, start, size, stop = min((item + 1) * DIRECT_ROWS, query.source.n)
    for i in range(query.k):
        everyone[i] = <int32_t>i
    if query.boxes:
        descend(query, query.boxes + query.tops[item], everyone, query.k, worker)
        return
    start = item * DIRECT_ROWS
    while start < stop:
        size = min(<int64_t>LEAF_ROWS, stop - start)
        for i in range(size):
            ids[i] = start + i
        answer_rows(query, ids, size, everyone, query.k, query.d)
        start += size
    interrupted(query.crew, worker, DIRECT_ROWS * query.k * (query.d + query.n))


cdef class Boxes:
    """Nested boxes around some finite rows. In `ids`, the rows of each box are neighbours."""

    cdef const double[:, ::1] rows
    cdef readonly int64_t[::1] ids
    cdef int64_t[::1] tops
    cdef double[::1] memory
    cdef Box* boxes
    cdef int64_t n_boxes, n_tops, depth, top_rows

    def __init__(self, const double[:, ::1] rows, Team team not None):
        cdef int64_t n = rows.shape[0], most_boxes = 8 * n // LEAF_ROWS + 1
        self.rows, self.ids = rows, np.arange(n, dtype=np.int64)
        self.memory = np.empty(most_boxes * sizeof(Box) // 8)
        self.tops = np.empty(8 * 64 + 8, np.int64)  # A box has an eighth of its parent or more.
        self.boxes, self.top_rows = <Box*>&self.memory[0], max(n // 64, 2048)
        with nogil:
            self.add_box(0, n, 1, False, &team.crew)
        self.rows = None
        team.check()

    cdef void add_box(
        self, int64_t start, int64_t stop, int64_t depth, bint is_in_top, Crew* crew
    ) noexcept nogil:
        """Add the box of some rows and its inner ones, parted at the mean of the widest column."""
        cdef Box* box = &self.boxes[self.n_boxes]
        cdef int64_t* ids = &self.ids[0]
        cdef int64_t row, i, j, middle = start, widest = 0, least = (stop - start) // 8 + 4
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
        box.start, box.stop, box.second = start, stop, 0
        if not is_in_top and stop - start <= self.top_rows:
            self.tops[self.n_tops], is_in_top = self.n_boxes, True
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
        box.second = self.n_boxes
        self.add_box(middle, stop, depth + 1, is_in_top, crew)


def find_cheapest(
    Matrix matrix, Boxes boxes, const double[:, ::1] centers, const double[::1] prices,
    Team team not None, int32_t[:, ::1] labels, double[:, ::1] squares,
):
    """Fill in each row's cheapest centres, the first among equals, and its squared distances.

    `boxes` are those of these rows, or None. No price may be negative. A distance that is not
    finite is given as infinite.
    """
    cdef int64_t k = centers.shape[0], room = k + 16
    cdef int64_t items = (matrix.source.n + DIRECT_ROWS - 1) // DIRECT_ROWS
    cdef Query query
    query.source, query.boxes, query.crew = &matrix.source, NULL, &team.crew
    query.centers, query.prices = &centers[0, 0], &prices[0]
    query.d, query.k, query.n = matrix.source.d, k, labels.shape[1]
    query.labels, query.squares = &labels[0, 0], &squares[0, 0]
    if boxes is not None:
        query.ids, query.boxes, query.tops = &boxes.ids[0], boxes.boxes, &boxes.tops[0]
        room, items = room + boxes.depth * k, boxes.n_tops
    cdef int32_t[::1] lists = np.empty(team.crew.size * room, np.int32)
    query.lists, query.room = &lists[0], room
    with nogil:
        run(&team.crew, answer_item, &query, items)
    team.check()
