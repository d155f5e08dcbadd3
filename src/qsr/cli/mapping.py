"""`qsr map`: build a map from a recording."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, print_json, printable, progress_bar
from qsr.cli.recording_options import RecordingFlags, recording_settings, with_recording_options
from qsr.cli.scale import scale_by_object
from qsr.cli.settings_options import (
    Assignments,
    LlmModel,
    LlmUrl,
    SettingsFile,
    VocabularyFiles,
    chosen_settings,
    require_endpoint,
    vlm_assignments,
)
from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.frames.recording import Recording
    from qsr.mapping.scenelm.writer import Tally
    from qsr.mapping.settings import MappingSettings
    from qsr.scene.scene_map import SceneMap


Known = Annotated[
    tuple[str, float] | None,
    typer.Option(metavar="OBJECT METRES", help="Sets the scale of a video or photos, as 'qsr scale' does."),
]


class UpdaterName(str, Enum):
    fusion = "fusion"
    scenelm = "scenelm"


@with_recording_options
def map_command(
    recording: Annotated[
        Path,
        typer.Argument(
            metavar="RECORDING", help="A bag, a folder of frames or photos, a COLMAP project or a video."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MAP", help="The map's folder.")],
    resume: Annotated[bool, typer.Option("--resume", help="Continue the map that is there.")] = False,
    known_height: Known = None,
    known_length: Known = None,
    updater: Annotated[
        UpdaterName | None, typer.Option(help="What writes the map; by default, fusion.", show_default=False)
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="For scenelm, a model to run here: hub name or folder.")
    ] = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    vocabulary: VocabularyFiles = None,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    *,
    recording_flags: RecordingFlags,
) -> None:
    """Map the objects in a recording, and draw the map beside its folder."""
    from qsr.frames.recording import open_recording
    from qsr.grounding.grounder import Grounder
    from qsr.scene.store import open_map

    given = [f"mapping.updater={updater.value}"] if updater else []
    given += vlm_assignments("mapping.scenelm", model, llm_url, llm_model)
    chosen = chosen_settings(settings, [*(assignments or ()), *given], vocabulary)
    if chosen.mapping.updater != "scenelm" and (model or llm_url or llm_model):
        raise InputError("--model, --llm-url and --llm-model need --updater scenelm")
    require_endpoint(chosen.mapping.scenelm, llm_model)
    tallies: list[Tally] = []
    start = time.monotonic()
    source = open_recording(recording, recording_settings(recording_flags, chosen.recording))
    if (known := known_height or known_length) and (source.scale_known or (known_height and known_length)):
        raise InputError("give one known length, and only for a recording whose scale is unknown")
    scene = map_with_progress(source, output, chosen.mapping, resume=resume, on_tally=tallies.append)
    if known:
        try:
            scale_by_object(output, *known, chosen, height=known_height is not None)
        except InputError as error:
            raise InputError(f"the map is in {output}, but its scale is still a guess: {error}") from None
        scene = open_map(output)
    seconds = round(time.monotonic() - start, 1)
    picture = draw_beside(output)
    # Fetches the sentence model, since the first question may come where there is no network.
    Grounder(models=chosen.mapping.models).warm(scene)
    for tally in tallies:
        print(_account(tally), file=sys.stderr)
    if scene.scale == "guessed":
        print(f"Lengths are not true metres, and no robot can use it: {scene.problem}.", file=sys.stderr)
    if as_json:
        summary = {
            "frame": scene.frame,
            "scale": scene.scale,
            "revision": scene.revision,
            "objects": len(scene),
            "frames": len(source),
            **({"scenelm": vars(tallies[0])} if tallies else {}),
        }
        print_json({"map": str(output), "picture": str(picture), **summary, "seconds": seconds})
    else:
        print(f"Mapped {len(source)} frames in {seconds} s. {inventory(scene)}")
        print(f"The map is in {output}, and its picture is {picture}")


def map_with_progress(
    recording: "Recording",
    path: Path,
    settings: "MappingSettings",
    *,
    resume: bool,
    on_tally: Callable[["Tally"], object] = lambda tally: None,
) -> "SceneMap":
    from qsr.mapping.offline import map_recording

    with progress_bar("Mapping", len(recording)) as advance:
        return map_recording(
            recording, path, resume=resume, settings=settings, on_frame=advance, on_tally=on_tally
        )


def _account(tally: "Tally") -> str:
    pace = tally.seconds / max(tally.keyframes, 1)
    lines = [f"The model answered {tally.answered} of {tally.keyframes} keyframes, at {pace:.1f} s each."]
    for name in ("applied", "vetoed", "dropped", "failures"):
        if counts := getattr(tally, name).most_common():
            lines.append(f"  {name}: " + ", ".join(f"{count} {cause}" for cause, count in counts))
    return "\n".join(lines + [f"  the last failure: {printable(tally.last_failure)}"] * bool(tally.failures))


def draw_beside(path: Path) -> Path:
    from qsr.drawing.top_down import draw_top_down
    from qsr.scene.store import MapStore

    path = path.expanduser().resolve()
    picture = path.with_name(f"{path.name}.top-down.png")
    with MapStore.open(path) as store:
        draw_top_down(store, picture)
    return picture


def inventory(scene: "SceneMap") -> str:
    labels = Counter(item.label for item in scene).most_common()
    listed = ", ".join(f"{count} {label}" for label, count in labels[:12]) + ", ..." * (len(labels) > 12)
    return printable(f"{len(scene)} objects: {listed}" if labels else "No objects were found.")
