"""The part of a question that only a picture could check."""

import re
from collections.abc import Collection

from qsr.grounding.program import Program
from qsr.scene.words import split_words

_LINK = r"with|of(?! the\b)|showing|depicting|featuring|saying|(?:that|which) (?:says|shows|has)"
_NEXT_CLAUSE = (
    r"that|which|next|near|nearest|closest|farthest|by|beside|on|in(?! an?\b)|at|to|under|above|below|behind"
    r"|between|against|opposite|from|is|are|please"
)
_DENIALS = {"no", "not", "without", "nothing", "but", "except", "its", "most", "least"}
_EMPTY = {"a", "an", "the", "some", "and", "pattern", "design", "print", "color", "colour"}


def look_asked(text: str, program: Program, unchecked: Collection[str]) -> str:
    """Such as "pillow with a tree pattern", without the relations; empty if the text checked it all."""
    target = program.target
    if program.ask not in ("which", "where") or not split_words(target.name):
        return ""
    # From the question itself, since the parser keeps only words that the map's text could hold.
    clause = _clause_after(split_words(target.name)[-1], text)
    anchors = {word for r in target.relations for anchor in r.anchors for word in split_words(anchor.name)}
    checked = {word for a in target.attributes if a not in unchecked for word in split_words(a)}
    if (anchors | _DENIALS) & set(clause) or set(clause[1:]) <= checked | _EMPTY:
        clause = []
    adjectives = [
        attribute
        for attribute in target.attributes
        if attribute in unchecked and not attribute.startswith("not ") and attribute not in clause
    ]
    return " ".join([*adjectives, target.name, *clause]) if adjectives or clause else ""


def _clause_after(name: str, text: str) -> list[str]:
    sentence = " . ".join(" ".join(split_words(part)) for part in re.split(r"[.,;!?]", text))
    found = re.search(rf"\b{re.escape(name)} ((?:{_LINK})(?: (?!(?:{_NEXT_CLAUSE})\b)\w+)+)", sentence)
    return found[1].split() if found else []
