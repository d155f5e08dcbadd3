"""The errors of a Kinect-like camera and of the pose source that tracks it."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, ConfigDict, NonNegativeFloat
from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats, Image
from qsr.geometry.camera import Camera
from qsr.geometry.poses import make_pose, turn_about


class SensorNoise(BaseModel):
    """Spreads are standard deviations."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    depth_spread: NonNegativeFloat = 0.0012
    """Metres at a range of 1 m; grows with the square of range."""
    depth_step: NonNegativeFloat = 0.0028
    """Metres between neighbouring readings at 1 m; grows likewise, because disparity is what is rounded."""
    min_range: NonNegativeFloat = 0.4
    max_range: NonNegativeFloat = 6.0
    grazing_degrees: NonNegativeFloat = 82.0
    """Half of the readings are lost at this angle from a surface's normal, and more beyond it."""
    color_spread: NonNegativeFloat = 2.5
    """Levels out of 255."""
    position_spread: NonNegativeFloat = 0.003
    """Metres along each axis."""
    angle_spread_degrees: NonNegativeFloat = 0.1

    def color(self, exact: Image, rng: Generator) -> Image:
        soft = cv2.GaussianBlur(exact, (3, 3), 0.6)
        grain = self.color_spread * rng.standard_normal((*exact.shape[:2], 1), np.float32)
        return np.rint(soft + grain).clip(0, 255).astype(np.uint8)

    def depth(self, exact: Floats, camera: Camera, rng: Generator) -> Floats:
        # Noise of one size in inverse depth is noise that grows with range squared in depth.
        disparity = 1 / exact.clip(1e-3) + self.depth_spread * rng.standard_normal(exact.shape, np.float32)
        if self.depth_step:
            disparity = np.rint(disparity / self.depth_step) * self.depth_step
        depth = 1 / disparity.clip(1e-3)
        # An object's outline is as steep as a surface seen edge-on, so one rule loses both.
        down, across = np.gradient(exact)
        slope = np.hypot(across * camera.fx, down * camera.fy) / exact.clip(1e-3)
        limit = self.grazing_degrees + 12 * (rng.random(exact.shape, np.float32) - 0.5)
        kept = (np.degrees(np.arctan(slope)) < limit) & (depth >= self.min_range) & (depth <= self.max_range)
        return np.where(kept & (exact > 0), depth, 0).astype(np.float32)

    def pose(self, exact: Floats, rng: Generator) -> Floats:
        turn = Rotation.from_rotvec(rng.normal(0, self.angle_spread_degrees, 3), degrees=True)
        return exact @ make_pose(rng.normal(0, self.position_spread, 3), turn.as_quat())


def odometry(
    poses: Sequence[Floats], *, stretch: float = 0.01, degrees_per_metre: float = 0.5, sinking: float = 0.0
) -> list[Floats]:
    """What dead reckoning makes of true poses. `stretch` and `sinking` are shares of the way travelled."""
    reported, error = [poses[0]], np.eye(4)
    for last, pose in pairwise(poses):
        step = error[:3, :3] @ (pose[:3, 3] - last[:3, 3])
        way = float(np.linalg.norm(step))
        slip = stretch * step - [0, 0, sinking * way]
        error = turn_about((error @ pose)[:3, 3], np.radians(degrees_per_metre * way), slip) @ error
        reported.append(error @ pose)
    return reported
