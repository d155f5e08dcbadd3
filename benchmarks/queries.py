"""Times questions of every kind on generated buildings, in milliseconds.

python benchmarks/queries.py [--objects 1000 100000] [--repeats 5]
"""

import argparse
import itertools
import json
import math
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import qsr
from qsr.scene.operations import Edit
from qsr.scene.store import import_map

ROOM = 5.0
COLORS = [(235, 235, 230), (30, 30, 30), (128, 128, 128), (120, 80, 45), (190, 30, 30), (30, 60, 180)]
# Furniture: its size, and what may stand on it.
FURNITURE = {
    "armchair": ((0.9, 0.9, 0.9), ["pillow"]),
    "bathtub": ((1.6, 0.7, 0.6), ["towel", "shampoo"]),
    "bed": ((1.5, 2.0, 0.6), ["pillow", "pillow", "blanket"]),
    "cabinet": ((0.9, 0.5, 0.9), ["box", "vase", "printer", "bottle"]),
    "chair": ((0.5, 0.5, 0.9), []),
    "counter": ((1.6, 0.6, 0.9), ["kettle", "mug", "bowl", "bottle", "toaster", "apple"]),
    "desk": ((1.4, 0.7, 0.75), ["monitor", "keyboard", "laptop", "mug", "book", "lamp"]),
    "door": ((0.9, 0.1, 2.0), []),
    "nightstand": ((0.4, 0.4, 0.5), ["lamp", "book"]),
    "plant": ((0.4, 0.4, 1.0), []),
    "refrigerator": ((0.7, 0.7, 1.8), []),
    "shelf": ((1.0, 0.3, 1.2), ["book", "book", "book", "box"]),
    "sink": ((0.6, 0.5, 0.85), ["soap"]),
    "sofa": ((1.6, 0.9, 0.8), ["pillow", "pillow"]),
    "table": ((1.3, 0.9, 0.75), ["mug", "bowl", "book", "bottle"]),
    "toilet": ((0.4, 0.7, 0.8), []),
    "trash can": ((0.3, 0.3, 0.4), []),
}
ROOMS = [
    ("office", ["door", "desk", "chair", "desk", "chair", "shelf", "cabinet", "trash can", "plant"]),
    ("kitchen", ["door", "counter", "sink", "refrigerator", "chair", "table", "chair", "trash can"]),
    ("bedroom", ["door", "nightstand", "bed", "nightstand", "cabinet", "desk", "chair"]),
    ("living room", ["door", "sofa", "table", "armchair", "shelf", "plant", "cabinet"]),
    ("meeting room", ["door", "chair", "chair", "table", "chair", "chair", "chair", "chair"]),
    ("bathroom", ["door", "toilet", "sink", "bathtub", "trash can"]),
]
QUESTIONS = {
    "name": ["the fridge", "where is a couch?", "all the books"],
    "attribute": ["a red mug", "the small white pillow", "a wooden chair"],
    "relation": ["a mug on a desk", "the chair next to the table", "the bed between the nightstands"],
    "nested": ["the book on the desk near the shelf", "a lamp on a nightstand beside a blue bed"],
    "distance order": ["the chair closest to the door", "the book second farthest from the sofa"],
    "superlative": ["the largest table", "the highest book", "the chair in the corner"],
    "viewpoint": ["the nearest chair", "a plant on my left", "facing the bed, the nightstand on the right"],
    "room": ["a bottle in the kitchen", "the door in the bedroom that has a desk"],
    "purpose": ["I am thirsty", "somewhere to keep my papers", "something soft"],
    "negation": ["anything to sit on other than a chair", "a book that is not on a shelf"],
    "count": ["how many chairs are there?", "how many mugs are on tables?", "is there a kettle?"],
    "about": ["what is on the counter?", "what colour is the sofa?", "how far is the sink from the toilet?"],
    "missing": ["an elephant", "the purple toaster under the piano", "a flibbertigibbet"],
}
VIEWPOINT = (2.5, 2.5, 1.0, 0.0)


def building(count, seed=0):
    """Rooms on a square grid, each with its furniture in a 3 by 3 pattern."""
    rng, numbers = random.Random(seed), Counter()
    across = math.ceil(math.sqrt(count / 15))

    def things():
        for at in itertools.count():
            kind, furniture = ROOMS[at % len(ROOMS)]
            numbers[kind] += 1
            for place, label in enumerate(furniture):
                x = ROOM * (at % across + (place % 3 + rng.uniform(0.45, 0.55)) / 3)
                y = ROOM * (at // across + (place // 3 + rng.uniform(0.45, 0.55)) / 3)
                for thing in furnished(label, x, y, rng):
                    yield thing | {"room": f"{kind} {numbers[kind]}", "color": rng.choice(COLORS)}

    return [thing | {"id": id} for id, thing in zip(range(count), things(), strict=False)]


def furnished(label, x, y, rng):
    size, carried = FURNITURE[label]
    width, depth, height = (side * rng.uniform(0.9, 1.1) for side in size)
    yield {"label": label, "center": (x, y, height / 2), "size": (width, depth, height)}
    for small in carried:
        if rng.random() < 0.8:
            side = rng.uniform(0.08, 0.3)
            center = x + width * rng.uniform(-0.4, 0.4), y + depth * rng.uniform(-0.4, 0.4), height + side / 2
            yield {"label": small, "center": center, "size": (side,) * 3}


def milliseconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return 1000 * (time.perf_counter() - start)


def measure(path, repeats):
    """The times of each kind of question, and of the first one after an edit, a start and a new process."""
    scene, grounder = qsr.open_map(path), qsr.Grounder()
    warming = milliseconds(grounder.warm, scene)

    def ask(text):
        scene.refresh()
        grounder.ask(scene, text, viewpoint=VIEWPOINT)

    mix = list(itertools.chain(*QUESTIONS.values()))
    first = [milliseconds(ask, text) for text in mix]
    times = {kind: [milliseconds(ask, text) for text in texts * repeats] for kind, texts in QUESTIONS.items()}
    times["**all kinds**"] = list(itertools.chain(*times.values()))
    times["asked for the first time"], times["right after an edit"] = first, []
    with qsr.MapStore.open(path) as store:
        for item, text in zip(scene, mix, strict=False):
            store.commit([Edit(item.id, {"center": tuple(np.add(item.center, 0.05))})], author="benchmark")
            times["right after an edit"].append(milliseconds(ask, text))
    times["`Grounder.warm`"] = [warming]
    command = [Path(sys.executable).with_name("qsr"), "query", path]
    for kind in ("relation", "purpose"):
        times[f"one `qsr query`, {kind}"] = [
            milliseconds(subprocess.run, [*command, text], check=True, capture_output=True)
            for text in QUESTIONS[kind]
        ]
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--objects", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    for count in arguments.objects:
        with tempfile.TemporaryDirectory() as folder:
            source, path = Path(folder, "objects.json"), Path(folder, "map")
            source.write_text(json.dumps({"objects": building(count)}))
            import_map(source, path)
            times = measure(path, arguments.repeats)
        print(f"\n| {count:,} objects | p50 ms | p95 ms |\n|---|--:|--:|")
        for kind, values in times.items():
            print("| {} | {:,.1f} | {:,.1f} |".format(kind, *np.percentile(values, [50, 95])), flush=True)


if __name__ == "__main__":
    main()
