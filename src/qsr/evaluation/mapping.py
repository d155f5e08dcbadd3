"""How well a map's objects agree with the true ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from scipy.optimize import linear_sum_assignment

from qsr.evaluation.truth import Truth, fixture_labels
from qsr.evaluation.truth import load_truth as load_truth
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull, inside, iou
from qsr.grounding.grounder import Grounder
from qsr.scene.extents import object_centers, object_corners
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap

MARGIN = 0.05
"""Metres added to each side of every box, so that thin things can overlap."""
LEAST_IOU = 0.25

Verdict = Literal["matched", "fixture", "unlabelled", "duplicate", "spurious", "unmatched"]


@dataclass(frozen=True)
class ObjectResult:
    """What became of one map object."""

    id: ObjectId
    label: str
    verdict: Verdict
    """The first three say what it matched. `unmatched` is centred in a box, but is no duplicate."""
    true_id: ObjectId | None = None
    true_label: str | None = None
    iou: float = 0.0
    """With the box it matched; 0 without one."""


@dataclass(frozen=True)
class MappingScores:
    """Rates run from 0 to 1. Those of fixtures are None when the truth has no fixtures."""

    found: float
    precision: float
    duplicates: float
    spurious: float
    retrieval: float
    fixtures_found: float | None
    fixtures_retrieval: float | None
    map_objects: int
    true_objects: int
    true_fixtures: int
    matching: tuple[ObjectResult, ...]
    missed: tuple[ObjectId, ...]
    """Ids of the true objects and fixtures that nothing matched."""
    retrieved: dict[str, bool]
    """For each true label, whether asking for it worked."""

    def to_dict(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        return {**plain, "matching": [vars(result) for result in self.matching], "missed": list(self.missed)}


def score_map(scene: SceneMap, truth: Truth) -> MappingScores:
    mapped = list(scene)
    fixtures = fixture_labels(item.label for item in truth.objects)
    matching, found = _match(mapped, truth, fixtures)
    verdicts = [result.verdict for result in matching]
    is_fixture = [item.label in fixtures for item in truth.objects]
    in_any_box = _is_within(mapped, [*truth.objects, *truth.unlabelled])
    retrieved = _retrieve(scene, truth.objects)
    return MappingScores(
        found=_share(at in found for at, fixture in enumerate(is_fixture) if not fixture) or 0.0,
        precision=_share(v == "matched" for v in verdicts if v not in ("fixture", "unlabelled")) or 0.0,
        duplicates=_share(verdict == "duplicate" for verdict in verdicts) or 0.0,
        spurious=_share(not within for within in in_any_box) or 0.0,
        retrieval=_share(hit for label, hit in retrieved.items() if label not in fixtures) or 0.0,
        fixtures_found=_share(at in found for at, fixture in enumerate(is_fixture) if fixture),
        fixtures_retrieval=_share(hit for label, hit in retrieved.items() if label in fixtures),
        map_objects=len(mapped),
        true_objects=is_fixture.count(False),
        true_fixtures=is_fixture.count(True),
        matching=matching,
        missed=tuple(item.id for at, item in enumerate(truth.objects) if at not in found),
        retrieved=retrieved,
    )


def match_objects(scene: SceneMap, truth: Truth) -> dict[ObjectId, ObjectId]:
    """The map's id for each true object that it has."""
    results = _match(list(scene), truth, set())[0]
    return {r.true_id: r.id for r in results if r.verdict == "matched" and r.true_id is not None}


def _match(
    mapped: Sequence[SceneObject], truth: Truth, fixtures: set[str]
) -> tuple[tuple[ObjectResult, ...], set[int]]:
    """Each map object's result, and the positions in `truth.objects` of those that were matched."""
    boxes = [*truth.objects, *truth.unlabelled]
    overlaps = iou(grown_hulls(mapped), grown_hulls(boxes))
    pairs = _assign(overlaps)
    found = {column for column in pairs.values() if column < len(truth.objects)}
    in_found_box = _is_within(mapped, [boxes[column] for column in found])
    in_any_box = _is_within(mapped, boxes)
    results = []
    for row, item in enumerate(mapped):
        verdict: Verdict
        if (column := pairs.get(row)) is None:
            verdict = "duplicate" if in_found_box[row] else "unmatched" if in_any_box[row] else "spurious"
            results.append(ObjectResult(item.id, item.label, verdict))
        else:
            box, overlap = boxes[column], float(overlaps[row, column])
            verdict = (
                "unlabelled" if column not in found else "fixture" if box.label in fixtures else "matched"
            )
            results.append(ObjectResult(item.id, item.label, verdict, box.id, box.label, overlap))
    return tuple(results), found


def _assign(overlaps: Floats) -> dict[int, int]:
    """Row to column: as many pairs as possible and, among such matchings, the greatest total overlap."""
    allowed = overlaps >= LEAST_IOU
    rows, columns = linear_sum_assignment(allowed * (min(overlaps.shape) + overlaps), maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if allowed[row, column]}


def _is_within(items: Sequence[SceneObject], boxes: Sequence[SceneObject]) -> list[bool]:
    """Whether each item is centred in any of `boxes`."""
    return [bool(row.any()) for row in inside(object_centers(items), grown_hulls(boxes))]


def _retrieve(scene: SceneMap, true_objects: Sequence[SceneObject]) -> dict[str, bool]:
    grounder = Grounder()
    retrieved = {}
    for label in sorted({item.label for item in true_objects}):
        first = [scene.objects[match.id] for match in grounder.ask(scene, f"the {label}").matches[:1]]
        retrieved[label] = any(_is_within(first, [item for item in true_objects if item.label == label]))
    return retrieved


def grown_hulls(boxes: Sequence[SceneObject]) -> Floats:
    return hull(object_corners(boxes), MARGIN)


def _share(outcomes: Iterable[bool]) -> float | None:
    counted = list(outcomes)
    return sum(counted) / len(counted) if counted else None
