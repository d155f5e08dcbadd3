"""Visual search by words and by photo, and what each kind of picture adds to it.

    python benchmarks/visual_search.py MAPS apartment hololens kitchen

MAPS is a folder for the recordings' maps; those that it lacks are made.
"""

import argparse
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from visual_data import absent_photos, frames_by_keyframe, present_photos, questions

import qsr
from qsr.grounding.settings import GroundingSettings
from qsr.grounding.sight import OBJECT, SURROUNDINGS
from qsr.grounding.visual import VisualSearch
from qsr.models.pictures import as_jpeg
from qsr.models.settings import ModelSettings
from qsr.models.vectors import unit
from qsr.scene.glimpses import Glimpse

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
VARIANTS = {
    "default": None,
    "the mapper's look alone": {"scales": ()},
    "one view": {"most": 1},
    "object scale only": {"scales": (OBJECT,)},
    "surroundings only": {"scales": (SURROUNDINGS,)},
    "both scales": {"scales": (SURROUNDINGS, OBJECT)},
    "with the room": {"room": True},
}


def variant(sight, room_of, scales=None, most=None, room=False):
    """In place of `VisualSearch.vectors`. The room is the whole frame of the best view."""

    def vectors(history, mapped, usual):
        views = [history.views(id)[:most] for id in mapped]
        looks = [sight.of_objects(views, scale) for scale in (usual if scales is None else scales)]
        if room:
            looks.append(sight.of_objects([[room_of(each[0].keyframe)] for each in views], OBJECT))
        return [unit(np.vstack(rows).mean(axis=0)) for rows in zip(mapped.values(), *looks, strict=True)]

    return vectors


def tally(counts, kind, answer, targets):
    first = bool(answer.matches) and answer.matches[0].id in targets
    counts[kind] += 1
    counts[f"{kind} first"] += first
    counts[f"{kind} {'right' if first else 'WRONG'}"] += answer.status == "found"
    counts[f"{kind} ambiguous"] += answer.status == "ambiguous"


def summary(counts):
    return ", ".join(f"{key} {count}" for key, count in sorted((+counts).items()))


def measure(name, maps, search):
    recording, path = DATA / "recordings" / name, maps / name
    scene = qsr.open_map(path) if path.exists() else qsr.map_recording(recording, path)
    with qsr.MapStore.open(path) as store:
        frames = frames_by_keyframe(recording, store)
    room_of = cache(lambda keyframe: Glimpse(as_jpeg(frames[keyframe].load().color)))
    present, absent = present_photos(recording, path), absent_photos(DATA / "photos", name != "apartment")
    grounder, counts = qsr.Grounder(), Counter()
    blind = qsr.Grounder(settings=GroundingSettings(visual_search=False))
    asked = list(questions(name, scene))
    for text, ids in asked:
        tally(counts, "words" if ids else "no such", blind.ask(scene, text), ids)
    print(f"{name}\n  text alone: {summary(counts)}")
    grounder._visual = search
    for title, options in VARIANTS.items():
        vars(search).pop("vectors", None)
        if options:
            search.vectors = variant(search.sight, room_of, **options)
        counts = Counter()
        for text, ids in asked:
            tally(counts, "words" if ids else "no such", grounder.ask(scene, text), ids)
        for photo, id in present:
            tally(counts, "photo", grounder.ask(scene, photo=photo), {id})
            tally(counts, "taken away", grounder.ask(scene, photo=photo, among=set(scene.objects) - {id}), ())
        for photo in absent:
            tally(counts, "foreign", grounder.ask(scene, photo=photo), ())
        print(f"  {title}: {summary(counts)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", type=Path)
    parser.add_argument("recordings", nargs="+")
    arguments = parser.parse_args()
    search, known = VisualSearch(ModelSettings(threads=1)), {}
    embed = search.sight.of_photo

    def of_photo(photo):  # The variants differ only on the map's side.
        if (key := photo.tobytes()) not in known:
            known[key] = embed(photo)
        return known[key]

    search.sight.of_photo = of_photo
    for name in arguments.recordings:
        measure(name, arguments.maps, search)


if __name__ == "__main__":
    main()
