"""What `fit` does to columns, how the model keeps it, and what the summary says."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bisectkm
from bisectkm.cli._breaks import in_rising_order

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=240)
SHOP = pd.DataFrame(
    {
        "age": (np.array([25, 45, 65])[TRUTH] + RNG.normal(0, 2, 240)).round(1),
        "spend": np.exp(np.array([3, 9, 6])[TRUTH] + RNG.normal(0, 0.3, 240)).round(2),
        "visits": (np.array([30, 20, 5])[TRUTH] + RNG.normal(0, 1, 240)).round(1),
        "plan": np.array(["free", "gold", "free"])[TRUTH],
    }
)


@pytest.fixture(autouse=True)
def _shop(run):
    SHOP.to_csv("shop.csv", index=False)


def labels(outcome):
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.BytesIO(outcome.out))["cluster"].fillna(-1).astype(int).to_numpy()


def summary(run, *args, **stdin):
    outcome = run(*args, "-o", "out.csv", "--json", **stdin)
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


def agreement(found, truth=TRUTH):
    return pd.crosstab(found, truth).max(axis=1).sum() / len(truth)


def test_logarithms_are_kept_in_the_model(run):
    found = labels(run("fit", "shop.csv", "-k", 3, "--columns", "spend", "--log", 2, "--save", "m"))
    assert found.tolist() == np.array([0, 2, 1])[TRUTH].tolist()
    model = bisectkm.load("m")
    assert (model.predict(SHOP) == found).all()
    assert (labels(run("predict", "m", "shop.csv")) == found).all()
    means = np.log1p(SHOP["spend"]).groupby(found).mean()
    assert model.centers[:, 0] == pytest.approx(np.expm1(means))
    assert model.describe(SHOP).measures["spend"].means == pytest.approx(np.expm1(means))


def test_logarithms_take_zeros_refunds_and_small_amounts(run):
    for values in [-900, -1000, 0, 1, 900, 1000], [1e-9, 2e-9, 1e-6, 2e-6, 1e-3, 2e-3]:
        table = "x\n" + "\n".join(map(str, values))
        found = labels(run("fit", "-k", 3, "--log", "x", "--method", "kmeans", stdin=table))
        assert found.tolist() == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("method", ["bisect", "kmeans"])
def test_incomplete_rows_help_the_fit(run, method):
    gaps = SHOP.drop(columns="plan").mask(np.eye(6, 3, dtype=bool)[np.arange(240) % 6])
    gaps.loc[TRUTH == 2, "visits"] = np.nan  # No row of this cluster is complete.
    gaps.to_csv("gaps.csv", index=False)
    flags = "-k", 3, "--scale", "--log", "spend", "--method", method, "--save", "m"
    outcome = run("fit", "gaps.csv", *flags, "--missing", "nearest")
    assert "helped the fit" in outcome.err
    assert agreement(labels(outcome)) == 1
    assert (labels(run("predict", "m", "gaps.csv")) == labels(outcome)).all()
    assert (bisectkm.load("m").predict(gaps.astype("Float64")) == labels(outcome)).all()
    blank = labels(run("predict", "m", "gaps.csv", "--missing", "blank"))
    assert ((blank < 0) == gaps.isna().any(axis=1)).all()


def test_a_row_without_values_has_no_label_in_the_library(run):
    run("fit", "shop.csv", "-k", 3, "--missing", "nearest", "--save", "m")
    model, rows = bisectkm.load("m"), [[np.nan] * 3, [25, np.nan, 30]]
    assert model.predict(rows)[0] == -1
    assert np.isnan(model.distances(rows)).tolist() == [True, False]
    assert model.describe(rows).sizes.sum() == 1
    with pytest.raises(ValueError, match="no values in row 0"):
        model.nearest(rows)


def test_limits_hold_for_incomplete_rows_that_help(run):
    SHOP.assign(age=SHOP["age"].mask(TRUTH == 0)).to_csv("gaps.csv", index=False)
    outcome = run("fit", "gaps.csv", "--max-size", 30, "--scale", "--missing", "nearest")
    assert np.bincount(labels(outcome)).max() <= 30
    assert "past its limits" not in outcome.err


def test_a_refit_keeps_the_numbers_and_the_preparation(run):
    first = labels(run("fit", "shop.csv", "-k", 3, "--scale", "--log", "spend", "--save", "m"))
    SHOP.assign(age=SHOP["age"] + 1).iloc[::-1, ::-1].to_csv("next.csv", index=False)
    old = bisectkm.load("m")
    assert (labels(run("fit", "next.csv", "--init", "m", "--save", "m"))[::-1] == first).all()
    new = bisectkm.load("m")
    assert new.columns == old.columns
    assert new.centers == pytest.approx(old.centers + np.array([1, 0, 0]))


@pytest.mark.parametrize(
    "centers", ["name,visits,age\nc,5,65\na,30,25\nb,20,45", "65,5\n25,30\n45,20"]
)
def test_a_table_of_centres_starts_the_fit(run, centers):
    Path("centres.csv").write_text(centers)
    flags = "--columns", "age,visits", "--scale", "--init", "centres.csv"
    assert (labels(run("fit", "shop.csv", *flags)) == (TRUTH + 1) % 3).all()


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--init m -k 4", "-k is 4, but m has 3 centres"),
        ("--init m -k auto", "both set how many"),
        ("--init m --scale", "--scale differs"),
        ("--init m --log age", "--log differs"),
        ("--init m --metric cosine", "has the metric euclidean"),
        ("--init m --method bisect", "drop --method bisect"),
        ("--init m --columns age", "takes 3 columns, not 1"),
        ("--init nowhere.npz", "neither a file nor a start"),
        ("--init gap.csv", "--init gap.csv: the centre in line 3"),
        ("--init other.csv", "no column 'spend'"),
        ("--init other.csv -o other.csv", "would replace"),
        ("-k 2 --log plan", "'plan' is not among the numeric columns"),
        ("-k 2 --log age --metric cosine", "--log needs the Euclidean metric"),
    ],
)
def test_options_that_do_not_fit_together(run, flags, phrase):
    run("fit", "shop.csv", "-k", 3, "--save", "m")
    Path("gap.csv").write_text("age,spend,visits\n1,2,3\n4,,6\n")
    Path("other.csv").write_text("age,x\n1,2\n")
    run("fit", "shop.csv", *flags.split()).refused(phrase)


def test_predict_takes_a_librarys_model_by_name_and_warns_of_another_unit(run):
    model = bisectkm.kmeans(SHOP[["visits", "age"]], 3)
    model.save("m")
    outcome = run("predict", "m", "shop.csv")
    assert (labels(outcome) == model.labels).all()
    assert "warning" not in outcome.err
    outcome = run("predict", "m", stdin=SHOP.assign(age=SHOP["age"] * 12).to_csv(index=False))
    assert "most of all in 'age'" in outcome.err


@pytest.mark.parametrize("flags", ["", "--method kmeans", "--scale", "--balanced"])
def test_one_column_is_numbered_from_low_to_high(run, flags):
    found = summary(run, "fit", "shop.csv", "-k", 7, "--columns", 2, "--save", "m", *flags.split())
    fitted = pd.read_csv("out.csv")["cluster"]
    assert (np.digitize(SHOP["spend"], found["breaks"]) == fitted).all()
    ends = SHOP["spend"].groupby(fitted).agg(["min", "max"]).to_numpy().tolist()
    assert [entry["range"] for entry in found["clusters"]] == ends
    assert bisectkm.load("m").labels.tolist() == fitted.tolist()
    assert (np.diff(bisectkm.load("m").centers[:, 0]) > 0).all()


def test_the_summary_describes_each_cluster_within_100_columns(run):
    wide = pd.concat([SHOP.add_suffix(f" in the year {year}") for year in range(9)], axis=1)
    lines = run("fit", "-k", 3, "--scale", stdin=wide.to_csv(index=False)).err.splitlines()
    assert max(map(len, lines)) <= 100
    assert lines[-4].startswith("cluster")
    assert any("high " in line and "gold (100%)" in line for line in lines[-3:])


def test_the_summary_has_means_mixes_and_typical_rows(run):
    found = summary(run, "fit", "shop.csv", "-k", 3, "--columns", "age,visits")
    table = pd.read_csv("out.csv")
    for entry in found["clusters"]:
        own = table[table["cluster"] == entry["cluster"]]
        assert entry["means"] == pytest.approx(own[["age", "visits"]].mean().to_dict())
        assert entry["mix"]["plan"]["gold"] == (own["plan"] == "gold").mean()
        squares = ((own[["age", "visits"]] - entry["center"]) ** 2).sum(axis=1)
        assert entry["exemplars"] == squares.nsmallest(3).index.tolist()


def test_a_radius_covers_rows_of_weight_0_and_a_load_needs_weights(run):
    table = "x,y,w\n0,.5,1\n2,.5,1\n100,.5,0\n500,.5,1\n501,.5,1\n"
    found = summary(run, "fit", "-k", 2, "--weight", "w", "--save", "m", stdin=table)
    assert max(entry["radius"] for entry in found["clusters"]) == 99
    assert "load" not in run("predict", "m", stdin=table).err


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_category_weighs_like_one_scaled_column(run, ending):
    table = SHOP.assign(town=np.array(["Oslo", "Rome", "Rome", "Lima"])[np.arange(240) % 4])
    write = {"csv": table.to_csv, "parquet": table.to_parquet, "xlsx": table.to_excel}[ending]
    write(f"t.{ending}", index=False)
    found = summary(run, "fit", f"t.{ending}", "-k", 1, "--columns", "town,age,plan", "--scale")
    assert found["sse"] == pytest.approx(3 * 240)
    assert found["categories"] == ["town", "plan"]
    assert found["clusters"][0]["center"] == ["Rome", pytest.approx(SHOP["age"].mean()), "free"]


@pytest.mark.parametrize("method", ["bisect", "kmeans"])
def test_categories_are_kept_in_the_model(run, method):
    flags = "-k", 3, "--columns", "plan,age", "--scale", "--method", method, "--save", "m"
    found = labels(run("fit", "shop.csv", *flags))
    assert agreement(found) == 1
    model, gold = bisectkm.load("m"), SHOP[TRUTH == 1]
    assert model.centers[found[gold.index[0]]] == pytest.approx([0, 1, gold["age"].mean()])
    for rows in SHOP, SHOP.astype({"plan": "category"}), SHOP[["plan", "age"]].to_numpy():
        assert (model.predict(rows) == found).all()
    assert (labels(run("predict", "m", stdin=gold.to_csv(index=False))) == found[gold.index]).all()
    assert (labels(run("fit", "shop.csv", "--init", "m")) == found).all()
    assert (bisectkm.kmeans(SHOP, init=model).labels == found).all()
    assert model.describe(SHOP).mixes["plan"].used

    new = SHOP.assign(plan="silver")
    with pytest.warns(bisectkm.ClusteringWarning, match="'plan' has values .* 'silver'"):
        assert (model.predict(new) == found).all()
    for command in ("predict", "m"), ("fit", "--init", "m"):
        outcome = run(*command, stdin=new.to_csv(index=False))
        assert (labels(outcome) == found).all()
        assert "'silver'" in outcome.err
    with pytest.raises(ValueError, match="NaN in row 0, column 'plan'"):
        model.predict(SHOP.assign(plan=None))


def test_a_categorys_missing_values_and_other_spellings(run):
    table = "x,member\n1,TRUE\n2,TRUE\n1,FALSE\n2,FALSE\n1,?\n2,NA\n"
    flags = "-k", 2, "--columns", "x,member", "--na", "?", "--save", "m"
    a, _, b, _, *rest = labels(run("fit", *flags, stdin=table))
    assert a != b and rest == [-1, -1]
    rows = pd.DataFrame({"x": [1, 1], "member": [False, True]})
    assert bisectkm.load("m").predict(rows).tolist() == [b, a]


@pytest.mark.parametrize(("rows", "phrase"), [(9, "no value occurs twice"), (600, "over 256")])
def test_names_are_no_category(run, rows, phrase):
    table = "x,name\n" + "".join(f"{row % 7},user {row % 300}x\n" for row in range(rows))
    run("fit", "-k", 2, "--columns", "x,name", stdin=table).refused("column 'name'", phrase)


@pytest.mark.parametrize(
    ("flags", "is_noted"), [("", True), ("--scale", False), ("--log spend", False)]
)
def test_a_column_that_drowns_a_category_is_noted(run, flags, is_noted):
    found = summary(run, "fit", "shop.csv", "-k", 2, "--columns", "plan,spend", *flags.split())
    assert any("'spend' holds nearly all" in note for note in found["notes"]) == is_noted


def test_a_value_midway_between_two_centres_keeps_its_label_in_rising_order():
    X = [[0], [1], [2]]
    model = in_rising_order(bisectkm.kmeans(X, init=[[2], [0]], max_iter=0))
    assert model.predict(X).tolist() == model.labels.tolist() == [0, 1, 1]
