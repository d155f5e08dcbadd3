"""Maps RGB-D recordings with and without their depth, and compares the objects.

python benchmarks/rgb_only.py RECORDING... [--maps FOLDER]

For comparison, each is also mapped with its depth from every second frame.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from qsr.frames.recording import RecordingSettings, open_recording
from qsr.mapping.offline import map_recording
from qsr.scene.store import open_map

REACH = 0.25
COLUMNS = (
    "recording",
    "input",
    "RGB-D objects",
    "objects",
    "found again",
    "with the same label",
    "by chance",
)


def matched(wanted, given, *, same_label=False, shift=0):
    """How many of `wanted` have their own one of `given` centred within reach."""
    if not (wanted and given):
        return 0
    near = cdist([o.center for o in wanted], np.add([o.center for o in given], shift)) <= REACH
    if same_label:
        near &= np.array([[a.label == b.label for b in given] for a in wanted])
    return int(near[linear_sum_assignment(near, maximize=True)].sum())


def compare(with_depth, without):
    """Chance is what the same objects match when they are all moved half a metre on the level."""
    wanted, given = list(with_depth), list(without)
    across = np.linalg.svd([with_depth.up])[2][1:]
    shifts = [0.5 * np.array([np.cos(a), np.sin(a)]) @ across for a in np.arange(8) * np.pi / 4]
    chance = np.mean([matched(wanted, given, shift=shift) for shift in shifts])
    counts = matched(wanted, given), matched(wanted, given, same_label=True), chance
    return [len(wanted), len(given), *(f"{n:.0f} ({n / max(len(wanted), 1):.0%})" for n in counts)]


def mapped(recording, folder, settings=None, frames=slice(None)):
    if not folder.exists():
        start = time.process_time()
        opened = open_recording(recording, settings)
        map_recording(replace(opened, frames=opened.frames[frames]), folder)
        print(f"{folder.name}: {time.process_time() - start:.0f} s of CPU", flush=True)
    return open_map(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--maps", type=Path, help="keep the maps here, and use those that are there")
    arguments, rows = parser.parse_args(), [COLUMNS, ["---"] * len(COLUMNS)]
    with tempfile.TemporaryDirectory() as scratch:
        maps = arguments.maps or Path(scratch)
        for path in arguments.recordings:
            with_depth = mapped(path, maps / f"{path.name}-rgbd")
            afresh = RecordingSettings(ignore_depth=True, cache=Path(scratch, "cache"))
            colour = mapped(path, maps / f"{path.name}-rgb", afresh)
            half = mapped(path, maps / f"{path.name}-half", frames=slice(1, None, 2))
            rows.append([path.name, "colour and poses", *compare(with_depth, colour)])
            rows.append([path.name, "RGB-D, every second frame", *compare(with_depth, half)])
    for row in rows:
        print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
