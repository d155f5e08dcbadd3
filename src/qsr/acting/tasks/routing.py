"""A winding way for furniture, with the robot at a fixed offset from it."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from qsr.acting.solids import STEP
from qsr.acting.tasks.site import Site
from qsr.acting.tasks.world import World
from qsr.geometry.arrays import Floats, Mask
from qsr.geometry.grids import Grid, Pose2
from qsr.geometry.routes import Routes

_DETOUR = 3.0
_FIRST_LEGS = (0.3, 0.6, 1.0, 1.5)
_MOST_ENDS = 3


def winding_ways(
    site: Site, world: World, row: int, ends: Floats, poses: Sequence[Pose2], margin: float
) -> Iterator[tuple[Floats, Pose2]]:
    """(N, 2) corners, and where the robot takes hold. They are drawn on a grid, so check each."""
    start = world.xy[row]
    grid = site.grid.window(np.vstack([start, ends]), _DETOUR)
    cells = grid.points(np.ones(grid.cells.shape, bool))
    low = world.solid & (world.high > world.floor + STEP) & (world.low < world.floor + site.robot.height)
    low[[row, *world.loads(row)]] = False
    blocked = (site.grid.sample(site.wall_distance, cells) == 0).reshape(grid.cells.shape)
    blocked |= grid.filled(world.outlines(np.flatnonzero(low)))
    has_room, clearance = ~_touching(grid, blocked, world, row, margin), grid.distance_to(blocked)
    # It stands close to its neighbours at first, and leaves them in a straight line.
    firsts = [
        start + sign * side * leg for leg in _FIRST_LEGS for side in world.sides[row] for sign in (1, -1)
    ]
    for pose in poses:
        discs, radius = site.swept_by_robot(pose, np.zeros((1, 2)))
        fits = [grid.sample(clearance, cells + disc - start) > radius + margin for disc in discs]
        passable = has_room & np.all(fits, axis=0).reshape(has_room.shape)
        usable = [first for first in [start, *firsts] if grid.sample(passable, first)]
        for first in usable[:2] if grid.sample(passable, ends).any() else ():
            routes = Routes(grid, passable, first, grid.resolution)
            for end in ends[grid.sample(routes.reachable, ends)][:_MOST_ENDS]:
                yield np.vstack([start, routes.path(end)[int(first is start) :]]), pose


def _touching(grid: Grid, blocked: Mask, world: World, row: int, margin: float) -> Mask:
    """The cells at which the piece's middle would bring it within `margin` of a blocked one."""
    middle = grid.center(grid.index(world.xy[row]))
    outline = grid.index(world.outlines([row], margin)[0] - world.xy[row] + middle) - grid.index(middle)
    reach = int(np.abs(outline).max())
    shape = np.zeros((2 * reach + 1,) * 2, np.uint8)
    cv2.fillConvexPoly(shape, (outline + reach).astype(np.int32), (1,))
    return np.asarray(cv2.dilate(blocked.view(np.uint8), shape), np.uint8).view(bool)
