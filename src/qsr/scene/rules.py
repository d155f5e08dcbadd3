"""What an operation does, given who wrote it and what has happened to its object meanwhile."""

from collections.abc import Iterable
from typing import Any

from qsr.errors import MapError
from qsr.scene import ledger
from qsr.scene.captions import sparing_caption
from qsr.scene.ledger import Batch
from qsr.scene.operations import PERSON, Add, Edit, Operation, Remove
from qsr.scene.reasons import CARRIED, FRAME_MOVED, MOVED, SEEN_BETTER
from qsr.scene.records import PINNABLE, ObjectId, SceneObject, checked_object

# These describe a model's doubt about its label, and a person's label leaves none.
_CERTAIN: dict[str, Any] = {"confidence": 1.0, "alternatives": {}}


def apply(batch: Batch, operation: Operation) -> None:
    if isinstance(operation, Add):
        _add(batch, operation)
    elif isinstance(operation, Edit):
        _edit(batch, operation)
    else:
        _remove(batch, operation)


def pins(names: Iterable[str]) -> tuple[str, ...]:
    wanted = set(names)
    return tuple(name for name in PINNABLE if name in wanted)


def _add(batch: Batch, operation: Add) -> None:
    # Checked again, because `model_copy` checks nothing and one bad record would spoil the whole map.
    item = checked_object(vars(operation.object), f"cannot add object {operation.object.id!r}")
    if ledger.find(batch.database, item.id) is not None:
        raise MapError(f"cannot add object {item.id!r}: the map already has that id")
    if batch.author == PERSON and not item.pinned and not ledger.was_used(batch.database, item.id):
        item = item.model_copy(update={"pinned": pins(item.model_dump(exclude_defaults=True))})
    batch.record(None, item, operation.reason)


def _present(batch: Batch, id: ObjectId, *, follow_merges: bool) -> SceneObject | None:
    """None if a program names an object that has gone, since it cannot know what others just committed."""
    item = (ledger.find_survivor if follow_merges else ledger.find)(batch.database, id)
    if item is None and not ledger.was_used(batch.database, id):
        raise MapError(f"the map has no object {id!r}")
    if item is None and batch.author == PERSON:
        raise MapError(f"object {id!r} has been removed")
    return item


def _edit(batch: Batch, operation: Edit) -> None:
    before = _present(batch, operation.id, follow_merges=batch.author == PERSON)
    if before is None:
        return
    changes = dict(operation.changes)
    if str(changes.pop("id", operation.id)) != str(operation.id):
        raise MapError(f"cannot edit object {operation.id!r}: an id never changes")
    if batch.author == PERSON:
        changes.setdefault("pinned", pins([*before.pinned, *changes]))
    elif operation.reason not in (FRAME_MOVED, CARRIED):  # A pin does not hold a thing in its place.
        locked = {"pinned", *before.pinned, *(_CERTAIN if "label" in before.pinned else ())}
        changes = {name: value for name, value in changes.items() if name not in locked}
        if operation.reason in (SEEN_BETTER, MOVED):
            changes = sparing_caption(batch.database, before, changes)
    _change(batch, before, changes, operation.reason)


def _change(batch: Batch, before: SceneObject, changes: dict[str, Any], reason: str) -> None:
    if "label" in changes and "label" in (changes.get("pinned") or ()):
        changes = _CERTAIN | changes
    after = checked_object(vars(before) | changes, f"cannot edit object {before.id!r}")
    if after != before:
        batch.record(before, after, reason)


def _remove(batch: Batch, operation: Remove) -> None:
    before = _present(batch, operation.id, follow_merges=False)
    if before is None:
        return
    if operation.merged_into is None:
        batch.record(before, None, operation.reason)
        return
    heir = _present(batch, operation.merged_into, follow_merges=True)
    if heir is None or heir.id == before.id:
        return  # Its twin has gone, so it is no longer a duplicate.
    batch.record(before, None, operation.reason, heir.id)
    inherited = {name: getattr(before, name) for name in before.pinned if name not in heir.pinned}
    if inherited:
        inherited["pinned"] = pins([*heir.pinned, *inherited])
        _change(batch, heir, inherited, f"keeps what a person set on {before.id}")
