import json
import random

import pytest

from qsr.errors import InputError
from qsr.scene.vocabulary import load_vocabulary

COCO = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack,
umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple,
sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed,
dining table, toilet, tv, laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink,
refrigerator, book, clock, vase, scissors, teddy bear, hair drier, toothbrush"""


@pytest.fixture(scope="module")
def vocabulary():
    return load_vocabulary()


@pytest.fixture
def csv_file(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "own.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


def test_every_built_in_word_names_one_term(vocabulary):
    assert sum(term.role == "object" for term in vocabulary.terms) >= 650
    for term in vocabulary.terms:
        assert all(vocabulary.find(word) is term for word in (term.name, *term.synonyms)), term.name
        assert term.height[1] <= term.size[1], term.name


def test_every_coco_class_is_a_term(vocabulary):
    assert [name for name in COCO.split(",") if vocabulary.find(name) not in vocabulary.terms] == []


def test_the_metrics_fixtures_are_fixtures(vocabulary):
    names = "blinds, window, door, wall plug, switch, vent, handrail, stair, panel, rug, mat"
    assert {vocabulary.find(name).role for name in names.split(",")} == {"fixture"}


def test_case_and_separators_never_matter(vocabulary):
    rng = random.Random(0)
    for term in vocabulary.terms:
        spelling = rng.choice(["", "-", "_", "  "]).join(term.name.split())
        assert vocabulary.find("".join(rng.choice([c, c.upper()]) for c in spelling)) is term


@pytest.mark.parametrize(
    ("word", "name"),
    [
        ("couches", "sofa"),
        ("bookshelves", "bookshelf"),
        ("knives", "knife"),
        ("batteries", "battery"),
        ("mice", "computer mouse"),
        ("diningtables", "dining table"),
        ("rolls of tape", "roll of tape"),
        ("window blind", "blinds"),
        ("glass", "drinking glass"),
        ("glasses", "eyeglasses"),
    ],
)
def test_number_does_not_matter(vocabulary, word, name):
    assert vocabulary.find(word).name == name


def test_kinds_answer_to_broader_words_only(vocabulary):
    assert vocabulary.is_a("mini fridge", "appliances")
    assert vocabulary.is_a("couch", "settee")
    assert vocabulary.is_a("Gizmos", "gizmo")
    assert not vocabulary.is_a("cup", "mug")
    assert not vocabulary.is_a("teddy bear", "bear")
    assert vocabulary.find("") is vocabulary.find("gizmo") is None
    assert vocabulary.find("furniture") not in vocabulary.terms


def test_own_rows_add_and_override_and_survive_json(csv_file, vocabulary):
    path = csv_file("name,synonyms,parents,max_size\nwidget,gizmo|doodad,spare part,\nMug,beaker,,0.3\n")
    own = load_vocabulary([path])
    for loaded in (own, load_vocabulary(extra_terms=json.loads(json.dumps(own.own_terms)))):
        assert len(loaded.terms) == len(vocabulary.terms) + 1
        assert loaded.is_a("doodads", "spare parts")
        assert loaded.find("mug").size == (vocabulary.find("mug").size[0], 0.3)
        assert loaded.is_a("mug", "cup") and loaded.is_a("mug", "beaker")
    assert load_vocabulary().find("widget") is None


def test_a_cycle_of_parents_ends():
    own = load_vocabulary(
        extra_terms=[{"name": "foo", "parents": ["bar"]}, {"name": "bar", "parents": "foo"}]
    )
    assert own.is_a("foo", "bar") and not own.is_a("foo", "chair")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffname,max_size\r\nwidget,0.5\r\n",
        "Name;Max size;\n;;\nwidget;0,5;\n",
        "# Ours\n\nmax_size\tname\n0.5\t widget \n",
        'name, max_size\nwidget, "0.5"\nname, max_size\n',
    ],
)
def test_files_as_spreadsheets_save_them(csv_file, text):
    own = load_vocabulary([csv_file(text)])
    assert own.find("widget").size[1] == 0.5 and len(own.own_terms) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header"),
        ("widget\n", "has no header"),
        ("Our things\nname,role,role\n", "line 2: there are two 'role'"),
        ("name,max_size\nok,1\nwidget,big\n", "line 3 .*max_size must be a positive number"),
        ("name,min_size,max_size\nwidget,2,1\n", "line 2 .*greater than"),
        ("name,places\nwidget,roof\n", "line 2 .*'roof'"),
        ("name,synonyms\nwidget,gizmo,doodad\n", "line 2: a cell is under no column"),
        ("name,synonyms\n,gizmo\n", "line 2: the name is missing"),
        ('name\n"widget\n', "line 2"),
    ],
)
def test_a_bad_row_is_reported_with_its_line(csv_file, text, message):
    with pytest.raises(InputError, match=message):
        load_vocabulary([csv_file(text)])


def test_an_unreadable_file_is_reported(csv_file, tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        load_vocabulary([csv_file("name\nwidget\n", "utf-16")])
    with pytest.raises(InputError, match="cannot read"):
        load_vocabulary([tmp_path / "none.csv"])


def test_an_unknown_column_is_ignored_aloud(csv_file, caplog):
    assert load_vocabulary([csv_file("name,synonims\nwidget,gizmo\n")]).own_terms == [{"name": "widget"}]
    assert "'synonims'" in caplog.text


def test_uses_and_properties_are_inherited_unless_denied(csv_file):
    own = load_vocabulary([csv_file("name,parents,uses\nperch,stool,Lean on|not sit on\npew end,stool,\n")])
    assert own.inherited(own.find("perch"), "uses") == {"lean on": 0, "stand on": 1}
    assert own.inherited(own.find("pew end"), "uses") == {"sit on": 1, "stand on": 1}
    assert "hard" in own.inherited(own.find("perch"), "properties")


def test_every_object_has_properties_and_nearly_every_one_a_use(vocabulary):
    objects = [term for term in vocabulary.terms if term.role in ("object", "fixture")]
    assert all(vocabulary.inherited(term, "properties") for term in objects)
    assert sum(not vocabulary.inherited(term, "uses") for term in objects) < 10


def test_an_unlisted_label_has_a_head_noun(vocabulary):
    labels = ["Folded camp stool 2", "stack of chairs", "crate of apples"]
    assert [vocabulary.find_head(label).name for label in labels] == ["stool", "chair", "crate"]
    assert vocabulary.find_head("object") is vocabulary.find_head("") is None
