"""What the captions of several views agree on. Only single words get through, never a model's sentence."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from qsr.scene.vocabulary import Term, Vocabulary
from qsr.scene.words import split_words

_LONGEST_REPLY = 400
_MOST_WORDS = 5
"""Before the name, and in one clause."""
_MOST_CLAUSES = 3
_PREAMBLE = re.compile(
    r"^(?:(?:in )?(?:the|this) (?:\w+ )?(?:object|item|image|picture|photo)\b.*?\b(?:is|are|shows|see)"
    r"|(?:this|it|there|these) (?:is|are)|its) (?:an? (?:close up|\w+ (?:image|photo|view)|photo|image) of )?"
)
_PREDICATE = re.compile(
    r"^the (\w+(?: \w+)?) (?:is|are) (?!made\b|in\b|on\b)(\w+(?: and (?!made|has)\w+)?)(?: in colou?r)?"
)
"""As in "the chair is brown", which is turned into "brown chair"."""
_CLAUSES = {"with": "with", "has": "with", "featuring": "with", "made": "made of", "of": "of"}
_CLAUSES |= dict.fromkeys(("showing", "depicting", "shows"), "showing")
# What follows these is about the surroundings, or is a denial or a doubt.
_ENDS = re.compile(
    r"on|in|at|by|near|next|beside|behind|under|above|against|sits|sitting|placed|standing|lying|hanging"
    r"|mounted|resting|for|to|no|not|without|or|possibly|probably|likely|maybe|appears|seems"
)
_FILLER = re.compile(r"an?|the|and|is|are|it|its|that|which|some|very|colou?r(ed)?|blurry|blurred|\w{25,}")


@dataclass(frozen=True)
class Reading:
    """One view's caption, taken apart."""

    term: Term | None
    modifiers: tuple[str, ...]
    clauses: tuple[tuple[str, ...], ...]
    """Each a link such as "with", and its words."""

    @property
    def words(self) -> set[str]:
        return {*self.modifiers, *(word for clause in self.clauses for word in clause[1:])}


def read(reply: str, vocabulary: Vocabulary) -> Reading | None:
    """None for a reply that has no words, or that loops."""
    sentence = re.split(r"[.!?\n]", reply.strip()[:_LONGEST_REPLY])[0]
    words = _PREDICATE.sub(r"\2 \1", _PREAMBLE.sub("", " ".join(split_words(sentence)))).split()
    counts = Counter(word for word in words if not (_FILLER.fullmatch(word) or word in _CLAUSES))
    if not counts or max(counts.values()) > 3:
        return None
    phrases: list[list[str]] = [[]]
    for word in words:
        if _ENDS.fullmatch(word):
            phrases.append([""])
        elif word in _CLAUSES and phrases[-1] != ["made of"]:
            # In "on a table with a cloth", the cloth is the table's.
            phrases.append([_CLAUSES[word] * (phrases[-1][:1] != [""])])
        elif word in counts:
            phrases[-1].append(word)
    head, *clauses = phrases
    names = ((at, vocabulary.find(" ".join(head[at:]))) for at in range(len(head)))
    at, term = next(((at, term) for at, term in names if term), (0, None))
    return Reading(term, tuple(head[:at]), tuple(tuple(c) for c in clauses if c[0] and len(c) > 1))


def agreed_name(readings: Sequence[Reading], vocabulary: Vocabulary) -> Term | None:
    """The narrowest name that two views give, and most. "Armchair" is a vote for "chair" as well."""
    terms = [r.term for r in readings if r.term and r.term.role in ("object", "fixture")]
    votes = Counter(name for term in terms for name in vocabulary.lineage(term))
    agreed = [term for term in terms if votes[term.name] >= max(2, len(readings) // 2 + 1)]
    return max(agreed, key=lambda term: len(vocabulary.lineage(term)), default=None)


def agreed_description(readings: Sequence[Reading], label: str, vocabulary: Vocabulary) -> str:
    """A sentence of the words that two views share, or nothing."""
    # A view that was taken for something else describes something else, such as a neighbour.
    readings = [r for r in readings if r.term and are_akin(r.term.name, label, vocabulary)]
    votes = Counter(word for reading in readings for word in reading.words)
    used = set(split_words(label))

    def take(words: Sequence[str]) -> list[str]:
        fresh = [word for word in dict.fromkeys(words) if votes[word] > 1 and word not in used]
        used.update(fresh := fresh[-_MOST_WORDS:])
        return fresh

    readings.sort(key=lambda reading: -sum(votes[word] > 1 for word in reading.words))
    modifiers = take([word for reading in readings for word in reading.modifiers])
    clauses: dict[str, list[str]] = {}
    for link, *words in (clause for reading in readings for clause in reading.clauses):
        # Adjectives mean nothing without their noun.
        if votes[words[-1]] > 1 and words[-1] not in used and sum(map(len, clauses.values())) < _MOST_CLAUSES:
            clauses.setdefault(link, []).append(" ".join(take(words)))
    if not (modifiers or clauses):
        return ""
    sentence = " ".join([*modifiers, label, *(f"{link} {', '.join(cs)}" for link, cs in clauses.items())])
    return f"{sentence[0].upper()}{sentence[1:]}."


def are_akin(name: str, label: str, vocabulary: Vocabulary) -> bool:
    """Whether one is a kind of the other."""
    label = head.name if (head := vocabulary.find_head(label)) else label
    return vocabulary.is_a(name, label) or vocabulary.is_a(label, name)
