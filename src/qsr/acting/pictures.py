"""A plan, a drive or a grasp, drawn on the map."""

from pathlib import Path

import numpy as np

from qsr.acting.goals import Goal
from qsr.acting.grasps import Grasps
from qsr.acting.hand import hand_corners
from qsr.acting.settings import RobotSettings
from qsr.acting.shapes import shape_of
from qsr.acting.solids import Solids
from qsr.drawing.grasp import GraspPicture, draw_grasp_picture
from qsr.drawing.route import Route
from qsr.drawing.top_down import draw_top_down
from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.geometry.poses import yaw_of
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


def draw_grasps(found: Grasps, path: Path | str) -> None:
    """Write a PNG of the object, its neighbours and any grasps, turned so that z is up."""
    if (site := found.site) is None or found.id is None:
        raise InputError(f"there is no object to draw: {found.text}")
    shape = shape_of(site.objects[found.id], list(site.objects.values()), site.surfaces)
    poses = [(site.to_map.T @ one.pose, site.to_map.T @ one.base) for one in found.grasps]
    hands = [hand_corners(site.robot, site.to_map.T @ one.pose, one.opening) for one in found.grasps]
    route, along = None, np.array([1.0, 0, 0])
    if poses:
        terrain, bases = site.terrain, [Pose2(base[0, 3], base[1, 3], yaw_of(base)) for _, base in poses]
        way = terrain.routes.path(bases[0].position)
        route = Route(site.robot.outline, terrain.start, bases, way, terrain.grid, terrain.solids.costmap())
        along = poses[0][0][:3, 1 if found.grasps[0].side == "above" else 0]
    draw_grasp_picture(
        GraspPicture(found.text, shape.seen, shape.unseen, shape.others, hands, along, route), path
    )
