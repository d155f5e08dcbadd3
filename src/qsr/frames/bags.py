"""Recordings that are ROS 1 or ROS 2 bags: which cameras they hold, and all their frames in time order."""

from collections.abc import Sequence
from pathlib import Path

from qsr.errors import RecordingError
from qsr.frames import topics as names
from qsr.frames.bag_camera import BagCamera, Stream, UnplacedError, read_camera, scan
from qsr.frames.bag_poses import pose_topics
from qsr.frames.bagfile import BagFile
from qsr.frames.calibration import given_calibration
from qsr.frames.decode import encoding_of
from qsr.frames.sequence import Recording
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import CameraTopics

_USUAL_COLOR, _USUAL_DEPTH = "/camera/color/image_raw", "/camera/aligned_depth_to_color/image_raw"


def read_bag(path: Path, settings: RecordingSettings) -> Recording:
    bag = BagFile(path)
    given = given_calibration(path if path.is_dir() else path.parent, settings)
    found = _choose_topics(bag, settings, calibrated=given is not None)
    # A camera.yaml beside a bare file may belong to another bag.
    if not (settings.intrinsics or path.is_dir() or not found[0].color_info):
        given = None
    chosen = found[:1] if given or settings.is_for_one_camera else found
    cameras: list[BagCamera] = []
    refusals: dict[CameraTopics, RecordingError] = {}
    for topics in chosen:
        try:
            cameras.append(BagCamera.of(bag, topics, given, settings))
        except RecordingError as error:
            refusals[topics] = error
    streams = _read_cameras(bag, cameras, settings, refusals) if cameras else []
    if not streams:
        raise refusals[chosen[0]]
    warnings = [f"the camera {topics.color} is left out: {error}" for topics, error in refusals.items()]
    if len(chosen) < len(found):
        others = "; ".join(f"--color-topic {c.color} --depth-topic {c.depth}" for c in found[1:])
        warnings.append(f"the settings are for one camera, so {found[0].color} is used; the others: {others}")
    return Recording(
        path,
        bag.format,
        sorted((frame for stream in streams for frame in stream.frames), key=lambda frame: frame.stamp),
        world_frame=streams[0].poses.world_frame,
        details={key: "; ".join(stream.details[key] for stream in streams) for key in streams[0].details},
        warnings=tuple(dict.fromkeys([*warnings, *(text for stream in streams for text in stream.warnings)])),
        estimated=found[0].depth == found[0].color,
    )


def _read_cameras(
    bag: BagFile,
    cameras: Sequence[BagCamera],
    settings: RecordingSettings,
    refusals: dict[CameraTopics, RecordingError],
) -> list[Stream]:
    """The cameras that can be placed in the first one's world. The others join `refusals`."""
    contents = scan(bag, [camera.topics for camera in cameras])
    streams: dict[str, Stream] = {}
    for camera in cameras:
        try:
            stream = read_camera(bag, camera, contents, settings)
            if (source := stream.frames[0].source) in streams:
                raise RecordingError(f"its frame '{source}' is that of {streams[source].details['colour']}")
        except RecordingError as error:
            unrecorded = isinstance(error, UnplacedError) and not {"/tf", "/tf_static"} <= bag.topics.keys()
            refusals[camera.topics] = (
                _incomplete(bag, [str(error)], camera.topics, settings) if unrecorded else error
            )
            continue
        if not streams:
            settings = settings.model_copy(update=stream.poses.choices)
        streams[source] = stream
    return list(streams.values())


def _choose_topics(bag: BagFile, settings: RecordingSettings, *, calibrated: bool) -> list[CameraTopics]:
    """Each camera's topics, or an error that lists everything that the bag lacks."""
    images = names.of_type(bag.topics, *names.IMAGE_TYPES)
    cameras, lacks = [], []
    try:
        encodings = {topic: encoding_of(bag.first(topic)) for topic in images}
        has_depth = settings.depth_topic or names.image_topics(bag.topics, encodings)[1]
        cameras = names.choose_cameras(
            bag.topics,
            color=settings.color_topic,
            depth=settings.depth_topic,
            info=settings.camera_info_topic,
            encodings=encodings,
            color_only=settings.ignore_depth or not has_depth,
        )
    except RecordingError as error:
        lacks.append(str(error))
    camera = next(iter(cameras), None)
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
    return cameras


def _incomplete(
    bag: BagFile, lacks: Sequence[str], camera: CameraTopics | None, settings: RecordingSettings
) -> RecordingError:
    colors, depths = names.image_topics(bag.topics)
    color = camera.color if camera else next(iter(colors), settings.color_topic or _USUAL_COLOR)
    depth = next(iter(depths), settings.depth_topic or _USUAL_DEPTH)
    depth = camera.depth if camera and camera.depth != color else depth
    color_info = (camera and camera.color_info) or names.info_topic(color)
    wanted = [color, depth, color_info, names.info_topic(depth), "/tf", "/tf_static", settings.pose_topic]
    guessed = "" if camera else " (with your camera's names, which `ros2 topic list` shows)"
    return RecordingError(
        f"{bag.path} cannot be mapped: {'; '.join(lacks)}. Record it again{guessed}:\n"
        f"ros2 bag record {' '.join(dict.fromkeys(filter(None, wanted)))}"
    )
