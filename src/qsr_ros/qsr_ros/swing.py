"""Telling the frames that were taken while the head turned: they are blurred, and their poses lag."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.time import Time

from qsr.frames.frame import Frame
from qsr.geometry.poses import motion
from qsr_ros.feed import FrameFeed
from qsr_ros.node import QsrNode
from qsr_ros.poses import PoseInput
from qsr_ros.robot_pose import RobotPose

_BEFORE, _AFTER = 0.1, 0.15
"""Seconds around a frame. Stretch reads its head at 15 Hz and stamps it later, so TF shows a swing late."""


def is_swinging(poses: PoseInput, bases: tuple[str, ...], limit: float, camera: str, stamp: Any) -> bool:
    """Whether `camera` turned on the robot by over `limit` radians a second. Raises until TF can tell."""
    moment = Time.from_msg(stamp).nanoseconds
    # To TF, a time of zero means the latest.
    ends = [Time(nanoseconds=max(1, moment + round(s * 1e9))).to_msg() for s in (-_BEFORE, _AFTER)]
    for base in bases:
        before, after = (poses.offset(base, camera, end) for end in ends)
        if before is not None and after is not None:
            return motion(before, after)[1] > limit * (_BEFORE + _AFTER)
    return False


def steady_feed(node: QsrNode, world: str | None, on_frame: Callable[[Frame], None]) -> FrameFeed:
    """The frames of the node's cameras, but for those taken while the robot's head swings."""
    feed = FrameFeed(node, node.settings.recording, world, on_frame)
    if limit := node.settings.robot.swing_limit:
        robot = RobotPose(node, node.robot_frame, feed.poses.buffer)
        feed.is_swinging = partial(is_swinging, feed.poses, robot.frames, limit)
    return feed
