"""The flags of `fit` in combination. Each is right, or refused in one line that names a flag."""

import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from combinations import Case, assert_same_bits, close, own

import bisectkm

pytestmark = pytest.mark.filterwarnings("ignore::bisectkm.ClusteringWarning")


class Job(Case):
    """A table and flags. `X` has the complete rows, as the flags are to prepare them."""

    def __init__(self, seed):
        super().__init__(seed, n=40, limited=0)
        X = self.X.astype(float)[:, :4]
        self.table = pd.DataFrame(X, columns=list("abcd"[: X.shape[1]]))
        is_plain = self.metric == "euclidean"
        if is_plain and self.sometimes():
            self.table["plan"] = self.rng.choice(["gold", "free", "trial"], len(X))
        self.used = list(self.table)
        self.flags = {
            "--latlon" if self.metric == "haversine" else "--columns": ",".join(self.used)
        }
        if self.metric == "cosine":
            self.flags["--metric"] = "cosine"
        if is_plain:
            self.flags |= {"--scale": self.pick(True, None), "--log": self.pick("a", None, None)}
        if self.weights is not None:
            self.table["load"], self.flags["--weight"] = self.weights, "load"
        self.table["name"] = [f"row {i}" for i in range(len(X))]
        if self.sometimes():
            self.table.loc[[5, 11], self.pick("a", "load" if "load" in self.table else "a")] = (
                np.nan
            )
            self.flags["--missing"] = self.pick(None, "nearest")
        self.complete = self.table.notna().all(axis=1).to_numpy()
        self.weights = None if self.weights is None else self.weights[self.complete]
        self.X = self.prepared(self.table[self.complete])
        self.limits = self._limits() if self.pick(True, False) else {}
        self.flags |= self.limit_flags()
        self.flags["-k"] = "2-4" if self.k and self.rng.random() < 0.1 else self.k
        self.flags |= self.pick(
            {},
            {"--select": self.pick("gain", "size"), "--no-refine": self.pick(True, None)},
            {"--init": self.pick("random", "k-means++"), "--seed": 1, "--n-init": 2},
            {"--method": "kmeans", "--max-iter": self.pick(None, 1)},
            {"--effort": "quick"},
        )

    def limit_flags(self):
        return {"--" + name.replace("_", "-"): value for name, value in self.limits.items()}

    def sometimes(self):
        return self.pick(True, False, False)

    def prepared(self, table):
        columns = []
        for name in self.used:
            if name == "plan":
                levels = pd.get_dummies(table[name]).to_numpy(float)
                columns.extend(levels.T / np.sqrt(levels.var(axis=0).sum()))
                continue
            x = table[name].to_numpy()
            if name == self.flags.get("--log") and x.any():
                x = np.sign(x) * np.log1p(np.abs(x) / min(1, np.quantile(np.abs(x[x != 0]), 0.1)))
            columns.append((x - x.mean()) / (x.std() or 1) if self.flags.get("--scale") else x)
        return np.column_stack(columns)


def words(flags):
    pairs = (
        [flag] if value is True else [flag, value]
        for flag, value in flags.items()
        if value is not None
    )
    return [word for pair in pairs for word in pair]


def read(path):
    return pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)


def labels_in(path):
    return read(path)["cluster"].fillna(-1).to_numpy(int)


def assert_outputs(job, path, model_path):
    """The table, the summary and the model agree with each other, and with the prepared rows."""
    out, model = read(path), bisectkm.load(model_path)
    with open("summary.json") as file:
        summary = json.load(file)
    pd.testing.assert_frame_equal(out[list(job.table)], job.table, check_dtype=False)
    labels, centers = labels_in(path), model._prepared_centers
    sizes = np.bincount(labels + 1, minlength=model.n_clusters + 1).tolist()
    assert [summary["unlabelled"], *(each["size"] for each in summary["clusters"])] == sizes
    labels = labels[job.complete]
    np.testing.assert_array_equal(model.labels, labels)
    job.assert_true_sse(centers, labels, summary["sse"])
    distances = out["distance"].to_numpy()[job.complete]
    expected = own(job.distances(centers), labels)
    np.testing.assert_allclose(distances[job.directed()], expected[job.directed()], 1e-6, 1e-6)
    job.assert_limits(centers, labels, balanced=job.k and "max_radius" not in job.limits)
    return model


@pytest.mark.parametrize("seed", range(30))
def test_fit_predict_and_refit(seed, run):
    job = Job(seed)
    source, out = job.pick("in.csv", "in.parquet"), job.pick("out.csv", "out.parquet")
    (job.table.to_csv if source == "in.csv" else job.table.to_parquet)(source, index=False)
    outputs = ["-o", out, "--distance", "--json", "summary.json"]
    done = run("fit", source, *words(job.flags), *outputs, "--save", "model.npz")
    if done.code:
        assert (done.code, os.listdir()) == (2, [source])
        assert any(flag in done.err.splitlines()[-1] for flag in job.limit_flags()), done.err
        assert (
            job.may_be_infeasible() or job.flags.get("--no-refine") or job.flags["-k"] == "2-4"
        ), done.err
        return
    model, labels = assert_outputs(job, out, "model.npz"), labels_in(out)
    assert model.sizes.min() > 0

    shuffled = job.table[job.table.columns[::-1]]
    shuffled.to_csv("next.csv", index=False)
    done = run("predict", "model.npz", "next.csv", "-o", "predicted.csv", "--distance", "--json")
    assert done.code == 0, done.err
    predicted, rows = labels_in("predicted.csv")[job.complete], shuffled[job.complete]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(rows), predicted)
    job.assert_nearest(model._prepared_centers, model.nearest(rows)[0][:, 0])
    if not job.limits:
        np.testing.assert_array_equal(predicted, labels[job.complete])

    if isinstance(model, bisectkm.Tree):
        later = model.split(rows, 0, weights=job.weights)
        assert_same_bits(later.cut(model.n_clusters), model)
        job.assert_true_sse(later._prepared_centers, later.labels, later.sse)
        if not job.limits:
            np.testing.assert_array_equal(later.predict(rows), later.labels)
    else:
        later = model.update(rows, job.weights)
        job.assert_nearest(later._prepared_centers, later.labels)
    assert later.columns == job.used

    if "max_radius" in job.limits:  # The first fit may have given up the balance.
        job.limits.pop("balanced", None)
    kept = job.limit_flags() | {
        "--weight": job.flags.get("--weight"),
        "--max-iter": job.pick(0, None),
    }
    done = run(
        "fit", "next.csv", "--init", "model.npz", *words(kept), *outputs, "--save", "again.npz"
    )
    assert done.code == 0, done.err
    again = assert_outputs(job, out, "again.npz")
    if kept["--max-iter"] == 0:
        close(again.centers, model.centers)
