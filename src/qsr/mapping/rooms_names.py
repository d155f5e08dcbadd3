"""What to call each room. The objects' own `room` is the only memory of earlier names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count

from qsr.scene.records import SceneObject
from qsr.scene.vocabulary import Vocabulary, load_vocabulary

UNNAMED = "room"

# For each kind: things that tell it alone, things that suggest it, and things that only add to others.
_SIGNS = {
    "kitchen": (
        "stove, oven, cooktop, refrigerator, dishwasher",
        "range hood, kitchen island, microwave",
        "countertop, base cabinet, wall cabinet, kitchen cabinet, sink, kettle, toaster, coffee maker",
    ),
    "living room": ("sofa", "coffee table, tv stand, fireplace", "television, armchair, recliner"),
    "bedroom": ("bed, bunk bed, crib", "nightstand", "dresser, wardrobe, duvet, alarm clock"),
    "bathroom": (
        "toilet, bathtub, shower stall, urinal",
        "bathroom vanity, shower curtain, bidet",
        "sink, towel, toilet paper, towel rack",
    ),
    "office": ("", "desk, office chair, filing cabinet", "monitor, laptop, keyboard, printer, whiteboard"),
    "dining room": ("", "dining table", "sideboard, high chair"),
    "meeting room": ("conference table", "", "whiteboard, projector, projector screen, flip chart"),
    "laundry room": ("washing machine, clothes dryer", "", "ironing board, laundry basket, drying rack"),
    "workshop": ("workbench", "tool chest, drill press, table saw, lathe", "toolbox, pegboard, vise"),
    "lab": ("fume hood", "microscope, centrifuge, oscilloscope", "beaker, conical flask, test tube rack"),
}
_WEIGHTS = (4.0, 2.0, 1.0)
_ENOUGH, _OPEN_PLAN = 1.5, 4.5
_KEEP = 0.7
"""A name stays while its evidence is this share of what a new name would need."""
_KIND = "|".join(_SIGNS)
_GENERATED = re.compile(rf"({UNNAMED}(?= \d)|(?:{_KIND})(?:/(?:{_KIND}))*)(?: \d+)?")


def is_generated(name: str) -> bool:
    return _GENERATED.fullmatch(name) is not None


def kind_of(members: Sequence[SceneObject], before: str = UNNAMED) -> str:
    """Such as "bedroom", or "kitchen/living room" for an open plan. In doubt, the kind it was `before`."""
    # Each sign counts once, or a canteen's tables would outvote everything.
    signs: dict[str, float] = {}
    for item in members:
        if term := _vocabulary().find_head(item.label):
            signs[term.name] = max(signs.get(term.name, 0), min(1.0, 0.5 + item.confidence))
    scores = {
        kind: sum(
            weight * signs.get(name, 0)
            for weight, names in zip(_WEIGHTS, tiers, strict=True)
            for name in names.split(", ")
        )
        / (_KEEP if kind in before.split("/") else 1)
        for kind, tiers in _SIGNS.items()
    }
    best = max(scores, key=scores.__getitem__)
    if scores[best] < _ENOUGH:
        return UNNAMED
    return "/".join(kind for kind, score in scores.items() if kind == best or score >= _OPEN_PLAN)


def room_names(rooms: Sequence[Sequence[SceneObject]], taken: set[str]) -> list[str]:
    """A different name for each room. New names avoid those `taken`."""
    names: dict[int, str] = {}
    kinds: dict[int, str] = {}
    for at, name, is_given in _claims(rooms):
        if at in names or at in kinds:
            continue
        if is_given:
            names[at] = name
        elif generated := _GENERATED.fullmatch(name):
            kinds[at] = kind_of(rooms[at], generated[1])
            if kinds[at] == generated[1]:
                names[at] = name
    used = taken | set(names.values())
    for at, members in enumerate(rooms):
        if at not in names:
            names[at] = next(n for n in _numbered(kinds.get(at) or kind_of(members)) if n not in used)
            used.add(names[at])
    return [names[at] for at in range(len(rooms))]


def _claims(rooms: Sequence[Sequence[SceneObject]]) -> list[tuple[int, str, bool]]:
    """For each name, the room with most of its bearers, and whether a person gave it. Strongest first."""
    tallies = [Counter(item.room for item in members if item.room) for members in rooms]
    bearers = sorted(
        (-number, at, name) for at, tally in enumerate(tallies) for name, number in tally.items()
    )
    claims: dict[str, tuple[int, str, bool]] = {}
    for negated, at, name in bearers:
        # One object that was corrected, or carried in, does not rename the room around it.
        if name not in claims and (negated < -1 or len(tallies[at]) == 1):
            bearing = [item for item in rooms[at] if item.room == name]
            pinned = sum("room" in item.pinned for item in bearing)
            if pinned < len(bearing) or -negated == max(tallies[at].values()):
                claims[name] = at, name, pinned > 0 or not is_generated(name)
    return sorted(claims.values(), key=lambda claim: not claim[2])


def _numbered(kind: str) -> Iterator[str]:
    return (kind if number == 1 and kind != UNNAMED else f"{kind} {number}" for number in count(1))


@lru_cache(maxsize=1)
def _vocabulary() -> Vocabulary:
    return load_vocabulary()
