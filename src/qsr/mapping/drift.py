"""Keeps the poses in step with the map when their source drifts, or corrects itself.

A source that holds its frame is more exact over a building than depth is, so its poses are used as given.
Once it is known to drift, each view is laid on the map instead.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import motion, transform, turn_about, yaw_of
from qsr.mapping.agreement import Agreement
from qsr.mapping.parts import KEYFRAME, moved_surfels
from qsr.mapping.tracking import Fit, Tracker
from qsr.mapping.trail import Bend, Trail
from qsr.mapping.updater import Updater
from qsr.mapping.view import View

RECENT = 60
"""Keyframes. Surfaces that are older than this close a loop when they are seen again."""
_LEAST_LOOP = 8.0
"""Metres since old surfaces last agreed. After less, what contradicts them is a change in the world."""
_EVIDENCE = 100
"""The keyframes over which a source is judged."""


@dataclass(frozen=True)
class _Seen:
    surfels: Floats
    position: Floats


@dataclass(frozen=True)
class _Doubt:
    """By how much depth disagreed with the source over one step."""

    keyframe: int
    motion: Floats
    travel: float


class Drift:
    def __init__(self, pose_to_level: Floats, *, tracking: bool | None) -> None:
        """With `tracking` None, it starts once the source is seen to drift."""
        self.pose_to_level, self.tracking = pose_to_level, tracking
        self._trail = Trail()
        self._last: dict[str, _Seen] = {}
        self._doubts: defaultdict[str, deque[_Doubt]] = defaultdict(lambda: deque(maxlen=_EVIDENCE))
        self._agreements: deque[Agreement] = deque(maxlen=4)
        self._unconfirmed_way = 0.0

    @property
    def contradicted(self) -> bool:
        """Whether the last views went through old surfaces, as at the end of a loop too wide to track."""
        agreement = sum(self._agreements, Agreement())
        return agreement.is_elsewhere or (agreement.conflicts and self._unconfirmed_way > _LEAST_LOOP)

    def follow(self, keyframe: int, camera: str, view: View, updater: Updater) -> tuple[View, Bend | None]:
        """The view as it should be mapped, and how the map must bend before that."""
        tracker, last = Tracker(view), self._last.get(camera)
        self._trail.add(keyframe, view.position)
        moved: Floats = np.eye(4)
        bend = None
        if self.tracking:
            moved, bend = self._track(keyframe, tracker, updater.surface(view))
        elif last is not None and (fit := tracker.fit(last.surfels, 0.08)):
            if fit.before < 0.6 and (back := self.bridge(camera, view, view.camera_to_level)) is not None:
                self._doubts.clear()
                moved, bend = self._take_jump(keyframe, view, back)
            elif self.tracking is None:
                moved, bend = self._check_source(keyframe, view, last, fit, self._doubts[camera])
        view = self._move(view, moved, bend)
        self._last[camera] = _Seen(moved_surfels(tracker.sample, moved), view.position)
        self._agreements.append(updater.agreement(view, before=keyframe - RECENT))
        if last is not None and camera == next(iter(self._last)):
            self._unconfirmed_way += float(np.linalg.norm(view.position - last.position))
        if self._agreements[-1].confirms:
            self._unconfirmed_way = 0.0
        return view, bend

    def bridge(self, camera: str, view: View, expected: Floats) -> Floats | None:
        """After a jump: the motion that lays `view` on the keyframe before, if it is about at `expected`."""
        turn = yaw_of(expected @ np.linalg.inv(view.camera_to_level))
        guess = turn_about(view.position, turn, expected[:3, 3] - view.position)
        last = self._last.get(camera)
        fit = last and Tracker(view.moved(guess)).fit(last.surfels, 0.3)
        return fit.motion @ guess if fit and fit.is_firm and fit.after > 0.9 and fit.coverage > 0.3 else None

    def rejoin(self, keyframe: int, view: View, moved: Floats, earlier: int | None) -> Bend | None:
        """Take in a view that `moved` lays on the map: on what `earlier` saw, or else on the latest part."""
        self._agreements.clear()
        self._doubts.clear()
        bend = None
        if earlier is None:
            moved, bend = self._take_jump(keyframe, view, moved)
        else:
            self._trail.add(keyframe, view.position)
            if self._could_be_drift(earlier, view, moved):
                bend = self._trail.close(earlier, moved)
                moved, self.tracking = bend.of(keyframe), self.tracking is not False
        self._move(view, moved, bend)
        self._last.clear()
        return bend

    def forgive(self) -> None:
        """What contradicted the map was a change in the world."""
        self._agreements.clear()
        self._unconfirmed_way = 0.0

    def _move(self, view: View, moved: Floats, bend: Bend | None) -> View:
        self.pose_to_level = moved @ self.pose_to_level
        if bend is not None:
            self._last.clear()
            self._agreements.clear()
        return view.moved(moved)

    def _track(self, keyframe: int, tracker: Tracker, surfels: Floats) -> tuple[Floats, Bend | None]:
        anchors = surfels[:, KEYFRAME]
        old = anchors < keyframe - RECENT
        loop = tracker.fit(surfels[old], 0.3)
        if loop and loop.coverage > 0.2 and loop.after > 0.75:
            earlier = int(np.median(anchors[old][loop.matched]))
            if loop.shift < 0.04 or loop.after < loop.before + 0.05:
                self._trail.tie(earlier)
                old[:] = False
            # Furniture that was pushed a little fits too, but a robot that was just here has not drifted.
            elif (
                loop.is_firm
                and loop.after > loop.before + 0.15
                and loop.shift < 0.05 + 0.03 * self._trail.slack(earlier)
            ):
                bend = self._trail.close(earlier, loop.motion)
                return bend.of(keyframe), bend
        fit = tracker.fit(surfels[~old], 0.04)
        if fit and fit.after > 0.6 and fit.after >= fit.before - 0.02 and fit.coverage > 0.15:
            self._trail.tie(int(np.median(anchors[~old][fit.matched])))
            return fit.motion, None
        return np.eye(4), None

    def _check_source(
        self, keyframe: int, view: View, last: _Seen, fit: Fit, doubts: deque[_Doubt]
    ) -> tuple[Floats, Bend | None]:
        if fit.after < 0.8 or fit.coverage < 0.25:
            return np.eye(4), None
        doubts.append(_Doubt(keyframe, fit.motion, float(np.linalg.norm(view.position - last.position))))
        if not _add_up(doubts):
            return np.eye(4), None
        self.tracking = True
        motions = list(accumulate((doubt.motion for doubt in doubts), np.matmul, initial=np.eye(4)))
        bend = Bend(np.array([0, *(doubt.keyframe for doubt in doubts)]), np.array(motions))
        return motions[-1], self._trail.apply(bend)

    def _take_jump(self, keyframe: int, view: View, back: Floats) -> tuple[Floats, Bend | None]:
        """`back` undoes the jump. If it only made up for drift, the way since the last one takes it up."""
        self._trail.add(keyframe, transform(back, view.position))
        if self.tracking or not self._could_be_drift(0, view, back):
            return back, None
        return np.eye(4), self._trail.close(0, np.linalg.inv(back))

    def _could_be_drift(self, earlier: int, view: View, moved: Floats) -> bool:
        way = self._trail.slack(earlier)
        distance, angle = motion(view.camera_to_level, moved @ view.camera_to_level)
        return bool(angle < np.radians(2 + 0.8 * way) and distance < 0.1 + way * (0.03 + angle / 2))


def _add_up(doubts: deque[_Doubt]) -> bool:
    """Whether these are drift. Jitter cancels out, and a camera's faults show without travel too."""
    turns, rises, way = np.array([(yaw_of(d.motion), d.motion[2, 3], d.travel) for d in doubts]).T
    turns = np.degrees(turns)
    return bool(
        2.5 + 1.5 * np.linalg.norm(turns) < abs(turns.sum()) < 3 * way.sum()
        or abs(rises.sum()) > 0.06 + 2 * np.linalg.norm(rises) + 0.002 * way.sum()
    )
