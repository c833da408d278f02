"""`describe`, `exemplars`, the tables for notebooks, and the warning about far rows."""

import importlib
import warnings

import numpy as np
import pandas as pd
import pyarrow
import pytest
import scipy.sparse

import bisectkm

RNG = np.random.default_rng(0)
TRUTH = np.repeat([0, 1, 2], [150, 90, 60])
SHOP = pd.DataFrame(
    {
        "visits": np.array([10, 40, 10])[TRUTH] + RNG.normal(size=300),
        "size": np.array([5, 5, 50])[TRUTH] + RNG.normal(size=300),
        "plan": np.where((TRUTH == 1) & (np.arange(300) % 10 > 0), "<b>gold", "basic"),
        "noise": RNG.normal(size=300),
        "name": [f"customer {number}" for number in range(300)],
        "since": pd.date_range("2020-01-01", periods=300),
    },
    index=np.arange(300)[::-1],
)
MODEL = bisectkm.kmeans(SHOP[["visits", "size"]], 3, init=[[10, 5], [40, 5], [10, 50]])


def test_traits_name_the_columns_and_their_directions():
    found = MODEL.describe(SHOP)
    assert found.shares.tolist() == [0.5, 0.3, 0.2]
    assert [(t.column, t.direction, t.level) for t in found.traits[1]] == [
        ("visits", "high", None),
        ("size", "low", None),
        ("plan", "high", "<b>gold"),
    ]
    visits, _, plan = found.traits[1]
    assert visits.value == pytest.approx(SHOP["visits"][TRUTH == 1].mean())
    assert visits.overall == pytest.approx(SHOP["visits"].mean())
    assert (plan.value, plan.used, plan.text) == (0.9, False, "plan: <b>gold (90%)")
    assert (list(found.measures), list(found.mixes)) == (["visits", "size", "noise"], ["plan"])


def test_a_description_is_a_data_frame():
    weights = pd.Series(RNG.uniform(size=300), SHOP.index)
    found = MODEL.describe(SHOP, weights=weights.sort_index())
    frame, totals = found.to_frame(), weights.groupby(TRUTH).sum()
    assert frame["size"].tolist() == [150, 90, 60]
    assert frame["share"].tolist() == pytest.approx(totals / totals.sum())
    for name, values in [("size (mean)", SHOP["size"]), ("plan=basic", SHOP["plan"] == "basic")]:
        assert frame[name].tolist() == pytest.approx(
            (values * weights).groupby(TRUTH).sum() / totals
        )
    assert pd.DataFrame(found).set_index("cluster").equals(frame)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_frames_are_described_alike(library):
    table = pyarrow.Table.from_pandas(SHOP, preserve_index=False)
    table = importlib.import_module(library).from_arrow(table) if library == "polars" else table
    assert list(MODEL.describe(table)) == list(MODEL.describe(SHOP))


def test_text_fits_a_terminal_and_html_is_escaped():
    names = {name: f"<i>{name} " + "長" * 60 for name in ("visits", "size")}
    frame = SHOP.rename(columns=names)
    model = bisectkm.bisect(frame[list(names.values())], 3)
    lines = repr(model.describe(frame)).splitlines()
    assert len(lines) == 4
    assert max(len(line) + line.count("長") for line in lines) <= 100
    for page in model._repr_html_(), model.describe(frame)._repr_html_():
        assert page.count("<tr>") == 4
        assert "&lt;i&gt;visits" in page
        assert "<i>" not in page and "<b>" not in page


def test_clusters_without_rows_and_no_rows_at_all():
    found = MODEL.describe(SHOP[:200])
    assert (found.sizes.tolist(), found.traits[2]) == ([150, 50, 0], [])
    assert "no rows" in repr(found) and "no rows" in found._repr_html_()
    assert MODEL.describe(SHOP[:0]).shares.tolist() == [0, 0, 0]


def test_places_have_their_centres_across_the_date_line():
    places = [[-17, 179], [-17, -179], [48, 2], [49, 2]]
    model = bisectkm.bisect(places, 2, metric="haversine")
    assert abs(model.describe(places).measures[1].means[model.labels[0]]) == pytest.approx(180)


def test_sparse_rows_are_described_by_their_strongest_columns():
    columns = np.repeat([7, 99_000], 20)
    X = scipy.sparse.csr_array((np.ones(40), (np.arange(40), columns)))
    model = bisectkm.bisect(X, 2, metric="cosine")
    high = [t.column for t in model.describe(X).traits[model.labels[0]] if t.direction == "high"]
    assert high == [7]


@pytest.mark.parametrize("fit", [bisectkm.bisect, bisectkm.kmeans])
@pytest.mark.parametrize("n", [1, 4, 1000])
def test_exemplars_are_the_nearest_members(fit, n):
    X = np.random.default_rng(n).integers(9, size=(200, 2))
    model = fit(X, 7)
    distances = model.distances(X)
    for cluster, rows in enumerate(model.exemplars(X, n)):
        members = np.flatnonzero(model.labels == cluster)
        assert rows.tolist() == sorted(members, key=distances.__getitem__)[:n]


def test_predict_warns_when_a_unit_has_changed():
    with pytest.warns(bisectkm.ClusteringWarning, match="most of all in 'size': has a unit"):
        MODEL.predict(SHOP.assign(size=SHOP["size"] * 2.54))
    with warnings.catch_warnings(action="error"):
        for rows in SHOP, SHOP[:1], SHOP[-12:], SHOP.assign(size=SHOP["size"] + 1):
            assert (MODEL.predict(rows) == TRUTH[299 - rows.index]).all()


@pytest.mark.parametrize("fit", [bisectkm.bisect, bisectkm.kmeans])
def test_renumbered_clusters_stay_whole(fit, tmp_path):
    X, numbers = SHOP[["noise"]].to_numpy(), np.random.default_rng(1).permutation(9)
    model = fit(X, 9)
    model._renumbered(numbers.astype(np.int32)).save(tmp_path / "m")
    other = bisectkm.load(tmp_path / "m")
    assert other.labels.tolist() == other.predict(X).tolist() == numbers[model.labels].tolist()
    assert (other.centers[numbers] == model.centers).all()
    if fit is bisectkm.kmeans:
        return
    finer = other.split(X, 4, 3)
    assert (finer.predict(X) == finer.labels).all()
    assert (finer.labels == other.labels)[other.labels != 4].all()
    for k in range(1, 10):
        cut = other.cut(k)
        assert (cut.predict(X) == cut.labels).all()
        assert (cut.centers[cut.labels] == model.cut(k).centers[model.cut(k).labels]).all()


def test_an_outlier_in_the_first_row_spoils_no_other_mean():
    X = np.array([[1e30], [1], [2], [10], [12]])
    found = bisectkm.kmeans(X, init=X[[0, 1, 3]]).describe(X)
    assert found.measures[0].means.tolist() == [1e30, 1.5, 11]


@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_rows_have_the_profiles_of_dense_ones(weighted):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.3, (200, 30)) * 0.1
    X[:, 3] = 1e9 + 0.1
    weights = rng.integers(3, size=200) if weighted else None
    model = bisectkm.kmeans(X, 6)
    dense = model.describe(X, weights=weights).measures
    found = model.describe(scipy.sparse.csc_array(X), weights=weights).measures
    assert len(found) >= 5
    for name, measure in found.items():
        for field in "means", "overall", "spread", "scores":
            assert getattr(measure, field) == pytest.approx(getattr(dense[name], field))
    for rows in X[:0], 0 * X:
        assert not model.describe(scipy.sparse.csr_array(rows)).measures


def test_unused_columns_with_gaps_late_names_and_lists():
    rows = pd.DataFrame({"x": np.arange(2000) // 1000})
    table = rows.assign(
        kind=pd.Categorical([None, "a", "a", "b"] * 500),
        count=pd.array([None, 1, 2, 6] * 500),
        late=["same"] * 1000 + [f"name {n}" for n in range(1000)],
        lists=["a"] * 1999 + [[1]],
    )
    found = bisectkm.kmeans(rows, 2).describe(table)
    assert list(found.mixes) == ["kind"]
    assert found.mixes["kind"].overall == pytest.approx([2 / 3, 1 / 3])
    assert found.measures["count"].means.tolist() == [3, 3]
