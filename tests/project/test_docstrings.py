"""Every public function, class and method has an example, and the example runs."""

import doctest
import inspect

import matplotlib.pyplot as plt
import pytest

import bisectkm

MODULES = (bisectkm, bisectkm.plot, bisectkm.sklearn)
WITHOUT_EXAMPLE = ("ClusteringWarning", "cpu_level")


def public_objects():
    for module in MODULES:
        for name in sorted(set(module.__all__) - set(WITHOUT_EXAMPLE)):
            yield (value := getattr(module, name)), name
            for attribute, method in inspect.getmembers(value, inspect.isfunction):
                if not attribute.startswith("_") and method.__module__.startswith("bisectkm"):
                    yield inspect.unwrap(method), f"{name}.{attribute}"


PUBLIC = dict(public_objects())


@pytest.mark.parametrize("value", PUBLIC, ids=PUBLIC.values())
def test_the_example_runs(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text = inspect.getdoc(value)
    if inspect.isfunction(value) and value.__annotations__["return"] != "None":
        assert "Returns\n-------\n" in text
    names = {"bisectkm": bisectkm, **vars(bisectkm), **vars(bisectkm.sklearn)}
    example = doctest.DocTestParser().get_doctest(text, names, PUBLIC[value], None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert attempted and not failed
