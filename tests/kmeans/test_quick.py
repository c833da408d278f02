"""Many clusters of wide rows: effort="quick", and the probed steps of the default."""

import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse

from bisectkm import ClusteringWarning, bisect, kmeans
from bisectkm._kmeans import plan, probed
from bisectkm._rows.data import Data
from bisectkm._rows.nearest import _gaps_rule_out, team_for

K = 300


def vectors(kind, n=9000, d=40):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(n, d))
    topics = rng.normal(size=(150, d))[rng.integers(150, size=n)]
    return {
        "topics": topics + noise,
        "noise with hubs": noise * rng.lognormal(0, 0.3, (n, 1)),
        "few dimensions": rng.normal(size=(n, 2)) @ noise[:2] + 0.01 * noise,
        "tight and far apart": 1e7 * topics + noise,
        "far from the origin": topics + noise + 1.7e9,
        "one huge column": (topics + noise) * np.append(1e4, np.ones(d - 1)),
        "heavy tails": rng.standard_t(1.5, (n, d)),
        "one vast row": np.concatenate([1e40 * noise[:1], noise[1:]]),
        "a fifth far off": noise + 1e3 * (np.arange(n) % 5 == 0)[:, None],
        "a fifth very far off": noise + 1e5 * (np.arange(n) % 5 == 0)[:, None],
        "tiny": (topics + noise) * 1e-100,
        "period of seven": noise + 3 * noise[np.arange(n) % 7],
        "copies": (topics + noise)[rng.integers(K + 40, size=n)],
    }[kind]


KINDS = [
    "topics",
    "noise with hubs",
    "few dimensions",
    "tight and far apart",
    "far from the origin",
    "one huge column",
    "heavy tails",
    "one vast row",
    "a fifth far off",
    "a fifth very far off",
    "tiny",
    "period of seven",
    "copies",
]


def check(fit, X, weights=None, share=0.97):
    assert fit.n_clusters == K and fit.weights.min() > 0
    np.testing.assert_array_equal(fit.sizes, np.bincount(fit.labels))
    assert (fit.predict(X) == fit.labels).mean() >= share
    X = np.asarray(X, float)
    if fit.metric == "cosine":
        X = X / np.linalg.norm(X, axis=1, keepdims=True)
    squares = np.square(X - fit.centers[fit.labels]).sum(axis=1)
    assert fit.sse == pytest.approx((squares if weights is None else squares * weights).sum())


@pytest.mark.parametrize("kind", KINDS)
def test_both_efforts_keep_their_promises_and_match_a_tree_with_one_step(kind):
    X = vectors(kind)
    rival = kmeans(X, K, init=bisect(X, K).centers, max_iter=1).sse
    quick, full, short = (kmeans(X, K, **o) for o in ({"effort": "quick"}, {}, {"max_iter": 1}))
    check(quick, X)
    check(full, X, share=1)
    check(short, X, share=1)
    assert max(full.sse, short.sse) <= 1.01 * rival
    assert quick.sse <= 1.1 * rival


@pytest.mark.parametrize("form", ["f2", "u1", "by column", "cosine", "weights", "uneven weights"])
def test_quick_takes_every_form_and_ignores_the_threads(form):
    X, options = vectors("topics"), {"effort": "quick"}
    if form == "cosine":
        options["metric"] = form
    elif "weights" in form:
        options["weights"] = np.arange(len(X)) % 4 * 0.5
        options["weights"][:4] *= 1e15 if "uneven" in form else 1
    else:
        X = (
            np.asfortranarray(X)
            if form == "by column"
            else (X * 12 + 128).clip(0, 255).astype(form)
        )
    fit, other = (kmeans(X, K, threads=threads, **options) for threads in (1, 2))
    check(fit, X, options.get("weights"))
    assert fit.centers.tobytes() == other.centers.tobytes()
    np.testing.assert_array_equal(fit.labels, other.labels)


def test_quick_compares_a_row_with_few_centres(monkeypatch):
    work = []

    class Counting(probed.CenterGroups):
        def search(self, *arguments):
            work.append(super().search(*arguments))
            return work[-1]

    monkeypatch.setattr(probed, "CenterGroups", Counting)
    X = vectors("topics", 20_000)
    fit = kmeans(X, 6000, effort="quick")  # Enough for groups of groups.
    assert work[-1][0] < 600
    assert (fit.predict(X[::7]) == fit.labels[::7]).mean() >= 0.97
    assert fit.sizes.min() > 0


def test_quick_copies_no_mapped_rows(tmp_path):
    np.save(tmp_path / "x.npy", vectors("topics", 40_000, 200).astype("f2"))
    X = np.load(tmp_path / "x.npy", mmap_mode="r")
    tracemalloc.start()
    fit = kmeans(X, K, effort="quick")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(X) + 8 * fit.centers.nbytes


@pytest.mark.parametrize("effort", ["quick", "full"])
def test_too_few_distinct_rows_are_the_centres(effort):
    distinct = vectors("topics")[:200]
    with pytest.warns(ClusteringWarning, match="only 200"):
        fit = kmeans(distinct[np.arange(9000) % 200], K, effort=effort)
    assert (fit.n_clusters, fit.sse) == (200, 0)


def test_quick_from_given_centres_fills_those_that_get_no_row():
    X = vectors("topics")
    centers = np.concatenate([X[: K - 20], X[:10], X[:10] + 1000])
    check(kmeans(X, K, init=centers, effort="quick", max_iter=1), X)


def test_rows_without_a_direction_get_label_zero():
    X = vectors("topics")
    X[::50] = 0
    with warnings.catch_warnings(action="ignore", category=ClusteringWarning):
        assert not kmeans(X, K, metric="cosine", effort="quick").labels[::50].any()


@pytest.mark.parametrize("effort", ["quick", "full"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named(effort, value):
    X = vectors("topics")
    X[8765, 3] = value
    with pytest.raises(ValueError, match="row 8765, column 3"):
        kmeans(X, K, effort=effort)


def test_without_tolerance_the_default_ends_where_lloyd_does():
    X = vectors("topics")
    fit = kmeans(X, K, tol=0)
    again = kmeans(X, K, init=fit.centers, tol=0)
    np.testing.assert_array_equal(again.labels, fit.labels)
    np.testing.assert_allclose(again.centers, fit.centers, rtol=0, atol=1e-14)


@pytest.mark.parametrize("sparse", [False, True])
def test_on_small_or_narrow_data_quick_is_a_short_run(sparse):
    X = vectors("topics", 2000, 3)
    X = scipy.sparse.csr_array(X) if sparse else X
    quick, short = kmeans(X, 30, effort="quick"), kmeans(X, 30, max_iter=4)
    np.testing.assert_array_equal(quick.labels, short.labels)
    with pytest.raises(ValueError, match="effort must be one of 'full', 'quick'"):
        kmeans(X, 30, effort="fast")


def test_the_plan_probes_only_many_clusters_of_wide_dense_rows():
    def probes(n, d, k, sparse=False):
        return plan.make_plan(plan.Shape(n, d, sparse), k, "quick", 300).probed

    assert probes(9000, 40, K) and probes(10**7, 128, 65_536)
    assert not (probes(9000, 4, K) or probes(9000, 40, 20) or probes(9000, 40, K, sparse=True))


def test_predict_stays_exact_where_gaps_rule_centres_out():
    X = np.round(vectors("few dimensions", 9000, 24) * 4)  # Whole numbers make ties.
    model = kmeans(X, 1100, effort="quick")
    data, centers = Data(X), np.array(model.centers)
    with team_for(data, len(centers), 1) as team:
        assert _gaps_rule_out(data, centers, team)
    few = np.concatenate([model.predict(part) for part in np.split(X, 3)])
    np.testing.assert_array_equal(model.predict(X), few)
