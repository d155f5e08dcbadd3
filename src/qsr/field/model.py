"""A trained field, and views of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from qsr.errors import InputError
from qsr.export.legend import STRUCTURE
from qsr.field import storage
from qsr.field.calibration import Calibration
from qsr.field.rays import Rays, trace
from qsr.field.volume import Volume
from qsr.geometry.arrays import Floats, Image, Ints
from qsr.geometry.camera import Camera
from qsr.geometry.poses import is_rigid
from qsr.scene.records import ObjectId

_RAYS_AT_ONCE = {"cpu": 40_000, "cuda": 2_000_000}
_UNSEEN = 0.5
"""The grey of what no frame showed."""


@dataclass(frozen=True)
class Rendering:
    color: Image
    """(height, width, 3) RGB."""
    depth: Floats
    """(height, width) float32 metres along the optical axis; 0 where the field knows of no surface."""
    instance: Ints
    """(height, width) keys of `Field.labels`; 0 for what is no object."""
    classes: Ints
    """(height, width) indices into `Field.classes`."""


class Field:
    """Any thread may render."""

    def __init__(self, volume: Volume, header: storage.Header, cameras: storage.Cameras) -> None:
        self.volume, self.header, self.cameras, self.poses = volume, header, cameras, cameras.poses
        self.calibration = Calibration(*(tensor.cpu().numpy() for tensor in cameras))
        self.camera, self.frame, self.up = header.camera, header.frame, header.up
        self.map_path = header.map_path
        self.labels: dict[int, str] = {number: label for number, (_, label) in header.objects.items()}
        self.ids: dict[int, ObjectId] = {number: id for number, (id, _) in header.objects.items()}
        """The map's id for each instance. They are equal, except where the map's is text."""
        self.classes = ("unknown", *STRUCTURE, *sorted({*self.labels.values()} - {"unknown", *STRUCTURE}))
        self._last_split: tuple[tuple[int, ...], list[Volume]] = ((), [volume])

    @classmethod
    def load(cls, folder: str | Path, *, device: str = "auto") -> "Field":
        return cls(*storage.read(Path(folder).expanduser(), chosen_device(device)))

    def number_of(self, id: ObjectId) -> int:
        """The instance that shows this object of the map."""
        for number, known in self.ids.items():
            if str(known) == str(id):
                return number
        raise InputError(f"the field has no object {id!r}; train it with the map that has, using --map")

    def render(
        self,
        camera: Camera,
        camera_to_world: Floats,
        *,
        edits: Mapping[ObjectId, Floats | None] | None = None,
        exact: bool = False,
    ) -> Rendering:
        """The view from a 4x4 pose with OpenCV camera axes.

        `edits` gives objects, by the map's id, a 4x4 motion in the world, or None to leave them out.
        Unless it is `exact`, the pose is corrected for drift as the training frames near it were.
        """
        pose = _rigid(camera_to_world, "a camera pose")
        exposure, pose = self.calibration.exposure(pose), pose if exact else self.calibration.corrected(pose)
        motions = {self.number_of(id): motion for id, motion in (edits or {}).items()}
        moved = {n: _rigid(motion, "a motion") for n, motion in motions.items() if motion is not None}
        rest, *parts = self._split(tuple(motions), tuple(moved))
        color, depth, owner = _view(rest, camera, pose)
        for part, (number, motion) in zip(parts, moved.items(), strict=True):
            its_color, its_depth, _ = _view(part, camera, np.linalg.inv(motion) @ pose)
            front = (its_depth > 0) & ((its_depth < depth) | (depth == 0))
            color[front], depth[front], owner[front] = its_color[front], its_depth[front], number
        color = _filled(color * exposure, (depth > 0).astype(np.float32))
        numbers, rows = np.unique(owner, return_inverse=True)
        names = {number: kind for kind, number in STRUCTURE.items()} | self.labels
        classes = np.array([self.classes.index(names.get(n, "unknown")) for n in numbers.tolist()], np.int32)
        picture = np.rint(color.clip(0, 1) * 255).astype(np.uint8)
        return Rendering(picture, depth, owner.clip(0), classes[rows].reshape(owner.shape))

    def _split(self, edited: tuple[int, ...], moved: tuple[int, ...]) -> list[Volume]:
        """All that stays, and then each thing that moves. The last split is kept, for a moving camera."""
        if not edited:
            return [self.volume]
        key, volumes = self._last_split
        if key != (*edited, 0, *moved):
            owner = self.volume.owner
            volumes = [self.volume.only(~torch.isin(owner, owner.new_tensor(edited)))]
            volumes += [self.volume.only(owner == number) for number in moved]
            self._last_split = (*edited, 0, *moved), volumes
        return volumes


def chosen_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"the device must be auto, cpu or cuda, not {name!r:.40}")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device; choose auto or cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _rigid(matrix: Floats, what: str) -> Floats:
    if not is_rigid(matrix := np.array(matrix, dtype=float)):
        raise InputError(f"{what} must be a finite 4x4 matrix that only rotates and translates")
    matrix[3] = 0, 0, 0, 1
    return matrix


def _view(volume: Volume, camera: Camera, camera_to_world: Floats) -> tuple[Floats, Floats, Ints]:
    pose = volume.to_voxels(torch.from_numpy(camera_to_world))[:3, :, None]
    intrinsics = pose.new_tensor([camera.fx, camera.fy, camera.cx, camera.cy])[:, None]
    colors, depths, owners = [], [], []
    everything = torch.arange(camera.height * camera.width, device=pose.device)
    for pixels in torch.split(everything, _RAYS_AT_ONCE[pose.device.type]):
        rays = Rays.through(pixels % camera.width, pixels // camera.width, intrinsics, pose)
        seen = trace(volume, rays)
        colors.append(seen.color.T)
        depths.append(seen.length / rays.stretch * volume.voxel)
        owners.append(volume.owner_at(rays.at(seen.length)) * (seen.length > 0))
    color, depth, owner = (
        torch.unflatten(torch.cat(parts), 0, (camera.height, camera.width)).cpu().numpy()
        for parts in (colors, depths, owners)
    )
    return color, depth, owner


def _filled(color: Floats, known: Floats) -> Floats:
    """Cracks take the colour around them. Wider gaps fade to grey, so as not to pass for a surface."""
    if known.all():
        return color
    sums = np.dstack([color * known[..., None], known])
    around = np.full(4, 1e-4, np.float32) * (_UNSEEN, _UNSEEN, _UNSEEN, 1)
    for share, weight in ((1 / 400, 1.0), (1 / 60, 0.03)):
        around = around + weight * cv2.GaussianBlur(sums, (0, 0), max(share * len(known), 0.7))
    return np.where(known[..., None] > 0, color, around[..., :3] / around[..., 3:])
