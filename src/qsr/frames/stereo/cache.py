"""What was slow to compute, kept on disk under the digest of what it was computed from."""

import hashlib
import io
import logging
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

_log = logging.getLogger(__name__)
_MOST_BYTES = 2**30


def digest(parts: Iterable[object]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return total.hexdigest()[:32]


def cached(folder: Path, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """A damaged entry is computed again, and a folder that cannot be written only costs time."""
    path = folder.expanduser() / f"{key}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        return dict(np.load(io.BytesIO(path.read_bytes())))
    arrays: dict[str, Any] = compute()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            np.savez(draft := Path(scratch, path.name), **arrays)
            draft.replace(path)
    except OSError as error:
        _log.info("Could not keep %s: %s", path, error.strerror)
    return arrays


def prune(folder: Path) -> None:
    """Delete the oldest entries of a cache that has grown too large."""
    with suppress(OSError):
        entries = [(path.stat(), path) for path in folder.expanduser().glob("[0-9a-f]" * 32 + ".npz")]
        size = 0
        for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            if (size := size + stat.st_size) > _MOST_BYTES:
                path.unlink()
