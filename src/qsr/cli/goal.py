"""`qsr goal`: where a robot should stand for an object."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable
from qsr.cli.settings_options import Assignments, SettingsFile, VocabularyFiles, chosen_settings

ObjectIdOption = Annotated[
    str | None, typer.Option("--id", metavar="ID", help="An object, in place of a text.")
]
NavMap = Annotated[
    Path | None, typer.Option(metavar="YAML", help="A Nav2 map file. Default: the floor that was mapped.")
]
RobotName = Annotated[
    str | None, typer.Option(metavar="NAME", help="generic (the default), stretch, spot, sim or a YAML file.")
]


def goal(
    path: MapPath,
    start: Annotated[
        tuple[float, float, float],
        typer.Option(metavar="X Y YAW", help="Where the robot stands, in the map."),
    ],
    text: Annotated[str, typer.Argument(metavar="[TEXT]", help='What to go to: "the red mug".')] = "",
    id: ObjectIdOption = None,
    nav_map: NavMap = None,
    robot: RobotName = None,
    draw: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the plan.")] = None,
    as_json: AsJson = False,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
) -> None:
    """Find a pose beside an object and facing it. Nothing moves."""
    from qsr.acting.goals import Request, find_goal
    from qsr.acting.nav_map import read_nav_map
    from qsr.geometry.grids import Pose2
    from qsr.scene.store import open_map

    request = Request(text, id)
    profile = [] if robot is None else [f"robot.profile={robot}"]
    chosen = chosen_settings(settings, [*(assignments or ()), *profile], vocabulary)
    scene, costmap = open_map(path), read_nav_map(nav_map) if nav_map else None
    found = find_goal(scene, request, start, costmap, robot=chosen.robot, grounder=chosen.grounder())
    if draw:
        from qsr.acting.pictures import draw_plan

        draw_plan(scene, found, Pose2(*start), costmap, chosen.robot, draw)
    if as_json:
        print_json(found.to_dict())
        return
    print(f"{found.status}: {printable(found.text)}")
    for rank, (x, y, yaw) in enumerate((one.pose for one in found.approaches), 1):
        print(f"{rank}. x {x:.2f}  y {y:.2f}  yaw {yaw:.2f}")
