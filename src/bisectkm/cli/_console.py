"""Talking to the user: notes on standard error, and the types of arguments."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable

_LONGEST_QUOTE = 40


def note(line: str) -> None:
    """Write one line to standard error."""
    print(printable(line), file=sys.stderr)


def printable(text: str) -> str:
    """Spell out the line breaks, terminal codes and undecoded bytes in a user's text."""
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def _escape(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:x}"
    return char.encode("unicode_escape").decode()


def quote(text: str) -> str:
    """Quote a piece of the input for a message, cut to a readable length."""
    return f"'{text}'" if len(text) <= _LONGEST_QUOTE else f"'{text[:_LONGEST_QUOTE]}...'"


def count(number: int, noun: str) -> str:
    """Return "1 row" or "2,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def whole_number(minimum: int) -> Callable[[str], int]:
    """Return an argparse type for whole numbers from `minimum` up."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(
                f"needs a whole number of {minimum} or more, not {quote(text)}"
            )
        return int(text)

    return parse
