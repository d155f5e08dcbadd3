"""Where a bag's camera was: from TF, or from a pose or odometry topic."""

import re
from dataclasses import dataclass, replace

import numpy as np

from qsr.errors import RecordingError
from qsr.frames.bagfile import BagFile
from qsr.frames.messages import stamp_of
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import POSE_TYPES, listed, named_topic, of_type, world_frames
from qsr.frames.trajectory import interpolate
from qsr.frames.transforms import TransformTree, frame_name, pose_row
from qsr.geometry.arrays import Floats

_BODY_FRAMES = ("base_link", "base_footprint", "body", "base")


@dataclass(frozen=True)
class Poses:
    camera_to_world: Floats
    """(N, 4, 4), NaN where lost."""
    world_frame: str
    origin: str
    warnings: tuple[str, ...] = ()
    topic: str | None = None
    body: str | None = None
    """The frame whose pose `topic` gives; both are None for TF."""

    @property
    def choices(self) -> dict[str, str | None]:
        """The settings that place another camera in the same way."""
        return {"world_frame": self.world_frame, "pose_topic": self.topic, "pose_frame": self.body}


def pose_topics(bag: BagFile) -> list[str]:
    """The topics that may say where the robot is, as opposed to where it should go."""
    return [name for name in of_type(bag.topics, *POSE_TYPES) if not re.search("goal|initial|target", name)]


def find_poses(
    bag: BagFile, tree: TransformTree, camera: str, stamps: Floats, settings: RecordingSettings
) -> Poses:
    """The poses of the optical frame `camera`: by a named topic, else by TF, else by the best pose topic."""
    wanted = frame_name(settings.world_frame or "")
    if settings.pose_topic:
        topic = named_topic(settings.pose_topic, bag.topics, "pose", *POSE_TYPES)
        return _from_topic(bag, topic, tree, camera, stamps, settings)
    if worlds := world_choices(tree, camera, wanted):
        return _from_tf(tree, worlds, camera, stamps)
    if topics := pose_topics(bag):
        frames = {topic: frame_name(bag.first(topic).header.frame_id) for topic in topics}
        order = [wanted, *world_frames(set(frames.values())), *frames.values()]
        topic, *others = sorted(topics, key=lambda name: order.index(frames[name]))
        poses = _from_topic(bag, topic, tree, camera, stamps, settings)
        warnings = (
            (f"poses come from {topic}; --pose-topic chooses another: {listed(others)}",) if others else ()
        )
        return replace(poses, warnings=warnings)
    target = (
        f"'{wanted}'" if wanted else "a world frame such as map or odom (name another with --world-frame)"
    )
    raise no_path(tree, camera, target)


def no_path(tree: TransformTree, source: str, target: str) -> RecordingError:
    connected = set(tree.routes(source))
    return RecordingError(
        f"there is no TF path from '{source}' to {target}; it is connected to: "
        f"{listed(connected - {source})}; other frames: {listed(tree.frames - connected)}"
    )


def world_choices(tree: TransformTree, camera: str, wanted: str) -> list[str]:
    connected = tree.routes(camera)
    if wanted:
        return [wanted] if wanted in connected else []
    if conventional := world_frames(connected):
        return conventional
    # A root with another name will do if something moves in it, unless it is the robot itself.
    root = tree.root(camera)
    return [root] if tree.moves(root) and not _is_body(root) else []


def _is_body(frame: str) -> bool:
    return frame.rpartition("/")[2] in _BODY_FRAMES


def _from_tf(tree: TransformTree, worlds: list[str], camera: str, stamps: Floats) -> Poses:
    for world in worlds:
        poses = tree.lookup(world, camera, stamps)
        if np.isfinite(poses).all(axis=(1, 2)).any():
            others = [frame for frame in worlds if frame != world]
            choices = f" (--world-frame chooses another: {listed(others)})" if others else ""
            skipped = (
                (f"'{worlds[0]}' has no transform at the time of any image",) if world != worlds[0] else ()
            )
            return Poses(poses, world, f"TF, '{camera}' in '{world}'{choices}", skipped)
    raise _never(f"TF from '{camera}' to '{worlds[0]}'", stamps)


def _never(source: str, stamps: Floats) -> RecordingError:
    return RecordingError(
        f"{source} gives no pose at the time of any image ({stamps[0]:.2f} to {stamps[-1]:.2f} s); "
        "were they stamped by different clocks?"
    )


def posed_frame(topic: str, tree: TransformTree, camera: str) -> str:
    """A PoseStamped does not say whose pose it is."""
    if "camera" in topic:
        return camera
    bodies = [frame for frame in tree.routes(camera) if _is_body(frame)]
    root = tree.root(camera)
    return bodies[0] if bodies else camera if world_frames([root]) else root


def _from_topic(
    bag: BagFile, topic: str, tree: TransformTree, camera: str, stamps: Floats, settings: RecordingSettings
) -> Poses:
    first = bag.first(topic)
    parent = frame_name(first.header.frame_id) or "world"
    named = settings.pose_frame or getattr(first, "child_frame_id", "")
    body = frame_name(named) or posed_frame(topic, tree, camera)
    if body not in tree.routes(camera):
        raise no_path(tree, camera, f"'{body}', whose pose {topic} gives (name another with --pose-frame)")
    rows = []
    for address, message in bag.scan([topic]):
        pose = (
            message.transform
            if hasattr(message, "transform")
            else getattr(message.pose, "pose", message.pose)
        )
        rows.append((stamp_of(message) or address.logged * 1e-9, *pose_row(pose)))
    poses = interpolate(np.array(rows), stamps) @ tree.lookup(body, camera, stamps)
    world = frame_name(settings.world_frame or parent)
    if world not in tree.routes(parent):
        raise no_path(tree, parent, f"'{world}'")
    poses = tree.lookup(world, parent, stamps) @ poses
    if not np.isfinite(poses).all(axis=(1, 2)).any():
        raise _never(topic, stamps)
    return Poses(poses, world, f"{topic}, as the pose of '{body}' in '{parent}'", topic=topic, body=body)
