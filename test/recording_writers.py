"""A small analytic room, and writers that store views of it as bags and folders."""

import struct
from pathlib import Path

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from qsr.geometry.camera import Camera

CAMERA = Camera(130, 130, 79.5, 59.5, 160, 120)
OPTICAL_TO_BODY = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
COLOR, DEPTH, INFO = (
    "/camera/color/image_raw",
    "/camera/aligned_depth_to_color/image_raw",
    "/camera/color/camera_info",
)
START = 1_700_000_000.0

_ROOM = np.array([[-3, -2.5, 0], [3, 2.5, 2.6]])
_BOXES = np.array(
    [
        [[1.6, -0.6, 0], [2.4, 0.7, 0.75]],
        [[0.9, 1.3, 0], [1.4, 1.9, 0.45]],
        [[-0.6, 1.7, 0], [0.3, 2.5, 1.5]],
        [[-2.6, 0.4, 0], [-1.7, 1.6, 0.6]],
        [[1.5, -2.1, 0], [2.1, -1.4, 1.1]],
    ]
)


def pose(position=(0, 0, 0), yaw=0.0, pitch=0.0, roll=0.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_matrix()
    matrix[:3, 3] = position
    return matrix


def base_pose(seconds):
    """A robot that drives straight and turns steadily, so that interpolation is exact."""
    return pose((-1 + 0.6 * seconds, -0.8 + 0.25 * seconds, 0), yaw=-20 + 50 * seconds)


MOUNT = pose((0.1, 0, 1.2), pitch=20) @ OPTICAL_TO_BODY
TIMES = np.arange(12) * 0.2
POSES = [base_pose(seconds) @ MOUNT for seconds in TIMES]


def paint(points):
    """The room's colour at world points: smooth, so that a misplaced pixel shows as an error."""
    return 127 + 120 * np.sin(5 * points + 2 * np.roll(points, 1, axis=-1))


def render(camera_to_world, camera=CAMERA, rays=None):
    """RGB and depth in metres. `rays` replace the pinhole's, for a lens with distortion."""
    rays = camera.unproject(np.ones((camera.height, camera.width))) if rays is None else rays
    origin, directions = camera_to_world[:3, 3], rays @ camera_to_world[:3, :3].T + 1e-12
    depth = np.maximum(*((corner - origin) / directions for corner in _ROOM)).min(axis=-1)
    for box in _BOXES:
        a, b = ((corner - origin) / directions for corner in box)
        enter, leave = np.minimum(a, b).max(axis=-1), np.maximum(a, b).min(axis=-1)
        depth = np.where((enter < leave) & (enter > 0), np.minimum(enter, depth), depth)
    return paint(origin + directions * depth[..., None]).astype(np.uint8), depth.astype(np.float32)


def color_error(rgbd, camera_to_world):
    """How far a loaded frame's colours are from those of the room at its points, in grey levels."""
    points = rgbd.camera.unproject(rgbd.depth) @ camera_to_world[:3, :3].T + camera_to_world[:3, 3]
    return np.percentile(np.abs(paint(points) - rgbd.color).max(axis=-1)[rgbd.depth > 0], 75)


def whole(depth, scale=1000):
    return np.rint(depth * scale).astype(np.uint16)


def save_images(color_path, depth_path, color, depth, scale=1000):
    for path, pixels in ((color_path, color[..., ::-1]), (depth_path, whole(depth, scale))):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), pixels)


def write_scannet(folder, poses=POSES, color_camera=CAMERA):
    for name, camera in (("color", color_camera), ("depth", CAMERA)):
        (folder / "intrinsic").mkdir(parents=True, exist_ok=True)
        np.savetxt(
            folder / "intrinsic" / f"intrinsic_{name}.txt",
            np.pad(camera.matrix, (0, 1)) + np.diag([0, 0, 0, 1]),
        )
    (folder / "pose").mkdir()
    for n, at in enumerate(poses):
        save_images(
            folder / f"color/{n}.png", folder / f"depth/{n}.png", render(at, color_camera)[0], render(at)[1]
        )
        np.savetxt(folder / f"pose/{n}.txt", at)
    return folder


def write_tum(folder, header=""):
    lines = {"rgb": [header], "depth": [header]}
    for n, (seconds, at) in enumerate(zip(TIMES, POSES, strict=True)):
        save_images(folder / f"rgb/{n}.png", folder / f"depth/{n}.png", *render(at), scale=5000)
        lines["rgb"].append(f"{START + seconds + 0.01:.6f} rgb/{n}.png")
        lines["depth"].append(f"{START + seconds:.6f} depth/{n}.png")
    for name, text in lines.items():
        (folder / f"{name}.txt").write_text("\n".join(text))
    rows = [[START + t, *_row(base_pose(t) @ MOUNT)] for t in np.arange(-0.11, 2.5, 0.03)]
    np.savetxt(folder / "groundtruth.txt", rows, fmt="%.6f", header="timestamp tx ty tz qx qy qz qw")
    return folder


def _row(matrix):
    return [*matrix[:3, 3], *Rotation.from_matrix(matrix[:3, :3]).as_quat()]


class Messages:
    """Builds rosbags messages for ROS 1 or ROS 2; times are seconds after START."""

    def __init__(self, ros1=False):
        self.ros1 = ros1
        self.store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        if "tf2_msgs/msg/TFMessage" not in self.store.types:
            self.store.register(
                get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
            )

    def make(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, seconds, frame):
        stamp = self.make(
            "builtin_interfaces/Time", *divmod(int(START) * 10**9 + round(seconds * 1e9), 10**9)
        )
        return self.make("std_msgs/Header", *([0] if self.ros1 else []), stamp, frame)

    def image(self, pixels, encoding, seconds=0, frame="optical", padding=0):
        rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
        rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=99)
        layout = (
            *pixels.shape[:2],
            encoding,
            int(pixels.dtype.byteorder == ">"),
            rows.shape[1],
            rows.ravel(),
        )
        return self.make("sensor_msgs/Image", self.header(seconds, frame), *layout)

    def compressed(self, pixels, format, seconds=0, frame="optical", prefix=b""):
        data = prefix + cv2.imencode(".jpg" if "jpeg" in format else ".png", pixels)[1].tobytes()
        return self.make(
            "sensor_msgs/CompressedImage", self.header(seconds, frame), format, np.frombuffer(data, np.uint8)
        )

    def depth(self, metres, style="16UC1", seconds=0, frame="optical"):
        if style == "16UC1":
            return self.image(whole(metres), style, seconds, frame)
        if style == "32FC1":
            return self.image(np.where(metres > 0, metres, np.nan).astype(np.float32), style, seconds, frame)
        if "jpeg" in style:
            return self.compressed((metres * 50).astype(np.uint8), style, seconds, frame)
        a, b = 10100.0, -1009.0
        inverse = np.rint(np.where(metres > 0, a / np.maximum(metres, 0.2) + b, 0)).astype(np.uint16)
        prefix = struct.pack("<iff", 0, a, b) if "compressedDepth" in style else b""
        return self.compressed(inverse if "32FC1" in style else whole(metres), style, seconds, frame, prefix)

    def info(self, camera=CAMERA, distortion=(0, 0, 0, 0, 0), model="plumb_bob"):
        k = camera.matrix
        lens = (
            model,
            np.array(distortion, float),
            k.ravel(),
            np.eye(3).ravel(),
            np.pad(k, ((0, 0), (0, 1))).ravel(),
        )
        roi = self.make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        return self.make(
            "sensor_msgs/CameraInfo", self.header(0, "optical"), camera.height, camera.width, *lens, 0, 0, roi
        )

    def _rigid(self, kind, point, matrix):
        row = _row(matrix)
        return self.make(kind, self.make(point, *row[:3]), self.make("geometry_msgs/Quaternion", *row[3:]))

    def tf(self, parent, child, matrix, seconds=0):
        transform = self._rigid("geometry_msgs/Transform", "geometry_msgs/Vector3", matrix)
        stamped = self.make("geometry_msgs/TransformStamped", self.header(seconds, parent), child, transform)
        return self.make("tf2_msgs/TFMessage", [stamped])

    def pose(self, parent, matrix, seconds, child=None):
        """A PoseStamped or, with a child frame, an Odometry."""
        header, at = (
            self.header(seconds, parent),
            self._rigid("geometry_msgs/Pose", "geometry_msgs/Point", matrix),
        )
        if child is None:
            return self.make("geometry_msgs/PoseStamped", header, at)
        rest = self.make("geometry_msgs/Vector3", 0, 0, 0)
        twist = self.make(
            "geometry_msgs/TwistWithCovariance", self.make("geometry_msgs/Twist", rest, rest), np.zeros(36)
        )
        return self.make(
            "nav_msgs/Odometry",
            header,
            child,
            self.make("geometry_msgs/PoseWithCovariance", at, np.zeros(36)),
            twist,
        )

    def camera_stream(self, depth_style="16UC1", topics=(COLOR, DEPTH, INFO)):
        """(seconds, topic, message) for the robot's images."""
        stream = [(0, topics[2], self.info())]
        for seconds, at in zip(TIMES, POSES, strict=True):
            color, depth = render(at)
            stream.append((seconds, topics[0], self.image(color, "rgb8", seconds + 0.01)))
            stream.append((seconds, topics[1], self.depth(depth, depth_style, seconds)))
        return stream

    def tf_stream(self, world="odom", times=None):
        times = np.arange(-0.13, 2.5, 0.07) if times is None else times
        moving = [(t, "/tf", self.tf(world, "base_link", base_pose(t), t)) for t in times]
        return [(-1, "/tf_static", self.tf("base_link", "optical", MOUNT)), *moving]

    def write(self, path, stream, storage="mcap"):
        """Write (seconds, topic, message) entries as a ROS 1 file, or a ROS 2 folder of `storage`."""
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag1.Writer(path) if self.ros1 else rosbag2.Writer(path, version=8, storage_plugin=plugin)
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        links = {}
        with writer:
            for seconds, topic, message in sorted(stream, key=lambda entry: entry[0]):
                if topic not in links:
                    links[topic] = writer.add_connection(topic, message.__msgtype__, typestore=self.store)
                writer.write(
                    links[topic], int((START + seconds) * 1e9), serialize(message, message.__msgtype__)
                )
        return Path(path)
