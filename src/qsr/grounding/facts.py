"""Questions about one thing's nature: "what is the table made of?", "is the vase heavy?"."""

from typing import Literal

from qsr.grounding.tokens import Token
from qsr.grounding.traits import instead, palette, trait, traits
from qsr.scene.attributes import kind_nature, materials_in
from qsr.scene.properties import MATERIALS, PATTERNS, PROPERTY_WORDS, SHAPES, property_named
from qsr.scene.records import SceneObject
from qsr.scene.vocabulary import Vocabulary

Reply = tuple[Literal["found", "partial"], str]

_GROUPS = {"material": MATERIALS, "pattern": PATTERNS, "shape": SHAPES}
_WHAT = ("what", "whats", "what is", "what are", "which")
_ENDINGS = {
    "material": ("made of", "made from", "made out of"),
    "use": ("used for", "good for", "for"),
    "description": ("look like",),
}


def read_fact(tokens: list[Token]) -> tuple[str, list[Token]]:
    """What is asked of a thing, if anything is, and the tokens that say which thing."""
    body = [token for token in tokens if token.tag != "stop" and token.value != "polite"]
    if len(body) < 2 or sum(token.tag == "stop" for token in tokens[:-1]):
        return "", tokens
    fact, rest = _split(body)
    rest = rest[bool(rest) and rest[0].text in ("is", "are", "does", "do") :]
    rest = rest[: len(rest) - (bool(rest) and rest[-1].text == "have")]
    names_one = bool(rest) and rest[0].value in ("the", "my") and any(token.is_name for token in rest)
    return (fact, rest) if fact and names_one else ("", tokens)


def _split(body: list[Token]) -> tuple[str, list[Token]]:
    first, last = body[0].text, body[-1]
    if first == "describe":
        return "description", body[1:]
    if first in _WHAT:
        if body[1].text in _GROUPS:
            ends_idly = body[-1].text in _ENDINGS["material"]
            return body[1].text, body[2 : len(body) - ends_idly]
        for fact, endings in _ENDINGS.items():
            for length in (2, 1):
                if " ".join(token.text for token in body[-length:]) in endings:
                    return fact, body[1:-length]
    if first in ("is", "are") and last.text in PROPERTY_WORDS:
        rest = body[1:-1]
        while rest and rest[-1].tag == "filler":
            rest.pop()
        # In "is the mug next to the glass?" the last word is a thing.
        if rest and (rest[-1].tag in ("name", "room", "place") or not last.is_name):
            return last.text, rest
    return "", body


def reply(fact: str, item: SceneObject, vocabulary: Vocabulary) -> Reply:
    """Says whether it is known of the object, or only usual for its kind; `partial` if neither."""
    named, term = f"{item.label} (id {item.id})", vocabulary.find_head(item.label)
    subject, guess = f"The {named}", f"I cannot tell for the {named}, but its kind is usually"
    usual = kind_nature(vocabulary, term) if term else {}
    if fact == "description":
        words = [palette(item), *(name for name, holds in traits(item).items() if holds)]
        if text := item.description or ", ".join(filter(None, words)):
            return "found", f"{subject}: {text.rstrip('.')}."
    elif fact == "use":
        if uses := list(vocabulary.inherited(term, "uses") if term else ())[:2]:
            return "found", f"{subject} is of a kind that is used to {' or '.join(uses)}."
    elif fact in _GROUPS:
        if own := [name for name in _GROUPS[fact] if traits(item).get(name)]:
            return "found", f"{subject} is {' and '.join(own)}."
        if written := item.attributes.get(fact):
            return "found", f"{subject} has the {fact} {written:.100}."
        if likely := [name for name in _GROUPS[fact] if usual.get(name) == 1]:
            return "found", f"{guess} {' or '.join(likely)}."
    elif (holds := trait(item, fact)) is not None:
        return "found", f"Yes. {subject} is {fact}." if holds else f"No. {subject} is {instead(item, fact)}."
    elif property_named(fact) in (materials := materials_in(usual)) and len(materials) > 1:
        return "partial", f"Perhaps. {guess} {' or '.join(materials)}."
    elif (chance := usual.get(property_named(fact), 0.5)) != 0.5:
        return "found", f"Probably. {guess} {fact}." if chance else f"Probably not. {guess} not {fact}."
    unknown = f"whether it is {fact}" if fact in PROPERTY_WORDS else f"its {fact}"
    return "partial", f"I found the {named}, but do not know {unknown}."
