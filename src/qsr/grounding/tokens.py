"""Cuts a question into tagged phrases, mending typing mistakes on the way."""

import configparser
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qsr.scene.colors import COLOR_WORDS
from qsr.scene.words import split_words

if TYPE_CHECKING:
    from spellchecker import SpellChecker

_PIECES = re.compile(r"([.!?;\n]+)|([,:()]|\s-+\s)|([^.!?;\n,:()]+?(?=[.!?;\n,:()]|\s-+\s|$))")
_POSSESSIVE = re.compile(r"([^\W_]+)['\u2019]s\b")
_LONGEST_PHRASE = 7
_EVERYDAY = 3000
"""The count in the spelling dictionary from which a short word is surely English."""


class Token(NamedTuple):
    tag: str
    """A section of the lexicon, or name, owner (a name with "'s"), unknown, foreign, comma or stop."""
    value: str
    text: str
    is_name: bool = False
    """It could also be a thing's name, as "orange" and "can" could."""


@dataclass(frozen=True)
class Wordlist:
    """The open words: those of a vocabulary and of a map."""

    is_name: Callable[[str], bool]
    is_room: Callable[[str], bool]
    name_words: Collection[str]
    """Every word of every name, which a mistyped word may have meant."""
    properties: Collection[str]


def tokenize(text: str, wordlist: Wordlist) -> list[Token]:
    tokens = []
    for stop, comma, phrase in _PIECES.findall(text):
        if not phrase:
            tokens.append(Token("stop" if stop else "comma", "", stop or comma))
            continue
        words = [_mended(word, wordlist) for word in split_words(phrase)]
        owners = {f"{word}s" for word in _POSSESSIVE.findall(phrase.casefold())}
        while words:
            token = _longest_phrase(words, wordlist)
            words = words[token.text.count(" ") + 1 :]
            if token.tag == "name" and token.text.split()[-1] in owners and _begins_noun(words, wordlist):
                token = Token("owner", token.text[:-1], token.text[:-1], True)
            tokens.append(token)
    return tokens


def is_foreign(tokens: list[Token]) -> bool:
    """Whether this is another language, in which a word like "sofa" may still look English."""
    words = [token for token in tokens if token.tag not in ("stop", "comma")]
    foreign = sum(token.tag == "foreign" for token in words)
    # Other languages' articles pass for rare English words.
    short = sum(
        token.tag in ("unknown", "foreign")
        and token.text.isalpha()
        and len(token.text) < 4
        and (len(token.text) < 3 or _english()[token.text] < _EVERYDAY)
        for token in words
    )
    return max(foreign, short, (foreign + short + 1) // 2) >= max(2, len(words) / 4)


def room_landmarks(name: str) -> list[str]:
    """Things that mark a room of this name."""
    tag, value = _lexicon().get(name, ("", ""))
    return value.split("|") if tag == "room" else []


def stand_ins(name: str) -> list[str]:
    """Things that show where a thing of this name is, as curtains do a window."""
    return [other.strip() for other in _sections()["stand_in"].get(name, "").split(",") if other]


def warm_up() -> None:
    _english()


def _longest_phrase(words: list[str], wordlist: Wordlist) -> Token:
    for length in range(min(len(words), _LONGEST_PHRASE), 0, -1):
        text = " ".join(words[:length])
        # Names match whatever their spacing, so "a long" must not be tried as one word.
        loose_ends = length > 1 and _lexicon().get(words[length - 1], ("",))[0] in ("determiner", "link")
        loose_ends |= words[0] in ("upper", "lower")  # Height says more of an upper cabinet than its label.
        is_name = not loose_ends and wordlist.is_name(text)
        if wordlist.is_room(text):
            return Token("room", "", text, is_name)
        if text in _lexicon():
            return Token(*_lexicon()[text], text, is_name)
        if text in COLOR_WORDS or text in wordlist.properties:
            return Token("attribute", text, text, is_name)
        if is_name:
            return Token("name", text, text, True)
    return Token("unknown" if words[0].isdigit() or words[0] in _english() else "foreign", words[0], words[0])


def _begins_noun(words: list[str], wordlist: Wordlist) -> bool:
    """Whether a name comes next, so that "the lamp's on the desk" has no owner."""
    while words:
        token = _longest_phrase(words, wordlist)
        if token.tag not in ("attribute", "order") and token.value not in ("left", "right"):
            return token.tag == "name"
        words = words[token.text.count(" ") + 1 :]
    return False


def _mended(word: str, wordlist: Wordlist) -> str:
    """Only what is no English word is corrected, so that "house" never becomes "mouse"."""
    if len(word) < 3 or not word.isalpha() or word in _closed_words() or word in wordlist.name_words:
        return word
    if wordlist.is_name(word) or word in wordlist.properties or word in _english():
        return word
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    choices = [*_closed_words(), *wordlist.name_words]
    near = process.extract(word, choices, scorer=OSA.distance, score_cutoff=1 + (len(word) > 7), limit=None)
    # A slip keeps the first letter more often than not, and a short word must keep all of its letters.
    likely = [(edits, other[0] != word[0], -_english()[other], other) for other, edits, _ in near
              if len(word) > 3 or sorted(other) == sorted(word)]  # fmt: skip
    return min(likely)[-1] if likely else word


@cache
def _sections() -> configparser.ConfigParser:
    sections = configparser.ConfigParser()
    sections.read(Path(__file__).with_name("lexicon.ini"), "utf-8")
    return sections


@cache
def _lexicon() -> dict[str, tuple[str, str]]:
    tags = [tag for tag in _sections().sections() if tag != "stand_in"]
    entries = [(tag, *entry) for tag in tags for entry in _sections()[tag].items()]
    return {
        phrase.strip(): (tag, value) for tag, value, phrases in entries[::-1] for phrase in phrases.split(",")
    }


@cache
def _closed_words() -> frozenset[str]:
    return frozenset(word for phrase in (*_lexicon(), *COLOR_WORDS) for word in phrase.split())


@cache
def _english() -> "SpellChecker":
    from spellchecker import SpellChecker

    return SpellChecker()
