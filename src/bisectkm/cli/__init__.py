"""The `bisectkm` command: choose a command, run it, and turn what goes wrong into one line.

A command is a module of this package with `add_arguments(parser)` and `run(args)`. Only the one
that was asked for is imported.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import NoReturn

import bisectkm
from bisectkm.cli._console import is_closed_pipe, note

COMMANDS = {
    "sizes": "print the cluster sizes after each split of a list of points",
    "fit": "cluster the rows of a table and add a column of labels",
    "predict": "label the rows of a table with a saved model",
    "demo": "run a built-in example and draw every step",
}
EXAMPLES = """\
examples:
  echo 3 5  0 0  1 0  10 0  11 0  12 0 | bisectkm sizes
  bisectkm fit customers.csv -k 5 --scale -o labelled.csv --save model.npz
  bisectkm predict model.npz next_month.csv

'bisectkm COMMAND --help' lists a command's options."""

BAD_INPUT = 2
INTERRUPTED = 130  # As a shell reports SIGINT,
PIPE_CLOSED = 141  # and SIGPIPE.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see '{self.prog} --help')")


class _Layout(argparse.RawDescriptionHelpFormatter):
    """Gives each option one line: its value is shown once, and its other spellings not at all."""

    def _format_action_invocation(self, action: argparse.Action) -> str:
        if not action.option_strings:
            return super()._format_action_invocation(action)
        has_letter = not action.option_strings[0].startswith("--")
        names = ", ".join(action.option_strings[: 2 if has_letter else 1])
        if action.nargs == 0:
            return names
        return f"{names} {self._format_args(action, action.dest.upper())}"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    try:
        with warnings.catch_warnings(), _as_program() if argv is None else contextlib.nullcontext():
            warnings.simplefilter("default", bisectkm.ClusteringWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        _drop_pending_output()
        if is_closed_pipe(error):
            return PIPE_CLOSED
        place = "" if error.filename is None else f"{error.filename}: "
        note(f"bisectkm: {place}{error.strerror or error}")
    except MemoryError:
        note("bisectkm: there is not enough memory for this input")
    except UnicodeDecodeError as error:
        note(f"bisectkm: the input is not valid {error.encoding} text: {error.reason}")
    except (ValueError, ModuleNotFoundError) as error:
        note(f"bisectkm: {error}")
    else:
        return 0
    return BAD_INPUT


class _WithoutPandas:
    """pyarrow imports pandas if it can, only to check some types. That takes half a second."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@contextlib.contextmanager
def _as_program() -> Iterator[None]:
    """Save the time that a short process spends on what it does not need."""
    gc.set_threshold(100_000)  # Tables have many objects, and no cycles.
    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def _run(argv: Sequence[str]) -> None:
    parser = _Parser(
        prog="bisectkm",
        description="Bisecting k-means and k-means.",
        epilog=EXAMPLES,
        formatter_class=_Layout,
    )
    parser.add_argument("--version", action="store_true", help="show the version and CPU level")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=_Layout)
        if name in argv[:1]:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            # This lets options stand between the files, which a subcommand's own parsing doesn't.
            module.run(command.parse_intermixed_args(argv[1:]))
            return
    if parser.parse_args(argv).version:
        print(f"bisectkm {bisectkm.__version__} ({bisectkm.cpu_level()})")
    else:
        parser.error(f"start with a command: {', '.join(COMMANDS)}")


def _drop_pending_output() -> None:
    """Keep Python from reporting a broken standard output once more as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
