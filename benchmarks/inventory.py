"""Asks the model-labelled questions of `inventories/` and scores them as the QSR paper does.

python benchmarks/inventory.py RECORDING... [--maps FOLDER] [--errors]

Each question is put to the recording's map, and to its inventory taken as a map, which has no mapping errors.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import mean

from qsr import Grounder, SceneMap, map_recording, open_map
from qsr.evaluation.questions import read_questions
from qsr.geometry.boxes import hull, iou
from qsr.mapping.settings import MappingSettings
from qsr.scene.extents import object_corners

INVENTORIES = Path(__file__).with_name("inventories")
LEAST_IOU = 0.1
"""Less than for `found`: whoever is shown the back of a chair has been shown the chair."""
COLUMNS = ("precision", "recall", "purpose", "negation", "purpose, first", "negation, first", "refused")


def read_inventory(name):
    return json.loads((INVENTORIES / name / "truth.json").read_text())


def inventory_map(inventory):
    """With what a mapper could see of each object. Of several likely materials, none is given."""
    objects = []
    for entry in inventory["objects"]:
        seen = {"colors": ", ".join(entry.get("colors", [])[:2])}
        seen |= {key: entry[key + "s"][0] for key in ("material", "pattern", "shape") if is_one(entry, key)}
        objects.append(entry | {"attributes": {key: value for key, value in seen.items() if value}})
    return SceneMap.from_objects(objects, up=inventory["up"])


def is_one(entry, key):
    return len(entry.get(key + "s", [])) == 1


def true_ids(items, true_objects):
    """For the id of each map object, that of the true one which it overlaps most."""
    boxes = (hull(object_corners(list(objects)), 0.05) for objects in (items, true_objects))
    return {
        item.id: true_objects[row.argmax()].id if row.max() >= LEAST_IOU else None
        for item, row in zip(items, iou(*boxes), strict=True)
    }


def score(question, answer, true_id):
    """Every match counts, whatever the status. A second match on one true object is a wrong one."""
    shown = [true_id[match.id] for match in answer.matches]
    right = set(shown) & set(question.targets)
    scores = {"refused": answer.status in ("partial", "not_found")}
    if (kind := question.tags[0]) == "descriptive":
        precision, recall = len(right) / max(len(shown), 1), len(right) / len(question.targets)
        return scores | {"precision": precision, "recall": recall}
    return scores | {kind: bool(right), f"{kind}, first": bool(shown) and shown[0] in right}


def mapped(recording, folder, threads):
    if (folder / recording.name).exists():
        return open_map(folder / recording.name)
    settings = MappingSettings(models={"threads": threads} if threads else {})
    return map_recording(recording, folder / recording.name, settings=settings)


def ask_all(name, scene, truth, errors):
    grounder, true_id = Grounder(), true_ids(list(scene), list(truth))
    for question in read_questions(INVENTORIES / name / "queries.jsonl"):
        answer = grounder.ask(scene, question.text)
        scores, half = score(question, answer, true_id), "tuning" if "train" in question.tags else "held out"
        wrong = scores["refused"] or any(value < 1 for key, value in scores.items() if key != "refused")
        if errors and wrong and half == "tuning":
            shown = [(match.label, true_id[match.id]) for match in answer.matches[:8]]
            print(f"{question.text} {question.targets[:8]}\n  {answer.status} {shown}\n  {answer.text}")
        yield half, scores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--maps", type=Path, help="keep the maps here, and reuse those that are")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--errors", action="store_true", help="print the tuning half's wrong answers")
    arguments = parser.parse_args()
    results = {"mapped": [], "inventory": []}
    with tempfile.TemporaryDirectory() as scratch:
        for recording in arguments.recordings:
            truth = inventory_map(read_inventory(recording.name))
            ours = mapped(recording, arguments.maps or Path(scratch), arguments.threads)
            for source, scene in (("mapped", ours), ("inventory", truth)):
                results[source] += ask_all(recording.name, scene, truth, arguments.errors)
    print("|", " | ".join(["map", "questions", *COLUMNS]), "|\n|" + "---|" * (len(COLUMNS) + 2))
    for source, rows in results.items():
        for half in ("tuning", "held out", "all"):
            chosen = [scores for tag, scores in rows if half in (tag, "all")]
            cells = [f"{mean(s[column] for s in chosen if column in s):.2f}" for column in COLUMNS]
            print("|", " | ".join([source, f"{len(chosen)} {half}", *cells]), "|")


if __name__ == "__main__":
    main()
