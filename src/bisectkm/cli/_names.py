"""Finding columns by the names and numbers that the user gives."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections import defaultdict

from bisectkm.cli._console import quote
from bisectkm.cli.tables.base import Table

_MOST_LISTED = 30


class Names:
    """A table's columns, by their names as written, or else whatever their case and spacing."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._loose: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(table.names):
            if name:
                self._exact[name].append(index)
                self._loose[name_key(name)].append(index)

    def find_all(self, spec: str, option: str) -> list[int]:
        """Resolve a list of names, numbers and ranges, such as "age,income" or "2,4-6"."""
        if self._positions(spec):
            return [self.find(spec, option)]
        found: list[int] = []
        width = len(self._table.names)
        for part in next(csv.reader([spec.replace("\n", " ").replace("\r", " ")]), None) or [""]:
            span = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", part)
            if span and not self._positions(part):
                first, last = int(span[1]), int(span[2] or span[1])
                if not 1 <= first <= last <= width:
                    raise ValueError(f"{option} {part}: the columns are 1 to {width}")
                found += range(first - 1, last)
            else:
                found.append(self.find(part, option))
        if len(set(found)) < len(found):
            raise ValueError(f"{option} names a column twice")
        return found

    def find(self, name: str, context: str) -> int:
        table, positions = self._table, self._positions(name)
        if len(positions) == 1:
            return positions[0]
        if positions:
            both = " and ".join(str(position + 1) for position in positions)
            raise ValueError(f"{context}: columns {both} are both {quote(name)}; use their numbers")
        if table.header is None:
            known = f"the table has no header, so its columns are 1 to {len(table.names)}"
        else:
            known = "there are " + ", ".join(map(quote, table.names[:_MOST_LISTED]))
            if len(table.names) > _MOST_LISTED:
                known += ", ..."
        if has_undecoded_names(table) or not name.isascii():
            known += " (if the file is not UTF-8, name its encoding with --encoding)"
        raise ValueError(f"{context}: no column {quote(name)}; {known}")

    def _positions(self, name: str) -> list[int]:
        return self._exact.get(name) or self._loose.get(name_key(name), [])


def name_key(name: str) -> str:
    """A name without its case, spacing and comment mark."""
    name = unicodedata.normalize("NFKC", name).casefold().removeprefix("# ")
    return "_".join(name.split())


def has_undecoded_names(table: Table) -> bool:
    return re.search("[\udc80-\udcff]", "".join(table.names)) is not None
