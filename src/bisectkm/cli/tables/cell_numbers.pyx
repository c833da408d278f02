"""Many cells to and from numbers, without a Python object for each.

The values are those of `float` and `repr`. Any rounding is left to the processor, or to a library.
"""

import numpy as np

from cpython.conversion cimport PyOS_double_to_string
from cpython.mem cimport PyMem_Free
from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport strtod
from libc.string cimport memcpy, strlen


cdef extern from "Python.h":
    int Py_DTSF_ADD_DOT_0

cdef enum:  # What a cell holds. cells.py explains them.
    EMPTY, WHOLE, DECIMAL, UNUSUAL, WORD

cdef double[23] TENS = [float(10**power) for power in map(int, range(23))]  # All are exact.


def read(const uint8_t[::1] data, const int64_t[:] starts, const int64_t[:] ends, int mark):
    """Each cell's value or NaN, and its kind. `mark` is the decimal mark, or -1 if none counts."""
    cdef int64_t i, n = starts.shape[0]
    cdef double[::1] values = np.empty(n)
    cdef uint8_t[::1] kinds = np.empty(n, np.uint8)
    with nogil:
        for i in range(n):
            values[i] = NAN
            kinds[i] = _read(&data[0] + starts[i], &data[0] + ends[i], mark, &values[i])
    for i in range(n):
        if kinds[i] == UNUSUAL and isnan(values[i]):
            text = (<const char*>&data[0])[starts[i]:ends[i]]
            values[i] = float(text.replace(b",", b"."))
    return values.base, kinds.base


cdef inline int _read(
    const uint8_t* start, const uint8_t* end, int mark, double* value
) noexcept nogil:
    """Return a cell's kind. The value of an UNUSUAL one may be left as it was."""
    cdef const uint8_t* at = start
    cdef const uint8_t* stop = end
    cdef uint64_t digits = 0, exponent = 0
    cdef int64_t n_whole, n_decimals = 0, n_exponent = 0, power = 0
    cdef bint is_negative, is_plain, has_mark, is_small
    if start == end:
        return EMPTY
    while at < stop and at[0] == c" ":
        at += 1
    while at < stop and (stop - 1)[0] == c" ":
        stop -= 1
    is_plain = at == start and stop == end and start[0] != c"+"
    is_negative = _read_sign(&at, stop)
    n_whole = _read_digits(&at, stop, &digits)
    is_plain &= n_whole == 1 or (n_whole > 1 and at[-n_whole] != c"0")
    has_mark = at < stop and at[0] == mark
    if has_mark:
        at += 1
        n_decimals = _read_digits(&at, stop, &digits)
        is_plain &= n_decimals > 0
    if at < stop and at[0] in b"eE":
        at += 1
        is_small, is_plain = _read_sign(&at, stop), False
        n_exponent = _read_digits(&at, stop, &exponent)
        if not n_exponent:
            return WORD
        power = -<int64_t>(exponent % 1000) if is_small else <int64_t>(exponent % 1000)
    if at < stop or not n_whole + n_decimals:
        return WORD
    # The digits have not overflowed if they are at most 19, apart from zeros before them.
    at = start
    while n_whole + n_decimals > 19 and at < stop and (at[0] in b"-0" or at[0] == mark):
        n_whole -= at[0] == c"0"
        is_plain = False
        at += 1
    if n_whole + n_decimals <= 19 and n_exponent <= 3 and n_decimals < 1000:
        value[0] = _scaled(digits, power - n_decimals) * (-1 if is_negative else 1)
    if not is_plain or n_whole + n_decimals > 15:
        return UNUSUAL
    return DECIMAL if has_mark else WHOLE


cdef inline bint _read_sign(const uint8_t** at, const uint8_t* stop) noexcept nogil:
    """Pass over any sign, and return whether it is a minus."""
    cdef uint8_t sign = at[0][0] if at[0] < stop else 0
    at[0] += (sign == c"-") | (sign == c"+")
    return sign == c"-"


cdef inline int64_t _read_digits(
    const uint8_t** at, const uint8_t* stop, uint64_t* value
) noexcept nogil:
    """Append the next digits to a value, and return how many they are."""
    cdef const uint8_t* first = at[0]
    while at[0] < stop and c"0" <= at[0][0] <= c"9":
        value[0] = 10 * value[0] + (at[0][0] - c"0")
        at[0] += 1
    return at[0] - first


cdef inline double _scaled(uint64_t digits, int64_t power) noexcept nogil:
    """Digits times a power of ten, correctly rounded."""
    cdef uint8_t[32] text
    if digits < 1ULL << 53 and -22 <= power <= 22:  # Both are exact, so there is one rounding.
        return digits / TENS[-power] if power < 0 else digits * TENS[power]
    cdef int64_t size = _write(text, digits, False)  # Without a point, the locale plays no part.
    text[size] = c"e"
    size += 1 + _write(text + size + 1, max(power, -power), power < 0)
    text[size] = 0
    return strtod(<const char*>text, NULL)


def write_integers(const int64_t[:] values):
    """The digits of all values, and their offsets."""
    cdef uint8_t[::1] data = np.empty(20 * values.shape[0], np.uint8)
    cdef int64_t[::1] offsets = np.zeros(values.shape[0] + 1, np.int64)
    cdef int64_t i
    cdef uint64_t digits
    for i in range(values.shape[0]):
        digits = -<uint64_t>values[i] if values[i] < 0 else <uint64_t>values[i]
        offsets[i + 1] = offsets[i] + _write(&data[offsets[i]], digits, values[i] < 0)
    return data.base[:offsets[values.shape[0]]], offsets.base


def write_floats(const double[:] values):
    """As `write_integers`, with the fewest digits that are read back as the same value."""
    cdef uint8_t[::1] data = np.empty(24 * values.shape[0], np.uint8)
    cdef int64_t[::1] offsets = np.zeros(values.shape[0] + 1, np.int64)
    cdef int64_t i
    cdef char* text
    for i in range(values.shape[0]):
        text = PyOS_double_to_string(values[i], c"r", 0, Py_DTSF_ADD_DOT_0, NULL)
        offsets[i + 1] = offsets[i] + strlen(text)
        memcpy(&data[offsets[i]], text, offsets[i + 1] - offsets[i])
        PyMem_Free(text)
    return data.base[:offsets[values.shape[0]]], offsets.base


cdef inline int64_t _write(uint8_t* target, uint64_t digits, bint is_negative) noexcept nogil:
    """Write a whole number, and return its length."""
    cdef uint8_t[24] text
    cdef int64_t size = 0
    while digits or not size:
        size += 1
        text[24 - size] = c"0" + digits % 10
        digits //= 10
    if is_negative:
        size += 1
        text[24 - size] = c"-"
    memcpy(target, &text[24 - size], size)
    return size
