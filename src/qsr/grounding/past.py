"""Answers from a map's history, and the age of a sighting."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np

from qsr.errors import MapError
from qsr.grounding import wording
from qsr.grounding.answer import Answer, Match, Status
from qsr.grounding.past_questions import PastQuestion, Period
from qsr.grounding.verdict import MOST_MATCHES
from qsr.scene.events import Event, Kind, by_object
from qsr.scene.extents import object_centers
from qsr.scene.history import History
from qsr.scene.moments import ago, clock, midnight
from qsr.scene.records import Axes, ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap

Find = Callable[[SceneMap, str, set[ObjectId] | None], Answer]
"""Grounds a description in a map, among some ids or all."""

FRESH_SECONDS = 300
_NEIGHBOURHOOD = 3.0
"""Metres around a removed object in which the anchors of its description are looked for."""
_GONE_CONSIDERED = 20
_HEADINGS: dict[Kind, str] = {"removed": "Gone", "moved": "Moved", "added": "New", "edited": "Edited"}


def with_age(answer: Answer, scene: SceneMap) -> Answer:
    """Says how old the sighting of the best match is, unless it is fresh."""
    if scene.history is None or answer.status not in ("found", "partial") or not answer.matches:
        return answer
    best = answer.matches[0]
    try:
        seen = scene.history.last_seen(best.id)
    except MapError:
        return answer  # The objects are in memory, and the next refresh reports the file.
    if seen is None or time.time() - seen < FRESH_SECONDS:
        return answer
    which = "it" if len(answer.matches) == 1 else f"the {best.label} (id {best.id})"
    return replace(answer, text=f"{answer.text} I last saw {which} {ago(seen)}.")


def recall(scene: SceneMap, question: PastQuestion, among: Sequence[ObjectId] | None, find: Find) -> Answer:
    if scene.history is None:
        return _answer(scene, "not_found", "This map has no history, which only a map folder keeps.")
    if question.kind == "changes":
        return _changes(scene, scene.history, question)
    if not question.subject and not among:
        return _answer(scene, "not_found", 'Which object? Name it, as in "when did you last see the mug?"')
    return _Recollection(scene, scene.history, question, find).answer(among)


def _answer(scene: SceneMap, status: Status, text: str, matches: Sequence[Match] = ()) -> Answer:
    return Answer(status, text, scene.frame, scene.revision, tuple(matches[:MOST_MATCHES]))


def _match(item: SceneObject, reason: str) -> Match:
    return Match(item.id, item.label, item.center, item.size, 1.0, reason)


def _changes(scene: SceneMap, history: History, question: PastQuestion) -> Answer:
    period = question.period or Period("today", midnight(0))
    start, end = (datetime.fromtimestamp(t, timezone.utc) if t else None for t in (period.start, period.end))
    groups: dict[Kind, list[Event]] = {kind: [] for kind in _HEADINGS if question.only in ("", kind)}
    for story in by_object(history.log(start or 0, end)):
        if story[-1].kind in ("merged", "retracted"):
            continue
        # Not the net change: that a thing went matters, even if it had only come that day.
        latest = {e.kind: e for e in story if (e.after is None) == (not story[-1].after)}
        if telling := next((latest[kind] for kind in groups if kind in latest), None):
            groups[telling.kind].append(telling)
    sentences, matches = [], []
    for kind, events in groups.items():
        events.sort(key=lambda event: -event.revision)
        names = [f"the {event.object.label} (id {event.object.id})" for event in events[: wording.LISTED]]
        rest = f" and {len(events) - len(names):,} more" * (len(events) > len(names))
        sentences += [f"{_HEADINGS[kind]}: {', '.join(names)}{rest}."] * bool(events)
        matches += [_match(i, f"{kind} {ago(e.time)}") for e in events if (i := scene.get(e.object.id))]
    if not (total := sum(map(len, groups.values()))):
        return _answer(scene, "not_found", f"I noticed nothing {question.only or 'changed'} {period.words}.")
    text = f"I noticed {total:,} change{'s' * (total != 1)} {period.words}. {' '.join(sentences)}"
    return _answer(scene, "found" if matches else "not_found", text, matches)


class _Recollection:
    """A question about one object, which may have gone."""

    def __init__(self, scene: SceneMap, history: History, question: PastQuestion, find: Find) -> None:
        self._scene, self._history, self._question, self._find = scene, history, question, find

    def answer(self, among: Sequence[ObjectId] | None) -> Answer:
        scene = self._scene
        here = self._present(among)
        gone = self._gone(None if among is None else set(map(str, among)))
        if gone and here.status not in ("found", "ambiguous"):
            # No matches, so that nothing sends a robot to where it no longer is.
            return _answer(scene, "not_found", self._farewell(gone))
        if here.status != "found" or (item := scene.get(here.matches[0].id)) is None:
            return here
        tellings = {"seen": [self._sighting], "before": [self._earlier]}.get(
            self._question.kind, [self._earlier, self._sighting]
        )
        text = " ".join([f"I found {wording.located(item)}.", *(tell(item) for tell in tellings)])
        if gone:
            text += f" Another {gone.object.label} (id {gone.object.id}) went {ago(gone.time)}."
        return replace(here, text=text)

    def _present(self, among: Sequence[ObjectId] | None) -> Answer:
        scene = self._scene
        items = {item.id: item for item in map(scene.get, among or ()) if item}
        if self._question.subject:
            return self._find(scene, self._question.subject, None if among is None else set(items))
        matches = [_match(item, "one of those given") for item in items.values()]
        if len(matches) > 1:
            found = wording.listed(list(items.values()), len(items))
            return _answer(scene, "ambiguous", f"I found {found}. Which one?", matches)
        return _answer(scene, "found" if matches else "not_found", "I know no such object.", matches)

    def _gone(self, among: set[str] | None) -> Event | None:
        """The latest removal of something that fitted the description."""
        removals = [e for e in self._history.removals() if among is None or str(e.object.id) in among]
        if not (removals and self._question.subject):
            return next(iter(removals), None)
        # Without their anchors the right ones are only `partial`, but that narrows them down.
        likely = self._ask_of([event.object for event in removals], None).matches
        ids = {match.id for match in likely}
        removals = [event for event in removals if event.object.id in ids][:_GONE_CONSIDERED]
        if not removals:
            return None
        present = list(self._scene)
        centers, near = object_centers(present), np.zeros(len(present), bool)
        for event in removals:
            near |= np.abs(centers - event.object.center).max(axis=1, initial=0) < _NEIGHBOURHOOD
        ghosts = [event.object for event in removals]
        answer = self._ask_of([*(present[i] for i in np.flatnonzero(near)), *ghosts], {g.id for g in ghosts})
        if answer.status not in ("found", "ambiguous"):
            return None
        best = {match.id for match in answer.matches if match.score >= 0.4 * answer.matches[0].score}
        return next(event for event in removals if event.object.id in best)

    def _ask_of(self, objects: list[SceneObject], among: set[ObjectId] | None) -> Answer:
        past = SceneMap(objects, Axes(frame=self._scene.frame, up=self._scene.up))
        past.terms = self._scene.terms
        return self._find(past, self._question.subject, among)

    def _farewell(self, gone: Event) -> str:
        item = gone.object
        return (
            f"The {item.label} (id {item.id}) has gone: it was removed from the map {_when(gone.time)}."
            f" It was {_place(item, gone)}. {self._sighting(item)}"
        )

    def _sighting(self, item: SceneObject) -> str:
        seen = self._history.last_seen(item.id)
        return "I have no sighting of it." if seen is None else f"I last saw it {_when(seen)}."

    def _earlier(self, item: SceneObject) -> str:
        events, period = self._history.log(id=item.id), self._question.period
        moves = [event for event in events if event.kind == "moved"]
        if period:
            # Of a whole day, the last place it had; if it did not move since, that is the present one.
            moment = period.end or period.start
            is_over = period.end or period.words.endswith("ago")
            if is_over and events and events[0].kind == "added" and events[0].time > moment:
                return f"I did not know it {period.words}: it was added {ago(events[0].time)}."
            moves = [event for event in moves if event.time > moment][:1]
        if not moves or (before := moves[-1].before) is None:
            return "I know of no move since then." if period else "I know of no earlier place."
        return f"Before that it was {_place(before, moves[-1])}; I noticed the move {_when(moves[-1].time)}."


def _place(item: SceneObject, event: Event) -> str:
    return wording.place(item) + ", in an earlier frame of the map" * event.old_frame


def _when(moment: float) -> str:
    return f"{ago(moment)} ({clock(moment)[:-3]})"
