"""One drive, watched and judged by the robot's pose and not by the word of its navigation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from qsr.acting.robot import Code, DriveFailure, Robot
from qsr.acting.settings import RobotSettings
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Pose2
from qsr.geometry.routes import path_length
from qsr.scene.records import SceneObject

_HEADWAY = 0.2, 0.5
"""Metres or radians."""
_POSE_ERROR = 0.1
"""Metres and radians that a localiser may shift after Nav2 has stopped."""
_SLOWEST = 0.05
"""Metres a second. A robot that is slower over a whole drive is going round in circles."""


@dataclass(frozen=True)
class Progress:
    stage: str
    """One of driving, looking, searching and exploring."""
    target: SceneObject | None
    goal: Pose2
    path: Floats | None = None
    """(N, 2), as planned at the start of the drive."""
    distance: float = 0.0
    """To `goal`, in a straight line."""


class Driver:
    def __init__(self, robot: Robot, settings: RobotSettings, report: Callable[[Progress], object]) -> None:
        self._robot, self._settings, self.report = robot, settings, report

    def drive(self, goal: Pose2, go_on: Callable[[], bool], progress: Progress) -> bool:
        """True on arrival, and False if `go_on` stopped it. Otherwise it raises `DriveFailure`."""
        robot, settings = self._robot, self._settings
        mark, marked_at, stopped = robot.stance().pose, robot.now(), False
        length = 0 if progress.path is None else path_length(progress.path)
        deadline = marked_at + 2 * settings.stall_seconds + length / _SLOWEST

        def watch() -> bool:
            nonlocal mark, marked_at, stopped
            pose, now = robot.stance().pose, robot.now()
            self.report(replace(progress, distance=pose.offset(goal)[0]))
            if any(change > least for change, least in zip(pose.offset(mark), _HEADWAY, strict=True)):
                mark, marked_at = pose, now
            if now - marked_at > settings.stall_seconds or now > deadline:
                raise DriveFailure(Code.STALLED, "The robot was getting nowhere, so I stopped it.")
            stopped = not go_on()
            return not stopped

        if watch():
            robot.drive(goal, watch)
        if stopped:
            return False
        distance, angle = robot.stance().pose.offset(goal)
        if distance > settings.goal_tolerance + _POSE_ERROR or angle > settings.yaw_tolerance + _POSE_ERROR:
            text = (
                f"Nav2 reported success, but the robot is {distance:.2f} m and {angle:.2f} rad from its goal."
            )
            raise DriveFailure(Code.FELL_SHORT, text)
        return True
