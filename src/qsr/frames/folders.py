"""Recordings that are folders of images: TUM, ScanNet, 7-Scenes and Replica (NICE-SLAM)."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from qsr.errors import RecordingError
from qsr.frames import kinect
from qsr.frames.calibration import Calibration, from_matrix, given_calibration
from qsr.frames.decode import read_color, read_depth
from qsr.frames.frame import Frame, Rgbd
from qsr.frames.registration import Rig
from qsr.frames.sequence import Recording
from qsr.frames.settings import RecordingSettings
from qsr.frames.text import read_numbers, read_rows, read_table, read_text, to_numbers
from qsr.frames.trajectory import interpolate, known, pair_stamps
from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera

_FRAME_RATE = 30  # of the data sets that number their frames
_IMAGE = r"\.(?:jpe?g|png|tiff?)"
_DEPTH_FILES = {
    "tum": ["depth.txt"],
    "scannet": ["depth/*"],
    "7-scenes": ["frame-*.depth.*", "seq-*/frame-*.depth.*"],
    "replica": ["results/depth*"],
}
_REPLICA = Calibration(600, 600, 599.5, 339.5, size=(1200, 680))


@dataclass(frozen=True)
class _Shot:
    stamp: float
    color: Path
    depth: Path | None
    pose: Floats | None


@dataclass
class _Contents:
    """What a folder says about itself."""

    shots: list[_Shot] = field(default_factory=list)
    unpaired: int = 0
    rig: Rig | None = None
    rig_origin: str = ""
    depth_scale: float | None = None


def folder_format(path: Path) -> str | None:
    if (path / "rgb.txt").is_file() or (path / "depth.txt").is_file():
        return "tum"
    if (path / "color").is_dir() and ((path / "depth").is_dir() or (path / "pose").is_dir()):
        return "scannet"
    if (path / "results").is_dir() and (path / "traj.txt").is_file():
        return "replica"
    if any(
        any(path.glob(f"{part}frame-*.{kind}.*")) for part in ("", "seq-*/") for kind in ("depth", "pose")
    ):
        return "7-scenes"
    return None


def read_folder(path: Path, layout: str, settings: RecordingSettings) -> Recording:
    """Without depth images, or told to ignore them, it gives frames whose depth is yet to be `estimated`."""
    given = given_calibration(path, settings)
    reader = {"tum": _tum, "scannet": _scannet, "7-scenes": _seven_scenes, "replica": _replica}[layout]
    with_depth = not settings.ignore_depth and any(any(path.glob(name)) for name in _DEPTH_FILES[layout])
    contents = reader(path, given is None, with_depth)
    if not contents.shots:
        lack = "no colour image in it pairs with a depth image" if with_depth else "no colour images"
        raise RecordingError(f"{path} has the {layout} layout, but {lack}")
    rig, origin = (Rig(None, given[0]), given[1]) if given else (contents.rig, contents.rig_origin)
    if rig is None:
        raise RecordingError(
            f"{path} does not say what its camera's intrinsics are; "
            "put a ROS camera.yaml in it, or give --intrinsics FX FY CX CY"
        )
    scale = settings.depth_scale or contents.depth_scale
    if settings.color_intrinsics:
        rig = Rig(Calibration(*settings.color_intrinsics), rig.depth or rig.color)
        origin += ", and --color-intrinsics"
    elif layout == "7-scenes" and kinect.is_seven_scenes_depth(rig.depth):
        samples = contents.shots[:: len(contents.shots) // 3 + 1]
        pairs = ((read_color(s.color), read_depth(s.depth, None)) for s in samples if s.depth)
        if not with_depth:
            rig, origin = kinect.SEVEN_SCENES_RIG, f"a Kinect's colour camera, as {origin} is for its depth"
        elif kinect.is_unregistered(pairs):
            rig, origin = kinect.SEVEN_SCENES_RIG, f"{origin}; colour is registered to depth as for 7-Scenes"
    if not with_depth and rig.depth_to_color:  # The poses are the depth camera's.
        offset = np.linalg.inv(np.reshape(rig.depth_to_color, (4, 4)))
        contents.shots = [s if s.pose is None else replace(s, pose=s.pose @ offset) for s in contents.shots]
    frames = [Frame(shot.stamp, shot.pose, partial(_load, shot, rig, scale)) for shot in contents.shots]
    warnings = [f"{contents.unpaired} images lack their colour or depth partner and are skipped"]
    details = {"intrinsics": origin} | ({"depth scale": f"{scale or 1000:g} per metre"} if with_depth else {})
    return Recording(
        path,
        layout,
        frames,
        settings.world_frame or "world",
        details=details,
        warnings=tuple(warnings if contents.unpaired else ()),
        estimated=not with_depth,
    )


def _load(shot: _Shot, rig: Rig, depth_scale: float | None) -> Rgbd:
    return rig.register(read_color(shot.color), read_depth(shot.depth, depth_scale) if shot.depth else None)


def _numbered(folder: Path, pattern: str) -> dict[int, Path]:
    matches = ((re.fullmatch(pattern, file.name, re.IGNORECASE), file) for file in sorted(folder.glob("*")))
    return {int(match[1]): file for match, file in matches if match}


def _pair(
    colors: dict[int, Path], depths: dict[int, Path] | None, poses: dict[int, Floats | None]
) -> _Contents:
    if depths is None:
        return _Contents([_Shot(n / _FRAME_RATE, colors[n], None, poses.get(n)) for n in sorted(colors)])
    numbers = sorted(colors.keys() & depths.keys())
    shots = [_Shot(n / _FRAME_RATE, colors[n], depths[n], poses.get(n)) for n in numbers]
    return _Contents(shots, unpaired=len(colors.keys() ^ depths.keys()))


def _pose(numbers: Floats, origin: object) -> Floats | None:
    if len(numbers) not in (0, 12, 16):
        raise RecordingError(f"{origin} holds {len(numbers)} numbers; a pose is a 4x4 matrix")
    if not len(numbers):
        return None
    return known(np.append(numbers, [0, 0, 0, 1])[:16].reshape(4, 4))


def _pose_files(folder: Path, pattern: str) -> dict[int, Floats | None]:
    return {number: _pose(read_numbers(file), file) for number, file in _numbered(folder, pattern).items()}


def _first_file(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def _matrix_file(path: Path | None) -> Calibration | None:
    if path is None or not path.is_file():
        return None
    numbers = read_numbers(path)
    if len(numbers) not in (9, 12, 16):
        raise RecordingError(f"{path} holds {len(numbers)} numbers; intrinsics are a 3x3 or 4x4 matrix")
    return from_matrix(numbers.reshape(-1, 3 if len(numbers) == 9 else 4), str(path))


def _scannet(path: Path, with_rig: bool, with_depth: bool) -> _Contents:
    colors, depths = (_numbered(path / name, rf"(\d+){_IMAGE}") for name in ("color", "depth"))
    contents = _pair(colors, depths if with_depth else None, _pose_files(path / "pose", r"(\d+)\.txt"))
    if with_rig:
        color, depth = (
            _matrix_file(path / "intrinsic" / f"intrinsic_{name}.txt") for name in ("color", "depth")
        )
        if color or depth:
            contents.rig, contents.rig_origin = Rig(None if color == depth else color, depth), "intrinsic/"
    return contents


def _seven_scenes(path: Path, with_rig: bool, with_depth: bool) -> _Contents:
    contents = _Contents()
    for folder in [path, *sorted(path.glob("seq-*"))]:  # the sequences of a scene share one world frame
        colors, depths = (_numbered(folder, rf"frame-(\d+)\.{name}{_IMAGE}") for name in ("color", "depth"))
        part = _pair(colors, depths if with_depth else None, _pose_files(folder, r"frame-(\d+)\.pose\.txt"))
        start = contents.shots[-1].stamp + 10 if contents.shots else 0
        contents.shots += [replace(shot, stamp=start + shot.stamp) for shot in part.shots]
        contents.unpaired += part.unpaired
    if not with_rig or not contents.shots:
        return contents
    first = contents.shots[0].color.parent.resolve()
    in_sequence = first.name.startswith("seq-")
    file = _first_file(
        f / "camera-intrinsics.txt" for f in ([first, first.parent] if in_sequence else [first])
    )
    if file:
        contents.rig, contents.rig_origin = Rig(None, _matrix_file(file)), file.name
    elif in_sequence:
        contents.rig, contents.rig_origin = Rig(None, kinect.SEVEN_SCENES_RIG.depth), "the 7-Scenes defaults"
    return contents


def _replica(path: Path, with_rig: bool, with_depth: bool) -> _Contents:
    table = read_table(path / "traj.txt", 16, "the 16 numbers of a 4x4 pose")
    colors, depths = (_numbered(path / "results", rf"{name}(\d+){_IMAGE}") for name in ("frame", "depth"))
    contents = _pair(
        colors, depths if with_depth else None, {n: known(row.reshape(4, 4)) for n, row in enumerate(table)}
    )
    calibration, contents.rig_origin, contents.depth_scale = _REPLICA, "the NICE-SLAM defaults", 6553.5
    if file := _first_file(folder / "cam_params.json" for folder in (path, path.resolve().parent)):
        try:
            camera = json.loads(read_text(file))["camera"]
            fx, fy, cx, cy, scale = (float(camera[key]) for key in ("fx", "fy", "cx", "cy", "scale"))
            if not scale > 0:
                raise ValueError(scale)
            size = (max(1, int(camera["w"])), max(1, int(camera["h"])))
        except (KeyError, TypeError, ValueError) as error:
            raise RecordingError(f"{file} needs a 'camera' with w, h, fx, fy, cx, cy and scale") from error
        calibration = replace(from_matrix(Camera(fx, fy, cx, cy, *size).matrix, str(file)), size=size)
        contents.rig_origin, contents.depth_scale = file.name, scale
    contents.rig = Rig(None, calibration) if with_rig else None
    return contents


def _image_list(path: Path) -> tuple[Floats, list[Path]]:
    entries = []
    for line, fields in read_rows(path):
        if len(fields) != 2:
            raise RecordingError(f"{path}, line {line}: expected a timestamp and a file name")
        entries.append((to_numbers(fields[:1], path, line)[0], path.parent / fields[1].replace("\\", "/")))
    entries.sort()
    return np.array([stamp for stamp, _ in entries]), [file for _, file in entries]


def _tum(path: Path, with_rig: bool, with_depth: bool) -> _Contents:
    color_stamps, colors = _image_list(path / "rgb.txt")
    stamps, depths = _image_list(path / "depth.txt") if with_depth else (color_stamps, colors)
    truth = read_table(path / "groundtruth.txt", 8, "timestamp tx ty tz qx qy qz qw")
    poses = interpolate(truth, stamps)
    pairs = [
        (c, d) for c, d in pair_stamps(color_stamps, stamps) if colors[c].is_file() and depths[d].is_file()
    ]
    shots = [
        _Shot(float(stamps[d]), colors[c], depths[d] if with_depth else None, known(poses[d]))
        for c, d in pairs
    ]
    contents = _Contents(shots, unpaired=len(colors) + len(depths) - 2 * len(shots), depth_scale=5000)
    header = " ".join(line for line in read_text(path / "rgb.txt").splitlines() if line.startswith("#"))
    if with_rig and (
        named := re.search(r"(?:freiburg|\bfr)([123])(?!\d)", f"{header} {path.resolve().name}")
    ):
        contents.rig = Rig(None, kinect.FREIBURG[named[1]])
        contents.rig_origin = f"the published calibration of TUM's freiburg{named[1]} camera"
    return contents
