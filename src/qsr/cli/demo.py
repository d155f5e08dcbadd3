"""`qsr demo`: the whole product on a simulated home."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from qsr.cli.mapping import draw_beside, inventory, map_with_progress

_QUESTIONS = ("Where is the couch?", "the TV", "a chair", "the red mug", "the plants", "an elephant")


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to keep each run's map.")
    ] = Path("qsr-demo"),
    seed: Annotated[int, typer.Option(help="Which home.")] = 0,
    rooms: Annotated[int, typer.Option(help="How many rooms, from 1 to 5.")] = 2,
) -> None:
    """Map a simulated home from its camera images, ask about it and draw it."""
    from qsr.frames.recording import Recording
    from qsr.grounding.grounder import Grounder
    from qsr.mapping.settings import MappingSettings
    from qsr.sim.home import make_home
    from qsr.sim.recording import SimulatedRecording

    walk = SimulatedRecording(make_home(seed, rooms))
    path = next(path for run in itertools.count(1) if not (path := output / f"home-{run}").exists())
    recording = Recording(
        Path(f"simulated home {seed}"), "simulated", list(walk), world_frame=walk.world_frame
    )
    scene = map_with_progress(recording, path, MappingSettings(), resume=False)
    print(f"Mapped {len(recording)} frames. {inventory(scene)}")
    grounder = Grounder()
    for question in _QUESTIONS:
        answer = grounder.ask(scene, question)
        print(f"\n> {question}\n{answer.status}: {answer.text}")
    print(f"\nThe map as text: {path / 'scene.md'}\nIts picture: {draw_beside(path)}")
    print(f'Ask your own: qsr query {path} "the lamp"')
