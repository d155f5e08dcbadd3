"""Moves what each keyframe saw with that keyframe, and merges the twins that this brings together."""

from collections.abc import Callable

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.cells import one_per_cell
from qsr.mapping import parts as column
from qsr.mapping.nearby import Nearby, is_same
from qsr.mapping.ownership import Ownership
from qsr.mapping.parts import STRUCTURE_SPACING, Parts, moved_surfels
from qsr.mapping.reframing import level_to_map, moved_evidence, moved_fields
from qsr.mapping.trail import Bend
from qsr.mapping.updater import Proposal
from qsr.scene.operations import Edit, Remove
from qsr.scene.reasons import DUPLICATE, SEEN_BETTER
from qsr.scene.records import ObjectId
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

_NEGLIGIBLE = 0.005


def bend_things(
    bend: Bend, parts: Parts, ownership: Ownership, on_move: Callable[[list[int], Floats], None]
) -> dict[ObjectId, Floats]:
    """An object moves as one, with the keyframe that most of it is anchored to. Returns their motions."""
    motions: dict[ObjectId, Floats] = {}
    waiting = {part for part in parts if part > 0}
    while waiting:
        members = [part for part in ownership.with_siblings({waiting.pop()}) if part in parts]
        waiting.difference_update(members)
        surfels = parts.gather(members)[0]
        motion = bend.of(float(np.median(surfels[:, column.KEYFRAME])))
        if _shifts(surfels, moved_surfels(surfels, motion)):
            for part in members:
                parts.put(part, moved_surfels(parts[part].surfels, motion))
            on_move(members, motion)
            motions |= dict.fromkeys(ownership.owners(members), motion)
    return motions


def lift_structure(bend: Bend, parts: Parts) -> Floats:
    """Take out the tiles that move, and return their surfels as they are to lie."""
    lifted = [np.empty((0, column.COLUMNS), np.float32)]
    for tile in [part for part in parts if part < 0]:
        surfels = parts[tile].surfels
        if _shifts(surfels, bent := moved_surfels(surfels, bend.of(surfels[:, column.KEYFRAME]))):
            lifted.append(bent)
            parts.put(tile, surfels[:0])
    return np.concatenate(lifted)


def lay_structure(surfels: Floats, parts: Parts) -> None:
    """Where two sightings of a wall now meet, the older stays."""
    tiles = parts.tile_ids(surfels[:, column.POSITION])
    for tile in np.unique(tiles).tolist():
        block = np.concatenate([parts.gather([tile] if tile in parts else [])[0], surfels[tiles == tile]])
        block = block[np.argsort(block[:, column.KEYFRAME], kind="stable")]
        parts.put(tile, block[one_per_cell(block[:, column.POSITION], STRUCTURE_SPACING / 2)])


def _shifts(before: Floats, after: Floats) -> bool:
    return bool(np.abs(before[:, column.POSITION] - after[:, column.POSITION]).max() > _NEGLIGIBLE)


def following(store: MapStore, motions: dict[ObjectId, Floats]) -> Proposal:
    """The edits that move these objects by these motions in level coordinates."""
    proposal, to_map = Proposal(), level_to_map(store)
    for id, motion in motions.items():
        if item := store.scene.objects.get(id):
            motion = to_map @ motion @ np.linalg.inv(to_map)
            proposal.operations.append(Edit(id, moved_fields(item, motion), SEEN_BETTER))
            if evidence := store.evidence(id):
                proposal.evidence[id] = moved_evidence(evidence, motion)
    return proposal


def twins(store: MapStore, ids: set[ObjectId], nearby: Nearby, vocabulary: Vocabulary) -> list[Remove]:
    """Merge each of these objects with any that it now coincides with. The older id stays."""
    removals, merged = [], set[ObjectId]()
    for id in sorted(ids & store.scene.objects.keys(), key=str):
        item = store.scene.objects[id]
        for other in nearby.around(item):
            if other.id != id and merged.isdisjoint([id, other.id]) and is_same(vocabulary, item, other):
                older, newer = sorted([id, other.id], key=lambda id: id if isinstance(id, int) else 0)
                merged.add(newer)
                removals.append(Remove(newer, older, DUPLICATE))
    return removals
