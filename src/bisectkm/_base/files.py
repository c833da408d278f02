"""Writing files so that a failure leaves the old ones as they were."""

from __future__ import annotations

import contextlib
import contextvars
import os
import shutil
import stat
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

StrPath = str | os.PathLike[str]


class _Draft(NamedTuple):
    path: str
    target: str


#: The finished drafts of the enclosing `replacing_together` block.
_finished: contextvars.ContextVar[list[_Draft]] = contextvars.ContextVar("finished")


@contextlib.contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` when the block ends without an error."""
    old = os.stat(path) if os.path.exists(path) else None
    if old is not None and not stat.S_ISREG(old.st_mode):  # A pipe or device cannot be replaced.
        with open(path, "wb") as file:
            yield file
        return
    target = os.path.realpath(path)
    draft = _beside(target)
    with replacing_together():
        try:
            with open(draft, "xb") as file:
                if old is not None:
                    os.chmod(draft, stat.S_IMODE(old.st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
        except BaseException as error:
            _remove(draft)
            if isinstance(error, OSError) and error.filename == draft:
                error.filename = os.fspath(path)
            raise
        _finished.get().append(_Draft(draft, target))


@contextlib.contextmanager
def replacing_together() -> Iterator[None]:
    """Make every `atomic_write` in the block take effect at its end: all of them, or none."""
    if _finished.get(None) is not None:
        yield
        return
    drafts: list[_Draft] = []
    token = _finished.set(drafts)
    try:
        yield
        _replace(sorted(drafts, key=lambda draft: os.path.getsize(draft.path)))
    finally:
        _finished.reset(token)
        for draft in drafts:
            _remove(draft.path)


def _replace(drafts: list[_Draft]) -> None:
    """Any replacement can fail, as on Windows if the file is open, so earlier ones are undoable.

    The last one needs no backup, and should therefore be the largest.
    """
    with contextlib.ExitStack() as backups, contextlib.ExitStack() as undo:
        for draft in drafts:
            backup, is_new = _beside(draft.target), not os.path.exists(draft.target)
            is_last = draft is drafts[-1]
            try:
                if not is_new and not is_last:
                    backups.callback(_remove, backup)
                    shutil.copy2(draft.target, backup)
                os.replace(draft.path, draft.target)
            except OSError as error:
                raise OSError(error.errno, error.strerror, draft.target) from None
            if is_new:
                undo.callback(_remove, draft.target)
            elif not is_last:
                undo.callback(os.replace, backup, draft.target)
        undo.pop_all()


def _beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".bisectkm-{os.urandom(8).hex()}.tmp")


def _remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(path)
