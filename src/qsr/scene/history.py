"""The past of a stored map: `scene.history`."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from qsr.errors import InputError, MapError
from qsr.geometry.arrays import Floats
from qsr.scene import ledger, moments, sensed
from qsr.scene.database import Database
from qsr.scene.events import Event, by_object, net
from qsr.scene.frame_moves import FrameMoves
from qsr.scene.glimpses import Glimpse
from qsr.scene.operations import Change
from qsr.scene.records import ObjectId

Moment = int | str | datetime
"""A revision, or a time. Text may be either: "12", "today", "2h", "14:30", "2030-01-31T14:30"."""


@dataclass(frozen=True)
class Difference:
    start: int
    end: int
    events: list[Event]
    """One for each object that differs."""


class History:
    """Reads the map as it is on disk, from any thread. Positions are in the map's present frame."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._database: Database | None = None
        self._lock = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Database]:
        with self._lock:
            # Its own connection, so that a question never waits for a commit.
            self._database = database = self._database or Database(self._path)
            with database.reading():
                yield database

    def close(self) -> None:
        """Let go of the file until the next use."""
        with self._lock:
            if self._database is not None:
                self._database.close()
            self._database = None

    def log(
        self, since: Moment = 0, until: Moment | None = None, *, id: ObjectId | None = None
    ) -> list[Event]:
        """What is logged after `since`, of all objects or of one, oldest first."""
        with self.reading() as database:
            if id is not None and not ledger.was_used(database, id):
                raise MapError(f"the map has no object {id!r:.60}, and never had")
            return _between(database, *_revisions(database, since, until), id)

    def diff(self, start: Moment, end: Moment | None = None) -> Difference:
        """The net changes from one state to a later one, which is the present unless given."""
        with self.reading() as database:
            first, last = _revisions(database, start, end)
            if first < (earliest := ledger.first_revision(database)):
                raise InputError(f"the history reaches back only to revision {earliest}")
            stories = by_object(_between(database, first, last))
        return Difference(first, last, [event for story in stories if (event := net(story))])

    def removals(self, most: int = 2000, *, by: str | None = None) -> list[Event]:
        """How the objects that have gone went, newest first. Duplicates and mistakes are not among them."""
        with self.reading() as database:
            return _events(database, ledger.last_removals(database, most, by))

    def keyframes_taken(self) -> int:
        """It rises while a mapper runs."""
        with self.reading() as database:
            return int(database.get("next_keyframe_id")) - 1

    def last_seen(self, id: ObjectId) -> float | None:
        """When a camera last showed the object, also a removed one, in seconds since 1970."""
        with self.reading() as database:
            return sensed.read_sighting(database, id)

    def views(self, id: ObjectId) -> tuple[Glimpse, ...]:
        """The pictures that are kept of the object, best first."""
        with self.reading() as database:
            return sensed.read_views(database, id)

    def embeddings(self, ids: Iterable[ObjectId], model: str) -> dict[ObjectId, Floats]:
        """(views, D) for those of the objects that the mapper embedded with this model."""
        with self.reading() as database:
            return sensed.read_embeddings(database, ids, model)


def _between(database: Database, first: int, last: int, id: ObjectId | None = None) -> list[Event]:
    return _events(database, (c for c in ledger.changes_since(database, first, id) if c.revision <= last))


def _events(database: Database, changes: Iterable[Change]) -> list[Event]:
    moves = FrameMoves(database)
    return [carried(Event.of(change), moves) for change in changes]


def carried(event: Event, moves: FrameMoves) -> Event:
    """In the present frame. A move of the frame is left as it was logged."""
    if event.kind == "frame moved":
        return event
    before, after = (moves.carried(item, event.revision) for item in (event.before, event.after))
    return replace(event, before=before, after=after, old_frame=not moves.reach(event.revision))


def _revisions(database: Database, start: Moment, end: Moment | None) -> tuple[int, int]:
    first = _revision(database, start)
    last = database.get("revision") if end is None else _revision(database, end)
    if first > last:
        raise InputError(f"{start} is later than {end}; give the earlier one first")
    return first, last


def _revision(database: Database, moment: Moment) -> int:
    if isinstance(moment, str) and moment.strip().isdecimal() and len(moment) < 19:
        moment = int(moment)
    if not isinstance(moment, int):
        when = moment.timestamp() if isinstance(moment, datetime) else moments.time_of(moment)
        return ledger.revision_at(database, when)
    if not 0 <= moment <= (newest := database.get("revision")):
        raise InputError(f"this map has no revision {moment}; its newest is {newest}")
    return moment
