"""Retrieval-augmented answers: the built-in answer retrieves, and an LLM chooses."""

import heapq
import math
from typing import TYPE_CHECKING

from qsr.grounding import wording
from qsr.grounding.answer import Answer, Match
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap

if TYPE_CHECKING:
    from qsr.grounding.llm import LlmReader

_MOST_CANDIDATES, _MOST_CONTEXT = 40, 60


def choose(
    llm: "LlmReader",
    scene: SceneMap,
    text: str,
    retrieved: Answer,
    among: set[ObjectId] | None,
    viewpoint: tuple[float, ...] | None,
) -> Answer:
    candidates = [item for match in retrieved.matches if (item := scene.get(match.id))]
    if not candidates:  # Nothing was retrieved, so offer one thing of each kind.
        candidates = list({item.label: item for item in scene if among is None or item.id in among}.values())
    if not (candidates := candidates[:_MOST_CANDIDATES]):
        return retrieved
    offered = {item.id: item for item in candidates}
    others = (item for item in scene if item.id not in offered)
    context = heapq.nsmallest(
        _MOST_CONTEXT, others, lambda item: min(math.dist(item.center, c.center) for c in candidates[:3])
    )
    chosen = [offered[id] for id in llm.choose(text, candidates, context, up=scene.up, viewpoint=viewpoint)]
    if not chosen:
        return Answer("not_found", "The LLM found nothing that fits.", scene.frame, retrieved.revision)
    matches = tuple(
        Match(
            item.id,
            item.label,
            item.center,
            item.size,
            round(1 / place, 4),
            f"labelled {item.label}; chosen by the LLM",
        )
        for place, item in enumerate(chosen, 1)
    )
    reply = f"The LLM chose {wording.listed(chosen, len(chosen))}."
    # Its word does not overrule what the map shows to be wrong, nor settle a tie that it left open.
    if retrieved.status in ("partial", "not_found"):
        return Answer("partial", f"{reply} {retrieved.text}", scene.frame, retrieved.revision, matches)
    tied = retrieved.status == "ambiguous" and len(chosen) > 1
    return Answer("ambiguous" if tied else "found", reply, scene.frame, retrieved.revision, matches)
