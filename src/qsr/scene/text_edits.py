"""From a person's edit of `scene.md` to operations."""

import logging
from dataclasses import dataclass

from qsr.errors import InputError
from qsr.scene import ledger, rules, text_rooms
from qsr.scene.database import Database
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.records import ObjectId, Record, SceneObject, differing_fields, id_number
from qsr.scene.renaming import kinds_kept
from qsr.scene.scene_text import RoomHeading, SceneText
from qsr.scene.vocabulary import load_vocabulary

REASON = "edited scene.md"

log = logging.getLogger(__name__)


class _Saved(Record):
    """How a saved file differed from its revision.

    An editor that does not reload saves that revision again, and only what differs from its last save is new.
    """

    revision: int
    entries: dict[str, SceneObject | None] = {}  # noqa: RUF012
    renumbered: dict[str, int] = {}  # noqa: RUF012
    rooms: dict[str, str] = {}  # noqa: RUF012


@dataclass(frozen=True)
class TextEdit:
    revision: int
    original: dict[str, SceneObject]
    entries: dict[str, SceneObject | None]
    """Those that are not as in `original`; None for a deleted one."""
    rooms: dict[str, RoomHeading]
    """The headings that were changed, by the name in `original`."""
    heading_lines: dict[str, int]


def keep_originals(database: Database, claimed: int | None) -> None:
    """Copy out what a broken file will be compared with once it is fixed, so that the log need not wait.

    `claimed` is the revision in its header. Call it inside a writing transaction.
    """
    text = database.get("text")
    kept = database.get_or("originals", {}) if text["revision"] is None else {}
    missing = [
        revision
        for revision in {text["revision"], claimed}
        if revision is not None and str(revision) not in kept and _is_in_log(database, revision)
    ]
    for revision in missing:
        objects = ledger.objects_at(database, revision).values()
        kept[str(revision)] = [item.model_dump(exclude_defaults=True) for item in objects]
    if missing:
        database.set("originals", kept)
        database.set("text", text | {"revision": None})


def _is_in_log(database: Database, revision: int) -> bool:
    return bool(ledger.oldest_revision(database) <= revision <= database.get("revision"))


def _original(database: Database, revision: int) -> dict[str, SceneObject] | None:
    if _is_in_log(database, revision):
        return ledger.objects_at(database, revision)
    kept = database.get_or("originals", {}).get(str(revision))
    return None if kept is None else {str(fields["id"]): SceneObject(**fields) for fields in kept}


def compare(database: Database, text: SceneText) -> TextEdit:
    """Compare a text with the revision that it came from. Call it inside a reading transaction."""
    revision, newest = text.header.revision, database.get("revision")
    if revision is None or (original := _original(database, revision)) is None:
        problem = "the header has no revision" if revision is None else f"this map has no revision {revision}"
        raise InputError(
            f"line {text.header_lines.get('revision', 1)}: {problem};"
            f" write '- revision: {newest}' to make the map match the file"
        )
    for name, value in database.axes():
        if name in text.header_lines and getattr(text.header, name) != value:
            raise InputError(
                f"line {text.header_lines[name]}: this map's {name} is {value} and cannot change;"
                " 'qsr import' makes a new map from the file"
            )
    typed = {str(item.id): item for item in text.objects}
    rooms = text_rooms.changed_headings(text.room_headings, original)
    for old, heading in rooms.items():
        for key in heading.keys:
            # "Replace all" changes the entries' lines too, which must not pin each of them to the room.
            if key in original and (original[key].room, typed[key].room) == (old, heading.name):
                typed[key] = typed[key].model_copy(update={"room": old})
    entries: dict[str, SceneObject | None] = {key: None for key in original if key not in typed}
    entries.update((key, item) for key, item in typed.items() if item != original.get(key))
    lines = {heading.name: heading.line for heading in text.room_headings}
    return TextEdit(revision, original, entries, rooms, lines)


def commit_edit(database: Database, edit: TextEdit) -> None:
    """Call it inside a writing transaction. Committing the same edit again changes nothing."""
    last = _Saved.model_validate(database.get("last_edit") or {"revision": edit.revision})
    if last.revision != edit.revision:
        last = _Saved(revision=edit.revision)
    if not (edit.entries or edit.rooms or last.entries or last.rooms):
        return
    batch = ledger.Batch(database, PERSON)
    _rename_rooms(batch, edit, last)
    renumbered = dict(last.renumbered)
    issued = database.get("next_id")
    for key in last.entries | edit.entries:
        old = last.entries.get(key, edit.original.get(key))
        new = edit.entries.get(key, edit.original.get(key))
        id = renumbered.get(key, key)
        if new is None:
            if old is not None and ledger.find(database, id) is not None:
                rules.apply(batch, Remove(id, reason=REASON))
        elif old is not None:
            _edit_entry(batch, id, old, new)
        elif (number := _add_entry(batch, renumbered.get(key, new.id), new, issued)) is not None:
            renumbered[key] = number
    rooms = {old: heading.name for old, heading in edit.rooms.items()}
    saved = _Saved(revision=edit.revision, entries=edit.entries, renumbered=renumbered, rooms=rooms)
    database.set("last_edit", saved.model_dump(exclude_defaults=True))


def _rename_rooms(batch: ledger.Batch, edit: TextEdit, last: _Saved) -> None:
    taken_back = {
        old: RoomHeading(line, old) for old, line in edit.heading_lines.items() if old in last.rooms
    }
    renames = {old: new for old, new in (taken_back | edit.rooms).items() if new.name != last.rooms.get(old)}
    if renames:
        present = ledger.all_objects(batch.database)
        for operation in text_rooms.rename_operations(renames, edit.original, present, REASON):
            rules.apply(batch, operation)


def _edit_entry(batch: ledger.Batch, id: ObjectId, old: SceneObject, new: SceneObject) -> None:
    changes = differing_fields(old, new)
    if not changes:
        return
    present = ledger.find_survivor(batch.database, id)
    if present is None:
        # Removed while the person was typing. They think it is there, and their words must not be lost.
        present = ledger.find_removed(batch.database, id) or old
        rules.apply(batch, Add(present, REASON))
    released, added = set(old.pinned) - set(new.pinned), set(new.pinned) - set(old.pinned)
    changes["pinned"] = rules.pins((set(present.pinned) - released) | added | set(changes))
    if "label" in changes and "alternatives" not in changes:
        vocabulary = load_vocabulary((), batch.database.get("terms"))
        changes["alternatives"] = kinds_kept(present, new.label, vocabulary)
    rules.apply(batch, Edit(present.id, changes, REASON))


def _add_entry(batch: ledger.Batch, id: ObjectId, item: SceneObject, issued: int) -> int | None:
    """Returns the entry's new id, if the one typed was not free."""
    database = batch.database
    removed = ledger.find_removed(database, id) if ledger.find(database, id) is None else None
    if removed is not None and removed.label == item.label:
        rules.apply(batch, Add(removed, REASON))
        _edit_entry(batch, id, removed, item.model_copy(update={"pinned": removed.pinned}))
        return None
    number = id_number(id)
    # A mapper may hold an id below `issued` that it has yet to commit.
    taken = ledger.was_used(database, id) or (number is not None and number < issued)
    fresh = ledger.next_id(database) if taken else None
    if fresh is not None:
        log.warning("The id %r is not free, so %r from scene.md gets the id %d.", id, item.label, fresh)
    rules.apply(batch, Add(item.model_copy(update={"id": id if fresh is None else fresh}), REASON))
    return fresh
