"""Holds keyframes back while their poses may not be in the map's frame, and finds where the map is."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import motion
from qsr.mapping.agreement import Agreement
from qsr.mapping.album import CAPACITY
from qsr.mapping.alignment import align
from qsr.mapping.reframing import level_to_map
from qsr.mapping.updater import Updater
from qsr.mapping.view import View
from qsr.scene.records import Keyframe, SceneObject
from qsr.scene.store import MapStore

Held = tuple[Keyframe, View]

_LEAST_JUMP = np.array([0.4, np.radians(20)])
_TOP_SPEED = np.array([1.0, 4.0])
"""Metres and radians a second."""
_PATIENCE = 15
"""Keyframes between attempts to recognise the place."""


@dataclass(frozen=True)
class Jump:
    expected: Floats
    """Where the camera would be had it gone on as before."""
    is_possible: bool
    """Whether it could really have got there in the time, as on a swinging head or with frames lost."""


class Jumps:
    """Tells a pose that leapt from one that moved, by the steps before it."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[Floats, Floats, float]] = {}
        self._steps: defaultdict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=30))

    def check(self, camera: str, pose: Floats, stamp: float) -> Jump | None:
        if camera not in self._last:
            self._last[camera] = pose, pose, stamp
            return None
        before, last, then = self._last[camera]
        steps, step = self._steps[camera], motion(last, pose)
        usual = np.sort(steps, axis=0)[-min(2, len(steps))] if steps else np.inf
        steps.append(step)
        if not (step > np.maximum(_LEAST_JUMP, 3 * usual)).any():
            self._last[camera] = last, pose, stamp
            return None
        # The other cameras may be about to make the same jump.
        self._last = {camera: (pose, pose, stamp)}
        # After a long silence the robot may have been carried, or its localiser restarted.
        possible = stamp - then < 3 and (step < np.maximum(_LEAST_JUMP, _TOP_SPEED * (stamp - then))).all()
        return Jump(last @ np.linalg.inv(before) @ last, bool(possible))


class Cause(Enum):
    START = auto()
    """The map is from an earlier run."""
    JUMP = auto()
    LOOP = auto()
    """The views went through surfaces from a while ago."""


class Bearings:
    """One spell of doubt. With `before`, only what was mapped before that keyframe counts."""

    def __init__(
        self,
        store: MapStore,
        make_updater: Callable[[MapStore], Updater],
        cause: Cause,
        before: int | None = None,
    ) -> None:
        self._store, self._make_updater, self.cause, self.before = store, make_updater, cause, before
        self.held: deque[Held] = deque(maxlen=CAPACITY)
        self._agreements: deque[Agreement] = deque(maxlen=2 * _PATIENCE)
        self._unsketched = 0
        self._sketch: tuple[MapStore, Updater] | None = None
        self._resources = ExitStack()
        self.lost = False
        """Whether the views have contradicted the map."""

    def hold(self, keyframe: Keyframe, view: View, agreement: Agreement) -> None:
        self.held.append((keyframe, view))
        self._agreements.append(agreement)
        self._unsketched += 1
        self.lost |= len(self.held) > 1 and self._agreement.conflicts

    @property
    def _agreement(self) -> Agreement:
        return sum(self._agreements, Agreement())

    @property
    def confirmed(self) -> bool:
        return len(self.held) >= (_PATIENCE if self.lost else 2) and self._agreement.confirms

    @property
    def due(self) -> bool:
        """Whether it is time to try `locate`."""
        return self._unsketched >= _PATIENCE

    @property
    def nearly_due(self) -> bool:
        return self._unsketched >= _PATIENCE - 1

    def may_be_change(self, at_end: bool) -> bool:
        """With steady poses and no better place for the views, it is the world that has changed."""
        return self.cause is Cause.LOOP and (at_end or len(self.held) >= 3 * _PATIENCE)

    def locate(self) -> tuple[Floats, int] | None:
        """The motion that lays the held views on the map, and a keyframe that saw the same objects."""
        if not self._unsketched:
            return None
        if self._sketch is None:
            folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="qsr-")))
            store = self._resources.enter_context(MapStore.create(folder))
            self._sketch = store, self._make_updater(store)
        store, updater = self._sketch
        for keyframe, view in list(self.held)[-self._unsketched :]:
            updater.propose(keyframe.id, view).commit(store, updater.author)
        updater.catch_up(completely=True).commit(store, updater.author)
        self._unsketched = 0
        labels = {item.label for item in store.scene}
        known = [item for item in self._store.scene if item.label in labels]
        if self.before is not None:
            known = [item for item in known if self._anchor(item) < self.before]
        if (found := align(store, self._store, known)) is None:
            return None
        earlier = int(np.median([self._anchor(item) for item in found.landmarks]))
        return np.linalg.inv(level_to_map(self._store)) @ found.motion, earlier

    def _anchor(self, item: SceneObject) -> int:
        evidence = self._store.evidence(item.id)
        return evidence.keyframe if evidence else 0

    def close(self) -> None:
        self._resources.close()
