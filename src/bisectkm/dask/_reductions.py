"""What a split may ask about its node's rows, and how one pass answers many such questions.

The questions of one kind are answered together, by one reduction. In it each question has a group
of rows, or two if it has pivots. The driver builds the reduction. Workers make a part for each
block, merge the parts, and turn the result into answers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bisectkm._base.arrays import by_cluster
from bisectkm._base.types import Floats, Ids, Labels
from bisectkm._rows.data import Data
from bisectkm.dask import _blockwise
from bisectkm.dask._passes import Block

COUNT, WEIGHT, SQUARES, VECTOR = 0, 1, 2, slice(3, None)  # The columns of `_blockwise.sums`.


class Sums(NamedTuple):
    """For each pivot's side: the rows' sums about `origin`, and each block's part of the weight."""

    origin: Floats
    pivots: Floats | None = None


class Extremes(NamedTuple):
    """The two rows of `init="extremes"`."""


class Farthest(NamedTuple):
    """The first row that is farthest from a point, as a `FarthestRow`."""

    point: Floats


class Chance(NamedTuple):
    """Each block's total of the rows' chances to be drawn.

    A row's chance is its weight times (its squared distance from `point` + `floor`). With `flat`,
    that second factor counts as 1 unless it is 0.
    """

    point: Floats
    floor: float = 0.0
    flat: bool = False


class Draw(NamedTuple):
    """The rows at which the running total of chances (None: weights) passes some ascending targets.

    `shares` is each block's total. `then` turns the rows into the answer, on a worker.
    """

    targets: Floats
    shares: Floats
    chance: Chance | None = None
    then: Callable[[Floats], Any] | None = None


class FarthestRow(NamedTuple):
    row: Floats
    square: float
    weight: float
    number: int  # In X.


Question = Sums | Extremes | Farthest | Chance | Draw


class Reduction:
    """By default, a part is an array that the merges join end to end."""

    def __init__(self, questions: Sequence[Any]) -> None:
        self.groups = len(questions)

    def on_block(self, block: Block, labels: Labels) -> Any:
        raise NotImplementedError

    @staticmethod
    def merge(parts: Sequence[Any]) -> Any:
        return np.concatenate(parts)

    def answers(self, part: Any, metric: str) -> list[Any]:
        return list(part.copy())


class SumsReduction(Reduction):
    def __init__(self, questions: Sequence[Sums]) -> None:
        self.groups = 2 * len(questions)
        self._origins = np.array([question.origin for question in questions])

    def on_block(self, block: Block, labels: Labels) -> tuple[Floats, Floats]:
        origins = self._origins.repeat(2, axis=0)
        sums = _blockwise.sums(block.data.matrix, labels, origins, origins)
        return sums, sums[None, :, WEIGHT].copy()

    @staticmethod
    def merge(parts: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        sums, shares = zip(*parts, strict=True)
        with np.errstate(all="ignore"):  # An overflow is reported when the root's SSE is checked.
            return sum(sums[1:], sums[0]), np.concatenate(shares)

    def answers(self, part: tuple[Floats, Floats], metric: str) -> list[Any]:
        sums, shares = part[0], part[1].T
        return [(sums[i : i + 2].copy(), shares[i : i + 2].copy()) for i in range(0, len(sums), 2)]


class ExtremesReduction(Reduction):
    def on_block(self, block: Block, labels: Labels) -> Floats:
        return _blockwise.extremes(block.data.matrix, labels, self.groups)

    @staticmethod
    def merge(parts: Sequence[Floats]) -> Floats:
        """A group's extremes are those of its parts' extremes."""
        groups, _, d = parts[0].shape
        rows = np.concatenate(parts).reshape(-1, d)
        labels = np.tile(np.arange(groups, dtype=np.int32).repeat(2), len(parts))
        labels[np.isnan(rows[:, 0])] = -1
        return _blockwise.extremes(Data(rows).matrix, labels, groups)


class FarthestReduction(Reduction):
    """A part has a line for each group: square (-1 without rows), weight, number, and the row."""

    def __init__(self, questions: Sequence[Farthest]) -> None:
        self.groups = len(questions)
        self._points = np.array([question.point for question in questions])

    def on_block(self, block: Block, labels: Labels) -> Floats:
        squares = block.squares(labels, self._points)
        best = _blockwise.highest(labels, squares, self.groups)
        part, ids = np.full((self.groups, 3 + block.data.d), -1.0), best[best >= 0]
        columns = squares[ids], block.weights(ids), block.start + ids, block.data.rows(ids)
        part[best >= 0] = np.column_stack(columns)
        return part

    @staticmethod
    def merge(parts: Sequence[Floats]) -> Floats:
        stacked = np.stack(parts)
        best: Floats = stacked[stacked[:, :, 0].argmax(axis=0), np.arange(stacked.shape[1])]
        return best

    def answers(self, part: Floats, metric: str) -> list[Any]:
        return [FarthestRow(line[3:].copy(), line[0], line[1], int(line[2])) for line in part]


class ChanceReduction(Reduction):
    def __init__(self, questions: Sequence[Chance]) -> None:
        self.groups = len(questions)
        self._points, self._floors, self._flat = map(np.array, zip(*questions, strict=True))

    def chances(self, block: Block, labels: Labels) -> Floats:
        """For each row; meaningless for those in no group."""
        chances = block.squares(labels, self._points)
        chances += self._floors.take(labels, mode="clip")
        if self._flat.any():
            np.sign(chances, out=chances, where=self._flat.take(labels, mode="clip"))
        if block.data.weights is not None:
            chances *= block.data.weights
        return chances

    def on_block(self, block: Block, labels: Labels) -> Floats:
        no_targets = np.empty(0), np.zeros(self.groups + 1, np.int64)
        return _blockwise.draw(labels, self.chances(block, labels), *no_targets)[0].reshape(1, -1)

    def answers(self, part: Floats, metric: str) -> list[Any]:
        return list(part.T.copy())


class DrawReduction(Reduction):
    """For draws that are all by weight, or all by a `Chance`."""

    def __init__(self, questions: Sequence[Draw]) -> None:
        self.groups = len(questions)
        self._then = [question.then for question in questions]
        chances = [question.chance for question in questions if question.chance]
        self._chances = ChanceReduction(chances) if chances else None
        located = [locate(question.targets, question.shares) for question in questions]
        places = np.concatenate([at * self.groups + i for i, (at, _) in enumerate(located)])
        order = places.argsort(kind="stable")
        self._targets = np.concatenate([rest for _, rest in located])[order]
        # The targets are sorted by block b and then group g, that is by b * groups + g.
        self._places, self._counts = np.unique(places, return_counts=True)

    def on_block(self, block: Block, labels: Labels) -> NDArray[Any]:
        low, high = self._places.searchsorted((block.index + np.arange(2)) * self.groups)
        if low == high:
            return block.rows[:0].copy()
        counts = np.zeros(self.groups + 1, np.int64)
        counts[self._places[low:high] % self.groups + 1] = self._counts[low:high]
        targets = self._targets[self._counts[:low].sum() :][: counts.sum()]
        chances = self._chances.chances(block, labels) if self._chances else block.data.weights
        return block.rows[_blockwise.draw(labels, chances, targets, counts.cumsum())[1]]

    def answers(self, part: NDArray[Any], metric: str) -> list[Any]:
        groups = (self._places % self.groups).repeat(self._counts)
        samples = map(Data(part, None, metric, 1).rows, by_cluster(groups, self.groups))
        return [
            then(rows) if then else rows for then, rows in zip(self._then, samples, strict=True)
        ]


def locate(targets: Floats, shares: Floats) -> tuple[Ids, Floats]:
    """The block that each target falls in, and how far into that block's share."""
    ends = shares.cumsum()
    blocks = np.minimum(ends.searchsorted(targets, "right"), np.flatnonzero(shares)[-1])
    return blocks, targets - np.append(0, ends)[blocks]


_REDUCTIONS: dict[type, type[Reduction]] = {
    Sums: SumsReduction,
    Extremes: ExtremesReduction,
    Farthest: FarthestReduction,
    Chance: ChanceReduction,
    Draw: DrawReduction,
}


def reduction_kind(question: Question) -> tuple[type[Reduction], bool]:
    """Equal for the questions that can share a reduction."""
    return _REDUCTIONS[type(question)], isinstance(question, Draw) and question.chance is None
