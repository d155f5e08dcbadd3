"""Replacing a file that a person may be saving at the same moment."""

import contextlib
import ctypes
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

Signature = tuple[int, int, int] | None
"""Changes whenever a file does; None for a missing file."""

SETTLE_SECONDS = 0.05
_ABANDONED_SECONDS = 600
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def signature(path: Path) -> Signature:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def settled_signature(path: Path) -> Signature:
    """Wait a moment for a file that is empty or only just written: an editor may be half-way through it."""
    seen = signature(path)
    for _ in range(10):
        if seen is None or (seen[1] and abs(time.time() - seen[2] / 1e9) >= SETTLE_SECONDS):
            break
        time.sleep(SETTLE_SECONDS)
        seen = signature(path)
    return seen


@contextlib.contextmanager
def draft_of(path: Path, content: bytes) -> Iterator[Path]:
    """A hidden file beside `path` with `content` safely on disk, deleted afterwards."""
    for left_by_a_crash in path.parent.glob(f".{path.name}.*.draft"):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - left_by_a_crash.stat().st_ctime > _ABANDONED_SECONDS:
                left_by_a_crash.unlink()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(path, draft)
        # Backdated: it counts as settled, and an edit within the same clock tick still changes its signature.
        os.utime(draft, (time.time() - SETTLE_SECONDS,) * 2)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def replace_if_unchanged(draft: Path, path: Path, expected: Signature) -> bool:
    """Put `draft` in the place of `path` atomically, unless `path` is no longer as `expected`."""
    if signature(path) != expected:
        return False
    if not _exchange(draft, path):
        draft.replace(path)
    elif signature(draft) != expected:  # Saved between the check and the exchange.
        _exchange(draft, path)
        return False
    return True


def _exchange(first: Path, second: Path) -> bool:
    """Swap two files in one step, where the system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and not rename(
        _AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE
    )


def sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
