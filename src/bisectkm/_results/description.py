"""What sets each cluster apart, as values, as text and as tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisectkm._base import frames, text
from bisectkm._base.types import Floats
from bisectkm._results import profiles
from bisectkm._results.profiles import NO_TRAIT, Groups, Measure, Mix, Trait, nearest_members, title

MOST_ROWS, MOST_COLUMNS = 100, 24  # Of a table that is shown
_MOST_TRAITS, _MOST_UNUSED = 8, 4
_EXEMPLARS = 3
_MOSTLY = 0.8  # Of the rows of a cluster
_FEW_COLUMNS = 4  # With up to this many, a phrase also has the values that set nothing apart.


class Description:
    """The result of `describe`. It prints as a line a cluster, and is a table in a notebook.

    Attributes
    ----------
    sizes, shares
        Each cluster's rows, and its share of all rows, or of their weight.
    traits
        For each cluster, the ways in which it differs from the others: in up to eight fitted
        columns, then in up to four unused ones, the strongest first.
    measures, mixes
        By name: each numeric column's `means`, and each category's `levels` and their `shares`.
    exemplars
        For each cluster, the places in X of the three rows nearest its centre.

    Examples
    --------
    >>> X = [[0], [1], [3], [10]]
    >>> description = bisectkm.bisect(X, 2).describe(X)
    >>> description.shares.tolist()
    [0.75, 0.25]
    """

    __module__ = "bisectkm"

    def __init__(
        self,
        groups: Groups,
        columns: Iterable[Measure | Mix],
        distances: Floats,
        places: Floats | None = None,
    ) -> None:
        """`places` are the centres of clusters on the globe, where a mean longitude can mislead."""
        bins = groups.labels + 1, groups.weights, groups.n_clusters + 1
        loads = np.bincount(*bins)[1:]
        self.sizes = np.bincount(bins[0], None, bins[2])[1:]
        self.shares: Floats = loads / (loads.sum() or 1)
        self.exemplars: list[NDArray[np.intp]] = nearest_members(groups, distances, _EXEMPLARS)
        self._profiles = list(columns)
        for place, means in enumerate(() if places is None else places.T):
            profile = self._profiles[place]
            assert isinstance(profile, Measure)
            self._profiles[place] = profile._replace(means=means, scores=np.zeros(len(means)))
        self._is_used = np.array([profile.used for profile in self._profiles], bool)
        self._on_globe = places is not None
        self.measures = {p.name: p for p in self._profiles if isinstance(p, Measure)}
        self.mixes = {p.name: p for p in self._profiles if isinstance(p, Mix)}

    @cached_property
    def traits(self) -> list[list[Trait]]:
        return [self._traits_of(cluster) for cluster in range(len(self))]

    @cached_property
    def _strengths(self) -> Floats:
        """For each column and cluster, a bound on the score of its trait."""
        rows = [
            abs(p.scores) if isinstance(p, Measure) else p.scores.max(1) for p in self._profiles
        ]
        return np.reshape(rows, (-1, len(self)))

    def _traits_of(self, cluster: int) -> list[Trait]:
        strengths, found = self._strengths[:, cluster], []
        order = np.argsort(-strengths, kind="stable")
        for used, most in (True, _MOST_TRAITS), (False, _MOST_UNUSED):
            best: list[Trait] = []
            for place in order[self._is_used[order] == used].tolist():
                if strengths[place] <= (best[-1].score if len(best) == most else NO_TRAIT):
                    break
                if trait := self._profiles[place].trait(cluster):
                    best = sorted([*best, trait], key=lambda each: -each.score)[:most]
            found += best
        return found

    def phrases(self, cluster: int) -> list[str]:
        """What there is to say of a cluster, the most telling first.

        Returns
        -------
        list of str
            Short phrases, as in the printed description.

        Examples
        --------
        >>> X = [[0], [1], [3], [10]]
        >>> description = bisectkm.bisect(X, 2).describe(X)
        >>> description.phrases(1)
        ['high column 0 (10.00)']
        """
        if not self.sizes[cluster]:
            return ["no rows"]
        traits = self._traits_of(cluster)
        used = [profile for profile in self._profiles if profile.used]
        named = {trait.column for trait in traits}
        plain = [
            f"{title(p.name)} {p.shown(p.means[cluster])}"
            for p in (used if len(used) <= _FEW_COLUMNS else ())
            if isinstance(p, Measure) and p.name not in named and not np.isnan(p.means[cluster])
        ]
        first = [trait.text for trait in traits if trait.used]
        last = [trait.text for trait in traits if not trait.used]
        if self._on_globe or not used:
            return plain + last
        if not first and len(self) > 1:
            first = ["near the average"]
        # A known kind, such as a species, may say more of a cluster than its second number does.
        kinds = [t for t in traits if not t.used and t.level is not None and t.value >= _MOSTLY]
        kind = [trait.text for trait in kinds[:1]]
        return first[:1] + kind + first[1:] + [each for each in last if each not in kind] + plain

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """A record for each cluster, which pandas and polars take as the rows of a data frame."""
        for cluster, size in enumerate(self.sizes.tolist()):
            record = {"cluster": cluster, "size": size, "share": float(self.shares[cluster])}
            record["traits"] = ", ".join(trait.text for trait in self.traits[cluster])
            record["exemplars"] = self.exemplars[cluster].tolist()
            for profile in self._profiles:
                if isinstance(profile, Measure):
                    cells = {str(profile.name): float(profile.means[cluster])}
                else:
                    pairs = zip(profile.levels, profile.shares[cluster].tolist(), strict=True)
                    cells = {f"{profile.name}={level}": share for level, share in pairs}
                for key, value in cells.items():
                    while key in record:  # The user's column may itself be named "size".
                        key += " (mean)"
                    record[key] = value
            yield record

    def to_frame(self) -> Any:
        """The description as a pandas DataFrame.

        Returns
        -------
        pandas.DataFrame
            A row for each cluster: `size`, `share`, `traits`, `exemplars`, the mean of each numeric
            column, and the share of each level of a category, under a name such as "plan=monthly".

        Examples
        --------
        >>> X = [[0], [1], [3], [10]]
        >>> description = bisectkm.bisect(X, 2).describe(X)
        >>> description.to_frame()["size"].tolist()
        [3, 1]
        """
        import pandas

        return pandas.DataFrame(list(self)).set_index("cluster")

    def __repr__(self) -> str:
        shown = range(min(len(self), MOST_ROWS))
        heading, *starts = text.aligned_right(
            [["cluster", "size", "share"], *map(self._counts, shown)]
        )
        room = text.LINE_WIDTH - len(heading) - 2
        lines = [f"{heading}  what sets it apart"]
        lines += [f"{starts[c]}  {text.fitting(self.phrases(c), room)}" for c in shown]
        if len(self) > MOST_ROWS:
            lines.append(f"... and {len(self) - MOST_ROWS:,} more")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        shown, clusters = self._profiles[:MOST_COLUMNS], range(min(len(self), MOST_ROWS))
        header = ["cluster", "size", "share", "what sets it apart", *(p.name for p in shown)]
        rows = (
            [*self._counts(c), text.fitting(self.phrases(c), 120), *(_cell(p, c) for p in shown)]
            for c in clusters
        )
        is_cut = len(self) > MOST_ROWS or len(self._profiles) > MOST_COLUMNS
        return text.html_table("The first part; to_frame() has all" if is_cut else "", header, rows)

    def _counts(self, cluster: int) -> list[str]:
        return [str(cluster), str(self.sizes[cluster]), text.percent(self.shares[cluster])]


def describe(model: Any, X: Any, groups: Groups, distances: Floats) -> Description:
    """The description of a model's clusters by the rows of X."""
    preparation = model._preparation
    if hasattr(X, "tocsr") and not preparation.steps:
        return Description(groups, profiles.of_sparse(groups, X), distances)
    table = preparation.table(X, model.n_features)
    used = frames.column_names(preparation.select(X))
    known, width = model.columns or used, table.shape[1]
    names = [frames.title(known, place, width) for place in range(width)]
    columns = [*profiles.of_used(groups, table, names, preparation)]
    columns += profiles.of_unused(groups, X, used or ())
    places = model.centers if model.metric == "haversine" else None
    return Description(groups, columns, distances, places)


def result_table(model: Any) -> str:
    """A model's clusters as a table for a notebook."""
    clusters = np.arange(min(model.n_clusters, MOST_ROWS))
    columns = {"cluster": clusters, "size": model.sizes[clusters]}
    if (model.weights != model.sizes).any():
        columns["weight"] = model.weights[clusters]
    header, values = list(columns), list(columns.values())
    if model._vectors.shape[1] <= MOST_COLUMNS:
        header += map(title, model._preparation.encoded_names(model.n_features))
        values += list(model.centers[clusters].T)
    rows = ([text.number(value) for value in row] for row in zip(*values, strict=True))
    return text.html_table(repr(model), header, rows)


def _cell(profile: Measure | Mix, cluster: int) -> str:
    if isinstance(profile, Measure):
        return "" if np.isnan(profile.means[cluster]) else profile.shown(profile.means[cluster])
    shares = profile.shares[cluster]
    commonest = np.argsort(-shares, kind="stable")[:3].tolist()
    return ", ".join(profile.shown(cluster, place) for place in commonest if shares[place])
