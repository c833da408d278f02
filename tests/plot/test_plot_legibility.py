"""Units, outliers, colours, labels and loads: what makes a picture of clusters readable."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.spatial
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms

import bisectkm
from bisectkm import plot
from bisectkm._rows.preparation import Preparation


@pytest.fixture
def ax():
    return Figure(figsize=(8, 6), layout="constrained").add_subplot()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def part(ax, gid):
    (found,) = [each for each in ax.collections if each.get_gid() == gid]
    return found


def lab(rgba):
    """CIELAB by Little CMS, in which a difference below 10 is easily missed."""
    image = Image.fromarray((rgba[None, :, :3] * 255).round().astype(np.uint8))
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    image = ImageCms.applyTransform(image, ImageCms.buildTransform(*profiles, "RGB", "LAB"))
    return np.array([image.getpixel((x, 0)) for x in range(len(rgba))]) * (100 / 255, 1, 1)


def test_the_first_colours_all_differ():
    assert scipy.spatial.distance.pdist(lab(plot.colors(np.arange(-1, 32)))).min() > 20


@pytest.mark.parametrize(("k", "units"), [(33, 1), (300, 1), (300, 1000)])
def test_neighbours_differ_in_colour(ax, rng, k, units):
    X = rng.uniform(size=(3000, 2))
    fit = bisectkm.kmeans(X, k)
    plot.clusters(X * (1, units), fit.labels, ax=ax)
    rgba = part(ax, "centers").get_facecolor()
    assert_array_equal(part(ax, "rows").get_facecolor(), rgba[fit.labels])
    nearest = scipy.spatial.KDTree(fit.centers).query(X, 2)[1]
    first, second = lab(rgba)[nearest.T]
    assert np.linalg.norm(first - second, axis=1).min() > 20


def test_many_clusters_on_a_line_differ_in_colour(ax):
    plot.clusters(np.arange(80.0), np.arange(80) * 32, ax=ax)
    steps = np.diff(lab(part(ax, "centers").get_facecolor()), axis=0)
    assert np.linalg.norm(steps, axis=1).min() > 20


@pytest.mark.parametrize("spread", [0, 0.02, 0.3])
def test_labels_do_not_collide(ax, rng, spread):
    X = np.vstack([rng.normal(0, spread, (28, 2)), [(-5, -5), (5, 5)]])
    plot.clusters(X, np.arange(30), ax=ax)
    for inches in [(8, 6), (5, 4)]:
        ax.figure.set_size_inches(inches)
        ax.figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in ax.texts]
        assert [box.count_overlaps(boxes) for box in boxes] == [1] * 30


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_an_outlier_does_not_squash_a_projection(ax, rng, container):
    X = rng.normal(size=(300, 4)) * (5, 3, 0.1, 0.1)
    X[7] = 1e4, 0, 1e6, 0
    plot.clusters(container(X), bisectkm.kmeans(X, 4), ax=ax, names=list("abcd"))
    ax.figure.draw_without_rendering()
    drawn = ax.transLimits.transform(part(ax, "rows").get_offsets())
    assert ((drawn > 0) & (drawn < 1)).all()
    assert np.ptp(np.delete(drawn, 7, axis=0), axis=0).min() > 0.4
    assert_array_equal(part(ax, "far rows").get_offsets(), part(ax, "rows").get_offsets()[7:8])
    assert "1 row far beyond" in ax.texts[0].get_text()
    assert (ax.get_xlabel().split()[-3:-1], ax.get_ylabel().split()[-2]) == (["more", "a"], "b")


def test_a_projection_names_its_main_columns(ax, rng):
    size, age, noise = rng.normal(size=(3, 200))
    frame = pd.DataFrame({"noise": noise / 9, "mass": 5 * size, "speed": -4 * size, "age": age})
    plot.clusters(frame, bisectkm.kmeans(frame, 2), ax=ax)
    assert "more mass, less speed" in ax.get_xlabel()
    assert "more age" in ax.get_ylabel()
    assert "noise" not in ax.get_xlabel() + ax.get_ylabel()


def test_columns_are_matched_by_name(ax, rng):
    frame = pd.DataFrame(rng.normal(size=(20, 2)), columns=["a", "b"])
    plot.clusters(frame[["b", "a"]].assign(c="text"), bisectkm.kmeans(frame, 2), ax=ax)
    assert_array_equal(part(ax, "rows").get_offsets(), frame)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")


def test_dots_have_the_area_of_their_load(ax, rng):
    X, loads = rng.uniform(40, 50, (50, 2)), pd.Series(rng.uniform(10, 100, 50), name="$tons^$")
    plot.clusters(X, bisectkm.kmeans(X, 3, metric="haversine"), ax=ax, weights=loads)
    ax.figure.draw_without_rendering()
    areas = part(ax, "rows").get_sizes()
    assert_allclose(areas / areas[0], loads / loads[0])
    key = ax.get_legend()
    assert (key.get_title().get_text(), key.texts[0].get_text()) == ("$tons^$", "100")
    assert key.legend_handles[0].get_markersize() ** 2 == pytest.approx(100 * areas[0] / loads[0])


@pytest.mark.parametrize(("least", "scale"), [(1, "log"), (0, "symlog")])
def test_a_prepared_model_is_drawn_in_the_units_of_the_table(ax, rng, least, scale):
    X = np.column_stack([rng.uniform(20, 70, 50), np.append(rng.lognormal(9, 1, 49), least)])
    preparation = Preparation().fitted(X, scale=True, logs=[1], levels={})
    model = bisectkm.kmeans(preparation.encode(X), 3)._with(_preparation=preparation)
    plot.clusters(X, model, ax=ax)
    assert_allclose(part(ax, "rows").get_offsets(), X, atol=1e-9)
    assert_allclose(part(ax, "centers").get_offsets(), model.centers)
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", scale)
    assert ax.yaxis.get_major_formatter()(1e4) == "10,000"


def test_a_map_of_the_world_ends_near_the_poles(ax, rng):
    X = rng.uniform((-60, -180), (70, 180), (50, 2))
    plot.clusters(X, bisectkm.kmeans(X, 3, metric="haversine"), ax=ax)
    ax.figure.draw_without_rendering()
    assert np.abs(ax.get_ylim()).max() < 90


@pytest.mark.parametrize("dpi", [100, 200])
def test_stamped_dots_look_like_those_drawn_one_by_one(dpi):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    images = []
    for stamped in True, False:
        ax = Figure(dpi=dpi).add_subplot()
        plot.clusters(X, X[:, 0] > 0, ax=ax).set_xlim(-1, 1)
        rows = part(ax, "rows")
        if not stamped:
            rows.set_sizes(np.repeat(rows.get_sizes(), len(X)))
        canvas = FigureCanvasAgg(ax.figure)
        canvas.draw()
        pixels = np.asarray(canvas.buffer_rgba(), float)
        images.append(pixels.reshape(12, dpi * 2 // 5, 16, -1, 4).mean(axis=(1, 3)))
    assert 0 < np.abs(images[0] - images[1]).max() < 8
