"""The field before any training: the frames' depth and colour, fused near the surfaces."""

import logging
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from qsr.field.lattice import BLOCK, SIDE, Lattice, columns, pick
from qsr.field.shots import Shots
from qsr.field.volume import DETAIL, FAR, Volume
from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera
from qsr.geometry.cells import one_per_cell
from qsr.geometry.poses import transform

_log = logging.getLogger(__name__)
_PIXELS_PER_VOXEL = 3.0
_FINEST = 0.0125
"""Metres. Depth cameras and their poses are no better."""
_MOST_BLOCKS, _MOST_DENSE_BLOCKS = 160_000, 6_000_000
_GUESSED = 0.02
"""The weight of depth that was filled in, so that any reading overrules it."""
_MOST_VISITS = 24
"""Frames that are fused into one block. More would cost time and change little."""
_BLOCKS_AT_ONCE = {"cpu": 1024, "cuda": 65536}


def fuse(shots: Shots, voxel: float | None, device: torch.device, in_time: Callable[[], bool]) -> Volume:
    """`voxel` is in metres. It is made larger where memory would not hold the scene."""
    if voxel is None:
        depths = shots.depths[:, ::8, ::8]
        voxel = max(_PIXELS_PER_VOXEL * float(np.median(depths[depths > 0])) / shots.cameras[0].fx, _FINEST)
    wanted, (origin, voxel, lattice) = voxel, _allocated(shots, voxel, device)
    if voxel > 1.5 * wanted:
        size = " x ".join(f"{blocks * SIDE * voxel:.0f}" for blocks in lattice.shape)
        _log.warning("The frames span %s m, so voxels are %.3f m and not %.3f m", size, voxel, wanted)
    sums = torch.zeros(6, len(lattice) // BLOCK, BLOCK, device=device)
    visits = torch.zeros_like(lattice.blocks[0])
    for camera, pose, color, depth in zip(
        shots.cameras, shots.poses, shots.colors, shots.depths, strict=True
    ):
        if not depth.any():
            continue
        pose = pose.copy()
        pose[:3, 3] = (pose[:3, 3] - origin) / voxel
        surface = np.stack(_surface(depth, camera)) / np.array([voxel, 1, 1], np.float32)[:, None, None]
        layers = np.concatenate([surface, cv2.blur(color, (3, 3)).transpose(2, 0, 1) / np.float32(255)])
        _integrate(sums, visits, lattice, torch.from_numpy(layers).to(device), camera, pose)
        if not in_time():
            break
    distance = torch.where(sums[1] > 0, sums[0] / sums[1], FAR)
    kept = distance.amin(1) < FAR - 0.2
    lattice, kept[0] = Lattice(lattice.blocks[:, kept[1:]], lattice.shape), True
    distance, sums = distance[kept].flatten(), sums[2:, kept].flatten(1)
    color = torch.where(sums[3] > 0, sums[:3] / sums[3], 0.5).T.contiguous()
    finer, owner = _near_surfaces(lattice, distance), torch.zeros_like(distance, dtype=torch.int32)
    detail = torch.zeros(len(finer), 3, device=device)
    return Volume(torch.from_numpy(origin), voxel, lattice, distance, color, owner, finer, detail)


def _allocated(shots: Shots, voxel: float, device: torch.device) -> tuple[Floats, float, Lattice]:
    """The origin, the voxel and the blocks within two voxels of any depth."""
    clouds = []
    for camera, pose, depth in zip(shots.cameras, shots.poses, shots.depths, strict=True):
        if depth.any():
            step = 1 + camera.width // 200
            coarse = camera.resized(camera.width // step, camera.height // step)
            depth = cv2.resize(depth, (coarse.width, coarse.height), interpolation=cv2.INTER_NEAREST_EXACT)
            points = transform(pose, coarse.unproject(_filled(depth)).reshape(-1, 3).astype(float))
            clouds.append(points[one_per_cell(points, voxel)])
    cloud = np.concatenate(clouds)
    low, high = cloud.min(axis=0), cloud.max(axis=0)
    from_low = torch.from_numpy(np.ascontiguousarray((cloud - low).T, np.float32)).to(device)
    margin = 2 * SIDE
    while True:
        shape = tuple(int(length / voxel + 2 * margin) // SIDE + 1 for length in high - low)
        if (excess := (np.prod(shape, dtype=float) / _MOST_DENSE_BLOCKS) ** (1 / 3)) <= 1:
            lattice = _blocks_around(from_low / voxel + margin, shape, -1.0, 1.99)
            if (excess := (lattice.blocks.shape[1] / _MOST_BLOCKS) ** 0.45) <= 1:
                return low - margin * voxel, voxel, lattice
        voxel *= 1.02 * float(excess)


def _blocks_around(points: Tensor, shape: tuple[int, ...], below: float, above: float) -> Lattice:
    """Those that the box from `below` to `above` about any of the points touches."""
    wanted = torch.zeros(shape, dtype=torch.bool, device=points.device)
    for part in torch.split(points, 1 << 18, 1):
        x, y, z = (torch.stack([part + below, part + above], 1) / SIDE).long()
        wanted.view(-1)[((x[:, None] * shape[1] + y) * shape[2])[:, :, None] + z] = True
    return Lattice.where(wanted)


def _near_surfaces(lattice: Lattice, distance: Tensor) -> Lattice:
    vertices = lattice.vertices((distance.abs() < 0.6).nonzero()[:, 0])
    return _blocks_around(vertices * DETAIL, tuple(DETAIL * n for n in lattice.shape), -1, 1)


def _filled(depth: Floats) -> Floats:
    """Pixels without a reading take the nearest, so that dark and shiny things get a surface too."""
    missing = depth == 0
    if not missing.any() or missing.all():
        return depth
    _, nearest = cv2.distanceTransformWithLabels(
        missing.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(depth[~missing][nearest - 1])


def _surface(depth: Floats, camera: Camera) -> tuple[Floats, Floats, Floats]:
    """Smoothed depth, the distance from the surface for each unit of depth, and a weight."""
    inverse = 1 / _filled(depth)  # Linear across a plane, and equally noisy at every range.
    noise = float(np.quantile(np.abs(inverse - cv2.blur(inverse, (5, 5)))[depth > 0][::16], 0.7))
    if noise > 1e-4:
        inverse = np.asarray(cv2.bilateralFilter(inverse, 7, 4 * noise, 3))
    across = cv2.Sobel(inverse, cv2.CV_32F, 1, 0, ksize=5, scale=camera.fx / 128)
    down = cv2.Sobel(inverse, cv2.CV_32F, 0, 1, ksize=5, scale=camera.fy / 128)
    x = ((np.arange(camera.width) - camera.cx) / camera.fx).astype(np.float32)
    y = ((np.arange(camera.height) - camera.cy) / camera.fy).astype(np.float32)[:, None]
    facing = inverse / np.sqrt(across**2 + down**2 + (inverse - across * x - down * y) ** 2)
    weight = facing.clip(0.1, 1) * inverse.clip(max=1) ** 2 * np.where(depth > 0, 1, _GUESSED)
    return 1 / inverse, facing.clip(0.3), weight.astype(np.float32)


def _integrate(
    sums: Tensor, visits: Tensor, lattice: Lattice, layers: Tensor, camera: Camera, pose: Floats
) -> None:
    """`sums` holds distance, its weight, RGB and its weight; `layers` holds `_surface` and RGB."""
    to_pixels = layers.new_tensor(camera.matrix @ np.linalg.inv(pose)[:3])
    corners = to_pixels[:, :3] @ (lattice.blocks * float(SIDE)) + to_pixels[:, 3:]
    offsets = to_pixels[:, :3] @ torch.cartesian_prod(*[layers.new_tensor(range(SIDE))] * 3).T
    u, v, z = corners + offsets.mean(1, keepdim=True)
    slack = SIDE * max(camera.fx, camera.width)
    inside = (u > -slack) & (u < z * camera.width + slack) & (v > -slack) & (v < z * camera.height + slack)
    farthest = torch.nn.functional.max_pool2d(layers[:1], 16, ceil_mode=True)
    farthest = torch.nn.functional.max_pool2d(farthest, 3, 1, 1)[0]
    visible = (inside & (z > SIDE) & (visits < _MOST_VISITS)).nonzero()[:, 0]
    u, v, z = columns(torch.stack([u / z / 16, v / z / 16, z]), visible)
    behind = farthest[v.long().clamp(0, len(farthest) - 1), u.long().clamp(0, farthest.shape[1] - 1)]
    for blocks in visible[z < behind + 2 * SIDE].split(_BLOCKS_AT_ONCE[layers.device.type]):
        u, v, z = columns(corners, blocks)[:, :, None] + offsets[:, None]
        u, v = u / z + 0.5, v / z + 0.5
        inside = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
        pixel = (v.int() * camera.width + u.int()) * inside
        depth, facing, weight, *color = (pick(layer, pixel) for layer in layers)
        gap = depth - z
        distance = (gap * facing).clamp(max=FAR)
        # What lies behind a surface is a guess, and counts for less the deeper it is.
        weight = weight * inside * ((distance + FAR) / (FAR - 1)).clamp(0, 1).square() * (gap > -2 * FAR)
        visits[blocks] += ((weight > 0).sum(1) > BLOCK // 4) & (weight.amax(1) > _GUESSED)
        near = weight / (1 + distance.square().square()) * torch.where(distance < FAR, 1, 1e-3)
        amounts = torch.stack([distance * weight, weight, *(channel * near for channel in color), near])
        for total, amount in zip(sums, amounts, strict=True):
            total.index_copy_(0, blocks + 1, total.index_select(0, blocks + 1) + amount)
