"""`qsr plan`: the steps for an instruction."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable
from qsr.cli.settings_options import (
    Assignments,
    LlmMode,
    LlmModel,
    LlmUrl,
    SettingsFile,
    VocabularyFiles,
    chosen_settings,
)
from qsr.errors import InputError

Triple = tuple[float, float, float] | None


def plan(
    path: MapPath,
    text: Annotated[str, typer.Argument(metavar="TEXT", help='In quotes: "put the mug on the table".')],
    more_ids: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="ID")] = None,
    start: Annotated[Triple, typer.Option(metavar="X Y YAW", help="Where the robot stands.")] = None,
    nav_map: Annotated[
        Path | None, typer.Option(metavar="YAML", help="A Nav2 map file. Default: the floor that was mapped.")
    ] = None,
    robot: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="generic (the default), stretch, spot, sim or a YAML file."),
    ] = None,
    viewpoint: Annotated[Triple, typer.Option(metavar="X Y Z", help='Where you are, for "bring me".')] = None,
    heading: Annotated[
        float | None, typer.Option(metavar="YAW", help='The way you face, in radians, for "on my left".')
    ] = None,
    among: Annotated[
        list[str] | None, typer.Option(metavar="ID ...", help="The objects meant, where several fit.")
    ] = None,
    as_json: AsJson = False,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    llm_mode: LlmMode = None,
) -> None:
    """Turn an instruction into steps that a critic has checked. Nothing moves."""
    from qsr.acting.nav_map import read_nav_map
    from qsr.acting.tasks.planning import Situation
    from qsr.scene.store import open_map
    from qsr.scene.vocabulary import load_vocabulary

    if more_ids and not among:
        raise InputError(f'put the instruction in quotes: "{text} {" ".join(more_ids)}"')
    if heading is not None and viewpoint is None:
        raise InputError("--heading needs --viewpoint")
    pose = (*viewpoint, heading) if viewpoint and heading is not None else viewpoint
    assignments = [*(assignments or ()), *([] if robot is None else [f"robot.profile={robot}"])]
    chosen = chosen_settings(
        settings, assignments, vocabulary, llm_url=llm_url, llm_model=llm_model, llm_mode=llm_mode
    )
    costmap, words = read_nav_map(nav_map) if nav_map else None, load_vocabulary(chosen.mapping.vocabulary)
    situation = Situation(open_map(path), start, costmap, chosen.robot, pose, words)
    ids = [*(among or ()), *(more_ids or ())]
    found = situation.plan(text, among=ids, grounder=chosen.grounder(), llm=chosen.grounding)
    if as_json:
        print_json(found.to_dict())
        return
    lines = [f"{found.status}: {found.text}"]
    lines += [f"{number}. {step.action}: {step.text}" for number, step in enumerate(found.steps, 1)]
    lines += [f"also: {objection.text}" for objection in found.objections[1:]]
    for line in (*lines, *(f"not checked: {note}" for note in found.unchecked)):
        print(printable(line))
