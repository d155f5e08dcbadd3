"""The connection to `map.db`: its schema, transactions and errors."""

import json
import os
import sqlite3
import struct
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from qsr.errors import MapError
from qsr.scene.records import Axes
from qsr.scene.scene_text import FORMAT

APPLICATION_ID = int.from_bytes(b"QSRm", "big")
BUSY_SECONDS = 60

# Tables, columns with defaults and meta keys may be added within a format: readers name what they use.
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE objects (key TEXT NOT NULL UNIQUE, record TEXT, merged_into TEXT, seen REAL);
CREATE TABLE operations (
    revision INTEGER PRIMARY KEY, batch INTEGER NOT NULL, author TEXT NOT NULL, time REAL NOT NULL,
    kind TEXT NOT NULL, key TEXT NOT NULL, reason TEXT NOT NULL, undo TEXT, merged_into TEXT);
CREATE INDEX operations_by_object ON operations (key);
CREATE TABLE evidence (
    key TEXT PRIMARY KEY, keyframe INTEGER NOT NULL, last_seen REAL NOT NULL, embedding_model TEXT NOT NULL,
    embedding_shape TEXT, embedding BLOB, voxels BLOB NOT NULL, thumbnail BLOB NOT NULL);
CREATE INDEX evidence_by_keyframe ON evidence (keyframe);
CREATE TABLE frame_moves (revision INTEGER PRIMARY KEY, old_to_new BLOB);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, source TEXT NOT NULL, time REAL NOT NULL, run_to_map BLOB NOT NULL);
CREATE TABLE keyframes (
    id INTEGER PRIMARY KEY, run INTEGER, stamp REAL NOT NULL, source TEXT NOT NULL,
    camera_to_world BLOB NOT NULL);
CREATE TABLE structure (
    kind TEXT NOT NULL, x INTEGER NOT NULL, y INTEGER NOT NULL, z INTEGER NOT NULL, run INTEGER,
    voxels BLOB NOT NULL, PRIMARY KEY (kind, x, y, z));
"""

ADDED_COLUMNS = (("evidence", "views", "BLOB"), ("objects", "caption", "TEXT"))
"""A map lacks them until a `MapStore` opens it, so readers must do without."""

_COLUMNS = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"

# SQLite reports these as operational errors, like a full disk, but they come from the file's contents.
_SIGNS_OF_DAMAGE = ("no such table", "no such column", "Could not decode", "unsupported file format")


class CorruptMapError(MapError):
    """`map.db` is damaged."""


def _disconnect(connection: sqlite3.Connection, lock: AbstractContextManager[object]) -> None:
    with lock:  # At exit, another thread may be in the middle of a transaction.
        connection.close()


class Database:
    """One connection, which any thread may use inside `reading()` or `writing()`."""

    def __init__(self, path: Path, *, new: bool = False) -> None:
        self.path = path
        self.writable = os.access(path.parent, os.W_OK) and (new or os.access(path, os.W_OK))
        # Without a write-ahead log beside it, a file in a read-only folder opens only as immutable.
        self._immutable = not self.writable and not Path(f"{path}-wal").exists()
        self._lock = threading.RLock()
        mode = "rwc" if new else "rw" if self.writable else "ro&immutable=1" if self._immutable else "ro"
        with self._explained():
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={mode}",
                uri=True,
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
        self._close = weakref.finalize(self, _disconnect, self._connection, self._lock)
        self._identity = self._identify()
        try:
            with self._explained():
                if new:
                    self._connection.executescript(f"BEGIN; {SCHEMA} COMMIT; PRAGMA journal_mode = WAL;")
                self._check_format()
        except MapError:
            self._close()
            raise

    def _check_format(self) -> None:
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise CorruptMapError(f"{self.path} is damaged (it is not a QSR map)")
        if (found := self.value("PRAGMA user_version")) > FORMAT:
            raise MapError(f"{self.path} has format {found}, and this QSR reads up to {FORMAT}; upgrade QSR")

    def check_pages(self) -> None:
        """Read the whole file, for damage that loading the objects would not meet."""
        with self.reading():
            verdict = self.value("PRAGMA quick_check(1)")
            with closing(sqlite3.connect(":memory:")) as pattern:
                pattern.executescript(SCHEMA)
                if not set(pattern.execute(_COLUMNS)) <= set(self.run(_COLUMNS)):
                    verdict = "its tables have changed"
        if verdict != "ok":
            raise CorruptMapError(f"{self.path} is damaged ({verdict.splitlines()[-1]})")

    def has_column(self, table: str, column: str) -> bool:
        return self.value("SELECT 1 FROM pragma_table_info(?) WHERE name = ?", table, column) is not None

    def add_columns(self) -> None:
        with self.reading():
            if all(self.has_column(table, column) for table, column, _ in ADDED_COLUMNS):
                return
        with self.writing():
            for table, column, kind in ADDED_COLUMNS:
                if not self.has_column(table, column):
                    self.run(f"ALTER TABLE {table} ADD COLUMN {column} {kind}")

    def _identify(self) -> object:
        try:
            status = self.path.stat()
        except OSError:
            return None
        if self._immutable:
            return status.st_ino, status.st_mtime_ns, Path(f"{self.path}-wal").exists()
        return status.st_dev, status.st_ino

    def is_replaced(self) -> bool:
        """Whether `path` no longer leads to the file that this connection reads."""
        return self._identify() != self._identity

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise MapError(f"cannot store {error.object!r:.60} in {self.path}: not valid Unicode") from None
        except (sqlite3.Error, ValueError, zlib.error, struct.error) as error:
            cause = str(error).partition("\n")[0][:100] or "unreadable"
            of_use = isinstance(error, sqlite3.Error) and type(error) is not sqlite3.DatabaseError
            if of_use and not cause.startswith(_SIGNS_OF_DAMAGE):
                raise MapError(f"cannot use {self.path}: {cause}") from error
            raise CorruptMapError(f"{self.path} is damaged ({cause})") from error

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Everything read inside belongs to one revision."""
        with self._lock, self._explained(), self._connection:
            self.run("BEGIN")
            yield

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[None]:
        """One transaction. One that is not `durable` survives a crash, but maybe not a power cut."""
        with self._lock, self._explained(), self._connection:
            if self.is_replaced():
                raise MapError(f"{self.path} was deleted or replaced while it was open; open the map again")
            self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self.run("BEGIN IMMEDIATE")
            yield

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    def value(self, statement: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(statement, *values).fetchall()
        return rows[0][0] if rows else None

    def get(self, key: str) -> Any:
        stored = self.value("SELECT value FROM meta WHERE key = ?", key)
        if stored is None:
            raise CorruptMapError(f"{self.path} is damaged (it has no {key})")
        return json.loads(stored)

    def get_or(self, key: str, default: object) -> Any:
        """For a key that a map has only once it is needed."""
        stored = self.value("SELECT value FROM meta WHERE key = ?", key)
        return default if stored is None else json.loads(stored)

    def set(self, key: str, value: object) -> None:
        self.run(
            "INSERT INTO meta VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            key,
            json.dumps(value),
        )

    def axes(self) -> Axes:
        return Axes(frame=self.get("frame"), up=self.get("up"), scale=self.get_or("scale", "measured"))

    def stamp(self) -> object:
        """Differs after any commit, by this connection or another."""
        with self._lock, self._explained():
            return self.value("PRAGMA data_version"), self._connection.total_changes

    def close(self) -> None:
        with self._lock:
            # If this fails, what was committed is still in the log, where the next opening finds it.
            with suppress(MapError), self._explained():
                if self._close.alive and self.writable and not self.is_replaced():
                    # Readers keep the log from being deleted; emptying it leaves map.db complete by itself.
                    self.run("PRAGMA busy_timeout = 200")
                    self.run("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            self._close()
