"""Where the robot stands and which way it faces, for questions that are asked from there."""

import math
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

from qsr.frames.transforms import frame_name, pose_row
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import levelling, make_pose
from qsr.scene.scene_map import SceneMap
from qsr_ros.readiness import Finding

_USUAL_FRAMES = ("base_link", "body")
FRESH_SECONDS = 2.0


class RobotPose:
    """Of `frame`, whose x is forward. An empty name tries the usual ones, and "none" leaves TF alone."""

    def __init__(self, node: Node, frame: str, shared: Buffer | None = None) -> None:
        self._clock, self._tf = node.get_clock(), shared or Buffer()
        self.frames: tuple[str, ...] = (
            () if frame == "none" else (frame_name(frame),) if frame else _USUAL_FRAMES
        )
        # Spot's driver puts the robot's name before its frames, as it does before its topics.
        if prefix := node.get_namespace().strip("/"):
            self.frames = (*(f"{prefix}/{name}" for name in self.frames), *self.frames)
        self._listener = TransformListener(self._tf, node) if self.frames and not shared else None

    def transform(self, target: str, source: str) -> Floats | None:
        """The latest pose of one frame in another, or None while TF has no fresh one."""
        if frame_name(target) == frame_name(source):
            return np.eye(4)
        if (latest := self._latest(target, source)) is None or abs(self._age(latest)) > FRESH_SECONDS:
            return None
        row = pose_row(latest.transform)
        return make_pose(row[:3], row[3:])

    def finding(self, world: str) -> Finding:
        for frame in self.frames:
            if self.transform(world, frame) is not None:
                return Finding(f"TF places '{frame}' in '{world}'.", True)
        return self.stale(world)

    def stale(self, world: str) -> Finding:
        frames = " or ".join(f"'{frame}'" for frame in self.frames) or "the robot"
        what = f"TF has no pose of {frames} in '{world}' from the last {FRESH_SECONDS:.0f} s"
        for frame in self.frames:
            if (latest := self._latest(world, frame)) is not None:
                age = self._age(latest)
                what += f": its latest is {abs(age):.1f} s {'old' if age > 0 else 'in the future'}"
                break
        return Finding(f"{what}.", False, "Check the localiser, the clocks, robot_frame and use_sim_time.")

    def _latest(self, target: str, source: str) -> Any:
        try:
            return self._tf.lookup_transform(frame_name(target), frame_name(source), Time())
        except TransformException:
            return None

    def _age(self, transform: Any) -> float:
        stamp = Time.from_msg(transform.header.stamp).nanoseconds
        # A chain of static transforms has no stamp.
        return float(self._clock.now().nanoseconds - stamp) / 1e9 if stamp else 0.0

    def viewpoint(self, scene: SceneMap) -> tuple[float, float, float, float] | None:
        """x, y, z and heading in the map's frame, or None while TF has no fresh pose."""
        for frame in self.frames:
            if (pose := self.transform(scene.frame, frame)) is not None:
                x, y, z = pose[:3, 3].tolist()
                return x, y, z, _heading(pose, levelling(scene.up))
        return None


def _heading(pose: Floats, level: Floats) -> float:
    """About up, from the map's x, or from its y where x is upright."""
    forward, zero = (level @ pose)[:2, 0], level[:2, 0 if abs(level[2, 0]) < 0.9 else 1]
    return math.atan2(forward[1], forward[0]) - math.atan2(zero[1], zero[0])
