"""`qsr field ask` and `qsr field preview`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, print_json, printable
from qsr.cli.field import check_picture, read_pose
from qsr.cli.goal import NavMap, ObjectIdOption, RobotName
from qsr.cli.settings_options import Assignments, SettingsFile, VocabularyFiles, chosen_settings
from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.field.pictures import Preview
    from qsr.field.previews import Previewer
    from qsr.scene.scene_map import SceneMap
    from qsr.settings import Settings

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A field that was trained with --map.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="PNG", help="The picture.")]
Pose = Annotated[Path | None, typer.Option(metavar="FILE", help="Look from this 4x4 camera-to-world pose.")]
OtherMap = Annotated[
    Path | None, typer.Option("--map", metavar="MAP", help="Default: the one that it was trained with.")
]
Width = Annotated[int, typer.Option(metavar="PIXELS", help="Of the picture.")]


def ask(
    folder: Folder,
    text: Annotated[str, typer.Argument(metavar="TEXT", help='In quotes: "something to sit on".')],
    output: Output,
    alone: Annotated[
        bool, typer.Option("--alone", help="Go by looks alone, without the scene graph.")
    ] = False,
    pose: Pose = None,
    map_path: OtherMap = None,
    width: Width = 320,
    as_json: AsJson = False,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
) -> None:
    """Light up what a phrase or a question means, in a view that shows it."""
    from qsr.field.relevance import ask_field
    from qsr.grounding.sight import Sight

    camera, chosen = read_pose(pose) if pose else None, chosen_settings(settings, assignments, vocabulary)
    previewer, scene = _opened(folder, map_path, output, chosen)
    sight = Sight(previewer.grounder.models) if alone else None
    _report(ask_field(previewer, scene, text, alone=sight, pose=camera, width=width), output, as_json)


def preview(
    folder: Folder,
    output: Output,
    text: Annotated[str, typer.Argument(metavar="[TEXT]", help='What to look at: "the red mug".')] = "",
    id: ObjectIdOption = None,
    pose: Pose = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="ID", help="Leave this object out.")] = None,
    move: Annotated[
        list[str] | None, typer.Option(metavar="ID=X,Y,Z", help="Show this object with its centre there.")
    ] = None,
    after: Annotated[
        str, typer.Option(metavar="INSTRUCTION", help="Show the scene as the plan for this would leave it.")
    ] = "",
    among: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="An object that is meant, where several fit.")
    ] = None,
    start: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y YAW", help="Where the robot stands. Default: where the camera last did."),
    ] = None,
    nav_map: NavMap = None,
    robot: RobotName = None,
    map_path: OtherMap = None,
    width: Width = 320,
    as_json: AsJson = False,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
) -> None:
    """Draw what the robot would see at a goal, or after a change. Nothing moves."""
    from qsr.acting.nav_map import read_nav_map
    from qsr.field.previews import PreviewRequest

    camera, moves = read_pose(pose) if pose else None, dict(map(_move, move or ()))
    request = PreviewRequest(text, id, among or (), start, camera, remove or (), moves, after, width)
    profile = [] if robot is None else [f"robot.profile={robot}"]
    chosen = chosen_settings(settings, [*(assignments or ()), *profile], vocabulary)
    costmap = read_nav_map(nav_map) if nav_map else None
    previewer, scene = _opened(folder, map_path, output, chosen)
    _report(previewer.preview(scene, request, costmap), output, as_json)


def _move(text: str) -> tuple[int | str, list[float]]:
    id, _, center = text.rpartition("=")
    try:
        x, y, z = map(float, center.split(","))
    except ValueError:
        raise InputError(f"--move takes ID=X,Y,Z, such as 7=1.5,2,0.8, not {text!r:.60}") from None
    return id, [x, y, z]


def _opened(
    folder: Path, map_path: Path | None, output: Path, chosen: "Settings"
) -> tuple["Previewer", "SceneMap"]:
    from qsr.field.previews import Previewer
    from qsr.scene.store import open_map

    check_picture(output)
    previewer = Previewer.load(folder, robot=chosen.robot, grounder=chosen.grounder())
    if (path := map_path or previewer.field.map_path) is None or not (map_path or path.exists()):
        raise InputError(f"the field's map is no longer at {path}; say where it is with --map")
    return previewer, open_map(path)


def _report(result: "Preview", output: Path, as_json: bool) -> None:
    """A file is written even without a view, lest an earlier picture pass for this answer."""
    output.expanduser().write_bytes(result.captioned_png())
    if as_json:
        print_json(result.to_dict())
        return
    for line in (f"{result.status}: {result.text}", *result.notes):
        print(printable(line))
