"""What the field stores: a signed distance, colour at two scales, and whose surface each vertex is."""

from dataclasses import dataclass, field, replace

import torch
from scipy.ndimage import distance_transform_cdt
from torch import Tensor

from qsr.field.lattice import BLOCK, SIDE, Lattice

FAR = 2.5
"""Distances are in voxels, and cut off here."""
DETAIL = 2
"""How much finer the detail's lattice is."""
_SOLID = 1.5


@dataclass
class Volume:
    origin: Tensor
    """(3,) float64 metres."""
    voxel: float
    lattice: Lattice
    distance: Tensor
    """(V,), negative inside things. Density follows from it."""
    color: Tensor
    """(V, 3), from 0 to 1."""
    owner: Tensor
    """(V,) int32, numbered as in `qsr.export.legend`."""
    detail_lattice: Lattice
    detail: Tensor
    """(W, 3), added to `color`."""
    clearance: Tensor = field(init=False)
    """For each block, how many voxels a ray may leap from it."""

    def __post_init__(self) -> None:
        self.survey()

    def survey(self) -> None:
        """Find the empty space again, after `distance` has changed."""
        solid = self.distance.view(-1, BLOCK)[1:].amin(1) < _SOLID
        empty = torch.ones(self.lattice.shape, dtype=torch.bool)
        empty[tuple(self.lattice.blocks[:, solid].cpu())] = False
        blocks = torch.from_numpy(distance_transform_cdt(empty.numpy())).float()
        blocks[blocks < 0] = max(self.lattice.shape)  # Nothing is solid.
        self.clearance = ((blocks - 1) * SIDE + _SOLID).clamp(min=0).to(self.distance.device)

    def clear_empty_block(self) -> None:
        """Steps on points outside the lattice land in it."""
        self.distance[:BLOCK], self.color[:BLOCK], self.detail[:BLOCK] = FAR, 0.5, 0

    def only(self, kept: Tensor) -> "Volume":
        """The same, but empty outside a mask of vertices."""
        return replace(self, distance=torch.where(kept, self.distance, FAR))

    def to_voxels(self, poses: Tensor) -> Tensor:
        """(..., 4, 4) float64 poses in the world to float32 ones whose positions are in voxels."""
        poses = poses.cpu().clone()
        poses[..., :3, 3] = (poses[..., :3, 3] - self.origin) / self.voxel
        return poses.float().to(self.distance.device)

    def color_at(self, points: Tensor) -> Tensor:
        coarse = self.lattice.around(points).read(self.color)
        return coarse + self.detail_lattice.around(points * DETAIL).read(self.detail)

    def owner_at(self, points: Tensor) -> Tensor:
        """Whichever owner has most of the weight around each point."""
        stencil = self.lattice.around(points)
        owners = self.owner[stencil.rows]
        chosen, mixed = owners[0].clone(), (owners != owners[0]).any(0)
        owners, weights = owners[:, mixed], stencil.weights[:, mixed]
        weights = weights * torch.where(self.distance[stencil.rows[:, mixed]] < _SOLID, 1, 1e-3)
        support = ((owners[:, None] == owners) * weights).sum(1)
        chosen[mixed] = owners.gather(0, support.argmax(0, keepdim=True))[0]
        return chosen
