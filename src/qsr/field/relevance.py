"""Relevance pictures: which pixels of a view a phrase means.

The field holds no language features of its own. An instance has those that the mapper stored for its object.
"""

import math
import re
from dataclasses import replace

import cv2
import numpy as np

from qsr.errors import InputError, MapError
from qsr.field import vantage
from qsr.field.pictures import AMBER, GREEN, WIDTH, Picture, Preview
from qsr.field.previews import Previewer
from qsr.geometry.arrays import Floats
from qsr.grounding.answer import Match
from qsr.grounding.grounder import LONGEST_QUESTION
from qsr.grounding.sight import Sight
from qsr.models.vectors import unit
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap

_ANYTHING = ("object", "thing", "stuff", "texture")
"""After LERF: a phrase counts only where it fits better than these."""
_NEAR_BEST = 0.02
"""Of cosine similarity, with the default model."""
_OPENING = re.compile(r"^\s*(this is |where is |where are )?((the|an?) )?|[.?!]$", re.IGNORECASE)


def by_likeness(scene: SceneMap, text: str, sight: Sight, model: str) -> tuple[Match, ...]:
    """The objects that look most like the phrase, best first, with scores relative to the best."""
    if not text.strip() or len(text) > LONGEST_QUESTION:
        raise InputError(f"give a phrase of 1 to {LONGEST_QUESTION:,} characters")
    if not (features := scene.history.embeddings(scene.objects, model) if scene.history else {}):
        raise MapError(f"no object in this map was seen with {model}, so it has no looks to compare")
    phrases = np.array([sight.of_phrase(phrase) for phrase in (_OPENING.sub("", text), *_ANYTHING)])
    fits = {id: (unit(views) @ phrases.T).max(axis=0) for id, views in features.items()}
    likeness = {id: float(fit[0]) for id, fit in fits.items() if fit[0] > fit[1:].max()}
    best, matches = max(likeness.values(), default=0), []
    for id in sorted(likeness, key=lambda id: -likeness[id]):
        if (behind := (best - likeness[id]) / _NEAR_BEST) < 1 and (item := scene.objects.get(id)):
            reason = f"its likeness to the phrase is {likeness[id]:.3f}"
            matches.append(Match(id, item.label, item.center, item.size, round(math.exp(-behind), 4), reason))
    return tuple(matches)


def ask_field(
    previewer: Previewer,
    scene: SceneMap,
    text: str,
    *,
    alone: Sight | None = None,
    pose: Floats | None = None,
    width: int = WIDTH,
) -> Preview:
    """Lights the scene graph's answer or, given `alone`, whatever looks most like the words.

    Likeness cannot tell that a thing is there, so its status is `unverified` and never `found`.
    Without a `pose` the view is one of the first match, and with no match there is then no picture.
    """
    stage = previewer.stage(scene)
    if alone:
        matches = by_likeness(scene, text, alone, previewer.grounder.models.embedder)
        status, said = "not_found", "No object looks more like that than like anything at all."
        if matches:
            status = "unverified"
            said = f"The {matches[0].label} (id {matches[0].id}) looks most like that, but may not be it."
    else:
        answer = previewer.grounder.ask(scene, text)
        status, said, matches = answer.status, answer.text, answer.matches
        matches = tuple(m for m in matches if m.id in answer.sure) or matches
    result = Preview(status, said, scene.frame, matches, view="given")
    # A question about the past finds what is no longer there.
    present = [item for match in matches if (item := scene.objects.get(match.id))]
    if pose is None:
        if not present:
            return replace(result, view=None)
        pose, result = (
            vantage.recorded_view(stage, present[0]),
            replace(result, id=present[0].id, view="recorded"),
        )
    picture = stage.picture(pose, width)
    hidden = sum(match.id not in (*picture.masks, *picture.stale) for match in matches)
    remarks = (f"Matches that are not in this view: {hidden} of {len(matches)}.",) * bool(hidden)
    return replace(result, picture=_lit(picture, _tints(status, matches)), remarks=remarks)


def _tints(status: str, matches: tuple[Match, ...]) -> dict[ObjectId, Floats]:
    """The viewer's colours for an answer; for likeness, from blue to red."""
    if status != "unverified":
        return {match.id: np.array(GREEN if status == "found" else AMBER, float) for match in matches}
    heat = np.array([[round(235 * (1 + 0.85 * math.log(match.score))) for match in matches]], np.uint8)
    colors = cv2.applyColorMap(heat, cv2.COLORMAP_TURBO)[0, :, ::-1].astype(float)
    return {match.id: color for match, color in zip(matches, colors, strict=True)}


def _lit(picture: Picture, tints: dict[ObjectId, Floats]) -> Picture:
    """The rest is dimmed, so that no object's own colour passes for a match."""
    color = picture.color.astype(float)
    shown = np.where(
        picture.unknown[..., None], color, 0.45 * color.mean(axis=2, keepdims=True) + 0.15 * color
    )
    for id in tints.keys() & picture.masks.keys():
        mask = picture.masks[id] & ~picture.unknown
        shown[mask] = 0.45 * color[mask] + 0.55 * tints[id]
    return replace(picture, color=shown.round().astype(np.uint8))
