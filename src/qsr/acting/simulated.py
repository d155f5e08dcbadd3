"""The simulated robot with a mapper on board, for errands without ROS."""

import math
from collections.abc import Callable

import numpy as np

from qsr.acting.robot import Code, DriveFailure, Stance
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import Solids
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.mapping.mapper import Mapper
from qsr.sim.robot import RESTING_TILT, SimulatedRobot

_NAMING_EVERY = 6
_SWEEP = [(pan, tilt) for tilt, way in ((-0.6, 1), (-0.15, -1)) for pan in np.linspace(-3, 3, 11)[::way]]


class MappingRobot:
    """Implements `Robot`. Time is simulated, so mapping keeps up with a frame every `tick` seconds."""

    def __init__(
        self, body: SimulatedRobot, mapper: Mapper, settings: RobotSettings, tick: float = 0.4
    ) -> None:
        self._tick = tick
        self.body, self._mapper, self._settings = body, mapper, settings
        self.track = [body.pose.position]
        """Where it has been."""

    def now(self) -> float:
        return self.body.time

    def stance(self) -> Stance:
        return Stance(self.body.pose, 0.0)

    def costmap(self) -> Grid:
        return self.body.costmap()

    def drive(self, goal: Pose2, go_on: Callable[[], bool]) -> None:
        body = self.body
        body.pan, body.tilt = 0.0, RESTING_TILT
        self._plan(goal)
        try:
            while body.driving and go_on():
                if not body.step(self._tick):
                    raise DriveFailure(Code.NAV2_FAILED, "The robot ran into something.")
                self.track.append(body.pose.position)
                self._mapper.add(body.frame())
                if len(self.track) % _NAMING_EVERY == 0 and body.driving:
                    self._settle()
                    self._plan(goal)
        finally:
            body.stop()

    def look_at(self, point: Floats) -> bool:
        self.body.aim(point)
        for _ in range(3):
            self.body.step(2.0)
            self._mapper.add(self.body.frame())
        self._settle()
        return True

    def look_around(self, go_on: Callable[[], bool]) -> None:
        for pan, tilt in _SWEEP:
            if not go_on():
                break
            self.body.pan, self.body.tilt = math.remainder(pan, math.tau), tilt
            self.body.step(2 * self._tick)
            self._mapper.add(self.body.frame())
        self._settle()

    def _plan(self, goal: Pose2) -> None:
        self.body.obstacles = Solids.of(self._mapper.scene, self._settings, 0.0).costmap()
        if self.body.set_goal(goal) is None:
            raise DriveFailure(Code.NAV2_FAILED, "The planner found no path.")

    def _settle(self) -> None:
        while self._mapper.pending:
            self._mapper.catch_up()
