"""The files that make up one input: those that are named, and those in the folders that are."""

from __future__ import annotations

import io
import itertools
import os
import re
import stat
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple, NoReturn

import numpy as np

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_SHARD_ENDINGS = (".npy", ".parquet", ".parq", ".pq")
#: These formats keep replaced rows in their files, and only their logs say which ones count.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata": "Iceberg"}


class Shard(NamedTuple):
    name: str  # The file's path
    data: io.BytesIO | None = None  # Its content, if that was read into memory
    partition: tuple[tuple[str, str | None], ...] = ()  # From folders such as year=2024


def typed_kind(start: bytes) -> str | None:
    """Return "npy" or "parquet" if a file starts as one of those does."""
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return "npy"
    if start.startswith(b"PAR1") and b"\0" in start:  # Text may start with a column PAR1.
        return "parquet"
    return None


def kind_of(path: str) -> str | None:
    if not stat.S_ISREG(os.stat(path).st_mode):  # A pipe can be read only once.
        return None
    with open(path, "rb") as file:
        return typed_kind(file.read(100))


def find_shards(paths: Sequence[str]) -> tuple[list[Shard], list[str]]:
    """Return the files to read, in order, and the other files that the folders have."""
    found, passed_over = [], []
    for path in paths:
        if not os.path.isdir(path):
            found.append(path)
            continue
        n_before = len(found)
        for name in _files_in(path):
            if kind_of(name):
                found.append(name)
            elif name.lower().endswith(_SHARD_ENDINGS):
                raise ValueError(f"{name} is empty or damaged")
            else:
                passed_over.append(name)
        if len(found) == n_before:
            raise ValueError(f"{path} has no Parquet or .npy file: name other files one by one")
    seen = set()
    for name in found:
        if os.path.abspath(name) in seen:
            raise ValueError(f"{name} is in the input twice")
        seen.add(os.path.abspath(name))
    folders = (path if os.path.isdir(path) else os.path.dirname(path) for path in paths)
    levels = zip(*map(_steps, folders), strict=False)
    depth = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    return [Shard(name, None, _partition(_steps(name)[depth:-1])) for name in found], passed_over


def _files_in(folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """In the order of their names, with part.2 before part.10. Hidden files are no data."""
    if os.path.realpath(folder) in above:
        raise ValueError(f"{folder} is a link to a folder that contains it")
    for name in sorted(os.listdir(folder), key=_natural_order):
        path = os.path.join(folder, name)
        if name in _TABLE_LOGS and _is_table_log(path):
            _refuse_logged_table(folder, _TABLE_LOGS[name])
        if name.startswith((".", "_")) and "=" not in name:
            continue
        if os.path.isdir(path):
            yield from _files_in(path, (*above, os.path.realpath(folder)))
        else:
            yield path


def _is_table_log(path: str) -> bool:
    if not os.path.isdir(path):
        return False
    is_plain_word = os.path.basename(path).isalpha()
    return not is_plain_word or any(n.endswith(".metadata.json") for n in os.listdir(path))


def _refuse_logged_table(folder: str, kind: str) -> NoReturn:
    raise ValueError(
        f"{folder} is a table of {kind}, whose files may hold deleted rows: "
        "export it as plain Parquet, or name the files"
    )


def _natural_order(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"(\d+)", name)
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name


def _steps(path: str) -> tuple[str, ...]:
    return PurePath(os.path.abspath(path)).parts


def _partition(folders: Sequence[str]) -> tuple[tuple[str, str | None], ...]:
    pairs = (map(urllib.parse.unquote, name.split("=", 1)) for name in folders if "=" in name)
    return tuple((key, None if value == _NULL_PARTITION else value) for key, value in pairs)
