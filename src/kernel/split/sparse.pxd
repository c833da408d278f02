# Kernels for CSR rows, in time proportional to their entries plus the node's columns in use.

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from common.compensated_sum cimport Total, add_to
from common.matrix cimport F64, Source, entry_at, scale_of, weight_of
from common.simd cimport real
from common.sparse_distance cimport Point, distance_to_point, open_point
from kernel.split.types cimport COUNT, NEAR, SQUARES, VECTORS, WEIGHT, Plane, Rows, span_of


cdef inline void _measure(
    const Rows* rows, const double* origin, double* sums, double* work
) noexcept nogil:
    """Sums about an origin: the stored entries first, then each column's zeros at once."""
    cdef Source copy = rows.source[0]  # Stores cannot alias a copy.
    cdef const Source* source = &copy
    cdef Total* present = <Total*>work  # Compensated, or a heavy row would hide the light ones.
    cdef Total total = Total(0, 0)
    cdef double a, weight, scale, absent, squares = 0
    cdef int64_t i, j, row, entry
    memset(present, 0, rows.d * sizeof(Total))
    for i in range(rows.count):
        row = rows.ids[i]
        weight, scale = weight_of(source, row), scale_of(source, row)
        add_to(&total, weight)
        for entry in range(source.indptr[row], source.indptr[row + 1]):
            j = source.columns[entry]
            a = entry_at(source, entry) * scale - origin[j]
            sums[VECTORS + j] += weight * a
            squares += weight * a * a
            if source.weights:
                add_to(&present[j], weight)
            else:
                present[j].high += 1
    for j in range(rows.d):
        absent = (total.high - present[j].high) + (total.low - present[j].low)
        sums[VECTORS + j] -= absent * origin[j]
        squares += absent * origin[j] * origin[j]
    sums[COUNT], sums[WEIGHT], sums[SQUARES] = rows.count, total.high + total.low, squares


cdef inline double _value(
    const real* values, const int32_t* columns, int64_t entry, double scale, const double* origin,
    bint shifted,
) noexcept nogil:
    """An entry less the origin. Unless `shifted`, the caller applies the scale to whole sums."""
    return values[entry] * scale - origin[columns[entry]] if shifted else values[entry]


cdef inline bint _has_origin(
    const int32_t* columns, int64_t start, int64_t end, const Plane* plane
) noexcept nogil:
    """Whether a row has an entry in every column where the origin is not zero."""
    cdef int64_t entry, count = 0
    for entry in range(start, end):
        count += plane.origin[columns[entry]] != 0
    return count == plane.shifted


cdef inline void _sweep(
    const real* values, const Rows* rows, const Plane* plane, bint shifted, double* sums,
    uint8_t* second, uint8_t* near,
) noexcept nogil:
    """The rare row that lacks a column of the origin is called near, and so is tested in full."""
    cdef const Source* source = rows.source
    cdef const int32_t* columns = source.columns
    cdef int64_t i, row, entry, start, end
    cdef const double* normal = plane.normal
    cdef const double* origin = plane.origin
    cdef double x, y, scale, factor, margin, squares, odd_margin, odd_squares, weight
    cdef double* total
    cdef int side
    for i in range(rows.count):
        row = rows.ids[i]
        start, end, scale = source.indptr[row], source.indptr[row + 1], scale_of(source, row)
        factor = 1 if shifted else scale
        margin = squares = odd_margin = odd_squares = 0
        for entry in range(start, end - 1, 2):
            x = _value(values, columns, entry, scale, origin, shifted)
            y = _value(values, columns, entry + 1, scale, origin, shifted)
            margin += x * normal[columns[entry]]
            odd_margin += y * normal[columns[entry + 1]]
            squares, odd_squares = squares + x * x, odd_squares + y * y
        if (end - start) & 1:
            x = _value(values, columns, end - 1, scale, origin, shifted)
            margin, squares = margin + x * normal[columns[end - 1]], squares + x * x
        margin = (margin + odd_margin) * factor - plane.level
        squares = (squares + odd_squares) * factor * factor
        if not fabs(margin) > plane.slope * squares + plane.floor or (
            shifted and not _has_origin(columns, start, end, plane)
        ):
            near[i >> 3] |= 1 << (i & 7)
            sums[NEAR] += 1
            continue
        side, weight = margin > 0, weight_of(source, row)
        second[i >> 3] |= side << (i & 7)
        sums[COUNT + side] += 1
        sums[WEIGHT + side] += weight
        sums[SQUARES + side] += weight * squares
        total = sums + VECTORS + side * span_of(rows.d)
        factor *= weight
        for entry in range(start, end):
            total[columns[entry]] += _value(values, columns, entry, scale, origin, shifted) * factor


cdef inline void _sweep_as(
    const real* values, const Rows* rows, const Plane* plane, double* sums, uint8_t* second,
    uint8_t* near,
) noexcept nogil:
    if plane.shifted:
        _sweep(values, rows, plane, True, sums, second, near)
    else:
        _sweep(values, rows, plane, False, sums, second, near)


cdef inline void sweep(
    const Rows* rows, const Plane* plane, double* sums, uint8_t* second, uint8_t* near,
    double* work,
) noexcept nogil:
    memset(second, 0, (rows.count + 7) >> 3)
    memset(near, 0, (rows.count + 7) >> 3)
    if plane.gap < 0:
        _measure(rows, plane.origin, sums, work)
    elif rows.source.kind == F64:
        _sweep_as(<const double*>rows.source.values, rows, plane, sums, second, near)
    else:
        _sweep_as(<const float*>rows.source.values, rows, plane, sums, second, near)


cdef inline void fetch(const Rows* rows, int64_t position, double* out) noexcept nogil:
    cdef const Source* source = rows.source
    cdef int64_t entry, row = rows.ids[position]
    memset(out, 0, rows.d * sizeof(double))
    for entry in range(source.indptr[row], source.indptr[row + 1]):
        out[source.columns[entry]] = entry_at(source, entry) * scale_of(source, row)


cdef inline void distances(
    const Rows* rows, const double* point, double* out, double* work
) noexcept nogil:
    cdef Point target
    cdef int64_t i
    open_point(&target, point, point, rows.d)
    for i in range(rows.count):
        out[i] = distance_to_point(rows.source, rows.ids[i], &target)


cdef inline bint _precedes(const Source* source, int64_t a, int64_t b, int sign) noexcept nogil:
    cdef int64_t i = source.indptr[a], k = source.indptr[b], column_a, column_b
    cdef double x, y
    while i < source.indptr[a + 1] or k < source.indptr[b + 1]:
        column_a = source.columns[i] if i < source.indptr[a + 1] else source.d
        column_b = source.columns[k] if k < source.indptr[b + 1] else source.d
        x = entry_at(source, i) * scale_of(source, a) if column_a <= column_b else 0
        y = entry_at(source, k) * scale_of(source, b) if column_b <= column_a else 0
        if x != y:
            return sign * x < sign * y if min(column_a, column_b) == 0 else x < y
        i += column_a <= column_b
        k += column_b <= column_a
    return False


cdef inline void extremes(const Rows* rows, int64_t* positions, double* work) noexcept nogil:
    cdef int64_t i
    cdef int end
    for end in range(2):
        positions[end] = 0
        for i in range(1, rows.count):
            if _precedes(rows.source, rows.ids[i], rows.ids[positions[end]], 1 - 2 * end):
                positions[end] = i
