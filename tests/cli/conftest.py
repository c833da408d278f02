import io
import sys
from typing import NamedTuple

import pytest

from bisectkm.cli import main


class Outcome(NamedTuple):
    code: int
    out: bytes
    err: str

    def refused(self, *phrases):
        """Assert exit 2, nothing on standard output, and one line that has every phrase."""
        assert (self.code, self.out) == (2, b""), self.err
        assert len(self.err.splitlines()) == 1, self.err
        for phrase in phrases:
            assert phrase in self.err


@pytest.fixture
def run(capsysbinary, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*args, stdin=b""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code
        out, err = capsysbinary.readouterr()
        return Outcome(code, out, err.decode())

    return run
