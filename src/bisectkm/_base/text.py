"""Text that people read: numbers, and lines that fit a terminal."""

from __future__ import annotations

import html
import math
import unicodedata
from collections.abc import Iterable, Sequence

LINE_WIDTH = 100


def width(text: str) -> int:
    """The cells that a text takes in a terminal."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def clipped(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    text = text[:room]
    while width(text) > room - 3:
        text = text[:-1]
    return text + "..."


def fitting(parts: Sequence[str], room: int) -> str:
    """A list of as many of the first parts as there is room for."""
    text = clipped(parts[0], room) if parts else ""
    for part in parts[1:]:
        if width(longer := f"{text}, {part}") > room:
            break
        text = longer
    return text


def wrapped(line: str) -> list[str]:
    """A line broken at its spaces to fit the terminal, and indented where it goes on."""
    first, *words = line.split(" ")
    lines = [first]
    for word in words:
        if width(longer := f"{lines[-1]} {word}") <= LINE_WIDTH:
            lines[-1] = longer
        else:
            lines.append(clipped(f"  {word}", LINE_WIDTH))
    return lines


def aligned_right(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(width, cells)) for cells in zip(*rows, strict=True)]
    return [
        "  ".join(" " * (room - width(cell)) + cell for room, cell in zip(widths, row, strict=True))
        for row in rows
    ]


def number(value: float, spread: float = 0) -> str:
    """A value to about a hundredth of the spread of such values, or else to six digits."""
    if not 1e-4 <= spread < 1e12 or not abs(value) < 1e15:
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"
    decimals = max(0, 2 - math.floor(math.log10(spread)))
    return f"{value:z,.{decimals}f}" if abs(value) >= 1e4 else f"{value:z.{decimals}f}"


def percent(share: float) -> str:
    """A share that rounds to 0% or 100% only if it is none or all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 - 1e-12 else f"{share:.0%}"


def html_table(caption: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table for a notebook. Its classes keep text between dollar signs from becoming formulas."""

    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(str(c))}</{tag}>" for c in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(caption)}</caption>'
        f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
    )
