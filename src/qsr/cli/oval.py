"""`qsr oval`: training data for a SceneLM."""

import time
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from qsr.cli.common import AsJson, print_json, printable, progress_bar
from qsr.cli.recording_options import RecordingFlags, recording_settings, with_recording_options
from qsr.cli.settings_options import (
    Assignments,
    SettingsFile,
    VocabularyFiles,
    chosen_settings,
    require_endpoint,
    vlm_assignments,
)
from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.learning.oval.settings import OvalSettings

Teacher = Enum("Teacher", {"fusion": "fusion", "truth": "truth"})
Proposer = Enum("Proposer", {"sparse": "sparse", "dense": "dense"})
Describer = Enum("Describer", {"color": "color", "vlm": "vlm"})


class OvalCommand(TyperCommand):
    """Lets `--ray` stand without an address, which typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        def is_bare(argument: str, following: str) -> bool:
            return argument == "--ray" and following not in ("auto", "local") and ":" not in following

        pairs = zip(args, [*args[1:], ""], strict=False)
        return super().parse_args(ctx, ["--ray=local" if is_bare(*pair) else pair[0] for pair in pairs])


def _recordings(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="From recordings")


def _photos(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="From photos")


@with_recording_options
def oval(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DATASET", help="The dataset's folder.")],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[SOURCE ...]", help="Recordings and folders of photos; none only redraws rows."
        ),
    ] = None,
    problems: Annotated[int, typer.Option(min=1, metavar="N", help="Rows for each picture.")] = 4,
    seed: Annotated[int, typer.Option(help="Of the corruption.")] = 0,
    side: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="A picture's longest side (768).")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="[ADDRESS]", help="Run on Ray: here, or a cluster.")
    ] = None,
    teacher: Annotated[Teacher | None, _recordings("Fusion's map (the default), or truth.json.")] = None,
    keyframe_distance: Annotated[float | None, _recordings("Between pictures (0.5).", "METRES")] = None,
    keyframe_turn: Annotated[float | None, _recordings("Or this turn (30).", "DEGREES")] = None,
    proposer: Annotated[
        Proposer | None, _photos("The detector's boxes (the default), or all segments.")
    ] = None,
    segmenter: Annotated[str | None, _photos("A SAM model: hub name or folder.", "NAME")] = None,
    most_objects: Annotated[int | None, _photos("Proposals kept for each photo (12).", "N")] = None,
    describer: Annotated[Describer | None, _photos("Colour and label (the default), or the VLM.")] = None,
    judge: Annotated[bool, _photos("Whether the VLM checks each proposal.")] = True,
    model: Annotated[str | None, _photos("A VLM to run here; by default SmolVLM-500M.", "NAME")] = None,
    llm_url: Annotated[str | None, _photos("Or an OpenAI-compatible endpoint.", "URL")] = None,
    llm_model: Annotated[str | None, _photos("Its model.", "NAME")] = None,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    *,
    recording_flags: RecordingFlags,
) -> None:
    """Make map-repair problems to train a SceneLM on, from recordings and photos. A second run resumes."""
    flags, start = dict(locals()), time.monotonic()
    from qsr.learning.oval.pipeline import annotate
    from qsr.learning.oval.presenting import SHEET
    from qsr.learning.oval.recordings import Outcome
    from qsr.learning.oval.rows import write_problems

    chosen, outcome = _settings(flags), Outcome()
    if sources:
        outcome = annotate(
            sources, output, settings=chosen, ray=ray, progress=partial(progress_bar, "Annotating")
        )
    summary = write_problems(output, problems=problems, seed=seed)
    seconds, sheet = round(time.monotonic() - start, 1), output / SHEET
    if as_json:
        print_json(
            {
                "dataset": str(output),
                "sheet": str(sheet),
                **vars(summary),
                **vars(outcome),
                "seconds": seconds,
            }
        )
        return
    operations = ", ".join(f"{count} {name.upper()}" for name, count in summary.operations.items())
    print(f"Annotated {outcome.annotated} pictures in {seconds} s and skipped {len(outcome.skipped)}.")
    print(f"{summary.rows} problems over {summary.pictures} pictures: {operations}.")
    print(printable(f"The dataset is in {output}, and its contact sheet is {sheet}"))


def _settings(flags: dict[str, Any]) -> "OvalSettings":
    """A flag has the name of its setting."""
    from pydantic import ValidationError

    from qsr.learning.oval.settings import OvalSettings

    vlm = vlm_assignments("mapping.captions", flags["model"], flags["llm_url"], flags["llm_model"])
    chosen = chosen_settings(flags["settings"], [*(flags["assignments"] or ()), *vlm], flags["vocabulary"])
    require_endpoint(chosen.mapping.captions, flags["llm_model"])
    given = {name: flags[name] for name in OvalSettings.model_fields if flags.get(name) is not None}
    own = {name: value.value if isinstance(value, Enum) else value for name, value in given.items()}
    recording = recording_settings(flags["recording_flags"], chosen.recording)
    try:
        return OvalSettings.model_validate(own | {"recording": recording, "mapping": chosen.mapping})
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][-1]).replace("_", "-")
        raise InputError(f"--{flag} cannot be {problem['input']}: {problem['msg']}") from None
