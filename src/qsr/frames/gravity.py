"""Which way is up, from the surfaces in view and from how the camera moves."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from qsr.frames.views import View
from qsr.geometry.arrays import Floats, Vector

_Z = np.array([0.0, 0, 1])
_PATCHES = 8000


def estimate_up(views: Sequence[View], poses: Floats, *, z_expected: bool) -> tuple[Vector, bool]:
    """A unit vector in the world frame (exactly an axis where it is near one), and whether it is certain.

    `poses` is the whole (N, 4, 4) path. `z_expected` says that the world frame has z up by convention,
    so that only clear evidence overrules it.
    """
    patches = np.concatenate([view.patches() for view in views])
    patches = patches[:: len(patches) // _PATCHES + 1]
    normals = patches[:, 1]
    if len(normals) < 50:
        return (0.0, 0.0, 1.0), z_expected
    modes = _modes(normals)
    # Where only walls are in view, up is at right angles to them and the camera's own up is the only hint.
    guesses = [
        _Z,
        *modes,
        *(np.cross(a, b) for a, b in combinations(modes[:3], 2)),
        -poses[:, :3, 1].mean(axis=0),
    ]
    axes = [
        _refine(guess / np.linalg.norm(guess), normals) for guess in guesses if np.linalg.norm(guess) > 0.3
    ]
    candidates = [_snap(sign * axis, z_expected) for axis in axes for sign in (1, -1)]
    bonus = 0.6 if z_expected else 0.2
    scores = np.array([_plausibility(up, patches, poses) + bonus * (up[2] == 1) for up in candidates])
    up = candidates[scores.argmax()]
    rivals = scores[np.array(candidates) @ up < _cos(30)]
    return (float(up[0]), float(up[1]), float(up[2])), bool(scores.max() - rivals.max() > 0.15)


def _cos(degrees: float) -> float:
    return float(np.cos(np.radians(degrees)))


def _modes(normals: Floats) -> list[Floats]:
    """The directions that most surfaces face or back onto, commonest first."""
    sample = normals[:: len(normals) // 600 + 1]
    alike = np.abs(sample @ sample.T)
    votes = (alike > _cos(8)).sum(axis=1)
    modes: list[Floats] = []
    while len(modes) < 5 and votes.max() > 0.01 * len(sample):
        best = votes.argmax()
        modes.append(sample[best])
        votes[alike[best] > _cos(25)] = 0
    return modes


def _refine(axis: Floats, normals: Floats) -> Floats:
    """The nearby axis that level surfaces are most parallel to, and upright ones most square to."""
    for degrees in (15, 10, 6, 4):
        along = np.abs(normals @ axis)
        level, upright = normals[along > _cos(degrees)], normals[along < _cos(90 - degrees)]
        # The last term holds the axis still in any direction that the surfaces leave free.
        cost = upright.T @ upright - level.T @ level - 0.01 * len(normals) * np.outer(axis, axis)
        axis = np.linalg.eigh(cost)[1][:, 0]
    return axis


def _snap(up: Floats, z_expected: bool) -> Floats:
    index = int(np.abs(up).argmax())
    if abs(up[index]) < _cos(8 if z_expected and index == 2 else 4 if index == 2 else 2):
        return up
    return np.where(np.arange(3) == index, np.sign(up[index]), 0.0)


def _raised(up: Floats, patches: Floats) -> float:
    """The share of surfaces that face `up` from above the lowest: seats and tables, which a ceiling lacks."""
    heights = patches[patches[:, 1] @ up > _cos(10), 0] @ up
    return float(np.sum(heights > np.percentile(heights, 10) + 0.3) / len(patches)) if len(heights) else 0.0


def _plausibility(up: Floats, patches: Floats, poses: Floats) -> float:
    """A room has three axes that fit its surfaces equally, so several weak cues vote."""
    along = patches[:, 1] @ up
    tables, undersides = _raised(up, patches), _raised(-up, patches)
    square = np.mean((np.abs(along) > _cos(10)) | (np.abs(along) < _cos(80)))
    floors, ceilings = np.mean(along > _cos(10)), np.mean(along < -_cos(10))
    seen = (up @ poses[:, :3, :3]).mean(
        axis=0
    )  # up in the camera's frame; short if the camera tumbles about it
    path = poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0)
    climb = np.std(path @ up) / (np.linalg.norm(path.std(axis=0)) + 0.2)
    return float(
        2 * square
        + 2 * np.linalg.norm(seen)  # cameras turn about the vertical,
        - climb  # travel on the level,
        + 0.4 * max(-seen[1], 0)  # are mostly mounted upright,
        - max(seen[2] - 0.2, 0)  # seldom look at the sky,
        - max(-seen[2] - 0.85, 0) * 3  # or straight down,
        + 0.3 * (floors - ceilings) / (floors + ceilings + 0.05)  # see more floor than ceiling,
        + 0.2 * (tables - undersides) / (tables + undersides + 0.01)  # and more tops than undersides
    )
