"""Joins two maps of one place."""

import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from qsr.errors import MapError
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import transform
from qsr.mapping.alignment import LEAST_SHARED, align
from qsr.mapping.belongings import Belongings
from qsr.mapping.nearby import Nearby, is_same
from qsr.mapping.parts import TILE
from qsr.mapping.reframing import level_to_map, moved_evidence, moved_fields
from qsr.mapping.rooms import room_operations
from qsr.mapping.updater import Proposal
from qsr.scene.folder import DATABASE_NAME
from qsr.scene.operations import Add, Remove
from qsr.scene.reasons import DUPLICATE
from qsr.scene.scene_map import SceneMap
from qsr.scene.sensed import STRUCTURE_KINDS
from qsr.scene.store import MapStore, open_map
from qsr.scene.vocabulary import load_vocabulary

_AUTHOR = "merge"


def merge_maps(first: str | Path, second: str | Path, path: str | Path) -> SceneMap:
    """Make a new map at `path`: `first`, with its frame and ids, and what only `second` has."""
    path = Path(path).expanduser().absolute()
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise MapError(f"{path} already exists: choose another folder")
    with MapStore.open(first) as base, MapStore.open(second) as other:
        for store in (base, other):
            if store.scene.scale == "guessed":
                raise MapError(f"cannot merge {store.path}: {store.scene.problem}")
        found = align(other, base)
        if found is None:
            raise MapError(
                f"{second} fits {first} in no place, or in more than one: "
                f"map at least {LEAST_SHARED} of the same objects in both"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as scratch:
            (draft := Path(scratch, "map")).mkdir()
            with (
                closing(sqlite3.connect(base.path / DATABASE_NAME)) as original,
                closing(sqlite3.connect(draft / DATABASE_NAME)) as copy,
            ):
                original.backup(copy)
            with MapStore.open(draft) as merged:
                merged.set_terms(load_vocabulary((), [*other.scene.terms, *base.scene.terms]).own_terms)
                _additions(merged, other, found.motion).commit(merged, _AUTHOR)
                owners = Belongings(merged, load_vocabulary((), merged.scene.terms))
                merged.commit(owners.operations(), author=_AUTHOR)
                merged.commit(room_operations(merged), author=_AUTHOR)
            draft.replace(path)
    return open_map(path)


def _additions(merged: MapStore, other: MapStore, motion: Floats) -> Proposal:
    proposal, nearby = Proposal(), Nearby(merged)
    vocabulary = load_vocabulary((), merged.scene.terms)
    for theirs in other.scene:
        item = theirs.model_copy(update=moved_fields(theirs, motion))
        twin = next((ours for ours in nearby.around(item) if is_same(vocabulary, item, ours)), None)
        if twin is not None and not item.pinned:
            continue
        room = item.room if "room" in item.pinned else None
        item = item.model_copy(update={"id": merged.new_id(), "room": room})
        proposal.operations.append(Add(item, f"was {theirs.id} in {other.path.name}"))
        if twin is not None:
            # This hands on what a person set.
            proposal.operations.append(Remove(item.id, twin.id, DUPLICATE))
        elif evidence := other.evidence(theirs.id):
            proposal.evidence[item.id] = replace(moved_evidence(evidence, motion), keyframe=0)
    for kind in STRUCTURE_KINDS:
        points = transform(motion, other.structure(kind))
        cells = (transform(np.linalg.inv(level_to_map(merged)), points) // TILE).astype(int)
        for x, y, z in np.unique(cells, axis=0).tolist():
            theirs_here = points[(cells == (x, y, z)).all(axis=1)]
            proposal.structure[kind, (x, y, z)] = np.vstack([merged.structure(kind, (x, y, z)), theirs_here])
    return proposal
