"""A question as a small typed program. The parser writes one, an LLM may, and the solver runs it."""

from dataclasses import dataclass
from typing import Literal

Ask = Literal["which", "where", "all", "count", "exists", "color", "distance"]

Kind = Literal[
    # Between a thing and one anchor; "between" takes two, or one plural.
    "on", "under", "above", "below", "in", "next_to", "near", "far", "against", "between", "opposite",
    "facing", "left", "right", "front", "behind", "supports", "has", "middle_of", "end_of", "corner_of",
    "belongs",
    # The first, or the `rank`th, of its kind by distance from the anchor.
    "nearest", "farthest",
    # Without an anchor: where it is in its room.
    "corner", "middle", "alone", "grouped",
    # Without an anchor: the first, or the `rank`th, of its kind in some order.
    "leftmost", "rightmost", "frontmost", "backmost", "highest", "lowest",
    "largest", "smallest", "tallest", "shortest", "longest", "narrowest", "lightest", "darkest",
]  # fmt: skip


@dataclass(frozen=True)
class Relation:
    kind: Kind
    anchors: tuple["Thing", ...] = ()
    rank: int = 1
    """2 for "second closest" or "second from the left"."""
    negated: bool = False


@dataclass(frozen=True)
class Thing:
    """A description of an object or of a room."""

    name: str = ""
    """What it is called, or its category; empty for "something"."""
    attributes: tuple[str, ...] = ()
    """Words for its colour, size, shape, material or nature; "not red" denies one."""
    relations: tuple[Relation, ...] = ()
    purpose: str = ""
    """What it is wanted for, as in "sit on" or "I am thirsty"."""
    excluded: tuple[str, ...] = ()
    """Names of things that it must not be."""
    is_room: bool = False
    count: int = 1
    """How many are spoken of; 2 also stands for a plural with no number."""


@dataclass(frozen=True)
class Program:
    ask: Ask
    target: Thing
    any: bool = False
    """Any one that fits will do, as in "a chair"."""
    facing: Thing | None = None
    """What the speaker faces, for left and right."""
    standing: Thing | None = None
    """Where the speaker stands."""
    origin: Thing | None = None
    """For "distance": from what. Without it, from the viewpoint."""
    mentioned: tuple[Thing, ...] = ()
    """Other things that were spoken of, which are probably close by."""
    unread: tuple[str, ...] = ()
    """Words that may matter and were not understood."""
    fact: str = ""
    """What is asked of the target: material, pattern, shape, use, description, or whether it is "heavy"."""
    foreign: bool = False
    """Much of it is not English, so whatever was understood may be chance."""
