"""What a map's labels mean: what they are for, what they are like, and what else they may be called."""

import re
import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from qsr.errors import ModelError
from qsr.geometry.arrays import Floats
from qsr.grounding.needs import Needs, gist
from qsr.models.settings import ModelSettings
from qsr.scene.attributes import kind_nature, materials_in
from qsr.scene.properties import PROPERTY_WORDS, property_named
from qsr.scene.vocabulary import Vocabulary
from qsr.scene.words import split_words

if TYPE_CHECKING:
    from qsr.models.sentences import Sentences

_PATIENCE = 30.0  # Seconds that the first caller waits for a download, which then goes on behind.
_LONGEST = 300  # Characters of a need or a name that are read.
_ALIKE = 0.66  # The least similarity of two names for one thing.
_ALIKE_MARGIN = 0.08  # A name this far behind the likest in the vocabulary is another thing's.
_UNKNOWN = -1
_CIRCUMSTANCE = re.compile(r" (?:during|without|because|while|so that|in order to|away from|for an?) ")


class Meaning:
    """Each method gives a score from 0 to 1 for each of `labels`. The model is loaded on first need."""

    def __init__(self, vocabulary: Vocabulary, models: ModelSettings | None = None) -> None:
        self._vocabulary = vocabulary
        self._terms = (*vocabulary.terms, *vocabulary.categories)
        self._index = {term.name: at for at, term in enumerate(self._terms)}
        self._loader = _Loader(models or ModelSettings())
        self._kinds: dict[str, int] = {}
        self._guesses: dict[str, int] = {}
        self._natures: dict[int, dict[str, float]] = {_UNKNOWN: {}}
        self._label_vectors: dict[str, Floats] = {}
        self._served = lru_cache(64)(self._serving)
        self._stacked = lru_cache(2)(self._embedded)
        listed = {word.lower() for term in self._terms for word in term.properties}
        self.property_words = PROPERTY_WORDS | {word for word in listed if not word.startswith("not ")}
        """Single words, some hyphenated, and users' own properties. Some are names too: glass, light."""

    @property
    def problem(self) -> str | None:
        """Why only word overlap is in use, if the model was needed and could not be had."""
        return self._loader.problem

    def warm(self, labels: Sequence[str] = ()) -> None:
        """Loads the model and fills the caches, so that no question waits for them."""
        self.serves("sit on", labels)
        self.resembles("seat", labels)

    def serves(self, need: str, labels: Sequence[str]) -> Floats:
        """0.5 or more where the label serves `need`, a phrase or a sentence; the apter, the higher."""
        need, model = need[:_LONGEST], self._loader.model()
        served = self._served(need, model)
        # Circumstances drown out the need itself: "take notes during a meeting".
        core = _CIRCUMSTANCE.split(gist(need))[0]
        # One word is enough if it is the verb, as in "sit during lunch", but not in "food for a dog".
        if core != gist(need) and (len(core.split()) > 1 or not gist(need).startswith(f"{core} for a")):
            served = np.maximum(served, 0.97 * self._served(core, model))
        return np.append(served, 0.0)[self._guessed_kinds(labels)]

    def has_property(self, word: str, labels: Sequence[str], *, surely: bool = False) -> Floats:
        """1 where `word` is usual for the kind, 0 where contrary, and 0.5 where it may be either.

        With `surely`, one of several usual materials is also 0.5.
        """
        name = property_named(word)
        # A listed word never loads the model, but profits from one that is there.
        kinds = (
            self._guessed_kinds(labels) if self._loader.loaded else [self._kind(label) for label in labels]
        )
        for kind in set(kinds) - self._natures.keys():
            self._natures[kind] = kind_nature(self._vocabulary, self._terms[kind])
        natures = [self._natures[kind] for kind in kinds]
        doubted = [surely and name in (listed := materials_in(n)) and len(listed) > 1 for n in natures]
        return np.where(doubted, 0.5, [known.get(name, 0.5) for known in natures])

    def resembles(self, name: str, labels: Sequence[str]) -> Floats:
        """0.5 or more where `name` is probably another word for the label."""
        name = _plain(name)
        model = self._loader.model()
        if model is None or not name or not len(labels):
            head = name.split()[-1:]
            return np.array([0.5 * (bool(head) and _plain(label).split()[-1:] == head) for label in labels])
        vector = model.embed([name])[0]
        by_term = self._likeness(vector)
        kinds = [self._kind(label) for label in labels]
        similarity = np.append(by_term, 0.0)[kinds]
        # A label outside the vocabulary has a spelling of its own, which may be the closer.
        if own := [at for at, label in enumerate(labels) if label not in self._index]:
            similarity[own] = np.maximum(
                similarity[own], _cosines(self._stacked(model, tuple(labels[at] for at in own)), vector)
            )
        bar = min(max(_ALIKE, float(by_term.max()) - _ALIKE_MARGIN), 0.99)
        scores: Floats = np.interp(similarity, (bar - 0.3, bar, 1), (0, 0.5, 1))
        return scores

    def _serving(self, need: str, model: "Sentences | None") -> Floats:
        if model is None:
            return self._needs.serving(need, None)
        return self._needs.serving(need, lambda text: _cosines(self._phrase_vectors, model.embed([text])[0]))

    def _kind(self, label: str) -> int:
        """The index of the label's term, or else of its head noun's."""
        if label not in self._kinds:
            term = self._vocabulary.find_head(label)
            self._kinds[label] = self._index.get(term.name, _UNKNOWN) if term else _UNKNOWN
        return self._kinds[label]

    def _guessed_kinds(self, labels: Sequence[str]) -> list[int]:
        """As `_kind`, falling back on the term that the label most resembles."""
        kinds = [self._kind(label) for label in labels]
        unknown = {label for label, kind in zip(labels, kinds, strict=True) if kind == _UNKNOWN}
        if (new := sorted(unknown - self._guesses.keys())) and (model := self._loader.model()):
            for label, vector in zip(new, self._embedded(model, new), strict=True):
                likeness = self._likeness(vector)
                self._guesses[label] = int(likeness.argmax()) if likeness.max() >= _ALIKE else _UNKNOWN
        return [self._guesses.get(label, kind) for label, kind in zip(labels, kinds, strict=True)]

    def _likeness(self, vector: Floats) -> Floats:
        """The similarity of a name to the closest name or synonym of each term."""
        vectors, starts = self._name_vectors
        likeness: Floats = np.maximum.reduceat(_cosines(vectors, vector), starts)
        return likeness

    def _embedded(self, model: "Sentences", labels: Sequence[str]) -> Floats:
        if new := sorted(set(labels) - self._label_vectors.keys()):
            self._label_vectors.update(zip(new, model.embed([_plain(label) for label in new]), strict=True))
        return np.array([self._label_vectors[label] for label in labels])

    @cached_property
    def _needs(self) -> Needs:
        return Needs(self._vocabulary, self._terms)

    @cached_property
    def _phrase_vectors(self) -> Floats:
        return self._loader.embed_fixed([gist(phrase) for phrase in self._needs.phrases])

    @cached_property
    def _name_vectors(self) -> tuple[Floats, list[int]]:
        """Of every name and synonym, and the row at which each term's begin."""
        names: list[str] = []
        starts = []
        for term in self._terms:
            starts.append(len(names))
            names += map(_plain, (term.name, *term.synonyms))
        return self._loader.embed_fixed(names), starts


class _Loader:
    """Tries for the model once. A slow download goes on in the background and is taken up when it ends."""

    def __init__(self, settings: ModelSettings) -> None:
        self.problem: str | None = None
        self.loaded: Sentences | None = None
        self._settings = settings
        self._lock = threading.Lock()
        self._download: threading.Thread | None = None
        self._failure: ModelError | None = None

    def model(self) -> "Sentences | None":
        from qsr.models.sentences import Sentences  # ONNX Runtime is slow to import.

        with self._lock:
            if self._download is None:
                self._download = threading.Thread(target=self._fetch, name="sentence model", daemon=True)
                self._download.start()
                self._download.join(_PATIENCE)
            if self._download.is_alive():
                self.problem = f"the model {self._settings.sentences!r} is still downloading"
                return None
            if self.loaded is None and self._failure is None:
                try:
                    self.loaded = Sentences(self._settings)
                except ModelError as error:
                    self._failure = error
            self.problem = str(self._failure) if self._failure else None
            return self.loaded

    def embed_fixed(self, texts: Sequence[str]) -> Floats:
        if self.loaded is None:
            raise ModelError("the sentence model is not loaded")
        return self.loaded.embed_fixed(texts)

    def _fetch(self) -> None:
        from qsr.models.sentences import download

        try:
            download(self._settings)
        except ModelError as error:
            self._failure = error


def _plain(name: str) -> str:
    return " ".join(split_words(name[:_LONGEST]))


def _cosines(vectors: Floats, vector: Floats) -> Floats:
    # BLAS would share this out, and on a busy robot waiting for its threads takes longer than the sum.
    cosines: Floats = np.einsum("ij,j->i", vectors, vector)
    return cosines
