"""A costmap and the mapped solids together: where a robot fits, and where it can get to."""

import math
from functools import cached_property

import numpy as np

from qsr.acting.robot import Code, Halt
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import Solids, covered
from qsr.geometry.arrays import Floats, Mask
from qsr.geometry.grids import INSCRIBED, LETHAL, UNKNOWN, Grid, Pose2
from qsr.geometry.routes import Routes, nearest_passable

_BACKING_OUT = 0.6


class Terrain:
    """Raises `Halt` unless the robot at `start` is on the costmap, and free to move."""

    def __init__(self, costmap: Grid | None, solids: Solids, robot: RobotSettings, start: Pose2) -> None:
        if (grid := costmap or solids.costmap()) is None:
            raise Halt(Code.UNREACHABLE, "There is no costmap, and no floor has been mapped.")
        self.grid, self.solids, self.robot, self.start = grid, solids, robot, start
        self.lethal: Mask = grid.cells == LETHAL
        self.in_the_way = solids.in_the_way(grid)
        blocked = self.lethal | self.in_the_way | (grid.cells == UNKNOWN)
        blocked[[0, -1]] = blocked[:, [0, -1]] = True
        self.clearance = grid.distance_to(blocked)
        passable = (self.clearance >= robot.inner_radius) & (grid.cells != INSCRIBED)
        place = nearest_passable(
            grid, passable, self.lethal, start.position, robot.inner_radius + _BACKING_OUT
        )
        if place is None:
            where = f"{start.x:.2f}, {start.y:.2f}"
            source = "the costmap" if costmap else "the floor that has been mapped, and there is no costmap"
            raise Halt(Code.UNLOCALISED, f"The robot at {where} is not in free space of {source}.")
        self.routes = Routes(grid, passable, place, min(0.2, 0.7 * robot.inner_radius))

    def room(self, positions: Floats, yaws: Floats, *, snug: bool = False) -> Floats:
        """Metres to spare round the footprint at each pose; below 0 it does not fit.

        Nav2 keeps off the costmap's obstacles by itself, but may stop wide, under a mapped table top.
        `snug` follows a box's ends closely, for an arm that needs every centimetre, and is slower.
        """
        robot, grid = self.robot, self.grid
        spots, radius = (_dots if snug and robot.shape == "box" else _discs)(robot, positions, yaws)
        free = grid.sample(self.clearance, spots).min(axis=1) - radius - grid.resolution
        window = grid.window(spots.reshape(-1, 2), radius + robot.goal_tolerance + 1)
        to_solid = window.sample(window.distance_to(self.solids.in_the_way(window)), spots).min(axis=1)
        sway = robot.length / 2 * math.sin(robot.yaw_tolerance) * (robot.shape == "box")
        slack = math.hypot(robot.goal_tolerance, sway) + grid.resolution / 2
        room: Floats = np.minimum(free, to_solid - radius - slack)
        return room

    @cached_property
    def opaque(self) -> Mask:
        return opaque(self.grid, self.solids)


def opaque(grid: Grid, solids: Solids) -> Mask:
    """What may be a wall: mapped walls, and whatever the laser saw that no furniture accounts for."""
    walls = covered(grid, solids.wall[solids.wall[:, 2] < solids.floor_height + 1.8])
    standing = solids.boxes[solids.boxes[..., 2].min(axis=1) < solids.floor_height + 0.4]
    furniture = grid.grown(grid.mask(solids.things), 0.08) | grid.filled(standing)
    lethal: Mask = grid.cells == LETHAL
    return walls | (lethal & (~furniture | grid.grown(walls, 0.15)))


def _discs(robot: RobotSettings, positions: Floats, yaws: Floats) -> tuple[Floats, float]:
    """(N, discs, 2) centres of discs that together cover the footprint, and their radius."""
    if robot.shape == "round":
        return positions[:, None], robot.width / 2
    short, long = sorted([robot.length, robot.width])
    count = math.ceil(3 * long / short)
    offsets = (np.arange(count) - (count - 1) / 2) * long / count
    axis = yaws + (math.pi / 2 if robot.width > robot.length else 0)
    spots = positions[:, None] + offsets[:, None] * np.column_stack([np.cos(axis), np.sin(axis)])[:, None]
    return spots, math.hypot(short, long / count) / 2


def _dots(robot: RobotSettings, positions: Floats, yaws: Floats) -> tuple[Floats, float]:
    """As `_discs`, but many small ones all over a box."""
    sides = [
        np.linspace(-side / 2, side / 2, math.ceil(side / 0.1) + 1) for side in (robot.length, robot.width)
    ]
    turned = np.exp(1j * yaws)[:, None] * (sides[0][:, None] + 1j * sides[1]).ravel()
    return positions[:, None] + np.stack([turned.real, turned.imag], axis=-1), 0.025
