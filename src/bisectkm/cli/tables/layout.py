"""Finding the header and the first data row among the top rows of a text file or a sheet."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from bisectkm.cli._console import count
from bisectkm.cli.tables.base import ReadOptions, Row, check_width
from bisectkm.cli.tables.spelling import dissect, is_word

_ENOUGH = ((20, 5_000), (5, 20_000))  # Rows and cells, for an ordinary and a very wide table
_DEEPEST_DETAILS = 30


@dataclass
class Layout:
    header: Row | None
    first_line: int  # Features starts here, or below
    width: int
    notes: list[str] = field(default_factory=list)

    def samples(self, top: Sequence[Row]) -> list[list[str]]:
        """The first data cells of each column."""
        body = [row for row in top if row.line >= self.first_line]
        return [[row.cell(index) for row in body] for index in range(self.width)]


def take_top(rows: Iterable[Row], options: ReadOptions) -> list[Row]:
    """Take enough of the first non-empty rows to judge a table by."""
    top: list[Row] = []
    gaps = set(filter(is_word, options.na))
    cells = 0
    for row in rows:
        if row.line >= (options.header or 0) and not options.skips(row.line) and _filled(row):
            top.append(Row(row.line, ["NA" if c.strip() in gaps else c for c in row.cells]))
            cells += len(row.cells)
            if any(len(top) >= n_rows and cells >= n_cells for n_rows, n_cells in _ENOUGH):
                break
    return top


def rows_with_numbers(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if any(map(dissect, row.cells))]


def usual_width(rows: Iterable[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_layout(top: Sequence[Row], options: ReadOptions, line_word: str) -> Layout:
    if not top:
        raise ValueError("the table is empty")
    width = usual_width(rows_with_numbers(top) or top)
    check_width(width)
    numeric = _NumericColumns(top, width)
    if options.header is None:
        header, start = _find_header(top, numeric, line_word)
    elif options.header and top[0].line != options.header:
        raise ValueError(f"--header {options.header}: that {line_word} is empty or skipped")
    else:
        header, start = (0, 1) if options.header else (None, 0)

    layout = Layout(None, top[start].line if start < len(top) else top[-1].line + 1, width)
    if header is None:
        layout.width = max([width, *(len(row.cells) for row in top[start : start + 1])])
        layout.notes.append("no header: columns go by number")
    else:
        layout.header = _without_comment_mark(top[header], width)
        layout.width = max(width, len(layout.header.cells))
    if aside := [row.line for index, row in enumerate(top[:start]) if index != header]:
        layout.notes.append(
            f"{count(len(aside), line_word)} above the data taken for titles or units: "
            + ", ".join(map(str, aside))
        )
    return layout


class _NumericColumns:
    """The columns in which the top rows mostly have numbers: they tell data from headings."""

    def __init__(self, top: Sequence[Row], width: int) -> None:
        body = rows_with_numbers(top)
        self.width = width
        self.indices = []
        for index in range(width):
            cells = [row.cell(index) for row in body]
            if sum(map(bool, map(dissect, cells))) >= max(1, sum(map(is_word, cells))):
                self.indices.append(index)

    def numbers(self, row: Row) -> list[float]:
        found = (dissect(row.cell(index)) for index in self.indices)
        return [next(iter(written.values.values())) for written in found if written]

    def words(self, row: Row) -> int:
        return sum(is_word(row.cell(index)) for index in self.indices)

    def is_data(self, row: Row) -> bool:
        is_comment = row.cells[0].strip() == "#"
        return not is_comment and len(self.numbers(row)) >= max(1, self.words(row))

    def is_heading(self, row: Row) -> bool:
        """Whether a row has names for the columns, as opposed to a title in one cell."""
        named = self.words(row)
        is_title = _filled(row) == 1 and row.cells[0].strip() and self.indices != [0]
        fits = len(_without_comment_mark(row, self.width).cells) == self.width
        return named > 0 and not is_title and (fits or not row.cells[0].startswith("#"))

    def is_units(self, row: Row) -> bool:
        """Whether a row has words where numbers belong, and none where text belongs."""
        units = {row.cell(index).strip() for index in self.indices} - set("?-.")
        others = set(range(len(row.cells))) - set(self.indices)
        has_text = any(row.cells[index].strip()[:1].isalnum() for index in others)
        return self.words(row) > 1 and bool(units) and not self.numbers(row) and not has_text


def _find_header(
    top: Sequence[Row], numeric: _NumericColumns, line_word: str
) -> tuple[int | None, int]:
    """Return the positions in `top` of the header, if any, and of the first data row."""
    start = _skip_export_details(top, numeric)
    first = next((i for i in range(start, len(top)) if numeric.is_data(top[i])), None)
    if first is None:
        header = next((i for i, row in enumerate(top) if len(row.cells) >= numeric.width), 0)
        return header, header + 1
    headings = [index for index in range(start, first) if numeric.is_heading(top[index])]
    is_named = any(2 * numeric.words(top[index]) >= len(numeric.indices) for index in headings)
    if not is_named and _has_numbers_for_names(top[first:], numeric, line_word):
        return first, first + 1
    if not headings:
        while first and len(top[first - 1].cells) == numeric.width:  # Rows of missing values
            if numeric.words(top[first - 1]):
                break
            first -= 1
        return None, first
    header = _choose_heading(top, headings, numeric)
    return header, header + 1 + numeric.is_units(top[header + 1])


def _choose_heading(top: Sequence[Row], headings: Sequence[int], numeric: _NumericColumns) -> int:
    """Of group names, column names and units, the names are the most varied, and precede units."""
    lowest = headings[-1]
    stacked = [i for i in headings if top[lowest].line - top[i].line == lowest - i]

    def merit(index: int) -> tuple[bool, int]:
        row = _without_comment_mark(top[index], numeric.width)
        names = set(map(str.strip, row.cells[: numeric.width])) - {""}
        return len(row.cells) == numeric.width, len(names)

    return max(stacked, key=merit)


def _skip_export_details(top: Sequence[Row], numeric: _NumericColumns) -> int:
    """Return where the table starts, below any pairs such as "Rows,150" that resemble data."""
    for index, (above, row) in enumerate(itertools.pairwise(top[:_DEEPEST_DETAILS]), 1):
        if _filled(above) > 2 or not is_word(next(filter(str.strip, above.cells))):
            break
        stands_apart = _filled(row) > 2 or (row.line > above.line + 1 and numeric.words(row) > 1)
        if stands_apart and numeric.is_heading(row) and not numeric.numbers(row):
            return index
    return 0


def _has_numbers_for_names(rows: Sequence[Row], numeric: _NumericColumns, line_word: str) -> bool:
    """Whether the first row has years, or a count such as 0, 1, 2, and the rows below don't."""
    names = numeric.numbers(rows[0])
    below = [numeric.numbers(row) for row in rows[1:20]]
    if not below or not _is_progression(names):
        return False
    others = list(itertools.chain(*below))
    if all(map(_is_year, names)) and 4 * sum(map(_is_year, others)) < len(others):
        is_clear = len(names) > 1 and abs(names[1] - names[0]) in (1, 2, 5, 10)
    elif (names[:2] == [0, 1] or len(names) > 3) and not _is_progression(below[0]):
        is_clear = not any(all(map(float.is_integer, values)) for values in below)
        if not is_clear and len(names) == 2:
            return False
    else:
        return False
    if not is_clear:
        raise ValueError(
            f"{line_word} {rows[0].line} could be column names or data: "
            f"add --header {rows[0].line} or --no-header"
        )
    return True


def _is_year(value: float) -> bool:
    return 1900 <= value <= 2100


def _is_progression(values: Sequence[float]) -> bool:
    steps = {after - before for before, after in itertools.pairwise(values)}
    return all(map(float.is_integer, values)) and len(steps) <= 1 and 0 not in steps


def _without_comment_mark(header: Row, width: int) -> Row:
    """NumPy and gnuplot put "# " before the names in white-space text."""
    has_mark = header.cells[0] == "#" and len(header.cells) == width + 1
    return Row(header.line, header.cells[1:]) if has_mark else header


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row.cells)))
