"""A round robot in a simulated home: a low laser, a camera on a pan-tilt head, a planner and collisions."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from qsr.frames.frame import Frame, Rgbd
from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera
from qsr.geometry.grids import FREE, INSCRIBED, LETHAL, UNKNOWN, Grid, Pose2, along
from qsr.geometry.routes import Routes, nearest_passable
from qsr.sim.home import Home
from qsr.sim.occupancy import occupancy
from qsr.sim.render import KINECT, Renderer
from qsr.sim.sensor import SensorNoise
from qsr.sim.tour import EYE_HEIGHT, camera_pose

RADIUS, HEIGHT = 0.22, 1.3
SPEED, TURN_RATE = 0.5, 1.2
"""The most, in metres and radians a second."""
GOAL_TOLERANCE, YAW_TOLERANCE = 0.1, 0.1
RESTING_TILT = -0.35
_LASER_HEIGHTS, _LASER_RANGE = (0.14, 0.2), 8.0
_MARGINS = (0.13, 0.07, 0.02)
"""The planner keeps as far from things as it can, of these."""


class SimulatedRobot:
    """With `known`, its costmap is whole from the start, as from a map file; else the laser fills it in."""

    def __init__(
        self, home: Home, start: Pose2 | None = None, *, known: bool = True, camera: Camera = KINECT
    ) -> None:
        self.camera, self._known = camera, known
        self.change_home(home)
        roomiest = self._solid.points(self.clearance == self.clearance.max())[0]
        self.pose = start or Pose2(*roomiest.tolist())
        self.pan, self.tilt = 0.0, RESTING_TILT
        """Of the head, in radians to the left and upwards."""
        self.time = self.travelled = 0.0
        self.collisions = 0
        self.obstacles: Grid | None = None
        """A second source for the planner's costmap, such as the mapped solids."""
        self._scanned = np.full(self._laser.cells.shape, known)
        self._path: list[Floats] = []
        self._goal: Pose2 | None = None
        self._touching, self._noise = False, SensorNoise()

    def change_home(self, home: Home) -> None:
        """Its objects may have moved; its walls may not."""
        # Lit only when a frame is asked for: an arm may change the home twice before that.
        self.home, self._renderer = home, cache(partial(Renderer, home))
        self._laser, self._solid = occupancy(home, *_LASER_HEIGHTS), occupancy(home, 0.03, HEIGHT)
        self.clearance = self._solid.distance_to(self._solid.cells != FREE)
        """True metres to anything that the robot could touch, on the grid of its costmap."""

    def costmap(self) -> Grid:
        """What the laser has seen, inflated by the robot's radius. It sees a table as four legs."""
        grid = self._laser
        if not self._known:
            self._scan()
        cells = np.where(self._scanned, grid.cells, np.int8(UNKNOWN))
        cells[(cells == FREE) & (grid.distance_to(cells == LETHAL) < RADIUS)] = INSCRIBED
        return replace(grid, cells=cells)

    def set_goal(self, goal: Pose2) -> Floats | None:
        """Plan, and follow the plan in `step`. Returns the (N, 2) path, or None if there is none."""
        self.stop()
        grid = self.costmap()
        blocked = (grid.cells == LETHAL) | (grid.cells == UNKNOWN)
        if (extra := self.obstacles) is not None:
            blocked |= grid.mask(extra.points(extra.cells == LETHAL))
        clearance, here = grid.distance_to(blocked), self.pose.position
        for margin in _MARGINS:
            passable = clearance >= RADIUS + margin
            ends = [nearest_passable(grid, passable, blocked, end, 0.3) for end in (here, goal.position)]
            if ends[0] is None or ends[1] is None or grid.sample(clearance, goal.position) < RADIUS:
                continue
            routes = Routes(grid, passable, ends[0], grid.resolution)
            if grid.sample(routes.reachable, ends[1]):
                self._goal, self._path = goal, [*routes.path(ends[1]), goal.position]
                return np.vstack([here, *self._path])
        return None

    @property
    def driving(self) -> bool:
        return self._goal is not None

    def stop(self) -> None:
        self._goal, self._path = None, []

    def step(self, seconds: float) -> bool:
        """Let time pass, following the plan if there is one. False if the robot ran into something."""
        self.time += seconds
        while seconds > 0 and (goal := self._goal):
            speed, turn_rate, duration = self._next_move(goal)
            if not self._move(speed, turn_rate, min(seconds, duration)):
                self.stop()
                return False
            seconds -= duration
        return True

    def command(self, speed: float, turn_rate: float, seconds: float) -> bool:
        """Move as on `cmd_vel`. False if the robot ran into something."""
        self.time += seconds
        return self._move(np.clip(speed, -SPEED, SPEED), np.clip(turn_rate, -TURN_RATE, TURN_RATE), seconds)

    def aim(self, point: Floats) -> None:
        x, y, z = point - [self.pose.x, self.pose.y, EYE_HEIGHT]
        self.pan = math.remainder(math.atan2(y, x) - self.pose.yaw, math.tau)
        self.tilt = math.atan2(z, math.hypot(x, y))

    @property
    def camera_to_world(self) -> Floats:
        return camera_pose((self.pose.x, self.pose.y, EYE_HEIGHT), self.pose.yaw + self.pan, self.tilt)

    def frame(self) -> Frame:
        """What the camera shows now. It is rendered when it is loaded."""
        pose, renderer, noise = self.camera_to_world, self._renderer, self._noise
        rng = np.random.default_rng([self.home.seed, round(1000 * self.time)])

        def load() -> Rgbd:
            view = renderer().render(self.camera, pose)
            return Rgbd(noise.color(view.color, rng), noise.depth(view.depth, self.camera, rng), self.camera)

        return Frame(self.time, noise.pose(pose, rng), load)

    def _next_move(self, goal: Pose2) -> tuple[float, float, float]:
        """Speed, turn rate and for how long. Like Nav2, it stops as soon as it is within the tolerances."""
        while self._path:
            x, y = self._path[0] - self.pose.position
            short = 0.9 * GOAL_TOLERANCE * (math.dist(self._path[0], goal[:2]) < 1e-9)
            if (way := math.hypot(x, y) - short) > 1e-3:
                turn = math.remainder(math.atan2(y, x) - self.pose.yaw, math.tau)
                if abs(turn) > 1e-6:
                    return 0, math.copysign(TURN_RATE, turn), abs(turn) / TURN_RATE
                return SPEED, 0, way / SPEED
            del self._path[0]
        turn = math.remainder(goal.yaw - self.pose.yaw, math.tau)
        if abs(turn) < YAW_TOLERANCE:
            self.stop()
            return 0, 0, 0
        return 0, math.copysign(TURN_RATE, turn), (abs(turn) - 0.9 * YAW_TOLERANCE) / TURN_RATE

    def _move(self, speed: float, turn_rate: float, seconds: float) -> bool:
        count = math.ceil(abs(speed) * seconds / 0.02) + 1
        for _ in range(count):
            x, y, yaw = self.pose
            way, heading = speed * seconds / count, yaw + turn_rate * seconds / count / 2
            after = Pose2(x + way * math.cos(heading), y + way * math.sin(heading), 2 * heading - yaw)
            before, room = self._solid.sample(self.clearance, np.array([[x, y], after[:2]]))
            if room < min(RADIUS, before):
                self.collisions += not self._touching
                self._touching = True
                return False
            self.pose = after._replace(yaw=math.remainder(after.yaw, math.tau))
            self.travelled += abs(way)
            self._touching &= not way
        return True

    def _scan(self) -> None:
        grid, angles = self._laser, np.linspace(0, math.tau, 1440, endpoint=False)
        ends = self.pose.position + _LASER_RANGE * np.column_stack([np.cos(angles), np.sin(angles)])
        beams = along(self.pose.position, ends, grid.resolution / 2)
        hits = grid.sample(grid.cells, beams, UNKNOWN) != FREE
        self._scanned |= grid.grown(grid.mask(beams[np.cumsum(hits, axis=1) - hits == 0]), grid.resolution)
