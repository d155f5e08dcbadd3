"""`qsr field train` and `qsr field render`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.common import AsJson, print_json, printable
from qsr.cli.recording_options import RecordingFlags, recording_settings, with_recording_options
from qsr.cli.settings_options import Assignments, SettingsFile, chosen_settings
from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.field.model import Rendering
    from qsr.field.training import Progress
    from qsr.geometry.arrays import Floats, Ints

app = typer.Typer(help="Train a radiance field, and see the scene from any pose.", no_args_is_help=True)


class Show(str, Enum):
    color = "color"
    depth = "depth"
    classes = "class"
    instance = "instance"


@app.command()
@with_recording_options
def train(
    recording: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="A recording, or a map that kept its keyframes.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The field's folder.")],
    map_path: Annotated[
        Path | None, typer.Option("--map", metavar="MAP", help="The recording's map, for ids and classes.")
    ] = None,
    minutes: Annotated[float, typer.Option(metavar="M", help="How long to train.")] = 5.0,
    resume: Annotated[bool, typer.Option("--resume", help="Train the field that is there further.")] = False,
    hold_out: Annotated[
        bool, typer.Option("--hold-out", help="Leave every eighth frame out, and score on those.")
    ] = False,
    voxel: Annotated[
        float | None, typer.Option(metavar="METRES", help="By default, three pixels at the median depth.")
    ] = None,
    refine_poses: Annotated[bool, typer.Option(help="Fit each frame's pose to the field.")] = True,
    settings: SettingsFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
    *,
    recording_flags: RecordingFlags,
) -> None:
    """Train a field of colour, depth, class and instance. Ctrl-C keeps what it has learnt."""
    from qsr.field.scoring import score
    from qsr.field.training import Options, train_field

    chosen = chosen_settings(settings, assignments, None)
    reading = recording_settings(recording_flags, chosen.recording)
    options = Options(hold_out, voxel, refine_poses, chosen.mapping.models.device, reading)
    with _progress() as tell:
        trained = train_field(
            recording,
            output,
            map_path=map_path,
            minutes=minutes,
            resume=resume,
            options=options,
            on_progress=tell,
        )
    field, header = trained.field, trained.field.header
    result = score(field, trained.held_out)
    if as_json:
        summary = {
            "field": str(output),
            "frame": field.frame,
            "frames": len(field.poses),
            "objects": len(field.labels),
        }
        summary |= {
            "voxel": round(header.voxel, 4),
            "steps": header.steps,
            "seconds": round(header.seconds, 1),
        }
        print_json(summary | {"held_out": result and asdict(result)})
        return
    print(f"Trained on {len(field.poses)} frames for {header.steps} steps, in {header.seconds:.0f} s in all.")
    if result:
        print(
            f"On {result.frames} held-out frames: PSNR {result.psnr:.1f} dB from their recorded poses, "
            f"{result.psnr_aligned:.1f} dB from aligned ones; {result.coverage:.1%} of pixels have a surface."
        )
    objects = f"{len(field.labels)} objects" if field.map_path else "no objects, as it was given no --map"
    print(f"The field is in {output}. It has {objects}.")


@app.command()
def render(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A field's folder.")],
    pose: Annotated[Path, typer.Option(metavar="FILE", help="A 4x4 camera-to-world pose, as text or JSON.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PNG", help="The picture.")],
    show: Annotated[Show, typer.Option(help="Depth is in 16-bit millimetres.")] = Show.color,
    raw: Annotated[bool, typer.Option("--raw", help="Classes or instances as 16-bit numbers.")] = False,
    width: Annotated[
        int | None, typer.Option(min=8, max=4096, metavar="PIXELS", help="By default, the training camera's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw the view from a pose, through the camera that the field was trained with."""
    import numpy as np

    from qsr.field.model import Field

    camera_to_world = read_pose(pose)
    check_picture(output)
    field = Field.load(folder)
    if show in (Show.classes, Show.instance) and field.map_path is None:
        raise InputError(f"{folder} knows no objects: run qsr field train again with --resume --map MAP")
    width = width or field.camera.width
    camera = field.camera.resized(width, max(1, round(width * field.camera.height / field.camera.width)))
    view = field.render(camera, camera_to_world)
    output.expanduser().write_bytes(_png(view, show, raw))
    coverage, numbers = float(np.mean(view.depth > 0)), np.unique(view.instance[view.instance > 0]).tolist()
    if as_json:
        objects = [{"instance": n, "id": field.ids[n], "label": field.labels[n]} for n in numbers]
        summary = {"picture": str(output), "frame": field.frame, "intrinsics": asdict(camera)}
        print_json(summary | {"coverage": round(coverage, 4), "objects": objects, "classes": field.classes})
        return
    listed = ", ".join(f"{field.labels[n]} ({field.ids[n]})" for n in numbers)
    print(
        printable(f"Wrote {output}; the field knows {coverage:.0%} of this view{': ' * bool(listed)}{listed}")
    )


def read_pose(path: Path) -> "Floats":
    """Sixteen numbers, row by row, whatever brackets and commas stand between them."""
    import re

    import numpy as np

    from qsr.geometry.poses import is_rigid
    from qsr.scene.map_files import read_limited

    try:
        text = re.sub(r"#.*|[][,;]", " ", read_limited(path.expanduser()).decode("utf-8-sig"))
        pose = np.array(text.split(), float).reshape(4, 4)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(f"{path} should hold the 16 numbers of a 4x4 camera-to-world pose") from None
    if not (is_rigid(pose) and np.allclose(pose[3], (0, 0, 0, 1), atol=1e-4)):
        raise InputError(f"the pose in {path} must only rotate and translate, and end in the row 0 0 0 1")
    return pose


def check_picture(output: Path) -> None:
    if output.suffix.lower() != ".png":
        raise InputError(f"the picture is a PNG, so its name must end in .png, unlike {output}")
    if not output.expanduser().parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")


def _png(view: "Rendering", show: Show, raw: bool) -> bytes:
    import cv2
    import numpy as np

    from qsr.export.legend import id_colors

    numbers = view.classes if show is Show.classes else view.instance
    pixels: Ints = view.color[..., ::-1]
    if show is Show.depth:
        pixels = np.rint(view.depth * 1000).clip(0, 65535).astype(np.uint16)
    elif show is not Show.color:
        if raw and numbers.max() > 65535:
            raise InputError(f"the id {numbers.max()} does not fit a 16-bit PNG; leave out --raw")
        pixels = numbers.astype(np.uint16) if raw else id_colors(numbers).reshape(pixels.shape)[..., ::-1]
    return cv2.imencode(".png", pixels)[1].tobytes()


@contextmanager
def _progress() -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal; a log file gets a line for each stage and each fifth of the fitting."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    console, said = Console(stderr=True), set()
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Opening", total=1)

        def tell(progress: "Progress") -> None:
            text = progress.stage + ("" if progress.psnr is None else f", {progress.psnr:.1f} dB")
            bar.update(task, completed=progress.share, description=text)
            key = progress.stage, progress.psnr and int(5 * progress.share)
            if not console.is_terminal and key not in said:
                said.add(key)
                print(f"{text}: {progress.share:.0%} of the time", file=sys.stderr)

        yield tell
