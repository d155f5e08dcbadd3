"""Frames as they cross a slow link, and the mapper's end of that link."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Pose
from qsr_interfaces.srv import Upload
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

from qsr.errors import InputError, QsrError
from qsr.frames.decode import decode_color, decode_depth
from qsr.frames.frame import Frame, Rgbd
from qsr.frames.messages import stamp_of
from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera
from qsr.mapping.view import View
from qsr.models.pictures import as_jpeg
from qsr_ros import convert
from qsr_ros.node import QsrNode
from qsr_ros.poses import PoseInput

SERVICE = "qsr/upload"
_SILENCE = 5.0
"""Seconds. The uplink sends a frame each second even while the robot stands still."""


def packed(frame: Frame, pose: Floats, world: str, max_range: float) -> Upload.Request:
    """The images are reduced as the mapper would reduce them, so only the colour's JPEG loses anything."""
    view = View.of(frame.load(), pose, frame.stamp, max_range)
    camera = view.camera.resized(*view.color.shape[1::-1])
    rotation = convert.quaternion(Rotation.from_matrix(pose[:3, :3]).as_quat())
    request = Upload.Request(
        header=Header(stamp=Time(nanoseconds=round(frame.stamp * 1e9)).to_msg(), frame_id=world),
        camera=frame.source,
        pose=Pose(position=convert.point(pose[:3, 3]), orientation=rotation),
        intrinsics=np.array([camera.fx, camera.fy, camera.cx, camera.cy], float),
    )
    request.color.frombytes(as_jpeg(view.color))
    request.depth.frombytes(cv2.imencode(".png", np.rint(view.depth * 1000).astype(np.uint16))[1].tobytes())
    return request


def _images(request: Upload.Request) -> Rgbd:
    color = decode_color(CompressedImage(format="jpeg", data=request.color))
    depth = decode_depth(CompressedImage(format="png", data=request.depth))
    size = color.shape[1::-1]
    depth = np.asarray(cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT))
    return Rgbd(color, depth, Camera(*request.intrinsics.tolist(), *size))


class UploadFeed:
    """In place of a `FrameFeed`: frames come posed, so neither images nor their TF have to cross the link."""

    def __init__(self, node: QsrNode, world: str | None, on_frame: Callable[[Frame], None]) -> None:
        self.poses = PoseInput(node, node.settings.recording, world)
        self._on_frame, self._heard_at, self._refusal = on_frame, time.monotonic(), ""
        self._stamps: dict[str, float] = {}
        self._received = self._waiting = 0
        node.create_service(Upload, SERVICE, self._on_upload)

    def problems(self) -> list[str]:
        if (quiet := time.monotonic() - self._heard_at) > _SILENCE:
            return [f"no frame has come for {quiet:.0f} s; check the link, and uplink.launch.py on the robot"]
        return [self._refusal] if self._refusal else []

    def values(self) -> dict[str, Any]:
        counts = {"received": self._received, "posed": self._received, "waiting_on_robot": self._waiting}
        return {
            "cameras": len(self._stamps),
            "posed_until": max(self._stamps.values(), default=0.0),
            **counts,
        }

    def _on_upload(self, request: Upload.Request, response: Upload.Response) -> Upload.Response:
        self._heard_at, self._waiting = time.monotonic(), request.waiting
        try:
            self._take(request)
        except QsrError as error:
            response.problem = str(error)
        self._refusal = response.problem
        return response

    def _take(self, request: Upload.Request) -> None:
        world, stamp = request.header.frame_id, stamp_of(request)
        if not world or (self.poses.world or world) != world:
            raise InputError(
                f"the uplink's poses are in '{world}', but the map is in '{self.poses.world}': "
                "give the uplink that as world_frame"
            )
        if not (np.isfinite(request.intrinsics).all() and min(request.intrinsics[:2]) > 0):
            raise InputError(f"the uplink's intrinsics are not a camera's: {request.intrinsics.tolist()}")
        if self._stamps.get(request.camera) != stamp:  # It is sent again when our reply was lost.
            frame = Frame(stamp, convert.pose_matrix(request.pose), partial(_images, request), request.camera)
            self.poses.world, self._stamps[request.camera] = world, stamp
            self._received += 1
            self._on_frame(frame)
