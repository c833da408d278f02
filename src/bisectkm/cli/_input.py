"""Getting a file's or standard input's bytes, and turning them into text."""

from __future__ import annotations

import codecs
import io
import json
import os
import sys
from typing import BinaryIO

STDIN = "-"
MAX_BYTES = 8 << 30
BLOCK = 1 << 18  # Text is parsed in pieces of about this length, which stay in the cache.


def read_bytes(path: str) -> bytes:
    """Return the whole of a file, or of standard input for "-"."""
    if path == STDIN:
        return _read_stream(sys.stdin.buffer)
    with open(path, "rb") as file:
        if not os.path.isfile(path):
            return _read_stream(file)
        _check_size(os.path.getsize(path))
        return file.read()


def _read_stream(file: BinaryIO) -> bytes:
    data = io.BytesIO()
    while True:
        piece = file.read(BLOCK)
        data.write(piece)
        _check_size(data.tell())
        if len(piece) < BLOCK:  # Asking again would make a terminal wait for a second Ctrl-D.
            return data.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"the input is larger than the limit of {MAX_BYTES >> 30} GiB")


def open_text(data: bytes, encoding: str | None = None) -> io.TextIOWrapper:
    """Decode as `encoding`, or else as the Unicode form that the first bytes announce.

    Line ends stay as they are, and bytes that the encoding lacks survive a round trip. So does a
    byte-order mark: either the codec writes it again, or the stream starts just past it.
    """
    if data.startswith(codecs.BOM_UTF16_BE):  # "utf-16" would write it back in the other order.
        encoding = "utf-16-be"
    encoding = encoding or json.detect_encoding(data)
    stream = io.TextIOWrapper(io.BytesIO(data), encoding, "surrogateescape", newline="")
    if stream.read(1) != "\ufeff":
        stream.seek(0)
    return stream
