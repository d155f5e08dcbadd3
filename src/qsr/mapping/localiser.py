"""Decides where each keyframe lies in the map, and keeps the map in the robot's present frame."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from qsr.frames.topics import is_odometry
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import motion
from qsr.mapping.bearings import Bearings, Cause, Held, Jump, Jumps
from qsr.mapping.drift import RECENT, Drift
from qsr.mapping.reframing import level_to_map, move_map
from qsr.mapping.settings import MappingSettings
from qsr.mapping.trail import Bend
from qsr.mapping.updater import Updater
from qsr.mapping.view import View
from qsr.scene.operations import Change
from qsr.scene.records import Keyframe
from qsr.scene.store import MapStore

LOST = "the robot's poses do not fit the map, and it has not yet recognised where it is"
UNCONFIRMED = "odometry begins anew with each boot, and the camera has not yet shown where the robot is"

Step = Held | Bend
"""A keyframe to map, or how the map must bend before the next."""


class Localiser:
    def __init__(
        self,
        store: MapStore,
        updater: Updater,
        make_updater: Callable[[MapStore], Updater],
        settings: MappingSettings,
    ) -> None:
        self._store, self._updater, self._make_updater = store, updater, make_updater
        drifts = is_odometry(store.scene.frame)
        tracking = {"auto": drifts or None, "drifting": True, "exact": False}[settings.poses]
        self._drift = Drift(np.linalg.inv(level_to_map(store)), tracking=tracking)
        self._jumps = Jumps()
        self._bearings = Bearings(store, make_updater, Cause.START) if len(store.scene) else None
        if self._bearings and drifts:
            store.set_problem(UNCONFIRMED)
        self._latest: Keyframe | None = None
        self._followed_at = 0

    def level_pose(self, camera_to_world: Floats) -> Floats:
        return self._drift.pose_to_level @ camera_to_world

    def jump(self, camera: str, camera_to_world: Floats, stamp: float) -> Jump | None:
        """Call it for every frame."""
        return self._jumps.check(camera, camera_to_world, stamp)

    def place(self, keyframe: Keyframe, view: View, jump: Jump | None) -> Iterator[Step]:
        """Take in a keyframe. Carry out each step before taking the next."""
        if view.estimated:  # Too rough to overrule a pose, or to tell where in the map it is.
            self.close(keep_problem=True)
            yield keyframe, view
            return
        if jump is not None and (not jump.is_possible or self._updater.agreement(view).conflicts):
            yield from self._cross_jump(keyframe, view, jump)
        elif self._bearings is None and self._drift.contradicted:
            self._bearings = Bearings(self._store, self._make_updater, Cause.LOOP, keyframe.id - RECENT)
        if self._bearings is None:
            yield from self._follow(keyframe, view)
        else:
            view = self._posed(keyframe, view)
            self._bearings.hold(keyframe, view, self._updater.agreement(view, self._bearings.before))
            yield from self.take_bearings(now=False)

    def take_bearings(self, *, now: bool) -> Iterator[Step]:
        """Release what was held back, once it is known where it belongs."""
        if (bearings := self._bearings) is None:
            return
        found = None
        if not bearings.confirmed:
            if bearings.lost:
                self._store.set_problem(LOST)
            if not (bearings.held and (now or bearings.due)):
                return
            found = bearings.locate()
            if found is None and bearings.lost and not bearings.may_be_change(now):
                return
        self.close(keep_problem=True)
        keyframe, view = bearings.held[0]
        if found and _displaces(found[0], bearings.held[-1][1].camera_to_level):
            earlier = None if bearings.cause is Cause.JUMP else found[1]
            if bend := self._drift.rejoin(keyframe.id, view, found[0], earlier):
                yield bend
        for held in bearings.held:
            yield from self._follow(*held)
        self._drift.forgive()

    @property
    def searching(self) -> bool:
        """Whether the next keyframe may set off a search among the map's objects."""
        return self._bearings is not None and self._bearings.nearly_due

    def keep_up(self, *, at_end: bool = False) -> list[Change]:
        """Move the map into the frame that poses now come in, if they have parted."""
        if self._latest is None or self._bearings is not None:
            return []
        moved = np.linalg.inv(level_to_map(self._store) @ self._drift.pose_to_level)
        pose, waited = self._latest.camera_to_world, self._latest.id - self._followed_at
        # Every object is rewritten, so a large map waits longer, unless it is far out.
        due = at_end or waited >= len(self._store.scene) // 100 or _displaces(moved, pose, slack=5)
        changes = []
        if due and _displaces(moved, pose, slack=0.3 if at_end else 1):
            changes, self._followed_at = move_map(self._store, moved), self._latest.id
        self._store.set_problem(None)
        return changes

    def close(self, *, keep_problem: bool = False) -> None:
        if self._bearings is not None:
            self._bearings.close()
            self._bearings = None
        if not keep_problem:
            # With no robot left to be lost in it, the map is as sound as it was.
            self._store.set_problem(None)

    def _cross_jump(self, keyframe: Keyframe, view: View, jump: Jump) -> Iterator[Step]:
        if self._bearings is None:
            back = self._drift.bridge(keyframe.source, view, self.level_pose(jump.expected))
            if back is not None:
                if bend := self._drift.rejoin(keyframe.id, view, back, None):
                    yield bend
                return
        if jump.is_possible and not self._updater.agreement(view).is_elsewhere:
            return
        # Whatever was held was posed in a frame that has now been given up.
        self.close(keep_problem=True)
        self._bearings = Bearings(self._store, self._make_updater, Cause.JUMP)

    def _follow(self, keyframe: Keyframe, view: View) -> Iterator[Step]:
        self._latest = keyframe
        view, bend = self._drift.follow(
            keyframe.id, keyframe.source, self._posed(keyframe, view), self._updater
        )
        if bend is not None:
            yield bend
        yield keyframe, view

    def _posed(self, keyframe: Keyframe, view: View) -> View:
        pose = self.level_pose(keyframe.camera_to_world)
        return view if np.array_equal(pose, view.camera_to_level) else replace(view, camera_to_level=pose)


def _displaces(moved: Floats, pose: Floats, slack: float = 1) -> bool:
    """Whether a motion of the map matters where the camera is, beyond the error of finding it."""
    distance, angle = motion(pose, moved @ pose)
    return distance > 0.06 * slack or angle > np.radians(1.5) * slack
