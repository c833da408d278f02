"""Getting a file's or standard input's bytes, and turning them into text."""

from __future__ import annotations

import contextlib
import io
import json
import os
import sys
from collections.abc import Iterator
from typing import BinaryIO

STDIN = "-"
MAX_BYTES = 8 << 30
_PIECE = 1 << 18


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[BinaryIO]:
    """Open a file, or standard input for "-", so that it can be read more than once."""
    if path == STDIN:
        yield _copy(sys.stdin.buffer)
    else:
        with open(path, "rb") as file:
            yield file if os.path.isfile(path) else _copy(file)


def is_gzip(file: BinaryIO) -> bool:
    return first_bytes(file, 2) == b"\x1f\x8b"


def unpacked(file: BinaryIO) -> BinaryIO:
    """Return the content of a gzip file, and any other file as it is."""
    if not is_gzip(file):
        return file
    import gzip
    import zlib

    try:
        return _copy(gzip.GzipFile(fileobj=file, mode="rb"))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"the input is compressed, but damaged: {error}") from None


def _copy(stream: BinaryIO | io.BufferedIOBase) -> BinaryIO:
    copy = io.BytesIO()
    while True:
        piece = stream.read(_PIECE)
        copy.write(piece)
        _check_size(copy.tell())
        if len(piece) < _PIECE:  # Asking again would make a terminal wait for a second Ctrl-D.
            copy.seek(0)
            return copy


def measure(file: BinaryIO) -> int:
    """Return the size of a file that is to be held in memory, unless it is too large for that."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    _check_size(size)
    return size


def first_bytes(file: BinaryIO, n: int) -> bytes:
    start = file.read(n)
    file.seek(0)
    return start


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"the input is larger than the limit of {MAX_BYTES >> 30} GiB")


def open_text(file: BinaryIO, encoding: str | None = None) -> io.TextIOWrapper:
    """Line ends stay as they are, and bytes that the encoding lacks survive a round trip."""
    encoding = encoding or json.detect_encoding(first_bytes(file, 4))
    return io.TextIOWrapper(file, encoding, "surrogateescape", newline="")
