"""Reads a question as a name and its colours. What else it says is set aside, never guessed at."""

from collections.abc import Callable
from dataclasses import dataclass

from qsr.scene.colors import COLOR_WORDS
from qsr.scene.words import split_words


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_INDEFINITE = _word_set("a an any some all every each many")
_FILLER = _INDEFINITE | _word_set(
    """the my our your that which is are was there do you i me for see have please thanks thank
    colored coloured"""
)
# Later in a sentence these may be part of a name: a book list is no book.
_OPENERS = _FILLER | _word_set(
    """this these those im id we it of to theres where wheres what how does did has could would will find show
    get fetch bring grab give locate list tell seen look looking search need want like know put go take
    navigate hey hi hello"""
)
# These start a clause about something else, so the thing asked for is named before them.
_CLAUSE_STARTS = _word_set(
    """on in at by near next beside under below beneath above over behind between against inside with without
    from to for not no non dont isnt never except but than that which is are"""
)
# Once a thing is named, these start another: "a picture of a dog", "the chair facing the door".
_PHRASE_STARTS = _word_set("of the a an my")
_LONGEST_NAME = 8


@dataclass(frozen=True)
class Question:
    name: str
    """The thing asked for, as it was typed; empty when the text names nothing."""
    colors: tuple[str, ...] = ()
    indefinite: bool = False
    """Any such thing will do, as in "a mug"."""
    unread: tuple[str, ...] = ()
    """Words that were not understood."""


def parse_question(text: str, is_name: Callable[[str], bool]) -> Question:
    words = split_words(text)
    start = _skip_filler(words, is_name)
    end = next((at for at in range(start, len(words)) if words[at] in _CLAUSE_STARTS), len(words))
    span = _head_name(words, start, end, is_name)
    if span is None:
        return Question(" ".join(w for w in words[start:end] if w not in _FILLER and w not in COLOR_WORDS))
    before = [word for word in words[start : span[0]] if word not in _FILLER]
    after = [word for word in words[span[1] :] if word not in _FILLER]
    if all(word in COLOR_WORDS for word in after):  # "The mug that is red."
        before, after = before + after, []
    return Question(
        " ".join(words[slice(*span)]),
        colors=tuple(word for word in before if word in COLOR_WORDS),
        indefinite=not _INDEFINITE.isdisjoint(words[:start]),
        unread=(*(word for word in before if word not in COLOR_WORDS), *after),
    )


def _skip_filler(words: list[str], is_name: Callable[[str], bool]) -> int:
    """Where the description starts. A name may itself begin with filler, as "to do list" does."""
    for at, word in enumerate(words):
        # "Can you ..." asks for no can.
        modal = word == "can" and words[at + 1 : at + 2] in (["you"], ["i"], ["we"])
        if not modal and (word not in _OPENERS or _name_end(words, at, is_name)):
            return at
    return len(words)


def _head_name(
    words: list[str], start: int, end: int, is_name: Callable[[str], bool]
) -> tuple[int, int] | None:
    """The span of the last name that starts in the phrase, since English puts the head noun last."""
    best = None
    for at in range(start, min(max(end, start + 1), len(words))):
        stop = _name_end(words, at, is_name)
        is_adjective = words[at] in COLOR_WORDS and stop == at + 1 < end and words[stop] not in _FILLER
        if stop and not is_adjective and (best is None or stop > best[1]):
            best = (at, stop)
        if words[at] in _PHRASE_STARTS and best:
            break
    return best


def _name_end(words: list[str], start: int, is_name: Callable[[str], bool]) -> int | None:
    stops = range(min(start + _LONGEST_NAME, len(words)), start, -1)
    return next((stop for stop in stops if is_name(" ".join(words[start:stop]))), None)
