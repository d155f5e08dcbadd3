"""What is stored of a thing beside its entry."""

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import transform
from qsr.mapping.parts import SPACING
from qsr.mapping.pieces import Piece
from qsr.mapping.things import Thing
from qsr.scene.records import Evidence


def evidence_for(thing: Thing, last_seen: float, level_to_map: Floats, model: str) -> Evidence:
    points, look = transform(level_to_map, thing.piece.points.astype(float)), thing.look
    voxel = voxel_for(thing.piece)
    return Evidence(points, voxel, look.keyframes[0], last_seen, look.embedding, model, look.thumbnail)


def voxel_for(piece: Piece) -> float:
    """Furniture needs less detail than a mug, and would fill the file."""
    return SPACING if piece.length < 0.8 else 2 * SPACING
