import json

import pytest

from llm_server import LlmServer, says
from qsr.errors import InputError
from qsr.evaluation.grounding import load_questions, score_grounding

ROOM = [
    {"id": 1, "label": "mug", "center": [0, 0, 1], "color": [200, 20, 20], "predicted_label": "sofa"},
    {"id": 2, "label": "sofa", "center": [3, 0, 0.4], "predicted_label": "mug"},
    {"id": 3, "label": "door", "center": [5, 0, 1]},
]
SCENES = [{"scene": "room", "objects": ROOM}, {"scene": 7, "objects": ROOM[2:]}]


def question(text, targets, *tags, scene="room"):
    return {"scene": scene, "text": text, "targets": targets, "tags": tags}


QUESTIONS = [
    question("the mug", ["1"], "plain"),
    question("the sofa", [1, 3], "plain"),  # wrong
    question("the blue mug", [1], "test"),  # right, but refused
    question("the elephant", [2]),  # wrong and refused
    question("the elephant", []),
    question("the door", [], scene=7),  # wrong
    question("the door", [], "doubtful"),
    question("the door", [3], "train"),
]


def write(folder, scenes=SCENES, queries=QUESTIONS):
    for name, entries in (("scenes", scenes), ("queries", queries)):
        lines = [entry if isinstance(entry, str) else json.dumps(entry) for entry in entries]
        (folder / f"{name}.jsonl").write_text("\n".join([*lines, "", ""]), "utf-8-sig", newline="\r\n")
    return folder


def test_the_command_gives_the_rates_and_the_errors(qsr_main, tmp_path):
    run = qsr_main("eval", "grounding", write(tmp_path), "--json", "--errors", tmp_path / "errors")
    scores = json.loads(run.stdout)
    expected = {
        "scenes": 2,
        "questions": 6,
        "accuracy": 3 / 6,
        "strict_accuracy": 2 / 6,
        "accuracy_with_answer": 2 / 4,
        "accuracy_without_answer": 1 / 2,
        "false_refusals": 2 / 4,
        "statuses": {"found": 3, "ambiguous": 0, "partial": 1, "not_found": 2},
    }
    assert {key: scores[key] for key in expected} == expected
    assert {tag: rates["accuracy"] for tag, rates in scores["tags"].items()} == {"plain": 0.5, "test": 1}
    errors = map(json.loads, (tmp_path / "errors").read_text().splitlines())
    assert [(e["line"], e["right"]) for e in errors] == [(2, False), (3, True), (4, False), (6, False)]
    assert "100.0%" in qsr_main("eval", "grounding", tmp_path, "--split", "train").stdout


def test_the_failures_of_an_llm_are_counted(qsr_main, tmp_path):
    with LlmServer(says({"ask": "which", "target": {"name": "mug"}}), says("pardon?")) as server:
        run = qsr_main("eval", "grounding", write(tmp_path), "--json", "--llm-url", server.url)
    assert json.loads(run.stdout)["llm_failures"] == 5


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ({"split": "train"}, [8]),
        ({"split": "all"}, [1, 2, 3, 4, 5, 6, 8]),
        ({"limit": 3}, [1, 3, 5]),
        ({"labels": "predicted"}, [1, 2, 3, 4, 5]),
    ],
)
def test_which_questions_are_asked(tmp_path, options, lines):
    groups = load_questions(write(tmp_path), **options)
    assert sorted(question.line for group in groups for question in group.questions) == lines


def test_predicted_labels_replace_the_true_ones_where_there_are_any(tmp_path):
    write(tmp_path, queries=[question("the mug", [2]), question("the door", [3])])
    assert score_grounding(load_questions(tmp_path, labels="predicted")).to_dict()["accuracy"] == 1


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"queries": [QUESTIONS[0], "{"]}, r"queries\.jsonl, line 2: not JSON"),
        ({"queries": ["[]"]}, "line 1: expected one JSON object"),
        ({"queries": [{"scene": "room", "text": "a mug"}]}, "line 1: targets is missing"),
        ({"queries": [question("a mug", [9])]}, "line 1: 'room' has no object 9"),
        ({"queries": [question("a mug", [], scene="hall")]}, "line 1: .* no scene 'hall'"),
        ({"queries": QUESTIONS[-1:]}, "no questions in the split 'test'"),
        ({"scenes": [SCENES[0], SCENES[0]]}, "line 2: the scene 'room' is listed twice"),
        ({"scenes": [SCENES[0], {"scene": 7}]}, r"scenes\.jsonl, line 2: expected"),
        ({"scenes": [SCENES[0], {"scene": 7, "objects": [{"id": 1}]}]}, "line 2: .* label is missing"),
    ],
)
def test_a_bad_file_names_the_line(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        load_questions(write(tmp_path, **files))
