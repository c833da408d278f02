"""Reading and writing many numbers, with the results of `float` and `repr`.

Numbers of ordinary size are converted here, several times as fast. Python gets the others, and any
whose rounding is in doubt.
"""

import numpy as np

from libc.math cimport NAN, fabs, floor, isnan
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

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
    if n_whole + n_decimals <= 19 and n_exponent <= 3:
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
    """Digits times a power of ten, correctly rounded; or NaN if that is not sure."""
    cdef double high = <double>digits, ten, quotient, rest
    if not -22 <= power <= 22:
        return NAN
    if digits < 1ULL << 53:  # Both are exact, so there is one rounding (Clinger, 1990).
        return high / TENS[-power] if power < 0 else high * TENS[power]
    if power > 0:
        return NAN
    # A quotient's remainder is exact, so `rest` is what the quotient lacks to within 2^-51 of it.
    ten = TENS[-power]
    quotient = high / ten
    rest = (high - quotient * ten) - _product_error(quotient, ten)
    rest = (rest + <int64_t>(digits - <uint64_t>high)) / ten
    if quotient + rest * (1 - 1e-12) != quotient + rest * (1 + 1e-12):
        return NAN
    return quotient + rest


cdef inline double _product_error(double a, double b) noexcept nogil:
    """What rounding takes from a * b, exactly (Dekker, 1971)."""
    cdef double a1 = a * 134217729.0, b1 = b * 134217729.0
    a1, b1 = a1 - (a1 - a), b1 - (b1 - b)
    return a1 * b1 - a * b + a1 * (b - b1) + (a - a1) * b1 + (a - a1) * (b - b1)


def write_integers(const int64_t[:] values):
    """The digits of all values, and their offsets."""
    cdef uint8_t[::1] data = np.empty(20 * values.shape[0], np.uint8)
    cdef int64_t[::1] offsets = np.zeros(values.shape[0] + 1, np.int64)
    cdef int64_t i
    for i in range(values.shape[0]):
        offsets[i + 1] = offsets[i] + _write(&data[offsets[i]], values[i], 0)
    return data.base[:offsets[values.shape[0]]], offsets.base


def write_floats(const double[:] values):
    """As `write_integers`, with the fewest digits that are read back as the same value."""
    cdef uint8_t[::1] data = np.empty(24 * values.shape[0], np.uint8)
    cdef int64_t[::1] offsets = np.zeros(values.shape[0] + 1, np.int64)
    cdef int64_t i, size
    for i in range(values.shape[0]):
        size = _write_float(&data[offsets[i]], values[i])
        if not size:
            text = repr(values[i]).encode()
            size = len(text)
            memcpy(&data[offsets[i]], <const char*>text, size)
        offsets[i + 1] = offsets[i] + size
    return data.base[:offsets[values.shape[0]]], offsets.base


cdef inline int64_t _write_float(uint8_t* target, double value) noexcept:
    """Try 15, 16 and 17 digits. Return the length of the text, or 0 to leave it to Python."""
    cdef double x = fabs(value), rest, back
    cdef int64_t digits, decimals, fewest = 18
    if not 1e-4 <= x < 1e14:
        return 0
    while x * TENS[fewest] >= 1e15:
        fewest -= 1
    for decimals in range(fewest, fewest + 3):
        digits = <int64_t>(x * TENS[decimals])
        rest = (x * TENS[decimals] - digits) + _product_error(x, TENS[decimals]) + 0.5
        digits += <int64_t>floor(rest)
        back = _scaled(digits, -decimals)
        if isnan(back) or rest == floor(rest):
            return 0
        if back == x:
            while decimals > 1 and digits % 10 == 0:
                digits, decimals = digits // 10, decimals - 1
            return _write(target, -digits if value < 0 else digits, decimals)
    return 0


cdef inline int64_t _write(uint8_t* target, int64_t number, int64_t decimals) noexcept:
    """Write a number with a point before its last `decimals` digits. Return the length."""
    cdef uint64_t digits = -<uint64_t>number if number < 0 else <uint64_t>number
    cdef uint8_t[24] text
    cdef int64_t size = 0
    while digits or size <= decimals:
        if decimals and size == decimals:
            size += 1
            text[24 - size] = c"."
        size += 1
        text[24 - size] = c"0" + digits % 10
        digits //= 10
    if number < 0:
        size += 1
        text[24 - size] = c"-"
    memcpy(target, &text[24 - size], size)
    return size
