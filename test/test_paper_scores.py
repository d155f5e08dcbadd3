import json

import numpy as np
import pytest

from qsr import QsrError, SceneMap
from qsr.evaluation.answers import make_questions, read_questions, score_answers
from qsr.evaluation.mapping import score_map
from qsr.evaluation.mistakes import draw_mistakes, find_mistakes
from qsr.evaluation.points import score_points, true_owners
from qsr.evaluation.truth import Truth
from qsr.export.cloud import Points
from qsr.export.legend import numbered


def scene(*boxes):
    """Of (label, x, side), with ids from 1."""
    return SceneMap.from_objects(
        {"id": id, "label": label, "center": (x, 0, 0), "size": (side,) * 3}
        for id, (label, x, side) in enumerate(boxes, 1)
    )


def truth(*boxes):
    return Truth(list(scene(*boxes)), [])


def test_point_scores_on_a_worked_example():
    known, mapped = truth(("sofa", 0, 1), ("chair", 3, 1)), scene(("couch", 0, 1), ("oven", 3, 1))
    points = Points(np.zeros((9, 3)), ids=np.array([1, 1, 1, 1, 2, 2, 0, -1, 99]))
    scores = score_points(points, np.array([1, 1, 1, 0, 2, 2, 1, -1, 1]), numbered(mapped), known)
    assert (scores.points, scores.truth) == (8, "points")
    assert scores.macc == pytest.approx((3 / 4 + 0) / 2)
    assert scores.f_miou == pytest.approx(4 / 6 * 3 / 5)
    assert scores.instance_miou == pytest.approx((3 / 5 + 1) / 2)


def test_boxes_become_point_labels():
    known = Truth(list(scene(("shelf", 0, 1), ("book", 0, 0.1))), list(scene(("unlabelled", 3, 1))))
    points = Points(np.array([(0, 0, 0), (0.3, 0, 0), (0, 0, -0.5), (3, 0, 0), (9, 0, 0)]))
    assert true_owners(points, known, (0, 0, 1)).tolist() == [2, 1, -1, -1, 0]


def test_questions_single_out_one_object():
    known = truth(("sofa", 0, 1), ("chair", 1.5, 1), ("chair", 6, 1), ("door", 20, 1))
    asked = {question.text: question.targets[0].id for question in make_questions(known)}
    assert asked == {"the chair closest to the sofa": 2, "the sofa": 1}


def test_answer_scores_on_a_worked_example(tmp_path):
    known = truth(("sofa", 0, 1), ("chair", 2, 1), ("chair", 4, 1), ("bed", 9, 1))
    mapped = scene(("sofa", 0.5, 1), ("chair", 2, 1), ("chair", 4, 1))
    asked = [
        ("the sofa", [1]),
        ("the chair closest to the sofa", [2]),
        ("the chair closest to the sofa", [3]),
    ]
    lines = [
        json.dumps({"text": text, "targets": ids}) for text, ids in [*asked, ("the bed", [4]), ("x", [])]
    ]
    (path := tmp_path / "q.jsonl").write_text("\n".join(lines))
    scores = score_answers(mapped, read_questions(path, known))
    assert [scores[key] for key in ("acc_25", "acc_50", "recall_10", "mrr")] == [0.5, 0.25, 0.75, 0.625]
    with pytest.raises(QsrError, match="line 2: the truth has no object 2"):
        read_questions(path, truth(("sofa", 0, 1)))


def test_each_kind_of_mistake_is_told_apart_and_drawn(tmp_path):
    known = truth(("shelf", 0, 1), ("book", 0, 0.1), *[("sofa", x, 1) for x in (3, 6, 9, 12)])
    halves = [("sofa", 3 + x, 0.4) for x in (-0.2, 0.2)]
    mapped = scene(("shelf", 0, 1), *halves, ("oven", 6, 1), ("sofa", 9, 0.2), ("mug", 20, 1))
    findings = find_mistakes(mapped, known, score_map(mapped, known))
    kinds = ["right", "merged", "split", "misnamed", "misshapen", "missed", "spurious"]
    assert [finding.kind for finding in findings] == kinds
    draw_mistakes(mapped, findings, tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
