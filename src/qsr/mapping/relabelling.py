"""Naming a stored map's objects again, after its vocabulary has grown."""

import re
from collections import Counter
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import levelling, transform
from qsr.mapping import parts as column
from qsr.mapping.naming import Namer, Naming
from qsr.mapping.pieces import Piece
from qsr.mapping.segments import Kind
from qsr.mapping.settings import MappingSettings
from qsr.mapping.teaching import stored_looks
from qsr.models.embedder import Embedder
from qsr.models.vectors import unit
from qsr.scene import folder
from qsr.scene.operations import Change, Edit
from qsr.scene.records import SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary, load_vocabulary

AUTHOR = "relabel"
_TOUCHING = 0.1  # metres: two of the stored structure's voxels


def relabel(store: MapStore, settings: MappingSettings) -> list[Change]:
    """Keep `settings.vocabulary` with the map, and rename the objects that a new name now fits best.

    The old names are not judged again: the mapper chose among them with evidence that is not stored.
    """
    # A running mapper has the old vocabulary, and would change the names back.
    with folder.locked(store.path):
        store.scene.refresh()
        vocabulary = load_vocabulary(settings.vocabulary, store.scene.terms)
        known = load_vocabulary((), store.scene.terms).terms
        new = {term.name for term in vocabulary.terms} - {term.name for term in known}
        was_seen = any(store.evidence(item.id) for item in store.scene)
        edits = _renamings(store, vocabulary, new, settings) if new and was_seen else []
        changes = store.commit(edits, author=AUTHOR)
        # Last, so that the names are still new if this is interrupted and run again.
        store.set_terms(vocabulary.own_terms)
    return changes


def _renamings(
    store: MapStore, vocabulary: Vocabulary, new: set[str], settings: MappingSettings
) -> list[Edit]:
    seen = stored_looks(store, settings.models.embedder)
    namer, to_level = Namer(vocabulary, Embedder(settings.models)), levelling(store.scene.up)
    structure = [KDTree(transform(to_level, store.structure(kind))) for kind in ("floor", "wall", "ceiling")]
    edits = []
    for item, evidence, looks in seen.values():
        if "label" in item.pinned or not len(evidence.points):
            continue
        piece = _piece(transform(to_level, evidence.points), structure)
        naming = namer.name(unit(looks.sum(axis=0)), piece, Counter())
        if naming.term.name in new:
            edits.append(Edit(item.id, _renamed(item, naming), "a new name fits it better"))
    return edits


def _piece(points: Floats, structure: list[KDTree]) -> Piece:
    """What naming needs to know of a thing's size and place, from what the map keeps."""
    surfels = np.zeros((len(points), column.COLUMNS), np.float32)
    surfels[:, column.POSITION], surfels[:, column.KIND] = points, Kind.SOLID
    sample, floors = points[:: len(points) // 300 + 1], structure[0]
    touching = [
        np.isfinite(tree.query(sample, distance_upper_bound=_TOUCHING)[0]).mean() for tree in structure
    ]
    floor = float(floors.data[floors.query(points[points[:, 2].argmin()])[1], 2]) if floors.n else None
    return Piece.of(0, surfels, np.array(touching), 0.0, floor)


def _renamed(item: SceneObject, naming: Naming) -> dict[str, Any]:
    name, old = naming.term.name, rf"(?i)\b{re.escape(item.label)}\b"
    return {
        "label": name,
        "description": re.sub(old, lambda _: name, item.description, count=1),
        "confidence": round(naming.confidence, 2),
        "alternatives": naming.alternatives,
    }
