"""The objects in `map.db` and the log of their operations. Call these inside a transaction.

The log keeps only what each operation overwrote, so the past is read backwards from the present.
"""

import json
import time
from collections.abc import Iterable

from pydantic import TypeAdapter

from qsr.errors import MapError
from qsr.scene.database import Database
from qsr.scene.operations import Add, Change, Edit, Operation, Remove
from qsr.scene.reasons import DUPLICATE, RETRACTED
from qsr.scene.records import ObjectId, SceneObject, differing_fields, id_number

_RECORDS = TypeAdapter(list[SceneObject])


def find(database: Database, id: ObjectId) -> SceneObject | None:
    record = database.value("SELECT record FROM objects WHERE key = ?", str(id))
    return None if record is None else SceneObject.model_validate_json(record)


def find_survivor(database: Database, id: ObjectId) -> SceneObject | None:
    """Like `find`, but following merges."""
    while (heir := database.value("SELECT merged_into FROM objects WHERE key = ?", str(id))) is not None:
        id = heir
    return find(database, id)


def find_removed(database: Database, id: ObjectId) -> SceneObject | None:
    """An object as it was when it was last removed."""
    record = database.value(
        "SELECT undo FROM operations WHERE key = ? AND kind = 'remove' ORDER BY revision DESC LIMIT 1",
        str(id),
    )
    return None if record is None else SceneObject.model_validate_json(record)


def was_used(database: Database, id: ObjectId) -> bool:
    return database.value("SELECT 1 FROM objects WHERE key = ?", str(id)) is not None


def next_id(database: Database) -> int:
    id: int = database.get("next_id")
    while was_used(database, id):
        id += 1
    database.set("next_id", id + 1)
    return id


def all_objects(database: Database) -> dict[str, SceneObject]:
    rows = database.run("SELECT record FROM objects WHERE record IS NOT NULL ORDER BY rowid")
    objects: dict[str, SceneObject] = {}
    while chunk := rows.fetchmany(500):
        records = _RECORDS.validate_json(f"[{','.join(str(record) for (record,) in chunk)}]")
        objects.update((str(item.id), item) for item in records)
    return objects


def all_aliases(database: Database) -> dict[str, str]:
    return dict(database.run("SELECT key, merged_into FROM objects WHERE merged_into IS NOT NULL"))


def touched_since(database: Database, revision: int) -> tuple[dict[str, SceneObject | None], dict[str, str]]:
    """The present state of what changed after `revision` (None if removed), and the aliases among it."""
    rows = database.run(
        "SELECT key, record, merged_into FROM objects"
        " WHERE key IN (SELECT key FROM operations WHERE revision > ?) ORDER BY rowid",
        revision,
    ).fetchall()
    objects = {key: SceneObject.model_validate_json(record) if record else None for key, record, _ in rows}
    return objects, {key: heir for key, _, heir in rows if heir is not None}


def first_revision(database: Database) -> int:
    """The earliest revision that the log reaches back to, though maybe without its refinements."""
    first = database.value("SELECT min(revision) FROM operations")
    return int(database.get_or("history_from", database.get("revision") if first is None else first - 1))


def oldest_revision(database: Database) -> int:
    """The earliest revision after which the log has every operation."""
    return int(database.get_or("whole_from", None) or first_revision(database))


def revision_at(database: Database, moment: float) -> int:
    """The revision that the map had at that time, or the first that the log knows."""
    found = database.value(
        "SELECT revision FROM operations WHERE time <= ? ORDER BY revision DESC LIMIT 1", moment
    )
    return first_revision(database) if found is None else int(found)


def changes_since(database: Database, revision: int, id: ObjectId | None = None) -> list[Change]:
    """Of all objects or of one, oldest first."""
    if id is None:
        state, _ = touched_since(database, revision)
        return _read_backwards(database, state, "revision > ?", revision)[::-1]
    state = {str(id): find(database, id)}
    return _read_backwards(database, state, "key = ? AND revision > ?", str(id), revision)[::-1]


def last_removals(database: Database, most: int, author: str | None) -> list[Change]:
    """Of the objects that were there and have gone, newest first."""
    condition = (
        "kind = 'remove' AND merged_into IS NULL AND reason NOT IN (?, ?) AND author = coalesce(?, author)"
        " AND revision = (SELECT max(revision) FROM operations AS same WHERE same.key = operations.key)"
    )
    return _read_backwards(database, {}, condition, DUPLICATE, RETRACTED, author, most=most)


def _read_backwards(
    database: Database, state: dict[str, SceneObject | None], condition: str, *values: object, most: int = -1
) -> list[Change]:
    """`state` starts as the present of the objects concerned."""
    changes = []
    for number, author, when, kind, key, reason, undo, heir in database.run(
        "SELECT revision, author, time, kind, key, reason, undo, merged_into FROM operations"
        f" WHERE {condition} ORDER BY revision DESC LIMIT ?",
        *values,
        most,
    ).fetchall():
        after = state.get(key)
        before = None if kind == "add" else SceneObject.model_validate(dict(after or ()) | json.loads(undo))
        state[key] = before
        operation = _operation(before, after, reason, None if heir is None else json.loads(heir))
        changes.append(Change(number, author, when, operation, before, after))
    return changes


def objects_at(database: Database, revision: int) -> dict[str, SceneObject]:
    objects = all_objects(database)
    for change in reversed(changes_since(database, revision)):
        if change.before is not None:
            objects[str(change.before.id)] = change.before
        elif change.after is not None:
            objects.pop(str(change.after.id), None)
    return objects


def store_objects(database: Database, objects: Iterable[SceneObject]) -> None:
    """Write records without logging them, and keep the count of ids beyond theirs."""
    highest = 0
    for item in objects:
        database.run(
            "INSERT INTO objects (key, record) VALUES (?, ?)"
            " ON CONFLICT (key) DO UPDATE SET record = excluded.record, merged_into = NULL",
            str(item.id),
            item.model_dump_json(exclude_defaults=True),
        )
        highest = max(highest, id_number(item.id) or 0)
    if highest >= database.get("next_id"):
        database.set("next_id", highest + 1)


def _operation(
    before: SceneObject | None, after: SceneObject | None, reason: str, heir: ObjectId | None
) -> Operation:
    if before is not None:
        return (
            Edit(before.id, differing_fields(before, after), reason)
            if after
            else Remove(before.id, heir, reason)
        )
    if after is None:
        raise MapError("the log of operations does not fit the objects")
    return Add(after, reason)


class Batch:
    """The operations of one transaction. Each gets its own revision."""

    def __init__(self, database: Database, author: str) -> None:
        self.database = database
        self.author = author
        self.changes: list[Change] = []
        self._first: int = database.get("revision") + 1
        self._time = time.time()

    def record(
        self, before: SceneObject | None, after: SceneObject | None, reason: str, heir: ObjectId | None = None
    ) -> None:
        """Turn `before` into `after`, where None is absence, and log it."""
        operation = _operation(before, after, reason, heir)
        key = str(operation.object.id if isinstance(operation, Add) else operation.id)
        undo = None
        if after is not None:
            store_objects(self.database, [after])
            if before is not None:
                undo = before.model_dump_json(include=set(differing_fields(before, after)))
        elif before is not None:
            undo = before.model_dump_json(exclude_defaults=True)
            alias = None if heir is None else str(heir)
            self.database.run("UPDATE objects SET record = NULL, merged_into = ? WHERE key = ?", alias, key)
            self.database.run("DELETE FROM evidence WHERE key = ?", key)
            self.database.run(  # A sighting of its duplicate was one of the heir.
                "UPDATE objects SET seen = (SELECT max(seen) FROM objects WHERE key IN (?1, ?2))"
                " WHERE key = ?1",
                *(alias, key),
            )
        revision = self._first + len(self.changes)
        self.database.run(
            "INSERT INTO operations (revision, batch, author, time, kind, key, reason, undo, merged_into)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(revision, self._first, self.author, self._time, type(operation).__name__.lower(), key, reason),
            *(undo, None if heir is None else json.dumps(heir)),
        )
        self.database.set("revision", revision)
        self.changes.append(Change(revision, self.author, self._time, operation, before, after))
