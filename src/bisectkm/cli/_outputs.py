"""The files that a run writes: checked before the work, and replaced only when all are ready."""

from __future__ import annotations

import argparse
import errno
import json
import os
import sys
from collections.abc import Callable, Mapping
from typing import BinaryIO

import numpy as np

from bisectkm._base.files import atomic_write, replacing_together
from bisectkm._choose.choice import choice_lines
from bisectkm.cli._console import is_closed_pipe, note, results
from bisectkm.cli._data import Features
from bisectkm.cli._input import STDIN
from bisectkm.cli._names import label_name
from bisectkm.cli._summary import Summary
from bisectkm.cli._summary_text import describe
from bisectkm.cli.tables.base import NO_LABEL, Labels
from bisectkm.cli.tables.endings import check_ending, write_table
from bisectkm.cli.tables.output import Output, Zones


def check_outputs(
    args: argparse.Namespace, others: Mapping[str, str | None], model: str | None = None
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    if args.output == STDIN:
        args.output = None
    if args.file is None and args.json not in (None, STDIN) and not _is_json_path(args.json):
        args.file, args.json = args.json, STDIN  # In "--json data.csv", that is the input.
    if args.output is not None:
        check_ending(args.output, args.file)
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


def is_in_place(args: argparse.Namespace) -> bool:
    """Whether the labelled table replaces the input."""
    is_named = args.output is not None and args.file not in (None, STDIN)
    return is_named and _is_same_file(args.output, args.file)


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
    """Write the table, the summary and `others` by path. `finish` may save more files."""
    table, name, labels = data.table, label_name(data.table), data.table_labels(labels)
    if name != "cluster":
        summary["notes"].append(f"the table has a column 'cluster', so the labels are in '{name}'")
    as_json = json.dumps(summary, indent=2).encode() + b"\n" if args.json else b""

    output = Output(
        table, {name: np.ma.masked_equal(labels, NO_LABEL)}, zones=_zones(data, summary)
    )
    writers = dict(others)
    if args.output:
        in_place = is_in_place(args)
        writers[args.output] = lambda file: write_table(file, output, args.output, in_place)
    if args.json not in (None, STDIN):
        writers[args.json] = lambda file: file.write(as_json)
    closed_pipe = None
    with replacing_together():
        for path, write in writers.items():
            with atomic_write(path) as file:
                write(file)
        if finish:
            finish()
        if not args.output:
            closed_pipe = _print_table(output)
    if closed_pipe:
        raise closed_pipe

    if args.json == STDIN:
        (sys.stdout if args.output else sys.stderr).write(as_json.decode())
    if not args.quiet and (args.json != STDIN or args.output):
        scores = choice_lines(summary["choice"]) if "choice" in summary else []
        for line in (*scores, *describe(summary)):
            note(line)


def _zones(data: Features, summary: Summary) -> Zones | None:
    if summary["metric"] != "haversine":
        return None
    places = np.full((data.table.n_rows, 2), np.nan)
    places[data.body] = data.X
    return Zones(places, summary["clusters"])


def _print_table(output: Output) -> OSError | None:
    """Return the error if the reader left early, as `head` does: the files are wanted even so."""
    try:
        with results() as out:
            write_table(out, output, None)
    except OSError as error:
        if not is_closed_pipe(error):
            raise
        return error
    return None
