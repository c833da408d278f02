# The squared distances that results report, for rows of at least LANES columns.

from libc.stdint cimport int64_t

from common.platform cimport prefetch
from common.read_rows cimport widen
from common.simd cimport LANES, WIDTH, above, add_if, load, real, splat, store, vd


cdef inline void four_squares(
    const real** rows, const double** centers, int64_t d, int64_t ahead, double* lanes
) noexcept nogil:
    """LANES partial sums for each of four pairs, which so do not wait for each other.

    The last step overlaps the one before. `ahead` is the bytes to the rows that come next.
    """
    cdef double places[8]
    cdef vd totals[4][8]
    cdef vd step
    cdef int64_t j = 0, at
    cdef int r, part
    for r in range(4):
        for part in range(LANES // WIDTH):
            totals[r][part] = splat(0)
    while j + LANES <= d:
        for r in range(4):
            prefetch(<const char*>(rows[r] + j) + ahead)
            for part in range(LANES // WIDTH):
                step = widen(rows[r] + j + part * WIDTH) - load(centers[r] + j + part * WIDTH)
                totals[r][part] = totals[r][part] + step * step
        j += LANES
    if j < d:
        for r in range(8):
            places[r] = r + 1
        for r in range(4):
            for part in range(LANES // WIDTH):
                at = d - LANES + part * WIDTH
                step = widen(rows[r] + at) - load(centers[r] + at)
                totals[r][part] = add_if(
                    above(load(places + part * WIDTH), splat(j + LANES - d)), totals[r][part],
                    step * step)
    for r in range(4):
        for part in range(LANES // WIDTH):
            store(lanes + r * LANES + part * WIDTH, totals[r][part])
