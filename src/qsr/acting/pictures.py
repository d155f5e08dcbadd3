"""A plan or a drive, drawn on the map."""

from pathlib import Path

from qsr.acting.goals import Goal
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import Solids
from qsr.drawing.route import Route
from qsr.drawing.top_down import draw_top_down
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap


def draw_plan(
    scene: SceneMap, goal: Goal, start: Pose2, costmap: Grid | None, robot: RobotSettings, path: Path | str
) -> None:
    """Write a PNG with the costmap, what is in the robot's way, the path and the ranked poses."""
    solids = Solids.of(scene, robot).costmap()
    poses = [one.pose for one in goal.approaches]
    route = Route(robot.outline, start, poses, goal.path, costmap or solids, solids)
    draw_top_down(scene, path, highlight=[m.id for m in goal.matches[: 1 if poses else None]], route=route)


def draw_drive(
    scene: SceneMap,
    reached: list[ObjectId],
    stops: list[Pose2],
    track: Floats,
    costmap: Grid,
    robot: RobotSettings,
    path: Path | str,
) -> None:
    """`stops` are the start and each arrival, and `track` the (N, 2) way through them."""
    route = Route(robot.outline, stops[0], stops[:0:-1], track, costmap, Solids.of(scene, robot).costmap())
    draw_top_down(scene, path, highlight=filter(scene.get, reached), route=route)
