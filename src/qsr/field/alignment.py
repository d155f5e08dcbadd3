"""Refines one frame's pose and exposure, so that its picture fits the field."""

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike

from qsr.field.rays import Rays, trace
from qsr.field.volume import Volume
from qsr.geometry.arrays import Floats, Image
from qsr.geometry.camera import Camera
from qsr.geometry.poses import transform

_RAYS, _DAMPING = 2000, 0.8
_PRIOR = np.diag(1 / np.repeat([0.01, np.radians(0.4)], 3) ** 2)
"""How far a recorded pose is expected to be off, in metres and radians."""
_RAYS_PER_FACT = 10
"""Neighbouring pixels err together, so they count for less against the prior."""


def align(
    volume: Volume, camera: Camera, color: Image, pose: Floats, recorded: Floats
) -> tuple[Floats, Floats]:
    """A better pose than `pose`, held near `recorded`, and the (3,) gains from field to picture."""
    sharp = _with_slopes(cv2.GaussianBlur(color, (0, 0), 0.7).astype(np.float32) / 255)
    levels = [sharp] * 5
    if camera.width > 300:  # A small picture first, to reach errors of several pixels.
        levels[:1] = [
            _with_slopes(cv2.resize(sharp[0], None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA))
        ] * 3
    points, colors = _samples(volume, camera, pose, np.abs(sharp[1][..., 1]) + np.abs(sharp[2][..., 1]))
    gains, weights = np.ones(3), np.ones((len(points), 1))
    for level in levels if len(points) > 100 else ():
        lens, local = camera.resized(*level[0].shape[1::-1]), transform(np.linalg.inv(pose), points)
        u, v = np.ascontiguousarray(lens.project(local).T[:, None], np.float32)
        seen, across, down = (
            cv2.remap(image, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0] for image in level
        )
        gains = (((weights * seen).sum(axis=0) + 1) / ((weights * colors).sum(axis=0) + 1)).clip(0.3, 3)
        errors = seen - colors * gains
        weights = 1 / ((2 * np.abs(errors).mean() + 0.01) ** 2 + (errors**2).mean(axis=1, keepdims=True))
        x, y, z = local.T[..., None]
        across, down = across * lens.fx / z, down * lens.fy / z
        by_point = np.stack([across, down, -(across * x + down * y) / z], axis=-1)
        jacobian = np.concatenate([-by_point, np.cross(by_point, local[:, None])], axis=-1).reshape(-1, 6)
        weighted = jacobian.T * np.repeat(weights, 3) / _RAYS_PER_FACT
        away = np.linalg.inv(recorded) @ pose
        offset = np.append(away[:3, 3], cv2.Rodrigues(away[:3, :3])[0])
        change = -_DAMPING * np.linalg.solve(
            weighted @ jacobian + _PRIOR, weighted @ errors.ravel() + _PRIOR @ offset
        )
        motion = np.eye(4)
        motion[:3, 3], motion[:3, :3] = change[:3], cv2.Rodrigues(change[3:])[0]
        pose = pose @ motion
    return pose, gains


def _with_slopes(photo: ArrayLike) -> list[Floats]:
    image = np.asarray(photo, np.float32)
    slopes = (cv2.Sobel(image, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    return [np.asarray(each, np.float32) for each in (image, *slopes)]


def _samples(volume: Volume, camera: Camera, pose: Floats, contrast: Floats) -> tuple[Floats, Floats]:
    """(N, 3) points in the world and their colours in the field, mostly where the picture has edges."""
    total = np.cumsum(cv2.blur(contrast, (5, 5)) + 0.3 * contrast.mean() + 1e-6, dtype=float)
    marks = (np.arange(_RAYS) + np.random.default_rng(0).random(_RAYS)) * total[-1] / _RAYS
    placed = volume.to_voxels(torch.from_numpy(pose))[:3, :, None]
    pixels = torch.from_numpy(np.searchsorted(total, marks)).to(placed.device)
    intrinsics = placed.new_tensor([camera.fx, camera.fy, camera.cx, camera.cy])[:, None]
    rays = Rays.through(pixels % camera.width, pixels // camera.width, intrinsics, placed)
    seen = trace(volume, rays, hurried=True)
    met = seen.length > 1
    points = rays.at(seen.length).T[met].cpu().double() * volume.voxel + volume.origin
    return points.numpy(), seen.color.T[met].cpu().numpy()
