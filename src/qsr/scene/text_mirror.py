"""Keeping `scene.md` and `map.db` in step, in both directions."""

import hashlib
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from qsr.errors import InputError, MapError
from qsr.scene import ledger, text_edits
from qsr.scene.database import CorruptMapError, Database
from qsr.scene.map_files import parse_map_file, read_limited
from qsr.scene.records import SceneObject
from qsr.scene.scene_text import (
    Header,
    SceneText,
    claimed_revision,
    render_entry,
    render_header,
    render_room_heading,
)
from qsr.scene.swapping import Signature, draft_of, replace_if_unchanged, settled_signature, signature

TEXT_NAME = "scene.md"
REWRITE_SECONDS = 1.0

log = logging.getLogger(__name__)


def digest_of(content: bytes) -> str:
    """The database notes that of the last text it wrote or took in, which spares parsing it again."""
    return hashlib.sha256(content).hexdigest()


def _entry(item: SceneObject) -> tuple[str, bytes]:
    return item.room or "", render_entry(item).encode()


def _by_room(entries: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    rooms = defaultdict(list)
    for room, text in entries:
        rooms[room].append(text)
    for room in sorted(rooms, key=lambda room: (not room, room)):
        if room or len(rooms) > 1:
            yield render_room_heading(room).encode()
        yield from rooms[room]


class TextMirror:
    """The database's write lock also orders the processes that want to replace the file."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.path = database.path.with_name(TEXT_NAME)
        self.problem: str | None = None
        """Why the file as last seen could not be taken in."""
        self._seen: Signature = (-1, -1, -1)
        self._entries: dict[str, tuple[str, bytes]] = {}
        self._entries_revision = -1
        self._lock = threading.RLock()
        self._last_failure = ""

    def take_edit(self) -> bool:
        """Commit a person's edit, if there is one. Returns whether the file now needs rewriting."""
        if signature(self.path) == self._seen:
            return False
        with self._lock:
            seen = settled_signature(self.path)
            if seen == self._seen:
                return False
            try:
                edited = seen is None or self._take(seen)
                self.problem = None
            except FileNotFoundError:
                return False
            except (InputError, OSError) as error:
                edited, self.problem = False, str(error)
                log.warning(
                    "%s. The file is kept, and neither applied nor updated until it is fixed or deleted.",
                    error,
                )
            self._seen = seen
            if self.problem and self.database.writable:
                self._keep_originals()
            return edited

    def _keep_originals(self) -> None:
        claimed = None
        with suppress(InputError, OSError):
            claimed = claimed_revision(read_limited(self.path))
        with self.database.writing():
            text_edits.keep_originals(self.database, claimed)

    def _take(self, seen: Signature) -> bool:
        content = read_limited(self.path)
        if signature(self.path) != seen:
            return False  # Being saved; the next look takes the whole of it.
        digest = digest_of(content)
        with self.database.reading():
            if digest == self.database.get("text")["digest"]:
                return False
        text = parse_map_file(content, self.path)
        try:
            return self._commit(text, digest, seen)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _commit(self, text: SceneText, digest: str, seen: Signature) -> bool:
        with self.database.reading():
            edit = text_edits.compare(self.database, text)
        if not self.database.writable:
            if edit.entries or edit.rooms:
                log.warning("%s has edits that are not applied, because the map is read-only.", self.path)
            return False
        with self.database.writing():
            if signature(self.path) != seen:
                return False  # Saved again, or taken in and rewritten by another process.
            text_edits.commit_edit(self.database, edit)
            self.database.set("text", {"digest": digest, "revision": edit.revision})
        return True

    def rewrite(self) -> None:
        """Bring the file up to date, after taking in any edit. A broken edit is left as it is."""
        with self._lock:
            for _ in range(3):
                self.take_edit()
                if self.problem or not self.database.writable or self._write():
                    return

    def _write(self) -> bool:
        """False if the file changed under our hands."""
        with self.database.reading():
            revision = self.database.get("revision")
            if self._seen is not None and self.database.get("text")["revision"] == revision:
                return True
            content = self._render(revision)
        digest = digest_of(content)
        with draft_of(self.path, content) as draft, self.database.writing(durable=False):
            written = signature(draft)
            if not replace_if_unchanged(draft, self.path, self._seen):
                return False
            self._seen = written
            self.database.set("text", {"digest": digest, "revision": revision})
        return True

    def _render(self, revision: int) -> bytes:
        """Only the entries that changed since the last time are rendered again."""
        database = self.database
        if self._entries_revision < ledger.oldest_revision(database):
            self._entries = {key: _entry(item) for key, item in ledger.all_objects(database).items()}
        else:
            for key, item in ledger.touched_since(database, self._entries_revision)[0].items():
                if item is None:
                    self._entries.pop(key, None)
                else:
                    self._entries[key] = _entry(item)
        self._entries_revision = revision
        header = Header(**vars(database.axes()), revision=revision, next_id=database.get("next_id"))
        return b"".join([render_header(header).encode(), *_by_room(self._entries.values())])

    def attempt(self, step: Callable[[], object]) -> object:
        """Run a step whose failure, on a full disk say, must stop neither mapping nor answering."""
        try:
            return step()
        except CorruptMapError:
            raise
        except (MapError, OSError) as error:
            if str(error) != self._last_failure:
                log.warning("%s is out of step with the map: %s", self.path, error)
            self._last_failure = str(error)
            return None


class Rewriter:
    """Runs a mirror off the committing thread."""

    def __init__(self, mirror: TextMirror) -> None:
        self._mirror = mirror
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="scene.md", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        pause, last = REWRITE_SECONDS, False
        while not last:
            last = self._stop.wait(pause)
            started = time.monotonic()
            try:
                self._mirror.attempt(self._mirror.rewrite)
            except CorruptMapError as error:
                log.warning("%s is no longer updated: %s", self._mirror.path, error)
                return
            # A large map is rewritten less often, so that it takes a twentieth of the time at most.
            pause = max(REWRITE_SECONDS, 20 * (time.monotonic() - started))

    def finish(self) -> None:
        """Rewrite once more, and stop."""
        self._stop.set()
        self._thread.join()
