"""Frames in, committed operations out."""

import math
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from qsr.errors import MapError, RecordingError
from qsr.frames.frame import Frame
from qsr.geometry.arrays import Floats, Image
from qsr.geometry.poses import is_rigid, levelling
from qsr.mapping import previews
from qsr.mapping.belongings import Belongings
from qsr.mapping.fusion import FusionUpdater
from qsr.mapping.gate import KeyframeGate
from qsr.mapping.kept_frames import FrameKeeper
from qsr.mapping.localiser import Localiser, Step
from qsr.mapping.reframing import level_to_map
from qsr.mapping.rooms import room_operations
from qsr.mapping.scenelm.updater import SceneLmUpdater
from qsr.mapping.scenelm.writer import Tally, Writer
from qsr.mapping.settings import MappingSettings
from qsr.mapping.trail import Bend
from qsr.mapping.updater import Proposal, Updater
from qsr.mapping.view import View
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.models.vlm import open_vlm
from qsr.scene.operations import Change
from qsr.scene.reasons import CARRIED
from qsr.scene.records import Keyframe, Scale
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary, load_vocabulary

UpdaterFactory = Callable[[MapStore, Vocabulary], Updater]

_OWNERS_PER_SLICE = 50
_ROOMS_EVERY = 50
"""Keyframes, at least. Rooms are found in the whole map, so a large one waits longer."""


class Mapper:
    """Builds the map at `path`, or with `resume` continues the one there. Use it from one thread.

    `frame` names the frame that poses are given in, and `up` is the direction against gravity in it.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        frame: str = "map",
        up: Iterable[float] = (0, 0, 1),
        scale: Scale = "measured",
        source: str = "",
        resume: bool = False,
        settings: MappingSettings | None = None,
        updater: UpdaterFactory | None = None,
    ) -> None:
        self._settings = settings = settings or MappingSettings()
        path, up = Path(path).expanduser(), tuple(up)
        exists = path.is_file() or (path.is_dir() and any(path.iterdir()))
        if exists and not resume:
            raise MapError(
                f"{path} already exists: choose another folder, or continue that map with --resume"
            )
        # What can fail comes first, so that a failure leaves no empty map behind.
        load_vocabulary(settings.vocabulary)
        self.tally: Tally | None = None
        """How the vision-language model has fared, if one writes the map."""
        if updater is None:
            updater, self.tally = _chosen_updater(settings)
        with ExitStack() as stack:
            self.store = stack.enter_context(
                MapStore.open(path) if exists else MapStore.create(path, frame=frame, up=up, scale=scale)
            )
            _check_same_world(self.store, frame, up)
            self.store.start_run(source)
            vocabulary = load_vocabulary(settings.vocabulary, self.scene.terms)
            self.store.set_terms(vocabulary.own_terms)
            self._make_updater: Callable[[MapStore], Updater] = lambda store: updater(store, vocabulary)
            self._updater = self._make_updater(self.store)
            stack.pop_all()
        self._thread_pools = ThreadpoolController()
        self._belongings = Belongings(self.store, vocabulary)
        self._gates: dict[str, KeyframeGate] = {}
        self._uncommitted: list[Keyframe] = []
        """With poses in level coordinates, as the map's frame may move before they are stored."""
        self.keyframes, self._followed = 0, self.scene.revision
        self._rooms_found_at = -_ROOMS_EVERY
        self._problem_at_close: str | None = None
        self._localiser = Localiser(self.store, self._updater, self._make_updater, settings)
        self._last_view: View | None = None
        megabytes = settings.keep_keyframes_mb
        self._keeper = FrameKeeper(self.store.path, megabytes, self.store.keyframes()) if megabytes else None

    def __enter__(self) -> "Mapper":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self.finish()
        finally:
            self.close()

    @property
    def scene(self) -> SceneMap:
        return self.store.scene

    def add(self, frame: Frame) -> list[Change]:
        """Map a frame if it shows something new. Its objects appear later: see `catch_up` and `finish`."""
        if frame.camera_to_world is None or not np.isfinite(frame.camera_to_world).all():
            return []
        if not is_rigid(frame.camera_to_world):
            raise RecordingError(f"the pose at {frame.stamp:.2f} s is not a 4x4 rigid transform")
        localiser, pose = self._localiser, self._localiser.level_pose(frame.camera_to_world)
        if (jump := localiser.jump(frame.source, frame.camera_to_world, frame.stamp)) is not None:
            self._gates.clear()
        gate = self._gates.setdefault(frame.source, KeyframeGate(self._settings))
        if not gate.worth_loading(pose, frame.stamp):
            return []
        view = View.of(images := frame.load(), pose, frame.stamp, self._settings.max_range)
        if not gate.admit(view, wanted=self._updater.wants_another_view) and jump is None:
            return []
        keyframe = Keyframe(self.store.new_keyframe_id(), frame.stamp, frame.camera_to_world, frame.source)
        self.keyframes += 1
        if self._keeper:
            self._keeper.keep(keyframe, images)
        # What has been seen is named first, so that it can be recognised.
        changes = self._review() if localiser.searching else []
        return changes + self._carry_out(localiser.place(keyframe, view, jump)) + localiser.keep_up()

    def _carry_out(self, steps: Iterable[Step]) -> list[Change]:
        changes = []
        with self._one_blas_thread():
            for step in steps:
                changes += self._bend(step) if isinstance(step, Bend) else self._map(*step)
        return changes

    def _map(self, keyframe: Keyframe, view: View) -> list[Change]:
        self._uncommitted.append(replace(keyframe, camera_to_world=view.camera_to_level))
        self._last_view = view
        return self._commit(lambda: self._updater.propose(keyframe.id, view))

    def _bend(self, bend: Bend) -> list[Change]:
        self.scene.refresh()
        to_level = np.linalg.inv(level_to_map(self.store))
        stored = [replace(k, camera_to_world=to_level @ k.camera_to_world) for k in self.store.keyframes()]
        self._uncommitted = [
            replace(k, camera_to_world=bend.of(k.id) @ k.camera_to_world)
            for k in stored + self._uncommitted
            if k.id > bend.keyframes[0] or k.id > (stored[-1].id if stored else 0)
        ]
        return [change for proposal in self._updater.bend(bend) for change in self._store(proposal)]

    @property
    def problem(self) -> str | None:
        """Why nothing is being mapped or removed, while the poses contradict the map."""
        return self._problem_at_close or self.scene.pose_problem

    @property
    def pending(self) -> bool:
        """Whether something has been seen that is not in the map yet."""
        return self._updater.pending

    def catch_up(self) -> list[Change]:
        """Name some of what is pending, in a fraction of a second. Call it while no frame is waiting."""
        changes = self._commit(lambda: self._updater.catch_up(completely=False))
        changes += [] if self.pending else self._find_owners(_OWNERS_PER_SLICE)
        rooms_due = self.keyframes - self._rooms_found_at >= max(_ROOMS_EVERY, len(self.scene) // 10)
        return changes + (self._find_rooms() if rooms_due and not self.pending else [])

    def finish(self) -> list[Change]:
        """Name all that is pending. If `problem` is set after this, the last frames were not mapped."""
        changes = self._review() + self._carry_out(self._localiser.take_bearings(now=True))
        changes += self._review() if self.pending else []
        return changes + self._localiser.keep_up(at_end=True) + self._find_owners() + self._find_rooms()

    def _review(self) -> list[Change]:
        return self._commit(lambda: self._updater.catch_up(completely=True), always=True)

    def _find_owners(self, most: float = math.inf) -> list[Change]:
        return self._commit(lambda: Proposal(self._belongings.operations(most)))

    def _find_rooms(self) -> list[Change]:
        self._rooms_found_at = self.keyframes
        return self._commit(lambda: Proposal(room_operations(self.store)))

    def annotated(self) -> Image | None:
        """The last keyframe with the map's objects drawn on it."""
        return None if self._last_view is None else previews.annotated(self._last_view, self.store)

    def cloud(self) -> tuple[Floats, Image]:
        """The objects' points and their colours."""
        return previews.object_cloud(self.store)

    def close(self) -> None:
        with self.store:
            self._problem_at_close = self.problem
            self._localiser.close()

    def _one_blas_thread(self) -> AbstractContextManager[object]:
        """Our matrices are small, and BLAS threads that spin between them take the cores from the models."""
        limit: AbstractContextManager[object] = self._thread_pools.limit(limits=1, user_api="blas")
        return limit

    def _commit(self, propose: Callable[[], Proposal], always: bool = False) -> list[Change]:
        self._follow_carried()
        with self._one_blas_thread():
            proposal = propose()
        if not (always or proposal.operations or proposal.evidence or proposal.structure):
            return []
        return self._store(proposal)

    def _follow_carried(self) -> None:
        """Bring the scene up to date, and the updater with what a task has moved."""
        self.scene.refresh()
        if self._followed != self.scene.revision:
            changes, self._followed = self.store.changes_since(self._followed), self.scene.revision
            for change in changes:
                if change.operation.reason == CARRIED and (item := change.after or change.before):
                    self._updater.follow(item.id)

    def _store(self, proposal: Proposal) -> list[Change]:
        to_map = level_to_map(self.store)
        keyframes = [replace(k, camera_to_world=to_map @ k.camera_to_world) for k in self._uncommitted]
        changes = proposal.commit(self.store, self._updater.author, keyframes)
        self._uncommitted = []
        return changes


def _chosen_updater(settings: MappingSettings) -> tuple[UpdaterFactory, Tally | None]:
    """Loads the models, once for all the updaters that it will make."""
    if settings.updater == "fusion":
        detector, embedder = Detector(settings.models), Embedder(settings.models)
        return partial(FusionUpdater, detector=detector, embedder=embedder), None
    writer = Writer(open_vlm(settings.scenelm, settings.models))
    return partial(SceneLmUpdater, writer=writer, settings=settings.scenelm), writer.tally


def _check_same_world(store: MapStore, frame: str, up: tuple[float, ...]) -> None:
    scene = store.scene
    if scene.scale != "measured" and store.keyframes():
        raise MapError(f"{store.path} was made from images alone, in a frame that no other poses share")
    if scene.frame != frame:
        raise MapError(
            f"{store.path} is in the frame '{scene.frame}', so poses in '{frame}' cannot continue it"
        )
    if levelling(scene.up)[2] @ levelling(up)[2] < np.cos(np.radians(10)):
        theirs, ours = (np.round(vector, 2).tolist() for vector in (scene.up, up))
        raise MapError(f"up is {theirs} in {store.path} but {ours} here, so these poses are of another world")
