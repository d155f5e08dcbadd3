"""`qsr query`: ask a map about its objects."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json, printable
from qsr.cli.prompt import converse, print_answer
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

if TYPE_CHECKING:
    from qsr.grounding.spoken import SpokenAnswer


def query(
    path: MapPath,
    text: Annotated[
        str | None,
        typer.Argument(
            metavar="[TEXT]", help='The question, in quotes: "the red mug". Without it, a prompt.'
        ),
    ] = None,
    more_ids: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="ID")] = None,
    as_json: AsJson = False,
    photo: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Find the thing in the middle of this photo; TEXT narrows the search."
        ),
    ] = None,
    audio: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A recording of the question, in place of TEXT.")
    ] = None,
    viewpoint: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="X Y Z", help='Where you are, for "the nearest chair".'),
    ] = None,
    heading: Annotated[
        float | None,
        typer.Option(metavar="YAW", help='The way you face, in radians about up from x, for "on my left".'),
    ] = None,
    among: Annotated[
        list[str] | None, typer.Option(metavar="ID ...", help="Consider only these objects.")
    ] = None,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    llm_mode: LlmMode = None,
) -> None:
    """Ask about a map's objects in plain language."""
    from qsr.scene.store import open_map

    # An option takes a fixed number of values, so the later ids of "--among 3 7" arrive as arguments.
    if among and text and (audio or (photo and text.isdecimal())):
        among.append(text)  # With no question, the second id takes its place.
        text = None
    if audio and (photo or text is not None):
        raise InputError("--audio is the whole question: give no TEXT and no --photo with it")
    if more_ids and not among:
        hint = "; a heading goes after --heading" * (viewpoint is not None)
        raise InputError(f'put the question in quotes: "{text} {" ".join(more_ids)}"{hint}')
    if among and text is None and not (photo or audio):
        raise InputError("--among needs a question")
    if heading is not None and viewpoint is None:
        raise InputError("--heading needs --viewpoint")
    pose = (*viewpoint, heading) if viewpoint and heading is not None else viewpoint
    chosen = chosen_settings(
        settings, assignments, vocabulary, llm_url=llm_url, llm_model=llm_model, llm_mode=llm_mode
    )
    scene, grounder = open_map(path), chosen.grounder()
    ids = [*among, *(more_ids or ())] if among else None
    if audio:
        from qsr.grounding.spoken import Listener

        _print_spoken(Listener(grounder).ask(scene, audio, viewpoint=pose, among=ids), as_json=as_json)
    elif text is None and photo is None:
        converse(grounder, scene, pose, as_json=as_json)
    else:
        print_answer(grounder.ask(scene, text or "", photo=photo, viewpoint=pose, among=ids), as_json=as_json)


def _print_spoken(spoken: "SpokenAnswer", *, as_json: bool) -> None:
    if as_json:
        print_json(spoken.to_dict())
        return
    if spoken.heard:
        print(printable(f"heard: {spoken.heard}"))
    print_answer(spoken.answer, as_json=False)
