"""Film the simulated robot as it explores a home and drives to an object: the README's animation.

    python examples/animate_mapping.py FOLDER docs/images/mapping.gif

FOLDER keeps the camera's pictures and copies of the map. If it exists, they are only drawn again.
"""

import argparse
import json
import sqlite3
import textwrap
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from qsr import MapStore
from qsr.acting.errand import Errand
from qsr.acting.simulated import MappingRobot
from qsr.drawing.floor_plan import floor_plan
from qsr.drawing.route import Route
from qsr.drawing.top_down import draw_top_down
from qsr.geometry.grids import Pose2
from qsr.mapping.mapper import Mapper
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.robot import SimulatedRobot

ROBOT = load_settings(overrides={"robot.profile": "sim"}).robot
ERRANDS = ("Go to the dining table", "Go to the TV")
CAMERA = (288, 216)
MAP_WIDTH, MARGIN = 800, 32
EXPLORING_FRAMES, COLORS = 50, 127


class FilmedRobot(SimulatedRobot):
    def __init__(self, home, folder):
        super().__init__(home, known=False)
        self.folder, self.shots, self.errand, self.progress = folder, [], "", None

    def frame(self):
        frame = super().frame()
        self.shoot(frame)
        return frame

    def shoot(self, frame, reply=""):
        shot = self.folder / str(len(self.shots))
        shot.mkdir()
        Image.fromarray(frame.load().color).resize(CAMERA, Image.Resampling.BOX).save(shot / "camera.png")
        with (
            closing(sqlite3.connect(self.folder / "map/map.db")) as live,
            closing(sqlite3.connect(shot / "map.db")) as copy,
        ):
            live.backup(copy)
        notes = {"number": len(self.shots), "pose": self.pose, "errand": self.errand, "reply": reply}
        if self.errand and (now := self.progress) and now.target:
            notes |= {"id": now.target.id, "goal": now.goal, "path": now.path}
        self.shots.append(notes)


def film(folder):
    folder.mkdir(parents=True)
    body = FilmedRobot(make_home(0, 2), folder)
    with Mapper(folder / "map") as mapper:
        robot = MappingRobot(body, mapper, ROBOT)

        def errand():
            return Errand(mapper.scene, robot, ROBOT, on_progress=lambda now: setattr(body, "progress", now))

        print(errand().explore().text, flush=True)
        mapper.finish()
        for text in ERRANDS:
            body.errand, body.progress = text, None
            outcome = errand().go_to(text)
            body.shoot(SimulatedRobot.frame(body), outcome.text)
            print(outcome.text, flush=True)
    (folder / "shots.json").write_text(json.dumps(body.shots, default=np.ndarray.tolist))


@dataclass(frozen=True)
class FramedRoute(Route):
    """Holds the picture still while the map grows."""

    corners: np.ndarray | None = None

    def points(self):
        return self.corners


def from_above(folder, shot, corners):
    goals = [Pose2(*shot["goal"])] if "goal" in shot and not shot["reply"] else []
    path = np.array(shot["path"]) if shot.get("path") else None
    route = FramedRoute(ROBOT.outline, Pose2(*shot["pose"]), goals, path, corners=corners)
    with MapStore.open(folder / str(shot["number"])) as store:
        target = [shot["id"]] if "id" in shot else []
        draw_top_down(store, folder / "above.png", highlight=target, route=route)
        count = len(store.scene)
    picture = Image.open(folder / "above.png").convert("RGB")
    picture = picture.crop((MARGIN, MARGIN, picture.width - MARGIN, picture.height - MARGIN))
    return picture.resize(
        (MAP_WIDTH, MAP_WIDTH * picture.height // picture.width), Image.Resampling.BOX
    ), count


def compose(folder, shot, corners):
    above, count = from_above(folder, shot, corners)
    page = Image.new("RGB", (CAMERA[0] + 16 + above.width, above.height), "white")
    page.paste(Image.open(folder / f"{shot['number']}/camera.png"), (12, 40))
    page.paste(above, (CAMERA[0] + 16, 0))
    draw, font, top = ImageDraw.Draw(page), findfont("DejaVu Sans"), 56 + CAMERA[1]
    heading = f"> {shot['errand']}" if shot["errand"] else "Exploring"
    draw.text((12, top), heading, "black", ImageFont.truetype(font, 22))
    words = textwrap.fill(shot["reply"] or f"{count} objects mapped", 33)
    draw.text((12, top + 36), words, "#50555c", ImageFont.truetype(font, 16))
    return page


def animate(folder, output):
    shots = json.loads((folder / "shots.json").read_text())
    with MapStore.open(folder / str(shots[-1]["number"])) as store:
        low, high = floor_plan(store).bounds()
    exploring = [shot for shot in shots if not shot["errand"]]
    driving = [shot for shot in shots if shot["errand"]]
    chosen = exploring[:: -(-len(exploring) // EXPLORING_FRAMES)]
    chosen += [shot for at, shot in enumerate(driving) if at % 2 == 0 or shot["reply"]]
    pages = [compose(folder, shot, np.array([low - 0.1, high + 0.1])) for shot in chosen]
    # One palette and no dither, so that a frame stores only what has changed.
    sample = Image.fromarray(np.vstack(pages[::-8]))
    palette = sample.quantize(COLORS, Image.Quantize.FASTOCTREE)
    first, *rest = (page.quantize(palette=palette, dither=Image.Dither.NONE) for page in pages)
    times = [2000 if shot["reply"] else 160 for shot in chosen]
    first.save(output, save_all=True, append_images=rest, duration=times, loop=0)
    print(f"{len(pages)} frames of {len(shots)}, {output.stat().st_size:,} bytes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        film(arguments.folder)
    animate(arguments.folder, arguments.output)
