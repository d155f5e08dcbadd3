"""How often each word of the attribute `seen` is right, in simulated homes and against `inventories/`.

python benchmarks/attributes.py [RECORDING...] [--seeds SEED...] [--maps FOLDER] [--errors]
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from inventory import inventory_map, mapped, read_inventory, true_ids

from qsr.scene.attributes import SEEN
from qsr.scene.colors import color_name
from qsr.scene.object_list import objects_from_dicts
from qsr.scene.properties import MATERIALS, PATTERNS
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.textures import REPEAT

_OF_TEXTURE = {"wood": "wooden", "fabric": "fabric", "stripes": "fabric"}
_ROUND = ("ball", "bottle", "bowl", "clock", "lamp", "mug", "plant", "toilet", "trash can", "vase")


def simulated_truth(item):
    """From the parts that make up a twentieth of its surface. A plain surface is of no material."""
    areas = Counter()
    for part in item.model.parts:
        a, b, c = part.corners.transpose(1, 0, 2)
        areas[part.material] += np.linalg.norm(np.cross(b - a, c - a), axis=1).sum()
    shown = [material for material, area in areas.items() if area > 0.05 * areas.total()]
    truth = {
        "materials": [_OF_TEXTURE.get(material.texture) for material in shown],
        "patterns": ["striped" for material in shown if material.texture == "stripes"],
        "shapes": ["round" if item.label in _ROUND else "rectangular"],
    }
    if all(material.texture in REPEAT for material in shown):  # A picture has every colour.
        truth["colors"] = [color_name(255 * np.array(material.color)) for material in shown]
    return truth


def verdicts(scene, true_objects, truths, simulated):
    """For each word that can be judged: what it is, whether it is right, and of what it was said."""
    for id, true_id in true_ids(list(scene), true_objects).items():
        item, truth = scene.get(id), truths.get(true_id, {})
        yield "(is a true object)", true_id is not None, ""
        for word in filter(None, item.attributes.get(SEEN, "").split(", ")):
            group = "materials" if word in MATERIALS else "patterns" if word in PATTERNS else "shapes"
            name = word
            if " and " in word:
                name, group, word = "second colour", "colors", word.split()[-1]
            has_no_texture = simulated and group == "materials" and word not in _OF_TEXTURE.values()
            if group in truth and not has_no_texture:
                yield name, word in truth[group], f"{item.label} {id} is not {word} but {truth[group]}"


def sources(arguments, scratch):
    maps = arguments.maps or scratch
    for recording in arguments.recordings:
        inventory = read_inventory(recording.name)
        truths = {entry["id"]: entry for entry in inventory["objects"]}
        yield "real", mapped(recording, maps, arguments.threads), list(inventory_map(inventory)), truths
    for seed in arguments.seeds:
        home, recording = make_home(seed), scratch / f"home-{seed}"
        if not (maps / recording.name).exists():
            SimulatedRecording(home).write(recording := scratch / "recordings" / recording.name)
        truths = {item.id: simulated_truth(item) for item in home.objects}
        true_objects = objects_from_dicts(home.truth()["objects"])
        yield "simulated", mapped(recording, maps, arguments.threads), true_objects, truths


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--seeds", nargs="*", type=int, default=[])
    parser.add_argument("--maps", type=Path, help="keep the maps here, and reuse those that are")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--errors", action="store_true")
    arguments = parser.parse_args()
    tally = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        for kind, *source in sources(arguments, Path(scratch)):
            for name, right, wrong in verdicts(*source, kind == "simulated"):
                tally[name][kind].append(right)
                if arguments.errors and wrong and not right:
                    print(kind, wrong)
    print("| said | right, real | right, simulated |\n|---|--:|--:|")
    for name, row in sorted(tally.items()):
        cells = [f"{sum(row[k])} of {len(row[k])}" if row[k] else "" for k in ("real", "simulated")]
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    main()
