# The scores of rows against the vectors of a group: |c|^2 - 2 x.c, from their codes.

from libc.stdint cimport int32_t, int64_t, uint16_t

from common.integers cimport MAY_DOT_BYTES, add_byte_pairs, dot_bytes, dot_shorts, short_pairs
from common.lanes cimport (
    as_floats, as_keys, load_keys, splat_key, store_keys, to_floats, vkey, where_below,
)
from common.platform cimport prefetch
from common.simd cimport FLOAT_WIDTH, WIDTH, load_float, splat_float, store_float, vf
from kernel.probe.types cimport (
    BYTE_DOTS, BYTE_PAIRS, PANEL, SHORT_DOTS, SHORT_PAIRS, Code, Level, Product,
)


cdef extern from *:
    enum:
        PARTS "(16 / FLOAT_WIDTH)"  # The vectors across a panel.
        TILE_ROWS "(FLOAT_WIDTH > 1 ? 12 * FLOAT_WIDTH / 16 : 1)"  # Twelve sums fit the registers.

cdef struct Slot:  # One row of a block. Each lane of the panels has its own best so far.
    float scores[PANEL]
    int32_t panels[PANEL]

cdef struct Block:  # Rows that are searched together.
    int64_t count
    int64_t* ids
    double* tile  # Room for eight rows as doubles.
    int32_t* words  # `pitch` apart.
    int64_t pitch
    float* least  # The least score on the level that was searched last.
    float* norms
    float* steps
    Slot* slots

ctypedef void (*Scorer)(
    const Code* code, const Level* level, int64_t group, const Block* block, const uint16_t* slots,
    int64_t count, float* out,
) noexcept nogil


cdef inline vkey _multiply(vkey row, vkey vectors, vkey total, Product product) noexcept nogil:
    if product == BYTE_DOTS:
        return dot_bytes(row, vectors, total)
    if product == BYTE_PAIRS:
        return add_byte_pairs(row, vectors, total)
    if product == SHORT_DOTS:
        return dot_shorts(row, vectors, total)
    return total + short_pairs(row, vectors)


cdef inline void _multiply_tile(
    const int32_t* panel, const int32_t* offsets, const int32_t** given, int64_t words,
    int32_t* out, Product product,
) noexcept nogil:
    """The products of TILE_ROWS rows with one panel. `product` is a constant."""
    cdef const int32_t* rows[12]
    cdef vkey totals[16]
    cdef vkey vectors[16]
    cdef vkey word
    cdef int64_t j
    cdef int r, p
    for r in range(TILE_ROWS):
        rows[r] = given[r]
        for p in range(PARTS):
            totals[r * PARTS + p] = load_keys(offsets + p * FLOAT_WIDTH)
    for j in range(words):
        for p in range(PARTS):
            vectors[p] = load_keys(panel + j * PANEL + p * FLOAT_WIDTH)
        for r in range(TILE_ROWS):
            word = splat_key(rows[r][j])
            for p in range(PARTS):
                totals[r * PARTS + p] = _multiply(word, vectors[p], totals[r * PARTS + p], product)
    for r in range(TILE_ROWS * PARTS):
        word = short_pairs(totals[r], splat_key(0x10001)) if product == BYTE_PAIRS else totals[r]
        store_keys(out + r * FLOAT_WIDTH, word)


cdef inline void _keep_best(
    const Level* level, int32_t panel, const int32_t* products, float step, Slot* slot, float* out
) noexcept nogil:
    cdef int64_t lane, place
    cdef vf score, best
    cdef int p
    for p in range(PARTS):
        lane = p * FLOAT_WIDTH
        place = <int64_t>panel * PANEL + lane
        score = to_floats(load_keys(products + lane)) * load_float(level.factors + place)
        score = score * splat_float(step) + load_float(level.norms + place)
        best = load_float(&slot.scores[lane])
        store_keys(
            &slot.panels[lane],
            where_below(score, best, splat_key(panel), load_keys(&slot.panels[lane])))
        store_float(
            &slot.scores[lane], as_floats(where_below(score, best, as_keys(score), as_keys(best))))
        if out:
            store_float(out + lane, score)


cdef inline void _score_group(
    const Code* code, const Level* level, int64_t group, const Block* block, const uint16_t* slots,
    int64_t count, float* out, Product product,
) noexcept nogil:
    """Update the best of each of `slots`; unless `out` is NULL, list all scores there by slot."""
    cdef const int32_t* rows[12]
    cdef int32_t products[12 * PANEL]
    cdef int32_t panel, first = level.first_panel[group], stop = level.first_panel[group + 1]
    cdef int64_t r, j, size, done = 0, words = code.words
    while done < count:
        size = min(<int64_t>TILE_ROWS, count - done)
        for r in range(TILE_ROWS):
            rows[r] = block.words + slots[done + min(r, size - 1)] * block.pitch
        for r in range(done + size, min(done + size + TILE_ROWS, count)):
            prefetch(&block.slots[slots[r]].scores[0])
            prefetch(&block.slots[slots[r]].panels[0])
            for j in range(0, words, 16):
                prefetch(block.words + slots[r] * block.pitch + j)
        for panel in range(first, stop):
            _multiply_tile(
                level.words + <int64_t>panel * PANEL * words,
                level.offsets + <int64_t>panel * PANEL, rows, words, products, product)
            for r in range(size):
                _keep_best(
                    level, panel, &products[r * PANEL], block.steps[slots[done + r]],
                    &block.slots[slots[done + r]],
                    out + ((done + r) * (stop - first) + panel - first) * PANEL if out else NULL)
        done += size


cdef inline void score_group(
    const Code* code, const Level* level, int64_t group, const Block* block, const uint16_t* slots,
    int64_t count, float* out,
) noexcept nogil:
    """A `Scorer`. Call it through a pointer, so that its loops get all the registers."""
    if MAY_DOT_BYTES and code.product == BYTE_DOTS:
        _score_group(code, level, group, block, slots, count, out, BYTE_DOTS)
    elif WIDTH >= 4 and code.product == BYTE_PAIRS:
        _score_group(code, level, group, block, slots, count, out, BYTE_PAIRS)
    elif WIDTH >= 4 and code.product == SHORT_DOTS:
        _score_group(code, level, group, block, slots, count, out, SHORT_DOTS)
    else:
        _score_group(code, level, group, block, slots, count, out, SHORT_PAIRS)
