"""The Kinects of the public data sets, whose folders hold no calibration or only part of it."""

from collections.abc import Iterable

import cv2
import numpy as np

from qsr.frames.calibration import Calibration
from qsr.frames.registration import Rig, as_offset
from qsr.geometry.arrays import Floats, Image
from qsr.geometry.poses import make_pose

_VGA = (640, 480)

# Without the published distortion: TUM advises against undistorting its pre-registered depth.
FREIBURG = {
    "1": Calibration(517.3, 516.5, 318.6, 255.3, _VGA),
    "2": Calibration(520.9, 521.0, 325.1, 249.7, _VGA),
    "3": Calibration(535.4, 539.2, 320.1, 247.6, _VGA),
}

# 7-Scenes publishes the depth camera's defaults only. The rest is a Kinect's nominal geometry.
SEVEN_SCENES_RIG = Rig(
    color=Calibration(525, 525, 320, 240, _VGA),
    depth=Calibration(585, 585, 320, 240, _VGA),
    depth_to_color=as_offset(make_pose((-0.025, 0, 0), (0, 0, 0, 1))),
)


def is_seven_scenes_depth(calibration: Calibration | None) -> bool:
    return calibration is not None and np.allclose(
        (calibration.fx, calibration.fy, calibration.cx, calibration.cy), (585, 585, 320, 240)
    )


def is_unregistered(images: Iterable[tuple[Image, Floats]]) -> bool:
    """Whether colour edges meet depth edges better through the Kinect's rig than as they are stored.

    Other cameras' recordings borrow the layout, and registered copies of 7-Scenes keep its intrinsics file.
    """
    stored = registered = 0.0
    for color, depth in images:
        if color.shape[:2] != _VGA[::-1] or depth.shape != _VGA[::-1]:
            return False
        stored += edge_agreement(color, depth)
        rgbd = SEVEN_SCENES_RIG.register(color, depth)
        registered += edge_agreement(rgbd.color, rgbd.depth)
    return registered > stored


def edge_agreement(color: Image, depth: Floats) -> float:
    """The colour gradient where depth jumps, as a multiple of the image's mean gradient."""
    kernel = np.ones((3, 3), np.uint8)
    gradient = cv2.morphologyEx(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, kernel)
    # A projector's shadow beside an edge lies on the far surface.
    filled = np.where(depth > 0, depth, cv2.dilate(depth, np.ones((15, 15), np.uint8)))
    near, far = cv2.erode(filled, kernel), cv2.dilate(filled, kernel)
    jumps = (near > 0) & (far > near * 1.05)
    return float(gradient[jumps].mean() / (gradient.mean() + 1e-6)) if jumps.any() else 0.0
