"""`choose_k`: fit k-means for each candidate, score the fits, and test the best against noise."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from bisectkm._api.kmeans import kmeans
from bisectkm._api.models import KMeansResult
from bisectkm._base import checks
from bisectkm._base.checks import ClusteringWarning
from bisectkm._base.progress import progress_bar
from bisectkm._base.types import Floats
from bisectkm._choose.choice import NOISE, Choice, best_first
from bisectkm._choose.noise import NOISE_SETS, beats_noise, few_columns, noise_like
from bisectkm._choose.sample import ROWS_PER_CLUSTER, Sample, draw_sample
from bisectkm._choose.scores import Scores, silhouettes, variance_ratio
from bisectkm._rows.data import Data

if TYPE_CHECKING:
    from bisectkm._base.checks import Seed

_MOST_BY_DEFAULT = 20
_FEWEST_ROWS = 3  # For each cluster of a default candidate. With fewer, scores are mostly chance.


def choose_k(
    X: Any,
    ks: Iterable[int] | None = None,
    *,
    weights: Any = None,
    metric: str = "euclidean",
    seed: Seed = None,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Choice:
    """Recommend a number of clusters.

    Each candidate gets a `kmeans` fit. The one with the highest variance ratio times s / (1 - s)
    wins, where s is the mean silhouette: exact up to 2,000 rows, and that of a sample beyond.
    There is a `ClusteringWarning` if the data looks no more clustered than noise.

    Parameters
    ----------
    X, weights, metric, seed, threads, progress, **options
        As for `kmeans`.
    ks
        The candidates: by default 2 to 20, or to a third of the rows. Those that X has too few
        rows for are left out. If 1 is among them, it is the answer for noise.

    Returns
    -------
    Choice
        `k`, its `model`, the `runners_up`, the `scores` of every k, and whether X is `clustered`.

    Examples
    --------
    >>> X = [[center + step] for center in (0, 50, 100) for step in range(8)]
    >>> choose_k(X, range(2, 7)).k
    3
    """
    progress = checks.flag("progress", progress)
    data = Data(X, weights, metric, threads)
    rows = data.fitted_rows()
    n = data.n if rows is None else len(rows)
    candidates = _candidates(ks, n)
    sample = draw_sample(data, rows, candidates[-1])
    del data
    free = functools.partial(kmeans, X, weights=weights, metric=metric, threads=threads)
    # The winner is fitted again, from the same seed, so that only one fit is in memory at a time.
    fit = functools.partial(free, seed=checks.seed_bits(seed, deterministic=False), **options)

    with warnings.catch_warnings(action="ignore", category=ClusteringWarning):
        with progress_bar(progress, len(candidates), "fit") as advance:
            scores = _score(_fits(fit, candidates, advance), free(1).sse, n, sample, threads)
        best = best_first(scores.values())
        if not best and 1 not in scores:
            raise ValueError(f"X has too few distinct rows for {candidates[0]} clusters")
        # Fine structure may show only at a large k, even where the scores favour a small one.
        finest = [k for k in scores if 1 < k <= n // ROWS_PER_CLUSTER][-1:]
        tested = list(dict.fromkeys(best + finest))
        clustered = _is_clustered(sample, tested, metric != "euclidean", threads)
        k = 1 if 1 in scores and not clustered else best[0]
        choice = Choice(k, fit(k), scores, clustered)
    if not clustered:
        checks.warn(f"{NOISE}, for the k that were tried")
    return choice


def _candidates(ks: Iterable[int] | None, n: int) -> list[int]:
    """In order, and below n: a cluster for every row has no scores."""
    if ks is None:
        ks = range(2, max(2, min(_MOST_BY_DEFAULT, n // _FEWEST_ROWS)) + 1)
    if isinstance(ks, str) or not isinstance(ks, Iterable):
        raise TypeError(f"ks must be the numbers to try, such as range(2, 21), not {ks!r}")
    if isinstance(ks, range) and ks.step > 0:
        ks = ks[:n]
    asked = sorted({checks.whole_number("each of ks", k, 1) for k in ks})
    if not asked or asked[-1] == 1:
        raise ValueError("ks must hold a number of clusters above 1")
    least = asked[1] if asked[0] == 1 else asked[0]
    if least >= n:
        raise ValueError(f"scoring {least} clusters takes more than {least} rows, but X has {n}")
    return [k for k in asked if k < n]


def _fits(
    fit: Callable[[int], KMeansResult], candidates: Sequence[int], advance: Callable[[int], object]
) -> Iterator[KMeansResult]:
    """One for each candidate, until the distinct rows run out."""
    for done, k in enumerate(candidates, 1):
        result = fit(k)
        if result.n_clusters < k:
            return
        advance(done)
        yield result


def _score(
    fits: Iterable[KMeansResult], total_sse: float, n: int, sample: Sample, threads: int | None
) -> dict[int, Scores]:
    sses, labelings = {}, []
    for fit in fits:
        sses[fit.n_clusters] = fit.sse
        labelings.append(fit.labels[sample.ids])
    means = silhouettes(sample, labelings, threads).tolist()
    return {
        k: Scores(k, sse, variance_ratio(total_sse, sse, n, k), mean if k > 1 else math.nan)
        for (k, sse), mean in zip(sses.items(), means, strict=True)
    }


def _is_clustered(sample: Sample, ks: Sequence[int], spherical: bool, threads: int | None) -> bool:
    """Whether any of `ks` fits the sample clearly better than it fits noise."""
    metric = "cosine" if spherical else "euclidean"
    fit = functools.partial(
        kmeans, weights=sample.weights, metric=metric, effort="quick", threads=threads
    )
    points = few_columns(sample.vectors)
    noise = noise_like(points, sample.weights, spherical)

    @functools.cache
    def rows_and_sse(seed: int | None) -> tuple[Floats, float]:
        rows = points if seed is None else noise(seed)
        return rows, fit(rows, 1).sse

    def ratio(k: int, seed: int | None = None) -> float:
        rows, total = rows_and_sse(seed)
        return variance_ratio(total, fit(rows, k).sse, len(rows), k)

    return any(beats_noise(ratio(k), (ratio(k, seed) for seed in range(NOISE_SETS))) for k in ks)
