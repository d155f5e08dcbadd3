"""The images of keyframes, kept in a map's folder for a radiance field. Their poses stay in `map.db`."""

import logging
import zipfile
from collections.abc import Iterable
from dataclasses import astuple
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from qsr.errors import RecordingError, first_line
from qsr.frames.frame import Frame, Rgbd
from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera
from qsr.scene.records import Keyframe

FOLDER_NAME = "keyframes"
_MOST_PIXELS = 640 * 480
_log = logging.getLogger(__name__)


class FrameKeeper:
    """When it is full, the older of the two most alike views goes, so that every place stays covered."""

    def __init__(self, map_path: Path, megabytes: float, stored: Iterable[Keyframe]) -> None:
        self._folder, self._limit, self._warned = map_path / FOLDER_NAME, megabytes * 1e6, False
        self._sizes = {path.name: path.stat().st_size for path in self._folder.glob("*-*.npz")}
        self._outlooks = {_name(k): _outlook(k) for k in stored if _name(k) in self._sizes}

    def keep(self, keyframe: Keyframe, images: Rgbd) -> None:
        """A failure is logged and stops no mapping."""
        draft, name, images = self._folder / ".draft", _name(keyframe), reduced(images)
        millimetres = np.where(images.depth < 65, np.rint(images.depth * 1000), 0).clip(0).astype(np.uint16)
        color = cv2.imencode(".jpg", images.color[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
        depth = cv2.imencode(".png", millimetres)[1]
        try:
            self._folder.mkdir(exist_ok=True)
            with draft.open("wb") as file:
                np.savez(file, color=color, depth=depth, camera=astuple(images.camera))
            self._sizes[name] = draft.replace(self._folder / name).stat().st_size
            self._outlooks[name] = _outlook(keyframe)
            while sum(self._sizes.values()) > self._limit:
                (self._folder / (name := self._least_needed())).unlink(missing_ok=True)
                del self._sizes[name]
                self._outlooks.pop(name, None)
        except OSError as error:
            if not self._warned:
                _log.warning("Cannot keep keyframes in %s: %s", self._folder, error.strerror)
            self._warned = True

    def _least_needed(self) -> str:
        if without_pose := self._sizes.keys() - self._outlooks.keys():
            return min(without_pose)
        outlooks = np.array(list(self._outlooks.values()))
        return list(self._outlooks)[int(KDTree(outlooks).query(outlooks, 2)[0][:, 1].argmin())]


def kept_frames(map_path: Path, keyframes: Iterable[Keyframe], depth_factor: float = 1.0) -> list[Frame]:
    """Those of the keyframes whose images were kept."""
    names = {path.name: path for path in (map_path / FOLDER_NAME).glob("*.npz")}
    return [
        Frame(k.stamp, k.camera_to_world, partial(_load, names[_name(k)], depth_factor), k.source)
        for k in keyframes
        if _name(k) in names
    ]


def reduced(images: Rgbd, like: Camera | None = None) -> Rgbd:
    """At the size of `like`, or else at no more pixels than a field has use for."""
    camera = images.camera
    scale = min(1.0, (_MOST_PIXELS / (camera.width * camera.height)) ** 0.5)
    size = (like.width, like.height) if like else (round(camera.width * scale), round(camera.height * scale))
    color = np.asarray(cv2.resize(images.color, size, interpolation=cv2.INTER_AREA), np.uint8)
    depth = np.asarray(cv2.resize(images.depth, size, interpolation=cv2.INTER_NEAREST_EXACT), np.float32)
    return Rgbd(color, depth, camera.resized(*size))


def _name(keyframe: Keyframe) -> str:
    """With the stamp, because a map that was rebuilt from its text counts keyframes from 1 again."""
    return f"{keyframe.id}-{keyframe.stamp:.6f}.npz"


def _outlook(keyframe: Keyframe) -> Floats:
    """Where the camera is and which way it faces: a turn of a radian counts as a metre."""
    return keyframe.camera_to_world[:3, 2:].flatten()


def _load(path: Path, depth_factor: float) -> Rgbd:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            fx, fy, cx, cy, width, height = stored["camera"].tolist()
            color = cv2.imdecode(stored["color"], cv2.IMREAD_COLOR)
            depth = cv2.imdecode(stored["depth"], cv2.IMREAD_ANYDEPTH)
        if color is None or depth is None:
            raise ValueError("its images are damaged")
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, cv2.error) as error:
        raise RecordingError(f"cannot read {path}: {first_line(error)}") from None
    metres = depth.astype(np.float32) * (depth_factor / 1000)
    return Rgbd(color[..., ::-1].astype(np.uint8), metres, Camera(fx, fy, cx, cy, int(width), int(height)))
