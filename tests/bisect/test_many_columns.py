"""`bisect` on rows of hundreds of columns, and on nodes that share a team."""

import numpy as np
import pytest
from makers import blobs
from oracles import assert_consistent, same_partition

from bisectkm import bisect


def embeddings(n=1500, d=261):
    """Whole numbers near zero, which every type holds exactly."""
    rng = np.random.default_rng(0)
    topics = rng.normal(0, 6, (40, d))
    return np.rint(topics[rng.integers(40, size=n)] + rng.normal(0, 9, (n, d)))


X = embeddings()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("shift", [0, 100], ids=["near zero", "far from zero"])
def test_every_type_and_order_gives_the_same_bits(metric, shift):
    rows = np.clip(X, -100, 100) + shift
    expected = bisect(rows, 12, metric=metric)
    assert (expected.predict(rows) == expected.labels).all()
    for dtype in ("f8", "f4", "f2", "u1" if shift else "i1", "i4"):
        typed = rows.astype(dtype)
        for form in (typed, np.asfortranarray(typed), typed[:, ::-1].copy()[:, ::-1]):
            tree = bisect(form, 12, metric=metric)
            assert (tree.centers == expected.centers).all()
            assert tree.sse == expected.sse


@pytest.mark.parametrize("scale", [1e-30, 1 / 3, 1e30])
@pytest.mark.parametrize("options", [{}, {"tol": 0}, {"init": "random", "seed": 0}], ids=str)
def test_fused_products_of_floats_change_no_bit(scale, options):
    rows = (X * scale).astype("f4")
    tree, expected = bisect(rows, 6, **options), bisect(rows.astype("f8"), 6, **options)
    assert (tree.centers == expected.centers).all()
    assert tree.sse == expected.sse
    assert_consistent(tree, rows)


def test_rows_very_near_the_plane_are_labelled_as_predict_does():
    rng = np.random.default_rng(0)
    axis = rng.normal(size=260)
    across = rng.normal(size=(300, 260))
    across -= np.outer(across @ axis, axis) / (axis @ axis)
    near = across + np.outer(rng.normal(0, 1e-10, 300), axis)
    rows = np.vstack([axis, -axis, near])
    weights = np.r_[1, 1, np.full(300, 1e-30)]
    tree = bisect(rows, 2, weights=weights, init=lambda rows, k, rng: rows[:2])
    assert (tree.labels == (rows @ axis < 0)).all()


def test_tol_0_still_runs_until_the_labels_repeat():
    tree = bisect(X, 2, tol=0)
    assert (tree.labels == np.linalg.norm(X[:, None] - tree.centers, axis=2).argmin(axis=1)).all()


def test_a_few_rows_among_copies_are_found():
    rows = np.ones((400, 260))
    rows[[13, 14]] += 5
    assert sorted(bisect(rows, 2).sizes) == [2, 398]


def test_tight_clusters_near_zero_keep_their_sse():
    rng = np.random.default_rng(0)
    topic = np.arange(800) % 8
    rows = rng.normal(size=(8, 270))[topic] + rng.normal(0, 1e-7, (800, 270))
    tree = bisect(rows, 8)
    assert same_partition(tree.labels, topic)
    assert tree.sse == pytest.approx(((rows - tree.centers[tree.labels]) ** 2).sum(), rel=1e-9)


@pytest.mark.parametrize("shape", [(150_000, 3), (6000, 300)], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_init": 2},
        {"init": "extremes", "max_iter": 6},
        {"balanced": True},
        {"max_radius": 1e9},
    ],
    ids=str,
)
def test_nodes_that_share_a_team_are_split_as_they_are_alone(shape, options):
    rows = blobs(*shape)
    alone, together = (bisect(rows, 9, threads=threads, **options) for threads in (1, 7))
    assert (together.labels == alone.labels).all()
    assert (together.centers == alone.centers).all()
