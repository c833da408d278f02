"""`plot.steps`: frames, sheets and animations."""

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import bisectkm
from bisectkm import plot
from bisectkm.cli.demo import tutorial

matplotlib.use("agg")
X = tutorial(1).points


def recorded(cluster, rows=X, k=4, **options):
    steps = []
    cluster(rows, k, on_step=steps.append, **{"init": "random", "seed": 0, **options})
    return steps


def frame(steps, index, rows=X, **options):
    """The collections of one frame by name, and its Axes."""
    ax = plot.steps(rows, steps, frame=index, ax=Figure().add_subplot(), **options)
    return {each.get_gid(): each for each in ax.collections}, ax


def sides(line, points):
    (x, y), offsets = line[1] - line[0], points - line[0]
    return x * offsets[:, 1] > y * offsets[:, 0]


def test_kmeans_frames():
    steps = recorded(bisectkm.kmeans)
    start, ax = frame(steps, 0, limits=((0, 3), (0, 3)))
    assert ax.get_xlim() == ax.get_ylim() == (0, 3)
    assert_array_equal(start["rows"].get_facecolor(), plot.colors([-1] * 200))
    for index in (1, 2, -1):
        parts, ax = frame(steps, index)
        assert_array_equal(parts["rows"].get_offsets(), X)
        assert_array_equal(parts["centers"].get_offsets(), steps[index].centers)
        assert_array_equal(parts["centers"].get_facecolor(), start["centers"].get_facecolor())
        assert_array_equal(parts["rows"].get_facecolor(), plot.colors(steps[index].labels))
        assert [int(text.get_text()) for text in ax.texts] == steps[index].sizes.tolist()
    moves = frame(steps, 2)[0]["moves"].get_segments()
    assert_array_equal(moves, np.stack([steps[1].centers, steps[2].centers], axis=1))


@pytest.mark.parametrize(
    "options", [{}, {"max_iter": 1}, {"balanced": True, "refine": False}, {"n_init": 2}]
)
def test_the_line_divides_the_rows_as_their_colours_do(options):
    steps = recorded(bisectkm.bisect, k=3, **options)
    for index, step in enumerate(steps):
        parts, ax = frame(steps, index)
        rgba = parts["rows"].get_facecolor()
        assert_array_equal(rgba[:, :3], plot.colors(step.labels)[:, :3])
        if step.kind == "start":
            assert "dividing line" not in parts
            continue
        inside = np.isin(step.labels, step.pair)
        assert_array_equal(rgba[:, 3] == 1, inside | (step.kind == "split"))
        (line,) = parts["dividing line"].get_segments()
        assert len(set(sides(line, X[inside]) ^ (step.labels[inside] == step.pair[0]))) == 1
        sizes = step.sizes[list(step.pair)]
        assert set(map(str, sizes)) <= {text.get_text() for text in ax.texts}
    assert ax.get_title().endswith(f"Split: {sizes.sum()} = {sizes[0]} + {sizes[1]}")


def test_a_later_line_ends_on_the_earlier_one():
    rows = np.array([(0, 0), (0, 1), (10, -3), (10, 4)])
    parts, _ = frame(recorded(bisectkm.bisect, rows, 3, init="extremes"), -1, rows)
    (first,), (second,) = (parts[gid].get_segments() for gid in ("earlier splits", "dividing line"))
    assert_allclose(first[:, 0], 5)
    assert_allclose(second[:, 1], 0.5)
    assert second[:, 0].min() == pytest.approx(5)


def test_on_a_map_the_line_is_a_great_circle():
    rows = np.array([(10, 20), (-10, 20), (10, 80), (-10, 80)])
    steps = recorded(bisectkm.bisect, rows, 2, init="principal", metric="haversine")
    parts, _ = frame(steps, -1, rows, metric="haversine")
    longitude, latitude = parts["dividing line"].get_paths()[0].vertices.T
    assert set(longitude[np.abs(latitude) < 89].round(6)) == {50, -130}


def test_one_column_is_cut_upright_and_a_projection_has_no_line():
    rows = np.array([[0], [2], [10], [12]])
    parts, _ = frame(recorded(bisectkm.bisect, rows, 2, init="extremes"), -1, rows)
    assert_allclose(parts["dividing line"].get_segments()[0][:, 0], 6)
    wide = np.hstack([X, X**2])
    parts, ax = frame(recorded(bisectkm.bisect, wide), -1, wide)
    assert "dividing line" not in parts
    assert "projection" in ax.get_xlabel()


def test_a_sheet_has_a_panel_for_each_step():
    steps = recorded(bisectkm.kmeans)[:5]
    figure = plot.steps(X, iter(steps))
    pyplot.close(figure)
    assert len(figure.axes) == 5
    assert len({(ax.get_xlim(), ax.get_ylim()) for ax in figure.axes}) == 1
    for ax, step in zip(figure.axes, steps, strict=True):
        assert_array_equal(ax.collections[1].get_offsets(), step.centers)


def test_a_small_sheet_keeps_the_splits_and_the_steps_numbers():
    steps = recorded(bisectkm.bisect)
    axes = Figure().subplots(2, 3)
    assert plot.steps(X, steps, ax=axes) is axes[0, 0].figure
    shown = [int(ax.get_title().split(".")[0]) - 1 for ax in axes.flat]
    assert shown == sorted(set(shown))
    assert {0, *(index for index, step in enumerate(steps) if step.kind == "split")} <= set(shown)


def test_a_single_step():
    step = recorded(bisectkm.kmeans)[1]
    ax = plot.steps(X, step)
    pyplot.close(ax.figure)
    assert_array_equal(ax.collections[1].get_offsets(), step.centers)


def test_files_show_each_step_and_nothing_of_the_one_before(tmp_path):
    steps = recorded(bisectkm.kmeans)[:3]
    options = {"limits": ((0, 3), (0, 3)), "seconds": 0.2}
    pngs = plot.steps(X, steps, tmp_path / "frames", **options)
    assert [path.name for path in pngs] == ["step-01.png", "step-02.png", "step-03.png"]
    (gif,) = plot.steps(X, steps, str(tmp_path / "run.gif"), **options)
    assert not pyplot.get_fignums()
    with Image.open(gif) as animation:
        assert (animation.n_frames, animation.info["duration"]) == (3, 200)
        for index, path in enumerate(pngs):
            animation.seek(index)
            with Image.open(path) as image:
                pixels = np.asarray(image, int)
            assert np.abs(np.asarray(animation.convert("RGB")) - pixels).mean() < 1.5
            grey = (pixels == 153).all(axis=2).sum()  # The rows that have no cluster yet.
            assert grey > 2000 if index == 0 else grey < 200


def test_bad_input(tmp_path):
    steps = recorded(bisectkm.kmeans)
    for arguments, options, message in [
        ((X, []), {}, "on_step"),
        ((X, bisectkm.bisect(X, 2)), {}, "on_step"),
        ((X[:9], steps), {}, "9 rows"),
        ((X, steps), {"frame": len(steps)}, "frame"),
        ((X, steps), {"limits": (0, 3)}, "limits"),
        ((X, steps, tmp_path / "a.png"), {"frame": 0}, "path"),
        ((X, steps[:1], tmp_path / "a.doc"), {}, "doc"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot.steps(*arguments, **options)
    assert not list(tmp_path.iterdir())
    assert not pyplot.get_fignums()
