# One assignment of narrow rows, a box at a time (Pelleg and Moore, 1999; Kanungo et al., 2002).
#
# Going down the boxes, a centre c is dropped once the centre z nearest to a box's middle beats it
# everywhere in the box. |x - c|^2 - |x - z|^2 is linear in x, so it is least at a corner v. The
# literal distances from any x in the box are wrong by a few 2^-53 of at most 2 |v - c|^2 + 2 D,
# where D is the squared diagonal; a lead at v of MARGIN times (|v - z|^2 + D) outweighs that.
# Rows of a leaf that keeps several centres get the literal distance, a vector of rows at a time.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

from common.lanes cimport choose
from common.platform cimport atomic_set, lowest_bit
from common.simd cimport WIDTH, above, bits, load, splat, store, vd, vmask
from common.team cimport Crew, interrupted, run
from kernel.assign.types cimport BOX_COLUMNS, BOX_DEPTH, Assignment, Box, BoxTree, Span, relabel


cdef extern from *:
    const double MARGIN "0x1p-44"

cdef struct Level:  # A step of the way down.
    Box* box
    int32_t* candidates  # Ascending.
    uint8_t* verdicts  # For each candidate, the lanes where it is dropped.
    int64_t count
    int32_t nearest[8]
    unsigned contested  # The lanes that keep more than their nearest.
    unsigned waiting  # The lanes that are still to be visited.

cdef struct Sifting:
    BoxTree* tree
    Crew* crew


cdef inline vd _distances(const vd* x, const double* center, int d) noexcept nogil:
    """common.distance.squared_distance, lane by lane."""
    cdef vd step = x[0] - splat(center[0]), total = step * step
    cdef int j
    for j in range(1, d):
        step = x[j] - splat(center[j])
        total = total + step * step
    return total


cdef inline void _judge(Assignment* task, Level* level, int part, int d) noexcept nogil:
    """The verdicts for WIDTH lanes of a box, from lane `part` on."""
    cdef vd low[BOX_COLUMNS]
    cdef vd high[BOX_COLUMNS]
    cdef vd point[BOX_COLUMNS]
    cdef vd z[BOX_COLUMNS]
    cdef vd least = splat(INFINITY), nearest = splat(0), diagonal = splat(0), distance, step, lead
    cdef double lanes[8]
    cdef const double* center
    cdef vmask nearer
    cdef unsigned dropped, once = 0, twice = 0
    cdef int64_t i
    cdef int j
    for j in range(d):
        low[j], high[j] = load(&level.box.low[j][part]), load(&level.box.high[j][part])
        step = high[j] - low[j]
        point[j], z[j] = low[j] + step * splat(0.5), splat(0)
        diagonal = diagonal + step * step
    for i in range(level.count):
        center = task.centers + level.candidates[i] * 8
        distance = _distances(point, center, d)
        nearer = above(least, distance)
        least = choose(nearer, distance, least)
        nearest = choose(nearer, splat(level.candidates[i]), nearest)
        for j in range(d):
            z[j] = choose(nearer, splat(center[j]), z[j])
    if bits(above(least + diagonal, splat(1e300))) << part & ((1 << level.box.count) - 1):
        atomic_set(&task.failed, 1)
    store(lanes, nearest)
    for j in range(WIDTH):
        level.nearest[part + j] = <int32_t>lanes[j]
    diagonal = diagonal * splat(MARGIN) + splat(1e-300)
    for i in range(level.count):
        center = task.centers + level.candidates[i] * 8
        lead = splat(0)
        for j in range(d):
            point[j] = choose(above(splat(center[j]), z[j]), high[j], low[j])
            step = point[j] - z[j]
            lead = lead + step * step if j else step * step
        dropped = bits(above(_distances(point, center, d), lead * splat(1 + MARGIN) + diagonal))
        level.verdicts[i] = <uint8_t>((level.verdicts[i] if part else 0) | dropped << part)
        twice |= once & ~dropped
        once |= ~dropped
    level.contested |= (twice & ((1 << WIDTH) - 1)) << part


cdef inline void _label_leaf(
    const BoxTree* tree, Span* span, int64_t start, int64_t stop, const int32_t* candidates,
    int64_t count, int d,
) noexcept nogil:
    """Two vectors of rows at a time."""
    cdef Assignment* task = tree.task
    cdef vd x[2][BOX_COLUMNS]
    cdef vd least[2]
    cdef vd nearest[2]
    cdef vd distance
    cdef double found[16]
    cdef double known[16]
    cdef vmask nearer
    cdef unsigned changed
    cdef int64_t i
    cdef int j, half
    while start < stop:
        for half in range(2):
            for j in range(d):
                x[half][j] = load(tree.columns + j * tree.pitch + start + half * WIDTH)
            least[half] = _distances(x[half], task.centers + candidates[0] * 8, d)
            nearest[half] = splat(candidates[0])
        for i in range(1, count):
            for half in range(2):
                distance = _distances(x[half], task.centers + candidates[i] * 8, d)
                nearer = above(least[half], distance)
                least[half] = choose(nearer, distance, least[half])
                nearest[half] = choose(nearer, splat(candidates[i]), nearest[half])
        for j in range(2 * WIDTH):
            known[j] = task.labels[start + j]
        changed = 0
        for half in range(2):
            store(&found[half * WIDTH], nearest[half])
            distance = nearest[half] - load(&known[half * WIDTH])
            changed |= bits(above(distance * distance, splat(0))) << half * WIDTH
        changed &= (1 << min(stop - start, <int64_t>(2 * WIDTH))) - 1
        while changed:
            j = lowest_bit(changed)
            changed &= changed - 1
            relabel(task, span, start + j, <int32_t>found[j])
        start += 2 * WIDTH


cdef inline void _enter(Assignment* task, Span* span, Level* level, int d) noexcept nogil:
    """Judge the candidates, and label the lanes that only one can reach."""
    cdef Box* box = level.box
    cdef unsigned changed = 0, lanes = (1 << box.count) - 1
    cdef int64_t row
    cdef int i
    level.contested = 0
    for i in range(8 // WIDTH):
        if i * WIDTH < box.count:
            _judge(task, level, i * WIDTH, d)
    level.waiting = level.contested & lanes
    for i in range(8):
        changed |= (box.owner[i] != level.nearest[i]) << i
    changed = (lanes if task.fresh else changed & lanes) & ~level.contested
    while changed:
        i = lowest_bit(changed)
        changed &= changed - 1
        box.owner[i] = level.nearest[i]
        for row in range(box.start[i], box.stop[i]):
            relabel(task, span, row, level.nearest[i])


cdef inline void _sift_span(Sifting* work, int64_t item, int worker, int d) noexcept nogil:
    cdef BoxTree* tree = work.tree
    cdef Assignment* task = tree.task
    cdef Span span = Span(task.spans[item].start, task.spans[item].stop, 0)
    cdef Level path[BOX_DEPTH + 1]
    cdef Level* level = path
    cdef Level* below
    cdef Box* box
    cdef int64_t i, count, room = (BOX_DEPTH + 2) * task.k + 64
    cdef int lane
    level.box, level.count = tree.roots[item], task.k
    level.candidates = tree.candidates + worker * room
    level.verdicts = tree.verdicts + worker * room
    for i in range(task.k):
        level.candidates[i] = <int32_t>i
    _enter(task, &span, level, d)
    while level.waiting or level != &path[0]:
        if not level.waiting:
            level -= 1
            continue
        box, below, lane = level.box, level + 1, lowest_bit(level.waiting)
        level.waiting &= level.waiting - 1
        below.candidates, count = level.candidates + level.count, 0
        for i in range(level.count):
            below.candidates[count] = level.candidates[i]
            count += ~level.verdicts[i] >> lane & 1
        if box.inner[lane]:
            below.box, below.count = box.inner[lane], count
            below.verdicts = level.verdicts + level.count
            if box.owner[lane] >= 0:
                for i in range(8):
                    below.box.owner[i] = box.owner[lane]
            level = below
            _enter(task, &span, level, d)
        else:
            _label_leaf(tree, &span, box.start[lane], box.stop[lane], below.candidates, count, d)
        box.owner[lane] = -1
    task.spans[item].moved = span.moved
    interrupted(work.crew, worker, (span.stop - span.start) * d + task.k * 64)


cdef inline void _sift(void* context, int64_t item, int worker) noexcept nogil:
    cdef Sifting* work = <Sifting*>context
    if work.tree.d == 1:
        _sift_span(work, item, worker, 1)
    elif work.tree.d == 2:
        _sift_span(work, item, worker, 2)
    elif work.tree.d == 3:
        _sift_span(work, item, worker, 3)
    else:
        _sift_span(work, item, worker, 4)


cdef inline void assign_by_boxes(BoxTree* tree, Crew* crew) noexcept nogil:
    """Give every row the label of its nearest centre. Labels need SPARE, and `stride` is 8."""
    cdef Sifting work = Sifting(tree, crew)
    run(crew, _sift, &work, tree.task.n_spans)
