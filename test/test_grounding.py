import json
import random
import re
import subprocess
import sys

import pytest

from qsr import Grounder, MapStore, QsrError, SceneMap, SceneObject
from qsr.scene.operations import Add, Edit, Remove
from qsr.scene.vocabulary import load_vocabulary

ROOM = [
    {"id": 1, "label": "mug", "color": (120, 25, 30), "confidence": 0.6},
    {"id": 2, "label": "mug", "color": (225, 218, 200), "confidence": 0.9},
    {"id": 3, "label": "sofa"},
    {"id": 4, "label": "armchair", "confidence": 0.85},
    {"id": 5, "label": "chair", "confidence": 0.8},
    {"id": 6, "label": "remote control", "confidence": 0.5, "alternatives": {"phone": 0.3, "wallet": 0.05}},
    {"id": 7, "label": "bottle"},
    {"id": 8, "label": "Flux_Capacitor"},
    {"id": 9, "label": "walnut desk 2"},
    {"id": 10, "label": "teddy bear"},
    {"id": 11, "label": "can"},
    {"id": 12, "label": "orange"},
    {"id": 13, "label": "dresser"},
    {"id": 14, "label": "cat"},
    {"id": "note", "label": "to do list"},
]


def scene_of(objects):
    return SceneMap.from_objects({"center": (at, 0, 0), **item} for at, item in enumerate(objects))


def outcome(answer):
    return answer.status, [match.id for match in answer.matches]


@pytest.fixture(scope="module")
def ask():
    scene, grounder = scene_of(ROOM), Grounder()
    return lambda text, **options: grounder.ask(scene, text, **options)


@pytest.mark.parametrize(
    ("text", "status", "ids"),
    [
        ("Where's the COUCH, please?", "found", [3]),
        ("can you find me a can", "found", [11]),
        ("the chest of drawers", "found", [13]),
        ("the mug", "ambiguous", [2, 1]),
        ("a mug", "found", [2, 1]),
        ("the mugs", "found", [2, 1]),
        ("cups", "found", [2, 1]),
        ("the red mug", "found", [1]),
        ("the mug that is white", "found", [2]),
        ("the blue mug", "partial", [2, 1]),
        ("the orange", "found", [12]),
        ("the orange sofa", "partial", [3]),
        ("the orange gizmo", "not_found", []),
        ("the chair", "found", [5, 4]),
        ("the phone", "found", [6]),
        ("the wallet", "partial", [6]),
        ("the water bottle", "found", [7]),
        ("flux capacitors", "found", [8]),
        ("the capacitor", "found", [8]),
        ("the flux", "partial", [8]),
        ("the table", "found", [9]),
        ("the to do list", "found", ["note"]),
        ("an elephant", "not_found", []),
        ("the bear", "partial", [10]),
        ("not the sofa", "not_found", []),
        ("the not sofa", "not_found", []),
        ("wo ist das Sofa", "partial", [3]),
        ("杯子在哪里", "not_found", []),
        ("", "not_found", []),
        ("?!", "not_found", []),
        pytest.param("sofa " * 10_000, "not_found", [], id="huge"),
    ],
)
def test_questions(ask, text, status, ids):
    assert outcome(ask(text)) == (status, ids)


def test_answers_say_why(ask):
    assert "runner-up (30% likely)" in ask("the phone").matches[0].reason
    assert "a kind of seat" in ask("a seat").matches[0].reason
    assert "is white" in ask("the blue mug").text
    assert 'could not check "wobbly"' in ask("the wobbly chair").text
    assert 'could not check "water bottle"' in ask("the water bottle").text


def test_among_and_viewpoint(ask):
    assert outcome(ask("the mug", among=["1", 3, 99])) == ("found", [1])
    assert outcome(ask("the mug", among=[])) == ("not_found", [])
    twins = scene_of([{"id": 1, "label": "mug"}, {"id": 2, "label": "mug"}])
    assert outcome(Grounder().ask(twins, "a mug", viewpoint=(5, 0, 0))) == ("found", [2, 1])
    for options in ({"viewpoint": (1, 2)}, {"viewpoint": (0, 0, float("nan"))}, {"among": "12"}):
        with pytest.raises(QsrError):
            ask("the mug", **options)


def test_a_label_that_a_person_set_has_no_runners_up():
    scene = scene_of([{"id": 1, "label": "vase", "alternatives": {"mug": 0.4}, "pinned": ["label"]}])
    assert Grounder().ask(scene, "a mug").status == "not_found"


def test_every_term_is_found_first_by_its_name():
    names = [term.name for term in load_vocabulary().terms if term.role != "person"]  # Never mapped.
    scene, grounder = scene_of({"id": name, "label": name} for name in names), Grounder()
    for name in names:
        answer = grounder.ask(scene, f"where is the {name}?")
        assert (answer.status, answer.matches[0].id) == ("found", name)


def test_any_words_get_a_consistent_answer(ask):
    rng = random.Random(0)
    words = re.split(",", "the,a,red,orange,mug,sofa,can,you,of,to,not,is,s,2,flux,é,\0,'") * 2
    for _ in range(500):
        text = " ".join(rng.sample(words, rng.randint(0, 6)))
        answer = ask(text)
        scores = [match.score for match in answer.matches]
        assert (answer.status == "not_found") == (not scores)
        assert scores == sorted(scores, reverse=True) and all(0 <= score <= 1 for score in scores)


def test_following_a_map_gives_the_answers_of_a_fresh_look(tmp_path):
    rng, follower = random.Random(1), Grounder()
    labels = ["mug", "cup", "armchair", "chair", "gizmo", "blue gizmo"]
    with MapStore.create(tmp_path / "map") as store:
        for _ in range(30):
            ids = list(store.scene.objects)
            fields = {"label": rng.choice(labels), "alternatives": {rng.choice(labels): rng.random() / 2}}
            options = [Add(SceneObject(id=store.new_id(), center=(rng.random(), 0, 0), **fields))] * 2
            options += [Edit(rng.choice(ids), fields), Remove(rng.choice(ids))] if ids else []
            store.commit([rng.choice(options)], author="test")
            text = f"the {rng.choice(labels)}"
            assert follower.ask(store.scene, text) == Grounder().ask(store.scene, text)


def test_a_maps_own_terms_are_understood(tmp_path):
    grounder = Grounder(load_vocabulary(extra_terms=[{"name": "widget", "parents": "tool"}]))
    with MapStore.create(tmp_path / "map") as store:
        store.commit([Add(SceneObject(id=1, label="widget", center=(0, 0, 0)))], author="test")
        assert grounder.ask(store.scene, "the doodad").status == "not_found"
        store.set_terms([{"name": "widget", "synonyms": "doodad"}])
        assert grounder.ask(store.scene, "the doodad").status == "found"
        assert grounder.ask(store.scene, "a tool").status == "found"


def test_asking_loads_no_heavy_library():
    code = (
        "import sys, qsr; qsr.open_map; qsr.Grounder().ask(qsr.SceneMap(), 'a red mug');"
        "sys.exit(' '.join({'torch', 'scipy', 'cv2', 'matplotlib'} & set(sys.modules)) or None)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_query_command(qsr_command, tmp_path):
    with MapStore.create(tmp_path / "map") as store:
        store.commit(map(Add, scene_of(ROOM[:5])), author="test")
    (tmp_path / "own.csv").write_text("name,synonyms\nmug,brew\n")
    options = ["--among", 3, 1, "--viewpoint", 0, -1, 0, "--vocabulary", tmp_path / "own.csv", "--json"]
    answer = json.loads(qsr_command("query", tmp_path / "map", "my brew", *options).stdout)
    assert list(answer) == ["status", "text", "frame", "revision", "matches"]
    assert answer["matches"] == [
        {"id": 1, "label": "mug", "center": [0, 0, 0], "size": None, "score": 0.6, "reason": "labelled mug"}
    ]
    absent = qsr_command("query", tmp_path / "map", "an elephant")
    assert absent.returncode == 0 and absent.stdout.startswith("not_found")
    unquoted = qsr_command("query", tmp_path / "map", "red", "mug")
    assert unquoted.returncode == 1 and "in quotes" in unquoted.stderr


def test_a_sure_label_outranks_a_runner_up_that_is_spelt_as_asked():
    doubtful = {"confidence": 0.67, "alternatives": {"table": 0.15, "dining table": 0.13}}
    objects = [
        {"id": 1, "label": "chair", "center": [0, 0, 0.5], "size": [0.5, 0.5, 1], **doubtful},
        {"id": 2, "label": "dining table", "center": [1, 0, 0.4], "size": [1, 1, 0.8], "confidence": 0.9},
    ]
    answer = Grounder().ask(SceneMap.from_objects(objects), "the table")
    assert (answer.status, answer.sure) == ("found", (2,))
