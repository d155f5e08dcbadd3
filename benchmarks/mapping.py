"""Times QSR's mapper against the every-keyframe baseline, and scores both where there is a truth.json.

python benchmarks/mapping.py RECORDING... [--simulated N]
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from every_keyframe import EveryKeyframeUpdater, keyframes

from qsr.evaluation.mapping import load_truth, score_map
from qsr.frames.check import check_recording
from qsr.frames.recording import open_recording
from qsr.mapping.fusion import FusionUpdater
from qsr.mapping.mapper import Mapper
from qsr.mapping.settings import MappingSettings
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.sim import FIRST_TEST_SEED
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording

METRICS = ("found", "precision", "retrieval", "duplicates", "spurious")
COLUMNS = ("seconds", "keyframes", "detections", "embeddings", "objects", "map MiB", "peak GB", *METRICS)


def measure(path, baseline):
    """Everything from opening the recording to closing the map, but for loading the models."""
    calls = Counter()

    settings = MappingSettings(new_coverage=0) if baseline else MappingSettings()
    detector, embedder = Detector(settings.models), Embedder(settings.models)
    detector.detect = counted(detector.detect, calls, "detections", lambda _: 1)
    embedder.embed_pictures = counted(embedder.embed_pictures, calls, "embeddings", len)

    def updater(store, vocabulary):
        return (EveryKeyframeUpdater if baseline else FusionUpdater)(store, vocabulary, detector, embedder)

    start = time.perf_counter()
    recording = open_recording(path)
    up = check_recording(recording).up
    opening = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        with Mapper(folder, frame=recording.world_frame, up=up, settings=settings, updater=updater) as mapper:
            start = time.perf_counter()
            for frame in keyframes(recording) if baseline else recording:
                mapper.add(frame)
        row = {
            "seconds": opening + time.perf_counter() - start,
            "keyframes": mapper.keyframes,
            "objects": len(mapper.scene),
            "map MiB": sum(file.stat().st_size for file in Path(folder).iterdir()) / 2**20,
            "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
            **calls,
        }
    if (path / "truth.json").exists():
        scores = score_map(mapper.scene, load_truth(path))
        row |= {metric: 100 * getattr(scores, metric) for metric in METRICS}
    return row


def counted(function, calls, name, amount):
    def count(*arguments):
        calls[name] += amount(arguments[0])
        return function(*arguments)

    return count


def report(path, name, baseline):
    # A process of its own, so that peak memory is this run's.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        row = pool.apply(measure, (path, baseline))
    cells = [
        str(round(row[column], 2 if column == "map MiB" else 1)) if column in row else ""
        for column in COLUMNS
    ]
    print("|", " | ".join([name, "baseline" if baseline else "QSR", *cells]), "|", flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument(
        "--simulated", type=int, default=0, metavar="N", help="also N held-out simulated homes"
    )
    parser.add_argument("--no-baseline", action="store_true")
    arguments = parser.parse_args()
    print("|", " | ".join(["recording", "mapper", *COLUMNS]), "|\n|" + "---|" * (len(COLUMNS) + 2))
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        paths = arguments.recordings
        for seed in range(FIRST_TEST_SEED, FIRST_TEST_SEED + arguments.simulated):
            paths.append(Path(scratch, f"home-{seed}"))
            SimulatedRecording(make_home(seed)).write(paths[-1])
        for path in paths:
            ours = report(path, path.name, baseline=False)
            if not arguments.no_baseline:
                ratios[path.name] = report(path, path.name, baseline=True)["seconds"] / ours["seconds"]
    if ratios:
        each = ", ".join(f"{name} {ratio:.1f}x" for name, ratio in ratios.items())
        mean = statistics.geometric_mean(ratios.values())
        print(f"\nFaster than the baseline: {each}; geometric mean {mean:.1f}x")


if __name__ == "__main__":
    main()
