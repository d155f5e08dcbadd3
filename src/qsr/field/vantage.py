"""Where to put the camera: on a robot at its goal, or where a recorded one had a good view."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from qsr.acting.approach import NoApproach, approaches
from qsr.acting.robot import Code, Halt, Stance
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import Solids
from qsr.acting.terrain import Terrain
from qsr.field.model import Field
from qsr.field.staging import Shifts, Stage
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.geometry.poses import levelling
from qsr.scene import sensed
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.surfaces import read_surfaces
from qsr.sim.tour import camera_pose

_TRIED, _TRIAL_WIDTH = 5, 48
_APART = 0.4
"""Metres between the positions that are tried."""


def last_stance(scene: SceneMap, field: Field) -> Stance:
    """Where the mapper's camera last stood, for those who name no start."""
    pose = field.poses[0].numpy()
    if scene.history is not None:
        with scene.history.reading() as database:
            pose = next((one.camera_to_world for one in reversed(sensed.read_keyframes(database))), pose)
    return Stance(Pose2(float(pose[0, 3]), float(pose[1, 3]), math.atan2(pose[1, 2], pose[0, 2])))


def shifted(item: SceneObject, shifts: Shifts) -> SceneObject:
    shift = shifts.get(item.id)
    return (
        item if shift is None else item.model_copy(update={"center": tuple((shift + item.center).tolist())})
    )


def goal_after(
    scene: SceneMap,
    item: SceneObject,
    shifts: Shifts,
    start: Stance,
    costmap: Grid | None,
    robot: RobotSettings,
) -> Pose2:
    """As `find_goal`, once objects have been moved. Raises `Halt`."""
    surfaces = read_surfaces(scene)
    points = {
        id: each if (shift := shifts.get(id)) is None else each + shift
        for id, each in surfaces.of_object.items()
    }
    items = [shifted(other, shifts) for other in scene]
    solids = Solids.among(items, replace(surfaces, of_object=points), robot, start.z)
    try:
        return approaches(Terrain(costmap, solids, robot, start.pose), shifted(item, shifts))[0].pose
    except NoApproach as reason:
        raise Halt(Code.UNREACHABLE, f"I could not get to it there: {reason}.") from None


def robot_view(robot: RobotSettings, goal: Pose2, floor: float, target: ArrayLike) -> Floats:
    """Its camera at the goal, aimed at `target` as far as its head allows."""
    eye = np.array([goal.x, goal.y, floor + robot.camera_height])
    pan, tilt = 0.0, robot.resting_tilt
    if robot.head != "fixed":
        yaw, pitch = _bearing(target - eye)
        pan = float(
            np.clip(math.remainder(yaw - goal.yaw, math.tau), min(robot.pan_range), max(robot.pan_range))
        )
        tilt = float(np.clip(pitch, min(robot.tilt_range), max(robot.tilt_range)))
    return camera_pose(eye, goal.yaw + pan, tilt)


def recorded_view(stage: Stage, item: SceneObject) -> Floats:
    """Upright and aimed at the object, from the training position that shows it best."""
    poses, level = stage.field.poses.numpy(), levelling(stage.field.up)
    towards = np.array(item.center) - poses[:, :3, 3]
    distances = np.linalg.norm(towards, axis=1) + 1e-6
    off_axis = np.arccos(((towards * poses[:, :3, 2]).sum(axis=1) / distances).clip(-1, 1))
    # Near enough to make it out, and far enough to see where it is.
    misfit = np.abs(np.log(distances / max(1.0, 1.5 * math.hypot(*(item.size or (0,))))))
    tried: list[int] = []
    for row in np.argsort(misfit + 2 * off_axis**2).tolist():
        if len(tried) < _TRIED and all(math.dist(towards[row], towards[other]) > _APART for other in tried):
            tried.append(row)
    views = [
        level.T @ camera_pose(level[:3, :3] @ poses[row, :3, 3], *_bearing(level[:3, :3] @ towards[row]))
        for row in tried
    ]
    if not stage.has(item.id):
        return views[0]
    scores = []
    for row, view in zip(tried, views, strict=True):
        trial = stage.render(stage.camera(_TRIAL_WIDTH), view)
        area = stage.mask(trial, item.id).mean() * distances[row] ** 2
        scores.append(area * (trial.depth > 0).mean() ** 2 * math.exp(-misfit[row]))
    return views[int(np.argmax(scores))]


def _bearing(offset: Floats) -> tuple[float, float]:
    x, y, z = offset.tolist()
    return math.atan2(y, x), math.atan2(z, math.hypot(x, y))
