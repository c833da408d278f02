"""The slow scripts of ci/ name only tests that exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tests_that_scripts_name_exist():
    text = "".join(path.read_text() for path in [*ROOT.glob("ci/*.sh"), ROOT / "pyproject.toml"])
    named = re.findall(r"(tests/[\w/]+(?:\.py)?)(?:::(\w+))?", text)
    assert named
    for path, function in named:
        assert (ROOT / path).exists(), path
        assert not function or f"def {function}(" in (ROOT / path).read_text(), function
