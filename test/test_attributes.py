import pytest

from qsr import Grounder, MapStore, SceneMap, SceneObject
from qsr.mapping.belongings import Belongings
from qsr.mapping.entries import corrections
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.vocabulary import load_vocabulary


def thing(id, label, center, size, **attributes):
    return {"id": id, "label": label, "center": center, "size": size, "attributes": attributes}


CHAIR, PILLOW = (0.45, 0.45, 0.9), (0.4, 0.4, 0.15)
ROOM = [
    thing(1, "sofa", (0, 0, 0.4), (2, 0.9, 0.8)),
    thing(2, "bed", (2.1, 0, 0.3), (2, 1.6, 0.6)),
    thing(3, "cushion", (0.75, 0, 0.55), PILLOW, seen="orange and white, striped, fabric")
    | {"color": (240, 130, 30)},
    thing(4, "pillow", (1.4, 0, 0.68), PILLOW) | {"color": (30, 60, 200)},
    thing(5, "dining table", (0, 4, 0.37), (1.2, 1.2, 0.74), seen="round, wooden"),
    thing(6, "chair", (0.8, 4, 0.45), CHAIR, seen="wooden"),
    thing(7, "chair", (-0.8, 4, 0.45), CHAIR, seen="plastic", material="steel"),
    thing(8, "chair", (4, 4, 0.45), CHAIR, **{"usual for chair": "leather", "belongs to": "glass desk"}),
    thing(9, "vase", (0, 4, 0.85), (0.1, 0.1, 0.2), heavy="yes"),
    thing(10, "mug", (0.3, 4, 0.8), (0.1, 0.1, 0.1), fragile="no"),
    thing(11, "potted plant", (4, 2, 0.5), (0.5, 0.5, 1)),
    thing(12, "desk", (7, 7, 0.37), (1.2, 0.6, 0.74), note="by the glass door"),
]


@pytest.fixture(scope="module")
def room():
    return Grounder(), SceneMap.from_objects(ROOM)


@pytest.mark.parametrize(
    ("text", "status", "ids"),
    [
        ("the wooden chair", "found", [6, 8]),
        ("the metal chair", "found", [7, 8]),
        ("chairs that are not wooden", "found", [7, 8]),
        ("the plastic dining table", "partial", [5]),
        ("the square dining table", "partial", [5]),
        ("the wooden desk", "found", [12]),
        ("a table that is not round", "found", [12]),
        ("the stripy pillow", "found", [3, 4]),
        ("something striped", "found", [3]),
        ("the white pillow", "found", [3]),
        ("something fragile", "found", [9]),
        ("the sofa's pillow", "found", [3]),
        ("the bed\N{RIGHT SINGLE QUOTATION MARK}s blue pillow", "found", [4]),
        ("the pillow for the bed", "found", [4]),
        ("the chairs of the dining table", "found", [7, 6]),
        ("the chair that does not belong to the dining table", "found", [8]),
        ("the old wooden dining table's metal chair", "found", [7]),
        ("a pillow for the bed", "found", [4, 3]),
        ("what belongs to the sofa?", "found", [3]),
        ("the table's vase", "found", [9]),
        ("the desk's vase", "partial", [9]),
        ("the armchair's cushion", "partial", [3, 4]),
        ("the sofa's arm", "found", [1]),
        ("the vase's on the table", "found", [9]),
        ("the plant in a dark pot", "found", [11]),
        ("somewhere to lie down for a nap", "found", [2, 1]),
    ],
)
def test_questions_by_attribute_and_owner(room, text, status, ids):
    grounder, scene = room
    answer = grounder.ask(scene, text)
    found = [match.id for match in answer.matches]
    assert (answer.status, found[0], sorted(found)) == (status, ids[0], sorted(ids)), answer.text


def test_an_answer_says_what_was_seen_instead(room):
    grounder, scene = room
    assert "but it is wooden" in grounder.ask(scene, "the plastic dining table").text
    reasons = [match.reason for match in grounder.ask(scene, "the wooden chair").matches]
    assert reasons == ["labelled chair; it is wooden", "labelled chair; its kind may be wooden"]


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        ("What is the dining table made of?", "found", "The dining table (id 5) is wooden."),
        ("what material is the desk made of", "found", "its kind is usually wooden"),
        ("what shape is the dining table?", "found", "is round"),
        ("what pattern does the sofa's pillow have?", "found", "is striped"),
        ("what pattern is the bed?", "partial", "do not know its pattern"),
        ("is the vase heavy?", "found", "Yes."),
        ("is the vase on the table breakable?", "found", "Probably."),
        ("is the mug fragile?", "found", "No."),
        ("is the dining table made of glass?", "found", "No. The dining table (id 5) is wooden."),
        ("is the sofa leather?", "partial", "Perhaps."),
        ("what is the mug for?", "found", "used to drink from"),
        ("describe the cushion", "found", "orange and white, striped, fabric"),
    ],
)
def test_facts_tell_the_object_from_its_kind(room, text, status, said):
    grounder, scene = room
    answer = grounder.ask(scene, text)
    assert answer.status == status and said in answer.text


@pytest.mark.parametrize("text", ["is the mug next to the glass?", "is there anything soft?", "what is for"])
def test_other_questions_ask_for_no_fact(room, text):
    assert not room[0].solve(room[1], text)[0].fact


def test_owners_follow_neighbours_that_move_and_go(tmp_path):
    with MapStore.create(tmp_path / "map") as store:
        belongings = Belongings(store, load_vocabulary())

        def owners(*operations, author="test"):
            store.commit(operations, author=author)
            store.commit(belongings.operations(), author="test")
            assert belongings.operations() == []
            return {i.id: i.attributes["belongs to"] for i in store.scene if "belongs to" in i.attributes}

        table = "dining table (id 5)"
        first = owners(*(Add(SceneObject(**entry)) for entry in ROOM))
        assert first == {3: "sofa (id 1)", 4: "bed (id 2)", 6: table, 7: table}
        assert owners(Remove(1), Remove(4), Edit(5, {"center": (4.8, 4, 0.37)})) == {8: table}
        assert store.scene.get(7).attributes == {"seen": "plastic", "material": "steel"}
        assert owners(Edit(8, {"attributes": {}}), author=PERSON) == {}


def stored_and_seen(stored, seen, **fields):
    entry = thing(1, "chair", (0, 0, 0), CHAIR) | {"orientation": (0, 0, 0, 1), "color": None}
    entry |= {"confidence": 0.9, "alternatives": {}, "description": "Brown wooden chair."}
    item = SceneObject(**entry | {"attributes": stored, "description": "Brown chair."} | fields)
    return corrections(item, {k: v for k, v in entry.items() if k != "id"} | {"attributes": seen})


def test_only_a_first_sight_of_an_attribute_is_an_edit():
    others = {"floor": "2", "kind": "seat", "material": "oak", "belongs to": "desk (id 2)"}
    changes = stored_and_seen(others | {"usual for stool": "portable"}, {"seen": "wooden"})
    assert changes == {"attributes": {"seen": "wooden", **others}, "description": "Brown wooden chair."}
    assert stored_and_seen({"seen": "round, wooden"}, {"seen": "wooden"}) == {}
    assert stored_and_seen({"seen": "plastic"}, {"seen": "wooden"}) == {}


def test_the_sentence_leaves_out_what_a_person_struck_out():
    changes = stored_and_seen({"material": "metal"}, {"seen": "wooden"}, pinned=("attributes",), confidence=0)
    assert changes == {"confidence": 0.9}
