"""One map, as the viewer, HTTP and MCP see it."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from qsr.acting.goals import Goal, Request, find_goal
from qsr.acting.settings import RobotSettings
from qsr.errors import InputError, MapError
from qsr.geometry.grids import Grid
from qsr.grounding.answer import Answer
from qsr.grounding.grounder import Grounder
from qsr.scene import corrections
from qsr.scene.events import Event
from qsr.scene.folder import DATABASE_NAME
from qsr.scene.history import History
from qsr.scene.map_files import read_limited
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import AnyPath, MapStore, open_map
from qsr.scene.text_mirror import TEXT_NAME

if TYPE_CHECKING:
    from qsr.field.pictures import Preview
    from qsr.field.previews import Previewer, PreviewRequest

T = TypeVar("T")

MOST_EVENTS = 200
"""Of one object's history, and the most revisions whose events come with one `Changes`."""


class NotFoundError(MapError):
    """The map has no such object, or no such part."""


class ReadOnlyError(MapError):
    """The map cannot be edited here."""


@dataclass(frozen=True)
class Details:
    object: SceneObject
    thumbnail: bytes | None
    """JPEG."""
    last_seen: float | None
    """Seconds since 1970."""
    history: list[Event]
    """The latest events, oldest first, without the mapper's refinements and moves of the frame."""


@dataclass(frozen=True)
class Changes:
    """What brings a copy of the map up to `revision`. Applying it twice does no harm."""

    revision: int
    reset: bool
    """`objects` is the whole map: forget all others."""
    objects: list[SceneObject]
    removed: list[ObjectId]
    events: list[Event]
    """The latest of the log, to show. A map without `map.db` has none."""


class MapService:
    """Any thread may call it. Every call first follows the map on disk, and may block for a moment."""

    def __init__(
        self,
        path: AnyPath,
        *,
        grounder: Grounder | None = None,
        robot: RobotSettings | None = None,
        costmap: Grid | None = None,
        editable: bool = True,
    ) -> None:
        """Without a `costmap`, approach poses go by the floor that was mapped."""
        self._scene = open_map(path)
        given = Path(path).expanduser().absolute()
        self.path = given.parent if given.name == DATABASE_NAME else given
        self.grounder, self.robot = grounder or Grounder(), robot or RobotSettings()
        self._costmap, self._editable = costmap, editable
        self.previewer: Previewer | None = None
        """Set it before the server starts, to offer previews."""
        self._editing = threading.Lock()
        self._lead: tuple[History | None, int] = self._scene.history, 0

    @property
    def scene(self) -> SceneMap:
        """Always the same object, brought up to date. Its `history` reads the rest of `map.db`."""
        self._scene.refresh()
        return self._scene

    @property
    def why_read_only(self) -> str | None:
        """None if the map can be edited."""
        if not self._editable:
            return "editing is turned off on this server"
        if self.path.is_file():
            return f"{self.path.name} is a file; 'qsr import' makes a map that can be changed from it"
        if not all(os.access(p, os.W_OK) for p in (self.path, self.path / DATABASE_NAME) if p.exists()):
            return "the map is read-only, so it can be queried but not changed"
        return None

    def warm(self) -> None:
        """Index the map and load the sentence model. Others may ask meanwhile."""
        self.grounder.warm(self.scene)

    def start_warming(self) -> None:
        # Not a daemon, so that an early exit does not tear a model down while it loads.
        threading.Thread(target=self.warm, name="warm").start()

    def ask(
        self, text: str, *, viewpoint: Iterable[float] | None = None, among: Iterable[ObjectId] | None = None
    ) -> Answer:
        return self.grounder.ask(self.scene, text, viewpoint=viewpoint, among=among)

    def approach(self, request: Request, start: Iterable[float]) -> Goal:
        """`start` is x, y and yaw. Nothing moves."""
        return self._on_one_revision(
            lambda scene: find_goal(
                scene, request, start, self._costmap, robot=self.robot, grounder=self.grounder
            )
        )

    def preview(self, request: "PreviewRequest") -> "Preview":
        if (previewer := self.previewer) is None:
            raise NotFoundError("this server has no radiance field")
        return self._on_one_revision(lambda scene: previewer.preview(scene, request, self._costmap))

    def _on_one_revision(self, work: Callable[[SceneMap], T]) -> T:
        while True:
            scene = self.scene
            revision = scene.revision
            try:
                return work(scene)
            except KeyError:  # Another thread followed the map, and an object went halfway through.
                if scene.revision == revision:
                    raise

    def objects(self, *, label: str | None = None, room: str | None = None) -> list[SceneObject]:
        """In the order of their ids. `label` and `room` must match whole, in any case."""
        items = [item for item in self.scene if _fits(item.label, label) and _fits(item.room, room)]
        return sorted(items, key=lambda item: (isinstance(item.id, str), item.id))

    def object(self, id: ObjectId) -> SceneObject:
        """The object with this id, or the one that it was merged into."""
        if (item := self.scene.get(id)) is None:
            raise NotFoundError(f"the map has no object {id!r:.60}")
        return item

    def thumbnail(self, id: ObjectId) -> bytes | None:
        """The object's best picture, as JPEG."""
        item, history = self.object(id), self._scene.history
        views = history.views(item.id) if history else ()
        return views[0].jpeg if views else None

    def details(self, id: ObjectId) -> Details:
        item, history = self.object(id), self._scene.history
        if history is None:
            return Details(item, None, None, [])
        events = [event for event in history.log(id=item.id) if event.kind not in ("refined", "frame moved")]
        return Details(item, self.thumbnail(item.id), history.last_seen(item.id), events[-MOST_EVENTS:])

    def text(self) -> bytes:
        """`scene.md` as it is on disk, which is a second or so behind a running mapper."""
        self._scene.refresh()
        file = self.path if self.path.is_file() else self.path / TEXT_NAME
        if file.suffix == ".json" or not file.is_file():
            raise NotFoundError(f"this map has no {TEXT_NAME}; 'qsr import' makes one from an object list")
        return read_limited(file)

    def changes_since(self, revision: int | None) -> Changes:
        """With None, or a revision that is too far back or of another map, the whole map."""
        scene = self.scene
        now = scene.revision  # Read first, so that what changes meanwhile is sent again and never missed.
        ids = None if revision is None else scene.changed_since(revision)
        events = self._events(revision or 0, now)
        if ids is None:
            return Changes(now, True, list(scene), [], events)
        items = {id: scene.objects.get(id) for id in ids}
        present = [item for item in items.values() if item]
        return Changes(now, False, present, [id for id, item in items.items() if item is None], events)

    def _events(self, since: int, until: int) -> list[Event]:
        if since >= until or (history := self._scene.history) is None:
            return []
        lead = self._lead_over(history)
        try:
            return history.log(max(since - lead, until - lead - MOST_EVENTS, 0), until - lead)
        except InputError:  # The map was replaced just now.
            return []

    def _lead_over(self, history: History) -> int:
        """A scene's revision keeps growing when a younger map takes its place, and then leads the log."""
        while self._lead[0] is not history:
            stored = _newest(history)
            followed = self.scene.revision
            if _newest(history) == stored:
                self._lead = history, followed - stored
        return self._lead[1]

    def add(self, fields: Mapping[str, Any], *, place: bool = False) -> SceneObject:
        with self._store() as store:
            return corrections.add_object(store, fields, place=place)

    def edit(self, id: ObjectId, fields: Mapping[str, Any]) -> SceneObject:
        """Set and pin these fields, as a person."""
        with self._store() as store:
            return corrections.edit_object(store, self.object(id).id, fields)

    def remove(self, id: ObjectId) -> SceneObject:
        """Returns the object as it last was."""
        with self._store() as store:
            item = self.object(id)
            corrections.remove_object(store, item.id)
            return item

    @contextmanager
    def _store(self) -> Iterator[MapStore]:
        """Opened for each edit, so that `scene.md` has the edit at once, and the map may be replaced."""
        if reason := self.why_read_only:
            raise ReadOnlyError(reason)
        with self._editing, MapStore.open(self.path) as store:
            yield store


def _fits(value: str | None, wanted: str | None) -> bool:
    return wanted is None or (value or "").casefold() == wanted.casefold()


def _newest(history: History) -> int:
    with history.reading() as database:
        return int(database.get("revision"))
