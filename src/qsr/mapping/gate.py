"""Which frames are worth mapping."""

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import motion, transform
from qsr.mapping.settings import MappingSettings
from qsr.mapping.view import View

LEAST_MOTION = 0.08, np.radians(5)
_MOST_MOTION = 0.4, np.radians(25)


class KeyframeGate:
    """Judges a frame by its pose first, so that most are never decoded, and then by what it adds."""

    def __init__(self, settings: MappingSettings) -> None:
        self._settings = settings
        self._last: View | None = None
        self._last_judged: Floats = np.eye(4)

    def worth_loading(self, camera_to_level: Floats, stamp: float) -> bool:
        return self._is_due(stamp) or _exceeds(self._last_judged, camera_to_level, LEAST_MOTION)

    def admit(self, view: View, *, wanted: bool = False) -> bool:
        last, self._last_judged = self._last, view.camera_to_level
        if not view.depth.any():
            return False
        if (
            last is None
            or wanted
            or self._is_due(view.stamp)
            or _exceeds(last.camera_to_level, view.camera_to_level, _MOST_MOTION)
            or _new_share(view, last) >= self._settings.new_coverage
        ):
            self._last = view
        return self._last is view

    def _is_due(self, stamp: float) -> bool:
        # The clock also goes back, when a bag loops.
        return self._last is None or abs(stamp - self._last.stamp) >= self._settings.revisit_seconds


def _exceeds(start: Floats, end: Floats, limits: tuple[float, float]) -> bool:
    distance, angle = motion(start, end)
    return distance >= limits[0] or angle >= limits[1]


def _new_share(view: View, last: View) -> float:
    """How much of `view` lay outside `last`, was hidden or different there, or is now much nearer."""
    local = view.camera.unproject(view.depth)[::8, ::8].reshape(-1, 3)
    local = local[local[:, 2] > 0]
    sighting = last.sight(transform(view.camera_to_level, local))
    known = ~(np.abs(sighting.gap) > 1) & (sighting.depth < 1.4 * local[sighting.index, 2])
    return 1 - np.count_nonzero(known) / max(len(local), 1)
