"""`clusters`, `elbow` and `dendrogram`: what is drawn, and where."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.spatial
from makers import four_groups
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import bisectkm
from bisectkm import plot
from bisectkm.sklearn import BisectingKMeans


@pytest.fixture
def ax():
    return Figure(figsize=(8, 6), layout="constrained").add_subplot()


def part(ax, gid):
    (found,) = [each for each in ax.collections if each.get_gid() == gid]
    return found


def places(ax, gid):
    return np.asarray(part(ax, gid).get_offsets())


@pytest.mark.parametrize("cluster", [bisectkm.bisect, bisectkm.kmeans])
def test_rows_and_centres(ax, cluster):
    X = four_groups(2, 200)
    result = cluster(X, 4, weights=np.arange(200))
    assert plot.clusters(X, result, ax=ax) is ax
    assert_array_equal(places(ax, "rows"), X)
    assert_array_equal(places(ax, "centers"), result.centers)
    center_colors = part(ax, "centers").get_facecolor()
    assert_array_equal(part(ax, "rows").get_facecolor(), center_colors[result.labels])
    assert_array_equal(part(ax, "centers").get_edgecolor(), [(0, 0, 0, 1)])
    assert [text.get_text() for text in ax.texts] == list("0123")


def test_every_cluster_has_its_own_colour():
    assert len(np.unique((plot.colors(np.arange(-1, 500)) * 255).round(), axis=0)) == 501


@pytest.mark.parametrize(
    ("labels", "texts", "means"),
    [
        ([7, 7, 2, -1], ["2", "7"], [(4, 5), (1, 2)]),
        ([1.0, 1.0, 0.0, 0.0], ["0", "1"], [(5, 6), (1, 2)]),
        (pd.Series(["b", "b", "$a^$", "$a^$"]), ["$a^$", "b"], [(5, 6), (1, 2)]),
        ([-1] * 4, [], None),
    ],
)
def test_plain_labels(ax, labels, texts, means):
    plot.clusters(np.arange(8).reshape(4, 2).tolist(), labels, ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts] == texts
    if means:
        assert_array_equal(places(ax, "centers"), means)


def test_an_estimator_stands_for_its_result(ax):
    model = BisectingKMeans(3).fit(four_groups(2, 200))
    assert_array_equal(
        places(plot.clusters(four_groups(2, 200), model, ax=ax), "centers"), model.tree_.centers
    )
    assert_array_equal(plot.elbow(model, ax=ax).lines[0].get_ydata(), model.tree_.sse_curve)


def test_column_names_are_plain_text(ax):
    names = [r"$\nonsense{$", "from $5 to $10"]
    frame = pd.DataFrame(four_groups(2, 200), columns=names)
    plot.clusters(frame, bisectkm.bisect(frame, 2), ax=ax)
    file = io.StringIO()
    ax.figure.savefig(file, format="svg")
    assert [ax.get_xlabel(), ax.get_ylabel()] == names
    assert not ax.yaxis.label.get_parse_math()


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("d", [3, 40])
def test_more_columns_are_projected_on_principal_components(ax, container, metric, d):
    X = four_groups(d, n=200) + 20
    tree = bisectkm.bisect(container(X), 4, metric=metric)
    plot.clusters(container(X), tree, ax=ax)
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    _, lengths, axes = np.linalg.svd(rows - rows.mean(axis=0))
    expected = (np.vstack([rows, tree.centers]) - rows.mean(axis=0)) @ axes[:2].T
    drawn = np.vstack([places(ax, "rows"), places(ax, "centers")])
    assert_allclose(drawn * np.sign(drawn[0] * expected[0]), expected, atol=1e-6)
    share = lengths[1] ** 2 / (lengths**2).sum()
    assert f"projection of {d} columns: PC 2 ({share:.0%} of variance)\n" in ax.get_ylabel()


@pytest.mark.parametrize("shape", [(200,), (200, 1)])
def test_one_column_is_a_strip(ax, shape):
    X = four_groups(1, n=200)
    tree = bisectkm.bisect(X, 3)
    plot.clusters(X.reshape(shape), tree, ax=ax, names=["age"])
    assert_array_equal(places(ax, "rows")[:, :1], X)
    assert_array_equal(places(ax, "centers")[:, :1], tree.centers)
    assert (ax.get_xlabel(), len(ax.get_yticks())) == ("age", 0)


def test_places_are_a_map_that_is_not_cut_at_the_date_line(ax):
    X = np.array([(-16, 179), (-16, -179), (-20, 170), (-21, 171)])
    plot.clusters(X, bisectkm.bisect(X, 2, metric="haversine"), ax=ax)
    assert_allclose(places(ax, "rows"), [(179, -16), (181, -16), (170, -20), (171, -21)])
    assert_allclose(sorted(places(ax, "centers")[:, 0]), [170.5, 180], atol=0.01)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("longitude", "latitude")
    assert ax.xaxis.get_major_formatter()(182, 0) == "-178"


def test_of_many_rows_only_hidden_ones_are_left_out(ax):
    X = np.random.default_rng(0).normal(size=(300_000, 2))
    X[1234] = 30, 30
    labels = (X[:, 0] > 0).astype(int)
    plot.clusters(X, labels, ax=ax)
    drawn = places(ax, "rows")
    assert len(drawn) < 100_000
    assert scipy.spatial.KDTree(drawn).query(X[::7])[0].max() < 35 / 300
    assert (drawn == 30).all(axis=1).any()
    assert_array_equal(part(ax, "rows").get_facecolor(), plot.colors(drawn[:, 0] > 0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (1, 5), (6, 2), (6, 5)])
def test_a_single_point(shape):
    X = np.full(shape, 3.0)
    tree = bisectkm.bisect(X, 1)
    first, second, third = Figure().subplots(3)
    plot.clusters(X, tree, ax=first)
    plot.elbow(tree, ax=second)
    plot.dendrogram(tree, ax=third)
    first.figure.draw_without_rendering()
    assert np.isfinite(places(first, "rows")).all()
    assert third.get_yticklabels()[0].get_text().startswith(f"0: {shape[0]} row")


def test_bad_input(ax):
    X = four_groups(2, 200)
    tree = bisectkm.bisect(X, 2)
    for arguments, options, message in [
        ((X[:9], tree), {}, "9 rows"),
        ((four_groups(3, n=200), tree), {}, "3 columns"),
        ((X, tree), {"names": ["a"]}, "names"),
        ((X * np.nan, tree), {}, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.clusters(*arguments, ax=ax, **options)
    for picture in (plot.elbow, plot.dendrogram):
        with pytest.raises(TypeError, match="Tree"):
            picture(bisectkm.kmeans(X, 2), ax=ax)
    assert not ax.has_data()


def test_elbow(ax):
    tree = bisectkm.bisect(four_groups(2, 200), 9)
    assert plot.elbow(tree, ax=ax) is ax
    assert_allclose(ax.lines[0].get_xydata(), [(k, tree.cut(k).sse) for k in range(1, 10)])


def test_dendrogram(ax):
    tree = bisectkm.bisect([[0], [1], [10], [11], [13]], 3)
    assert plot.dendrogram(tree, ax=ax) is ax
    leaves = places(ax, "leaves")
    assert sorted(leaves[:, 1]) == [0, 1, 2]
    ticks = {tick.get_position()[1]: tick.get_text() for tick in ax.get_yticklabels()}
    assert [int(ticks[y].split()[1]) for y in leaves[:, 1]] == tree.sizes.tolist()
    assert [text.get_text() for text in ax.texts] == ["5", "3"]
    root, lower = part(ax, "splits").get_segments()
    assert_allclose([lower[1, 0], root[1, 0]], tree.linkage()[:, 2])
    joined = {tuple(leaves[label]) for label in tree.predict([[10], [13]])}
    assert {tuple(lower[0]), tuple(lower[3])} == joined
    assert {tuple(root[0]), tuple(root[3])} == {
        tuple(leaves[tree.labels[0]]),
        tuple(lower[1:3].mean(axis=0)),
    }


def test_dendrogram_of_500_clusters_is_readable(ax):
    plot.dendrogram(bisectkm.bisect(four_groups(2, n=3000), 500), ax=ax)
    ax.figure.draw_without_rendering()
    ticks = ax.get_yticklabels()
    counts = np.array([re.findall(r"\d+", tick.get_text())[1:] for tick in ticks], int)
    assert counts.sum(axis=0).tolist() == [3000, 500]
    boxes = [tick.get_window_extent() for tick in ticks]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_pyplot_is_used_only_without_an_axes():
    script = """
import sys, bisectkm, matplotlib.figure
tree = bisectkm.bisect([[0], [1]], 2)
bisectkm.plot.elbow(tree, ax=matplotlib.figure.Figure().add_subplot())
assert "matplotlib.pyplot" not in sys.modules
matplotlib.use("agg")
assert bisectkm.plot.elbow(tree) is sys.modules["matplotlib.pyplot"].gca()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
