"""Voxels as bytes: sorted indices, their differences, and zlib."""

import math
import struct
import zlib

import numpy as np

from qsr.errors import InputError
from qsr.geometry.arrays import Floats

_HEAD = struct.Struct("<d3q3q")  # voxel size, lowest cell, cells along each axis


def pack_voxels(points: Floats, voxel_size: float) -> bytes:
    """Keep which cells of the grid `floor(point / voxel_size)` hold one of the (N, 3) points."""
    points = np.asarray(points, dtype=float)
    if not 0 < voxel_size < math.inf or (points.size and points.shape[1:] != (3,)):
        raise InputError(
            f"voxels need (N, 3) points and a positive size, not {points.shape} and {voxel_size}"
        )
    if not points.size:
        return _HEAD.pack(voxel_size, 0, 0, 0, 1, 1, 1) + zlib.compress(b"")
    # The nudge keeps points that lie on cell borders from falling to either side by rounding.
    cells = np.floor(points / voxel_size + 1e-3)
    if not (np.abs(cells) < 2**52).all():
        raise InputError("voxel points must be finite")
    low = cells.min(axis=0).astype(np.int64)
    offsets = cells.astype(np.int64) - low
    shape = [int(extent) + 1 for extent in offsets.max(axis=0)]
    if math.prod(shape) >= 2**62:
        raise InputError(f"voxel points span {shape} cells of {voxel_size} m, which is too far")
    indices = np.unique(np.ravel_multi_index(tuple(offsets.T), shape))
    steps = np.diff(indices, prepend=0).astype("<u8")
    # Byte by byte across all steps, so that the high bytes form runs of zeros.
    planes = steps.view(np.uint8).reshape(-1, 8).T
    return _HEAD.pack(voxel_size, *low, *shape) + zlib.compress(planes.tobytes())


def scaled_voxels(packed: bytes, factor: float) -> bytes:
    """The same cells, of a grid that is `factor` times as large."""
    voxel_size, *grid = _HEAD.unpack_from(packed)
    return _HEAD.pack(voxel_size * factor, *grid) + packed[_HEAD.size :]


def unpack_voxels(packed: bytes) -> tuple[Floats, float]:
    """The (N, 3) centres of the cells, and their size."""
    voxel_size, *grid = _HEAD.unpack_from(packed)
    planes = np.frombuffer(zlib.decompress(packed[_HEAD.size :]), np.uint8).reshape(8, -1)
    indices = np.cumsum(np.frombuffer(planes.T.tobytes(), "<i8"))
    cells = np.stack(np.unravel_index(indices, grid[3:]), axis=-1) + grid[:3]
    return (cells + 0.5) * voxel_size, voxel_size
