"""Gives the field's vertices the map's ids, by votes of the frames' masks."""

from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np
import torch

from qsr.export.labelling import clean, vote
from qsr.export.legend import NOTHING
from qsr.export.map_points import MapPoints
from qsr.field.lattice import BLOCK
from qsr.field.shots import Shots
from qsr.field.volume import FAR, Volume
from qsr.frames.frame import Rgbd
from qsr.geometry.arrays import Floats
from qsr.mapping.view import View

_MOST_VIEWS, _RANGE = 64, 6.0
_SKIN = 0.55


def lift(volume: Volume, shots: Shots, poses: Floats, mapped: MapPoints, in_time: Callable[[], bool]) -> None:
    """A frame's mask is what the map says of each pixel's depth, so it is as noisy as that depth and pose."""
    rows = (volume.distance.abs() < _SKIN).nonzero()[:, 0]
    positions = (volume.lattice.vertices(rows).T.cpu().double() * volume.voxel + volume.origin).numpy()
    ids = vote(positions, takewhile(lambda _: in_time(), _views(shots, poses)), mapped)
    ids[ids == NOTHING] = mapped.ids_at(positions[ids == NOTHING])
    volume.owner.zero_()
    volume.owner[rows] = torch.from_numpy(clean(positions, ids)).to(volume.owner)
    _spread(volume)


def _views(shots: Shots, poses: Floats) -> Iterator[View]:
    for index in range(min(len(shots), _MOST_VIEWS)):
        images = Rgbd(shots.colors[index], shots.depths[index], shots.cameras[index])
        yield View.of(images, np.array(poses[index]), 0.0, _RANGE)


def _spread(volume: Volume) -> None:
    """Into the depth of each surface, so that an object can be taken out whole."""
    rows = ((volume.distance < FAR) & (volume.owner == NOTHING)).nonzero()[:, 0]
    vertices = volume.lattice.vertices(rows).float()
    steps = torch.eye(3, device=rows.device)
    for _ in range(5):
        found = torch.zeros_like(rows, dtype=torch.int32)
        for step in torch.cat([steps, -steps]):
            theirs = volume.owner.index_select(0, volume.lattice.nearest(vertices + step[:, None]))
            found = torch.where(found == NOTHING, theirs, found)
        volume.owner[rows] = found
        rows, vertices = rows[found == NOTHING], vertices[:, found == NOTHING]
    volume.owner[:BLOCK] = NOTHING
