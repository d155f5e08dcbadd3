"""Holds keyframes back while their poses may not be in the map's frame, and finds where the map is."""

import tempfile
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import motion
from qsr.mapping.agreement import Agreement
from qsr.mapping.album import CAPACITY
from qsr.mapping.alignment import align
from qsr.mapping.updater import Updater
from qsr.mapping.view import View
from qsr.scene.records import Keyframe
from qsr.scene.store import MapStore

Held = tuple[Keyframe, View]

_LEAST_JUMP = np.array([0.4, np.radians(20)])
_PATIENCE = 15
"""Keyframes between attempts to recognise the place."""


class Jumps:
    """Tells a pose that leapt from one that moved, by the steps before it."""

    def __init__(self) -> None:
        self._last: dict[str, Floats] = {}
        self._steps: defaultdict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=30))

    def leapt(self, camera: str, pose: Floats) -> bool:
        last, self._last[camera] = self._last.get(camera), pose
        if last is None:
            return False
        steps, step = self._steps[camera], motion(last, pose)
        usual = np.sort(steps, axis=0)[-min(2, len(steps))] if steps else np.inf
        steps.append(step)
        return bool((step > np.maximum(_LEAST_JUMP, 3 * usual)).any())


class Bearings:
    """One spell of doubt, which begins with a stored map or a jump in the pose."""

    def __init__(self, store: MapStore, make_updater: Callable[[MapStore], Updater]) -> None:
        self._store, self._make_updater = store, make_updater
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

    def locate(self) -> Floats | None:
        """The motion that takes the map into the frame of the held views, if their objects show it."""
        if not self._unsketched:
            return None
        if self._sketch is None:
            folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="qsr-")))
            store = self._resources.enter_context(MapStore.create(folder, up=self._store.scene.up))
            self._sketch = store, self._make_updater(store)
        store, updater = self._sketch
        for keyframe, view in list(self.held)[-self._unsketched :]:
            updater.propose(keyframe.id, view).commit(store)
        updater.catch_up(completely=True).commit(store)
        self._unsketched = 0
        found = align(store, self._store)
        return None if found is None else np.linalg.inv(found)

    def close(self) -> None:
        self._resources.close()
