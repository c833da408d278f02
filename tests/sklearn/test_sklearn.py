import inspect
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from makers import four_groups
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bisectkm
from bisectkm.sklearn import BisectingKMeans, KMeans

FUNCTIONS = {BisectingKMeans: bisectkm.bisect, KMeans: bisectkm.kmeans}
both = pytest.mark.parametrize("Estimator", FUNCTIONS)


def direct_distances(X, centers):
    return np.linalg.norm(X[:, None].astype(float) - centers, axis=2)


def expected_failures(estimator):
    """scikit-learn's two classes fail the same two checks."""
    name = "check_sample_weight_equivalence_on_{}_data"
    reason = "it shuffles the rows, and the start depends on their order"
    return {name.format(kind): reason for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([BisectingKMeans(), KMeans()], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@both
def test_takes_every_parameter_of_theirs_at_their_default(Estimator):
    theirs = getattr(sklearn.cluster, Estimator.__name__)(4, random_state=0).fit(four_groups())
    ours = Estimator(**theirs.get_params()).fit(four_groups())
    for name in vars(theirs):
        if name.endswith("_") and not name.startswith("_"):
            mine, other = getattr(ours, name), getattr(theirs, name)
            assert type(mine) is type(other), name
            assert (np.shape(mine), np.result_type(mine)) == (
                np.shape(other),
                np.result_type(other),
            )
    public = {name for name in dir(theirs) if not name.startswith("_")}
    assert public <= set(dir(ours))


@both
def test_defaults_are_those_of_the_function(Estimator):
    function = inspect.signature(FUNCTIONS[Estimator]).parameters
    for name in ("init", "max_iter", "tol"):
        assert getattr(Estimator(), name) == function[name].default


@both
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_gives_the_result_of_the_function(Estimator, metric):
    X, weights = four_groups(2), np.arange(240) % 5
    options = {"init": "random", "metric": metric}
    result = FUNCTIONS[Estimator](X, 6, weights=weights, seed=3, **options)
    model = Estimator(6, random_state=3, **options).fit(X, None, weights)
    assert_array_equal(model.labels_, result.labels)
    assert_array_equal(model.predict(X), result.labels)
    assert_array_equal(model.cluster_centers_, result.centers)
    assert model.inertia_ == result.sse
    assert model.score(X, None, weights) == pytest.approx(-result.sse, rel=1e-12)
    own = model.transform(X)[np.arange(240), result.labels]
    assert_allclose(own, result.distances(X), rtol=1e-9)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"bisecting_strategy": "largest_cluster"}, {"select": "size"}),
        ({"select": "gain"}, {"select": "gain"}),
        ({"balanced": True}, {"balanced": True}),
        ({"refine": True}, {"refine": True}),
        ({"min_size": 20}, {"min_size": 20}),
        ({"n_clusters": None, "max_size": 25}, {"n_clusters": None, "max_size": 25}),
        ({"n_clusters": None, "max_radius": 2.5}, {"n_clusters": None, "max_radius": 2.5}),
    ],
)
def test_options_reach_bisect(given, meant):
    X = np.random.default_rng(1).lognormal(size=(300, 2))
    model = BisectingKMeans(**{"n_clusters": 9, **given}).fit(X)
    tree = bisectkm.bisect(X, **{"n_clusters": 9, **meant})
    assert_array_equal(model.tree_.labels, tree.labels)
    assert not np.array_equal(tree.labels, bisectkm.bisect(X, 9).labels)
    assert len(model.get_feature_names_out()) == tree.n_clusters


@pytest.mark.parametrize(
    "options", [{"balanced": True}, {"min_size": 30}, {"n_clusters": None, "max_size": 40}]
)
def test_limits_reach_kmeans(options):
    X, options = np.random.default_rng(1).lognormal(size=(300, 2)), {"n_clusters": 9, **options}
    model = KMeans(**options).fit(X)
    assert_array_equal(model.labels_, bisectkm.kmeans(X, **options).labels)
    assert_array_equal(model.predict(X), model.labels_)
    with pytest.raises(ValueError, match="partial_fit cannot keep"):
        model.partial_fit(X)


def test_kmeans_from_given_centres_is_scikit_learns():
    X = np.random.default_rng(2).normal(size=(400, 5))
    ours, theirs = (kind(7, init=X[:7]).fit(X) for kind in (KMeans, sklearn.cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.transform(X), theirs.transform(X))
    assert ours.score(X + 1) == pytest.approx(theirs.score(X + 1))


def test_given_centres_with_several_runs_warn():
    with pytest.warns(RuntimeWarning, match="one run") as caught:
        KMeans(4, init=four_groups()[:4], n_init=3).fit(four_groups())
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("init", "runs"), [("bisect", 1), ("k-means++", 1), ("random", 10)])
def test_automatic_number_of_runs(init, runs):
    steps = []
    KMeans(4, init=init, on_step=steps.append).fit(four_groups())
    assert [step.kind for step in steps].count("start") == runs


@pytest.mark.parametrize(("Estimator", "calls"), [(BisectingKMeans, [2]), (KMeans, [2] * 10)])
def test_callable_init_gets_floats_and_a_random_state(Estimator, calls):
    seen = []

    def init(X, n_clusters, *, random_state):
        assert X.dtype == np.float64
        assert isinstance(random_state, np.random.RandomState)
        seen.append((n_clusters, random_state.randint(10**9)))
        return X[:n_clusters]

    for _ in range(2):
        Estimator(2, init=init, random_state=5).fit(four_groups().astype(int))
    assert [count for count, _ in seen] == 2 * calls
    assert seen[: len(calls)] == seen[len(calls) :]


@both
def test_random_state_none_follows_numpys_global_seed(Estimator):
    def labels(seed):
        np.random.seed(seed)
        return Estimator(9, init="random", n_init=1).fit_predict(four_groups()).tolist()

    assert labels(1) == labels(1) != labels(2)


@both
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", "i2", "i8", "?"])
@pytest.mark.parametrize("d", [2, 20])
def test_dtypes_are_scikit_learns(Estimator, dtype, d):
    X = np.abs(four_groups(d)).round().astype(dtype)
    model = Estimator(2).fit(X)
    expected = np.float32 if dtype == "f4" else np.float64
    assert model.cluster_centers_.dtype == model.transform(X).dtype == expected
    assert model.labels_.dtype == model.predict(X.astype("f4")).dtype == np.int32


@both
def test_float32_far_from_the_origin_predicts_its_labels(Estimator):
    X = (np.random.default_rng(0).normal(size=(2000, 2)) * 1e-4 + (48.85, 122.35)).astype("f4")
    model = pickle.loads(pickle.dumps(Estimator(20).fit(X)))
    assert_array_equal(model.predict(X), model.labels_)
    assert model.score(X) == pytest.approx(-model.inertia_, rel=1e-9)


@both
@pytest.mark.parametrize("d", [1, 30])
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_transform_does_not_cancel(Estimator, d, container):
    X = np.zeros((6, d))
    X[:, 0] = np.array([0, 2, 1000, 1002, -3e9, -3e9 + 2]) + 1.7e9
    model = Estimator(3).fit(container(X))
    distances = model.transform(container(X))
    assert_allclose(distances, direct_distances(X, model.cluster_centers_), rtol=1e-9)
    assert_allclose(distances.min(axis=1), 1)


@both
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_cosine_transform_across_blocks(Estimator, container):
    X = np.maximum(four_groups(300, 2000), 0)
    model = Estimator(3, metric="cosine").fit(container(X))
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    assert_allclose(model.transform(container(X)), direct_distances(unit, model.cluster_centers_))


@pytest.mark.parametrize(("d", "k"), [(1, 9), (13, 30), (400, 40)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [np.asfortranarray, np.float32, scipy.sparse.csr_array])
def test_transform_by_each_method(d, k, metric, container):
    X = np.random.default_rng(d).integers(1, 99, (1403, d + 1)).astype(float)
    X[:k] += 1000 * np.eye(k, d + 1)
    model = KMeans(k, metric=metric, init=X[:k], max_iter=1).fit(X[:k])
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    expected = np.stack([np.linalg.norm(rows - c, axis=1) for c in model.cluster_centers_], axis=1)
    digits = 1e-6 if container is np.float32 else 1e-9
    assert_allclose(model.transform(container(X)), expected, rtol=digits, atol=1e-15)
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 1402"):
        model.transform(container(X))


@both
def test_transform_of_very_wide_and_of_empty_sparse_rows(Estimator):
    X = np.maximum(four_groups(6), 0)
    narrow = scipy.sparse.csr_array(X)
    wide = scipy.sparse.csr_array((narrow.data, narrow.indices, narrow.indptr), (240, 3_000_000))
    model = Estimator(3).fit(wide)
    centers = model.cluster_centers_[:, :6]
    assert_allclose(model.transform(wide), direct_distances(X, centers))
    empty = scipy.sparse.csr_array((1, 3_000_000))
    assert_allclose(model.transform(empty)[0], np.linalg.norm(centers, axis=1))


@both
def test_too_few_distinct_rows_keep_the_shapes_and_warn_once(Estimator):
    X = np.array([[0.0], [5], [5], [5]])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = Estimator(3).fit(X)
    assert [(each.category, each.filename) for each in caught] == [(ConvergenceWarning, __file__)]
    assert model.cluster_centers_.shape == (3, 1)
    assert model.transform(X).shape == (4, 3)
    assert_array_equal(model.predict(X), model.labels_)
    assert (set(model.labels_), model.inertia_) == ({0, 1}, 0)


def test_kmeans_uses_centres_that_the_user_changed():
    X = four_groups()
    model = KMeans(4).fit(X)
    before = model.predict(X)
    model.cluster_centers_[:] = model.cluster_centers_[::-1].copy()
    assert_array_equal(model.predict(X), 3 - before)
    model.cluster_centers_ = model.cluster_centers_[:2]
    assert_allclose(model.transform(X), direct_distances(X, model.cluster_centers_))


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_bisecting_predict_and_score_follow_the_tree(container):
    X = container(np.random.default_rng(0).normal(size=(200, 3)))
    model = BisectingKMeans(5).fit(X)
    model.cluster_centers_ = model.cluster_centers_[[2, 0, 4, 1, 3]]
    assert_array_equal(model.predict(X), model.labels_)
    assert model.score(X) == pytest.approx(-model.inertia_, rel=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_kmeans_restored_from_its_centres(metric):
    X = four_groups(2)
    fitted, restored = KMeans(4, metric=metric).fit(X), KMeans(4, metric=metric)
    restored.cluster_centers_ = fitted.cluster_centers_
    assert_array_equal(restored.predict(X), fitted.labels_)
    assert_allclose(restored.transform(X), fitted.transform(X), atol=1e-9)
    assert restored.score(X) == pytest.approx(fitted.score(X))
    assert_array_equal(restored.partial_fit(X).labels_, fitted.labels_)
    with pytest.raises(ValueError, match="3 columns"):
        restored.predict(four_groups(3))


def test_editing_attributes_leaves_the_tree_alone():
    model = BisectingKMeans(4).fit(four_groups())
    model.labels_[:] = 0
    model.cluster_centers_[:] = 0
    assert model.tree_.labels.max() == 3
    assert model.tree_.centers.all()


@both
@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_makes_no_copy_of_the_rows(Estimator, dtype):
    X = np.abs(four_groups(1000, 4000)).astype(dtype)
    X.flags.writeable = False
    Estimator(2).fit(X[:10])
    tracemalloc.start()
    Estimator(2, copy_x=True).fit(X).score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@both
def test_pipeline_and_search_with_data_frames(Estimator):
    frame = pd.DataFrame(four_groups(), columns=list("abc"), index=np.arange(240) * 2)
    pipeline = make_pipeline(StandardScaler(), Estimator()).set_output(transform="pandas")
    prefix = Estimator.__name__.lower()
    search = GridSearchCV(pipeline, {f"{prefix}__n_clusters": [2, 4]}, cv=2).fit(frame)
    best = search.best_estimator_
    assert list(best[-1].feature_names_in_) == list("abc")
    for table in (best.transform(frame), best.fit_transform(frame)):
        assert list(table.columns) == [f"{prefix}{number}" for number in range(4)]
        assert table.index.equals(frame.index)
    with pytest.raises(ValueError, match="feature names"):
        best[-1].predict(frame[list("cba")])


@both
def test_threads_and_verbose_change_no_result(Estimator, capsys):
    expected = Estimator(4).fit(four_groups())
    assert capsys.readouterr() == ("", "")
    for n_jobs in (1, 2, -1, -99):
        model = Estimator(4, n_jobs=n_jobs, verbose=1, algorithm="elkan", copy_x=False)
        assert_array_equal(model.fit_predict(four_groups()), expected.labels_)
    out, err = capsys.readouterr()
    assert (out, "100%" in err) == ("", True)


@both
def test_one_number_weighs_every_row(Estimator):
    plain = Estimator(4).fit(four_groups()).inertia_
    assert Estimator(4).fit(four_groups(), sample_weight=2).inertia_ == pytest.approx(2 * plain)


@both
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_every_method_refuses_values_that_are_not_finite(Estimator, k, d, container, value, word):
    X = four_groups(d)
    model = Estimator(k).fit(container(X))
    X[7, 1] = value
    for method in (model.predict, model.transform, model.score, model.fit):
        with pytest.raises(ValueError, match=f"{word} in row 7"):
            method(container(X))


@both
def test_bad_input(Estimator):
    for name, value in [("n_jobs", 0), ("algorithm", "full"), ("n_clusters", 2.0), ("init", "x")]:
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            Estimator(**{name: value}).fit(four_groups())
    with pytest.raises(ValueError, match="n_samples=3"):
        Estimator(4).fit(four_groups()[:3])
    with pytest.raises(ValueError, match="masked"):
        Estimator(2).fit(np.ma.masked_greater(four_groups(), 5))
    failed = Estimator()
    with pytest.raises(ValueError, match="NaN"):
        failed.fit(four_groups() * np.nan)
    with pytest.raises(NotFittedError):
        failed.score(four_groups())
