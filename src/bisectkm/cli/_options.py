"""The options that `fit` and `predict` share."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator

from bisectkm._base.machine import available_threads
from bisectkm.cli._console import quote, whole_number
from bisectkm.cli._input import STDIN
from bisectkm.cli._outputs import is_in_place, kept_columns
from bisectkm.cli.tables.base import ReadOptions, Table
from bisectkm.cli.tables.formats import open_table
from bisectkm.cli.tables.joined import open_tables

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def add_table_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the input file and its options. Return the group of output options, for more."""
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="text, .npy, Parquet, .xlsx, a folder (default: stdin)",
    )
    parser.add_argument(
        "--threads", type=whole_number(1), metavar="N", help="default: all available cores"
    )
    _add_reading_arguments(parser.add_argument_group("reading (rarely needed)"))
    output = parser.add_argument_group("output")
    add = output.add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="the labelled table, in the format of its ending",
    )
    add("--keep", metavar="A,B", help="write only these columns beside the labels")
    add("--distance", action="store_true", help="add each row's distance from its centre")
    add(
        "--missing",
        choices=["blank", "nearest"],
        metavar="LABEL",
        help="for rows with missing values: blank, or nearest",
    )
    add(
        "--json",
        nargs="?",
        const=STDIN,
        metavar="FILE",
        help="the summary as JSON",
    )
    add("-q", "--quiet", action="store_true", help="no summary")
    return output


def _add_reading_arguments(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--sep", "--delimiter", type=_separator, help="one character, 'tab' or 'space'")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, '.' or ','")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 or gb18030")
    header = group.add_mutually_exclusive_group().add_argument
    header("--header", type=whole_number(1), metavar="LINE", help="the line of the column names")
    header("--no-header", dest="header", action="store_const", const=0, help="all lines are data")
    add(
        "--skip",
        type=_line_ranges,
        action="extend",
        default=[],
        metavar="LINES",
        help="lines that are not data, such as 1-3,250",
    )
    add(
        "--na",
        type=str.strip,
        action="append",
        default=[],
        metavar="TEXT",
        help="also means 'missing', as '?' or -99; may be repeated",
    )
    add("--no-totals", action="store_true", help="never take a row for a totals row")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


@contextlib.contextmanager
def open_input(args: argparse.Namespace) -> Iterator[Table]:
    if not args.files and sys.stdin.isatty():
        raise ValueError("name a FILE, or pipe a table in")
    options = ReadOptions(
        args.sep,
        args.decimal,
        args.encoding,
        args.header,
        args.skip,
        args.na,
        args.sheet,
        missing_vectors=args.missing is not None,
        threads=args.threads or available_threads(),
    )
    [first, *others] = paths = args.files or [STDIN]
    if others or os.path.isdir(first):
        opened = open_tables(paths, options)
    else:  # Windows cannot replace a file that is mapped.
        opened = open_table(first, options, not (sys.platform == "win32" and is_in_place(args)))
    with opened as table:
        if table.is_typed and (args.skip or args.header is not None):
            raise ValueError("--header, --no-header and --skip are for text files and workbooks")
        if args.sheet is not None and table.kind != "xlsx":
            raise ValueError("--sheet is for workbooks")
        if args.sep is not None and table.kind != "text":
            raise ValueError("--sep is for text files")
        table.check_writable(kept_columns(table, args) or range(len(table.names)))
        yield table


def _separator(text: str) -> str:
    separator = _SEPARATOR_NAMES.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n\0.+-' or separator.isalnum():
        raise argparse.ArgumentTypeError(f"{quote(text)} cannot separate cells")
    return separator


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{quote(name)} is not a known text encoding") from None
    return name


def _line_ranges(text: str) -> list[range]:
    ranges = []
    for part in text.split(","):
        span = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]):
            raise argparse.ArgumentTypeError(f"needs lines such as 1-3,250, not {quote(text)}")
        ranges.append(range(int(span[1]), int(span[2] or span[1]) + 1))
    return ranges
