"""`qsr export`: the labelled cloud and the scene graph, for other tools."""

import sys
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, MapPath, print_json
from qsr.cli.recording_options import RecordingFlags, recording_settings, with_recording_options
from qsr.cli.settings_options import Assignments, SettingsFile, chosen_settings
from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.export.labelled import LabelledCloud
    from qsr.scene.scene_map import SceneMap
    from qsr.settings import Settings

CloudPath = Annotated[Path | None, typer.Option(metavar="FILE", help="A PLY or PCD of your own to label.")]
RecordingPath = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="What was mapped. Its views vote; without --cloud, they are fused."),
]


class Colors(str, Enum):
    ids = "ids"
    real = "real"


@with_recording_options
def export(
    path: MapPath,
    output: Annotated[
        list[Path],
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .ply, .npz, .glb, .gltf, .json, .graphml or .csv; may be repeated.",
        ),
    ],
    cloud: CloudPath = None,
    recording: RecordingPath = None,
    colors: Annotated[Colors, typer.Option(help="A colour for each id, or the points' own.")] = Colors.ids,
    cell: Annotated[
        float | None, typer.Option(metavar="METRES", help="Points this close share an id; 0.02 unless given.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace outputs that exist.")] = False,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    *,
    recording_flags: RecordingFlags,
) -> None:
    """Write the labelled point cloud, the boxes, the scene graph or a table of the objects."""
    from qsr.export import files
    from qsr.scene.store import open_map

    outputs = [each.expanduser() for each in output]
    inputs = [each.expanduser() for each in (cloud, recording, settings) if each]
    files.check_outputs(outputs, inputs + [path.expanduser()] * path.expanduser().is_file(), replace=force)
    scene, points = open_map(path), None
    if any(each.suffix.lower() in files.CLOUD_FORMATS for each in outputs):
        chosen = chosen_settings(settings, assignments, None)
        points = labelled(scene, cloud, recording, chosen, recording_flags, cell)
    elif cloud or recording:
        raise InputError(f"--cloud and --recording need an output in {', '.join(files.CLOUD_FORMATS)}")
    for each in outputs:
        files.export(scene, each, points, real_colors=colors is Colors.real)
    if scene.scale == "guessed":
        print(f"Lengths are not true metres: {scene.problem}.", file=sys.stderr)
    names, counts = list(map(str, outputs)), {} if points is None else points.summary()
    if as_json:
        print_json({"files": names, "frame": scene.frame, "objects": len(scene), **counts})
        return
    print(f"Wrote {len(scene)} objects to {', '.join(names)}")
    if counts.get("points"):
        shares = "{on_objects:.0%} on objects and {on_structure:.0%} on walls, floors and ceilings"
        skipped = "; {skipped:,} more were not finite" * bool(counts["skipped"])
        print(("{points:,} points, " + shares + skipped).format(**counts))


def labelled(
    scene: "SceneMap",
    cloud: Path | None,
    recording: Path | None,
    settings: "Settings",
    flags: RecordingFlags,
    cell: float | None = None,
) -> "LabelledCloud":
    from qsr.export.labelled import CELL, label_cloud
    from qsr.frames.recording import open_recording

    frames = open_recording(recording, recording_settings(flags, settings.recording)) if recording else None
    cell = CELL if cell is None else cell
    return label_cloud(scene, cloud, frames, cell=cell, max_range=settings.mapping.max_range)
