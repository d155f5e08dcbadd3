"""From a person's edit of `scene.md` to operations."""

import logging
from dataclasses import dataclass

from qsr.errors import InputError
from qsr.scene import ledger, rules
from qsr.scene.database import Database
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.records import ObjectId, Record, SceneObject, differing_fields, id_number
from qsr.scene.scene_text import SceneText

REASON = "edited scene.md"

log = logging.getLogger(__name__)


class _Saved(Record):
    """How a saved file differed from its revision.

    An editor that does not reload saves that revision again, and only what differs from its last save is new.
    """

    revision: int
    entries: dict[str, SceneObject | None] = {}  # noqa: RUF012
    renumbered: dict[str, int] = {}  # noqa: RUF012


@dataclass(frozen=True)
class TextEdit:
    revision: int
    original: dict[str, SceneObject]
    entries: dict[str, SceneObject | None]
    """Those that are not as in `original`; None for a deleted one."""


def compare(database: Database, text: SceneText) -> TextEdit:
    """Compare a text with the revision that it came from. Call it inside a reading transaction."""
    revision, newest = text.header.revision, database.get("revision")
    if revision is None or not ledger.oldest_revision(database) <= revision <= newest:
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
    original = ledger.objects_at(database, revision)
    typed = {str(item.id): item for item in text.objects}
    entries: dict[str, SceneObject | None] = {key: None for key in original if key not in typed}
    entries.update((key, item) for key, item in typed.items() if item != original.get(key))
    return TextEdit(revision, original, entries)


def commit_edit(database: Database, edit: TextEdit) -> None:
    """Call it inside a writing transaction. Committing the same edit again changes nothing."""
    last = _Saved.model_validate(database.get("last_edit") or {"revision": edit.revision})
    if last.revision != edit.revision:
        last = _Saved(revision=edit.revision)
    if not edit.entries and not last.entries:
        return
    batch = ledger.Batch(database, PERSON)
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
    saved = _Saved(revision=edit.revision, entries=edit.entries, renumbered=renumbered)
    database.set("last_edit", saved.model_dump(exclude_defaults=True))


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
