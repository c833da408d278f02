"""The library's options in combination. Each is right, or refused by name."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from combinations import Case, assert_same_bits, close, own

import bisectkm
from bisectkm.sklearn import BisectingKMeans, KMeans

pytestmark = pytest.mark.filterwarnings("ignore::bisectkm.ClusteringWarning")


def named(X):
    return {
        f"x{j}": values for j, values in enumerate(X.T.astype("f4" if X.dtype == "f2" else X.dtype))
    }


FORMS = {
    "array": np.asarray,
    "by column": np.asfortranarray,
    "sparse": lambda X: scipy.sparse.csr_array(X.astype(float)),
    "pandas": lambda X: pd.DataFrame(named(X), index=np.arange(len(X))[::-1]),
    "polars": lambda X: pl.DataFrame(named(X)),
    "arrow": lambda X: pa.table(named(X)),
}


def draw_form(case):
    form = case.pick("array", "array", "sparse", *FORMS)
    return FORMS["array" if (form, case.metric) == ("sparse", "haversine") else form]


def attempt(case, function, rows, **options):
    """The result, which is the same on one thread and on two; or None, if it is rightly refused."""
    options = case.options() | options
    is_plain = function is bisectkm.bisect and not is_refined(case, rows, options.get("refine"))
    has_copies = case.distinct() < np.count_nonzero(case.loads())
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = function(rows, case.k, threads=2, **options)
    except (TypeError, ValueError) as error:
        if case.k is None and options.get("max_iter") == 0 and "max_iter=0" in str(error):
            return None
        assert any(name in str(error) for name in case.limits), error
        assert (
            case.may_be_infeasible()
            or ("needs dense rows" in str(error) and scipy.sparse.issparse(rows))
            or ("max_radius" in case.limits and options.get("max_iter") == 0)
            or (is_plain and (case.k or has_copies or "min_size" in case.limits))
        ), error
        return None
    assert all(each.category is bisectkm.ClusteringWarning for each in caught), caught[0]
    assert_same_bits(model, function(rows, case.k, threads=1, **options))
    case.assert_consistent(model)
    is_unbalanced = any("not balanced" in str(each.message) for each in caught)
    is_cut_again = is_plain and case.k is None
    case.assert_limits(model.centers, model.labels, balanced=not (is_unbalanced or is_cut_again))
    if options.get("max_iter") != 0:
        assert model.sizes.min() > 0
        assert model.weights.min() > 0
        if case.k:
            assert min(case.k, case.distinct()) <= model.n_clusters <= case.k
    return model


def is_refined(case, rows, refine):
    by_default = "min_size" in case.limits or (
        "balanced" in case.limits and not scipy.sparse.issparse(rows)
    )
    return by_default if refine is None else refine


def assert_methods(case, model, path):
    """Any model takes rows in any form, and survives a file and a pickle."""
    rows, directed = draw_form(case)(case.X), case.directed()
    distances, n = case.distances(model.centers), min(3, model.n_clusters)
    labels, found = model.nearest(rows, n)
    np.testing.assert_allclose(found[directed], np.sort(distances)[directed, :n], 1e-6, 1e-6)
    case.assert_nearest(model.centers, labels[:, 0])
    found = model.distances(rows, model.labels)
    np.testing.assert_allclose(found[directed], own(distances, model.labels)[directed], 1e-6, 1e-6)
    assert model.describe(rows, model.labels).sizes.tolist() == model.sizes.tolist()
    for label, places in enumerate(model.exemplars(rows, 2, model.labels)):
        assert model.labels[places].tolist() == [label] * min(2, model.sizes[label])
    model.save(path)
    for twin in bisectkm.load(path), pickle.loads(pickle.dumps(model)):
        assert_same_bits(twin, model)
        assert twin.columns == model.columns
        np.testing.assert_array_equal(twin.predict(rows), model.predict(rows))


def assert_update(case, model):
    batch = copy.copy(case)
    batch.X = case.X[::2]
    batch.weights = None if case.weights is None else case.weights[::2]
    new = model.update(draw_form(case)(batch.X), batch.weights)
    k = model.n_clusters
    assert (new.sizes - model.sizes).tolist() == np.bincount(new.labels, minlength=k).tolist()
    close(new.weights - model.weights, np.bincount(new.labels, batch.loads(), k))
    batch.assert_nearest(new.centers, new.labels)
    batch.assert_nearest(new.centers, new.predict(batch.X))
    assert new.sse >= model.sse and new.columns == model.columns


def assert_refit(case, model):
    """A start from the model keeps its centres with max_iter=0, and else lowers its SSE."""
    rows = draw_form(case)(case.X)
    fixed = bisectkm.kmeans(rows, weights=case.weights, init=model, max_iter=0)
    close(case.points(fixed.centers), case.points(model.centers))
    case.assert_consistent(fixed)
    case.assert_nearest(fixed.centers, fixed.labels)
    moved = bisectkm.kmeans(rows, weights=case.weights, init=model)
    case.assert_consistent(moved)
    assert moved.sse <= model.sse * (1 + 1e-9) + 1e-9


def assert_tree(case, tree):
    """Every cut has its true centres and SSE."""
    for k in {1, (tree.n_clusters + 1) // 2, tree.n_clusters}:
        cut = tree.cut(k)
        case.assert_consistent(cut)
        case.assert_means(cut.centers, cut.labels)
        close(tree.sse_curve[k - 1], cut.sse)
        coarser = np.empty(tree.n_clusters, int)
        coarser[tree.labels] = cut.labels
        np.testing.assert_array_equal(cut.predict(case.X), coarser[tree.predict(case.X)])
    assert tree.members(0).tolist() == list(range(len(case.X)))


@pytest.mark.parametrize("seed", [*range(80), 534])
def test_kmeans(seed, tmp_path):
    case = Case(seed)
    rows = draw_form(case)(case.X)
    options = {
        "effort": case.pick("full", "quick"),
        "init": case.pick("bisect", "bisect", "k-means++", "random"),
        "n_init": case.pick(1, 2),
        "max_iter": case.pick(0, 1, 300, 300),
        "tol": case.pick(0, 1e-4),
    }
    if not (fit := attempt(case, bisectkm.kmeans, rows, seed=seed, **options)):
        return
    if not case.limits:
        case.assert_nearest(fit.centers, fit.labels)
        np.testing.assert_array_equal(fit.predict(rows), fit.labels)
    elif options["max_iter"]:
        case.assert_means(fit.centers, fit.labels)
    assert_methods(case, fit, tmp_path / "model")
    assert_update(case, fit)
    assert_refit(case, fit)


@pytest.mark.parametrize("seed", range(100, 180))
def test_bisect(seed, tmp_path):
    case = Case(seed)
    rows = draw_form(case)(case.X)
    options = {
        "refine": case.pick(None, True, False),
        "select": case.pick("sse", "gain", "size"),
        "init": case.pick("principal", "principal", "extremes", "k-means++", "random"),
        "n_init": case.pick(1, 1, 2),
        "max_iter": case.pick(1, 300, 300),
    }
    if not (tree := attempt(case, bisectkm.bisect, rows, seed=seed, **options)):
        return
    if not case.limits:
        np.testing.assert_array_equal(tree.predict(rows), tree.labels)
    case.assert_nearest(tree.centers, tree.predict(rows, route="nearest"))
    assert_tree(case, tree)
    assert_refit(case, tree)

    label = int(case.rng.integers(tree.n_clusters))
    finer = tree.split(draw_form(case)(case.X), label, 3, weights=case.weights)
    assert (finer.labels == tree.labels)[tree.labels != label].all()
    assert_same_bits(finer.cut(tree.n_clusters), tree)
    assert_tree(case, finer)
    if not case.limits:
        np.testing.assert_array_equal(finer.predict(rows), finer.labels)
    assert_methods(
        case, case.pick(tree, finer, tree.cut(min(2, tree.n_clusters))), tmp_path / "model"
    )


@pytest.mark.parametrize("seed", range(200, 206))
def test_many_clusters_of_wide_rows(seed, tmp_path):
    """This is the least shape at which the search is probed."""
    case = Case(seed, n=5200, d=24, k=256)
    case.limits.pop("max_radius", None)
    case.k, effort = 256, case.pick("full", "quick", "quick")
    options = {
        "effort": effort,
        "max_iter": case.pick(0, 1, 3),
        "init": case.pick("bisect", "bisect", "random"),
    }
    if not (fit := attempt(case, bisectkm.kmeans, case.X, seed=seed, **options)):
        return
    if not case.limits:
        case.assert_nearest(fit.centers, fit.labels, misses=0.03 if effort == "quick" else 0)
    assert_update(case, fit)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(300, 340))
def test_estimators_agree_with_the_library(seed):
    case = Case(seed)
    rows = FORMS[case.pick("array", "pandas", "array" if case.metric == "haversine" else "sparse")](
        case.X
    )
    kind, function, options = case.pick(
        (
            KMeans,
            bisectkm.kmeans,
            {"effort": case.pick("full", "quick"), "max_iter": case.pick(0, 300, 300)},
        ),
        (BisectingKMeans, bisectkm.bisect, {"refine": case.pick(None, True, False)}),
    )
    estimator = kind(case.k, metric=case.metric, **case.limits, **options)
    if not (model := attempt(case, function, rows, **options)):
        with pytest.raises((TypeError, ValueError), match="|".join([*case.limits, "max_iter=0"])):
            estimator.fit(rows, sample_weight=case.weights)
        return
    estimator = pickle.loads(pickle.dumps(estimator.fit(rows, sample_weight=case.weights)))
    assert estimator.inertia_ == model.sse
    np.testing.assert_array_equal(estimator.labels_, model.labels)
    labels = estimator.predict(rows)
    np.testing.assert_array_equal(labels, model.predict(rows))
    case.assert_true_sse(model.centers, labels, -estimator.score(rows, sample_weight=case.weights))
    table = estimator.transform(rows)[case.directed(), : model.n_clusters]
    np.testing.assert_allclose(table, case.distances(model.centers)[case.directed()], 1e-5, 1e-5)
    if kind is KMeans and case.limits:
        with pytest.raises(ValueError, match="partial_fit cannot keep"):
            estimator.partial_fit(rows)
    elif kind is KMeans and model.n_clusters == case.k:
        np.testing.assert_array_equal(
            estimator.partial_fit(rows).labels_, model.update(rows).labels
        )


@pytest.mark.parametrize("seed", range(400, 440))
def test_a_model_is_fitted_again_under_its_limits(seed):
    case = Case(seed, limited=1)
    if "max_radius" in case.limits:  # The first fit may give up the balance.
        case.limits.pop("balanced", None)
    if not (model := attempt(case, case.pick(bisectkm.kmeans, bisectkm.bisect), case.X)):
        return
    options = {"max_iter": case.pick(0, 300), "effort": case.pick("full", "quick")}
    case.k = model.n_clusters
    again = attempt(case, bisectkm.kmeans, case.X, init=model, **options)
    assert again and again.n_clusters == model.n_clusters
    if case.weights is None:
        assert again.sse <= model.sse * (1 + 1e-9) + 1e-9


@pytest.mark.parametrize("seed", range(500, 530))
def test_watching_and_rows_without_weight_change_nothing(seed):
    case, steps = Case(seed), []
    function, options = case.pick(
        (bisectkm.kmeans, {"effort": case.pick("full", "quick")}),
        (bisectkm.bisect, {"refine": case.pick(None, True)}),
    )
    if not (model := attempt(case, function, case.X, **options)):
        return
    options |= case.options()
    assert_same_bits(function(case.X, case.k, on_step=steps.append, **options), model)
    if steps:
        case.assert_true_sse(steps[-1].centers, steps[-1].labels, model.sse)
    if case.weights is not None and not case.limits:
        kept = case.weights > 0
        without = function(case.X[kept], case.k, **options | {"weights": case.weights[kept]})
        close(without.sse, model.sse)


@pytest.mark.parametrize("seed", range(600, 610))
def test_choose_k_returns_the_fit_that_it_scored(seed):
    case = Case(seed, n=60, k=6)
    case.limits = {
        name: case.limits[name] for name in case.limits.keys() & {"min_size", "balanced"}
    }
    rows = draw_form(case)(case.X) if not case.limits else case.X
    options = {"effort": case.pick("full", "quick"), "init": case.pick("bisect", "random")}
    choice = bisectkm.choose_k(rows, range(2, 5), seed=seed, **case.options(), **options)
    assert (choice.model.n_clusters, choice.model.sse) == (choice.k, choice.scores[choice.k].sse)
    case.assert_consistent(choice.model)
    case.assert_limits(choice.model.centers, choice.model.labels)
