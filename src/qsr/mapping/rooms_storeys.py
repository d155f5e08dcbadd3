"""The heights at which a building has floors. Points are levelled: z is up."""

import numpy as np
from scipy.signal import find_peaks

from qsr.geometry.arrays import Floats, Ints
from qsr.geometry.cells import cell_keys, one_per_cell

_PATCH = 0.5
_LEAST_PATCHES = 8
_BAND = 0.25
_LEAST_RISE = 2.0
_SINKAGE = 0.1
"""How far below its floor the middle of a mat may be mapped."""


def storey_levels(floor: Floats) -> Floats:
    """The height of each storey's floor, lowest first. There is always at least one."""
    patches = floor[one_per_cell(floor, _PATCH)]
    if not len(patches):
        return np.zeros(1)
    heights = patches[:, 2]
    bands, band_of = np.unique(np.floor(heights / _BAND), return_inverse=True)
    # Long empty stretches are shortened, so that one wild height costs no memory.
    apart = round(_LEAST_RISE / _BAND)
    places = np.cumsum(np.minimum(np.diff(bands, prepend=bands[0] - 1), apart)).astype(np.intp)[band_of]
    counts = np.bincount(places, minlength=places.max() + 2)
    peaks = find_peaks(counts, height=_LEAST_PATCHES, distance=apart)[0]
    members = [np.abs(places - peak) <= 1 for peak in peaks]
    plans = [np.unique(cell_keys(patches[member] * (1, 1, 0), _PATCH)) for member in members]
    # A hill, or a pose that sinks, also has floor at many heights, but never one above another.
    keys, layers = np.unique(np.concatenate([np.zeros(0, np.intp), *plans]), return_counts=True)
    levels = [
        np.median(heights[member])
        for member, plan in zip(members, plans, strict=True)
        if np.isin(plan, keys[layers > 1]).sum() >= _LEAST_PATCHES
    ]
    return np.array(levels or [np.median(heights)])


def storey_of(points: Floats, levels: Floats) -> Ints:
    """Positions in `levels`."""
    return np.searchsorted(levels[1:] - _SINKAGE, points[:, 2])
