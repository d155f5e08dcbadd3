"""`qsr simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.common import progress_bar


def simulate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder to write.")],
    seed: Annotated[int, typer.Option(help="Which home: the same seed gives the same recording.")] = 0,
    rooms: Annotated[int, typer.Option(help="How many rooms, from 1 to 5.")] = 3,
) -> None:
    """Record a walk through a simulated home, with the truth about its objects."""
    from qsr.sim.home import make_home
    from qsr.sim.recording import SimulatedRecording

    recording = SimulatedRecording(make_home(seed, rooms))
    with progress_bar("Rendering", len(recording)) as advance:
        recording.write(output, on_frame=advance)
    print(f"Wrote {len(recording)} frames and truth.json to {output}")
