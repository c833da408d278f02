"""Reading rows of plain decimal numbers as integers, which NumPy parses several times as fast."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_IS_EXTENDED = np.finfo(np.longdouble).nmant == 63
_MOST_CHARACTERS = 23 if _IS_EXTENDED else 15
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # All are exact.


def read_decimals(text: str, separator: str, width: int) -> NDArray[np.float64] | None:
    """Return whole lines of `width` numbers such as -12.5, or None if there is anything else.

    Digits below 2^53 and the power of ten are exact as doubles, so their quotient is correctly
    rounded, and has the same bits that `float` gives (Clinger, 1990).
    """
    if not (text.isascii() and separator.isascii()):
        return None
    data, gap = text.encode(), separator.encode()
    data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
    if data.translate(None, b"0123456789.-\n" + gap):
        return None
    codes = np.frombuffer(data, np.uint8)
    marks = np.flatnonzero((codes == gap[0]) | (codes == ord("\n")) | (codes == ord(".")))
    is_point = codes.take(marks) == ord(".")
    points, ends = np.flatnonzero(is_point), marks.take(np.flatnonzero(~is_point))
    lengths = np.diff(ends, prepend=-1) - 1
    line_ends = np.flatnonzero(codes.take(ends) == ord("\n"))
    if (np.diff(line_ends, prepend=-1) != width).any() or lengths.max() > _MOST_CHARACTERS:
        return None
    owners = points - np.arange(len(points))
    is_negative = codes.take(ends - lengths) == ord("-")
    n_digits = lengths - is_negative
    n_digits[owners] -= 1
    has_stray_sign = np.count_nonzero(codes == ord("-")) > np.count_nonzero(is_negative)
    if has_stray_sign or n_digits.min() < 1 or is_point.take(points + 1).any():
        return None
    digits = data.translate(bytes.maketrans(b"\n" + gap, b"  "), b".-")
    numerators, powers = np.fromstring(digits, np.int64, sep=" "), np.ones(len(ends))
    powers[owners] = _POWERS_OF_TEN.take(ends.take(owners) - marks.take(points) - 1)
    values = numerators / powers
    long = np.flatnonzero(numerators > 2**53)
    values[long], is_unsure = _divide(numerators.take(long), powers.take(long))
    for cell in long[is_unsure].tolist():
        values[cell] = float(data[ends[cell] - lengths[cell] : ends[cell]])
    np.copysign(values, 0.5 - is_negative, out=values)
    return np.reshape(values, (-1, width))


def _divide(
    numerators: NDArray[np.int64], powers: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Divide with 64 bits, and round to 53. Also return where that may not be the right value.

    Rounding twice errs only if the first result is halfway between two doubles. Digits that are
    too many for an integer were read as the largest one.
    """
    quotients = numerators.astype(np.longdouble) / powers
    values = quotients.astype(np.float64)
    errors = (quotients - values).astype(np.float64)
    is_halfway = (errors != 0) & (values + 2 * errors - values == 2 * errors)
    return values, is_halfway | (numerators == np.iinfo(np.int64).max)
