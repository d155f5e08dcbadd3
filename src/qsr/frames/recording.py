"""Opening a recording of any format from its path."""

from dataclasses import replace
from pathlib import Path

from qsr.errors import RecordingError
from qsr.frames.bagfile import bag_paths
from qsr.frames.bags import read_bag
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
    elif bag_paths(path):
        recording = read_bag(path, settings)
    else:
        raise _unrecognised(path)
    return replace(recording, up=settings.up)


def _unrecognised(path: Path) -> RecordingError:
    if inside := [str(child) for child in sorted(path.glob("*")) if _is_recording(child)]:
        more = f" and {len(inside) - 8} more" if len(inside) > 8 else ""
        return RecordingError(f"{path} is not a recording, but it holds some: {', '.join(inside[:8])}{more}")
    return RecordingError(
        f"{path} is not a recording; expected a ROS bag (a folder with metadata.yaml, or a .mcap, .db3 "
        "or .bag file) or a folder laid out as TUM (rgb.txt, depth.txt, groundtruth.txt), ScanNet (color/, "
        "depth/, pose/), 7-Scenes (frame-N.color.png, .depth.png, .pose.txt) "
        "or Replica (results/, traj.txt)"
    )


def _is_recording(path: Path) -> bool:
    try:
        return bool(folder_format(path) or bag_paths(path))
    except OSError:
        return False
