"""Messages for RViz."""

import numpy as np
from cv_bridge import CvBridge
from geometry_msgs.msg import Pose
from numpy.typing import NDArray
from sensor_msgs.msg import Image, PointCloud2, PointField
from sensor_msgs_py.point_cloud2 import create_cloud
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from qsr.geometry import arrays
from qsr.geometry.boxes import corners
from qsr.scene.scene_map import SceneMap
from qsr_ros.convert import point, quaternion, vector

_LEAST_SIDE = 0.03  # RViz refuses a box without volume
_TEXT_HEIGHT = 0.08


def markers(scene: SceneMap, header: Header) -> MarkerArray:
    """A labelled box for each object. It begins by clearing the last, so that a removed object goes."""
    drawn = [Marker(header=header, action=Marker.DELETEALL)]
    up = np.array(scene.up) / np.linalg.norm(scene.up)
    for number, item in enumerate(scene):
        size = np.maximum(item.size or (0, 0, 0), _LEAST_SIDE)
        red, green, blue = (channel / 255 for channel in item.color or (80, 160, 255))
        box = Marker(header=header, ns="boxes", id=number, type=Marker.CUBE, scale=vector(size))
        box.pose = Pose(position=point(item.center), orientation=quaternion(item.orientation))
        box.color = ColorRGBA(r=red, g=green, b=blue, a=0.4)
        top = float((corners((0, 0, 0), size, item.orientation) @ up).max())
        label = Marker(header=header, ns="labels", id=number, type=Marker.TEXT_VIEW_FACING)
        label.text, label.scale.z = f"{item.label} #{item.id}", _TEXT_HEIGHT
        label.pose.position = point(item.center + up * (top + _TEXT_HEIGHT))
        label.color = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
        drawn += [box, label]
    return MarkerArray(markers=drawn)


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
