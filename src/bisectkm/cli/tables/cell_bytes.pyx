"""The loops over the bytes of cells. Cell i is data[starts[i]:ends[i]], as in cells.py."""

import numpy as np

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef uint8_t[256] LOWER = bytes(range(256)).lower()


def split(bytes lines, int64_t width, uint8_t separator, bint has_quoting):
    """The content of all cells and their offsets in it, as the csv module would read them.

    Returns None unless each line is one record of `width` cells, and ends in LF or CR LF. A space
    as the separator stands for any run of spaces and tabs.
    """
    cdef int64_t n_lines = lines.count(b"\n"), _, column, cell = 0, size = 0
    if not lines.endswith(b"\n") or n_lines * width > len(lines):
        return None
    cdef uint8_t[::1] content = np.empty(len(lines), np.uint8)
    cdef int64_t[::1] offsets = np.zeros(n_lines * width + 1, np.int64)
    cdef const uint8_t* at = lines
    cdef bint is_white = separator == c" "
    cdef uint8_t other = c"\t" if is_white else separator
    cdef uint8_t[256] ends_cell = bytearray(256)
    ends_cell[separator] = ends_cell[other] = ends_cell[c"\r"] = ends_cell[c"\n"] = True
    for _ in range(n_lines):
        for column in range(width):
            if is_white:
                while at[0] == separator or at[0] == other:
                    at += 1
                if ends_cell[at[0]] or at[0] == c'"':
                    return None
            elif column:
                if at[0] != separator:
                    return None
                at += 1
            if has_quoting and at[0] == c'"':
                at += 1
                while at[0] != c'"' or at[1] == c'"':
                    if at[0] == c"\r" or at[0] == c"\n":
                        return None
                    content[size] = at[0]
                    size += 1
                    at += 2 if at[0] == c'"' else 1
                at += 1
            while not ends_cell[at[0]]:
                content[size] = at[0]
                size += 1
                at += 1
            cell += 1
            offsets[cell] = size
        while is_white and (at[0] == separator or at[0] == other):
            at += 1
        at += at[0] == c"\r"
        if at[0] != c"\n":
            return None
        at += 1
    return content.base[:size], offsets.base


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
    if not words:
        return found.base.view(np.bool_)
    # Words are compared only where the next few bytes have the hash of some word's first ones.
    cdef int64_t i, at, few = min(4, *map(len, words))
    cdef uint64_t window, mask = (1ULL << 8 * few) - 1
    cdef uint8_t[4096] is_start = bytearray(4096)
    for word in words:
        is_start[_hashed(int.from_bytes(word[:few], "little")) >> 52] = True
    cdef const uint8_t* text = &data[0]
    for i in range(starts.shape[0]):
        window = 0
        for at in range(ends[i] - 1, starts[i] - 1, -1):
            window = window << 8 | LOWER[text[at]]
            if is_start[_hashed(window & mask) >> 52]:
                if _starts_with(text + at, ends[i] - at, words):
                    found[i] = True
                    break
    return found.base.view(np.bool_)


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
