"""What `choose_k` returns."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from bisectkm._base.text import aligned_right, html_table
from bisectkm._choose.scores import Scores
from bisectkm._results.kmeans import FlatClustering

RULE = "the highest merit, variance ratio * silhouette / (1 - silhouette)"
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
        For every k that was scored, in order: its `k`, `sse`, `variance_ratio`, `silhouette`,
        and the `merit` that decides.
    clustered
        False if the best fits are no better than those of noise with the same covariance.

    Examples
    --------
    >>> X = [[center + step] for center in (0, 50, 100) for step in range(8)]
    >>> choice = bisectkm.choose_k(X, range(2, 5))
    >>> choice.model.sizes.tolist(), list(choice.scores)
    ([8, 8, 8], [2, 3, 4])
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

    def _summary(self) -> dict[str, Any]:
        """Plain values for JSON, with None for a score that is not finite."""
        others = ", ".join(map(str, self.runners_up))
        first = f"k = {self.k} has {RULE}" if self.k > 1 else "k = 1"
        notes = [f"{first}; next: {others}" if others else first]
        if not self.clustered:
            notes.append(f"{NOISE} at these k: clusters only divide it up")
        elif self.k == max(self.scores) and others and self.model.sse > 0:
            notes.append(f"{self.k} is the most that was tried, and more may fit better")
        scores = [
            {
                name: x if math.isfinite(x) else None
                for name, x in (each._asdict() | {"merit": each.merit}).items()
            }
            for each in self.scores.values()
        ]
        verdict = {"k": self.k, "runners_up": self.runners_up, "clustered": self.clustered}
        return verdict | {"notes": notes, "scores": scores}

    def __repr__(self) -> str:
        return "\n".join(choice_lines(self._summary()))

    def _repr_html_(self) -> str:
        summary = self._summary()
        head, *body = choice_cells(summary)
        return html_table(". ".join(summary["notes"]), head, body)


def choice_cells(summary: Mapping[str, Any]) -> list[list[str]]:
    """The scores of a choice's summary as a table of text, with its heading."""
    marks = {summary["k"]: "chosen"} | dict.fromkeys(summary["runners_up"], "runner-up")
    forms = {"k": "d", "sse": ".6g", "variance_ratio": ",.1f", "silhouette": ".3f", "merit": ",.1f"}
    rows = [["k", "SSE", "variance ratio", "silhouette", "merit", ""]]
    for each in summary["scores"]:
        cells = ["-" if each[key] is None else f"{each[key]:{form}}" for key, form in forms.items()]
        rows.append([*cells, marks.get(each["k"], "")])
    return rows


def choice_lines(summary: Mapping[str, Any]) -> list[str]:
    rows = choice_cells(summary)
    numbers = aligned_right([row[:-1] for row in rows])
    lines = [f"{line}  {row[-1]}".rstrip() for line, row in zip(numbers, rows, strict=True)]
    return [*summary["notes"], *lines]
