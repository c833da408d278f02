"""The files that a run writes: checked before the work, and replaced only when all are ready."""

from __future__ import annotations

import argparse
import contextlib
import errno
import json
import os
import sys
from collections.abc import Callable, Mapping
from typing import BinaryIO

from bisectkm._base.files import atomic_write
from bisectkm.cli._console import note, results
from bisectkm.cli._data import Features
from bisectkm.cli._input import STDIN
from bisectkm.cli._names import label_name
from bisectkm.cli._summary import Summary, describe
from bisectkm.cli.tables.base import Labels
from bisectkm.cli.tables.formats import output_kind, write_table


def check_outputs(
    args: argparse.Namespace, others: Mapping[str, str | None], model: str | None = None
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    if args.output == STDIN:
        args.output = None
    if args.file is None and args.json not in (None, STDIN) and not _is_json_path(args.json):
        args.file, args.json = args.json, STDIN  # In "--json data.csv", that is the input.
    output_kind(args.output)
    outputs = {"-o": args.output, "--json": None if args.json == STDIN else args.json, **others}
    taken = {"the input": None if args.file == STDIN else args.file, "the model": model}
    for option, path in outputs.items():
        if path is None:
            continue
        _check_writable(path)
        for owner, other in taken.items():
            if other and _is_same_file(path, other) and (option, owner) != ("-o", "the input"):
                raise ValueError(f"{option} {path} would replace {owner}")
        taken[f"the file of {option}"] = path


def _is_json_path(path: str) -> bool:
    return path.lower().endswith(".json") or not os.path.isfile(path)


def _check_writable(path: str) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path):
        fault = errno.EISDIR
    elif not path or not (os.path.exists(path) or os.path.isdir(folder)):
        fault = errno.ENOENT
    elif not os.access(path if os.path.exists(path) else folder, os.W_OK):
        fault = errno.EACCES
    else:
        return
    raise OSError(fault, os.strerror(fault), path)


def _is_same_file(path: str, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):
        return os.path.isfile(path) and os.path.samefile(path, other)
    return os.path.realpath(path) == os.path.realpath(other)


def write_outputs(
    args: argparse.Namespace,
    data: Features,
    labels: Labels,
    summary: Summary,
    others: Mapping[str, Callable[[BinaryIO], object]],
    finish: Callable[[], None] | None = None,
) -> None:
    """Write the table, the summary and `others` by path. `finish` is the last fallible step."""
    table, name, labels = data.table, label_name(data.table), data.table_labels(labels)
    if name != "cluster":
        summary["notes"].append(f"the table has a column 'cluster', so the labels are in '{name}'")
    as_json = json.dumps(summary, indent=2).encode() + b"\n" if args.json else b""

    writers = dict(others)
    if args.output:
        writers[args.output] = lambda file: write_table(file, args.output, table, name, labels)
    if args.json not in (None, STDIN):
        writers[args.json] = lambda file: file.write(as_json)
    with contextlib.ExitStack() as drafts:
        for path, write in writers.items():
            file = drafts.enter_context(atomic_write(path))
            write(file)
            file.flush()
        if finish:
            finish()

    if not args.output:
        with results() as out:
            write_table(out, None, table, name, labels)
    if args.json == STDIN:
        (sys.stdout if args.output else sys.stderr).write(as_json.decode())
    if not args.quiet and (args.json != STDIN or args.output):
        for line in describe(summary):
            note(line)
