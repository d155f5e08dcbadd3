"""Which kinds of thing serve a need: its words and its embedding against those of every use."""

import csv
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.scene.vocabulary import Term, Vocabulary
from qsr.scene.words import split_words

_ASKING_WORDS = """
a an the some any my me our your his her their its this that these those it them myself i im id ive ill we
you he she they us is are am was be been being do does did has have had can could would should will may
might must to where wheres what whats which how there theres here please robot hey hi find show need needs
want wants wanna like looking something anything somewhere anywhere someplace thing object item place spot
use used using useful help helps good suitable really very so quite bit little too just now feel feeling
felt getting let lets allows offers provides able way kind of and or but if when while who got
go goes going
"""
_ASKING = frozenset(_ASKING_WORDS.split())
_PARTICLES = frozenset(split_words("on in at from with into for by up out off down away over through under"))
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ings?|ed|(?<![su])s)$")
_LAST_LETTERS = re.compile(r"(?<=\w{3})(?:ie|[eiy])$|(?<=(\w))\1$")
_PARTICLE_WEIGHT = 1.5  # Beside about 7 for a word that only one phrase has.

_OVERLAP_SHARE = 0.3
_ACTION_SHARE = 0.3
_ENOUGH = 0.42  # The least score of a phrase that says what the need says.
_ENOUGH_BY_WORDS = 0.55
_CLEAR = 0.6  # The score at which the best phrase is believed although the need names its owner.
_MARGIN = 0.14  # A phrase this far behind the best in the vocabulary means something else.


class Needs:
    """Every use of `terms`, and every situation in needs.csv that calls for one."""

    def __init__(self, vocabulary: Vocabulary, terms: Sequence[Term]) -> None:
        self._vocabulary = vocabulary
        self._count = len(terms)
        self._kinds: defaultdict[str, list[int]] = defaultdict(list)
        aptness: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for at, term in enumerate(terms):
            for name in vocabulary.lineage(term):
                self._kinds[name].append(at)
            for rank, (use, steps) in enumerate(vocabulary.inherited(term, "uses").items()):
                # The main use counts most, and the ordinary kind of a thing before the rare.
                aptness[use][at] = 0.94 ** (min(rank, 5) + steps / 2) * (0.85 + 0.05 * term.common)
        for situation, uses in _situations():
            for rank, use in enumerate(uses):
                for at, apt in list(aptness.get(use, {}).items()):
                    aptness[situation].setdefault(at, apt * 0.8**rank)
        self.phrases = list(aptness)
        links = [(row, at, apt) for row, apts in enumerate(aptness.values()) for at, apt in apts.items()]
        self._phrase, self._term = np.array([link[:2] for link in links], int).reshape(-1, 2).T
        self._aptness = np.array([link[2] for link in links])
        self._words = _WordIndex(self.phrases)

    def serving(self, need: str, compare: Callable[[str], Floats] | None) -> Floats:
        """A score for each term. With a model, `compare` gives a text's similarity to each of `phrases`."""
        text = gist(need)
        if not text:
            return np.zeros(self._count)
        action, mentioned = self._without_objects(text)
        said, covered = self._words.shares(text)
        scores, enough = np.sqrt(said * covered), _ENOUGH_BY_WORDS
        if compare is not None:
            similarity = compare(text)
            if mentioned:
                # Nouns dominate an embedding, and what is to be done with them matters more.
                similarity = (1 - _ACTION_SHARE) * similarity + _ACTION_SHARE * compare(action)
            scores, enough = _OVERLAP_SHARE * scores + (1 - _OVERLAP_SHARE) * similarity, _ENOUGH
        best = max(float(scores.max(initial=0)), enough + 0.01)
        bar = max(enough, best - _MARGIN)
        confidence = min(1.0, 0.6 + best - enough)
        fits = np.interp(scores, (bar - 0.15, bar, best), (0, 0.5, confidence))[self._phrase]
        fits = np.where(fits > 0.5, 0.5 + (fits - 0.5) * self._aptness, 0.98 * fits * self._aptness)
        # What a need mentions is acted on ("wash my clothes"), unless that is its very use ("watch tv").
        asked = (said > 0.99) | (scores >= max(best, _CLEAR))
        fits[np.isin(self._term, mentioned) & ~asked[self._phrase]] = 0
        served = np.zeros(self._count)
        np.maximum.at(served, self._term, fits)
        return served

    def _without_objects(self, text: str) -> tuple[str, list[int]]:
        """The text with "things" for each name in it, and every kind of what was named."""
        words = text.split()
        kinds: list[int] = []
        end = len(words)
        while end > 1:
            # The longest name that ends here. The first word is the verb: "iron a shirt".
            for start in range(max(1, end - 3), end):
                if term := self._vocabulary.find(" ".join(words[start:end])):
                    kinds += self._kinds.get(term.name, [])
                    words[start:end] = ["things"]
                    break
            end = start
        return " ".join(words), kinds


def gist(need: str) -> str:
    """A need without the asking: "throw this away" for "where can I throw this away, please?"."""
    words = split_words(need)
    telling = [at for at, word in enumerate(words) if word not in _ASKING]
    start = next((at for at in telling if words[at] not in _PARTICLES), None)
    return "" if start is None else " ".join(words[start : telling[-1] + 1])


class _WordIndex:
    """How much of each phrase a text shares, with rare words counting for more."""

    def __init__(self, phrases: Sequence[str]) -> None:
        stems = [_stems(phrase) for phrase in phrases]
        counts = Counter(stem for row in stems for stem in row)
        self._rarest = math.log(1 + len(phrases))
        self._weights = {stem: math.log(1 + len(phrases) / count) for stem, count in counts.items()}
        self._weights |= dict.fromkeys(_PARTICLES, _PARTICLE_WEIGHT)
        self._totals = np.array([max(sum(self._weights[stem] for stem in row), 1e-9) for row in stems])
        self._rows: defaultdict[str, list[int]] = defaultdict(list)
        for at, row in enumerate(stems):
            for stem in row:
                self._rows[stem].append(at)

    def shares(self, text: str) -> tuple[Floats, Floats]:
        """The share of each phrase that is in the text, and the share of the text that is in the phrase."""
        shared, total = np.zeros(len(self._totals)), 1e-9
        for stem in _stems(text):
            weight = self._weights.get(stem, self._rarest)
            shared[self._rows.get(stem, [])] += weight
            total += weight
        return shared / self._totals, shared / total


def _stems(text: str) -> set[str]:
    return {
        word if word in _PARTICLES else _LAST_LETTERS.sub("", _ENDING.sub("", word))
        for word in split_words(text)
        if word not in _ASKING
    }


def _situations() -> list[tuple[str, list[str]]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [(situation, row["uses"].split("|")) for row in rows for situation in row["situations"].split("|")]
