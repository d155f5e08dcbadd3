"""Telling the frames that were taken while the head turned: they are blurred, and their poses lag."""

from typing import Any

from rclpy.time import Time

from qsr.geometry.poses import motion
from qsr_ros.poses import PoseInput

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
