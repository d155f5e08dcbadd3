"""Choosing the cameras' topics and the world frame by their names, for bags and for live nodes."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from qsr.errors import RecordingError
from qsr.frames.decode import DEPTH_TYPES

IMAGE_TYPES = ("Image", "CompressedImage")
POSE_TYPES = ("PoseStamped", "PoseWithCovarianceStamped", "Odometry", "TransformStamped")
WORLD_FRAMES = ("map", "world", "vision", "odom")
"""Best first: a frame that does not drift, then Spot's visual odometry, then wheel or leg odometry."""

_TRANSPORT = re.compile(r"/(compressed|compressedDepth)$")
_NOT_A_CAMERA = re.compile(r"(^|[/_])(qsr|ir|infra\d?|confidence|disparity|mask|annotated|debug)([/_]|$)")
_ALIGNED = re.compile(r"aligned|registered|depth_to_|depth_in_visual")
_GENERIC_WORDS = re.compile(
    r"image|raw|rect|colou?r|rgb|mono|depth|aligned|registered|to|in|visual|camera|compressed(depth)?|stereo|"
)


@dataclass(frozen=True)
class CameraTopics:
    color: str
    depth: str
    """The colour topic again, for a camera that is read without depth."""
    color_info: str | None
    depth_info: str | None
    """None where depth has no CameraInfo of its own."""

    @property
    def identity(self) -> tuple[frozenset[str], frozenset[str]]:
        """The same for a camera's raw, rectified, aligned and compressed topics."""
        return _identity(self.color), _identity(self.depth)

    @property
    def rectified(self) -> tuple[bool, bool]:
        """Whether the colour and the depth image are already undistorted."""
        color, depth = ("rect" in _words(topic) for topic in (self.color, self.depth))
        return color, depth or (color and bool(_ALIGNED.search(self.depth)))


def of_type(topics: Mapping[str, str], *types: str) -> list[str]:
    """The topics whose type, such as sensor_msgs/msg/Image, ends in one of `types`."""
    return sorted(name for name, kind in topics.items() if kind.rpartition("/")[2] in types)


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"


def named_topic(name: str, topics: Mapping[str, str], role: str, *types: str) -> str:
    """The topic that a person named, with or without its leading slash."""
    choices = of_type(topics, *types)
    for topic in choices:
        if topic.strip("/") == name.strip("/"):
            return topic
    raise RecordingError(f"there is no {role} topic {name}; the choices are: {listed(choices)}")


def image_topics(
    topics: Mapping[str, str], encodings: Mapping[str, str] | None = None
) -> tuple[list[str], list[str]]:
    """The colour topics and the depth topics. `encodings`, where known, correct what the names suggest."""
    colors, depths = [], []
    for topic in of_type(topics, *IMAGE_TYPES):
        base, encoding = _TRANSPORT.sub("", topic).lower(), (encodings or {}).get(topic, "")
        if _NOT_A_CAMERA.search(base):
            continue
        named_depth = re.search(r"(?<!to_)depth(?!_?cam)|stereo/image_raw", base)
        if encoding in DEPTH_TYPES or (named_depth and encoding not in ("rgb8", "bgr8")):
            depths.append(topic)
        elif not topic.endswith("compressedDepth"):
            colors.append(topic)
    return colors, depths


def choose_cameras(
    topics: Mapping[str, str],
    *,
    color: str | None = None,
    depth: str | None = None,
    info: str | None = None,
    encodings: Mapping[str, str] | None = None,
    color_only: bool = False,
) -> list[CameraTopics]:
    """Each camera's best topics in {name: type}, the best camera first. Naming a topic chooses one camera."""
    colors, depths = image_topics(topics, encodings)
    colors = [named_topic(color, topics, "image", *IMAGE_TYPES)] if color else colors
    depths = [named_topic(depth, topics, "image", *IMAGE_TYPES)] if depth else depths
    pairs = [(c, c) for c in colors] if color_only else [(c, d) for c in colors for d in depths if c != d]
    pairs.sort(key=lambda pair: _rank(pair[0], pair[1], topics))
    if not pairs:
        lacking = "colour" if depths and not colors else "depth" if colors else "colour or depth"
        raise RecordingError(
            f"there is no {lacking} image topic (image topics: {listed(of_type(topics, *IMAGE_TYPES))})"
        )
    named_info = named_topic(info, topics, "CameraInfo", "CameraInfo") if info else None
    if named_info:
        pairs.sort(key=lambda pair: _info(pair[0], topics) != named_info)
    cameras: list[CameraTopics] = []
    for pair in pairs:
        color_info, depth_info = named_info or _info(pair[0], topics), _info(pair[1], topics)
        camera = CameraTopics(*pair, color_info, None if depth_info == color_info else depth_info)
        shares_a_sensor = any(
            mine == theirs
            for other in cameras
            for mine, theirs in zip(camera.identity, other.identity, strict=True)
        )
        # Names that match worse than the best pair's are one camera's colour with another's depth.
        if not shares_a_sensor and _mismatch(*pair) == _mismatch(*pairs[0]):
            cameras.append(camera)
    return cameras[:1] if color or depth or info else cameras


def info_topic(image_topic: str) -> str:
    """Where an image's CameraInfo is by convention."""
    namespace, slash, _ = _TRANSPORT.sub("", image_topic).rpartition("/")
    return f"{namespace}{slash}camera_info"


def world_frames(frames: Collection[str]) -> list[str]:
    """The frames that are fixed to the world by convention, best first; a robot's name may prefix them."""
    ranked = [(name, frame) for name in WORLD_FRAMES for frame in sorted(frames)]
    return [frame for name, frame in ranked if frame.rpartition("/")[2] == name]


def is_odometry(frame: str) -> bool:
    """Whether by its name a frame drifts, and begins anew with each boot."""
    return frame.rpartition("/")[2] in ("odom", "vision")


def choose_world_frame(frames: Collection[str]) -> str | None:
    """The best world frame among `frames`, or None where none has a conventional name."""
    return next(iter(world_frames(frames)), None)


def _info(image_topic: str, topics: Mapping[str, str]) -> str | None:
    base = _TRANSPORT.sub("", image_topic)
    known = of_type(topics, "CameraInfo")
    return next(
        (name for name in (f"{base}/camera_info", info_topic(base), f"{base}_info") if name in known), None
    )


def _words(topic: str) -> list[str]:
    return re.split(r"[/_]", topic.lower())


def _identity(topic: str) -> frozenset[str]:
    """The words that tell one camera from another."""
    return frozenset(word for word in _words(topic) if not _GENERIC_WORDS.fullmatch(word))


def _mismatch(color: str, depth: str) -> int:
    return len(_identity(color) ^ _identity(depth))


def _rank(color: str, depth: str, topics: Mapping[str, str]) -> tuple[object, ...]:
    return (
        _mismatch(color, depth),
        depth.endswith("/compressed"),  # usually JPEG
        _info(color, topics) is None,
        not _ALIGNED.search(depth),
        "mono" in _words(color) or "to_depth" in color,
        "rect" not in _words(color),
        "front" not in color,
        sum(bool(_TRANSPORT.search(topic)) for topic in (color, depth)),
        color,
        depth,
    )
