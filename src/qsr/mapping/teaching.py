"""Naming a mapped object by showing a photo of it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qsr.errors import MapError
from qsr.geometry.arrays import Floats
from qsr.mapping.looks import MARGIN, SIDE
from qsr.models.embedder import Embedder
from qsr.models.pictures import framed, read_photo
from qsr.models.settings import ModelSettings
from qsr.scene.corrections import edit_object, new_object
from qsr.scene.records import Evidence, ObjectId, SceneObject
from qsr.scene.store import MapStore

# Cosine similarities: how alike the best object must be, and by how much it must beat the next.
_LEAST_LIKENESS, _LEAST_LEAD = 0.85, 0.06


@dataclass(frozen=True)
class Lesson:
    named: SceneObject | None
    """The object under its new name; None if none clearly matched, and then nothing has changed."""
    closest: list[tuple[SceneObject, float]]
    """Up to three objects as they were, each with its likeness to the photo, the best first."""


def teach_by_photo(
    store: MapStore, label: str, photo: str | Path, models: ModelSettings | None = None
) -> Lesson:
    """Give `label` to the object that clearly looks most like the thing in the middle of the photo."""
    new_object({"label": label, "center": (0, 0, 0)})  # refuse a bad name before the model loads
    picture, models = read_photo(photo), models or ModelSettings()
    seen = stored_looks(store, models.embedder)
    [embedding] = Embedder(models).embed_pictures(
        [framed(picture, (MARGIN, MARGIN, 1 - MARGIN, 1 - MARGIN), MARGIN / (1 - 2 * MARGIN), SIDE)]
    )
    likeness = [(item, float(np.max(looks @ embedding))) for item, _, looks in seen.values()]
    closest = sorted(likeness, key=lambda entry: -entry[1])[:3]
    (item, best), next_best = closest[0], closest[1][1] if len(closest) > 1 else 0
    if best < _LEAST_LIKENESS or best - next_best < _LEAST_LEAD:
        return Lesson(None, closest)
    return Lesson(edit_object(store, item.id, {"label": label}, reason="taught by a photo"), closest)


def stored_looks(store: MapStore, model: str) -> dict[ObjectId, tuple[SceneObject, Evidence, Floats]]:
    """The objects that `model` has looked at, with their (views, D) embeddings. Raises if there is none."""
    store.scene.refresh()
    found, other_models = {}, set()
    for item in store.scene:
        evidence = store.evidence(item.id)
        if evidence is None or evidence.embedding is None:
            continue
        if evidence.embedding_model == model:
            found[item.id] = item, evidence, np.atleast_2d(evidence.embedding).astype(np.float32)
        else:
            other_models.add(evidence.embedding_model)
    if not found and other_models:
        raise MapError(f"{store.path} was made with {min(other_models)}; set mapping.models.embedder to that")
    if not found:
        raise MapError(f"no object in {store.path} has been seen by a camera; 'qsr edit' names one by its id")
    return found
