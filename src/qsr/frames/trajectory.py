"""Poses over time, and pairing of stamps."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from qsr.geometry.arrays import Floats, Ints, Mask

MAX_GAP = 1.0
"""Seconds between two poses beyond which the camera is lost, unless it is in the same place afterwards."""
MAX_SKEW = 0.05
"""Seconds by which two stamps may differ and still count as the same moment."""
_LEAP_METRES, _LEAP_RADIANS = 0.1, np.radians(3)


def nearest(stamps: Floats, wanted: Floats) -> Ints:
    """For each of `wanted`, the index of the closest of the sorted `stamps`."""
    return np.asarray(np.searchsorted((stamps[1:] + stamps[:-1]) / 2, wanted))


def pair_stamps(color: Floats, depth: Floats) -> list[tuple[int, int]]:
    """Indices into two sorted arrays of the images that are each other's closest, and close enough."""
    if not len(color) or not len(depth):
        return []
    partner, back = nearest(color, depth), nearest(depth, color)
    mutual = (back[partner] == np.arange(len(depth))) & (np.abs(color[partner] - depth) <= MAX_SKEW)
    return [(int(partner[index]), int(index)) for index in np.flatnonzero(mutual)]


def to_matrices(rows: Floats) -> Floats:
    """(N, 7) positions and xyzw quaternions to (N, 4, 4) poses; NaN where a row is no pose."""
    poses = np.full((len(rows), 4, 4), np.nan)
    if (valid := _valid(rows)).any():
        poses[valid] = np.eye(4)
        poses[valid, :3, :3] = Rotation.from_quat(rows[valid, 3:]).as_matrix()
        poses[valid, :3, 3] = rows[valid, :3]
    return poses


def _valid(rows: Floats) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
    return np.asarray(np.isfinite(rows).all(axis=1) & (np.abs(np.linalg.norm(rows[:, 3:], axis=1) - 1) < 0.1))


def interpolate(samples: Floats, stamps: Floats, max_gap: float = MAX_GAP) -> Floats:
    """(N, 4, 4) poses at `stamps`, NaN where lost, from rows of `time x y z qx qy qz qw` in any order."""
    samples = samples[np.isfinite(samples[:, 0])]
    samples = samples[np.unique(samples[:, 0], return_index=True)[1]]
    if not len(samples):
        return np.full((len(stamps), 4, 4), np.nan)
    times, rows = samples[:, 0], samples[:, 1:]
    closest = nearest(times, stamps)
    result = np.where((np.abs(times[closest] - stamps) <= MAX_SKEW)[:, None], rows[closest], np.nan)

    after = np.searchsorted(times, stamps).clip(0, len(times) - 1)
    before = (after - 1).clip(0)
    valid = _valid(rows)
    still = np.abs(rows[after] - rows[before]).max(axis=1) < 1e-3
    bridged = (times[after] - times[before] <= max_gap) | still
    between = (times[before] < stamps) & (stamps < times[after]) & valid[before] & valid[after] & bridged
    if between.any():
        # Only the samples on either side of a frame matter, and a long bag has far more than those.
        used = np.union1d(before[between], after[between])
        for axis in range(3):
            result[between, axis] = np.interp(stamps[between], times[used], rows[used, axis])
        result[between, 3:] = Slerp(times[used], Rotation.from_quat(rows[used, 3:]))(
            stamps[between]
        ).as_quat()
    return to_matrices(result)


def leaps(before: Floats, after: Floats) -> Mask:
    """Which of a localiser's corrections, as (N, 7) rows, are so large that no pose between them was true."""
    distances = np.linalg.norm(after[:, :3] - before[:, :3], axis=1)
    cosines = np.abs((before[:, 3:] * after[:, 3:]).sum(axis=1))
    return np.asarray((distances > _LEAP_METRES) | (cosines < np.cos(_LEAP_RADIANS / 2)))


def corrections_at(samples: Floats, stamps: Floats) -> Floats:
    """As `interpolate`, for a localiser's correction: it stands until a leap, and after the last sample."""
    samples = samples[np.argsort(samples[:, 0], kind="stable")]
    before = (np.searchsorted(samples[:, 0], stamps + 1e-6, side="right") - 1).clip(0)
    stands = np.append(leaps(samples[:-1, 1:], samples[1:, 1:]), True)[before]
    return interpolate(samples, np.where(stands, np.minimum(stamps, samples[before, 0]), stamps), np.inf)


def known(pose: Floats) -> Floats | None:
    """None for a pose that is marked as lost, by infinities, NaN or zeros."""
    return pose if np.isfinite(pose).all() and pose[:3].any() else None
