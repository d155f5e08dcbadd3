"""Recordings that are ROS 1 or ROS 2 bags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from qsr.errors import RecordingError
from qsr.frames import topics as names
from qsr.frames.bag_poses import find_poses, pose_topics
from qsr.frames.bagfile import Address, BagFile
from qsr.frames.calibration import Calibration, from_camera_info, given_calibration
from qsr.frames.decode import decode_color, decode_depth, encoding_of
from qsr.frames.frame import Frame, Rgbd
from qsr.frames.messages import stamp_of
from qsr.frames.registration import Rig, as_offset
from qsr.frames.sequence import Recording
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import CameraTopics
from qsr.frames.trajectory import MAX_SKEW, known, pair_stamps
from qsr.frames.transforms import TransformTree, frame_name
from qsr.geometry.arrays import Floats

_USUAL_COLOR, _USUAL_DEPTH = "/camera/color/image_raw", "/camera/aligned_depth_to_color/image_raw"


@dataclass(frozen=True)
class _Index:
    """Where each image pair is in the bag, and its TF."""

    stamps: Floats
    pairs: Sequence[tuple[Address, Address]]
    tree: TransformTree
    warnings: tuple[str, ...]


def read_bag(path: Path, settings: RecordingSettings) -> Recording:
    bag = BagFile(path)
    given = given_calibration(path if path.is_dir() else path.parent, settings)
    camera = _choose_topics(bag, settings, calibrated=given is not None)
    color, depth = bag.first(camera.color), bag.first(camera.depth)
    decode_color(color), decode_depth(depth)  # refuse an unusable encoding before the whole bag is read
    # A camera.yaml beside a bare file may belong to another bag.
    if given and (settings.intrinsics or path.is_dir() or not camera.color_info):
        rig, origin = Rig(None, given[0]), given[1]
    else:
        rig, origin = _rig(bag, camera), " and ".join(filter(None, [camera.color_info, camera.depth_info]))
    if settings.color_intrinsics:
        rig = Rig(Calibration(*settings.color_intrinsics), rig.depth or rig.color)

    index = _index(bag, camera)
    frames = frame_name(color.header.frame_id), frame_name(depth.header.frame_id)
    rig, optical, offset_warnings = _place(rig, index, *frames)
    try:
        poses = find_poses(
            bag, index.tree, frame_name(settings.camera_frame or optical), index.stamps, settings
        )
    except RecordingError as error:
        if "/tf_static" in bag.topics and "/tf" in bag.topics:
            raise
        raise _incomplete(bag, [str(error)], camera, settings) from error
    choices = "; ".join(f"--color-topic {c} --depth-topic {d}" for c, d in camera.others)
    several = (
        [f"the bag has several cameras and {camera.color} is used; the others: {choices}"] if choices else []
    )
    return Recording(
        path,
        bag.format,
        [
            Frame(
                float(stamp),
                known(pose),
                partial(_load, bag, pair, rig, settings.depth_scale),
                optical or "camera",
            )
            for stamp, pose, pair in zip(index.stamps, poses.camera_to_world, index.pairs, strict=True)
        ],
        world_frame=poses.world_frame,
        details={
            "colour": f"{camera.color} ({encoding_of(color)})",
            "depth": f"{camera.depth} ({encoding_of(depth)})",
            "intrinsics": origin,
            "poses": poses.origin,
        },
        warnings=(*several, *index.warnings, *offset_warnings, *poses.warnings),
    )


def _load(bag: BagFile, pair: tuple[Address, Address], rig: Rig, depth_scale: float | None) -> Rgbd:
    return rig.register(decode_color(bag.read(pair[0])), decode_depth(bag.read(pair[1]), depth_scale))


def _choose_topics(bag: BagFile, settings: RecordingSettings, *, calibrated: bool) -> CameraTopics:
    """The camera's topics, or an error that lists everything that the bag lacks."""
    images = names.of_type(bag.topics, *names.IMAGE_TYPES)
    camera, lacks = None, []
    try:
        camera = names.choose_camera(
            bag.topics,
            color=settings.color_topic,
            depth=settings.depth_topic,
            info=settings.camera_info_topic,
            encodings={topic: encoding_of(bag.first(topic)) for topic in images},
        )
    except RecordingError as error:
        lacks.append(str(error))
    infos = names.of_type(bag.topics, "CameraInfo")
    if not calibrated and not (camera.color_info if camera else infos):
        fix = (
            f"name one of {names.listed(infos)} with --camera-info-topic" if infos else "or give --intrinsics"
        )
        lacks.append(f"there is no CameraInfo{f' for {camera.color}' if camera else ''} ({fix})")
    if not (names.of_type(bag.topics, "TFMessage", "tfMessage") or pose_topics(bag) or settings.pose_topic):
        lacks.append("there are no poses: no /tf, and no pose or odometry topic")
    if lacks or camera is None:
        raise _incomplete(bag, lacks, camera, settings)
    return camera


def _incomplete(
    bag: BagFile, lacks: Sequence[str], camera: CameraTopics | None, settings: RecordingSettings
) -> RecordingError:
    colors, depths = names.image_topics(bag.topics)
    color = camera.color if camera else next(iter(colors), settings.color_topic or _USUAL_COLOR)
    depth = camera.depth if camera else next(iter(depths), settings.depth_topic or _USUAL_DEPTH)
    color_info = (camera and camera.color_info) or names.info_topic(color)
    wanted = [color, depth, color_info, names.info_topic(depth), "/tf", "/tf_static", settings.pose_topic]
    guessed = "" if camera else " (with your camera's names, which `ros2 topic list` shows)"
    return RecordingError(
        f"{bag.path} cannot be mapped: {'; '.join(lacks)}. Record it again{guessed}:\n"
        f"ros2 bag record {' '.join(dict.fromkeys(filter(None, wanted)))}"
    )


def _rig(bag: BagFile, camera: CameraTopics) -> Rig:
    lenses = []
    for topic, rectified in zip((camera.color_info, camera.depth_info), camera.rectified, strict=True):
        info = bag.first(topic) if topic else None
        try:
            lenses.append(None if info is None else from_camera_info(info, rectified=rectified))
        except RecordingError as error:
            raise RecordingError(f"{topic}: {error}; calibrate the camera, or give --intrinsics") from error
    return Rig(lenses[0], lenses[1])


def _index(bag: BagFile, camera: CameraTopics) -> _Index:
    images: dict[str, list[tuple[float, Address]]] = {camera.color: [], camera.depth: []}
    tree = TransformTree()
    for address, message in bag.scan([*images, *names.of_type(bag.topics, "TFMessage", "tfMessage")]):
        logged = address.logged * 1e-9  # stands in for a stamp that the publisher left at zero
        if address.topic in images:
            images[address.topic].append((stamp_of(message) or logged, address))
            continue
        for transform in message.transforms:
            tree.add(transform, None if address.topic.endswith("_static") else stamp_of(transform) or logged)
    colors, depths = (sorted(entries) for entries in images.values())
    pairs = pair_stamps(np.array([stamp for stamp, _ in colors]), np.array([stamp for stamp, _ in depths]))
    if not pairs:
        raise RecordingError(
            f"the stamps of {camera.color} and {camera.depth} never pair: they start at {colors[0][0]:.3f} s "
            f"and {depths[0][0]:.3f} s and are always over {MAX_SKEW * 1000:.0f} ms apart; "
            "turn on the driver's synchronisation"
        )
    fewer = min(len(colors), len(depths))
    warnings = (
        (f"only {len(pairs)} of {fewer} colour and depth images pair in time",)
        if len(pairs) < 0.8 * fewer
        else ()
    )
    stamps = np.array([depths[d][0] for _, d in pairs])
    return _Index(stamps, [(colors[c][1], depths[d][1]) for c, d in pairs], tree, warnings)


def _place(rig: Rig, index: _Index, color: str, depth: str) -> tuple[Rig, str, tuple[str, ...]]:
    """The rig with the offset between its two optical frames, the frame of its output, and warnings."""
    if color == depth or not (color and depth):
        return rig, color or depth, ()
    if rig.color and rig.depth and color in index.tree.routes(depth):
        offsets = index.tree.lookup(color, depth, index.stamps)
        if len(offsets := offsets[np.isfinite(offsets).all(axis=(1, 2))]):
            return replace(rig, depth_to_color=as_offset(offsets[0])), depth, ()
    lacking = "TF does not connect them" if rig.color and rig.depth else "only one has a calibration"
    warning = f"colour is in '{color}' and depth in '{depth}', but {lacking}, so they are taken to be aligned"
    return rig, depth if depth in index.tree.frames else color, (warning,)
