"""Run Python in a fresh process that imports what this one does."""

import os
import subprocess
import sys
import textwrap


def python(*args, cwd=None, timeout=600, **variables):
    """A run that must succeed. A variable given as None is removed."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **variables}
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env={name: value for name, value in env.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def script(code, **options):
    return python("-c", textwrap.dedent(code), **options)
