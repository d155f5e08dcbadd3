"""The grammar of noun phrases.

noun = pronoun | {determiner} [{modifier} owner] {attribute | order | place | number} (name | "one")
                 [("of" | "for") noun]
"""

from qsr.grounding.drafts import Draft
from qsr.grounding.tokens import Token
from qsr.scene.companions import go_together

PLACE_ORDERS = {
    "left": "leftmost",
    "right": "rightmost",
    "front": "frontmost",
    "back": "backmost",
    "top": "highest",
    "bottom": "lowest",
    "middle": "middle",
    "corner": "corner",
}
"""What a place word means when it is of nothing: "the left one"."""

_END, _ONE = Token("stop", "", ""), Token("one", "one", "one")
_HEADS = ("name", "room", "one", "abstract", "collective")
_MODIFIERS = ("attribute", "order", "place", "number", "ordinal", "other", "unknown", "foreign", "unusable")
_PARTS = ("arm", "leg", "headboard", "seat", "face", "shelf", "drawer", "lid", "frame", "screen")


class NounReader:
    """A cursor over tokens. A method that finds no phrase of its kind leaves the cursor where it was."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.at = tokens, 0
        self._has_names = any(token.tag == "name" for token in tokens)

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
        owner = self._owner()
        run = self._run(bool(draft.determiner))
        head = self._head(run, bool(draft.determiner))
        if head is None:
            self.at = start
            return None
        self.at += min(head + 1, len(run))
        self._fill(draft, run[:head], run[head] if head < len(run) else _ONE)
        if owner and draft.name in _PARTS:  # "The sofa's arm".
            owner.determiner = draft.determiner
            return owner
        if owner:
            draft.relate("belongs", owner.frozen())
        self._of(draft)
        return draft

    def _owner(self) -> Draft | None:
        """The red sofa, in "the red sofa's pillow"."""
        ahead = self._past_modifiers(0, "name", "room")
        if not self.sees("owner", ahead=ahead):
            return None
        owner, run = Draft(), self.tokens[self.at : self.at + ahead + 1]
        self.at += len(run)
        self._fill(owner, run[:-1], run[-1])
        return owner

    def _past_modifiers(self, ahead: int, *others: str) -> int:
        while self.sees(*_MODIFIERS, *others, ahead=ahead):
            ahead += 1
        return ahead

    def _run(self, determined: bool) -> list[Token]:
        """The tokens from here that could all be one noun phrase."""
        run: list[Token] = []
        while self._continues(run, determined):
            token, after_name = self.peek(len(run)), bool(run) and run[-1].tag in ("name", "one")
            run.append(token._replace(tag="name") if after_name and token.is_name else token)
        return run

    def _continues(self, run: list[Token], determined: bool) -> bool:
        at, last = len(run), run[-1].tag if run else ""
        token = self.peek(at)
        if self.sees("comma", "link:and", ahead=at):  # "A small, round and white table".
            listing = last in ("attribute", "unknown") and all(earlier.tag != "name" for earlier in run)
            return listing and self.sees("attribute", "unknown", "order", ahead=at + 1)
        if last in ("name", "one"):
            before_name = self.sees("name", ahead=at + 1)
            if self.sees("attribute", "view", ahead=at):  # "A ceiling light", but "a table facing windows".
                return token.is_name and not before_name
            return self.sees("name", "unknown", "foreign", "abstract:look", ahead=at) or (
                token.tag == "abstract" and before_name
            )
        if token.tag in ("filler", "view", "not", "ask"):  # "A hanging lamp", "the correct one".
            could_modify = token.value in ("verb", "degree") or token.text in (
                "correct",
                "non",
                "standing",
                "id",
            )
            return (bool(run) or determined) and (could_modify or token.is_name)
        if last in ("abstract", "collective", "room"):  # "A small size soft pillow".
            while last != "room" and self.sees("attribute", "unknown", ahead=at):
                at += 1
            return self.sees("name", ahead=at)
        return token.tag in (*_HEADS, *_MODIFIERS)

    def _head(self, run: list[Token], determined: bool) -> int | None:
        """The position of the main word, which is `len(run)` where it is left out: "the larger of them"."""
        is_noun = [token.tag in _HEADS for token in run]
        ends_unknown = bool(run) and (run[-1].tag == "foreign" or _could_be_noun(run[-1]))
        if not any(is_noun) and not ends_unknown:  # "An orange".
            is_noun = [t.is_name and t.tag != "place" and (determined or t.tag == "attribute") for t in run]
        if not any(is_noun) and (determined or not self._has_names):
            is_noun = [token.tag in ("unknown", "foreign") for token in run]
        if any(is_noun):
            head = max(at for at, noun in enumerate(is_noun) if noun)
            compound = head + 1 < len(run) and run[head].tag == "name" and _could_be_noun(run[head + 1])
            return head + compound  # A dog leash is no dog.
        last = run[-1].tag if run else ""
        partitive = last in ("order", "number") and self.sees("link:of", ahead=len(run))
        return len(run) if partitive or (determined and last in ("other", "number")) else None

    def _fill(self, draft: Draft, modifiers: list[Token], head: Token) -> None:
        if head.text == "room" and (self.sees("having") or self.sees("having", ahead=1)):
            head = head._replace(tag="room")  # "The room with a desk" is a room, and not the space at large.
        draft.is_room = head.tag == "room"
        if head.tag in ("abstract", "collective"):
            draft.head, draft.name = head.tag, head.value * (head.tag == "abstract")
        elif head.tag == "one":
            draft.head = head.value
        else:
            draft.head, draft.name = "name", head.text
            while modifiers and (
                modifiers[-1].tag == "name" or (modifiers[-1].tag == "room" and not draft.is_room)
            ):
                draft.name = f"{modifiers.pop().text} {draft.name}"
        rank, denial = 1, ""
        for token in modifiers:
            if token.tag == "ordinal":
                rank = int(token.value)
            elif token.tag == "other":
                draft.determiner = "other"
            elif token.tag == "number":
                draft.count = int(token.value)
            elif token.tag == "order" or (token.tag == "place" and token.value in PLACE_ORDERS):
                draft.relate(PLACE_ORDERS.get(token.value, token.value), rank=rank)
                rank = 1
            elif token.tag in ("attribute", "unknown", "foreign", "unusable", "name"):
                draft.attributes.append(denial + (token.value if token.tag == "attribute" else token.text))
            denial = "not " * (token.tag == "not")
        # "The second chair from the left": the predicate that follows says in what order.
        if rank > 1 and not self.sees("ordinal"):
            self.tokens.insert(self.at, Token("ordinal", str(rank), ""))

    def _of(self, draft: Draft) -> None:
        # "The pillow for the bed" is the bed's, while "a pillow for the bed" is wanted for it.
        links = self.sees("link:of") or (self.sees("link:for") and draft.determiner != "any")
        if links and self.sees("determiner:the", "determiner:my", ahead=1):
            owner = self.peek(self._past_modifiers(2))
            if owner.tag == "name" and go_together(draft.name, owner.text):
                self.tokens[self.at] = Token("relation", "belongs", self.peek().text)
        if not self.sees("link:of"):
            return
        if draft.head in ("one", "collective"):  # "One of the chairs", "a row of chairs".
            self.take()
            if (whole := self.noun()) and whole.head != "it":
                draft.absorb(whole)
                draft.count, draft.head = whole.count if draft.head == "collective" else 1, whole.head
        elif draft.head == "name" and self.sees("name", "unknown", ahead=1):  # "A shelf of books".
            draft.attributes.append(self.peek(1).text)
            self.at += 2
        elif draft.head == "name" and self.sees("determiner", ahead=1):
            if self.sees("room", ahead=2) or self.peek(2).text == "room":  # "The door of the bedroom".
                self.tokens[self.at] = Token("relation", "in", "of")
            elif self.take() and (whole := self.noun()) and whole.head == "name" and draft.name in _PARTS:
                draft.name = whole.name  # "The arm of the couch".


def _could_be_noun(token: Token) -> bool:
    return (
        token.tag == "unknown" and token.text.isalpha() and not token.text.endswith(("ing", "ed", "ly", "s"))
    )
