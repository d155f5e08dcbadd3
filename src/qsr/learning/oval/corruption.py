"""Repair problems: the true entries of a picture, each spoilt or not on its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
from scipy import ndimage

from qsr.geometry.arrays import Ints, Mask
from qsr.learning.examples import Example
from qsr.learning.oval.annotations import CELL, NOTHING, UNKNOWN, Annotation
from qsr.learning.oval.repair import Placed, repair
from qsr.mapping.scenelm.script import GRID, MOST_EDITS, MOST_ENTRIES, Anchor, Entry
from qsr.scene.vocabulary import Vocabulary

_EMPTY, _SOUND, _AS_MAPPED = 0.1, 0.12, 0.1
"""Shares of the problems."""
_HIGHEST_RATES = {"dropped": 0.55, "misnamed": 0.2, "moved": 0.15, "duplicated": 0.15}
_MOST_INVENTED = 3
_JITTER, _CLEARLY_OFF, _FARTHEST_MOVE = 30, 80, 400
"""In anchor units."""
_TRIES = 12


class Donors:
    """The true entries of a whole dataset. False ones are copies of these, so their text betrays nothing."""

    def __init__(self, annotations: Iterable[Annotation], vocabulary: Vocabulary) -> None:
        self._all = [mark.entry for annotation in annotations for mark in annotation.marks]
        self._by_color = defaultdict(list)
        for entry in self._all:
            self._by_color[entry.description.split()[0]].append(entry)
        self.related = cache(lambda a, b: vocabulary.is_a(a, b) or vocabulary.is_a(b, a))
        """An armchair that is called a chair is not misnamed."""

    def any(self, rng: Random) -> Entry | None:
        return rng.choice(self._all) if self._all else None

    def mistaken_for(self, true: Entry, rng: Random) -> Entry | None:
        """Of the same colour where there is one, as a real mistake would be."""
        for pool in (self._by_color[true.description.split()[0]], self._all):
            for _ in range(_TRIES):
                if not self.related((donor := rng.choice(pool)).label, true.label):
                    return donor
        return None


class Problems:
    """Of one picture. `new` holds the indices of the marks that a recording shows here for the first time."""

    def __init__(self, annotation: Annotation, donors: Donors, new: Collection[int] | None = None) -> None:
        self._annotation, self._marks, self._donors, self._new = annotation, annotation.marks, donors, new
        self._owners = owners = annotation.owners()
        # Near an outline nobody could tell what an anchor is on.
        plain = ndimage.minimum_filter(owners, 3) == ndimage.maximum_filter(owners, 3)
        self._inside = [_anchors(plain & (owners == index)) for index in range(len(self._marks))]
        self._usable = plain & (owners != UNKNOWN)
        self._usable &= ~np.isin(owners, [index for index, mark in enumerate(self._marks) if mark.faint])
        self._usable[[0, -1]] = self._usable[:, [0, -1]] = False
        self._places = _anchors(self._usable)
        self._moves = cache(self._far_from)

    def draw(self, rng: Random) -> Example:
        while True:
            placed = list(self._entries(rng))
            rng.shuffle(placed)
            del placed[MOST_ENTRIES:]
            script, faults = repair(placed, self._marks)
            if len(script.edit) <= MOST_EDITS:
                break
        entries = tuple(replace(one.entry, id=id) for id, one in enumerate(placed, 1))
        return Example(self._annotation.file_name, self._annotation.source, entries, script, faults)

    def _entries(self, rng: Random) -> Iterator[Placed]:
        kind = rng.random()
        if kind < _EMPTY:
            return
        if kind < _EMPTY + _SOUND:
            yield from (self._sound(index, rng) for index in range(len(self._marks))[:MOST_ENTRIES])
        elif kind < _EMPTY + _SOUND + _AS_MAPPED and self._new is not None:
            for index in range(len(self._marks)):
                if index not in self._new:
                    yield self._as_once_named(index, rng) or self._sound(index, rng)
            yield from self._rejects(rng, 1.0)
        else:
            rates = {fault: rng.uniform(0, highest) for fault, highest in _HIGHEST_RATES.items()}
            for index in range(len(self._marks)):
                yield from self._spoilt(index, rates, rng)
            yield from self._rejects(rng, rng.uniform(0, 0.6))
            rate = rng.uniform(0, 0.45)
            yield from filter(
                None, (self._invented(rng) for _ in range(_MOST_INVENTED) if rng.random() < rate)
            )

    def _spoilt(self, index: int, rates: dict[str, float], rng: Random) -> Iterator[Placed]:
        (fault,) = rng.choices([*rates, ""], [*rates.values(), max(1 - sum(rates.values()), 0)])
        sound = self._sound(index, rng)
        if fault == "dropped":
            return
        if self._marks[index].faint:
            yield sound
        elif fault == "misnamed":
            former = self._as_once_named(index, rng) if rng.random() < 0.5 else None
            donor = self._donors.mistaken_for(sound.entry, rng) or sound.entry
            yield former or Placed(replace(donor, at=sound.entry.at), index)
        elif fault == "moved" and len(moves := self._moves(index)):
            yield self._put(sound.entry, _one_of(moves, rng)) or sound
        else:
            yield sound
            if fault == "duplicated":
                yield self._sound(index, rng, reach=rng.choice([_JITTER, 5 * _JITTER]))

    def _sound(self, index: int, rng: Random, reach: int = _JITTER) -> Placed:
        entry, inside = self._marks[index].entry, self._inside[index]
        near = inside[np.abs(inside - entry.at).max(axis=1) <= reach]
        return Placed(replace(entry, at=_one_of(near, rng)) if len(near) else entry, index)

    def _as_once_named(self, index: int, rng: Random) -> Placed | None:
        mark, true = self._marks[index], self._sound(index, rng).entry
        labels = [label for label in mark.former_labels if not self._donors.related(label, true.label)]
        if mark.faint or not labels:
            return None
        label = rng.choice(labels)
        return Placed(Entry(label, true.at, true.description.removesuffix(true.label) + label), index)

    def _invented(self, rng: Random) -> Placed | None:
        if not len(self._places) or (donor := self._donors.any(rng)) is None:
            return None
        # Towards the height at which the donor was, or a picture on the floor would give itself away.
        places = [_one_of(self._places, rng) for _ in range(3)]
        return self._put(donor, min(places, key=lambda at: abs(at[1] - donor.at[1])))

    def _rejects(self, rng: Random, rate: float) -> Iterator[Placed]:
        for reject in self._annotation.rejects:
            if rng.random() < rate:
                column, row = (round(value / CELL) for value in reject.entry.at)
                on, entry = int(self._owners[row, column]), reject.entry
                if on >= 0 and self._donors.related(entry.label, self._marks[on].entry.label):
                    entry = replace(self._marks[on].entry, at=entry.at)
                yield Placed(entry, on, reject.fault)

    def _put(self, entry: Entry, at: Anchor) -> Placed | None:
        """None if the entry could pass for right there."""
        column, row, reach = at[0] // CELL, at[1] // CELL, _CLEARLY_OFF // CELL // 2
        around = self._owners[
            max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1
        ]
        labels = (self._marks[index].entry.label for index in np.unique(around[around > NOTHING]))
        if any(self._donors.related(label, entry.label) for label in labels):
            return None
        return Placed(replace(entry, at=at), int(self._owners[row, column]))

    def _far_from(self, index: int) -> Ints:
        outside = self._owners != index
        outside[
            tuple(min(round(value / CELL), GRID // CELL) for value in self._marks[index].entry.at[::-1])
        ] = 0
        distance = ndimage.distance_transform_edt(outside) * CELL
        return _anchors(self._usable & (distance >= _CLEARLY_OFF) & (distance <= _FARTHEST_MOVE))


def _anchors(cells: Mask) -> Ints:
    return np.argwhere(cells)[:, ::-1] * CELL


def _one_of(anchors: Ints, rng: Random) -> Anchor:
    x, y = anchors[rng.randrange(len(anchors))].tolist()
    return x, y
