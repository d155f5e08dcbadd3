"""Requests that name no target, but say what it is for and what it must not be."""

from dataclasses import dataclass, field
from itertools import pairwise

from qsr.grounding.tokens import Token

_SOMETHING = Token("one", "something", "something")
_BREAKS = ("stop", "comma", "link:but")
_DENIALS = ("not", "except", "having:without")
_LEAD_INS = (
    "link:that",
    "link:be",
    "link:but",
    "link:and",
    "pronoun:it",
    "filler:modal",
    "filler:polite",
    "comma",
)


@dataclass
class Request:
    tokens: list[Token]
    """What is left for the grammar."""
    excluded: list[str] = field(default_factory=list)


def read_request(tokens: list[Token]) -> Request:
    """Take out the things that an open request rules out, however it says so."""
    tokens = _with_open_heads(tokens)
    first_name = next((at for at, token in enumerate(tokens) if token.tag == "name"), len(tokens))
    before = tokens[:first_name]
    denies_first = any(_is(token, *_DENIALS) for token in _clauses(before)[-1]) and first_name < len(tokens)
    if not (denies_first or any(_is(token, "one:something", "need") for token in before)):
        return Request(tokens)
    request = Request([])
    for clause in _clauses(tokens):
        request.tokens += _without_denial(clause, request.excluded)
    return request


def _is(token: Token, *kinds: str) -> bool:
    return token.tag in kinds or f"{token.tag}:{token.value}" in kinds


def _with_open_heads(tokens: list[Token]) -> list[Token]:
    """Makes "something" of "a good place to", "a way to" and "where to", and a need of "I spilled"."""
    tokens = list(tokens)
    for at, (token, following) in enumerate(pairwise(tokens)):
        if token.tag == "name":
            break
        if (_is(token, "abstract:space", "one:one") or token.text == "where") and _is(
            following, "link:to", "link:for"
        ):
            start = at
            while start and _is(tokens[start - 1], "unknown", "determiner"):
                start -= 1
            return [*tokens[:start], _SOMETHING, *tokens[at + 1 :]]
        if at == 0 and token.text in ("i", "we") and _is(following, "unknown", "not"):
            tokens[0] = Token("need", "need", token.text)
    return tokens


def _clauses(tokens: list[Token]) -> list[list[Token]]:
    clauses: list[list[Token]] = [[]]
    for token in tokens:
        if _is(token, *_BREAKS):
            clauses.append([])
        clauses[-1].append(token)
    return clauses


def _without_denial(clause: list[Token], excluded: list[str]) -> list[Token]:
    unusable = any(token.tag == "unusable" for token in clause) and _is(clause[0], *_BREAKS)
    start = (
        0 if unusable else next((at for at, token in enumerate(clause) if _is(token, *_DENIALS)), len(clause))
    )
    denied = clause[start:]
    names = [token.text for token in denied if token.tag == "name"]
    # "Not near the window" rules out a place, which the grammar reads. "Not on the bed" rules out the bed.
    if not names or any(_is(t, "relation", "order") and t.value not in ("on", "in") for t in denied):
        return clause
    excluded += names
    kept = clause[:start]
    if kept and all(_is(token, "need", "filler") for token in kept):  # "I don't want to sit on a chair".
        return [*kept, *(token for token in denied[1:] if not _is(token, "name", "determiner"))]
    while kept and _is(kept[-1], *_LEAD_INS):
        kept.pop()
    return kept
