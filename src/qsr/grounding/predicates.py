"""The grammar of what is said of a noun, by recursive descent.

described = noun {predicate}
predicate = ["not"] (relation described | "between" described ["and" described]
                     | [ordinal] order [("to" | "from") described]
                     | [relation] place ["of" described] | "with" described | attribute)
"""

from dataclasses import replace

from qsr.grounding.drafts import IT, ME, Draft, inverted
from qsr.grounding.nouns import PLACE_ORDERS, NounReader
from qsr.grounding.program import Relation, Thing
from qsr.scene.colors import COLOR_WORDS

_DEEPEST = 3
_SURFACES = ("wall", "walls", "floor", "ground", "ceiling")
_OF_ANCHOR = {
    "left": "left",
    "right": "right",
    "front": "front",
    "back": "behind",
    "top": "on",
    "bottom": "under",
    "middle": "middle_of",
    "corner": "corner_of",
    "end": "end_of",
    "side": "next_to",
}
"""What a place word means when it is of something: "the left of the bed"."""
_IN_PLACE = ("place", "filler:degree", "order:highest", "order:lowest", "order:farthest", "order:leftmost")


class PredicateReader(NounReader):
    def described(self, depth: int) -> Draft | None:
        """A noun with the predicates that follow it without a break."""
        self.skip("filler")
        if not (draft := self.noun()):
            return None
        if (
            depth > _DEEPEST
            or draft.head in ("it", "me")
            or (draft.head, draft.name) == ("abstract", "space")
        ):
            return draft
        while True:
            start = self.at
            if self.take("link:that"):
                self.skip("link:be", "filler")
                explicit = True
            else:
                self.skip("filler:verb", "filler:degree")
                explicit = False
            # What follows "on the floor" or "in the kitchen" is about the thing there.
            takes_any = not (draft.is_room or draft.name in _SURFACES) and (
                explicit or not self.sees("not", "attribute")
            )
            if not ((takes_any or self.sees("having")) and self.predicate(draft, depth)):
                self.at = start
                return draft

    def predicate(self, owner: Draft, depth: int) -> bool:
        start, negated = self.at, bool(self.take("not"))
        if negated:
            self.skip("filler", "link:be", "unknown")
        rank = int(ordinal.value) if (ordinal := self.take("ordinal")) else 1
        if (
            self._place(owner, depth, rank, negated)
            or self._order(owner, depth, rank, negated)
            or self._relation(owner, depth, negated)
            or self._having(owner, depth, negated)
            or self._attribute(owner, negated)
        ):
            return True
        self.at = start
        return False

    def _place(self, owner: Draft, depth: int, rank: int, negated: bool) -> bool:
        start = self.at
        self.skip("order:farthest", "order:nearest", "filler:degree")
        self.take("relation:on", "relation:in", "relation:near", "link:to", "link:from")
        whose = token.value if (token := self.take("determiner")) else ""
        places = self._place_words()
        if not places or self.sees("name", "room", "one:one", "attribute"):
            self.at = start
            return False
        self.take("collective", "abstract:space")
        places = places if places == ["side"] else [place for place in places if place != "side"]
        anchor = {"its": IT, "my": ME}.get(whose)
        if self.take("link:of", "link:from") and (found := self.described(depth + 1)):
            if places == ["middle"] and (found.count > 1 or self._sees_second_anchor()):
                self._between(owner, found, depth, negated)
                return True
            is_peer = found.head in ("collective", "one") or (
                found.head == "it" and self.peek(-1).text == "them"
            )
            anchor = None if found.head == "abstract" or is_peer else found.frozen()
        for place in places:
            if anchor is not None:
                owner.relate(_OF_ANCHOR[place], anchor, negated=negated)
            elif place in PLACE_ORDERS:
                owner.relate(PLACE_ORDERS[place], rank=rank, negated=negated)
        return True

    def _place_words(self) -> list[str]:
        """The places in "the far upper left corner"."""
        places, place_of = [], {order: place for place, order in PLACE_ORDERS.items()}
        while self.sees(*_IN_PLACE, "order:rightmost") or (
            self.sees("unknown") and self.sees("place", ahead=1)
        ):
            token = self.tokens[self.at]
            self.at += 1
            if token.tag == "place":
                places.append(token.value)
            elif token.tag == "order" and token.value in place_of and self.sees("place"):
                places.append(place_of[token.value])
        return places

    def _order(self, owner: Draft, depth: int, rank: int, negated: bool) -> bool:
        if not (order := self.take("order")):
            return False
        anchor = None
        if order.value in ("nearest", "farthest"):
            self.skip("one:one", "filler:degree")
            if self.take("link:to", "link:from", "relation:far", "relation:near") or self.sees(
                "determiner", "name"
            ):
                anchor = self.described(depth + 1)
        if self.take("link:than"):
            self.described(depth + 1)
        owner.relate(order.value, *_frozen(anchor), rank=rank, negated=negated)
        return True

    def _relation(self, owner: Draft, depth: int, negated: bool) -> bool:
        start = self.at
        # "The nearest chair to the door": the order came before the noun, and its anchor comes now.
        waiting = [r for r in owner.relations if r.kind in ("nearest", "farthest") and not r.anchors]
        if (
            waiting
            and self.take("link:to", "link:from", "relation:far")
            and (anchor := self.described(depth + 1))
        ):
            owner.relations[owner.relations.index(waiting[0])] = replace(
                waiting[0], anchors=(anchor.frozen(),)
            )
            return True
        self.at = start
        if not (token := self.take("relation", "view:facing")):
            return False
        if (
            token.value in ("on", "in", "near")
            and self.sees("determiner")
            and self.sees("relation:opposite", ahead=1)
        ):
            self.at += 1
            return self._relation(owner, depth, negated)
        if not (anchor := self.described(depth + 1)):
            self.at = start
            return False
        if token.value == "between":
            self._between(owner, anchor, depth, negated)
            return True
        owner.relate(token.value, anchor.frozen(), negated=negated)
        while self._sees_second_anchor() and self.take() and (anchor := self.described(depth + 1)):
            owner.relate(token.value, anchor.frozen(), negated=negated)
        return True

    def _sees_second_anchor(self) -> bool:
        """Whether "and" is followed by a noun that is not the subject of a new clause."""
        start = self.at
        noun = self.noun() if self.take("link:and") else None
        found = noun is not None and noun.head == "name" and not self.sees("link:be", "having")
        self.at = start
        return found

    def _between(self, owner: Draft, first: Draft, depth: int, negated: bool) -> None:
        second = self.described(depth + 1) if self._sees_second_anchor() and self.take() else None
        owner.relate("between", first.frozen(), *_frozen(second), negated=negated)

    def _having(self, owner: Draft, depth: int, negated: bool) -> bool:
        if not (token := self.take("having")):
            return False
        negated ^= (token.value == "without") ^ bool(self.take("not"))
        while had := self.described(depth + 1):
            # "With a lamp on it", or with "it" left out: "with a lamp on top".
            where = next((r for r in had.relations if r.anchors == (IT,)), None)
            if where is None and had.relations and had.relations[-1] == Relation("highest"):
                where = had.relations[-1] = Relation("on", (IT,))
            if (
                had.head == "abstract"
            ):  # "With a tree pattern" may be in its description; its colours are not its own.
                owner.attributes += [
                    word for word in had.attributes if had.name == "look" and word not in COLOR_WORDS
                ]
            else:
                owner.relations.append(
                    inverted(had, where, negated) if where else Relation("has", (had.frozen(),), 1, negated)
                )
            if not (self._sees_second_anchor() and self.take()):
                return True
        self.skip("attribute", "link:and", "determiner")  # "With blue on the edges" is not its colour.
        return True

    def _attribute(self, owner: Draft, negated: bool) -> bool:
        if not (token := self.take("attribute")):
            return False
        owner.attributes.append("not " * negated + token.value)
        return True


def _frozen(draft: Draft | None) -> tuple[Thing, ...]:
    return (draft.frozen(),) if draft else ()
