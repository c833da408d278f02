import sys
from pathlib import Path

import numpy as np
from matplotlib.colors import to_rgb
from PIL import Image

from bisectkm.cli import demo


def share_of(color, path):
    with Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB"))
    return (pixels == np.round(np.multiply(to_rgb(color), 255))).all(axis=2).mean()


def test_demo_prints_sizes_and_draws_every_step(run):
    older = Path("bisectkm-demo/tutorial/kmeans")
    older.mkdir(parents=True)
    (older / "step-99.png").touch()
    (older / "step-99.txt").touch()
    outcome = run("demo")
    assert outcome.code == 0
    assert "bisectkm-demo" in outcome.err
    reference, tutorial = (part.splitlines() for part in outcome.out.decode().split("\n\n")[:2])
    assert reference[2:4] == ["3 2", "2 2 1"]
    sizes = [list(map(int, line.split())) for line in tutorial if line[0].isdigit()]
    assert [(len(line), sum(line)) for line in sizes] == [(2, 200), (3, 200), (4, 200), (4, 200)]
    assert not (older / "step-99.png").exists()
    assert (older / "step-99.txt").exists()

    for folder in Path("bisectkm-demo").iterdir():
        for name in ("bisect", "kmeans"):
            frames = sorted((folder / name).glob("*.png"))
            with Image.open(folder / f"{name}.gif") as animation:
                assert animation.n_frames == len(frames) >= 3
            # Green is the third cluster, which at the start has no rows.
            assert share_of("tab:green", frames[-1]) > share_of("tab:green", frames[0])
            assert share_of("tab:green", folder / f"{name}.png") > 0
        assert share_of("tab:blue", folder / "elbow.png") > 0
        assert share_of("tab:green", folder / "dendrogram.png") > 0
    assert share_of("tab:red", "bisectkm-demo/tutorial/truth.png") > 0


def test_the_seed_and_the_folder_are_used(run, monkeypatch):
    shown = {}
    monkeypatch.setattr(demo, "_show", lambda example, *rest: shown.update({rest: example.points}))
    assert run("demo", "-o", "a/b", "--seed", 7).code == 0
    assert np.array_equal(shown[Path("a/b/tutorial"), 7], demo.tutorial(7).points)
    assert not np.array_equal(demo.tutorial(7).points, demo.tutorial(8).points)


def test_the_tutorials_data():
    groups = np.hstack([demo.tutorial(seed).points.reshape(4, 50, 2) for seed in range(100)])
    assert np.allclose(groups.mean(axis=1), [(1, 1), (1, 2), (2, 2), (2, 1)], atol=0.02)
    assert np.allclose(groups.std(axis=1), (0.3, 0.25), atol=0.015)


def test_bad_arguments(run):
    run("demo", "--seed", "-1").refused("--seed")
    Path("file").touch()
    run("demo", "-o", "file").refused("file")


def test_without_matplotlib(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "bisectkm.plot", raising=False)
    monkeypatch.delitem(vars(sys.modules["bisectkm"]), "plot", raising=False)
    run("demo").refused("bisectkm[plot]")
    assert not Path("bisectkm-demo").exists()
