"""The second step of a query: pictures decide among the candidates that the map's text left."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qsr.errors import MapError
from qsr.geometry.arrays import Floats, Image
from qsr.grounding import wording
from qsr.grounding.answer import Answer, Match
from qsr.grounding.sight import OBJECT, SURROUNDINGS, Sight
from qsr.grounding.verdict import MOST_MATCHES
from qsr.models.settings import ModelSettings
from qsr.models.vectors import unit
from qsr.scene.history import History
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap

Scales = tuple[float, ...]

_SHORTLIST = 12
"""The candidates whose views are embedded. The mapper's own embedding picks them, at no cost."""

# Cosine similarities of the default model, set on `apartment`: see benchmarks/visual_search.py.
_NAME_DISCOUNT = 0.5
"""Of the likeness to the bare name, lest the plainest view of a chair win every question about chairs."""
_CLEAR_LEAD, _SOME_LEAD = 0.025, 0.01
_SAME_THING, _LIKE_THING, _PHOTO_LEAD = 0.9, 0.8, 0.055


class VisualSearch:
    def __init__(self, models: ModelSettings) -> None:
        self.sight, self._model = Sight(models), models.embedder

    def by_words(
        self, scene: SceneMap, answer: Answer, ids: Sequence[ObjectId], name: str, look: str
    ) -> Answer:
        """Settle the answer if one of these matches clearly is a `look`; else put its equals in order."""
        asked, plain = self.sight.of_phrase(look), self.sight.of_phrase(name)
        ranked = self._ranked(scene, ids, asked - _NAME_DISCOUNT * plain, (SURROUNDINGS,))
        if len(ranked) < 2:
            return answer
        (best, score, vector), lead = ranked[0], ranked[0][1] - ranked[1][1]
        # Something always leads. It has what was asked only if the words make it a better likeness.
        has_it = bool(vector @ asked > vector @ plain)
        all_seen = len(ids) < MOST_MATCHES and all(map(_history(scene).views, ids))
        if has_it and all_seen and lead >= _CLEAR_LEAD:
            first, *others = _led_by(answer.matches, [best.id])
            matches = (first._replace(reason=f'{first.reason}; it looks like "{look}"'), *others)
            text = f'I found {wording.located(best)}. Of {len(ids)}, it alone looks like "{look}".'
            return replace(answer, status="found", text=text, matches=matches, sure=(best.id,))
        equals = [item.id for item, _, _ in ranked if item.id in answer.sure]
        matches = _led_by(answer.matches, equals)
        if answer.status == "ambiguous":
            is_likely = has_it and lead >= _SOME_LEAD and best.id in equals
            hint = f" From its pictures, I would guess id {best.id}." * is_likely
            sure = tuple(match.id for match in matches if match.id in answer.sure)
            return replace(answer, text=answer.text + hint, matches=matches, sure=sure)
        if not (has_it and len(equals) > 1 and best.id in equals):
            return answer
        # Any would do, but not one that is clearly less like it.
        sure = tuple(
            item.id for item, other, _ in ranked if item.id in equals and other > score - _CLEAR_LEAD
        )
        text = f'I found {wording.located(best)}. It looks most like "{look}", but I cannot be sure.'
        return replace(answer, text=text, matches=matches, sure=sure)

    def by_photo(self, scene: SceneMap, photo: Image, ids: Sequence[ObjectId]) -> Answer:
        """Which of these objects is the thing in the middle of the photo."""
        # Without the closer scale, a neighbour that shares the object's surroundings passes for it.
        ranked = self._ranked(scene, ids, self.sight.of_photo(photo), (SURROUNDINGS, OBJECT))
        if not ranked or ranked[0][1] < _LIKE_THING:
            return Answer("not_found", "I found nothing like the photo.", scene.frame, scene.revision)
        best, likeness, _ = ranked[0]
        matches = tuple(_match(item, score) for item, score, _ in ranked if score >= _LIKE_THING)
        equals = [item for item, score, _ in ranked if score > likeness - _PHOTO_LEAD]
        answer = Answer("found", "", scene.frame, scene.revision, matches, tuple(item.id for item in equals))
        if likeness < _SAME_THING:
            text = f"I did not find the thing in the photo. The most like it is {wording.located(best)}."
            return replace(answer, status="partial", text=text, sure=())
        if len(equals) > 1:
            found = wording.listed(equals[: wording.LISTED], len(equals))
            text = f"I found {found}. They look about equally like the photo. Which do you mean?"
            return replace(answer, status="ambiguous", text=text)
        return replace(answer, text=f"I found {wording.located(best)}. It looks like the photo.")

    def _ranked(
        self, scene: SceneMap, ids: Sequence[ObjectId], query: Floats, scales: Scales
    ) -> list[tuple[SceneObject, float, Floats]]:
        """The likeliest objects, best first, each with its score and its vector."""
        mapped = _history(scene).embeddings(ids, self._model)
        if not mapped and not _history(scene).embeddings(scene.objects, self._model):
            raise MapError(
                f"no object in this map was seen with {self._model}, so it has no looks to compare"
            )
        shortlist = sorted(mapped, key=lambda id: -(mapped[id] @ query).max())[:_SHORTLIST]
        vectors = self.vectors(_history(scene), {id: mapped[id] for id in shortlist}, scales)
        scored = [
            (item, float(vector @ query), vector)
            for id, vector in zip(shortlist, vectors, strict=True)
            if (item := scene.objects.get(id))
        ]
        return sorted(scored, key=lambda entry: -entry[1])

    def vectors(self, history: History, mapped: dict[ObjectId, Floats], scales: Scales) -> list[Floats]:
        """For each object, the mean of the mapper's look and of every view at these scales."""
        views = [history.views(id) for id in mapped]
        looks = zip(mapped.values(), *(self.sight.of_objects(views, scale) for scale in scales), strict=True)
        return [unit(np.vstack(rows).mean(axis=0)) for rows in looks]


def _led_by(matches: Sequence[Match], ids: Sequence[ObjectId]) -> tuple[Match, ...]:
    """These first. The scores stay in their places, since they must fall."""
    ordered = sorted(matches, key=lambda match: ids.index(match.id) if match.id in ids else len(ids))
    return tuple(new._replace(score=old.score) for new, old in zip(ordered, matches, strict=True))


def _history(scene: SceneMap) -> History:
    if scene.history is None:
        raise MapError("this map has no pictures: only a folder that 'qsr map' made has")
    return scene.history


def _match(item: SceneObject, likeness: float) -> Match:
    reason = f"labelled {item.label}; its likeness to the photo is {likeness:.2f}"
    return Match(item.id, item.label, item.center, item.size, round(min(likeness, 1), 4), reason)
