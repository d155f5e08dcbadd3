"""Renaming objects and rooms in scene.md does what the commands do."""

import shutil

import pytest

from qsr.mapping.rooms import rename_operations
from qsr.scene.corrections import edit_object
from qsr.scene.operations import PERSON, Add, Edit
from qsr.scene.store import MapStore, open_map
from scene.map_helpers import retype, thing

ROOMS = {1: "den", 2: "den", 3: "kitchen", 4: "kitchen", 5: None}


@pytest.fixture
def flat(tmp_path):
    things = [
        thing(1, "armchair", room="den", size=(1, 1, 1), confidence=0.6, alternatives={"sofa": 0.3}),
        thing(2, "book", room="den"),
        thing(3, "mug", room="kitchen"),
        thing(4, "stove", room="kitchen", size=(1, 1, 1)),
        thing(5, "bench"),
    ]
    with MapStore.create(tmp_path / "flat") as store:
        store.commit(map(Add, things), author="fusion")
    return store.path


@pytest.fixture
def twin(flat, tmp_path):
    with MapStore.open(shutil.copytree(flat, tmp_path / "twin")) as store:
        yield store


def rooms(path):
    return {item.id: item.room for item in open_map(path)}


def test_a_renamed_object_keeps_its_kind_as_with_the_command(flat, twin):
    names = ["armchair", "Bob", "guest chair", "stool"]
    for old, new, kinds in zip(names, names[1:], [{"armchair": 1}, {"armchair": 1}, {}], strict=False):
        retype(flat, f"1: {old}", f"1: {new}")
        assert open_map(flat).get(1) == edit_object(twin, 1, {"label": new})
        assert twin.scene.get(1).alternatives == kinds


def test_alternatives_typed_with_the_name_stand(flat):
    retype(flat, "1: armchair", "1: Bob")
    retype(flat, "sofa: 0.3", "throne: 1")
    assert open_map(flat).get(1).alternatives == {"throne": 1}


@pytest.mark.parametrize("count", [1, -1], ids=["the heading", "replace all"])
def test_a_heading_renames_its_room_as_the_command_does(flat, twin, count):
    text = flat / "scene.md"
    text.write_text(text.read_text().replace("kitchen", "Ana's galley", count))
    twin.commit(rename_operations(twin.scene, "kitchen", "Ana's galley"), author=PERSON)
    assert list(open_map(flat)) == list(twin.scene)
    assert "kitchen" not in text.read_text()


def test_two_headings_swap(flat):
    retype(flat, "Room: kitchen", "Room:den")
    retype(flat, "Room: den", "Room: kitchen")
    assert rooms(flat) == {1: "kitchen", 2: "kitchen", 3: "den", 4: "den", 5: None}


def test_a_heading_follows_the_mapper_and_an_editor_that_never_reloads(flat):
    buffer = (flat / "scene.md").read_text()
    with MapStore.open(flat) as store:
        since = [Edit(1, {"room": "office"}), Edit(2, {"room": "office"}), Add(thing(6, room="office"))]
        store.commit(since, author="fusion")
    for name in ("study", "study", "snug", "den"):
        (flat / "scene.md").write_text(buffer.replace("Room: den", f"Room: {name}"))
        assert rooms(flat) == ROOMS | dict.fromkeys((1, 2, 6), name)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# Room: kitchen", ""),
        ("# Room: den", ""),
        ("## 4", "# Room: pantry\n## 4"),
        ("# No room", "# Room: porch"),
        ("# Room: den", "# No room"),
    ],
)
def test_other_changes_to_headings_rename_nothing(flat, old, new):
    retype(flat, old, new)
    with MapStore.open(flat) as store:
        assert (store.scene.revision, store.text_problem) == (5, None)


@pytest.mark.parametrize(("name", "message"), [("Kitchen", "another room"), ("", "a room's name cannot")])
def test_a_bad_heading_is_reported_and_kept(flat, name, message):
    retype(flat, "Room: den", f"Room: {name}")
    typed = (flat / "scene.md").read_text()
    with MapStore.open(flat) as store:
        assert f"scene.md: line 9: {message}" in store.text_problem
    assert (rooms(flat), (flat / "scene.md").read_text()) == (ROOMS, typed)
