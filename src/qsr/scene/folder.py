"""A map's folder: making it, locking it and recovering it."""

import contextlib
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from qsr.errors import InputError, MapError
from qsr.scene import ledger
from qsr.scene.database import CorruptMapError, Database
from qsr.scene.map_files import parse_map_file, read_limited
from qsr.scene.scene_text import SceneText
from qsr.scene.swapping import sync_folder
from qsr.scene.text_mirror import TEXT_NAME, digest_of

DATABASE_NAME = "map.db"
_LOCK_NAME = ".lock"
_DRAFT_NAME = ".map.db.draft"
_SIDE_FILES = ("-wal", "-shm", "-journal")

log = logging.getLogger(__name__)


@contextlib.contextmanager
def locked(folder: Path, wait: float = 0) -> Iterator[None]:
    """Held by whoever maps into the folder or builds its database. The system frees it after a crash."""
    lock = FileLock(folder / _LOCK_NAME, thread_local=False)
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise MapError(f"another mapper is writing to {folder}; stop it, or choose another map") from None
    except OSError as error:
        raise MapError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            (folder / _LOCK_NAME).unlink()
        lock.release()


def create(folder: Path, text: SceneText) -> None:
    """Make a map in a new or empty folder. A failure leaves nothing behind."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        _require_empty(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            _require_empty(folder)
            _build(folder, text)
    except BaseException as error:
        for path in missing:
            with contextlib.suppress(OSError):
                path.rmdir()
        if isinstance(error, OSError):
            raise MapError(f"cannot create {folder}: {error.strerror}") from None
        raise


def _require_empty(folder: Path) -> None:
    ours = (_LOCK_NAME, _DRAFT_NAME)  # All that a creation that was killed can leave.
    if folder.exists() and (
        not folder.is_dir() or any(not p.name.startswith(ours) for p in folder.iterdir())
    ):
        raise MapError(
            f"{folder} already exists, and a map is never overwritten; choose a new or empty folder"
        )


def _build(folder: Path, text: SceneText, digest: str | None = None) -> Path | None:
    """Write a database under another name, then move it in. Returns where the old one went, if anywhere."""
    draft, header = folder / _DRAFT_NAME, text.header
    _discard(draft)
    try:
        with contextlib.closing(Database(draft, new=True)) as database, database.writing():
            meta = {
                "frame": header.frame,
                "up": header.up,
                "scale": header.scale,
                "revision": header.revision or 0,
                "next_id": header.next_id,
                "next_keyframe_id": 1,
                "terms": [],
                "text": {"digest": digest, "revision": None},
                "last_edit": None,
            }
            for key, value in meta.items():
                database.set(key, value)
            ledger.store_objects(database, text.objects)
        if Path(f"{draft}-wal").exists():
            raise MapError(f"cannot finish writing {folder / DATABASE_NAME}; is the disk full?")
        kept = _set_aside(folder / DATABASE_NAME)
        draft.rename(folder / DATABASE_NAME)
        sync_folder(folder)
        return kept
    finally:
        _discard(draft)


def _discard(database: Path) -> None:
    for suffix in ("", *_SIDE_FILES):
        Path(f"{database}{suffix}").unlink(missing_ok=True)


def _set_aside(database: Path) -> Path | None:
    """A log left without its database goes too, or SQLite would replay it into the new one."""
    suffixes = [suffix for suffix in (*_SIDE_FILES, "") if Path(f"{database}{suffix}").exists()]
    names = (f"{database.name}.corrupt-{number}" for number in itertools.count(1))
    kept = database.with_name(next(name for name in names if not any(database.parent.glob(f"{name}*"))))
    for suffix in suffixes:
        Path(f"{database}{suffix}").rename(f"{kept}{suffix}")
    return kept if "" in suffixes else None


def recover(folder: Path, cause: str) -> None:
    """Rebuild a damaged or missing database from `scene.md`."""
    try:
        with locked(folder, wait=2):
            if _is_sound(folder / DATABASE_NAME):
                return  # Another process got here first.
            content = read_limited(folder / TEXT_NAME)
            kept = _build(folder, parse_map_file(content, folder / TEXT_NAME), digest_of(content))
    except (InputError, MapError, OSError) as error:
        raise MapError(f"{cause}, and cannot be rebuilt from {TEXT_NAME}: {error}") from None
    log.warning(
        "%s. The objects were recovered from %s, without their history or sensor evidence.%s",
        cause,
        TEXT_NAME,
        f" The damaged file is kept as {kept.name}." if kept else "",
    )


def _is_sound(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with contextlib.closing(Database(path)) as database:
            database.check_pages()
            with database.reading():
                database.axes()
                ledger.all_objects(database)
                for key in ("revision", "next_id", "terms", "text", "last_edit"):
                    database.get(key)
    except CorruptMapError:
        return False
    return True
