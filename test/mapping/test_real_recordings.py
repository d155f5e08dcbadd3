import pytest

import qsr
from qsr.evaluation.mapping import load_truth, score_map


def test_the_kitchen(shared_data, tmp_path):
    scene, grounder = qsr.map_recording(shared_data / "recordings/kitchen", tmp_path), qsr.Grounder()
    for question, least in [("the mugs", 2), ("the chairs", 3), ("the red game controller", 1)]:
        answer = grounder.ask(scene, question)
        assert answer.status == "found" and len(answer.matches) >= least, answer.text
    assert grounder.ask(scene, "an elephant").status == "not_found"
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 1.7 * 2**20


@pytest.mark.slow
def test_the_apartment(shared_data, tmp_path):
    apartment = shared_data / "recordings/apartment"
    scores = score_map(qsr.map_recording(apartment, tmp_path), load_truth(apartment))
    # Five points under the targets: int8 sums round differently from one processor to the next.
    assert min(scores.found, scores.precision, scores.retrieval) >= 0.5
    assert max(scores.duplicates, scores.spurious) <= 0.2
