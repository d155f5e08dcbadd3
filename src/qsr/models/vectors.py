"""Embeddings as unit vectors, and those of fixed texts kept on disk."""

from collections.abc import Callable, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from qsr.geometry.arrays import Floats


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled


def kept_vectors(
    path: Path, texts: Sequence[str], compute: Callable[[list[str]], Floats], most: int | None = None
) -> Floats:
    """A row for each text, from the file at `path`. Those that it lacks are computed and added to it.

    The file keeps the `most` that were added last.
    """
    with FileLock(path.with_suffix(".lock")):
        known = _read(path)
        if missing := sorted(set(texts) - set(known)):
            known.update(zip(missing, compute(missing), strict=True))
            draft = path.with_suffix(".draft.npz")
            kept = list(known)[-(most or len(known)) :]
            np.savez(draft, texts=kept, vectors=np.array([known[text] for text in kept]))
            draft.replace(path)
    return np.array([known[text] for text in texts])


def _read(path: Path) -> dict[str, Floats]:
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return dict(zip(stored["texts"].tolist(), stored["vectors"], strict=True))
    except (FileNotFoundError, BadZipFile, EOFError, ValueError):
        return {}  # A file cut short by a power failure is only a cache, so it is made again.
