"""Captions each object's views with a VLM, and commits what they agree on as EDITs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from qsr.errors import InputError, LlmError, ModelError
from qsr.geometry.arrays import Floats
from qsr.mapping import consensus
from qsr.mapping.consensus import Reading
from qsr.mapping.nearby import place_of
from qsr.mapping.settings import MappingSettings
from qsr.models.embedder import Embedder
from qsr.models.pictures import decode, framed
from qsr.models.vlm import Vlm, open_vlm
from qsr.scene.captions import Caption, renamed
from qsr.scene.glimpses import Glimpse
from qsr.scene.operations import Change, Edit
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Term, load_vocabulary
from qsr.scene.words import split_words

AUTHOR = "describe"
# The label is no part of it: a model would repeat it, and so could not correct it.
QUESTION = (
    "Describe the object in the centre of the picture in one sentence: what it is, its colour, "
    "material and pattern."
)
_PATIENCE = 6
"""Requests that may fail in a row."""
_SURE_LABEL = 0.8
_LIKELY_NAMES = 5


@dataclass
class Report:
    objects: int = 0
    """Those that are done with, whether or not their views agreed."""
    requests: int = 0
    failures: int = 0
    last_failure: str = ""
    remaining: int = 0
    changes: list[Change] = field(default_factory=list)


class Captioner:
    """It may run beside a mapper, in this process or another. `vlm` replaces the one in the settings."""

    def __init__(
        self, store: MapStore, settings: MappingSettings | None = None, vlm: Vlm | None = None
    ) -> None:
        self._store, self._settings, self._vlm = store, settings or MappingSettings(), vlm
        self._vocabulary = load_vocabulary(self._settings.vocabulary, store.scene.terms)
        self.model = self._settings.captions.name
        self._failed_in_a_row = 0

    def due(self, ids: Iterable[ObjectId] | None = None, *, again: bool = False) -> list[ObjectId]:
        """Those with views to compare that this model has not seen, the best seen first."""
        scene = self._store.scene
        scene.refresh()
        quality = {}
        for item in scene if ids is None else map(self._existing, ids):
            views, done = self._views(item.id), None if again else self._store.caption(item.id)
            seen = done and done.model == self.model and any(v.keyframe in done.keyframes for v in views)
            if len(views) > 1 and not seen and not {"label", "description"} <= set(item.pinned):
                quality[item.id] = views[0].quality
        return sorted(quality, key=lambda id: -quality[id])

    def describe(self, ids: Sequence[ObjectId], on_object: Callable[[], object] = lambda: None) -> Report:
        """Commit one object at a time. Raises `ModelError` if the model failed and none was done."""
        report, self._failed_in_a_row = Report(), 0
        for id in ids:
            if self._failed_in_a_row >= _PATIENCE:
                break
            views = self._views(id)
            readings = [reading for view in views if (reading := self._caption(view, report))]
            if len(readings) > 1:
                report.changes += self._commit(id, readings, views)
                report.objects += 1
            on_object()
        report.remaining = len(ids) - report.objects
        if report.failures and not report.objects:
            raise ModelError(
                f"nothing was described: {report.failures} of {report.requests} requests to {self.model} "
                f"failed (the last: {report.last_failure})"
            )
        return report

    def _existing(self, id: ObjectId) -> SceneObject:
        if (item := self._store.scene.get(id)) is None:
            raise InputError(f"the map has no object {id!r:.60}")
        return item

    def _views(self, id: ObjectId) -> tuple[Glimpse, ...]:
        return history.views(id) if (history := self._store.scene.history) else ()

    def _caption(self, view: Glimpse, report: Report) -> Reading | None:
        if self._vlm is None:
            self._vlm = open_vlm(self._settings.captions, self._settings.models)
        report.requests += 1
        try:
            picture, _ = framed(decode(view.jpeg), view.box, 0.1, 384)
            if (reading := consensus.read(self._vlm.ask(picture, QUESTION), self._vocabulary)) is None:
                raise ModelError("the reply has no words, or loops")
        except (LlmError, ModelError, InputError) as error:
            report.failures, report.last_failure = report.failures + 1, str(error)
            self._failed_in_a_row += 1
            return None
        self._failed_in_a_row = 0
        return reading

    def _commit(self, id: ObjectId, readings: list[Reading], views: Sequence[Glimpse]) -> list[Change]:
        self._store.scene.refresh()  # The model was slow, and a mapper or a person may have been at work.
        if (item := self._store.scene.objects.get(id)) is None:
            return []
        changes: dict[str, Any] = {}
        term = consensus.agreed_name(readings, self._vocabulary)
        if term and self._is_correction(item, term):
            others = {name: chance for name, chance in item.alternatives.items() if name != term.name}
            changes = {
                "label": term.name,
                "description": renamed(item.description, item.label, term.name),
                "alternatives": {item.label: round(item.confidence / 2, 2)} | others,
            }
        label, description = changes.get("label", item.label), changes.get("description", item.description)
        earlier = self._store.caption(id) or Caption("", [])
        text = consensus.agreed_description(readings, label, self._vocabulary)
        # "Beige sofa" is no gain on the mapper's "Beige sofa, about 2 m across".
        if is_gain := not set(split_words(text)) <= set(split_words(description)):
            changes["description"] = text
        caption = Caption(
            self.model,
            [view.keyframe for view in views],
            text if is_gain else renamed(earlier.description, item.label, label),
            changes.get("label", earlier.label),
        )
        edits = (
            [Edit(id, changes, f"{len(readings)} views were captioned by {self.model}")] if changes else []
        )
        return self._store.commit(edits, author=AUTHOR, captions={id: caption})

    def _is_correction(self, item: SceneObject, term: Term) -> bool:
        """Views share their mistakes, so a new name needs support from outside the VLM as well."""
        vocabulary = self._vocabulary
        if "label" in item.pinned or item.confidence >= _SURE_LABEL or vocabulary.is_a(item.label, term.name):
            return False
        if item.size and not 0.6 * term.size[0] <= max(item.size) <= 1.4 * term.size[1]:
            return False
        low, high = place_of(item)
        for other in self._store.scene:
            if other.id != item.id and vocabulary.is_a(other.label, term.name):
                place = place_of(other)
                if (place[0] < high + 0.1).all() and (place[1] > low - 0.1).all():
                    return False  # The model named the neighbour, which is in the picture too.
        return term.name in item.alternatives or term.name in self._looks_like(item.id)

    def _looks_like(self, id: ObjectId) -> list[str]:
        """The likeliest names by the mapper's own embedding."""
        evidence = self._store.evidence(id)
        if not evidence or evidence.embedding is None:
            return []
        if evidence.embedding_model != self._settings.models.embedder:
            return []
        likeness = self._names @ np.atleast_2d(evidence.embedding).mean(axis=0)
        return [self._vocabulary.terms[at].name for at in np.argsort(-likeness)[:_LIKELY_NAMES]]

    @cached_property
    def _names(self) -> Floats:
        phrases = [f"a photo of a {term.name}." for term in self._vocabulary.terms]
        return Embedder(self._settings.models).embed_texts(phrases)
