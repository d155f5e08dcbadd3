"""Answers questions about a map."""

import math
import threading
from collections.abc import Iterable

from qsr.errors import InputError
from qsr.grounding.answer import Answer, Match
from qsr.grounding.candidates import Candidate, named, weigh_colors
from qsr.grounding.index import SceneIndex
from qsr.grounding.question import Question, parse_question
from qsr.grounding.verdict import judge
from qsr.scene.following import collector_paused
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap, Terms
from qsr.scene.vocabulary import Vocabulary, load_vocabulary

LONGEST_QUESTION = 500
"""In characters."""


class Grounder:
    """Keep one for as long as you ask about a map: it indexes the map once, and then only what changes."""

    def __init__(self, vocabulary: Vocabulary | None = None) -> None:
        """The terms that a map was built with are always known; those of `vocabulary` override them."""
        self._own_terms = vocabulary.own_terms if vocabulary else []
        self._index: SceneIndex | None = None
        self._scene_terms: Terms = ()
        self._lock = threading.Lock()

    @collector_paused()
    def ask(
        self,
        scene: SceneMap,
        text: str,
        *,
        viewpoint: Iterable[float] | None = None,
        among: Iterable[ObjectId] | None = None,
    ) -> Answer:
        """Find what `text` describes.

        `viewpoint` is the asker's x, y, z in the map's frame; of equal matches, the nearest comes first.
        `among` limits the answer to these ids, such as those of an `ambiguous` answer.
        """
        position = None if viewpoint is None else _checked_position(viewpoint)
        if len(text) > LONGEST_QUESTION:
            reply = f"That is {len(text):,} characters long. Please ask in {LONGEST_QUESTION} or fewer."
            return Answer("not_found", reply, scene.frame, scene.revision)
        with self._lock:
            index = self._current_index(scene)
            question = parse_question(text, index.labels.is_name)
            candidates = _candidates(index, question, None if among is None else _current_ids(scene, among))
            one_meant = not (question.indefinite or index.labels.is_plural(question.name))
            revision = index.revision
        # Ties end on the id, so that an answer does not depend on the order of the map's edits.
        candidates.sort(
            key=lambda c: (
                -c.score,
                math.dist(c.item.center, position) if position else 0,
                _id_order(c.item.id),
            )
        )
        status, reply = judge(question, candidates, one_meant=one_meant, limited=among is not None)
        matches = [
            Match(c.item.id, c.item.label, c.item.center, c.item.size, c.score, c.reason) for c in candidates
        ]
        return Answer(status, reply, scene.frame, revision, tuple(matches))

    def _current_index(self, scene: SceneMap) -> SceneIndex:
        index, terms = self._index, scene.terms
        if index is None or index.scene is not scene or terms != self._scene_terms or not index.catch_up():
            index = SceneIndex(scene, load_vocabulary(extra_terms=[*terms, *self._own_terms]))
            self._index, self._scene_terms = index, terms
        return index


def _candidates(index: SceneIndex, question: Question, among: set[ObjectId] | None) -> list[Candidate]:
    """The objects that fit the question or, when none does, those that come closest."""
    name = question.name
    if not name:
        return []
    candidates = named(index, name, index.labels.answering(name), among) or named(
        index, name, index.labels.resembling(name), among
    )
    if question.colors:
        weigh_colors(candidates, question.colors)
    return [candidate for candidate in candidates if candidate.color_fits] or candidates


def _current_ids(scene: SceneMap, ids: Iterable[ObjectId]) -> set[ObjectId]:
    """Follows merges, and drops the objects that have gone since an earlier answer."""
    if isinstance(ids, str | int):
        raise InputError(f"among is a list of ids, such as [{ids!r}]")
    return {item.id for item in map(scene.get, ids) if item is not None}


def _id_order(id: ObjectId) -> tuple[int, str]:
    return (id, "") if isinstance(id, int) else (0, id)


def _checked_position(viewpoint: Iterable[float]) -> tuple[float, ...]:
    try:
        position = tuple(map(float, viewpoint))
    except (TypeError, ValueError):
        position = ()
    if len(position) != 3 or not all(map(math.isfinite, position)):
        raise InputError(f"a viewpoint is three finite numbers, x, y and z in metres, not {viewpoint!r:.60}")
    return position
