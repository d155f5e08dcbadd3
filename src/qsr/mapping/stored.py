"""The mapper's memory to and from a stored map."""

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import levelling, transform
from qsr.mapping import parts as column
from qsr.mapping.identities import Identities
from qsr.mapping.instances import Instances
from qsr.mapping.looks import Look, Looks, bounds_of
from qsr.mapping.parts import Parts
from qsr.mapping.segments import Kind
from qsr.scene.sensed import Cell
from qsr.scene.store import MapStore

_STRUCTURE = (Kind.FLOOR, Kind.WALL, Kind.CEILING)
_STORED_QUALITY = 60.0


def structure_chunks(parts: Parts, tiles: set[int], level_to_world: Floats) -> dict[tuple[str, Cell], Floats]:
    chunks = {}
    for tile in tiles:
        surfels = parts.gather([tile] if tile in parts else [])[0]
        for kind in _STRUCTURE:
            points = surfels[surfels[:, column.KIND] == kind, column.POSITION].astype(float)
            chunks[kind.name.lower(), parts.cell_of(tile)] = transform(level_to_world, points)
    return chunks


def restore(
    store: MapStore, parts: Parts, instances: Instances, looks: Looks, identities: Identities
) -> None:
    """Each stored object becomes one part that the detector has seen, and the structure its tiles."""
    world_to_level = levelling(store.scene.up)
    structure = np.concatenate(
        [_surfels(transform(world_to_level, store.structure(kind.name.lower())), kind) for kind in _STRUCTURE]
    )
    tiles = parts.tile_ids(structure[:, column.POSITION])
    for tile in np.unique(tiles).tolist():
        parts.put(tile, structure[tiles == tile])
    for stored in store.scene:
        evidence = store.evidence(stored.id)
        if evidence is None or not len(evidence.points):
            continue
        part, surfels = parts.new_id(), _surfels(transform(world_to_level, evidence.points), Kind.SOLID)
        surfels[:, column.COLOR] = stored.color or (128, 128, 128)
        surfels[:, column.INSTANCE] = instance = instances.new()
        instances.votes[instance][stored.label] = round(200 * stored.confidence)
        parts.put(part, surfels)
        identities.bind(stored.id, (part,))
        if evidence.embedding is not None and evidence.embedding_model == looks.embedder.name:
            bounds = bounds_of(parts[part].points)
            keyframes = (evidence.keyframe, evidence.keyframe)
            looks.remember(
                (part,), Look(evidence.embedding, _STORED_QUALITY, keyframes, bounds, evidence.thumbnail)
            )


def _surfels(points: Floats, kind: Kind) -> Floats:
    surfels = np.zeros((len(points), column.COLUMNS), np.float32)
    surfels[:, column.POSITION] = points
    surfels[:, column.KIND] = kind
    # So that the first sighting brings back the normal and the colour, which are not stored.
    surfels[:, column.RANGE] = 100
    surfels[:, [column.SIGHTINGS, column.BELIEF, column.INSTANCE_BELIEF, column.EXAMINED]] = 3
    return surfels
