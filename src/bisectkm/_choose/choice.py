"""What `choose_k` returns."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable
from dataclasses import dataclass

from bisectkm._choose.scores import Scores
from bisectkm._results.kmeans import FlatClustering

RULE = "the highest variance ratio * silhouette / (1 - silhouette)"
NOISE = "the data looks no more clustered than noise"
_RUNNERS_UP = 2


def best_first(scores: Iterable[Scores]) -> list[int]:
    """The recommended k above 1 and its runners-up. Of equals, the smaller comes first."""
    ranked = sorted((each for each in scores if each.k > 1), key=lambda each: -each.merit)
    return [each.k for each in ranked[: 1 + _RUNNERS_UP]]


@dataclass(frozen=True, repr=False, eq=False)
class Choice:
    """A recommended number of clusters, and the evidence. It prints as a table.

    Attributes
    ----------
    k
        The recommendation.
    model
        The result of `kmeans` for it.
    scores
        For every k that was scored, in order: its `k`, `sse`, `variance_ratio` and `silhouette`.
    clustered
        False if the best fits are no better than those of noise with the same covariance.
    """

    __module__ = "bisectkm"

    k: int
    model: FlatClustering
    scores: dict[int, Scores]
    clustered: bool

    @property
    def runners_up(self) -> list[int]:
        """The next two by the same rule."""
        return [k for k in best_first(self.scores.values()) if k != self.k][:_RUNNERS_UP]

    def _sentences(self) -> list[str]:
        others = ", ".join(map(str, self.runners_up))
        first = f"k = {self.k} has {RULE}" if self.k > 1 else "k = 1"
        sentences = [f"{first}; next: {others}" if others else first]
        if not self.clustered:
            sentences.append(f"{NOISE}: these clusters only divide it up")
        elif self.k == max(self.scores) and others and self.model.sse > 0:
            sentences.append(f"{self.k} is the most that was tried, and more may fit better")
        return sentences

    def _cells(self) -> list[list[str]]:
        marks = {self.k: "chosen"} | dict.fromkeys(self.runners_up, "runner-up")
        rows = [["k", "SSE", "variance ratio", "silhouette", ""]]
        for k, sse, ratio, silhouette in self.scores.values():
            both = ["", ""] if math.isnan(ratio) else [f"{ratio:,.1f}", f"{silhouette:.3f}"]
            rows.append([str(k), f"{sse:.6g}", *both, marks.get(k, "")])
        return rows

    def __repr__(self) -> str:
        rows = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]).rstrip() for row in rows]
        return "\n".join([*self._sentences(), *lines])

    def _repr_html_(self) -> str:
        head, *body = self._cells()
        rows = ["<th>" + "</th><th>".join(head) + "</th>"]
        rows += ["<td>" + "</td><td>".join(row) + "</td>" for row in body]
        text = "<br>".join(map(html.escape, self._sentences()))
        return f"<p>{text}</p><table><tr>{'</tr><tr>'.join(rows)}</tr></table>"
