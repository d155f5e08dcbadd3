"""What every reader returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from qsr.frames.frame import Frame, Rgbd
from qsr.geometry.arrays import Vector
from qsr.geometry.poses import scaled_pose


@dataclass(frozen=True)
class Recording:
    """Frames in time order. Iterating decodes nothing, and a frame can be loaded later from any thread."""

    path: Path
    format: str
    frames: Sequence[Frame] = field(repr=False)
    world_frame: str = "world"
    up: Vector | None = None
    """The world's up, where a setting gives it."""
    details: Mapping[str, str] = field(default_factory=dict)
    """Where images, intrinsics and poses came from."""
    warnings: tuple[str, ...] = ()
    estimated: bool = False
    """Whether depth comes from stereo between the colour images."""
    scale_known: bool = True
    """False where the poses come from images alone, so that lengths are metres only by a guess."""

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.frames)

    def scaled(self, factor: float) -> "Recording":
        """With every length multiplied, as for a map whose scale was set after it was made from this."""

        def load(frame: Frame) -> Rgbd:
            images = frame.load()
            return replace(images, depth=images.depth * factor)

        poses = [None if f.camera_to_world is None else scaled_pose(f.camera_to_world, factor) for f in self]
        frames = [
            replace(f, camera_to_world=p, load=partial(load, f)) for f, p in zip(self, poses, strict=True)
        ]
        return self if factor == 1 else replace(self, frames=frames)
