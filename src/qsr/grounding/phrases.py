"""The grammar of descriptions, by recursive descent. Words that fit no rule are skipped.

    noun      = [determiner] {attribute | order | place | number} (name | "one" | pronoun) ["of" noun]
    described = noun {predicate}
    predicate = ["not"] (relation described | "between" described ["and" described]
                         | [ordinal] order [("to" | "from") (described | place)]
                         | [relation] place ["of" described] | "with" described | attribute | purpose)
"""

from dataclasses import dataclass, field, replace
from typing import cast

from qsr.grounding.program import Kind, Relation, Thing
from qsr.grounding.tokens import Token
from qsr.scene.colors import COLOR_WORDS

IT, ME, SPACE = Thing("it"), Thing("me"), Thing("room", is_room=True)
"""Stand-ins for the thing being described, the speaker, and the surroundings at large."""

_END = Token("stop", "", "")
_DEEPEST = 3
_PARTS = ("arm", "leg", "headboard", "seat", "face", "shelf", "drawer", "lid", "frame", "screen")
_SURFACES = ("wall", "walls", "floor", "ground", "ceiling")
_ALONE = {"left": "leftmost", "right": "rightmost", "front": "frontmost", "back": "backmost", "top": "highest",
          "bottom": "lowest", "middle": "middle", "corner": "corner"}  # fmt: skip
_OF_ANCHOR = {"left": "left", "right": "right", "front": "front", "back": "behind", "top": "on", "bottom": "under",
              "middle": "middle_of", "corner": "corner_of", "end": "end_of", "side": "next_to"}  # fmt: skip
_INVERSE = {"on": "supports", "in": "has", "left": "right", "right": "left", "front": "behind", "behind": "front",
            "above": "below", "below": "above", "under": "above", "supports": "on", "next_to": "next_to",
            "against": "against", "opposite": "opposite", "far": "far"}  # fmt: skip


@dataclass
class Draft:
    """A `Thing` while it is being read."""

    name: str = ""
    attributes: list[str] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    purpose: str = ""
    excluded: list[str] = field(default_factory=list)
    is_room: bool = False
    count: int = 1
    determiner: str = ""
    head: str = ""
    """The tag, or for "one" and pronouns the value, of its main word."""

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
        return Thing(self.name, attributes, relations, self.purpose, tuple(self.excluded), self.is_room, self.count)


def inverted(other: Draft, relation: Relation, negated: bool = False) -> Relation:
    """ "A lamp on it" as a relation of "it" to the lamp."""
    rest = replace(other, relations=[r for r in other.relations if r is not relation])
    return Relation(cast(Kind, _INVERSE.get(relation.kind, "near")), (rest.frozen(),), negated=negated != relation.negated)


class PhraseReader:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.at = tokens, 0
        self.unread: list[str] = []

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.at + ahead] if 0 <= self.at + ahead < len(self.tokens) else _END

    def sees(self, *kinds: str, ahead: int = 0) -> bool:
        """Whether the next token is one of these, each a tag or a tag:value."""
        token = self.peek(ahead)
        return token.tag in kinds or f"{token.tag}:{token.value}" in kinds

    def take(self, *kinds: str) -> Token | None:
        if self.at >= len(self.tokens) or (kinds and not self.sees(*kinds)):
            return None
        self.at += 1
        return self.tokens[self.at - 1]

    def skip(self, *kinds: str) -> None:
        while self.take(*kinds):
            pass

    def noun(self) -> Draft | None:
        start, draft = self.at, Draft()
        if self.sees("determiner:its") and not self.sees("place", "abstract", ahead=1):  # "It's", as typed.
            self.take()
            return Draft(head="it")
        if pronoun := self.take("pronoun"):
            return Draft(head=pronoun.value)
        while determiner := self.take("determiner"):
            draft.determiner = draft.determiner or determiner.value
        if self._body(draft):
            return draft
        self.at = start
        return None

    def _body(self, draft: Draft) -> bool:
        run = self._noun_run(bool(draft.determiner))
        heads = [i for i, token in enumerate(run) if token.tag in ("name", "room", "one", "abstract", "collective")]
        heads = heads or [i for i, token in enumerate(run) if token.is_name and (draft.determiner or token.tag == "attribute") and token.tag != "place"]
        heads = heads or [i for i, token in enumerate(run) if token.tag in ("unknown", "foreign") and (draft.determiner or not any(t.tag == "name" for t in self.tokens))]
        partitive = bool(run) and self.sees("link:of", ahead=len(run)) and run[-1].tag in ("order", "number")
        if not heads and not partitive and not (run and run[-1].tag in ("other", "number") and draft.determiner):
            return False
        last = heads[-1] if heads else len(run)
        if last + 1 < len(run) and run[last].tag == "name" and _could_be_noun(run[last + 1]):
            last += 1  # A dog leash is no dog.
        self.at += min(last + 1, len(run))
        self._fill(draft, run[:last], run[last] if last < len(run) else Token("one", "one", "one"))
        if draft.head in ("one", "collective") and self.take("link:of"):
            if (whole := self.noun()) and whole.head != "it":
                draft.absorb(whole)
                draft.count, draft.head = whole.count if draft.head == "collective" else 1, whole.head
        elif draft.head == "name" and self.sees("link:of") and self.sees("name", "unknown", ahead=1):
            draft.attributes.append(self.tokens[self.at + 1].text)  # "A shelf of books".
            self.at += 2
        elif draft.head == "name" and self.sees("link:of") and self.sees("determiner", ahead=1):
            self.take()
            whole = self.described(1) if self.sees("room", "abstract", ahead=1) else self.noun()
            if whole and whole.name and draft.name in _PARTS:  # "The arm of the couch".
                draft.name = whole.name
            elif whole and whole.is_room:
                draft.relate("in", whole.frozen())
        return True

    def _noun_run(self, determined: bool) -> list[Token]:
        """The tokens from here that could all be one noun phrase."""
        run: list[Token] = []
        while True:
            token, named = self.peek(len(run)), any(t.tag in ("name", "one") for t in run[-1:])
            if token.tag in ("comma", "link") and token.value in ("", "and"):
                fits = bool(run) and run[-1].tag in ("attribute", "unknown") and not any(t.tag == "name" for t in run) and self.sees("attribute", "unknown", "order", ahead=len(run) + 1)
            elif named:
                fits = token.tag in ("name", "unknown", "foreign") or token.value == "look" or (token.is_name and token.tag in ("attribute", "view") and not self.sees("name", ahead=len(run) + 1))
            elif token.tag in ("filler", "view", "not", "ask"):
                fits = (bool(run) or determined) and (token.value in ("verb", "degree") or token.is_name or token.text in ("correct", "non", "standing"))
            else:
                fits = token.tag in ("name", "room", "one", "abstract", "collective", "attribute", "order", "place", "number", "ordinal", "other", "unknown", "foreign")
                fits = fits and not (run and run[-1].tag in ("abstract", "collective", "room") and token.tag != "name")
            if not fits:
                return run
            run.append(token._replace(tag="name") if named and token.is_name else token)

    def _fill(self, draft: Draft, modifiers: list[Token], head: Token) -> None:
        draft.head = head.value if head.tag == "one" else head.tag if head.tag in ("abstract", "collective") else "name"
        draft.is_room = head.tag == "room"
        compound = [head.text] if draft.head == "name" else []
        while compound and modifiers and (modifiers[-1].tag == "name" or (modifiers[-1].tag == "room" and not draft.is_room)):
            compound.insert(0, modifiers.pop().text)
        draft.name, rank, denied = " ".join(compound) or head.value * (head.tag == "abstract"), 1, ""
        if head.text == "room" and (self.sees("having") or self.sees("having", ahead=1)):  # "The room with a desk".
            draft.name, draft.head, draft.is_room = "room", "name", True
        for token in modifiers:
            if token.tag == "ordinal":
                rank = int(token.value)
            elif token.tag == "other":
                draft.determiner = "other"
            elif token.tag == "number":
                draft.count = int(token.value)
            elif token.tag == "order" or (token.tag == "place" and token.value in _ALONE):
                draft.relate(_ALONE.get(token.value, token.value), rank=rank)
                rank = 1
            elif token.tag in ("attribute", "unknown", "foreign", "name"):
                draft.attributes.append(denied + token.value)
            denied = "not " * (token.tag == "not")
        if rank > 1:  # "The second chair from the left": the predicate that follows says in what order.
            self.tokens.insert(self.at, Token("ordinal", str(rank), ""))

    def described(self, depth: int) -> Draft | None:
        """A noun with the predicates that follow it without a break."""
        self.skip("filler")
        if not (draft := self.noun()):
            return None
        if depth > _DEEPEST or draft.head in ("it", "me") or (draft.head, draft.name) == ("abstract", "space"):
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
            takes_any = not (draft.is_room or draft.name in _SURFACES) and (explicit or not self.sees("not", "attribute"))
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
        places = []
        while token := self.take("place", "filler:degree", "order:highest", "order:lowest", "order:farthest", "order:leftmost", "order:rightmost"):
            places += [token.value] if token.tag == "place" else [place for place, order in _ALONE.items() if order == token.value and self.sees("place")]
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
            is_peer = found.head in ("collective", "one") or (found.head == "it" and self.peek(-1).text == "them")
            anchor = None if found.head == "abstract" or is_peer else found.frozen()
        for place in places:
            if anchor is not None:
                owner.relate(_OF_ANCHOR[place], anchor, negated=negated)
            elif place in _ALONE:
                owner.relate(_ALONE[place], rank=rank, negated=negated)
        return True

    def _order(self, owner: Draft, depth: int, rank: int, negated: bool) -> bool:
        if not (order := self.take("order")):
            return False
        anchor = None
        if order.value in ("nearest", "farthest"):
            self.skip("one:one", "filler:degree")
            if self.take("link:to", "link:from", "relation:far", "relation:near") or self.sees("determiner", "name"):
                anchor = self.described(depth + 1)
        if self.take("link:than"):
            self.described(depth + 1)
        owner.relate(order.value, *_frozen(anchor), rank=rank, negated=negated)
        return True

    def _relation(self, owner: Draft, depth: int, negated: bool) -> bool:
        start = self.at
        # "The nearest chair to the door": the order came before the noun, and its anchor comes now.
        waiting = [r for r in owner.relations if r.kind in ("nearest", "farthest") and not r.anchors]
        if waiting and self.take("link:to", "link:from", "relation:far") and (anchor := self.described(depth + 1)):
            owner.relations[owner.relations.index(waiting[0])] = replace(waiting[0], anchors=(anchor.frozen(),))
            return True
        self.at = start
        if not (token := self.take("relation", "view:facing")):
            return False
        if token.value in ("on", "in", "near") and self.sees("determiner") and self.sees("relation:opposite", ahead=1):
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
            if had.head == "abstract":  # "With a tree pattern" may be in its description; its colours are not its own.
                owner.attributes += [word for word in had.attributes if had.name == "look" and word not in COLOR_WORDS]
            else:
                owner.relations.append(inverted(had, where, negated) if where else Relation("has", (had.frozen(),), 1, negated))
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


def _could_be_noun(token: Token) -> bool:
    return token.tag == "unknown" and token.text.isalpha() and not token.text.endswith(("ing", "ed", "ly", "s"))
