import json

import pytest

from qsr.scene.store import import_map

# Each is an id and its x. Truth 1 and 2 go, 3 to 5 move, 6 and 7 stay, and 8 was never mapped.
VISITS = {
    "first": {id: 3 * id for id in range(1, 9)},
    "second": {"3": 43, "4": 46, "5": 49, "6": 18, "7": 21, "8": 24},
    "before": {10 + id: 3 * id for id in range(1, 8)},
    "after": {12: 6, 13: 43, 24: 46, 15: 15, 16: 18},
    "elsewhere": {1: -50},
}


@pytest.fixture(scope="module")
def evaluate(qsr_main, tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    for name, places in VISITS.items():
        boxes = [
            {"id": id, "label": "box", "center": (x, 0, 0), "size": (1, 1, 1)} for id, x in places.items()
        ]
        (folder / f"{name}.json").write_text(json.dumps({"objects": boxes}))
        import_map(folder / f"{name}.json", folder / name)
    return lambda arguments: qsr_main("eval", "changes", *arguments.split(), cwd=folder)


def test_each_count_and_rate_on_a_worked_example(evaluate):
    scores = json.loads(evaluate("before after first.json second.json --json").stdout)
    assert (scores["true_objects"], scores["scored"]) == (8, 7)
    assert [scores["counts"][kind] for kind in ("removed", "moved", "unchanged")] == [2, 3, 2]
    assert scores["rates"] == {
        "changed_right": 3 / 5,
        "removed_right": 1 / 2,
        "moved_right": 2 / 3,
        "moved_same_id": 1 / 3,
        "unchanged_lost": 1 / 2,
    }


def test_the_table_gives_no_rate_for_what_did_not_happen(evaluate):
    lines = [
        " ".join(line.split()) for line in evaluate("before after first.json first.json").stdout.splitlines()
    ]
    assert {"removed right 0 of 0", "unchanged lost 57.1% 4 of 7"} <= set(lines)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("after after first.json second.json", "are one map"),
        ("elsewhere after first.json second.json", "same frame"),
        ("before after first.json third.json", "cannot read the truth"),
    ],
)
def test_a_mistake_is_explained(evaluate, arguments, message):
    result = evaluate(arguments)
    assert result.returncode and message in result.stderr and "Traceback" not in result.stderr
