"""Keeping a `SceneMap` up to date with a map on disk."""

import gc
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qsr.errors import MapError, QsrError
from qsr.scene import folder, ledger
from qsr.scene.database import CorruptMapError, Database
from qsr.scene.folder import DATABASE_NAME
from qsr.scene.history import History
from qsr.scene.map_files import read_map_file
from qsr.scene.scene_map import SceneMap
from qsr.scene.swapping import Signature, settled_signature, signature
from qsr.scene.text_mirror import TEXT_NAME, TextMirror

log = logging.getLogger(__name__)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Records form no cycles, yet looking for some takes half the time of loading many."""
    if running := gc.isenabled():  # Only the thread that will turn it on again turns it off.
        gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


class DatabaseFollower:
    """Follows one database file by its log."""

    def __init__(self, database: Database, scene: SceneMap, least_revision: int = 0) -> None:
        self.database = database
        self._lock = threading.Lock()
        self._stamp = database.stamp()
        with database.reading():
            self._load(scene, least_revision)
            scene.terms, scene.problem = tuple(database.get("terms")), database.get_or("problem", None)
        scene.history = self.history = History(database.path)

    def _load(self, scene: SceneMap, least_revision: int) -> None:
        database = self.database
        self._revision: int = database.get("revision")
        with collector_paused():
            objects = ledger.all_objects(database)
        scene._reset(
            objects, ledger.all_aliases(database), database.axes(), max(self._revision, least_revision)
        )

    def catch_up(self, scene: SceneMap) -> bool:
        database = self.database
        with self._lock:
            stamp = database.stamp()
            if stamp == self._stamp:
                return False
            before = scene.revision, scene.terms
            with database.reading():
                behind = database.get("revision") - self._revision
                if behind < 0 or self._revision < ledger.oldest_revision(database):
                    self._load(scene, scene.revision + max(behind, 1))
                elif behind:
                    scene._update(*ledger.touched_since(database, self._revision), by=behind)
                    self._revision += behind
                if (terms := tuple(database.get("terms"))) != scene.terms:
                    scene.terms = terms
                scene.problem, scene._axes = database.get_or("problem", None), database.axes()
            self._stamp = stamp
            return (scene.revision, scene.terms) != before


class PathFollower:
    """Follows whatever map is at a path: a database while there is one, and otherwise a text."""

    def __init__(self, path: Path, scene: SceneMap) -> None:
        self._path = path.absolute()
        self._lock = threading.Lock()
        self._live: tuple[DatabaseFollower, TextMirror] | None = None
        self._seen: tuple[Signature, ...] = ()
        self._watched = (self._path / DATABASE_NAME, self._path / TEXT_NAME, self._path)
        self._open(scene, 0)

    def __call__(self, scene: SceneMap) -> bool:
        with self._lock:
            before = scene.revision, scene.terms
            if not self._follow_database(scene) and self._signatures() != self._seen:
                try:
                    self._open(scene, scene.revision + 1)
                except QsrError as error:
                    log.warning("%s. Still using the map as it was.", error)
            return (scene.revision, scene.terms) != before

    def _signatures(self) -> tuple[Signature, ...]:
        return tuple(map(signature, self._watched[:2] if self._path.is_dir() else self._watched))

    def _follow_database(self, scene: SceneMap) -> bool:
        """False if there is no longer a database to follow."""
        if self._live is None:
            return False
        follower, mirror = self._live
        try:
            if not follower.database.is_replaced():
                _follow_both(follower, mirror, scene)
                return True
        except CorruptMapError:
            pass  # Opening it afresh recovers it, and says so.
        follower.history.close()
        follower.database.close()
        self._live, self._seen = None, ()
        return False

    def _open(self, scene: SceneMap, least_revision: int) -> None:
        path = self._path
        text = path / TEXT_NAME if path.is_dir() else path
        settled_signature(text)
        self._seen = self._signatures()
        if (path / DATABASE_NAME).exists():
            try:
                self._open_database(scene, least_revision)
                return
            except CorruptMapError as damage:
                if self._recover(str(damage)):
                    self._open_database(scene, least_revision)
                    return
        if not text.exists():
            raise no_map(path)
        with collector_paused():
            read = read_map_file(text)
        objects = {str(item.id): item for item in read.objects}
        scene.history = None
        scene._reset(objects, {}, read.header, max(read.header.revision or 0, least_revision))

    def _recover(self, cause: str) -> bool:
        """False where the text can be read though the folder is read-only or in a mapper's hands."""
        try:
            folder.recover(self._path, cause)
        except MapError as error:
            try:
                read_map_file(self._path / TEXT_NAME)
            except QsrError:
                raise error from None
            log.warning("%s. Reading %s alone.", error, TEXT_NAME)
            return False
        return True

    def _open_database(self, scene: SceneMap, least_revision: int) -> None:
        database = Database(self._path / DATABASE_NAME)
        try:
            live = DatabaseFollower(database, scene, least_revision), TextMirror(database)
            _follow_both(*live, scene)
        except BaseException:
            database.close()
            raise
        self._live = live


def _follow_both(follower: DatabaseFollower, mirror: TextMirror, scene: SceneMap) -> None:
    if mirror.attempt(mirror.take_edit):
        mirror.attempt(mirror.rewrite)
    follower.catch_up(scene)


def no_map(path: Path) -> MapError:
    found = f"has neither {DATABASE_NAME} nor {TEXT_NAME}" if path.exists() else "does not exist"
    return MapError(f"no map: {path} {found}; make one with 'qsr map' or 'qsr import'")
