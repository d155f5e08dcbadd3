"""ROS camera messages to an `Rgbd`. Messages are duck-typed, so live nodes and bags share this code."""

from typing import Any

from qsr.frames.calibration import from_camera_info
from qsr.frames.decode import decode_color, decode_depth
from qsr.frames.frame import Rgbd
from qsr.frames.registration import Rig, as_offset
from qsr.geometry.arrays import Floats


def stamp_of(message: Any) -> float:
    """The header's stamp, in seconds."""
    stamp = message.header.stamp
    return float(stamp.sec + stamp.nanosec * 1e-9)


def to_rgbd(
    color_msg: Any,
    depth_msg: Any,
    color_info: Any,
    depth_info: Any = None,
    depth_to_color: Floats | None = None,
    depth_scale: float | None = None,
    *,
    rectified: tuple[bool, bool] = (False, False),
) -> Rgbd:
    """Decode and register two Image or CompressedImage messages.

    The result is in the DEPTH image's frame: pair it with the pose of `depth_msg.header.frame_id`.
    Without `depth_info`, depth is taken to be aligned to colour. `depth_to_color` is the 4x4 transform
    between the two optical frames, and `depth_scale` is in units per metre. `rectified` says whether colour
    and depth are already undistorted, as `CameraTopics.rectified` does.
    """
    color, depth = decode_color(color_msg), decode_depth(depth_msg, depth_scale)
    rig = Rig(
        from_camera_info(color_info, rectified=rectified[0]),
        None if depth_info is None else from_camera_info(depth_info, rectified=rectified[1]),
        as_offset(depth_to_color),
    )
    return rig.register(color, depth)
