"""Colour, exact depth and instance ids of a home from any pose."""

from dataclasses import dataclass

import cv2
import numpy as np

from qsr.errors import InputError
from qsr.geometry.arrays import Floats, Image, Ints
from qsr.geometry.camera import Camera
from qsr.geometry.poses import is_rigid, transform
from qsr.sim.home import Home
from qsr.sim.raycast import Hits, make_caster
from qsr.sim.shapes import Part
from qsr.sim.textures import REPEAT, SIDE, textures

KINECT = Camera(525.0, 525.0, 319.5, 239.5, 640, 480)
# Unequal lights from all round, so that faces which meet at an edge never have the same brightness.
_LIGHTS = np.array([(0.62, 0.36, 0.7), (-0.8, 0.5, 0.33), (0.2, -0.94, 0.28)], dtype=np.float32)
_POWERS = np.array([0.32, 0.2, 0.25], dtype=np.float32)
_AMBIENT = 0.58


@dataclass(frozen=True)
class View:
    color: Image
    """(height, width, 3) RGB."""
    depth: Floats
    """(height, width) float32 metres along the optical axis; 0 where the ray meets nothing."""
    instances: Ints
    """(height, width) object ids; 0 for walls, floors and ceilings."""


class Renderer:
    """Holds a home's triangles, lit once, so that a view costs one ray and one table row per pixel."""

    def __init__(self, home: Home) -> None:
        placed: list[tuple[Part, Floats, int]] = [(part, np.eye(4), 0) for part in home.structure]
        placed += [(part, thing.pose, thing.id) for thing in home.objects for part in thing.model.parts]
        self._cast = make_caster(np.concatenate([transform(pose, part.corners) for part, pose, _ in placed]))
        # A miss is triangle -1, so each table ends with a row for it.
        ids = np.repeat([number for *_, number in placed], [len(part.corners) for part, *_ in placed])
        self._ids = np.append(ids, 0).astype(np.int32)
        rows = [_shading_rows(part, pose) for part, pose, _ in placed]
        self._shading = np.concatenate([*rows, np.zeros_like(rows[0][:1])])
        self._atlas = np.vstack(list(textures().values()))

    def render(self, camera: Camera, camera_to_world: Floats) -> View:
        """The view from a 4x4 pose with OpenCV camera axes."""
        hits = self._trace(camera, camera_to_world)
        shape = (camera.height, camera.width)
        depth = np.where(hits.triangle >= 0, hits.distance, np.float32(0)).reshape(shape)
        color = self._shade(hits, _crevices(depth, camera))
        return View(color, depth, self._ids[hits.triangle].reshape(shape))

    def instances(self, camera: Camera, camera_to_world: Floats) -> Ints:
        """The object ids of `render`, without the cost of colour."""
        return self._ids[self._trace(camera, camera_to_world).triangle].reshape(camera.height, camera.width)

    def _trace(self, camera: Camera, camera_to_world: Floats) -> Hits:
        if not is_rigid(camera_to_world):
            raise InputError("a camera pose must be a finite 4x4 matrix that only rotates and translates")
        pose = camera_to_world.astype(np.float32)
        # Directions have z = 1 in the camera frame, which makes a hit's distance its depth.
        rays = camera.unproject(np.ones((camera.height, camera.width), np.float32)).reshape(-1, 3)
        directions = rays.astype(np.float32, copy=False) @ pose[:3, :3].T
        return self._cast(np.tile(pose[:3, 3], (len(directions), 1)), directions)

    def _shade(self, hits: Hits, shadow: Floats) -> Image:
        color = np.empty((*shadow.shape, 3), np.uint8)
        triangles = hits.triangle.reshape(shadow.shape)
        us, vs = hits.u.reshape(shadow.shape), hits.v.reshape(shadow.shape)
        step = max(1, 8192 // shadow.shape[1])  # Bands that fit the processor's cache.
        for band in (slice(top, top + step) for top in range(0, len(color), step)):
            rows = np.moveaxis(self._shading.take(triangles[band], axis=0), -1, 0).copy()
            x, y, light, shine = rows[0:4] + us[band] * rows[4:8] + vs[band] * rows[8:12]
            x, y = (x - np.floor(x)) * (SIDE - 1), (y - np.floor(y)) * (SIDE - 1) + rows[15]
            texels = np.moveaxis(cv2.remap(self._atlas, x, y, cv2.INTER_LINEAR), -1, 0)
            lit = (rows[12:15] * texels * light + shine) * (255 * shadow[band])
            color[band] = np.moveaxis(lit.clip(0, 255), 0, -1)
        return color


def _shading_rows(part: Part, pose: Floats) -> Floats:
    """Per triangle: (x, y, light, shine) at corner 0, changes to corners 1 and 2, RGB and atlas row."""
    material, count = part.material, len(part.corners)
    facing = (part.normals.reshape(-1, 3) @ (_LIGHTS @ pose[:3, :3]).T).clip(0)
    light = _AMBIENT + facing @ _POWERS
    shine = 0.22 * material.gloss * (facing**24).sum(axis=1)
    values = np.empty((count, 3, 4), np.float32)
    values[..., :2] = _texture_coordinates(part)
    values[..., 2] = (0.72 + 0.3 * light if material.glows else light).reshape(count, 3)
    values[..., 3] = shine.reshape(count, 3)
    values[:, 1:] -= values[:, :1]
    constants = np.array([*material.color, SIDE * list(textures()).index(material.texture)], np.float32)
    return np.hstack([values.reshape(count, 12), np.broadcast_to(constants, (count, 4))])


def _texture_coordinates(part: Part) -> Floats:
    """(triangles, 3, 2): each triangle is projected along the axis that it faces most."""
    points = part.corners * (1, -1, -1)
    if part.material.texture in REPEAT:
        points = points / REPEAT[part.material.texture]
    else:
        points = 0.001 + 0.998 * (points - points.min(axis=(0, 1))) / np.ptp(points, axis=(0, 1))
    axes = np.array([(1, 2), (0, 2), (0, 1)])[np.abs(part.normals.sum(axis=1)).argmax(axis=1)]
    return np.take_along_axis(points, axes[:, None], axis=2)


def _crevices(depth: Floats, camera: Camera) -> Floats:
    """Factors that darken what lies just behind its surroundings: cheap contact shadows."""
    side = 2 * int(camera.fx / 40) + 1
    # Inverse depth is linear across a plane, so planes stay evenly lit.
    nearness = 1 / depth.clip(0.1)
    behind = (cv2.GaussianBlur(nearness, (side, side), 0, borderType=cv2.BORDER_REPLICATE) * depth - 1).clip(
        0
    )
    shadow: Floats = 1 - 0.3 * behind / (behind + 0.025 + 40 * behind**2)
    return shadow
