"""Taking operations back by logging their opposites. Call it inside a writing transaction."""

from qsr.errors import MapError
from qsr.scene import ledger, rules
from qsr.scene.database import Database
from qsr.scene.events import IN_THE_WORLD, Event
from qsr.scene.frame_moves import FrameMoves
from qsr.scene.history import carried
from qsr.scene.operations import PERSON, Change
from qsr.scene.reasons import UNDO_OF
from qsr.scene.records import differing_fields


def undo(database: Database, revision: int | None, whole_commit: bool) -> list[Change]:
    revisions = _chosen(database, revision, whole_commit)
    batch, moves = ledger.Batch(database, PERSON), FrameMoves(database)
    logged = ledger.changes_since(database, revisions[0] - 1)
    events = [carried(Event.of(change), moves) for change in logged]
    chosen = [event for event in events if revisions[0] <= event.revision <= revisions[-1]]
    later: dict[str, list[Event]] = {}
    for event in events[len(chosen) :]:
        if event.kind in (*IN_THE_WORLD, "merged", "retracted"):
            later.setdefault(str(event.object.id), []).append(event)
    for event in reversed(chosen):
        _reverse(batch, event, _standing(later.get(str(event.object.id), [])))
    if not batch.changes:
        raise MapError(f"nothing to undo: the map is already as it was before revision {revisions[0]}")
    return batch.changes


def _chosen(database: Database, revision: int | None, whole_commit: bool) -> list[int]:
    if revision is None:
        revision, whole_commit = _last_standing(database), True
    commit = None
    if 0 < revision <= (newest := database.get("revision")):
        commit = database.value("SELECT batch FROM operations WHERE revision = ?", revision)
    if commit is None:
        raise MapError(f"the log has no revision {revision}; 'qsr log' lists them, up to {newest}")
    if not whole_commit:
        return [revision]
    rows = database.run("SELECT revision FROM operations WHERE revision >= ?1 AND batch = ?1", commit)
    return sorted(number for (number,) in rows)


def _last_standing(database: Database) -> int:
    """Passes over undos and what they undid, so that repeating one walks back."""
    undone: set[str] = set()
    rows = database.run("SELECT revision, reason FROM operations ORDER BY revision DESC").fetchall()
    for revision, reason in rows:
        if str(revision) in undone:
            continue
        if not reason.startswith(UNDO_OF):
            return int(revision)
        undone.add(reason.removeprefix(UNDO_OF))
    raise MapError("nothing to undo: the log has no operation that still stands")


def _reverse(batch: ledger.Batch, event: Event, later: list[Event]) -> None:
    """`later` holds what has happened to the object since, but for refinements, which give way."""
    item, reason = event.object, f"{UNDO_OF}{event.revision}"
    refusal = f"cannot undo revision {event.revision}"
    if event.kind == "frame moved":
        raise MapError(f"{refusal}: it moved the whole map into the robot's new frame")
    if event.old_frame and (event.after is None or event.fields.keys() & {"center", "orientation"}):
        raise MapError(f"{refusal}: the frame has moved since, so the old position is not known")
    present = ledger.find(batch.database, item.id)
    if any(other.reason == reason for other in later) or (present is None and event.before is None):
        return  # Taken back already.
    if conflict := _conflict(event, later):
        raise MapError(
            f"{refusal}: the {item.label!r:.60} (id {item.id!r:.60}) was {conflict.kind} since,"
            f" in revision {conflict.revision}; undo that first"
        )
    if event.before is None or event.after is None or present is None:
        batch.record(present, event.before, reason)
        return
    old = differing_fields(event.after, event.before)
    released = set(event.after.pinned) - set(event.before.pinned)
    restored = set(event.before.pinned) - set(event.after.pinned)
    old["pinned"] = rules.pins(set(present.pinned) - released | restored)
    if (result := present.model_copy(update=old)) != present:
        batch.record(present, result, reason)


def _standing(events: list[Event]) -> list[Event]:
    """Without each pair of an operation and its undo."""
    standing = {f"{UNDO_OF}{event.revision}": event for event in events}
    for name, event in reversed(list(standing.items())):
        if name in standing and event.reason in standing:
            del standing[name], standing[event.reason]
    return list(standing.values())


def _conflict(event: Event, later: list[Event]) -> Event | None:
    fields = event.fields.keys() - {"pinned"}
    whole = event.before is None or event.after is None
    return next((e for e in reversed(later) if whole or not e.fields or fields & e.fields.keys()), None)
