"""The files that a run writes: checked before the work, and replaced only when all are ready."""

from __future__ import annotations

import argparse
import errno
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import BinaryIO

import numpy as np

from bisectkm._base.files import atomic_write, replacing_together
from bisectkm._choose.choice import choice_lines
from bisectkm.cli._console import is_closed_pipe, note, results
from bisectkm.cli._input import STDIN
from bisectkm.cli._labels import Labelled
from bisectkm.cli._names import Names, name_key
from bisectkm.cli._summary import Summary
from bisectkm.cli._summary_text import describe
from bisectkm.cli.tables.base import NO_LABEL, Table
from bisectkm.cli.tables.endings import check_ending, ending_of, write_table
from bisectkm.cli.tables.output import Added, Output, Zones, free_names
from bisectkm.cli.tables.shards import find_shards, kind_of


def check_outputs(
    args: argparse.Namespace, others: Mapping[str, str | None], model: str | None = None
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    # A file behind /dev/stdout must be written to, not replaced: it may be open for appending.
    if args.output == "/dev/stdout":
        args.output = STDIN
    would_flood = args.save is not None and sys.stdout.isatty()
    args.prints_table = args.output == STDIN or (args.output is None and not would_flood)
    if args.output == STDIN:
        args.output = None
    if args.json not in (None, STDIN) and _is_meant_as_input(args.json, args.files):
        args.files, args.json = [args.json, *args.files], STDIN
    inputs = [path for path in args.files if path != STDIN]
    if args.output is not None:
        check_ending(args.output, inputs[0] if inputs else None)
    if args.keep is not None and is_in_place(args):
        raise ValueError("--keep would drop the input's other columns: name another file with -o")
    outputs = {"-o": args.output, "--json": None if args.json == STDIN else args.json, **others}
    taken = [(shard.name, "the input") for shard in find_shards(inputs)[0]]
    if model is not None:
        taken.append((model, "the model"))
    for option, path in outputs.items():
        if path is None:
            continue
        _check_writable(path)
        allowed = "the input" if option == "-o" and is_in_place(args) else None
        for other, owner in taken:
            if owner != allowed and _is_same_file(path, other):
                raise ValueError(f"{option} {path} would replace {owner}")
        taken.append((path, f"the file of {option}"))


def is_in_place(args: argparse.Namespace) -> bool:
    """Whether the labelled table replaces the one file that it was read from."""
    if args.output is None or len(args.files) != 1 or args.files == [STDIN]:
        return False
    return _is_same_file(args.output, args.files[0])


def kept_columns(table: Table, args: argparse.Namespace) -> list[int] | None:
    return None if args.keep is None else Names(table).find_all(args.keep, "--keep")


def _is_meant_as_input(path: str, files: Sequence[str]) -> bool:
    """Whether what follows --json is an input, as in "--json data.csv" or "--json *.parquet"."""
    if ending_of(path) == ".json" or not (os.path.isfile(path) or os.path.isdir(path)):
        return False
    if not files or os.path.isdir(path) or kind_of(path):
        return True
    with open(path, "rb") as file:
        is_earlier_summary = file.read(3) == b"{\n "
    return ending_of(path) == ending_of(files[0]) and not is_earlier_summary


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
    result: Labelled,
    summary: Summary,
    others: Mapping[str, Callable[[BinaryIO], object]],
) -> None:
    """Write the table, the summary, the model, and `others` by their paths."""
    data = result.data
    keep = kept_columns(data.table, args)
    added = {"cluster": np.ma.masked_equal(data.in_table(result.labels, NO_LABEL), NO_LABEL)}
    if args.distance:
        added["distance"] = np.ma.masked_invalid(data.in_table(result.distances, np.nan))
    added = _under_free_names(added, data.table, keep, summary["notes"])
    zones = None
    if result.model.metric == "haversine":
        zones = Zones(data.in_table(data.X.astype(np.float64), np.nan), summary["clusters"])
    output = Output(data.table, added, keep, zones)
    if not (args.output or args.prints_table):
        summary["notes"].append("with --save the table is not shown: write it with -o")
    as_json = json.dumps(summary, indent=2).encode() + b"\n" if args.json else b""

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
        if args.save is not None:
            result.model.save(args.save)
        if args.prints_table:
            closed_pipe = _print_table(output)
    if closed_pipe:
        raise closed_pipe

    if args.json == STDIN:
        (sys.stdout if args.output else sys.stderr).write(as_json.decode())
    if not args.quiet and (args.json != STDIN or args.output):
        scores = choice_lines(summary["choice"]) if "choice" in summary else []
        for line in (*scores, *describe(summary)):
            note(line)


def _under_free_names(
    added: dict[str, Added], table: Table, keep: list[int] | None, notes: list[str]
) -> dict[str, Added]:
    """Take "cluster_2" and so on if a column "cluster" is written already."""
    taken = {name_key(table.names[index]) for index in keep or range(len(table.names))}
    renamed = dict(zip(free_names(added, taken), added.values(), strict=True))
    for usual, name in zip(added, renamed, strict=True):
        if name != usual:
            notes.append(f"the table has a column '{usual}', so the new one is '{name}'")
    return renamed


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
