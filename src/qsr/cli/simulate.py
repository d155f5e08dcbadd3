"""`qsr simulate`."""

from pathlib import Path
from typing import Annotated

import typer


def simulate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder to write.")],
    seed: Annotated[int, typer.Option(help="Which home: the same seed gives the same recording.")] = 0,
    rooms: Annotated[int, typer.Option(help="How many rooms, from 1 to 5.")] = 3,
) -> None:
    """Record a walk through a simulated home, with the truth about its objects."""
    from rich.console import Console
    from rich.progress import Progress

    from qsr.sim.home import make_home
    from qsr.sim.recording import SimulatedRecording

    recording = SimulatedRecording(make_home(seed, rooms))
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Rendering", total=len(recording))
        recording.write(output, on_frame=lambda: progress.advance(task))
    print(f"Wrote {len(recording)} frames and truth.json to {output}")
