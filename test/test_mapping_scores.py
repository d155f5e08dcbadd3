import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from qsr import QsrError, SceneMap
from qsr.evaluation.mapping import load_truth, score_map
from qsr.geometry.boxes import corners, hull, inside, iou
from qsr.scene.store import import_map


def box(id, label, x, size=(1, 1, 1), **fields):
    return {"id": id, "label": label, "center": (x, 0, 0), "size": size, **fields}


@pytest.fixture
def score(tmp_path):
    def run(mapped, objects, unlabelled=()):
        (tmp_path / "truth.json").write_text(json.dumps({"objects": objects, "unlabelled": unlabelled}))
        return score_map(SceneMap.from_objects(mapped), load_truth(tmp_path))

    return run


def test_corners_agree_with_scipy():
    rng = np.random.default_rng(0)
    centers, sizes, quaternions = rng.normal(size=(20, 3)), rng.random((20, 3)), rng.normal(size=(20, 4))
    for at, points in enumerate(corners(centers, sizes, quaternions)):
        local = Rotation.from_quat(quaternions[at]).inv().apply(points - centers[at])
        assert np.allclose(np.abs(local), sizes[at] / 2)
        assert len(np.unique(np.sign(local), axis=0)) == 8


def test_iou_agrees_with_counting_points():
    rng = np.random.default_rng(1)
    boxes = hull(rng.random((6, 4, 3)))
    within = inside(rng.random((50_000, 3)), boxes)
    counted = (within[:, :, None] & within[:, None]).sum(0) / (within[:, :, None] | within[:, None]).sum(0)
    assert np.allclose(iou(boxes, boxes), counted, atol=0.02)
    assert iou(np.zeros((1, 2, 3)), np.zeros((1, 2, 3))) == 0


def test_each_metric_on_a_worked_example(score):
    truth = [box(1, "sofa", 0), box(2, "chair", 3), box(3, "table", 6), box(4, "door", 9), box(5, "rug", 12)]
    mapped = [
        box("good", "couch", 0.1),
        box("second", "cushion", 0.3, size=(0.2, 0.2, 0.2)),
        box("misnamed", "table", 3),
        box("piece", "box", 6, size=None),
        box("door", "door", 9),
        box("unknown", "box", 15),
        box("ghost", "box", 30),
    ]
    scores = score(mapped, truth, [{"id": 6, "center": (15, 0, 0), "size": (1, 1, 1)}])
    verdicts = ["matched", "duplicate", "matched", "unmatched", "fixture", "unlabelled", "spurious"]
    assert [result.verdict for result in scores.matching] == verdicts
    assert (scores.found, scores.precision, scores.retrieval) == (2 / 3, 2 / 5, 1 / 3)
    assert (scores.duplicates, scores.spurious) == (1 / 7, 1 / 7)
    assert (scores.fixtures_found, scores.fixtures_retrieval, scores.missed) == (0.5, 0.5, (3, 5))


def test_matching_is_optimal_where_the_best_overlap_first_would_lose_one(score):
    scores = score([box(1, "box", 0.1), box(2, "box", -0.5)], [box("a", "box", 0), box("b", "box", 0.6)])
    assert [result.true_id for result in scores.matching] == ["b", "a"]


def test_boxes_are_turned_and_grown(score):
    turned = box(1, "shelf", 0, size=(0.1, 2, 1), orientation=(0, 0, 1, 1))
    assert score([turned], [box(1, "shelf", 0, size=(2, 0.1, 1))]).matching[0].iou == pytest.approx(1)
    thin = (0, 1, 1)
    shifted = score([box(1, "picture", 0.05, size=thin)], [box(1, "picture", 0, size=thin)])
    assert shifted.matching[0].iou == pytest.approx(1 / 3)


def test_an_empty_map_scores_nothing(score):
    scores = score([], [box(1, "sofa", 0)])
    assert (scores.found, scores.precision, scores.retrieval, scores.fixtures_found) == (0, 0, 0, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not JSON"),
        ("[]", "expected"),
        ('{"objects": [{"id": 1, "label": "a", "center": [0, 0, 0]}]}', "a size"),
        (json.dumps({"objects": [box(1, "a", 0)], "unlabelled": [box(2, "", "x")]}), r"unlabelled\[0\]"),
    ],
)
def test_bad_truth_is_explained(tmp_path, text, message):
    (tmp_path / "truth.json").write_text(text)
    with pytest.raises(QsrError, match=message):
        load_truth(tmp_path)


def test_the_command_gives_the_truth_full_marks(qsr_main, tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps({"objects": [box(1, "chair", 0), box(2, "armchair", 2)]}))
    import_map(tmp_path / "truth.json", tmp_path / "map")
    scores = json.loads(qsr_main("eval", "mapping", tmp_path / "map", tmp_path, "--json").stdout)
    assert [scores[key] for key in ("found", "precision", "retrieval", "duplicates", "spurious")] == [
        1,
        1,
        1,
        0,
        0,
    ]
