"""The loops over the bytes of cells. Cell i is data[starts[i]:ends[i]], as in cells.py."""

import numpy as np

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

cdef uint8_t[256] LOWER = bytes(range(256)).lower()


def split(bytes lines, int64_t width, uint8_t separator, bint has_quoting):
    """The content of all cells and their offsets in it, as the csv module would read them.

    Returns None unless each line is one record of `width` cells, and ends in LF or CR LF. A space
    as the separator stands for any run of spaces and tabs.
    """
    cdef int64_t n_lines = np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
    if not lines.endswith(b"\n") or n_lines * width > len(lines):
        return None
    cdef uint8_t[::1] content = np.empty(len(lines), np.uint8)
    cdef int64_t[::1] offsets = np.empty(n_lines * width + 1, np.int64)
    cdef const uint8_t* text = lines
    cdef bint is_regular
    with nogil:
        is_regular = _split(text, n_lines, width, separator, has_quoting, &content[0], &offsets[0])
    return (content.base[:offsets[n_lines * width]], offsets.base) if is_regular else None


cdef bint _split(
    const uint8_t* at, int64_t n_lines, int64_t width, uint8_t separator, bint has_quoting,
    uint8_t* content, int64_t* offsets,
) noexcept nogil:
    cdef bint is_white = separator == c" "
    cdef uint8_t other = c"\t" if is_white else separator
    cdef int64_t line, column, size = 0
    cdef uint8_t[256] ends_cell
    memset(ends_cell, False, 256)
    ends_cell[separator] = ends_cell[other] = ends_cell[c"\r"] = ends_cell[c"\n"] = True
    offsets[0] = 0
    for line in range(n_lines):
        for column in range(width):
            if is_white:
                while at[0] == separator or at[0] == other:
                    at += 1
                if ends_cell[at[0]] or at[0] == c'"':
                    return False
            elif column:
                if at[0] != separator:
                    return False
                at += 1
            if has_quoting and at[0] == c'"':
                at += 1
                while at[0] != c'"' or at[1] == c'"':
                    if at[0] == c"\r" or at[0] == c"\n":
                        return False
                    content[size] = at[0]
                    size += 1
                    at += 2 if at[0] == c'"' else 1
                at += 1
            while not ends_cell[at[0]]:
                content[size] = at[0]
                size += 1
                at += 1
            offsets[line * width + column + 1] = size
        while is_white and (at[0] == separator or at[0] == other):
            at += 1
        at += at[0] == c"\r"
        if at[0] != c"\n":
            return False
        at += 1
    return True


def decode(const uint8_t[::1] data, const int64_t[:] starts, const int64_t[:] ends):
    cdef const char* text = <const char*>&data[0]
    cdef int64_t i
    return [
        PyUnicode_DecodeUTF8(text + starts[i], ends[i] - starts[i], "surrogatepass")
        for i in range(starts.shape[0])
    ]


def copy(
    const uint8_t[::1] data, const int64_t[:] starts, const int64_t[:] ends,
    uint8_t[::1] target, int64_t[::1] places,
):
    """Copy each cell to its place in the target, and move that place past it."""
    cdef int64_t i
    for i in range(starts.shape[0]):
        if ends[i] - starts[i] == 1:  # Separators are most of what is copied.
            target[places[i]] = data[starts[i]]
        elif ends[i] > starts[i]:
            memcpy(&target[places[i]], &data[starts[i]], ends[i] - starts[i])
        places[i] += ends[i] - starts[i]


def distinct(const uint8_t[::1] data, const int64_t[:] starts, const int64_t[:] ends):
    """The first cell with each content, and for every cell the place of its content among those."""
    cdef int64_t i, at, size, other, n = starts.shape[0], found = 0
    cdef uint64_t slot, mask = (4 << int(n).bit_length()) - 1
    cdef int64_t[::1] table = np.full(mask + 1, -1, np.int64)
    cdef int64_t[::1] firsts = np.empty(n, np.int64), places = np.empty(n, np.int64)
    cdef const uint8_t* text = &data[0]
    for i in range(n):
        slot = size = ends[i] - starts[i]
        for at in range(starts[i], ends[i]):
            slot = _hashed(slot ^ text[at])
        slot = (_hashed(slot) >> 32) & mask
        while (other := table[slot]) >= 0 and (
            ends[other] - starts[other] != size
            or memcmp(text + starts[other], text + starts[i], size)
        ):
            slot = (slot + 1) & mask
        if other < 0:
            table[slot], firsts[found], places[i] = i, i, found
            found += 1
        else:
            places[i] = places[other]
    return firsts.base[:found], places.base


def containing(const uint8_t[::1] data, const int64_t[:] starts, const int64_t[:] ends, words):
    """Which cells contain one of the words, given in lower case, whatever the case of A to Z."""
    cdef uint8_t[::1] found = np.zeros(starts.shape[0], np.uint8)
    # Words are compared only where the next few bytes have the hash of some word's first ones.
    # Without its bit 0x20, a letter is the same in both cases.
    cdef int64_t i, at, few = 4, last = data.shape[0] - 4
    for word in words:
        few = min(few, len(word))
    cdef uint32_t mask = 0
    memset(&mask, 0xDF, few)
    cdef uint8_t[::1] is_start = np.zeros(1 << 16, np.uint8)
    for word in words:
        padded = word + bytes(4)
        is_start[_hashed(_four_bytes(padded) & mask) >> 48] = True
    cdef const uint8_t* text = &data[0]
    for i in range(starts.shape[0]):
        for at in range(starts[i], ends[i]):
            if at > last or is_start[_hashed(_four_bytes(text + at) & mask) >> 48]:
                if _starts_with(text + at, ends[i] - at, words):
                    found[i] = True
                    break
    return found.base.view(np.bool_)


cdef inline uint32_t _four_bytes(const uint8_t* text) noexcept:
    cdef uint32_t value
    memcpy(&value, text, 4)
    return value


cdef inline uint64_t _hashed(uint64_t value) noexcept:
    """Fibonacci hashing. The high bits are the good ones."""
    return value * 0x9E3779B97F4A7C15ULL


cdef bint _starts_with(const uint8_t* text, int64_t size, list words) except -1:
    cdef const uint8_t* letters
    cdef int64_t at, length
    for word in words:
        letters, length, at = <bytes>word, len(<bytes>word), 0
        while at < min(length, size) and LOWER[text[at]] == letters[at]:
            at += 1
        if at == length:
            return True
    return False
