"""Opening a recording of any format from its path."""

from dataclasses import replace
from pathlib import Path

from qsr.errors import RecordingError
from qsr.frames.bagfile import bag_paths
from qsr.frames.bags import read_bag
from qsr.frames.colmap import model_folders, read_colmap
from qsr.frames.folders import folder_format, read_folder
from qsr.frames.sequence import Recording
from qsr.frames.settings import RecordingSettings
from qsr.frames.stereo.posed import with_estimated_depth
from qsr.frames.unposed import read_unposed, unposed_format

__all__ = ["Recording", "RecordingSettings", "open_recording"]

_NO_DEPTH = "there are no depth images, so depth is estimated from colour, which is slower and rougher"


def open_recording(path: str | Path, settings: RecordingSettings | None = None) -> Recording:
    """Read a ROS bag, a TUM, ScanNet, 7-Scenes or Replica folder, a COLMAP project, a video or photos.

    Without depth images this takes a while, since poses are refined or found; depth follows on demand.
    """
    path, settings = Path(path).expanduser(), settings or RecordingSettings()
    if not path.exists():
        raise RecordingError(f"{path} does not exist")
    if layout := folder_format(path):
        recording = read_folder(path, layout, settings)
    elif bag_paths(path):
        recording = read_bag(path, settings)
    elif model_folders(path):
        return replace(read_colmap(path, settings), up=settings.up)
    elif (kind := unposed_format(path)) and not any(map(_is_recording, path.glob("*"))):
        return replace(read_unposed(path, kind, settings), up=settings.up)
    else:
        raise _unrecognised(path)
    if settings.scale:
        raise RecordingError(
            f"{path} has poses in metres; --scale is for a COLMAP project, a video or photos"
        )
    if recording.estimated:
        if not settings.ignore_depth:
            recording = replace(recording, warnings=(*recording.warnings, _NO_DEPTH))
        recording = with_estimated_depth(recording, settings.cache)
    return replace(recording, up=settings.up)


def _unrecognised(path: Path) -> RecordingError:
    if inside := [str(child) for child in sorted(path.glob("*")) if _is_recording(child)]:
        more = f" and {len(inside) - 8} more" if len(inside) > 8 else ""
        return RecordingError(f"{path} is not a recording, but it holds some: {', '.join(inside[:8])}{more}")
    return RecordingError(
        f"{path} is not a recording; expected a ROS bag (a folder with metadata.yaml, or a .mcap, .db3 "
        "or .bag file) or a folder laid out as TUM (rgb.txt, depth.txt, groundtruth.txt), ScanNet (color/, "
        "depth/, pose/), 7-Scenes (frame-N.color.png, .depth.png, .pose.txt) "
        "or Replica (results/, traj.txt); or a COLMAP project (images/, sparse/), a video or photos"
    )


def _is_recording(path: Path) -> bool:
    try:
        return bool(folder_format(path) or bag_paths(path) or model_folders(path))
    except OSError:
        return False
