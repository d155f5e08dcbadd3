"""A whole recording's TF tree, looked up for all of its frames at once."""

from array import array
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from qsr.frames.topics import choose_world_frame
from qsr.frames.trajectory import MAX_GAP, corrections_at, interpolate, to_matrices
from qsr.geometry.arrays import Floats

Edge = tuple[str, str]
"""Parent and child."""


def frame_name(frame_id: str) -> str:
    """Without the leading slash that ROS 1 allowed."""
    return frame_id.lstrip("/")


def pose_row(pose: Any) -> tuple[float, ...]:
    """x y z qx qy qz qw of a geometry_msgs Pose or Transform."""
    p, q = (
        (pose.position, pose.orientation) if hasattr(pose, "position") else (pose.translation, pose.rotation)
    )
    return p.x, p.y, p.z, q.x, q.y, q.z, q.w


def is_correction(edge: Edge) -> bool:
    """Whether it is a localiser's, such as map to odom."""
    return all(choose_world_frame([frame]) for frame in edge)


class TransformTree:
    def __init__(self) -> None:
        self._static: dict[Edge, tuple[float, ...]] = {}
        self._moving: dict[Edge, array[float]] = defaultdict(lambda: array("d"))

    def add(self, stamped: Any, stamp: float | None) -> None:
        """Add a TransformStamped; without a `stamp` it holds for all time."""
        edge = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
        if stamp is None:
            self._static[edge] = pose_row(stamped.transform)
        else:
            self._moving[edge].extend((stamp, *pose_row(stamped.transform)))

    @property
    def frames(self) -> set[str]:
        return {frame for edge in (*self._static, *self._moving) for frame in edge}

    def routes(self, source: str) -> dict[str, list[str]]:
        """The shortest chain of frames from `source` to each connected frame, itself included."""
        routes, queue = {source: [source]}, [source]
        for frame in queue:
            for edge in (*self._static, *self._moving):
                if frame in edge and (other := edge[edge[0] == frame]) not in routes:
                    routes[other] = [*routes[frame], other]
                    queue.append(other)
        return routes

    def root(self, frame: str) -> str:
        children = {child for _, child in (*self._static, *self._moving)}
        return next((other for other in self.routes(frame) if other not in children), frame)

    def moves(self, parent: str) -> bool:
        """Whether any frame moves directly in `parent`."""
        return any(edge[0] == parent for edge in self._moving)

    def lookup(self, target: str, source: str, stamps: Floats) -> Floats:
        """(N, 4, 4) source-to-target transforms between connected frames; NaN where TF has a gap."""
        poses = np.tile(np.eye(4), (len(stamps), 1, 1))
        for near, far in pairwise(self.routes(source)[target]):
            if (far, near) in self._static or (far, near) in self._moving:
                poses = self._edge((far, near), stamps) @ poses
            else:
                poses = _inverse(self._edge((near, far), stamps)) @ poses
        return poses

    def _edge(self, edge: Edge, stamps: Floats) -> Floats:
        if edge in self._static:
            return to_matrices(np.array([self._static[edge]]))
        samples = np.array(self._moving[edge]).reshape(-1, 8)
        return (
            corrections_at(samples, stamps) if is_correction(edge) else interpolate(samples, stamps, MAX_GAP)
        )


def _inverse(poses: Floats) -> Floats:
    inverse = poses.copy()
    inverse[:, :3, :3] = poses[:, :3, :3].transpose(0, 2, 1)
    inverse[:, :3, 3:] = -inverse[:, :3, :3] @ poses[:, :3, 3:]
    return inverse
