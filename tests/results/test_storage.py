"""Saving and loading trees, and files that are not what they should be."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from makers import blobs

import bisectkm

X = np.abs(blobs(300, 2))
SAVED = Path(__file__).parents[1] / "data"


def arrays_of(result, tmp_path):
    result.save(tmp_path / "model")
    with np.load(tmp_path / "model") as archive:
        return dict(archive)


def with_header(arrays, **changes):
    header = json.loads(arrays["header"].tobytes()) | changes
    return arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_clusters": 1},
        {"metric": "cosine"},
        {"balanced": True, "refine": False, "weights": X[:, 0]},
    ],
)
def test_a_saved_tree_opens_whole(tmp_path, options, sparse):
    rows = scipy.sparse.csr_array(X) if sparse else X
    tree = bisectkm.bisect(rows, **{"n_clusters": 9, **options})
    tree.save(tmp_path / "tree")
    assert [path.name for path in tmp_path.iterdir()] == ["tree"]
    loaded = bisectkm.load(tmp_path / "tree")
    for name in ("labels", "centers", "sizes", "weights", "sse_curve", "metric"):
        assert np.array_equal(getattr(loaded, name), getattr(tree, name))
    assert (loaded.nodes.center == tree.nodes.center).all()
    assert (loaded.predict(rows) == tree.labels).all()


def test_version_1_trees_still_open():
    tree = bisectkm.load(SAVED / "tree-v1.npz")
    assert tree.labels.tolist() == [0, 0, 1, 1, 2]
    assert tree.centers.tolist() == [[0.5, 0], [10.5, 0], [20, 0]]
    assert tree.sse_curve.tolist() == pytest.approx([269.2, 61.1666667, 1])
    assert tree.predict([[2, 9], [12, 0], [30, 0]]).tolist() == [0, 1, 2]
    assert tree.cut(2).sizes.tolist() == [2, 3]
    documents = bisectkm.load(SAVED / "sparse-tree-v1.npz")
    assert (documents.metric, documents.labels.tolist()) == ("cosine", [0, 0, 1])
    assert documents.centers.tolist() == [[1, 0, 0, 0], [0, 0, 0, 1]]
    assert documents.predict([[0, 0, 1, 1], [5, 1, 0, 0]]).tolist() == [1, 0]


def test_version_1_kmeans_still_opens():
    fit = bisectkm.load(SAVED / "kmeans-v1.npz")
    assert (fit.labels.tolist(), fit.sse, fit.n_iter) == ([0, 0, 1, 1, 2], 1, 2)
    assert fit.centers.tolist() == [[0.5, 0], [10.5, 0], [20, 0]]
    assert fit.predict([[14, 0], [16, 0]]).tolist() == [1, 2]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_commands_models_open_with_their_columns_and_scaling(version, tmp_path):
    people = pd.DataFrame(
        {"income": [1000, 9000, 1500, 9500, 1200, 9100], "age": [20, 22, 60, 62, 21, 61]}
    )
    bisectkm.load(SAVED / f"scaled-tree-{version}.npz").save(tmp_path / "again")
    for path in SAVED / f"scaled-tree-{version}.npz", tmp_path / "again":
        tree = bisectkm.load(path)
        assert tree.columns == ["age", "income"]
        assert tree.predict(people).tolist() == tree.labels.tolist()
        assert tree.centers[tree.labels[0]] == pytest.approx([20.5, 1100])
        assert tree.nodes.center[0] == pytest.approx([41, 31300 / 6])
        assert (tree.cut(2).predict(people) == tree.cut(2).labels).all()
    fit = bisectkm.load(SAVED / f"headerless-kmeans-{version}.npz")
    assert fit.columns is None
    assert fit.predict(people.to_numpy()).tolist() == fit.labels.tolist() == [1, 2, 3, 0, 1, 0]


def test_a_version_2_model_with_mixed_columns():
    fit = bisectkm.load(SAVED / "mixed-kmeans-v2.npz")
    free, gold = fit.labels[[0, 2]]
    assert fit.columns == ["plan", "spend"]
    assert fit.predict([["gold", None], [None, 2], ["free", 1]]).tolist() == [gold, free, free]
    assert fit.centers[free] == pytest.approx([1, 0, 1])


def test_a_version_1_model_on_the_globe():
    zones = bisectkm.load(SAVED / "globe-tree-v1.npz")
    assert zones.columns == ["lat", "lon"]
    assert zones.predict([[49, 180], [-30, 21]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "change",
    [
        {"header": None},
        {"header": ["a", 1]},
        {"columns": [0]},
        {"columns": [0, 0]},
        {"columns": [0, 2]},
        {"columns": [-1, 0]},
        {"columns": [0.0, 1.0]},
        {"scale": []},
        {"scale": [[0.0, 0.0], [1.0]]},
        {"scale": [[0.0, 0.0], [1.0, 0.0]]},
        {"scale": [[0.0, "0"], [1.0, 1.0]]},
        {"names": ["a", "b", "c"]},
        {"steps": [{"mean": 0.0, "deviation": 1.0}]},
        {"steps": [{"levels": ["a", "a"], "deviation": 1.0}]},
        {"steps": [{"log_unit": 0.0}, {}]},
        {"unknown": True},
    ],
)
def test_bad_columns_or_scaling_are_refused(change, tmp_path):
    extra = {"header": ["a", "b"], "columns": [0, 1], "scale": None}
    header = {"preparation": {"steps": []} | change}
    if change.keys() <= extra.keys():
        header = {"version": 1, "extra": extra | change}
    arrays = with_header(arrays_of(bisectkm.kmeans(X, 2), tmp_path), **header)
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(ValueError, match="damaged"):
        bisectkm.load(tmp_path / "bad.npz")


def test_an_unknown_field_is_not_passed_over(tmp_path):
    np.savez(tmp_path / "m.npz", later=[1], **arrays_of(bisectkm.kmeans(X, 2), tmp_path))
    with pytest.raises(ValueError, match=r"field 'later'.*upgrade"):
        bisectkm.load(tmp_path / "m.npz")


@pytest.mark.parametrize(
    ("fit", "options"),
    [(bisectkm.kmeans, {}), (bisectkm.bisect, {}), (bisectkm.bisect, {"tol": 0})],
)
def test_without_labels_a_file_is_the_size_of_its_distinct_vectors(fit, options, tmp_path):
    rows = blobs(3000, 48)
    model = fit(rows, 64, **options)
    model.save(tmp_path / "m", labels=False)
    loaded = bisectkm.load(tmp_path / "m")
    assert (len(loaded.labels), loaded.sse) == (0, model.sse)
    assert (loaded.sizes == model.sizes).all()
    assert (loaded.predict(rows) == model.labels).all()
    vectors = [model.centers] if fit is bisectkm.kmeans else [model.nodes.center, model._pivots]
    distinct = np.unique(np.concatenate(vectors), axis=0)
    assert (tmp_path / "m").stat().st_size <= 1.2 * distinct.nbytes
    if fit is bisectkm.bisect:
        assert (loaded.cut(5).sizes == model.cut(5).sizes).all()


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(file, *_, **__):
        file.write(b"half")
        raise OSError("disk full")

    (tmp_path / "tree").write_text("old")
    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(OSError, match="disk full"):
        bisectkm.bisect(X, 2).save(tmp_path / "tree")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_newer_and_foreign_files_are_named(tmp_path):
    arrays = arrays_of(bisectkm.bisect(X, 3), tmp_path)
    np.savez(tmp_path / "newer.npz", **with_header(arrays, version=3))
    with pytest.raises(ValueError, match="version 3, newer"):
        bisectkm.load(tmp_path / "newer.npz")
    np.savez(tmp_path / "other.npz", X=X)
    np.savez(tmp_path / "pickle.npz", **arrays | {"labels": np.array([print], object)})
    np.save(tmp_path / "plain.npy", X)
    (tmp_path / "empty").touch()
    for name in ("other.npz", "pickle.npz", "plain.npy", "empty"):
        with pytest.raises(ValueError, match="not a bisectkm model"):
            bisectkm.load(tmp_path / name)


def test_an_array_that_promises_terabytes_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (10**15,)}
    )
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("header.npy", header.getvalue())
    with pytest.raises(ValueError, match="damaged"):
        bisectkm.load(tmp_path / "model")


def test_damaged_bytes_never_give_another_model(tmp_path):
    tree = bisectkm.bisect(X[:20], 4)
    tree.save(tmp_path / "good")
    good, rng, refused = (tmp_path / "good").read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(len(good), size=300):
        damaged = good[:place] + bytes([good[place] ^ 0x55]) + good[place + 1 :]
        (tmp_path / "bad").write_bytes(damaged if place % 4 else good[:place])
        try:
            loaded = bisectkm.load(tmp_path / "bad")
        except ValueError:
            refused += 1
        else:
            assert (loaded.centers == tree.centers).all()
            assert (loaded.predict(X) == tree.predict(X)).all()
    assert refused > 150


@pytest.mark.parametrize("sparse", [False, True])
def test_altered_arrays_are_refused_or_harmless(tmp_path, sparse):
    rows = scipy.sparse.csr_array(X) if sparse else X
    arrays, rng = arrays_of(bisectkm.bisect(rows, 6), tmp_path), np.random.default_rng(1)
    refused = 0
    for name in sorted(arrays.keys() - {"header"}) * 20:
        array = arrays[name].copy()
        value = rng.choice([-1, 0, 1, 3, 11, 2**31 - 1])
        array.flat[rng.integers(array.size)] = value.astype(array.dtype)
        np.savez(
            tmp_path / "bad.npz", **arrays | {name: array[: -1 if rng.random() < 0.2 else None]}
        )
        try:
            loaded = bisectkm.load(tmp_path / "bad.npz")
        except ValueError:
            refused += 1
        else:
            assert set(loaded.predict(rows)) | set(loaded.cut(3).labels) <= set(range(6))
    assert refused > 50
