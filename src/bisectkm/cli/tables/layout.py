"""Finding the header and the first data row among the top rows of a text file or a sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bisectkm.cli.tables.base import ReadOptions, Row
from bisectkm.cli.tables.shape import (
    Shape,
    check_margin,
    count_numbers,
    filled,
    is_marked,
    list_lines,
)
from bisectkm.cli.tables.spelling import is_missing, is_word

_ENOUGH = ((20, 5_000), (5, 20_000), (1, 200_000))  # Rows of one width, and cells
_FEWEST_ROWS = 5  # To tell what is usual in a column
_ATTRIBUTE = re.compile(r"""(?i)@attribute\s+(['"]?)(.+?)\1\s""")  # A column of an ARFF file
_UNIT_OR_TYPE = re.compile(
    r"""[(\[<].*[)\]>] | .*[/%°²³µμ$€£].* | \d+[sdn] | [kmcn]?(m|g|s|l|v|wh?|hz|pa) | ma
    | deg.* | usd | eur | (year|day|hour|sec|min|unit|volt)s? | avg | smp | ppm | class | meta
    | u?(int|float)\d* | integer | double | real | num(ber|eric)? | str(ing)? | text | object
    | bool(ean)? | char(acter)? | factor | continuous | discrete | c | d""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass
class Layout:
    header: Row | None
    first_line: int  # The data starts here, or below.
    width: int
    shape: Shape
    notes: list[str]

    def samples(self, top: Sequence[Row]) -> list[list[str]]:
        """The first data cells of each column."""
        body = [r for r in top if r.line >= self.first_line and not self.shape.is_comment(r)]
        return [[row.cell(index) for row in body] for index in range(self.width)]


def take_top(rows: Iterable[Row], options: ReadOptions) -> list[Row]:
    """Take enough of the first non-empty rows to judge a table by."""
    top: list[Row] = []
    gaps = set(filter(is_word, options.na))
    widths: Counter[int] = Counter()
    for row in rows:
        if row.line >= (options.header or 0) and not options.skips(row.line) and filled(row):
            top.append(Row(row.line, ["NA" if c.strip() in gaps else c for c in row.cells]))
            width = len(row.cells)
            widths[width] += 1
            if any(widths[width] >= max(n, cells / width) for n, cells in _ENOUGH):
                break
    return top


def find_layout(
    top: Sequence[Row], options: ReadOptions, line_word: str, by_spaces: bool = False
) -> Layout:
    if not top:
        raise ValueError("the table is empty")
    shape, notes = Shape(top), []
    if options.header is None:
        header, start = _find_header(top, shape, by_spaces)
        is_named = header is not None and 2 * len(shape.names(top[header])) >= len(shape.numeric)
        if not is_named and _has_numbers_for_names(top[start:], shape, line_word):
            header, start = start, start + 1
            notes.append(f"{line_word} {top[header].line} taken for column names: see --no-header")
    elif options.header and top[0].line != options.header:
        raise ValueError(f"--header {options.header}: that {line_word} is empty or skipped")
    else:
        header, start = (0, 1) if options.header else (None, 0)

    names = None if header is None else _align(top[header], shape)
    declared = [m[2] for row in top[:start] if (m := _ATTRIBUTE.match(row.cells[0]))]
    if names is None and len(declared) == shape.width and line_word == "line":
        names = Row(0, declared)  # They are on no one line.
    if names is None:
        notes.append("no header: columns go by number")
    if aside := [row for index, row in enumerate(top[:start]) if index != header]:
        lines = [row.line for row in aside]
        notes.append(list_lines(lines, line_word, "above the data taken for titles or units"))
        check_margin(aside, count_numbers(top[start:]), line_word)
    first_line = top[start].line if start < len(top) else top[-1].line + 1
    width = max(shape.width, len(names.cells) if names else 0)
    return Layout(names, first_line, width, shape, notes)


def _find_header(top: Sequence[Row], shape: Shape, by_spaces: bool) -> tuple[int | None, int]:
    """Go up from the first sure row. Return the places in `top` of the header and of the data."""
    sure = next((row for row in shape.rows if not shape.names(row)), None)
    if sure is None:
        header = next((i for i, row in enumerate(top) if len(row.cells) >= shape.width), 0)
        return header, header + 1

    def is_heading(index: int) -> bool:
        row = _align(top[index], shape)
        is_title = filled(row) == 1 and row.cells[0].strip() and shape.numeric != [0]
        if is_title or len(shape.names(row)) <= len(shape.numbers(row)):
            return False
        if is_marked(top[index]):  # Only the last comment can be the header.
            below = top[index + 1]
            is_last = not (shape.is_comment(below) and any(map(str.isalnum, "".join(below.cells))))
            return len(row.cells) == shape.width and is_last
        if by_spaces:
            return len(row.cells) == shape.width
        is_alone = index == 0 and top[1].line == row.line + 1
        return is_alone or not any(sure.cells[len(row.cells) :])

    start = top.index(sure)
    for index in reversed(range(start)):
        row = top[index]
        if is_heading(index):
            stack = [i for i in range(index + 1) if row.line - top[i].line == index - i]
            return _choose_heading(top, list(filter(is_heading, stack)), shape, by_spaces)
        if shape.is_comment(row):
            continue
        fits, is_apart = len(row.cells) == shape.width, top[index + 1].line > row.line + 1
        is_pair = filled(row) <= 2 and (is_apart or shape.width > 2)  # As in "Points,30"
        if shape.names(row) and (is_pair or not fits or not shape.numbers(row)):
            break
        if fits and not (is_pair and is_apart and shape.texts(row)):
            start = index
    return None, start


def _choose_heading(
    top: Sequence[Row], headings: Sequence[int], shape: Shape, by_spaces: bool
) -> tuple[int, int]:
    """Of titles, group names, column names and units, the names are the most varied."""
    # A line of prose or a pair such as "Operator,Ann" has the table's width by chance.
    has_texts = bool(shape.texts(shape.rows[-1]))
    is_prose = (by_spaces or (shape.width == 2 and headings[-1] > 1)) and not has_texts

    def merit(index: int) -> tuple[bool, bool, bool, int, int]:
        row = _align(top[index], shape)
        corner = row.cells[0] or (
            "corner" if index == 0 and filled(row) == shape.width - 1 > 1 else ""
        )
        n_names = len({corner, *map(str.strip, row.cells[1 : shape.width])} - {""})
        fits, is_plain = len(row.cells) == shape.width, not is_marked(top[index])
        return fits, not _has_units(row), is_plain, n_names, index if is_prose else -index

    header = max(headings, key=merit)
    start = header + 1
    while not shape.numbers(row := top[start]) and start < len(top) - 1:
        # Unknown words are units only if the row has no name, and is not one remark repeated.
        names, is_nameless = shape.names(row), not shape.texts(row)
        is_known = _has_units(row) and (names or is_nameless or start > header + 1)
        is_known = is_known or set("".join(row.cells).replace(" ", "")) == {"-"}  # No unit.
        if not (is_known or (is_nameless and len(names if has_texts else set(names)) > 1)):
            break
        start += 1
    return header, start


def _has_units(row: Row) -> bool:
    cells = [cell for cell in map(str.strip, row.cells) if cell.strip("-") and not is_missing(cell)]
    return 2 * sum(map(bool, map(_UNIT_OR_TYPE.fullmatch, cells))) > len(cells)


def _has_numbers_for_names(rows: Sequence[Row], shape: Shape, line_word: str) -> bool:
    """Whether the first row's numbers are unlike all below: years, 0, 1, 2, or wavelengths."""
    names = np.array(shape.numbers(rows[0]) if rows else [])
    below = [shape.numbers(row) for row in rows[1:200]]
    others = np.array([value for values in below for value in values])
    if not len(others) or len(set(names)) < max(1, len(names)) or not np.isfinite(names).all():
        return False
    steps, is_whole = np.diff(names), (names % 1 == 0).all()
    rises, is_odd = (steps > 0).all(), is_whole and all(any(x % 1 for x in r) for r in below if r)
    counts = is_whole and len(set(steps)) == 1 and (names[0] == 0 or len(names) > 3)
    if is_whole and (abs(names - 2000) <= 100).all() and np.mean(abs(others - 2000) <= 100) < 0.25:
        is_clear = len(names) > 1 and bool(rises or (steps < 0).all())
    elif counts and (is_odd if len(names) == 2 else len(set(np.diff(below[0]))) > 1):
        is_clear = bool(is_odd) and (len(names) > 2 or not rows[0].cells[0])
    else:
        low, high = float(others.min()), float(others.max())
        is_far = names.min() > high + 3 * (high - low)
        is_sorted = len(names) > 5 and not any(row == sorted(row) for row in below)
        is_round = is_odd and len(names) > 2 and np.mean(others % 1 == 0) < 0.05
        is_unlike = is_far or (rises and (is_sorted or is_round))
        n_cells = len(names) + bool(shape.texts(rows[0]))
        if not (is_unlike and len(below) >= _FEWEST_ROWS and n_cells > 2):
            return False
        is_clear = False
    if not is_clear:
        raise ValueError(
            f"{line_word} {rows[0].line} could be column names or data: "
            f"add --header {rows[0].line} or --no-header"
        )
    return True


def _align(header: Row, shape: Shape) -> Row:
    """NumPy and gnuplot put "# " before the names, and R gives its row names no name."""
    if header.cells[0] in ("#", "%") and len(header.cells) == shape.width + 1:
        return Row(header.line, header.cells[1:])
    if len(header.cells) == shape.width - 1 > 1 and not is_marked(header) and len(shape.rows) > 2:
        firsts = [row.cells[0] for row in shape.rows]
        counts = all(map(str.isdecimal, firsts)) and firsts == sorted(firsts, key=float)
        is_distinct = len(set(firsts)) == len(firsts) and any(row.cells[-1] for row in shape.rows)
        if is_distinct and (counts or 0 not in shape.numeric):
            return Row(header.line, ["", *header.cells])
    return header
