"""`qsr demo`: the whole product on a simulated home."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qsr.cli.mapping import draw_beside, inventory, map_with_progress

if TYPE_CHECKING:
    from qsr.grounding.grounder import Grounder
    from qsr.sim.home import Home

_ERRANDS = ("Go to the refrigerator", "Go to the TV")
_QUESTIONS = ("Where is the couch?", "the TV", "a chair", "the red mug", "the plants", "an elephant")


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to keep each run's map.")
    ] = Path("qsr-demo"),
    seed: Annotated[int, typer.Option(help="Which home.")] = 0,
    rooms: Annotated[int, typer.Option(help="How many rooms, from 1 to 5.")] = 2,
) -> None:
    """Map a simulated home from its camera images, ask about it, and drive there."""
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
    picture = draw_beside(path)
    drive = _drive(walk.home, path, grounder)
    print(f"\nThe map as text: {path / 'scene.md'}\nIts picture: {picture}\nThe drive: {drive}")
    print(f'Ask your own: qsr query {path} "the lamp"')


def _drive(home: "Home", path: Path, grounder: "Grounder") -> Path:
    """Send the simulated robot on the errands, and return the picture of its way."""
    import numpy as np

    from qsr.acting.errand import Errand
    from qsr.acting.pictures import draw_drive
    from qsr.acting.simulated import MappingRobot
    from qsr.mapping.mapper import Mapper
    from qsr.settings import load_settings
    from qsr.sim.robot import SimulatedRobot

    body, settings = SimulatedRobot(home), load_settings(overrides={"robot.profile": "sim"}).robot
    stops, reached, picture = [body.pose], [], path.with_name(f"{path.name}.drive.png")
    with Mapper(path, resume=True) as mapper:
        robot = MappingRobot(body, mapper, settings)
        for text in _ERRANDS:
            outcome = Errand(mapper.scene, robot, settings, grounder).go_to(text)
            print(f"\n> {text}\n{outcome.text}")
            if outcome.seen and outcome.id is not None:
                stops.append(body.pose)
                reached.append(outcome.id)
        print(f"The robot drove {body.travelled:.1f} m, with {body.collisions} collisions.")
        draw_drive(mapper.scene, reached, stops, np.array(robot.track), body.costmap(), settings, picture)
    return picture
