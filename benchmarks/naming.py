"""Names the true boxes of real photos against the whole vocabulary, by look alone.

Usage: python benchmarks/naming.py PHOTOS

PHOTOS holds `images/` and `labels.json`. A name is right if it is the label, a synonym or a kind of it.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from qsr.mapping.looks import MARGIN, SIDE
from qsr.mapping.naming import Namer
from qsr.models.embedder import Embedder
from qsr.models.pictures import framed, read_photo
from qsr.models.settings import ModelSettings
from qsr.scene.vocabulary import load_vocabulary

# The labels that the vocabulary spells otherwise.
WORDS = {
    "cabinetry": "cabinet",
    "tincan": "can",
    "tvmonitor": "screen",
    "windowblind": "blinds",
    "wastecontainer": "trash can",
    "pictureframe": "picture",
    "remote": "remote control",
}


def looks(folder, embedder):
    """For each box: the half that its photo is in, its label and its embedding."""
    for number, (name, boxes) in enumerate(sorted(json.loads((folder / "labels.json").read_text()).items())):
        image = read_photo(folder / "images" / name)
        boxes = [box for box in boxes if box["label"] != "person"]
        shares = [np.divide(box["box"], 2 * image.shape[1::-1]) for box in boxes]
        embeddings = embedder.embed_pictures([framed(image, box, MARGIN, SIDE) for box in shares])
        for box, embedding in zip(boxes, embeddings, strict=True):
            yield ("tuned on", "held out")[number % 2], WORDS.get(box["label"], box["label"]), embedding


def report(seen, namer, vocabulary):
    outcomes, mistakes = defaultdict(lambda: defaultdict(list)), Counter()
    for half, label, embedding in seen:
        name = namer.name_by_look(embedding).name
        outcomes[half][label].append(right := vocabulary.is_a(name, label))
        mistakes[f"{label} as {name}"] += half == "tuned on" and not right
    for half, by_label in outcomes.items():
        boxes, means = np.concatenate(list(by_label.values())), [np.mean(each) for each in by_label.values()]
        print(f"{half}: {boxes.mean():.1%} of {len(boxes)} boxes, {np.mean(means):.1%} over the classes")
    print("The commonest mistakes in the half tuned on:", dict(mistakes.most_common(30)))


if __name__ == "__main__":
    model, terms = Embedder(ModelSettings()), load_vocabulary()
    report(list(looks(Path(sys.argv[1]), model)), Namer(terms, model), terms)
