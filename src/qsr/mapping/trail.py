"""The keyframes of a run as a pose graph, which spreads the error of a loop along it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from qsr.geometry.arrays import Floats, Ints
from qsr.geometry.poses import transform, turn_about

_MOST_KEYFRAMES = 10_000
_TIE = 0.1
"""Seeing the same surface holds two keyframes together as well as odometry does over this many metres."""


@dataclass(frozen=True)
class Bend:
    """A motion in level coordinates for each keyframe. Those before the first stay."""

    keyframes: Ints
    motions: Floats

    def of(self, keyframes: Ints | Floats | float) -> Floats:
        return self.motions[np.maximum(np.searchsorted(self.keyframes, keyframes, side="right") - 1, 0)]


class Trail:
    """Its first keyframe is fixed, and stands for all earlier ones too."""

    def __init__(self) -> None:
        self._ids: list[int] = []
        self._positions: list[Floats] = []
        self._ties: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, keyframe: int, position: Floats) -> None:
        if self._ids[-1:] == [keyframe]:
            del self._ids[-1], self._positions[-1]
        self._ids.append(keyframe)
        self._positions.append(position.copy())
        if len(self._ids) > _MOST_KEYFRAMES:
            del self._ids[: _MOST_KEYFRAMES // 10], self._positions[: _MOST_KEYFRAMES // 10]
            self._ties = [tie for tie in self._ties if tie[0] > self._ids[0]]

    def tie(self, earlier: int) -> None:
        """The latest keyframe agrees with what this one saw."""
        self._ties.append((self._ids[-1], earlier))

    def slack(self, earlier: int) -> float:
        """The metres of odometry that lie between this keyframe and the latest, by the shortest way."""
        starts, ends, lengths = self._edges()
        graph = sparse.csr_matrix((lengths, (starts, ends)), shape=(len(self),) * 2)
        return float(sparse.csgraph.dijkstra(graph, False, len(self) - 1)[self._nodes([earlier])[0]])

    def close(self, earlier: int, motion: Floats) -> Bend:
        """Move the latest keyframe by `motion` against the earlier one, and the others as they must."""
        positions, last = np.array(self._positions), len(self) - 1
        if not last:
            return self.apply(Bend(np.array(self._ids), np.eye(4)[None]))
        starts, ends, lengths = self._edges()
        starts, ends = np.append(starts, self._nodes([earlier])), np.append(ends, last)
        spans = positions[ends] - positions[starts]
        spans[-1] = transform(motion, positions[last]) - positions[starts[-1]]
        rows = np.arange(len(starts))
        incidence = sparse.csc_matrix(
            (np.repeat([-1.0, 1.0], len(rows)), (np.tile(rows, 2), np.concatenate([starts, ends])))
        )[:, 1:]
        weighted = incidence.T @ sparse.diags(1 / np.append(lengths, 1e-4))
        solve = splu((weighted @ incidence).tocsc()).solve
        # With gravity known, the turns and then the shifts are each a linear problem.
        turns = np.append(0, solve(weighted @ ((rows == rows[-1]) * np.arctan2(motion[1, 0], motion[0, 0]))))
        turned = (spans[:, 0] + 1j * spans[:, 1]) * np.exp(1j * turns[starts])
        errors = (
            np.column_stack([turned.real, turned.imag, spans[:, 2]]) - positions[ends] + positions[starts]
        )
        shifts = np.vstack([np.zeros(3), solve(weighted @ errors)])
        motions = np.array([turn_about(*each) for each in zip(positions, turns, shifts, strict=True)])
        self.tie(earlier)
        return self.apply(Bend(np.array(self._ids), motions))

    def apply(self, bend: Bend) -> Bend:
        motions = bend.of(np.array(self._ids))
        self._positions = [transform(*each) for each in zip(motions, self._positions, strict=True)]
        return bend

    def _nodes(self, keyframes: list[int] | list[tuple[int, int]]) -> Ints:
        return np.maximum(np.searchsorted(self._ids, keyframes, side="right") - 1, 0)

    def _edges(self) -> tuple[Ints, Ints, Floats]:
        steps = np.linalg.norm(np.diff(self._positions, axis=0), axis=1) + 0.02
        later, earlier = np.unique(self._nodes(self._ties).reshape(-1, 2), axis=0).T
        apart = later > earlier + 1
        chain = np.arange(len(steps))
        return (
            np.concatenate([chain, earlier[apart]]),
            np.concatenate([chain + 1, later[apart]]),
            np.concatenate([steps, np.full(np.count_nonzero(apart), _TIE)]),
        )
