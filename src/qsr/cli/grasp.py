"""`qsr grasp`: how a robot could take hold of an object."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable
from qsr.cli.goal import NavMap, ObjectIdOption, RobotName
from qsr.cli.settings_options import Assignments, SettingsFile, VocabularyFiles, chosen_settings


def grasp(
    path: MapPath,
    text: Annotated[str, typer.Argument(metavar="[TEXT]", help='What to grasp: "the red mug".')] = "",
    id: ObjectIdOption = None,
    start: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y YAW", help="Where the robot stands. Default: in the largest free space."),
    ] = None,
    nav_map: NavMap = None,
    robot: RobotName = None,
    picture: Annotated[
        Path | None, typer.Option("--picture", "--draw", metavar="PNG", help="Draw the grasps.")
    ] = None,
    as_json: AsJson = False,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
) -> None:
    """Find poses for the hand on an object, and for the base. Nothing moves."""
    from qsr.acting.goals import Request
    from qsr.acting.grasps import find_grasps
    from qsr.acting.nav_map import read_nav_map
    from qsr.scene.store import open_map

    request = Request(text, id)
    profile = [] if robot is None else [f"robot.profile={robot}"]
    chosen = chosen_settings(settings, [*(assignments or ()), *profile], vocabulary)
    scene, costmap = open_map(path), read_nav_map(nav_map) if nav_map else None
    found = find_grasps(scene, request, start, costmap, robot=chosen.robot, grounder=chosen.grounder())
    if picture and found.id is None:
        typer.echo("There is no picture, since no one object was found.", err=True)
    elif picture:
        from qsr.acting.pictures import draw_grasps

        draw_grasps(found, picture)
    if as_json:
        print_json(found.to_dict())
        return
    print(f"{found.status}: {printable(found.text)}")
    for rank, one in enumerate(found.grasps, 1):
        hand, base = (" ".join(f"{value:.2f}" for value in pose[:3, 3]) for pose in (one.pose, one.base))
        yaw = f"  yaw {one.base_pose.yaw:.2f}" if one.base[2, 2] > 0.999 else ""
        numbers = f"open {one.opening:.3f}  score {one.score:.2f}"
        print(f"{rank}. {one.side:5}  at {hand}  {numbers}  base {base}{yaw}")
