"""Opening a map on disk, to read it or to change it."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from qsr.errors import InputError, MapError
from qsr.geometry.arrays import Floats
from qsr.scene import folder, frame_moves, ledger, pruning, rules, sensed, undoing
from qsr.scene.captions import Caption, read_caption, write_caption
from qsr.scene.database import CorruptMapError, Database
from qsr.scene.folder import DATABASE_NAME
from qsr.scene.following import DatabaseFollower, PathFollower, collector_paused, no_map
from qsr.scene.map_files import read_map_file
from qsr.scene.operations import Change, Operation
from qsr.scene.records import Evidence, Keyframe, ObjectId, Scale, checked_axes
from qsr.scene.scene_map import SceneMap
from qsr.scene.scene_text import Header, SceneText
from qsr.scene.sensed import Cell
from qsr.scene.text_mirror import TEXT_NAME, Rewriter, TextMirror

AnyPath = str | os.PathLike[str]


def open_map(path: AnyPath) -> SceneMap:
    """Load a map folder or a `scene.md`. The result follows the disk each time you call its `refresh()`."""
    scene = SceneMap()
    try:
        scene._follow = PathFollower(_map_path(path), scene)
    except OSError as error:
        raise MapError(f"cannot open {path}: {error.strerror}") from None
    return scene


def import_map(file: AnyPath, path: AnyPath) -> SceneMap:
    """Make a new map at `path` from an object list or a `scene.md`, keeping its ids."""
    with collector_paused():
        folder.create(Path(path).expanduser(), read_map_file(Path(file).expanduser()))
        return open_map(path)


def _map_path(path: AnyPath) -> Path:
    given = Path(path).expanduser()
    return given.parent if given.name == DATABASE_NAME and given.is_file() else given


class MapStore:
    """A map that is open for changes. Any thread may use it, and several processes may have it open."""

    def __init__(self, path: Path) -> None:
        """Use `create` or `open`."""
        self.path = path
        self.scene = SceneMap()
        """Current as of the last `commit` or `scene.refresh()`."""
        self.limits = pruning.HistoryLimits()
        """How much of the past commits leave."""
        self._run: int | None = None
        with ExitStack() as stack:
            self._database = stack.enter_context(closing(Database(path / DATABASE_NAME)))
            if not self._database.writable:
                raise MapError(f"{path} is read-only, so the map can be queried but not changed")
            self._database.check_pages()
            self._database.add_columns()
            self._follower = DatabaseFollower(self._database, self.scene)
            stack.callback(self._follower.history.close)
            # Its own connection, so that rendering the text never holds up a commit.
            self._mirror = TextMirror(stack.enter_context(closing(Database(path / DATABASE_NAME))))
            self._mirror.attempt(self._mirror.rewrite)
            self._follower.catch_up(self.scene)
            stack.callback(Rewriter(self._mirror).finish)
            self.scene._follow = self._refresh
            self._resources = stack.pop_all()

    @classmethod
    def create(
        cls, path: AnyPath, *, frame: str = "map", up: Iterable[float] = (0, 0, 1), scale: Scale = "measured"
    ) -> "MapStore":
        """Make an empty map in a new or empty folder."""
        folder.create(Path(path).expanduser(), SceneText(Header(**vars(checked_axes(frame, up, scale))), []))
        return cls.open(path)

    @classmethod
    def open(cls, path: AnyPath) -> "MapStore":
        """Open a map folder, rebuilding a damaged or missing `map.db` from `scene.md`."""
        home = _map_path(path).absolute()
        if home.is_file():
            raise MapError(f"{home} is a file; 'qsr import' makes a map that can be changed from it")
        if not (home / DATABASE_NAME).exists():
            if not (home / TEXT_NAME).exists():
                raise no_map(home)
            folder.recover(home, f"{home / DATABASE_NAME} is missing")
        try:
            return cls(home)
        except CorruptMapError as damage:
            folder.recover(home, str(damage))
        return cls(home)

    def __enter__(self) -> "MapStore":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Bring `scene.md` up to date and let go of the map. `scene` stays readable."""
        self.scene._follow = None
        self._resources.close()

    def _refresh(self, scene: SceneMap) -> bool:
        self._mirror.attempt(self._mirror.take_edit)
        return self._follower.catch_up(scene)

    @property
    def text_problem(self) -> str | None:
        """What is wrong with a person's edit of `scene.md`, while something is."""
        return self._mirror.problem

    @property
    def sensed_to_map(self) -> Floats:
        """How the map's frame has moved since the map was begun."""
        with self._database.reading():
            return sensed.sensed_to_map(self._database)

    def start_run(self, source: str) -> int:
        """Become the map's one mapper until `close`. Later keyframes and structure belong to this run."""
        with ExitStack() as stack:
            if self._run is None:
                stack.enter_context(folder.locked(self.path))
            with self._database.writing():
                run = sensed.write_run(self._database, source)
            self._resources.push(stack.pop_all())
        self._run = run
        return run

    def new_id(self) -> int:
        """An id that no object has had, and that no other call in any process gets."""
        with self._database.writing(durable=False):
            return ledger.next_id(self._database)

    def new_keyframe_id(self) -> int:
        with self._database.writing(durable=False):
            return sensed.next_keyframe_id(self._database)

    def commit(
        self,
        operations: Iterable[Operation] = (),
        *,
        author: str,
        evidence: Mapping[Any, Evidence] | None = None,
        keyframes: Iterable[Keyframe] = (),
        structure: Mapping[tuple[str, Cell], Floats] | None = None,
        structure_voxel_size: float = 0.05,
        frame_motion: Floats | None = None,
        captions: Mapping[Any, Caption] | None = None,
        scaled_by: float | None = None,
    ) -> list[Change]:
        """Store all of it or none of it, on disk before this returns, and say what took effect.

        Unless `author` is `PERSON`, changes to pinned fields are dropped, and so are operations on an object
        that has been removed. `evidence` is by object id. `structure` maps (kind, cell) to the (N, 3) points
        that replace that chunk; no points delete it. `frame_motion` moves all evidence, keyframes and
        structure, to go with operations that move every object. `captions`, by id, notes the values that
        the mapper's reviews are to leave standing. `scaled_by` enlarges the structure and declares the scale
        set, to go with operations, evidence and keyframes that are enlarged likewise.
        """
        database, operations = self._database, list(operations)
        to_map = self.sensed_to_map if frame_motion is None else frame_motion @ self.sensed_to_map
        evidence_rows = [sensed.evidence_row(id, item, to_map) for id, item in (evidence or {}).items()]
        keyframe_rows = [sensed.keyframe_row(keyframe, to_map) for keyframe in keyframes]
        chunks = [
            sensed.chunk_row(*key, points, structure_voxel_size, to_map)
            for key, points in (structure or {}).items()
        ]
        with database.writing():
            batch = ledger.Batch(database, author)
            for operation in operations:
                rules.apply(batch, operation)
            for row in evidence_rows:
                sensed.write_evidence(database, row)
            for id, caption in (captions or {}).items():
                write_caption(database, id, caption)
            for row in keyframe_rows:
                sensed.write_keyframe(database, row, self._run)
            for row in chunks:
                sensed.write_chunk(database, row, self._run)
            if frame_motion is not None:
                database.set("sensed_to_map", to_map.tolist())
            if scaled_by is not None:
                sensed.note_scale(database, scaled_by)
            frame_moves.note(database, batch.changes)
            pruning.prune_if_due(database, self.limits)
        self._follower.catch_up(self.scene)
        return batch.changes

    def undo(self, revision: int | None = None, *, batch: bool = False) -> list[Change]:
        """Take back one operation, with `batch` its whole commit, or by default the last commit that stands.

        The undo is logged as a person's. If a later change conflicts, nothing is undone.
        """
        with self._database.writing():
            changes = undoing.undo(self._database, revision, batch)
        self._follower.catch_up(self.scene)
        return changes

    def set_terms(self, terms: Iterable[Mapping[str, Any]]) -> None:
        """Keep the user's own vocabulary entries with the map, in place of any earlier ones."""
        try:
            plain = json.loads(json.dumps([dict(term) for term in terms], allow_nan=False))
        except (TypeError, ValueError) as error:
            raise InputError(f"vocabulary entries must be plain JSON: {error}") from None
        with self._database.writing():
            self._database.set("terms", plain)
        self._follower.catch_up(self.scene)

    def set_problem(self, problem: str | None) -> None:
        """Tell every reader why the map's positions do not hold in the robot's frame; None when they do."""
        if problem != self.scene.pose_problem:
            with self._database.writing():
                self._database.set("problem", problem)
            self._follower.catch_up(self.scene)

    def changes_since(self, revision: int) -> list[Change]:
        """Everyone's logged operations after `revision`, oldest first."""
        with self._database.reading():
            return ledger.changes_since(self._database, revision)

    def evidence(self, id: ObjectId) -> Evidence | None:
        """Its points come back as the centres of their voxels, sorted."""
        with self._database.reading():
            return sensed.read_evidence(self._database, id)

    def caption(self, id: ObjectId) -> Caption | None:
        with self._database.reading():
            return read_caption(self._database, id)

    def keyframes(self) -> list[Keyframe]:
        with self._database.reading():
            return sensed.read_keyframes(self._database)

    def structure(self, kind: str, cell: Cell | None = None) -> Floats:
        """The (N, 3) voxel centres of one chunk, or of every chunk of a kind."""
        with self._database.reading():
            return sensed.read_structure(self._database, kind, cell)
