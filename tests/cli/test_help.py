import pytest

from bisectkm.cli import COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_two_screens(run, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    assert len(run(command, "--help").out.splitlines()) <= 72
