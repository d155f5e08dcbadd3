"""Names a thing from its look, its size, where it is, and the detector's votes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from qsr.geometry.arrays import Floats
from qsr.mapping.pieces import Piece
from qsr.mapping.segments import Kind
from qsr.models.embedder import Embedder
from qsr.scene.terms import PLACES
from qsr.scene.vocabulary import Term, Vocabulary

SHARPNESS = 100.0
"""Log odds per unit of cosine similarity."""
_DETECTOR_ODDS = 3.0
_COMMONNESS = {1: -2.0, 2: 0.0, 3: 1.5}


@dataclass(frozen=True)
class Naming:
    term: Term
    confidence: float
    alternatives: dict[str, float]
    objectness: float
    """How likely it is a thing at all, and not a person or a piece of the building."""
    misfit: float
    """The log odds lost to size and place. A fragment looks like the whole but has not its size."""
    resembles: dict[str, float]
    """The likeliest names by look alone, with what they are kinds of."""
    kinds: frozenset[str] = frozenset()
    """Its name, and all that it is a kind of."""


class Namer:
    def __init__(self, vocabulary: Vocabulary, embedder: Embedder) -> None:
        self._vocabulary = vocabulary
        self._terms = terms = vocabulary.terms
        self._texts = embedder.embed_texts([f"a photo of a {term.name}." for term in terms])
        self._sizes, self._heights = np.log([t.size for t in terms]), np.log([t.height for t in terms])
        self._places = np.array([[place in term.places for place in PLACES] for term in terms])
        self._commonness = np.array([_COMMONNESS[term.common] for term in terms])
        self._is_object = np.array([term.role in ("object", "fixture") for term in terms])
        self._index = {term.name: index for index, term in enumerate(terms)}
        self._is_kind_of = np.zeros((len(terms), len(terms)), np.float32)
        for index, term in enumerate(terms):
            broader = [self._index[name] for name in vocabulary.lineage(term) if name in self._index]
            self._is_kind_of[index, broader] = 1

    def name_by_look(self, embedding: Floats) -> Term:
        """For a picture without depth, where size and place are unknown."""
        return self._terms[self._best(softmax(self._odds_by_look(embedding)))[0]]

    def _odds_by_look(self, embedding: Floats) -> Floats:
        odds: Floats = SHARPNESS * (self._texts @ embedding) + self._commonness
        return odds

    def _best(self, chances: Floats) -> tuple[int, float]:
        """The narrowest name that is likely enough: "chair" when the kinds of chair split the vote."""
        totals = chances.astype(np.float32) @ self._is_kind_of
        best = int(np.argmax(np.where(self._is_object, chances * np.sqrt(totals), -1)))
        return best, float(min(totals[best], 1))

    def name(self, embedding: Floats, piece: Piece, votes: Counter[str]) -> Naming:
        odds = self._odds_by_look(embedding) + self._support(votes)
        # A flat thing was found because it differs from its wall or ceiling, which still fills the picture.
        structure_odds = (
            -5.0 if piece.kind == Kind.FLAT or piece.is_picture_like else 3.0 * piece.is_outermost
        )
        by_look = softmax(odds + structure_odds * ~self._is_object)
        misfits = self._misfits(piece)
        weighed = by_look * np.exp(-misfits)
        chances = weighed / weighed.sum()
        if piece.floor is not None and piece.box.bottom > piece.floor + 0.2 and piece.length < 0.8:
            chances = self._with_detector(chances, votes, misfits, piece.box.size[0])
        best, confidence = self._best(chances)
        others = np.where(self._is_object, chances, 0)
        others[best] = 0
        return Naming(
            self._terms[best],
            confidence,
            self._likeliest(others),
            0.0 if self._is_person(piece, votes) else float(chances[self._is_object].sum()),
            float(-np.log(weighed.sum())),
            self._likeliest(by_look.astype(np.float32) @ self._is_kind_of, count=6),
            frozenset(self._vocabulary.lineage(self._terms[best])),
        )

    def _with_detector(self, chances: Floats, votes: Counter[str], misfits: Floats, width: float) -> Floats:
        """What shows of tucked-in furniture looks like nothing, or like its table: the detector leads."""
        term = self._vocabulary.find(votes.most_common(1)[0][0]) if votes else None
        if term is None or term.name not in self._index or term.places != ("floor",):
            return chances
        if width < 0.3 * term.size[0]:  # Something small that the furniture's box happened to frame.
            return chances
        own = chances * self._is_kind_of[:, self._index[term.name]]
        own[self._index[term.name]] += 1e-3
        trust = max(votes.values()) / (votes.total() + 30)
        trust *= np.sqrt(1 - self._best(chances)[1]) * (misfits[own.argmax()] < 3)
        mixed: Floats = (1 - trust) * chances + trust * own / own.sum()
        return mixed

    def _is_person(self, piece: Piece, votes: Counter[str]) -> bool:
        """By its look alone a person may pass for a jacket, so the detector decides; but a poster is flat."""
        term = self._vocabulary.find(votes.most_common(1)[0][0]) if votes else None
        return term is not None and term.role == "person" and piece.box.size[1] > 0.08

    def _likeliest(self, chances: Floats, count: int = 3) -> dict[str, float]:
        return {
            self._terms[i].name: round(float(chances[i]), 2)
            for i in np.argsort(-chances)[:count]
            if chances[i] >= 0.05
        }

    def _support(self, votes: Counter[str]) -> Floats:
        """The detector knows few names, so its vote goes to the narrower ones too."""
        support = np.zeros(len(self._terms))
        for label, count in votes.items():
            if (term := self._vocabulary.find(label)) and term.name in self._index:
                support += self._is_kind_of[:, self._index[term.name]] * count / (votes.total() + 100)
        return _DETECTOR_ODDS * support

    def _misfits(self, piece: Piece) -> Floats:
        """For each term, the log odds against it from size and place."""
        box, (_, on_wall, on_ceiling) = piece.box, piece.on_structure
        as_seen = self._size_misfits(piece.length, box.size[2])
        if piece.floor is None:
            return as_seen
        bottom, top = box.bottom - piece.floor, max(box.top - piece.floor, 0)
        # Legs are thin and often hidden, so furniture may reach down further than was seen.
        on_floor = self._size_misfits(max(piece.length, top), top) + min(
            bottom / 0.4, 2.0 if piece.length > 0.3 else 6
        )
        # A small level top on nothing is a seat whose legs were missed, and no mat or plate.
        afloat = piece.kind == Kind.TOP and piece.support is None and piece.length < 0.6 and bottom < 0.9
        places = np.column_stack([
            np.minimum(on_floor, as_seen + (0 if bottom < 0.15 else 6)),
            as_seen + (2 if bottom < 0.08 else 4 if bottom > 2.1 or afloat else 0),
            as_seen + (0 if on_wall > 0.05 else 1.5),
            as_seen + (0 if on_ceiling > 0.05 else 1 if top > 1.9 else 6),
        ])  # fmt: skip
        misfits: Floats = np.where(self._places, places, np.inf).min(axis=1)
        return misfits

    def _size_misfits(self, length: float, height: float) -> Floats:
        misfits = np.zeros(len(self._terms))
        for measured, usual in [(length, self._sizes), (height, self._heights)]:
            # Noise adds a few centimetres to a thing, and a partial view takes more away.
            over = (np.log(max(measured - 0.04, 0.001)) - usual[:, 1]).clip(0) / 0.25
            under = (usual[:, 0] - np.log(measured + 0.03)).clip(0) / 0.4
            misfits += np.minimum(over**2 + under**2, 10)
        return misfits
