"""Nav2's costmap coming in, and the mapped solids going out to it."""

import numpy as np
from nav2_msgs.msg import CostmapFilterInfo
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from std_msgs.msg import Header

from qsr.acting.robot import Code, Halt
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import RESOLUTION, Solids
from qsr.geometry.grids import LETHAL, UNKNOWN, Grid, Pose2
from qsr.scene.scene_map import SceneMap
from qsr_ros import convert
from qsr_ros.robot_pose import RobotPose
from qsr_ros.topics import LATCHED
from qsr_ros.waiting import Leash

_FIRST_COSTMAP_SECONDS = 3.0


class CostmapInput:
    def __init__(self, node: Node, topic: str, poses: RobotPose) -> None:
        self._node, self._poses = node, poses
        self.latest: OccupancyGrid | None = None
        self._topic = node.create_subscription(OccupancyGrid, topic, self._on_costmap, LATCHED).topic_name

    def grid(self, frame: str, leash: Leash) -> Grid | None:
        """In `frame`. None if nothing publishes one."""
        leash.wait(
            lambda: self.latest or not self._node.count_publishers(self._topic), _FIRST_COSTMAP_SECONDS
        )
        if (message := self.latest) is None:
            return None
        source = message.header.frame_id or frame
        if (to_map := self._poses.transform(frame, source)) is None:
            raise Halt(Code.STALE_TF, f"TF has no fresh pose of the costmap's frame '{source}' in '{frame}'.")
        return convert.grid(message, to_map)

    def _on_costmap(self, message: OccupancyGrid) -> None:
        self.latest = message


class SolidsOutput:
    """A mask for Nav2's KeepoutFilter. A static layer would resize the costmap, and an obstacle layer clears
    only along rays, where the laser passes under a table top.
    """

    def __init__(self, node: Node, settings: RobotSettings, costmap: CostmapInput) -> None:
        self._node, self._settings, self._costmap = node, settings, costmap
        self._publisher = node.create_publisher(OccupancyGrid, "qsr/solids", LATCHED)
        self._info = node.create_publisher(CostmapFilterInfo, "qsr/solids_info", LATCHED)
        self._info.publish(CostmapFilterInfo(filter_mask_topic=self._publisher.topic_name, multiplier=1.0))
        self._sent: object = None

    @property
    def is_wanted(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def update(self, scene: SceneMap, base_z: float | None) -> None:
        # Where the robot is lost in the map, its solids would block the wrong places.
        solids = None if scene.problem else Solids.of(scene, self._settings, base_z).costmap()
        solids = solids or Grid(np.zeros((1, 1), np.int8), RESOLUTION, Pose2(0, 0))
        # The filter refreshes only as many of the costmap's cells as the mask has.
        info = (self._costmap.latest or OccupancyGrid()).info
        cells = np.full(np.maximum(solids.cells.shape, (info.height, info.width)), UNKNOWN, np.int8)
        # Free cells would overrule what is unknown to Nav2.
        cells[np.nonzero(solids.cells == LETHAL)] = LETHAL
        if (content := (scene.frame, solids.origin, cells.shape, cells.tobytes())) != self._sent:
            self._sent = content
            header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=scene.frame)
            self._publisher.publish(
                convert.grid_message(Grid(cells, solids.resolution, solids.origin), header)
            )
