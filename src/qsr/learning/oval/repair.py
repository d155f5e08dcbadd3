"""The script that puts a map right.

It is worked out from the entries and the picture alone, never from how the entries were spoilt: a moved mug
and an invented mug beside an unlisted one look the same, so they must have the same answer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qsr.learning.oval.annotations import Mark
from qsr.mapping.scenelm.script import MOST_ADDS, Entry, Script


@dataclass(frozen=True)
class Placed:
    entry: Entry
    on: int
    """The index of the mark under its anchor; negative for none."""
    fault: str = "invented"
    """What to call it, should it have to go."""


def repair(placed: Sequence[Placed], marks: Sequence[Mark]) -> tuple[Script, tuple[str, ...]]:
    """The script, and each entry's fault. Entries are numbered from 1 in the order given."""
    unlisted = dict(enumerate(marks))
    faults: dict[int, str] = {}
    edits: list[Entry] = []

    def correct(id: int, index: int, fault: str) -> None:
        faults[id] = fault
        edits.append(replace(unlisted.pop(index).entry, id=id))

    for id, one in enumerate(placed, 1):
        if one.on >= 0 and marks[one.on].entry.label == one.entry.label:
            faults[id] = "" if unlisted.pop(one.on, None) else "duplicated"
    unlisted = {index: mark for index, mark in unlisted.items() if not mark.faint}
    for id, one in enumerate(placed, 1):
        namesakes = [index for index, mark in unlisted.items() if mark.entry.label == one.entry.label]
        if id not in faults and namesakes:
            correct(id, min(namesakes, key=lambda index: _unlike(marks[index].entry, one.entry)), "moved")
    for id, one in enumerate(placed, 1):
        if id not in faults and one.on in unlisted:
            correct(id, one.on, "misnamed")
    remove = tuple(id for id in range(1, len(placed) + 1) if faults.get(id, "duplicated") == "duplicated")
    adds = tuple(mark.entry for mark in unlisted.values())[:MOST_ADDS]
    script = Script(remove, tuple(sorted(edits, key=lambda entry: entry.id)), adds)
    return script, tuple(faults.get(id, one.fault) for id, one in enumerate(placed, 1))


def _unlike(first: Entry, second: Entry) -> tuple[bool, float]:
    return first.description != second.description, math.dist(first.at, second.at)
