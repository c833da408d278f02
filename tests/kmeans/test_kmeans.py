"""The promises of kmeans: its starts, options and result, on dense and sparse rows."""

import pickle
import signal
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from makers import cloud, column

import bisectkm
from bisectkm import kmeans
from bisectkm._base.checks import ClusteringWarning

INITS = ["bisect", "k-means++", "random"]
FORMS = {
    "narrow": lambda X: X,
    "wide": lambda X: np.pad(X, ((0, 0), (0, 8))),
    "sparse": scipy.sparse.csr_array,
}
every_init = pytest.mark.parametrize("init", INITS)
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_init
@every_form
@pytest.mark.parametrize("max_iter", [1, 300])
def test_labels_are_nearest_and_sse_is_true(init, form, max_iter):
    X, weights = cloud(), np.arange(600) % 4
    fit = kmeans(form(X), 9, init=init, weights=weights, max_iter=max_iter, seed=0)
    squares = ((X[:, None] - fit.centers[:, :3]) ** 2).sum(axis=2)
    np.testing.assert_array_equal(fit.labels, squares.argmin(axis=1))
    np.testing.assert_array_equal(fit.predict(form(X)), fit.labels)
    np.testing.assert_array_equal(fit.sizes, np.bincount(fit.labels))
    np.testing.assert_array_equal(fit.weights, np.bincount(fit.labels, weights))
    assert fit.sse == pytest.approx(squares.min(axis=1) @ weights, 1e-12)
    assert 1 <= fit.n_iter <= max_iter


@pytest.mark.parametrize("init", INITS[1:])
def test_seeds_and_restarts(init):
    X = cloud()
    one = kmeans(X, 20, init=init, seed=3)
    assert kmeans(X, 20, init=init, seed=np.random.default_rng(3)).sse == one.sse
    assert kmeans(X, 20, init=init, seed=4).sse != one.sse
    steps = []
    best = kmeans(X, 20, init=init, seed=3, n_init=8, on_step=steps.append)
    starts = [step.centers for step in steps if step.kind == "start"]
    assert len(starts) == 8
    assert best.sse == min(kmeans(X, 20, init=start).sse for start in starts) <= one.sse


@pytest.mark.parametrize("init", INITS[1:])
@every_form
def test_drawn_centres_are_different_rows_with_weight(init, form):
    X = column(*[0] * 500, 1, 2, 3, 4, 99)
    steps = []
    kmeans(form(X), 5, init=init, weights=X[:, 0] < 99, seed=0, on_step=steps.append)
    assert sorted(steps[0].centers[:, 0]) == [0, 1, 2, 3, 4]


def test_a_callable_or_a_tree_gives_the_start():
    X = cloud()
    tree = bisectkm.bisect(X, 6)

    def init(data, k, rng):
        assert data is X and k == 6 and isinstance(rng, np.random.Generator)
        return tree.centers

    assert kmeans(X, 6, init=init).sse == kmeans(X, 6, init=tree.centers).sse < tree.sse


@every_form
def test_steps_come_in_order_and_change_nothing(form):
    X, steps = form(cloud()), []
    fit = kmeans(X, 4, init="random", seed=0, tol=0, on_step=steps.append)
    kinds = ["start", "assign"] + ["update", "assign"] * (fit.n_iter - 1)
    assert [step.kind for step in steps] == kinds
    assert steps[0].labels is None
    np.testing.assert_array_equal(steps[1].centers, steps[0].centers)
    np.testing.assert_allclose(steps[2].centers[0, :3], cloud()[steps[1].labels == 0].mean(axis=0))
    np.testing.assert_array_equal(steps[-1].labels, fit.labels)
    np.testing.assert_array_equal(kmeans(X, 4, init="random", seed=0, tol=0).centers, fit.centers)


@every_init
@every_form
def test_units_do_not_matter(init, form):
    X = cloud()
    labels = [kmeans(form(X * unit), 8, init=init, seed=0).labels for unit in (1, 2**-10, 2.0**200)]
    np.testing.assert_array_equal(labels[1:], [labels[0]] * 2)


@every_init
@every_form
def test_small_cases_are_exact(init, form):
    def fit(X, k, **options):
        return kmeans(form(X), k, init=init, seed=0, **options)

    assert fit(column(0, 2, 1000, 1002) + 1.7e9, 2).sse == 4
    root = fit(column(0, 10), 1, weights=[9, 1])
    assert (root.centers[0, 0], root.sse) == (1, 90)
    copies = column(*[0.1] * 20, 1, 2, 3, 4)
    for weights in (None, np.linspace(0.1, 3, 24)):
        five = fit(copies, 5, weights=weights)
        assert (sorted(five.sizes), five.sse) == ([1, 1, 1, 1, 20], 0)
    ignored = fit(column(0, 1, 10, 11, 1e6), 2, weights=[1, 1, 1, 1, 0])
    assert (ignored.sse, ignored.labels[4]) == (1, ignored.labels[3])


@pytest.mark.parametrize("init", [*INITS, "array"])
@every_form
@pytest.mark.parametrize(("k", "max_iter"), [(3, 300), (3, 1), (9, 300)])
def test_too_few_distinct_rows(init, form, k, max_iter):
    start = form(cloud(k, 1)) if init == "array" else init
    with pytest.warns(ClusteringWarning, match="only 2 distinct") as caught:
        fit = kmeans(form(column(0, 5, 5, 5)), k, init=start, seed=0, max_iter=max_iter)
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert (sorted(fit.sizes), fit.sse, len(fit.centers)) == ([1, 3], 0, 2)


@every_form
@pytest.mark.parametrize("max_iter", [1, 300])
def test_empty_clusters_are_refilled(form, max_iter):
    X = cloud() + 50
    start = np.vstack([X[:2], np.full((6, 3), 1e6)])
    fit = kmeans(form(X), 8, init=form(start), max_iter=max_iter)
    assert fit.n_clusters == 8 and fit.sizes.min() > 0
    assert np.abs(fit.centers[:, :3] - 50).max() < 5
    np.testing.assert_array_equal(fit.predict(form(X)), fit.labels)


@every_form
def test_heavy_rows_that_leave_a_cluster_leave_no_trace(form):
    X = column(-1.3, -1.1, 1.1, 1.3, 0.1, 0.2, -1.6, 1.6)
    weights = [0.7, 0.9, 1.1, 1.3, 1e-40, 3e-40, 1, 1]
    fit = kmeans(form(X), 3, init=form(column(0, -3, 3)), weights=weights)
    assert list(fit.labels) == [1, 1, 2, 2, 0, 0, 1, 2]
    assert fit.centers[0, 0] == pytest.approx(0.175)


@every_init
def test_rows_of_almost_no_weight_still_count_as_distinct(init):
    weights = 10.0 ** (-9 * np.arange(14))
    assert kmeans(cloud(14, 2), 14, init=init, weights=weights, seed=0).n_clusters == 14


@every_init
@every_form
def test_cosine(init, form):
    X = cloud()
    X[7] = 0
    with pytest.warns(ClusteringWarning, match="all-zero"):
        fit = kmeans(form(X * np.arange(1, 601)[:, None]), 6, metric="cosine", init=init, tol=0)
    assert fit.labels[7] == 0 and fit.sizes.sum() == 600
    X, labels, centers = np.delete(X, 7, axis=0), np.delete(fit.labels, 7), fit.centers[:, :3]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    np.testing.assert_array_equal(labels, (X @ centers.T).argmax(axis=1))
    sums = (labels == np.arange(6)[:, None]) @ X
    np.testing.assert_allclose(centers, sums / np.linalg.norm(sums, axis=1, keepdims=True))
    assert fit.sse == pytest.approx(((X - centers[labels]) ** 2).sum())


@pytest.mark.parametrize("init", [*INITS, [[-10, 170], [40, 0]]])
def test_haversine_across_the_date_line(init):
    X = [[-17, 179.5], [-17, -179.5], [51, 1], [51, -1]]
    fit = kmeans(X, 2, metric="haversine", init=init, seed=0, n_init=4)
    assert fit.labels[0] == fit.labels[1] != fit.labels[2] == fit.labels[3]
    np.testing.assert_allclose(np.abs(fit.centers[fit.labels[0]]), [17, 180], atol=0.01)
    assert fit.sse == pytest.approx(2 * 53.17**2 + 2 * 69.98**2, 1e-3)


@pytest.mark.parametrize("init", INITS[1:])
def test_sparse_is_as_its_dense_equivalent(init):
    X = scipy.sparse.random_array((400, 60), density=0.2, rng=0, format="csr")
    fit, expected = (kmeans(form, 7, init=init, seed=0) for form in (X, X.toarray()))
    np.testing.assert_array_equal(fit.labels, expected.labels)
    np.testing.assert_allclose(fit.centers, expected.centers, atol=1e-14)
    np.testing.assert_array_equal(fit.predict(X.toarray()), expected.predict(X))


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@every_init
def test_a_million_columns_stay_sparse(init):
    X = scipy.sparse.random_array((1000, 10**6), density=2e-5, rng=0, format="csr")
    assert peak_bytes(lambda: kmeans(X, 100, init=init, seed=0, threads=2).predict(X)) < 200e6


@pytest.mark.parametrize("dtype", ["f2", "u1", "f4"])
def test_a_read_only_map_is_read_in_place(dtype, tmp_path):
    X = np.random.default_rng(0).integers(0, 99, (100_000, 64)).astype(dtype)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert peak_bytes(lambda: kmeans(mapped, 128, init=X[:128], max_iter=2)) < 48 * len(X) + 1e6


@every_form
def test_result_is_immutable_and_survives_pickle_and_save(form, tmp_path):
    X = form(cloud())
    fit = kmeans(X, 5)
    fit.save(tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(fit)), bisectkm.load(tmp_path / "model"):
        assert (repr(copy), copy.n_iter, copy.sse) == (repr(fit), fit.n_iter, fit.sse)
        np.testing.assert_array_equal(copy.predict(X), fit.labels)
    with pytest.raises(AttributeError):
        fit.n_iter = 0
    with pytest.raises(ValueError, match="read-only"):
        fit.centers[0] = 0


@pytest.mark.parametrize("init", [*INITS, "array"])
@every_form
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN in row 41"), (-np.inf, "infinity in row 41"), (1e200, "large")],
)
def test_values_that_cannot_be_measured_are_refused(init, form, value, message):
    X = cloud()
    fit = kmeans(form(X), 3)
    X[41, 1] = value
    with pytest.raises(ValueError, match=message):
        kmeans(form(X), 3, init=fit.centers if init == "array" else init, seed=0)
    with pytest.raises(ValueError, match=message):
        fit.predict(form(X))


@every_init
def test_underflow_is_refused(init):
    with pytest.raises(ValueError, match="too small"):
        kmeans(cloud() * 1e-170, 3, init=init)


@pytest.mark.parametrize(
    "options",
    [
        {"n_clusters": 0},
        {"n_clusters": 2.0},
        {"init": "kmeans++"},
        {"init": None},
        {"init": np.zeros((2, 3))},
        {"init": np.full((3, 3), np.nan)},
        {"init": np.full((3, 3), 1e200)},
        {"init": lambda X, k, rng: X[:2]},
        {"init": np.zeros((3, 3)), "metric": "cosine"},
        {"n_init": 0},
        {"max_iter": -1},
        {"tol": -1},
        {"seed": "a"},
        {"threads": 0},
        {"weights": np.zeros(600)},
        {"on_step": 3},
        {"progress": "yes"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        kmeans(cloud(), **{"n_clusters": 3, **options})


def test_progress_goes_to_standard_error(capsys):
    kmeans(cloud(), 3, progress=True)
    out, err = capsys.readouterr()
    assert out == "" and "100%" in err


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_ctrl_c_ends_a_long_run():
    X = cloud(20_000, 30)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            kmeans(X, 500, init="random", n_init=10**6)
    finally:
        signal.signal(signal.SIGALRM, before)
