"""Where to look next: at likely places, then at what has never been seen, then at the rest."""

import cv2
import numpy as np

from qsr.acting.likely import Spots
from qsr.acting.terrain import Terrain
from qsr.geometry.arrays import Floats, Mask
from qsr.geometry.cells import one_per_cell
from qsr.geometry.grids import FREE, INSCRIBED, UNKNOWN, Pose2, along

SIGHT = 2.2
"""Metres within which a look around shows a thing the size of a mug well enough to name it."""
_SPACING = 0.4
_MOST_SPOTS = 400
_LOOK_AROUND = 4.0
"""What one costs, in metres of driving."""
_LEAST_GAIN = 3
"""Spots. Fewer are a nook, and not worth a drive."""


class Search:
    """Remembers where the robot has looked from. All else is read afresh, as the maps grow."""

    def __init__(self) -> None:
        self._looked: list[Floats] = []
        self._unreachable: list[Floats] = []

    @property
    def begun(self) -> bool:
        return bool(self._looked)

    def looked_from(self, pose: Pose2) -> None:
        self._looked.append(pose.position)

    def cannot_reach(self, pose: Pose2) -> None:
        self._unreachable.append(pose.position)

    def next_outlook(self, terrain: Terrain, likely: Spots | None) -> Pose2 | None:
        """Without `likely` places it explores, and leaves out what is mapped already."""
        grid = terrain.grid
        outlooks = _thinned(grid.points(terrain.routes.reachable), _SPACING / 2)
        for tried in self._unreachable + self._looked:
            outlooks = outlooks[np.linalg.norm(outlooks - tried, axis=1) > 0.5]
        if not len(outlooks):
            return None
        # It must be able to turn on the spot.
        yaws = np.arange(4) * np.pi / 4 if terrain.robot.shape == "box" else [0.0]
        outlooks = outlooks[
            np.all([terrain.room(outlooks, np.full(len(outlooks), y)) >= 0 for y in yaws], axis=0)
        ]
        outlooks = _thinned(outlooks, _SPACING)
        floor = grid.grown(terrain.routes.reachable, terrain.robot.inner_radius + 0.1) & (grid.cells >= FREE)
        mapped = grid.grown(grid.mask(np.concatenate([terrain.solids.floor, terrain.solids.things])), 0.15)
        tiers = [] if likely is None else [likely]
        for area in [_frontiers(terrain, floor), floor & ~mapped, *[floor] * (likely is not None)]:
            points = _thinned(grid.points(area), _SPACING)
            tiers.append(Spots(points, np.ones(len(points)), on_floor=True))
        return next(filter(None, (self._best(terrain, outlooks, spots) for spots in tiers)), None)

    def _best(self, terrain: Terrain, outlooks: Floats, spots: Spots) -> Pose2 | None:
        """The outlook that shows most for the way there."""
        least = _LEAST_GAIN - 1 if spots.on_floor else 0
        unseen = np.flatnonzero(~_visible(terrain, np.reshape(self._looked, (-1, 2)), spots).any(axis=0))
        unseen = unseen[np.argsort(np.linalg.norm(spots.points[unseen] - terrain.start.position, axis=1))]
        for first in range(0, len(unseen), _MOST_SPOTS):
            chosen = unseen[first : first + _MOST_SPOTS]
            batch = Spots(spots.points[chosen], spots.weights[chosen], spots.on_floor)
            low, high = batch.points.min(axis=0) - SIGHT, batch.points.max(axis=0) + SIGHT
            near = outlooks[((outlooks > low) & (outlooks < high)).all(axis=1)]
            gains = _visible(terrain, near, batch) @ batch.weights
            if (gains > least).any():
                worth = (gains > least) * gains / (terrain.routes.lengths(near) + _LOOK_AROUND)
                position = near[worth.argmax()]
                last_leg = np.diff(terrain.routes.path(position)[-2:], axis=0)[0]
                return Pose2(
                    float(position[0]), float(position[1]), float(np.arctan2(last_leg[1], last_leg[0]))
                )
        return None


def _visible(terrain: Terrain, outlooks: Floats, spots: Spots) -> Mask:
    """(outlooks, spots)."""
    visible: Mask = np.linalg.norm(outlooks[:, None] - spots.points, axis=2) < SIGHT
    pairs = np.nonzero(visible)
    # A spot may lie against a wall or a chair.
    lines = along(outlooks[pairs[0]], spots.points[pairs[1]], 0.05)[:, :-2]
    hidden = terrain.grid.sample(terrain.opaque, lines).any(axis=1)
    if spots.on_floor:  # The first part of the way down to it passes over furniture.
        hidden |= terrain.grid.sample(terrain.in_the_way, lines[:, lines.shape[1] // 3 :]).any(axis=1)
    visible[pairs] = ~hidden
    return visible


def _frontiers(terrain: Terrain, floor: Mask) -> Mask:
    """Free floor beside the unknown, where the opening is wide enough for the robot."""
    grid = terrain.grid
    edge = floor & (grid.cells < INSCRIBED) & grid.grown(grid.cells == UNKNOWN, grid.resolution)
    edge &= ~grid.grown(terrain.lethal, 0.1)
    _, regions, sizes, _ = cv2.connectedComponentsWithStats(edge.view(np.uint8))
    wide = sizes[:, cv2.CC_STAT_AREA] * grid.resolution > terrain.robot.inner_radius
    # Grown, so that even a doorway counts for several spots.
    return grid.grown(edge & wide[np.asarray(regions, np.intp)], _SPACING) & floor


def _thinned(points: Floats, spacing: float) -> Floats:
    return points[one_per_cell(np.pad(points, ((0, 0), (0, 1))), spacing)]
