"""Stands in for tf2_ros. Like the real one, it interpolates and never extrapolates."""

import math
from bisect import bisect_left

import numpy as np
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage

_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self, cache_time=None):
        self._parents, self._static, self._moving = {}, {}, {}

    def set_transform(self, transform, authority):
        self._parents[transform.child_frame_id] = transform.header.frame_id
        stamp = Time.from_msg(transform.header.stamp).nanoseconds
        self._moving.setdefault(transform.child_frame_id, {})[stamp] = transform.transform

    def set_transform_static(self, transform, authority):
        self._parents[transform.child_frame_id] = transform.header.frame_id
        self._static[transform.child_frame_id] = _matrix(*_parts(transform.transform))

    def clear(self):
        self._moving.clear()

    def lookup_transform(self, target, source, time):
        up, down = self._ancestors(source), self._ancestors(target)
        if up[-1] != down[-1]:
            raise TransformException(f"{target} and {source} are in different trees")
        moving = [self._moving[frame] for frame in set(up) ^ set(down) if frame in self._moving]
        if not time.nanoseconds:  # asks for the latest time that the whole chain has
            time = Time(nanoseconds=min(map(max, moving), default=0))
        pose = np.eye(4)
        for frame in (frame for frame in up if frame not in down):
            pose = self._to_parent(frame, time.nanoseconds) @ pose
        for frame in reversed([frame for frame in down if frame not in up]):
            pose = np.linalg.inv(self._to_parent(frame, time.nanoseconds)) @ pose
        result, rotation = TransformStamped(), Rotation.from_matrix(pose[:3, :3]).as_quat()
        result.header.stamp = time.to_msg()
        result.transform.translation = Vector3(**dict(zip("xyz", pose[:3, 3].tolist(), strict=True)))
        result.transform.rotation = Quaternion(**dict(zip("xyzw", rotation.tolist(), strict=True)))
        return result

    def _ancestors(self, frame):
        return [frame, *self._ancestors(self._parents[frame])] if frame in self._parents else [frame]

    def _to_parent(self, frame, stamp):
        if frame in self._static:
            return self._static[frame]
        samples = self._moving.get(frame, {})
        stamps = sorted(samples)
        if not stamps or not stamps[0] <= stamp <= stamps[-1]:
            raise TransformException(f"{frame} has no transform around {stamp / 1e9:.3f}")
        index = bisect_left(stamps, stamp)
        before, after = stamps[max(index - 1, 0)], stamps[index]
        return _blend(samples[before], samples[after], (stamp - before) / max(after - before, 1))


def _parts(transform):
    t, r = transform.translation, transform.rotation
    return np.array([t.x, t.y, t.z]), np.array([r.x, r.y, r.z, r.w])


def _matrix(position, quaternion):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), position
    return pose


def _blend(first, second, share):
    """SciPy's Slerp is so much slower than tf2 that a node would fall behind a long chain."""
    (start, p), (end, q) = _parts(first), _parts(second)
    q = q if p @ q >= 0 else -q
    angle = math.acos(min(1.0, p @ q)) or 1e-9
    turn = (math.sin((1 - share) * angle) * p + math.sin(share * angle) * q) / math.sin(angle)
    return _matrix(start + share * (end - start), turn)


class TransformListener:
    def __init__(self, buffer, node):
        def into(setter):
            return lambda message: [setter(transform, "") for transform in message.transforms]

        node.create_subscription(TFMessage, "/tf", into(buffer.set_transform), 100)
        node.create_subscription(TFMessage, "/tf_static", into(buffer.set_transform_static), _LATCHED)
