"""What every reader returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from qsr.frames.frame import Frame
from qsr.geometry.arrays import Vector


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

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.frames)
