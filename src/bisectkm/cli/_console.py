"""Talking to the user: results, notes, progress bars, and the types of arguments."""

from __future__ import annotations

import argparse
import contextlib
import errno
import io
import sys
from collections.abc import Callable, Iterator
from typing import BinaryIO

from bisectkm._base.progress import progress_bar

_LONGEST_QUOTE = 40
_SECONDS_BEFORE_A_BAR = 0.5


def note(line: str) -> None:
    """Write one line to standard error."""
    print(printable(line), file=sys.stderr)


@contextlib.contextmanager
def results() -> Iterator[BinaryIO]:
    """Yield standard output for bytes."""
    if isinstance(sys.stdout.buffer, io.RawIOBase):  # Under `python -u` a write can stop halfway.
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    else:
        yield sys.stdout.buffer
        sys.stdout.flush()


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has gone. Windows reports that as EINVAL."""
    is_unnamed_einval = error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and is_unnamed_einval)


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


@contextlib.contextmanager
def progress(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts work done. On a terminal, long work gets a bar."""
    style = {"desc": title, "delay": _SECONDS_BEFORE_A_BAR, "leave": False, "unit_scale": True}
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        show(done)

    with progress_bar(sys.stderr.isatty(), total, "", **style) as show:
        yield advance


def whole_number(minimum: int) -> Callable[[str], int]:
    """Return an argparse type for whole numbers from `minimum` up."""

    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(
                f"needs a whole number of {minimum} or more, not {quote(text)}"
            )
        return int(text)

    return parse
