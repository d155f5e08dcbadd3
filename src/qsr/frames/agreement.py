"""Whether neighbouring views agree under their poses, and which common mistake explains it if they do not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from qsr.frames.views import View
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import make_pose, motion, transform

Correction = Callable[[Floats], Floats]
Pairs = Sequence[tuple[View, View]]

LEAST_RATE = 0.55
"""Unrelated poses reach a rate of up to about one half by chance, on floors and walls."""

_TOLERANCE = 0.05  # of the distance: sensor noise, and a second or two of odometry drift
_WRONG_SCALE = "the depth scale is wrong: distances are about"
_OPENGL = np.diag([1.0, -1, -1, 1])
_BODY = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


@dataclass(frozen=True)
class Agreement:
    matched: float
    """The share of points that the other view sees at the same place."""
    contradicted: float
    """The share of points that the other view sees through."""

    @property
    def rate(self) -> float | None:
        """Matched among the points that could be compared; None where the views hardly overlap."""
        compared = self.matched + self.contradicted
        return self.matched / compared if compared > 0.05 else None


def measure(pairs: Pairs, correct: Correction = lambda pose: pose) -> Agreement:
    shares = []
    for a, b in pairs:
        a_to_b = np.linalg.inv(correct(b.camera_to_world)) @ correct(a.camera_to_world)
        shares.append(np.add(_compare(a, b, a_to_b), _compare(b, a, np.linalg.inv(a_to_b))) / 2)
    matched, contradicted = np.mean(shares, axis=0)
    return Agreement(float(matched), float(contradicted))


def find_mistake(pairs: Pairs, extent: float, *, odd_depth: bool) -> str | None:
    """What is wrong, if one correction makes the views agree clearly better.

    `extent` is the size of the whole path. With `odd_depth`, less evidence is needed against the depth scale.
    """
    # Turning on the spot hides a wrong unit, so the pairs that travel are also judged alone.
    travelling = [(a, b) for a, b in pairs if motion(a.camera_to_world, b.camera_to_world)[0] > 0.1]
    mistake = _best_correction(pairs, extent, odd_depth)
    if mistake is None and 2 <= len(travelling) < len(pairs):
        return _best_correction(travelling, extent, odd_depth)
    return mistake


def _best_correction(pairs: Pairs, extent: float, odd_depth: bool) -> str | None:
    given = measure(pairs)
    if given.matched > 0.3 and given.contradicted < 0.05 * given.matched:
        return None
    best, mistake = max(
        ((measure(pairs, correct), mistake) for mistake, correct in _corrections(extent)),
        key=lambda entry: entry[0].matched - 2 * entry[0].contradicted,
    )
    if best.matched < 0.2 or (best.rate or 0) < 0.8:
        return None
    if given.rate is None:  # views that do not overlap may just be far apart, so ask for more
        return mistake if best.matched > 0.3 and (best.rate or 0) > 0.9 else None
    if given.rate >= LEAST_RATE and measure(pairs, lambda _: np.eye(4)).matched >= best.matched:
        return (
            None  # the camera stands still and its odometry creeps, which any correction may happen to lessen
        )
    if odd_depth and mistake.startswith(_WRONG_SCALE):
        return (
            mistake
            if best.matched > given.matched and 1 - (best.rate or 0) < (1 - given.rate) / 1.3
            else None
        )
    clearer = given.rate < 0.85 and 1 - (best.rate or 0) < (1 - given.rate) / 2.5
    return mistake if clearer and best.matched > 1.15 * given.matched else None


def _compare(source: View, target: View, source_to_target: Floats) -> tuple[float, float]:
    points = transform(source_to_target, source.points)
    u, v = np.rint(target.camera.project(points).clip(-1, 1e4)).astype(int).T
    inside = (u >= 0) & (u < target.camera.width) & (v >= 0) & (v < target.camera.height)
    gap = target.depth[v[inside], u[inside]] / points[inside, 2] - 1
    total = max(len(points), 1)
    return np.sum(np.abs(gap) <= _TOLERANCE) / total, np.sum(gap > _TOLERANCE) / total


def _scaled(factor: float) -> Correction:
    weights = np.ones((4, 4))
    weights[:3, 3] = factor
    return lambda pose: pose * weights


def _scalar_first(pose: Floats) -> Floats:
    return make_pose(pose[:3, 3], np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), -1))


def convention_mistakes() -> Iterator[tuple[str, Correction]]:
    inverted = "the poses are inverted (world-to-camera, where camera-to-world is needed)"
    opengl = "OpenGL axes (y up, z back), where optical ones (y down, z forward) are needed"
    body = "body axes (x forward, z up), where the optical frame's (z forward, y down) are needed"
    yield inverted, np.linalg.inv
    yield f"the poses have {opengl}", lambda pose: pose @ _OPENGL
    yield f"the poses have {body}", lambda pose: pose @ _BODY
    yield f"{inverted} and have {opengl}", lambda pose: np.linalg.inv(pose) @ _OPENGL
    yield f"{inverted} and have {body}", lambda pose: np.linalg.inv(pose) @ _BODY
    yield "the poses' quaternions are in w x y z order, where x y z w is needed", _scalar_first


def _corrections(extent: float) -> Iterator[tuple[str, Correction]]:
    yield from convention_mistakes()
    for unit, size in (("millimetres", 0.001), ("centimetres", 0.01)):
        if extent * size > 0.02:
            yield f"the poses' positions are in {unit}, where metres are needed", _scaled(size)
    advice = "set --depth-scale to the units per metre (1000 for millimetres, 5000 for TUM)"
    for factor in (5, 10):  # between the depth units in common use
        yield f"{_WRONG_SCALE} {factor} times too long; {advice}", _scaled(factor)
        yield f"{_WRONG_SCALE} {factor} times too short; {advice}", _scaled(1 / factor)
