"""The grammar of where the speaker stands and what they face."""

from qsr.grounding.drafts import Draft
from qsr.grounding.predicates import PredicateReader
from qsr.grounding.program import Thing


class ViewReader(PredicateReader):
    _facing: Thing | None = None
    _standing: Thing | None = None

    def _view(self, subject: Draft | None) -> bool:
        """Reads "facing the bed" as the speaker's view, unless it follows a noun that faces the bed."""
        speaker = subject is None or self.sees(
            "comma", "pronoun:me", "filler:modal", "filler:polite", ahead=-1
        )
        speaker = speaker or (self.sees("link:be", ahead=-1) and self.sees("pronoun:me", ahead=-2))
        if self.sees("pronoun:me") and subject is None:
            return bool(self.take())
        if not (speaker or self.peek().text.startswith(("you", "with", "seen", "viewed"))):
            return False
        if not (token := self.take("view", *["link:from"] * (subject is None))):
            return False
        if token.value == "entering":
            self._standing = Thing("door")
            self.skip("relation", "filler")
            self.noun()
            return True
        self.skip("filler:degree")
        in_front = self.sees("relation:in") and self.sees("place:front", ahead=1)
        self.skip("relation", "link:to", "link:from")
        side = ""
        if self.sees("determiner") and self.sees("place", ahead=1) and self.sees("link:of", ahead=2):
            self.take()
        if self.sees("place") and self.sees("link:of", ahead=1):
            side, self.at = self.peek().value, self.at + 2
        if (noun := self.noun()) and noun.head != "abstract":
            if self.sees("having"):
                self.predicate(noun, 1)
            if token.value == "facing" or in_front or side == "end":
                self._facing = self._facing or noun.frozen()
            else:
                self._standing = noun.frozen()
        return True
