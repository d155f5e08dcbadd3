"""Maps simulated homes, changes them, revisits them once, and scores what the maps made of it.

Usage: python benchmarks/changes.py [HOMES] [FIRST_SEED]
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import qsr
from qsr.evaluation.changes import ChangeScores, score_changes
from qsr.evaluation.mapping import match_objects
from qsr.evaluation.truth import Truth, load_truth
from qsr.sim.changing import changed
from qsr.sim.home import Home, make_home
from qsr.sim.recording import SimulatedRecording

HELD_OUT_SEED = 1000


def visit(recording: SimulatedRecording, path: Path) -> qsr.SceneMap:
    with qsr.Mapper(path, resume=True) as mapper:
        for frame in recording:
            mapper.add(frame)
    return qsr.open_map(path)


def truth_of(home: Home, folder: Path) -> Truth:
    (folder / "truth.json").write_text(json.dumps(home.truth()))
    return load_truth(folder)


def score_home(seed: int, folder: Path) -> ChangeScores:
    home = make_home(seed, rooms=1 + seed % 2)
    first = SimulatedRecording(home)
    before, truth = visit(first, folder / "map"), truth_of(home, folder)
    later = changed(home, {int(id) for id in match_objects(before, truth)}, removed=4)
    # The same route walked backwards, with other noise.
    after = visit(SimulatedRecording(later, poses=first.poses[::-1], noise_seed=1), folder / "map")
    return score_changes(before, after, truth, truth_of(later, folder))


def main(homes: int = 20, first_seed: int = HELD_OUT_SEED) -> None:
    total: Counter[str] = Counter()
    for seed in range(first_seed, first_seed + homes):
        with tempfile.TemporaryDirectory() as folder:
            scores = score_home(seed, Path(folder))
        total.update(vars(scores))
        print(seed, scores, flush=True)
    print(dict(total))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
