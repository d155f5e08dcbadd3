"""A sparse grid of vertices, kept in blocks, and trilinear interpolation on it.

Points are (3, N) and in voxels. N comes last throughout, because that is what a CPU vectorises.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

SIDE = 4
BLOCK = SIDE**3
"""Vertices in a block. The first block of every table stands for empty space, and never changes."""
_CACHED = 2048
"""Points whose vertices fit a CPU's cache."""


@dataclass(frozen=True)
class Stencil:
    """The eight vertices around each of N points."""

    rows: Tensor
    """(8, N)."""
    weights: Tensor

    def read(self, table: Tensor) -> Tensor:
        """(N,) from a table of (V,), or (C, N) from one of (V, C)."""
        if table.dim() == 1:
            return (pick(table, self.rows) * self.weights).sum(0)
        rows, weights = self.rows.T.contiguous(), self.weights.T.contiguous()
        sums = torch.nn.functional.embedding_bag(rows, table, per_sample_weights=weights, mode="sum")
        return sums.T.contiguous()

    def add(self, table: Tensor, amounts: Tensor) -> None:
        """Add (8, N) amounts to a table of (V,), or (C, 8, N) to one of (V, C)."""
        channels = table.numel() // len(table)
        offsets = torch.arange(channels, device=table.device)[:, None, None]
        size = _CACHED if table.is_cpu else max(amounts.shape[-1], 1)
        for rows, part in zip(torch.split(self.rows, size, 1), torch.split(amounts, size, -1), strict=True):
            table.view(-1).scatter_add_(0, (rows.long() * channels + offsets).flatten(), part.flatten())


class Lattice:
    """`blocks` is (3, B), in blocks. The outermost blocks of `shape` are to be left empty."""

    def __init__(self, blocks: Tensor, shape: tuple[int, ...]) -> None:
        self.blocks, self.shape, self.device = blocks.int().contiguous(), shape, blocks.device
        self._strides = self._column(shape[1] * shape[2], shape[2], 1)
        self._inner_strides = self._column(SIDE * SIDE, SIDE, 1)
        self._last = self._column(*shape).float() * SIDE - 2
        self._pair = self._column(0, 1)
        self._starts = torch.zeros(shape, dtype=torch.int32, device=self.device)
        starts = torch.arange(1, blocks.shape[1] + 1, dtype=torch.int32, device=self.device) * BLOCK
        self._starts[tuple(self.blocks)] = starts

    @classmethod
    def where(cls, wanted: Tensor) -> "Lattice":
        """The blocks that a dense mask names."""
        return cls(wanted[1:-1, 1:-1, 1:-1].nonzero().T + 1, tuple(wanted.shape))

    def __len__(self) -> int:
        """The rows that a table needs."""
        return (self.blocks.shape[1] + 1) * BLOCK

    def vertices(self, rows: Tensor) -> Tensor:
        """(3, N) positions of the vertices in these rows."""
        return self.blocks[:, rows // BLOCK - 1] * SIDE + (rows.int() // self._inner_strides) % SIDE

    def block_of(self, points: Tensor) -> Tensor:
        """Indices into any dense array of `shape`."""
        parts = (self._inside(points).int() >> 2) * self._strides
        return parts[0] + parts[1] + parts[2]

    def nearest(self, points: Tensor) -> Tensor:
        """The row of the nearest vertex."""
        points = self._inside(points + 0.5)
        parts = (points.int() & (SIDE - 1)) * self._inner_strides
        return pick(self._starts, self.block_of(points)) + parts[0] + parts[1] + parts[2]

    def around(self, points: Tensor) -> Stencil:
        points = self._inside(points)
        low = points.int()
        ends, share = low[:, None] + self._pair, points - low
        blocks = _corner_sums((ends >> 2) * self._strides[:, None])
        rows = pick(self._starts, blocks) + _corner_sums((ends & (SIDE - 1)) * self._inner_strides[:, None])
        x, y, z = torch.stack([1 - share, share], 1)
        return Stencil(rows, ((x[:, None] * y)[:, :, None] * z).flatten(0, 2))

    def _inside(self, points: Tensor) -> Tensor:
        return torch.minimum(points.clamp(min=0), self._last)

    def _column(self, *numbers: int) -> Tensor:
        return torch.tensor(numbers, dtype=torch.int32, device=self.device)[:, None]


def pick(table: Tensor, index: Tensor) -> Tensor:
    """`table.flatten()[index]`, several times as fast."""
    return table.view(-1).index_select(0, index.reshape(-1)).view(index.shape)


def columns(matrix: Tensor, index: Tensor) -> Tensor:
    """`matrix[:, index]`, likewise."""
    return matrix.gather(1, index.expand(len(matrix), -1))


def _corner_sums(ends: Tensor) -> Tensor:
    return ((ends[0, :, None] + ends[1])[:, :, None] + ends[2]).flatten(0, 2)
