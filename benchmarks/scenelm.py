"""Maps recordings that have a truth.json with each of several updaters, and scores the maps.

python benchmarks/scenelm.py RECORDING... --with fusion MODEL... [--no-veto]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from qsr.evaluation.mapping import score_map
from qsr.evaluation.truth import load_truth
from qsr.frames.check import check_recording
from qsr.frames.recording import open_recording
from qsr.mapping.mapper import Mapper
from qsr.mapping.nearby import are_namesakes
from qsr.scene.vocabulary import load_vocabulary
from qsr.settings import load_settings

METRICS = ("found", "precision", "retrieval", "duplicates", "spurious")


def centre_recall(scene, truth, *, named):
    """The share of true objects with a map object of their own within 0.5 m."""
    vocabulary, objects = load_vocabulary(), list(scene)
    near = np.array(
        [
            np.linalg.norm(np.subtract(true.center, item.center)) <= 0.5
            and (not named or are_namesakes(vocabulary, true.label, item.label))
            for true in truth.objects
            for item in objects
        ]
    ).reshape(len(truth.objects), len(objects))
    return near[linear_sum_assignment(near, maximize=True)].sum() / len(truth.objects)


def measure(path, model, veto):
    chosen = {"updater": "scenelm", "scenelm.veto": veto, "scenelm.model": model} if model != "fusion" else {}
    if model.startswith("http"):
        chosen["scenelm.llm_url"] = model
    settings = load_settings(None, {f"mapping.{name}": value for name, value in chosen.items()}).mapping
    recording, truth = open_recording(path), load_truth(path)
    up = check_recording(recording).up
    with tempfile.TemporaryDirectory() as folder:
        with Mapper(folder, frame=recording.world_frame, up=up, settings=settings) as mapper:
            start = time.perf_counter()
            for frame in recording:
                mapper.add(frame)
        seconds = time.perf_counter() - start
    scores = score_map(mapper.scene, truth)
    rates = {metric: getattr(scores, metric) or 0 for metric in METRICS}
    rates["centres"] = centre_recall(mapper.scene, truth, named=False)
    rates["named centres"] = centre_recall(mapper.scene, truth, named=True)
    row = {"recording": path.name, "model": model, "veto": veto, "objects": len(mapper.scene)}
    row |= {name: round(100 * float(rate), 1) for name, rate in rates.items()}
    return (
        row
        | {"keyframes": mapper.keyframes}
        | (vars(mapper.tally) if mapper.tally else {})
        | {"total seconds": seconds}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--with", dest="models", nargs="+", required=True, help="fusion, models or URLs")
    parser.add_argument("--no-veto", action="store_true")
    arguments = parser.parse_args()
    for path in arguments.recordings:
        for model in arguments.models:
            print(json.dumps(measure(path, model, not arguments.no_veto)), flush=True)


if __name__ == "__main__":
    main()
