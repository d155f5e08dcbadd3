"""Opening a recording of any format from its path."""

from dataclasses import replace
from pathlib import Path

from qsr.errors import RecordingError
from qsr.frames.folders import folder_format, read_folder
from qsr.frames.sequence import Recording
from qsr.frames.settings import RecordingSettings

__all__ = ["Recording", "RecordingSettings", "open_recording"]


def open_recording(path: str | Path, settings: RecordingSettings | None = None) -> Recording:
    """Read a ROS bag, or a TUM, ScanNet, 7-Scenes or Replica folder. No image is kept in memory."""
    path, settings = Path(path).expanduser(), settings or RecordingSettings()
    if not path.exists():
        raise RecordingError(f"{path} does not exist")
    if layout := folder_format(path):
        recording = read_folder(path, layout, settings)
        return replace(recording, up=settings.up, world_frame=settings.world_frame or recording.world_frame)
    raise RecordingError(f"{path} is not a recording")
