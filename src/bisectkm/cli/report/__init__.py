"""`--report`: one HTML page with everything in it, for a reader who did not run the command."""

from __future__ import annotations

import base64
import io
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

import bisectkm
from bisectkm._base import text
from bisectkm._base.extras import needs_extra
from bisectkm._choose.choice import choice_cells
from bisectkm.cli._console import count, printable
from bisectkm.cli._data import Features
from bisectkm.cli._input import STDIN
from bisectkm.cli._pictures import write_picture
from bisectkm.cli._summary import Summary
from bisectkm.cli.report.content import content

with needs_extra("plot"):
    import jinja2
    import matplotlib

_INCHES = 6.4, 4.6  # So small a figure has letters that can be read on a phone.
_UNWRITABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e]")


def write_report(
    inputs: Sequence[str],
    data: Features,
    summary: Summary,
    drawings: Mapping[str, Callable[..., Any]],
    file: BinaryIO,
) -> None:
    """The `drawings` are those of the options for pictures."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_writable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=count, percent=text.percent, grouped="{:,}".format)
    choice = summary.get("choice")
    page = environment.get_template("page.html").render(
        content(data, summary),
        summary=summary,
        source=_title(inputs),
        choice=choice,
        scores=choice and choice_cells(choice),
        picture=_embedded(drawings["--plot"]),
        elbow=choice and _embedded(drawings["--elbow"]),
        version=bisectkm.__version__,
    )
    file.write(page.encode())


def _title(inputs: Sequence[str]) -> str | None:
    if not inputs or STDIN in inputs:
        return None
    first = os.path.basename(os.path.normpath(inputs[0]))
    return f"{first} and {count(len(inputs) - 1, 'other file')}" if inputs[1:] else first


def _writable(value: Any) -> Any:
    """Spell out control codes and undecoded bytes. A macro's markup is already clean."""
    if type(value) is not str:
        return value
    return _UNWRITABLE.sub(lambda match: printable(match[0]), value)


def _embedded(draw: Callable[..., Any]) -> str:
    """A picture as a data URL. Its text stays text, so the browser finds fonts for any script."""

    def draw_compactly(ax: Any) -> None:
        draw(ax=ax)
        for dots in ax.collections:
            dots.set_rasterized(len(dots.get_offsets()) > 1000)

    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        write_picture(draw_compactly, "svg", file, _INCHES, dpi=200, bbox_inches="tight")
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
