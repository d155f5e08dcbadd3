"""What kind of mistake a map made at each place, and a picture of them from above."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qsr.evaluation.mapping import MappingScores, grown_hulls
from qsr.evaluation.truth import Truth, true_class
from qsr.geometry.boxes import inside
from qsr.geometry.poses import levelling, transform
from qsr.scene.extents import object_centers
from qsr.scene.records import Axes, SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.surfaces import read_surfaces

COLORS = {
    "missed": "#e6002e",
    "split": "#f08c00",
    "merged": "#9c36b5",
    "misshapen": "#8a5a2b",
    "misnamed": "#1c7ed6",
    "spurious": "#0ca678",
    "right": "#b8bcc2",
}
_MERGED_SHARE = 0.5
"""Of a true box, inside the map object that swallowed it."""


@dataclass(frozen=True)
class Finding:
    kind: str
    """A key of `COLORS`."""
    box: SceneObject
    """The true object; for `spurious`, the map's."""
    mapped: tuple[SceneObject, ...] = ()
    """The map objects that stand for it."""

    def caption(self) -> str:
        label, first = self.box.label, self.mapped[0].label if self.mapped else ""
        return {
            "split": f"{label} in {len(self.mapped)}",
            "merged": f"{label} into {first}",
            "misnamed": f"{label} as {first}",
        }.get(self.kind, label)


def find_mistakes(scene: SceneMap, truth: Truth, scores: MappingScores) -> list[Finding]:
    """One finding for each true object, and one for each spurious map object."""
    mapped = [scene.objects[result.id] for result in scores.matching]
    hulls, true_hulls = grown_hulls(mapped), grown_hulls(truth.objects)
    volumes = np.ptp(true_hulls, axis=1).prod(axis=1)
    pieces: list[list[SceneObject]] = [[] for _ in truth.objects]
    holders = inside(object_centers(mapped), true_hulls)
    for item, result, holds in zip(mapped, scores.matching, holders, strict=True):
        if result.true_id is None and holds.any():
            pieces[np.where(holds, volumes, np.inf).argmin()].append(item)
    matches = {r.true_id: scene.objects[r.id] for r in scores.matching if r.verdict in ("matched", "fixture")}
    findings = []
    for true, (low, high), volume, own in zip(truth.objects, true_hulls, volumes, pieces, strict=True):
        own = [matches[true.id], *own] if true.id in matches else own
        shared = (np.minimum(high, hulls[:, 1]) - np.maximum(low, hulls[:, 0])).clip(0).prod(axis=1)
        if len(own) > 1:
            kind = "split"
        elif true.id in matches:
            kind = "right" if true_class(own[0].label, [true.label]) else "misnamed"
        elif own:
            kind = "misshapen"
        elif shared.max(initial=0) >= _MERGED_SHARE * volume:
            kind, own = "merged", [mapped[shared.argmax()]]
        else:
            kind = "missed"
        findings.append(Finding(kind, true, tuple(own)))
    return findings + [
        Finding("spurious", scene.objects[r.id]) for r in scores.matching if r.verdict == "spurious"
    ]


def count_kinds(findings: list[Finding]) -> dict[str, int]:
    counts = Counter(finding.kind for finding in findings)
    return {kind: counts[kind] for kind in COLORS}


def draw_mistakes(scene: SceneMap, findings: list[Finding], path: Path | str) -> None:
    from qsr.drawing.floor_plan import floor_plan  # Matplotlib is slow to import.
    from qsr.drawing.top_down import draw_keyed

    boxes = [
        each.box.model_copy(update={"id": at, "label": each.caption() * (each.kind != "right"), "room": None})
        for at, each in enumerate(findings)
    ]
    surfaces = read_surfaces(scene)
    walls, floor = (transform(levelling(scene.up), each)[:, :2] for each in (surfaces.wall, surfaces.floor))
    plan = replace(floor_plan(SceneMap(boxes, Axes(up=scene.up))), walls=walls, floor=floor)
    key = {f"{count} {kind}": COLORS[kind] for kind, count in count_kinds(findings).items()}
    draw_keyed(plan, path, [COLORS[each.kind] for each in findings], key)
