"""How well answers about a built map overlap the true boxes, as ScanRefer and FARM score them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qsr.errors import InputError
from qsr.evaluation.questions import _json_lines
from qsr.evaluation.truth import Truth, fixture_labels
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull, iou
from qsr.grounding.grounder import Grounder
from qsr.scene.extents import object_centers, object_corners
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap

_RANKS = 10
_FARTHEST_ANCHOR, _CLEAR_LEAD = 2.0, 0.5
"""Metres."""


@dataclass(frozen=True)
class BoxQuestion:
    text: str
    targets: Sequence[SceneObject]
    tags: Sequence[str] = ()


def make_questions(truth: Truth) -> list[BoxQuestion]:
    """One for each object, fixtures aside, that its label or its label and a nearby landmark single out."""
    by_label = defaultdict(list)
    for item in truth.objects:
        by_label[item.label].append(item)
    landmarks = [items[0] for items in by_label.values() if len(items) == 1]
    questions = []
    for label in sorted(by_label.keys() - fixture_labels(by_label)):
        if len(items := by_label[label]) == 1:
            questions.append(BoxQuestion(f"the {label}", items, ["unique"]))
            continue
        distances = np.linalg.norm(object_centers(landmarks)[:, None] - object_centers(items), axis=-1)
        nearest, second = np.sort(distances)[:, :2].T
        clear = (nearest < _FARTHEST_ANCHOR) & (second - nearest > _CLEAR_LEAD)
        for at, item in enumerate(items):
            if len(usable := np.flatnonzero(clear & (distances.argmin(axis=1) == at))):
                landmark = landmarks[usable[nearest[usable].argmin()]]
                questions.append(
                    BoxQuestion(f"the {label} closest to the {landmark.label}", [item], ["multiple"])
                )
    if not questions:
        raise InputError("no true object can be singled out by its label or a landmark; give --questions")
    return questions


def read_questions(path: Path | str, truth: Truth) -> list[BoxQuestion]:
    """JSON Lines of `text`, `targets` (true ids) and optional `tags`. Those without a target are left out."""
    objects, questions = {str(item.id): item for item in truth.objects}, []
    for line, entry in _json_lines(Path(path).expanduser()):
        text, targets, tags = entry.get("text"), entry.get("targets"), entry.get("tags") or []
        if not (isinstance(text, str) and isinstance(targets, list) and isinstance(tags, list)):
            raise InputError(f'{path}, line {line}: expected {{"text": TEXT, "targets": [ID, ...]}}')
        if missing := [id for id in targets if str(id) not in objects]:
            raise InputError(f"{path}, line {line}: the truth has no object {missing[0]!r:.60}")
        if targets:
            questions.append(BoxQuestion(text, [objects[str(id)] for id in targets], list(map(str, tags))))
    if not questions:
        raise InputError(f"{path} has no question with a target")
    return questions


def score_answers(
    scene: SceneMap, questions: Sequence[BoxQuestion], grounder: Grounder | None = None
) -> dict[str, Any]:
    grounder = grounder or Grounder()
    overlaps = np.zeros((len(questions), _RANKS))
    for row, question in zip(overlaps, questions, strict=True):
        matches = grounder.ask(scene, question.text).matches[:_RANKS]
        boxes = [item for match in matches if (item := scene.get(match.id))]
        row[: len(boxes)] = iou(hull(object_corners(boxes)), hull(object_corners(question.targets))).max(
            axis=1
        )
    tags = sorted({tag for question in questions for tag in question.tags})
    return _rates(overlaps) | {
        "tags": {tag: _rates(overlaps[[tag in question.tags for question in questions]]) for tag in tags},
        "answers": [
            {"text": question.text, "iou": round(float(row[0]), 3), "rank": int(rank) or None}
            for question, row, rank in zip(questions, overlaps, _ranks(overlaps), strict=True)
        ],
    }


def _ranks(overlaps: Floats) -> Floats:
    """Of the first match that overlaps a target, counted from 1; 0 without one."""
    hits = overlaps >= 0.25
    return np.where(hits.any(axis=1), hits.argmax(axis=1) + 1.0, 0)


def _rates(overlaps: Floats) -> dict[str, Any]:
    ranks = _ranks(overlaps)
    return {
        "questions": len(ranks),
        "acc_25": float(np.mean(ranks == 1)),
        "acc_50": float(np.mean(overlaps[:, 0] >= 0.5)),
        "recall_10": float(np.mean(ranks > 0)),
        "mrr": float(np.sum(1 / ranks[ranks > 0]) / len(ranks)),
    }
