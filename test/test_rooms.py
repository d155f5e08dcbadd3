"""Rooms and storeys, from structure that is built by hand or from a simulated home's plan."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import qsr
from qsr.cli import app
from qsr.drawing.top_down import draw_top_down
from qsr.errors import InputError
from qsr.mapping.rooms import rename_operations, room_operations
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.store import import_map
from qsr.sim.home import make_home

VOXEL = 0.06


def slab(low, high):
    axes = (np.arange(a, b + 1e-6, VOXEL) for a, b in zip(low, high, strict=True))
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)


def row_of_rooms(count, width=4, z=0):
    """Rooms 4 m deep along x, joined by doorways whose lintels were not seen."""
    end = count * width
    walls = [slab((0, y, z), (end, y, z + 2)) for y in (0, 4)]
    walls += [slab((x, 0, z), (x, 4, z + 2)) for x in range(0, end + 1, width)]
    wall = np.concatenate(walls)
    return wall[np.abs(wall[:, 1] - 2) > 0.5], slab((0, 0, z), (end, 4, z))


def put(store, *things):
    """Adds (label, x, y, z) things, and brings the rooms up to date."""
    items = [qsr.SceneObject(id=store.new_id(), label=t[0], center=t[1:], size=(0.5,) * 3) for t in things]
    store.commit(map(Add, items), author="test")
    store.commit(room_operations(store), author="test")
    assert room_operations(store) == []
    return [store.scene.get(item.id).room for item in items]


def sense(store, wall, floor):
    chunks = {("wall", (0, 0, 0)): wall, ("floor", (0, 0, 0)): floor}
    store.commit(author="test", structure=chunks, structure_voxel_size=VOXEL)


def ask(store, question):
    answer = qsr.Grounder().ask(store.scene, question)
    return answer.status, answer.matches[0].id


@pytest.fixture
def store(tmp_path):
    with qsr.MapStore.create(tmp_path / "map") as store:
        yield store


@pytest.fixture
def flat(store):
    sense(store, *row_of_rooms(3))
    rooms = put(store, ("stove", 1, 1, 0.4), ("bed", 6, 1, 0.3), ("box", 10, 1, 0.3), ("mug", 3, 3, 1))
    assert rooms == ["kitchen", "bedroom", "room 1", "kitchen"]
    return store


@pytest.mark.parametrize("seed", range(4))
def test_a_home_gets_its_rooms_whichever_way_is_up(tmp_path, seed):
    home = make_home(seed, rooms=5)
    wall, floor = [], []
    for room in home.rooms:
        (x0, y0, _), (x1, y1, _) = room.bounds
        floor.append(slab((x0, y0, 0), (x1, y1, 0)))
        wall += [slab((x, y0, 0), (x, y1, 2)) for x in (x0, x1)]
        wall += [slab((x0, y, 0), (x1, y, 2)) for y in (y0, y1)]
    wall = np.concatenate(wall)
    for low, high in (doorway.bounds for doorway in home.doorways):
        wall = wall[~((wall > low - 0.02) & (wall < high + 0.02)).all(axis=1)]
    turn = np.array([[0.8, -0.6, 0], [0, 0, -1], [0.6, 0.8, 0]])
    with qsr.MapStore.create(tmp_path, up=turn[:, 2]) as store:
        sense(store, wall @ turn.T, np.concatenate(floor) @ turn.T)
        rooms = put(store, *((thing.label, *turn @ thing.bounds.mean(axis=0)) for thing in home.objects))
    assert np.mean([room == thing.room for room, thing in zip(rooms, home.objects, strict=True)]) > 0.95


def test_names_stay_as_the_map_grows(flat):
    assert put(flat, ("bed", 11, 3, 0.3), ("desk", 7, 3, 0.4)) == ["bedroom 2", "bedroom"]
    flat.commit([Remove(2)], author="test")
    assert put(flat, ("book", 5, 1, 0), ("book", 9, 1, 0)) == ["office", "bedroom 2"]


@pytest.mark.parametrize("name", ["Ana's: <b>`den`", "office"])
def test_a_given_name_sticks_to_the_room_and_not_to_what_leaves_it(flat, name):
    flat.commit(rename_operations(flat.scene, "Kitchen", name), author=PERSON)
    assert put(flat, ("refrigerator", 1, 3, 1)) == [name]
    flat.commit([Edit(4, {"center": (7, 3, 1)})], author="test")
    assert put(flat, ("bowl", 2, 3, 1)) == [name]
    assert flat.scene.get(4).room == "bedroom"


def test_correcting_one_object_does_not_rename_its_room(flat):
    flat.commit([Edit(4, {"room": "pantry"})], author=PERSON)
    assert put(flat, ("bowl", 2, 3, 1)) == ["kitchen"]
    assert flat.scene.get(4).room == "pantry"


@pytest.mark.parametrize(("old", "new"), [("attic", "den"), ("kitchen", " "), ("kitchen", "Bedroom")])
def test_a_bad_renaming_is_refused(flat, old, new):
    with pytest.raises(InputError):
        rename_operations(flat.scene, old, new)


def test_the_command_renames_and_lists(flat):
    result = CliRunner().invoke(app, ["rooms", str(flat.path), "--rename", "room 1", "den", "--json"])
    assert json.loads(result.stdout)["rooms"][1] == {"name": "den", "floor": None, "objects": [3]}
    assert "kitchen: 2 objects (stove, mug)" in CliRunner().invoke(app, ["rooms", str(flat.path)]).stdout


def test_storeys_have_their_own_rooms(store):
    sense(store, *map(np.concatenate, zip(row_of_rooms(2), row_of_rooms(1, width=8, z=2.8), strict=True)))
    rooms = put(store, ("bed", 1, 1, 0.3), ("lamp", 6, 1, 2.4), ("bed", 1, 1, 3.1), ("mat", 6, 1, 2.8))
    assert rooms == ["bedroom", "room 1", "bedroom 2", "bedroom 2"]
    assert [item.attributes["floor"] for item in store.scene] == ["1", "1", "2", "2"]


@pytest.mark.parametrize("facade", [0, 60])
def test_a_street_on_a_hill_has_no_rooms_and_no_storeys(store, facade):
    hill = np.array([[1, 0, 0.1], [0, 1, 0], [0, 0, 1]])
    sense(store, slab((0, 0, 0), (facade - 1, 0, 2)) @ hill, slab((0, 0, 0), (60, 4, 0)) @ hill)
    assert put(store, ("bench", 5, 2, 1), ("sofa", 55, 2, 6)) == [None, None]
    assert not any(item.attributes for item in store.scene)


def test_patches_of_floor_without_walls_are_one_room(store):
    sense(store, np.zeros((0, 3)), np.concatenate([slab((x, 0, 0), (x + 1, 1, 0)) for x in (0, 3)]))
    assert put(store, ("stove", 0, 0, 0.4), ("chair", 4, 1, 0.4)) == ["kitchen", "kitchen"]


def test_a_cupboard_too_narrow_to_enter_is_no_error(store):
    sense(store, slab((0, 0, 0), (1, 0, 2)), slab((0, 0, 0), (1, 0.3, 0)))
    assert put(store, ("box", 0.5, 0.2, 0.2)) == [None]


def test_the_text_is_grouped_and_still_takes_edits(flat, tmp_path):
    put(flat, ("tree", 40, 40, 1))
    draw_top_down(flat, tmp_path / "rooms.png")
    flat.close()
    file = flat.path / "scene.md"
    text = file.read_text()
    assert [line for line in text.splitlines() if line.startswith("#")][1:] == [
        *("# Room: bedroom", "## 2: bed", "# Room: kitchen", "## 1: stove", "## 4: mug"),
        *("# Room: room 1", "## 3: box", "# No room", "## 5: tree"),
    ]
    assert dict(import_map(file, tmp_path / "copy").objects) == dict(flat.scene.objects)
    file.write_text(text.replace("4: mug", "4: cup"))
    with qsr.MapStore.open(flat.path) as store:
        assert [change.after.label for change in store.changes_since(flat.scene.revision)] == ["cup"]


def test_questions_use_names_and_landmarks(flat):
    put(flat, ("mug", 9, 3, 1), ("microwave", 8.5, 3, 1), ("mug", 7.6, 3, 1))
    flat.commit([Edit(id, {"room": "room 1"}) for id in (3, 5, 6)], author="test")
    assert ask(flat, "the mug in the kitchen") == ("found", 4)
    assert ask(flat, "the mug in room 1") == ("found", 5)
    assert ask(flat, "the box in the kitchen") == ("partial", 3)
    assert ask(flat, "the mug in the room with a bed") == ("found", 7)
    assert ask(flat, "the bed in the room") == ("found", 2)
    flat.commit([Remove(1), Remove(4)], author="test")
    assert ask(flat, "the mug in the kitchen") == ("found", 5)
    assert "could not check" in qsr.Grounder().ask(flat.scene, "the box in the bathroom").text


def test_an_open_plan_is_divided_by_its_landmarks(store):
    sense(store, *row_of_rooms(1, width=10))
    things = [
        ("stove", 1, 1),
        ("oven", 1, 2),
        ("sofa", 9, 1),
        ("coffee table", 9, 2),
        ("mug", 2, 2),
        ("mug", 8, 2),
    ]
    assert set(put(store, *((*thing, 0.4) for thing in things))) == {"kitchen/living room"}
    assert ask(store, "the mug in the kitchen") == ("found", 5)
    assert ask(store, "the mug in the living room") == ("found", 6)
    assert ask(store, "the mug that is not in the kitchen") == ("found", 6)
