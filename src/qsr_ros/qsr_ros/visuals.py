"""Messages for RViz."""

from collections.abc import Iterable

import numpy as np
from cv_bridge import CvBridge
from geometry_msgs.msg import Pose
from numpy.typing import NDArray
from rclpy.duration import Duration
from sensor_msgs.msg import Image, PointCloud2, PointField
from sensor_msgs_py.point_cloud2 import create_cloud
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from qsr.geometry import arrays
from qsr.geometry.boxes import corners
from qsr.geometry.grids import Pose2
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap
from qsr_ros.convert import point, pose_message, quaternion, vector, xyz

_LEAST_SIDE = 0.03  # RViz refuses a box without volume
_TEXT_HEIGHT = 0.08
_BLUE, _GREEN, _AMBER = (80, 160, 255), (40, 230, 90), (255, 180, 0)


def markers(scene: SceneMap, header: Header) -> MarkerArray:
    """A labelled box for each object. It begins by clearing the last, so that a removed object goes."""
    drawn = [Marker(header=header, action=Marker.DELETEALL)]
    up = np.array(scene.up) / np.linalg.norm(scene.up)
    for number, item in enumerate(scene):
        cube = box(item, 0, header=header, ns="boxes", id=number, color=_color(item.color or _BLUE, 0.4))
        top = float((corners((0, 0, 0), xyz(cube.scale), item.orientation) @ up).max())
        label = Marker(header=header, ns="labels", id=number, type=Marker.TEXT_VIEW_FACING)
        label.text, label.scale.z = f"{item.label} #{item.id}", _TEXT_HEIGHT
        label.pose.position = point(item.center + up * (top + _TEXT_HEIGHT))
        label.color = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
        drawn += [cube, label]
    return MarkerArray(markers=drawn)


def plan(
    frame: str,
    answer: Iterable[SceneObject | None] = (),
    goal: Pose2 | None = None,
    path: arrays.Floats | None = None,
    *,
    sure: bool = True,
    z: float = 0.0,
    seconds: int = 20,
) -> MarkerArray:
    """An answer's boxes, a goal and an (N, 2) path. They replace the last, and expire after `seconds`."""
    header, color = Header(frame_id=frame), _color(_GREEN if sure else _AMBER, 0.7)
    common = {"header": header, "color": color, "lifetime": Duration(seconds=seconds).to_msg()}
    drawn = [Marker(header=header, action=Marker.DELETEALL)]
    drawn += [box(item, 0.04, ns="answer", id=n, **common) for n, item in enumerate(answer) if item]
    if goal is not None:
        pose, scale = pose_message(goal, z), vector((0.5, 0.08, 0.08))
        drawn.append(Marker(ns="goal", type=Marker.ARROW, pose=pose, scale=scale, **common))
    if path is not None and len(path) > 1:
        points, scale = [point((x, y, z)) for x, y in path], vector((0.03, 0, 0))
        drawn.append(Marker(ns="path", type=Marker.LINE_STRIP, points=points, scale=scale, **common))
    return MarkerArray(markers=drawn)


def box(item: SceneObject, margin: float, **fields: object) -> Marker:
    size = np.maximum(item.size or (0, 0, 0), _LEAST_SIDE) + margin
    pose = Pose(position=point(item.center), orientation=quaternion(item.orientation))
    return Marker(type=Marker.CUBE, scale=vector(size), pose=pose, **fields)


def _color(levels: Iterable[int], alpha: float) -> ColorRGBA:
    red, green, blue = (level / 255 for level in levels)
    return ColorRGBA(r=red, g=green, b=blue, a=alpha)


def cloud(points: arrays.Floats, colors: arrays.Image, header: Header) -> PointCloud2:
    """(N, 3) points and their RGB colours; by PCL's convention, a colour is packed into a float's bytes."""
    names = ("x", "y", "z", "rgb")
    rows = np.zeros((len(points), 4), "<f4")
    rows[:, :3] = points
    rows.view(np.uint8)[:, 12:15] = colors[:, ::-1]
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(names)
    ]
    return create_cloud(header, fields, rows.ravel().view([(name, "<f4") for name in names]))


def image(pixels: NDArray[np.generic], encoding: str, header: Header) -> Image:
    # Naming the encoding in the call would load cv_bridge's compiled half, which is tied to apt's OpenCV.
    message = CvBridge().cv2_to_imgmsg(pixels)
    message.encoding, message.header = encoding, header
    return message
