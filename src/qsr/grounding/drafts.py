"""Descriptions while they are being read."""

from dataclasses import dataclass, field, replace
from typing import cast

from qsr.grounding.program import Kind, Relation, Thing
from qsr.scene.words import singular_keys

IT, ME, SPACE = Thing("it"), Thing("me"), Thing("room", is_room=True)
"""Stand-ins for the thing being described, the speaker, and the surroundings at large."""

_OPPOSITES = [("on", "supports"), ("in", "has"), ("left", "right"), ("front", "behind"), ("above", "below")]
_INVERSE = {"under": "above", **dict(_OPPOSITES), **{b: a for a, b in _OPPOSITES if b != "has"}}
_MUTUAL = ("next_to", "against", "opposite", "far")


@dataclass
class Draft:
    name: str = ""
    attributes: list[str] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    purpose: str = ""
    excluded: list[str] = field(default_factory=list)
    is_room: bool = False
    count: int = 1
    determiner: str = ""
    head: str = ""
    """What its main word is: name, one, something, everything, it, me, collective or abstract."""

    def absorb(self, other: "Draft") -> None:
        """Take in more said about the same thing."""
        self.name, self.purpose = self.name or other.name, self.purpose or other.purpose
        self.attributes += other.attributes
        self.relations += other.relations
        self.excluded += other.excluded

    def relate(self, kind: str, *anchors: Thing, rank: int = 1, negated: bool = False) -> None:
        self.relations.append(Relation(cast(Kind, kind), anchors, rank, negated))

    def frozen(self) -> Thing:
        if self.head in ("it", "me", "abstract"):
            return {"it": IT, "me": ME, "abstract": SPACE}[self.head]
        attributes, relations = tuple(dict.fromkeys(self.attributes)), tuple(dict.fromkeys(self.relations))
        return Thing(
            self.name, attributes, relations, self.purpose, tuple(self.excluded), self.is_room, self.count
        )


def inverted(other: Draft, relation: Relation, negated: bool = False) -> Relation:
    """From "a lamp on it", the relation of "it" to the lamp."""
    rest = replace(other, relations=[r for r in other.relations if r is not relation])
    kind = relation.kind if relation.kind in _MUTUAL else _INVERSE.get(relation.kind, "near")
    return Relation(cast(Kind, kind), (rest.frozen(),), negated=negated != relation.negated)


def same_name(a: str, b: str) -> bool:
    """Whether their head nouns are the same, in either number."""
    first, second = ({head, *singular_keys(head)} for head in (a.rpartition(" ")[2], b.rpartition(" ")[2]))
    return bool(a) and not first.isdisjoint(second)


def tidied(thing: Thing, target_name: str) -> Thing:
    """Without relations to nothing in particular, and with "the other one" given the target's name."""
    if thing == IT:
        return Thing(target_name)
    relations: list[Relation] = []
    for relation in thing.relations:
        anchors = relation.anchors
        if SPACE in anchors or IT in anchors:
            continue
        if relation.kind not in ("has", "supports"):
            anchors = tuple(replace(anchor, name=anchor.name or target_name) for anchor in anchors)
        anchors = tuple(tidied(anchor, target_name) for anchor in anchors)
        if relation.kind == "in" and same_name(anchors[0].name, thing.name):
            relations += anchors[0].relations  # A chair in the row of chairs by the window is by the window.
        else:
            relations.append(replace(relation, anchors=anchors))
    return replace(thing, relations=tuple(relations))
