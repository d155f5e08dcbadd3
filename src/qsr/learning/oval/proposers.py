"""Finds and names the objects in a plain photo."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image, Mask
from qsr.learning.oval.settings import OvalSettings
from qsr.mapping.naming import Namer
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.models.pictures import framed
from qsr.models.segmenter import Segmenter
from qsr.scene.vocabulary import load_vocabulary

_SMALLEST, _LARGEST = 0.002, 0.6
"""Shares of the picture."""
_SAME, _PART = 0.7, 0.7
"""The IoU of two masks of one thing, and how much of a part lies in its whole."""
_RIVALS = 3
_THINGS = ("object", "fixture")


@dataclass(frozen=True)
class Proposal:
    label: str
    mask: Mask
    """Over the whole picture, at a lower resolution."""
    rivals: tuple[str, ...] = ()
    """Other kinds of thing that it looks like."""

    @property
    def box(self) -> list[float]:
        """Left, top, right, bottom, as fractions of the picture."""
        left, top, width, height = cv2.boundingRect(self.mask.astype(np.uint8))
        return [
            float(x) for x in np.divide([left, top, left + width, top + height], self.mask.shape[::-1] * 2)
        ]

    def close_up(self, picture: Image, margin: float, side: int) -> tuple[Image, Mask]:
        """A square picture around it, and its mask in that."""
        mask = np.asarray(cv2.resize(self.mask.astype(np.uint8) * 255, picture.shape[1::-1]), np.uint8)
        square, mask = (
            framed(image, self.box, margin, side)[0] for image in (picture, np.dstack([mask] * 3))
        )
        return square, mask[..., 0] > 160  # Above the grey that lies beyond the picture.


class Proposer:
    def __init__(self, settings: OvalSettings) -> None:
        self._settings, models = settings, settings.mapping.models
        self._segmenter, self._embedder = Segmenter(settings.segmenter, models), Embedder(models)
        self._vocabulary = load_vocabulary(settings.mapping.vocabulary)
        self._namer = Namer(self._vocabulary, self._embedder)

    def propose(self, picture: Image) -> list[Proposal]:
        """Largest first."""
        found = self._sparse(picture) if self._settings.proposer == "sparse" else self._dense(picture)
        return sorted(found, key=lambda one: -one.mask.sum())[: self._settings.most_objects]

    def _sparse(self, picture: Image) -> list[Proposal]:
        """The detector's boxes. The embedder may narrow a name, as from chair to office chair."""
        terms = [(self._vocabulary.find(one.label), one.box) for one in self._detector.detect(picture)]
        things = [(term.name, box) for term, box in terms if term and term.role in _THINGS]
        if not things:
            return []
        masks = self._segmenter.in_boxes(picture, np.array([box for _, box in things]))
        found = _distinct([Proposal(label, mask) for (label, _), mask in zip(things, masks, strict=True)])
        return [self._named(*pair) for pair in zip(found, self._looks(picture, found), strict=True)]

    def _dense(self, picture: Image) -> list[Proposal]:
        """Every segment that is neither a piece of the building or of a person, nor part of a larger one."""
        found = _distinct([Proposal("", mask) for mask in self._segmenter.everything(picture)])
        kept: list[Proposal] = []
        for one in sorted(found, key=lambda one: -one.mask.sum()):
            is_part = any((one.mask & whole.mask).sum() > _PART * one.mask.sum() for whole in kept)
            if is_part or one.mask.mean() > _LARGEST or len(kept) == self._settings.most_objects:
                continue
            (look,) = self._looks(picture, [one])
            if self._vocabulary.terms[int(np.argmax(self._names @ look))].role in _THINGS:
                kept.append(self._named(one, look))
        return kept

    def _named(self, found: Proposal, look: Floats) -> Proposal:
        vocabulary, name = self._vocabulary, self._namer.name_by_look(look).name
        names = [name if not found.label or vocabulary.is_a(name, found.label) else found.label]
        for index in np.argsort(-(self._names @ look)):
            # The judge is to tell kinds apart, not an armchair from a dining chair.
            if (term := vocabulary.terms[index]).common > 1 and not any(
                self._akin(term.name, n) for n in names
            ):
                names.append(term.name)
            if len(names) > _RIVALS:
                break
        return Proposal(names[0], found.mask, tuple(names[1:]))

    def _akin(self, first: str, second: str) -> bool:
        kinds = [self._vocabulary.lineage(t) for t in map(self._vocabulary.find, (first, second)) if t]
        return any(term.name in kinds[0] and term.name in kinds[1] for term in self._vocabulary.terms)

    def _looks(self, picture: Image, found: list[Proposal]) -> list[Floats]:
        return self._embedder.embed_pictures(one.close_up(picture, 0.15, 224) for one in found)

    @cached_property
    def _detector(self) -> Detector:
        return Detector(self._settings.mapping.models)

    @cached_property
    def _names(self) -> Floats:
        return self._embedder.embed_texts([f"a photo of a {term.name}." for term in self._vocabulary.terms])


def _distinct(surest_first: list[Proposal]) -> list[Proposal]:
    kept: list[Proposal] = []
    for one in surest_first:
        repeats = ((one.mask & other.mask).sum() > _SAME * (one.mask | other.mask).sum() for other in kept)
        if one.mask.mean() >= _SMALLEST and not any(repeats):
            kept.append(one)
    return kept
