"""A model matches the columns of a table by name."""

import importlib
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bisectkm

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"age": RNG.integers(18, 80, 200), "income": RNG.normal(50, 20, 200)})
FITS = [bisectkm.bisect, bisectkm.kmeans]


def frame_of(library, frame):
    if library == "pandas":
        return frame
    columns = {name: frame[name].tolist() for name in frame}
    module = importlib.import_module(library)
    return module.DataFrame(columns) if library == "polars" else module.table(columns)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_columns_are_matched_by_name(fit, library, tmp_path):
    model = fit(frame_of(library, PEOPLE), 5)
    model.save(tmp_path / "m")
    other = frame_of(library, PEOPLE.assign(note="text")[["income", "note", "age"]])
    for each in model, bisectkm.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert each.columns == ["age", "income"]
        assert (each.predict(other) == model.labels).all()
        assert (each.distances(other) == model.distances(PEOPLE.to_numpy())).all()
    with pytest.raises(ValueError, match="lacks the fitted columns 'age'; it has 'Age', 'income'"):
        model.predict(frame_of(library, PEOPLE.rename(columns={"age": "Age"})))


def test_a_cut_keeps_the_columns():
    assert bisectkm.bisect(PEOPLE, 5).cut(2).columns == ["age", "income"]


def test_without_names_on_both_sides_columns_go_by_position():
    X = PEOPLE.to_numpy()
    for fitted, new in [(X, PEOPLE), (PEOPLE, X), (pd.DataFrame(X), PEOPLE)]:
        model = bisectkm.bisect(fitted, 5)
        assert (model.columns is None) == (fitted is not PEOPLE)
        assert (model.predict(new) == model.labels).all()
        assert (model.predict(pd.DataFrame(X)) == model.labels).all()


@pytest.mark.parametrize("names", [[0, 1], [2020, 2019], [("a", "x"), ("a", "y")]])
def test_names_need_not_be_text(names, tmp_path):
    frame = PEOPLE.set_axis(pd.Index(names), axis=1)
    model = bisectkm.bisect(frame, 5)
    model.save(tmp_path / "m")
    assert (bisectkm.load(tmp_path / "m").predict(frame.iloc[:, ::-1]) == model.labels).all()


def test_a_repeated_name_is_refused_unless_all_names_are_as_fitted():
    twins = PEOPLE.set_axis(["a", "a"], axis=1)
    model = bisectkm.bisect(twins, 3)
    assert (model.predict(twins) == model.labels).all()
    with pytest.raises(ValueError, match="share a name"):
        model.predict(PEOPLE.set_axis(["a", "b"], axis=1))
    with pytest.raises(ValueError, match="2 columns named 'age'"):
        bisectkm.bisect(PEOPLE, 3).predict(PEOPLE[["age", "income", "age"]])


@pytest.mark.parametrize("fit", FITS)
def test_a_series_is_matched_by_its_index(fit):
    weights, shuffled = PEOPLE["age"] ** 2, PEOPLE.sample(frac=0.8, random_state=0)
    model = fit(shuffled, 4, weights=weights)
    assert model.sse == fit(shuffled, 4, weights=shuffled["age"].to_numpy() ** 2).sse
    labels = pd.Series(model.labels, shuffled.index).sort_index()
    assert (model.distances(shuffled, labels) == model.distances(shuffled)).all()
    with pytest.raises(ValueError, match="index of weights does not match"):
        fit(shuffled, 4, weights=pd.Series(np.ones(len(shuffled))))


@pytest.mark.parametrize("dtype", ["float64", "Float64", "Int64", "boolean", "object"])
def test_a_missing_value_is_named_by_its_column(dtype):
    gap = np.nan if dtype == "float64" else pd.NA
    frame = pd.DataFrame({"a": [1.5, 2, 3], "b": pd.Series([1, gap, 0], dtype=dtype)})
    with pytest.raises(ValueError, match="NaN in row 1, column 'b'"):
        bisectkm.kmeans(frame, 2)
    with pytest.raises(ValueError, match="NaN in row 1, column 'b'"):
        bisectkm.bisect(frame.dropna(), 2).predict(frame[["b", "a"]])
    with pytest.raises(ValueError, match="NaN in row 1, column 1"):
        bisectkm.bisect(frame.to_numpy(), 2)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("value", ["Oslo", pd.Timestamp("2020-01-01")])
def test_a_column_that_is_not_numeric_is_named(library, value):
    with pytest.raises(TypeError, match="column 'other' has"):
        bisectkm.kmeans(frame_of(library, PEOPLE.assign(other=value)), 2)


def test_a_refit_keeps_columns_and_scaling():
    model = bisectkm.load(Path(__file__).parents[1] / "data" / "scaled-tree-v1.npz")
    new = pd.DataFrame({"income": [9400, 1400, 9100, 1100], "age": [63, 59, 23, 19]})
    refit = bisectkm.kmeans(new, init=model)
    assert refit.columns == ["age", "income"]
    assert refit.labels.tolist() == refit.predict(new).tolist() == [3, 1, 2, 0]
    assert refit.centers[3] == pytest.approx([63, 9400])


def test_a_table_of_centres_is_matched_by_name():
    frame = pd.DataFrame({"x": [0, 1, 9, 10], "y": [10, 9, 1, 0]})
    centers = pd.DataFrame({"y": [10, 0], "x": [0, 10]})
    assert bisectkm.kmeans(frame, init=centers).labels.tolist() == [0, 0, 1, 1]
