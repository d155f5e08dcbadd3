"""Reads sentences into a program: what is asked, of which thing, and from what point of view.

Words that fit no rule are skipped, and reported as unread.
"""

from dataclasses import replace
from typing import get_args

from qsr.grounding.drafts import IT, Draft, inverted, same_name, tidied
from qsr.grounding.facts import read_fact
from qsr.grounding.program import Ask, Kind, Program, Relation, Thing
from qsr.grounding.requests import Request, read_request
from qsr.grounding.tokens import Token, Wordlist, is_foreign, tokenize
from qsr.grounding.view_phrases import ViewReader

_ASKS: dict[str, Ask] = {ask: ask for ask in get_args(Ask)}
_BESIDE: dict[str, Kind] = {"leftmost": "left", "rightmost": "right", "frontmost": "front"}
_MAY_BE_VERB = ("unknown", "relation:supports", "ask", "view", "attribute", "need", "pronoun:me", "filler")
_ENDS_PURPOSE = ("stop", "except", "relation:next_to", "order:nearest", "order:farthest")


def parse(text: str, wordlist: Wordlist) -> Program:
    tokens = tokenize(text, wordlist)
    # "There are sparks" names no thing: it is a plight, and the need is for whatever deals with it.
    if tokens[:1] and tokens[0].value == "there" and not any(token.is_name for token in tokens):
        return Program("which", Thing(purpose=text), any=True)
    fact, tokens = read_fact(tokens)
    return replace(_Discourse(read_request(tokens)).read(), fact=fact)


class _Discourse(ViewReader):
    """The first subject is the target. Later clauses add to it, directly or from another thing's side."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.tokens)
        self.unread: list[str] = []
        self._ask: Ask = "which"
        self._target, self._has_target = Draft(excluded=request.excluded), False
        self._stated = False
        """The target was introduced by "there is" or "it is a", so that "a" does not mean any."""
        self._renames = False
        self._mentioned: list[str] = []
        self._others: list[Draft] = []
        self._origin: Thing | None = None

    def read(self) -> Program:
        while self.at < len(self.tokens):
            self._sentence()
        target = self._target
        for other in self._others:
            # In "there is a lamp to the left", it is left of the target.
            other.relations = [
                Relation(_BESIDE[r.kind], (IT,)) if r.kind in _BESIDE else r for r in other.relations
            ]
            mentions = (r for r in other.relations if len(r.anchors) == 1 and self._is_target(r.anchors[0]))
            if other.name and (relation := next(mentions, None)):
                target.relations.append(inverted(other, relation))
            else:
                self._mentioned.append(other.name)
        if not target.name and target.head in ("one", "it") and self._facing:
            # "Facing the shelf with the boxes, it is the left one."
            shown = [anchor for relation in self._facing.relations for anchor in relation.anchors]
            target.name = (shown[-1] if shown else self._facing).name
        if not (target.name or target.purpose or target.head in ("something", "everything")):
            target.purpose = " ".join(token.text for token in self.tokens if token.tag != "stop") * bool(
                self.unread
            )
        if target.is_room:  # "Where is the kitchen?" is answered by what is in it.
            target, self._ask = (
                Draft(relations=[Relation("in", (target.frozen(),))], head="everything"),
                "all",
            )
        target.excluded *= self._has_target  # "Not the sofa" asks for nothing.
        is_open = target.head in ("something", "everything") or bool(target.purpose and not target.name)
        if self._ask == "which" and (target.determiner == "all" or target.head == "everything"):
            self._ask = "all"
        if self._facing not in (None, IT):  # "Facing the bed, the lamp to the left of it".
            target.relations = [
                replace(r, anchors=(self._facing,)) if r.anchors == (IT,) else r for r in target.relations
            ]
        target.head = "name"
        return Program(
            self._ask,
            tidied(target.frozen(), target.name),
            any=(target.determiner == "any" and not self._stated) or is_open,
            facing=self._facing and tidied(self._facing, target.name),
            standing=self._standing and tidied(self._standing, target.name),
            origin=self._origin,
            mentioned=tuple(
                Thing(n) for n in dict.fromkeys(self._mentioned) if n and not same_name(n, target.name)
            ),
            unread=tuple(self.unread),
            foreign=is_foreign(self.tokens),
        )

    def _sentence(self) -> None:
        subject: Draft | None = None
        fronted, chosen = Draft(), False
        while not self.take("stop") and self.at < len(self.tokens):
            if self.sees("ask"):
                chosen = self._read_ask() or chosen
                subject = self._target if self._has_target and self._target.head == "everything" else None
            elif self._view(subject) or self._exclusion() or (subject is None and self._need()):
                continue
            elif subject is None:
                if not (self.sees("relation", "link:to", "place") and self.predicate(fronted, 0)):
                    if noun := self.noun():
                        subject, chosen = self._subject(noun, chosen), False
                    elif not self.predicate(fronted, 0):
                        self._pass_over()
            elif self._purpose(subject) or self._origin_of_distance() or self._example(subject):
                continue
            elif self._follows_break() and (noun := self._predicate_noun()):
                subject, chosen = self._continue(subject, noun, chosen), False
            elif not self.predicate(subject, 0):
                self._pass_over()
        (subject or self._target).absorb(fronted)

    def _pass_over(self) -> None:
        if (token := self.take()) is None:
            return
        if token.tag in ("unknown", "foreign", "unusable", "not", "name"):
            self.unread.append(token.text)
        self._mentioned += [token.text] * (token.tag == "name")
        self._stated |= not self._has_target and token.value == "there"

    def _read_ask(self) -> bool:
        """Whether it tells which thing is wanted."""
        token = self.peek()
        if token.text == "correct" and self.sees("determiner", ahead=-1):
            self.take()
            return True
        self.take()
        self._ask = _ASKS.get(token.value, "which") if self._ask == "which" else self._ask
        if token.value == "what" and not self._has_target:
            self.skip("link:be", "link:there", "filler")
            if self.sees("relation", "order", "place", "link:to"):
                self._target, self._has_target = Draft(head="everything"), True
            elif self.sees("unknown"):
                self._target, self._has_target = Draft(head="something", purpose=self._rest()), True
        return token.value != "what"

    def _subject(self, noun: Draft, chosen: bool) -> Draft:
        if noun.head in ("me", "abstract") or (noun.is_room and any(t.tag == "name" for t in self.tokens)):
            return Draft()
        is_new = (
            not chosen and (noun.determiner in ("any", "other") or noun.count > 1) and bool(self._target.name)
        )
        if not self._has_target:
            self._stated |= noun.head == "it"
            if noun.determiner == "my" and self.sees("link:be") and self.sees("unknown", ahead=1):
                # "My phone is dead".
                noun = Draft(head="something", purpose=f"my {noun.name} {self._rest()}")
            noun.absorb(self._target)
            self._target, self._has_target = noun, True
        elif not is_new and (noun.head != "name" or not self._target.name or self._is_target(noun.frozen())):
            self._absorb(noun)
        elif chosen:
            self._others.append(self._target)
            self._target = noun
        else:
            self._others.append(noun)
            return noun
        return self._target

    def _absorb(self, noun: Draft) -> None:
        if self._target.purpose and noun.name and self._target.head == "something" and self._ask == "which":
            self._target.determiner = noun.determiner
        if noun.determiner == "the" or noun.head == "one":
            self._stated, self._target.count = True, 1
        self._target.absorb(noun)

    def _continue(self, subject: Draft, noun: Draft, chosen: bool) -> Draft:
        """A noun later in a sentence renames the subject after "is", and otherwise starts a clause."""
        if noun.determiner == "not":
            subject.relations += [replace(r, negated=not r.negated) for r in noun.relations[:1]]
            subject.excluded += [noun.name] * (bool(noun.name) and not self._is_target(noun.frozen()))
            return subject
        if (
            self._renames
            and subject is self._target
            and not self.sees("link:there", ahead=-2)
            and noun.head not in ("me", "abstract")
        ):
            mentioned = any(same_name(noun.name, a.name) for r in subject.relations for a in r.anchors)
            if not (mentioned and noun.determiner == "the" and not self._is_target(noun.frozen())):
                self._absorb(noun)
                return subject
            chosen = True
        return self._subject(noun, chosen)

    def _follows_break(self) -> bool:
        back = -1
        while self.sees("filler", ahead=back):
            back -= 1
        self._renames = self.sees("link:be", "determiner:its", ahead=back)
        return (
            self._renames
            or self.sees("comma", "link", "pronoun", ahead=back)
            or self.sees("pronoun:it", "not")
        )

    def _predicate_noun(self) -> Draft | None:
        start = self.at
        if self.take("not"):
            if self.sees("determiner") and (noun := self.described(1)):
                return replace(noun, determiner="not")
        elif (not self.sees("place", "order", "ordinal") or self.sees("name", ahead=1)) and (
            noun := self.noun()
        ):
            return noun
        self.at = start
        return None

    def _exclusion(self) -> bool:
        if not self.sees("except") and not (
            self.sees("not") and not self._has_target and self.sees("determiner", "name", ahead=1)
        ):
            return False
        self.take()
        while noun := self.described(1):
            if noun.name and not self._is_target(noun.frozen()):
                self._target.excluded.append(noun.name)
            else:
                self._target.attributes += [f"not {word}" for word in noun.attributes]
                self._target.relations += [replace(r, negated=not r.negated) for r in noun.relations[:1]]
            if not self.take("link:and", "comma"):
                return True
        if self.sees("relation", "attribute", "place"):  # "But not by the door".
            self.tokens.insert(self.at, Token("not", "not", "not"))
        return True

    def _need(self) -> bool:
        fetching = self.sees("ask", ahead=1) and self.sees("determiner", ahead=2)  # "Can I get the mug?"
        if not self.sees("need") or fetching or self.sees("determiner", "view", "relation", ahead=1):
            return False
        need = self._rest()
        self._target.purpose = self._target.purpose or need
        self._target.head = self._target.head or "something"
        self._has_target = True
        return True

    def _purpose(self, subject: Draft) -> bool:
        open_ended = subject.head in ("something", "everything") or not (subject.name or subject.relations)
        verb = self.sees(*_MAY_BE_VERB, ahead=1) or (
            open_ended and not self.sees("determiner", "place", "pronoun", "stop", ahead=1)
        )
        starts = self.sees("link:for") or (self.sees("link:to") and verb)
        if open_ended and not subject.purpose:
            starts |= (
                (self.sees("link:that") and verb and not self._sees_holding())
                or self.sees("need")
                or (self.sees("filler:polite", "pronoun:me") and self.sees("filler:modal", ahead=1))
                or self.sees("unknown")
            )
        denied = any(self.sees("not", ahead=back) for back in (-1, -2))  # "Not used for cooking".
        if starts and self.sees("link"):
            self.take()
        if starts:
            subject.purpose = "not " * denied + self._rest()
        return starts

    def _sees_holding(self) -> bool:
        return (
            self.sees("relation:supports", ahead=1)
            and self.sees("determiner", ahead=2)
            and self.sees("name", ahead=3)
        )

    def _rest(self) -> str:
        """The words up to the end of the clause, or to where it turns to exclusions or places."""
        words = []
        while not self.sees(*_ENDS_PURPOSE) and self.peek().text not in ("near", "close to"):
            in_room = (
                self.sees("relation:in")
                and self.sees("determiner", ahead=1)
                and self.sees("room", "abstract:space", ahead=2)
            )
            if in_room or (self.sees("link:that") and any(self.sees("not", ahead=n) for n in (1, 2))):
                break
            words += [self.tokens[self.at].text] * (not self.sees("comma"))
            self.at += 1
        return " ".join(words)

    def _origin_of_distance(self) -> bool:
        if self._ask != "distance" or not self.take("link:from", "link:to", "link:and", "relation:far"):
            return False
        self._origin = None if (noun := self.described(1)) is None or noun.head == "me" else noun.frozen()
        return True

    def _example(self, subject: Draft) -> bool:
        """Narrows "a decoration such as a plant" to the plant."""
        if not self.take("link:example"):
            return False
        subject.name = noun.name if (noun := self.noun()) and not subject.purpose else subject.name
        return True

    def _is_target(self, thing: Thing) -> bool:
        return thing == IT or same_name(thing.name, self._target.name)
