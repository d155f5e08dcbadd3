"""The `mapper` node: camera and poses in, map out."""

import math
import time
from typing import TYPE_CHECKING

import numpy as np
from sensor_msgs.msg import Image, PointCloud2

from qsr.errors import InputError
from qsr.frames.frame import Frame
from qsr.frames.transforms import frame_name
from qsr.mapping.backlog import Backlog
from qsr.scene.scene_map import SceneMap
from qsr_ros import visuals
from qsr_ros.captioner import CaptionProcess
from qsr_ros.health import Health
from qsr_ros.map_server import SNAPSHOT_PERIOD, MapServer
from qsr_ros.node import QsrNode, every, run
from qsr_ros.robot_pose import RobotPose
from qsr_ros.swing import steady_feed
from qsr_ros.teacher import Teacher
from qsr_ros.topics import LATCHED
from qsr_ros.uploads import UploadFeed
from qsr_ros.worker import Worker

if TYPE_CHECKING:
    from qsr.mapping.mapper import Mapper


class MapperNode(QsrNode):
    def __init__(self) -> None:
        super().__init__("mapper")
        recording = self.settings.recording
        if not isinstance(capacity := self.parameter("backlog", 64), int):
            raise InputError(f"backlog must be a whole number of frames, not {capacity!r}")
        self._backlog = Backlog(capacity)
        self._server = MapServer(self, self.map_folder)
        self._cloud = self.create_publisher(PointCloud2, "qsr/cloud", LATCHED)
        self._annotated = self.create_publisher(Image, "qsr/annotated", LATCHED)
        self._drawn: dict[str, tuple[int, float]] = {}
        self._worker: Worker | None = None
        self._captioner: CaptionProcess | None = None
        self._stopping = False
        world = frame_name(recording.world_frame or "") or None
        if store := self._server.store:
            self._require_same_axes(store.scene, world)
            self.get_logger().info(f"continuing {self.map_folder}, which has {len(store.scene)} objects")
            world = store.scene.frame
            self._start(store.scene)
        else:
            self.get_logger().info(f"the first frame will begin a map in {self.map_folder}")
        self._feed = (UploadFeed if self.parameter("uplink", False) else steady_feed)(
            self, world, self._on_frame
        )
        robot = RobotPose(self, self.robot_frame, self._feed.poses.buffer)
        self._teacher = Teacher(
            self,
            self._server,
            self._feed.poses,
            robot,
            lambda: self._worker.unplaced if self._worker else None,
        )
        self._health = Health(self)
        every(self, 0.5, self._report)

    def finish(self) -> bool:
        if not self._stopping:
            self._stopping = True
            self.get_logger().info("finishing the map; Ctrl-C again stops at once, and keeps what is mapped")
            if self._captioner:
                self._captioner.stop()
        if self._worker and not self._worker.finish():
            return False
        self._server.close()
        return True

    def _require_same_axes(self, scene: SceneMap, world: str | None) -> None:
        up, advice = self.settings.recording.up, "leave the setting out, or choose another map folder"
        if world and world != scene.frame:
            raise InputError(f"{self.map_folder} is in the frame '{scene.frame}', not '{world}'; {advice}")
        if up and np.dot(up, scene.up) < 0.999 * np.linalg.norm(scene.up):
            raise InputError(f"{self.map_folder} has another up, {scene.up}; {advice}")

    def _on_frame(self, frame: Frame) -> None:
        if self._stopping:
            return
        if not self._worker:
            up = self.settings.recording.up or (0, 0, 1)
            self._start(self._server.create(self._feed.poses.world or "", up))
        self._backlog.put(frame)

    def _start(self, scene: SceneMap) -> None:
        def open_mapper() -> "Mapper":
            from qsr.mapping.mapper import Mapper  # slow to import, and diagnostics must not wait for it

            source, settings = self.get_fully_qualified_name(), self.settings.mapping
            mapper = Mapper(
                self.map_folder, frame=scene.frame, up=scene.up, source=source, resume=True, settings=settings
            )
            self.get_logger().info("the models are loaded")
            return mapper

        self._worker = Worker(self._backlog, open_mapper, self._draw)
        if self.settings.mapping.captions.model or self.settings.mapping.captions.llm_url:
            self._captioner = CaptionProcess(self.map_folder, self.settings.mapping)

    def _draw(self, mapper: "Mapper", step: int) -> None:
        """On the worker's thread, since only that may read the mapper."""
        if self._is_due(self._cloud.topic_name, step, 2 * SNAPSHOT_PERIOD):
            self._cloud.publish(visuals.cloud(*mapper.cloud(), self._server.header()))
        if (
            self._is_due(self._annotated.topic_name, step, 0.2)
            and (picture := mapper.annotated()) is not None
        ):
            self._annotated.publish(visuals.image(picture, "rgb8", self._server.header()))

    def _is_due(self, topic: str, step: int, period: float) -> bool:
        """Drawing costs mapping time, so it is done only when someone looks and there is news."""
        drawn_step, drawn_at = self._drawn.get(topic, (-1, -math.inf))
        due = (
            step != drawn_step and time.monotonic() - drawn_at > period and self.count_subscribers(topic) > 0
        )
        if due:
            self._drawn[topic] = step, time.monotonic()
        return bool(due)

    def _report(self) -> None:
        feed, worker, store = self._feed, self._worker, self._server.store
        problems = [*feed.problems(), *(worker.problems() if worker else ())]
        if self._captioner and not self._stopping:
            problems += self._captioner.problems()
        if store and store.text_problem:
            problems.append(store.text_problem)
        values = {
            "map": self.map_folder,
            "frame": feed.poses.world or "",
            **feed.values(),
            "backlog": len(self._backlog),
            "dropped": self._backlog.dropped,
            "mapped": worker.mapped if worker else 0,
            "mapped_until": worker.mapped_until if worker else 0.0,
            "objects": len(store.scene) if store else 0,
        }
        if worker and (tally := worker.tally):
            values |= {"model_keyframes": tally.keyframes, "model_answered": tally.answered}
            for name in (
                "applied",
                "vetoed",
                "dropped",
                "failures",
            ):  # Copied, as the worker goes on counting.
                values |= {f"{name} {cause}": count for cause, count in dict(getattr(tally, name)).items()}
        self._health.report(worker.state if worker else "waiting for the first frame", problems, values)


def main() -> None:
    run(MapperNode)
