"""Recognises an object that has gone from one place in one that has appeared in another."""

from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.mapping.nearby import are_namesakes
from qsr.mapping.pieces import to_lab
from qsr.mapping.view import CONTRAST_WEIGHTS
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.vocabulary import Vocabulary

_REMEMBERED = 300


@dataclass(frozen=True)
class Appearance:
    item: SceneObject
    embedding: Floats | None
    keyframe: int
    """Of an arrival, the first that showed it. Of a departure, the last."""


class Moves:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._departures: dict[ObjectId, Appearance] = {}
        self._arrivals: dict[ObjectId, Appearance] = {}

    def depart(self, last: Appearance) -> None:
        self._arrivals.pop(last.item.id, None)
        _remember(self._departures, last)

    def arrive(self, first: Appearance) -> None:
        _remember(self._arrivals, first)

    def improve(self, item: SceneObject, embedding: Floats) -> None:
        """Take note of a better look at an arrival."""
        if first := self._arrivals.get(item.id):
            self._arrivals[item.id] = Appearance(item, embedding, first.keyframe)

    def forget(self, id: ObjectId) -> None:
        self._arrivals.pop(id, None)

    def account_for(self, id: ObjectId) -> None:
        self._departures.pop(id, None)

    def pairs(self, fresh: set[ObjectId]) -> list[tuple[SceneObject, SceneObject]]:
        """Each departure that an arrival continues, where one of the two is `fresh`. Both are forgotten."""
        candidates = [
            (self.likeness(old, new), old.item, new.item)
            for old in self._departures.values()
            for new in self._arrivals.values()
            # Two things that were there at once are not one thing.
            if new.keyframe > old.keyframe and (old.item.id in fresh or new.item.id in fresh)
        ]
        pairs = []
        for likeness, old, new in sorted(candidates, key=lambda candidate: -candidate[0]):
            if likeness > 0 and old.id in self._departures and new.id in self._arrivals:
                del self._departures[old.id], self._arrivals[new.id]
                pairs.append((old, new))
        return pairs

    def likeness(self, old: Appearance, new: Appearance) -> float:
        """Above 0 when name, look, colour and size together say that it is the same thing."""
        before, now = old.item, new.item
        named = 0.12 if are_namesakes(self._vocabulary, before.label, now.label) else 0.0
        named = named or 0.06 * (before.label in now.alternatives or now.label in before.alternatives)
        look = (
            0.75 if old.embedding is None or new.embedding is None else float(old.embedding @ new.embedding)
        )
        color = size = 0.0
        if before.color and now.color:
            first, second = to_lab(np.array([before.color, now.color]))
            color = float(np.linalg.norm((first - second) * CONTRAST_WEIGHTS))
        if before.size and now.size:
            size = float(
                np.abs(np.log((np.sort(before.size) + 0.05) / (np.sort(now.size) + 0.05)))[1:].mean()
            )
        elif old.embedding is None and not before.color:
            return -1.0
        return look + named - 0.008 * max(color - 6, 0) - 0.3 * max(size - 0.12, 0) - 0.8


def _remember(recent: dict[ObjectId, Appearance], appearance: Appearance) -> None:
    recent[appearance.item.id] = appearance
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]
