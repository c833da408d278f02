import json
import os
import random
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

import bisectkm
from bisectkm._bisect.reference import MAX_CLUSTERS
from bisectkm.cli import _input, _points

CASES = Path(__file__).parents[1] / "data" / "cases.jsonl"
EXAMPLE = "3\n5\n0 0\n1 0\n10 0\n11 0\n12 0\n"
ANSWER = b"3 2\n2 2 1\n"
COMMAND = [sys.executable, "-m", "bisectkm", "sizes"]


def test_reference_cases(run):
    cases = [json.loads(line) for line in CASES.read_text("utf-8").splitlines()]
    assert len(cases) > 200
    for case in cases:
        if case["name"].startswith("trap_pow"):  # Their output depends on the C library.
            continue
        outcome = run("sizes", stdin=case["input"])
        if case["expect"] == "exact" or (case["expect"] != "refuse" and outcome.code == 0):
            assert (outcome.code, outcome.out.decode()) == (0, case["output"]), case["name"]
        else:
            outcome.refused()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_reads_a_file_in_any_unicode_form(run, encoding):
    Path("in.txt").write_bytes(EXAMPLE.encode(encoding))
    assert run("sizes", "in.txt") == (0, ANSWER, "")


def test_decimal_coordinates(run):
    assert run("sizes", stdin="3.0 5 0 0 .1 0 1e0 0 1.1 0 1.2 0").out == ANSWER


def test_select_gain(run):
    # A ring of large SSE that a split barely helps, and a pair that a split removes.
    text = "3 6  -10 0 10 0 0 10 0 -10  1000 0 1025 0"
    assert run("sizes", stdin=text).out == b"4 2\n3 2 1\n"
    assert run("sizes", "--select", "gain", stdin=text).out == b"4 2\n4 1 1\n"


@pytest.mark.parametrize("surplus", ["7", "junk", "1e999", "9" * 30])
def test_surplus_is_ignored_with_a_note(run, surplus):
    outcome = run("sizes", stdin=EXAMPLE + surplus)
    assert (outcome.code, outcome.out) == (0, ANSWER)
    assert "ignored" in outcome.err


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (" \n", ["empty"]),
        ("3\n", ["line 1", "before M"]),
        ("0 1 0 0", ["line 1", "N,"]),
        ("2.5 1 0 0", ["whole number", "'2.5'"]),
        (f"{MAX_CLUSTERS + 1} 1 0 0", [str(MAX_CLUSTERS)]),
        ("2\n-1", ["line 2", "M,"]),
        ("2\n1000000000000\n1 2 3", ["1,000,000,000,000 points", "y of point 2"]),
        ("2\r\n2\r\n0 0\r\n1 x", ["line 4", "y of point 2", "'x' is not a number"]),
        ("2\r1\r0,0", ["line 3", "with spaces"]),
        ("2 1 1-2 0", ["'1-2'"]),
        ("2 1 - 2 0", ["'-'"]),
        ("2 1 nan 0", ["finite"]),
        ("2 1 0 -inf", ["finite"]),
        ("2 1 \x1b[31m 0", ["\\x1b[31m"]),
        (b"2 1 \xff 0", ["\\xff"]),
    ],
)
def test_bad_input_names_cause_and_place(run, text, phrases):
    run("sizes", stdin=text).refused(*phrases)


@pytest.mark.parametrize(
    "token",
    ["9007199254740993", "-9007199254740993.0", "9007199254740992.5", "1e400", "9" * 5000,
     "-9223372036854775808", "18446744073709551617"],
    ids=lambda token: token[:20],
)  # fmt: skip
def test_magnitudes_past_the_limit(run, token):
    run("sizes", stdin=f"2 2\n0 0\n{token} 0").refused("line 3", "x of point 2", "2^53")


def test_the_limit_itself_is_allowed(run):
    assert run("sizes", stdin=f"2 2 {2**53} 0 -{2**53}.0 0").out == b"1 1\n"


def test_parser_agrees_with_exact_fractions():
    rng = random.Random(0)
    good = ["0", "-7", "+12", "007", "1.5", "-.25", "3.", "1e3", str(2**53), str(1 - 2**53)]
    bad = ["-", "1-2", "1e", "..", "e5", "0x1", "1,5", "\0", str(2**53 + 1)]
    accepted = 0
    for _ in range(1500):
        m = rng.randrange(6)
        tokens = rng.choices(good * 8 + bad, k=max(0, 2 * m + rng.randint(-1, 2)))
        gaps = rng.choices([" ", "\n", "\r\n", "\t", " " * 20, "\xa0", "\x0c"], k=len(tokens))
        text = f"2 {m}" + "".join(map(str.__add__, gaps, tokens)) + rng.choice(["", "\n"])
        if len(tokens) < 2 * m or set(tokens[: 2 * m]) & set(bad):
            with pytest.raises(ValueError, match=r"^line "):
                _points.parse_problem(text, 10)
            continue
        problem = _points.parse_problem(text, 10)
        assert problem.points.ravel().tolist() == [Fraction(token) for token in tokens[: 2 * m]]
        assert problem.has_surplus == (len(tokens) > 2 * m)
        accepted += 1
    assert accepted > 500


def test_input_past_the_size_limit(run, monkeypatch):
    monkeypatch.setattr(_input, "MAX_BYTES", 10)
    Path("in.txt").write_text(EXAMPLE)
    run("sizes", "in.txt").refused("limit")
    run("sizes", stdin=EXAMPLE).refused("limit")


def test_usage_errors_are_one_line(run):
    run().refused("sizes, fit, predict, demo")
    run("size").refused("invalid choice")
    run("sizes", "--threads", "0").refused("--threads")
    run("sizes", "absent.txt").refused("absent.txt", "No such file")


def test_version_names_the_cpu_level(run):
    expected = f"bisectkm {bisectkm.__version__} ({bisectkm.cpu_level()})\n"
    assert run("--version") == (0, expected.encode(), "")


def heed_interrupts():
    """A background job ignores Ctrl-C, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def long_run(tmp_path):
    """A process that has printed its first line and has far more to print."""
    path = tmp_path / "in.txt"
    path.write_text("3000 3000 " + " ".join(f"{i} 0" for i in range(3000)))
    with subprocess.Popen(
        [*COMMAND, path],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=heed_interrupts if os.name == "posix" else None,
    ) as child:
        assert child.stdout.readline() == b"1500 1500\n"
        yield child


def test_closed_pipe_is_quiet(long_run):
    long_run.stdout.close()
    assert (long_run.stderr.read(), long_run.wait()) == (b"", 141)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT to another process")
def test_interrupt_is_quiet(long_run):
    long_run.send_signal(signal.SIGINT)
    assert (long_run.communicate()[1], long_run.returncode) == (b"", 130)


def test_sizes_imports_nothing_heavy():
    script = "import sys; from bisectkm.cli import main; main(['sizes']); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], input=EXAMPLE.encode(), capture_output=True
    )
    assert done.stdout.startswith(ANSWER)
    assert not set(done.stdout.split()) & {b"tqdm", b"scipy", b"csv", b"bisectkm.cli.tables.base"}
