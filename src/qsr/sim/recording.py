"""A tour of a simulated home as a recording, in memory or on disk."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from qsr.errors import InputError
from qsr.frames.frame import Frame, Rgbd
from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera
from qsr.sim.home import Home
from qsr.sim.render import KINECT, Renderer
from qsr.sim.sensor import SensorNoise
from qsr.sim.tour import tour

FRAME_RATE = 5.0
_SIGHTING = 200 / (640 * 480)
"""The share of a frame that an object must fill to count as seen."""
_DEFAULT_NOISE = SensorNoise()


class SimulatedRecording:
    """Frames that render when they are loaded, to the same pixels in any order.

    `poses` are the true camera-to-world poses (default: the home's tour); a frame reports its pose with
    noise. `noise=None` gives exact images and poses, and `noise_seed` another draw of the noise.
    """

    world_frame = "map"

    def __init__(
        self,
        home: Home,
        *,
        camera: Camera = KINECT,
        poses: Sequence[Floats] | None = None,
        noise: SensorNoise | None = _DEFAULT_NOISE,
        noise_seed: int = 0,
    ) -> None:
        if noise_seed < 0:
            raise InputError(f"the noise seed must be 0 or more, not {noise_seed}")
        self.home, self.camera = home, camera
        self.poses = tour(home) if poses is None else [np.array(pose, dtype=float) for pose in poses]
        self._noise, self._noise_seed = noise, noise_seed
        self._renderer = Renderer(home)

    def __len__(self) -> int:
        return len(self.poses)

    def __iter__(self) -> Iterator[Frame]:
        for index in range(len(self)):
            yield Frame(index / FRAME_RATE, self._reported_pose(index), partial(self._load, index))

    def truth(self) -> dict[str, Any]:
        """The contents of `truth.json`: the objects that these poses see."""
        coarse = self.camera.resized(160, max(1, round(160 * self.camera.height / self.camera.width)))
        seen: Counter[int] = Counter()
        for pose in self.poses:
            ids = self._renderer.instances(coarse, pose)
            seen.update(np.flatnonzero(np.bincount(ids.ravel()) >= _SIGHTING * ids.size).tolist())
        return self.home.truth(seen)

    def write(self, folder: Path | str, *, on_frame: Callable[[], object] = lambda: None) -> None:
        """Write a new folder in ScanNet layout, with `truth.json`. It appears only once it is whole."""
        folder = Path(folder).resolve()
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} already exists: choose another folder, or delete it")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
            draft = Path(scratch, "recording")
            for name in ("color", "depth", "pose", "intrinsic"):
                (draft / name).mkdir(parents=True)
            intrinsics = np.eye(4)
            intrinsics[:3, :3] = self.camera.matrix
            for name in ("color", "depth"):
                np.savetxt(draft / f"intrinsic/intrinsic_{name}.txt", intrinsics, "%.6f")
            for index in range(len(self)):
                self._write_frame(draft, index)
                on_frame()
            (draft / "truth.json").write_text(json.dumps(self.truth(), indent=1) + "\n")
            draft.replace(folder)

    def _write_frame(self, folder: Path, index: int) -> None:
        images = self._load(index)
        millimetres = np.rint(images.depth * 1000).astype(np.uint16)
        Image.fromarray(images.color).save(folder / f"color/{index}.jpg", quality=92)
        Image.fromarray(millimetres).save(folder / f"depth/{index}.png", compress_level=1)
        np.savetxt(folder / f"pose/{index}.txt", self._reported_pose(index), "%.8f")

    def _reported_pose(self, index: int) -> Floats:
        pose = self.poses[index]
        return self._noise.pose(pose, self._rng(index, stream=0)) if self._noise else pose.copy()

    def _load(self, index: int) -> Rgbd:
        view = self._renderer.render(self.camera, self.poses[index])
        if self._noise is None:
            return Rgbd(view.color, view.depth, self.camera)
        rng = self._rng(index, stream=1)
        return Rgbd(
            self._noise.color(view.color, rng), self._noise.depth(view.depth, self.camera, rng), self.camera
        )

    def _rng(self, index: int, *, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.home.seed, self._noise_seed, index, stream])
