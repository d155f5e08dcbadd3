"""One of a bag's cameras: its lenses, its image pairs and their poses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from qsr.errors import RecordingError
from qsr.frames.bag_poses import Poses, find_poses
from qsr.frames.bagfile import Address, BagFile
from qsr.frames.calibration import Calibration, from_camera_info
from qsr.frames.decode import decode_color, decode_depth, encoding_of
from qsr.frames.frame import Frame, Rgbd
from qsr.frames.messages import stamp_of
from qsr.frames.registration import Rig, as_offset
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import CameraTopics, of_type
from qsr.frames.trajectory import MAX_SKEW, known, pair_stamps
from qsr.frames.transforms import TransformTree, frame_name
from qsr.geometry.arrays import Floats


class UnplacedError(RecordingError):
    """Nothing in the bag says where a camera was."""


@dataclass(frozen=True)
class BagCamera:
    """What the first messages tell, so that an unusable camera is refused before the whole bag is read."""

    topics: CameraTopics
    rig: Rig
    frames: tuple[str, str]
    """The optical frames of colour and depth."""
    details: dict[str, str]

    @classmethod
    def of(
        cls,
        bag: BagFile,
        topics: CameraTopics,
        given: tuple[Calibration, str] | None,
        settings: RecordingSettings,
    ) -> "BagCamera":
        color, depth = bag.first(topics.color), bag.first(topics.depth)
        decode_color(color)
        if topics.depth != topics.color:
            decode_depth(depth)
        if given:
            rig, origin = Rig(None, given[0]), given[1]
        else:
            rig, origin = (
                _rig(bag, topics),
                " and ".join(filter(None, [topics.color_info, topics.depth_info])),
            )
        if settings.color_intrinsics:
            rig = Rig(Calibration(*settings.color_intrinsics), rig.depth or rig.color)
        details = {
            "colour": f"{topics.color} ({encoding_of(color)})",
            "depth": f"{topics.depth} ({encoding_of(depth)})",
            "intrinsics": origin,
        }
        return cls(
            topics, rig, (frame_name(color.header.frame_id), frame_name(depth.header.frame_id)), details
        )


@dataclass(frozen=True)
class Contents:
    """The bag's TF, and by topic the stamp and address of each image."""

    images: dict[str, list[tuple[float, Address]]]
    tree: TransformTree


@dataclass(frozen=True)
class Stream:
    frames: list[Frame]
    poses: Poses
    details: dict[str, str]
    warnings: tuple[str, ...]


def scan(bag: BagFile, cameras: Sequence[CameraTopics]) -> Contents:
    """One pass over the bag serves all cameras."""
    found = Contents({topic: [] for c in cameras for topic in (c.color, c.depth)}, TransformTree())
    for address, message in bag.scan([*found.images, *of_type(bag.topics, "TFMessage", "tfMessage")]):
        logged = address.logged * 1e-9  # stands in for a stamp that the publisher left at zero
        if address.topic in found.images:
            found.images[address.topic].append((stamp_of(message) or logged, address))
            continue
        for transform in message.transforms:
            stamp = None if address.topic.endswith("_static") else stamp_of(transform) or logged
            found.tree.add(transform, stamp)
    return found


def read_camera(bag: BagFile, camera: BagCamera, contents: Contents, settings: RecordingSettings) -> Stream:
    stamps, pairs, pairing_warnings = _pair(camera.topics, contents)
    rig, optical, offset_warnings = _place(camera.rig, contents.tree, stamps, *camera.frames)
    try:
        poses = find_poses(bag, contents.tree, frame_name(settings.camera_frame or optical), stamps, settings)
    except RecordingError as error:
        raise UnplacedError(str(error)) from error
    frames = [
        Frame(
            float(stamp),
            known(pose),
            partial(_load, bag, pair, rig, settings.depth_scale),
            optical or "camera",
        )
        for stamp, pose, pair in zip(stamps, poses.camera_to_world, pairs, strict=True)
    ]
    warnings = (*pairing_warnings, *offset_warnings, *poses.warnings)
    return Stream(frames, poses, {**camera.details, "poses": poses.origin}, warnings)


def _load(bag: BagFile, pair: tuple[Address, Address], rig: Rig, depth_scale: float | None) -> Rgbd:
    depth = None if pair[0] == pair[1] else decode_depth(bag.read(pair[1]), depth_scale)
    return rig.register(decode_color(bag.read(pair[0])), depth)


def _rig(bag: BagFile, camera: CameraTopics) -> Rig:
    if not camera.color_info:
        raise RecordingError("it has no CameraInfo")
    lenses = []
    for topic, rectified in zip((camera.color_info, camera.depth_info), camera.rectified, strict=True):
        info = bag.first(topic) if topic else None
        try:
            lenses.append(None if info is None else from_camera_info(info, rectified=rectified))
        except RecordingError as error:
            raise RecordingError(f"{topic}: {error}; calibrate the camera, or give --intrinsics") from error
    return Rig(lenses[0], lenses[1])


def _pair(
    camera: CameraTopics, contents: Contents
) -> tuple[Floats, list[tuple[Address, Address]], tuple[str, ...]]:
    """The stamps, the addresses of colour and depth, and warnings."""
    colors, depths = sorted(contents.images[camera.color]), sorted(contents.images[camera.depth])
    pairs = pair_stamps(np.array([stamp for stamp, _ in colors]), np.array([stamp for stamp, _ in depths]))
    if not pairs:
        raise RecordingError(
            f"the stamps of {camera.color} and {camera.depth} never pair: they start at {colors[0][0]:.3f} s "
            f"and {depths[0][0]:.3f} s and are always over {MAX_SKEW * 1000:.0f} ms apart; "
            "turn on the driver's synchronisation"
        )
    fewer = min(len(colors), len(depths))
    warnings = (
        (f"only {len(pairs)} of {fewer} colour and depth images pair in time on {camera.color}",)
        if len(pairs) < 0.8 * fewer
        else ()
    )
    stamps = np.array([depths[d][0] for _, d in pairs])
    return stamps, [(colors[c][1], depths[d][1]) for c, d in pairs], warnings


def _place(
    rig: Rig, tree: TransformTree, stamps: Floats, color: str, depth: str
) -> tuple[Rig, str, tuple[str, ...]]:
    """The rig with the offset between its two optical frames, the frame of its output, and warnings."""
    if color == depth or not (color and depth):
        return rig, color or depth, ()
    if rig.color and rig.depth and color in tree.routes(depth):
        offsets = tree.lookup(color, depth, stamps)
        if len(offsets := offsets[np.isfinite(offsets).all(axis=(1, 2))]):
            return replace(rig, depth_to_color=as_offset(offsets[0])), depth, ()
    lacking = "TF does not connect them" if rig.color and rig.depth else "only one has a calibration"
    warning = f"colour is in '{color}' and depth in '{depth}', but {lacking}, so they are taken to be aligned"
    return rig, depth if depth in tree.frames else color, (warning,)
