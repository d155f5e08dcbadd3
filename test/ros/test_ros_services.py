"""/qsr/query and /qsr/edit, on an imported map."""

import json
import math

import pytest
from geometry_msgs.msg import Point
from qsr_interfaces.msg import MapUpdate, SceneObject
from qsr_interfaces.srv import Edit

import qsr
from qsr.scene.store import import_map
from qsr_ros import convert
from qsr_ros.player import start_node

OBJECTS = [
    {"id": 1, "label": "mug", "center": [1, 0, 1], "size": [0.1, 0.1, 0.1], "color": [200, 20, 20]},
    {"id": 2, "label": "mug", "center": [4, 0, 1], "size": [0.1, 0.1, 0.1], "color": [20, 20, 200]},
    {"id": "old-chair", "label": "chair", "center": [2, 2, 0]},
    {"id": 4, "label": "bowl", "center": [3, 3, 1], "room": "kitchen"},
    {"id": 5, "label": "table", "center": [4, 0, 0.475], "size": [1.2, 0.8, 0.95]},
    {"id": 6, "label": "sofa", "center": [0, 4, 0.4], "size": [2, 0.9, 0.8]},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("imported")
    (home / "objects.json").write_text(json.dumps({"objects": OBJECTS}))
    import_map(home / "objects.json", home / "map")
    return home / "map"


@pytest.fixture(scope="module")
def player(new_player, folder):
    with new_player() as player:
        player.watched += [start_node(name, {"map": str(folder)}) for name in ("mapper", "grounding")]
        yield player


def edit(player, operation, fields=(), **values):
    return player.call(Edit, "/qsr/edit", operation=operation, fields=fields, object=SceneObject(**values))


@pytest.mark.parametrize(
    ("text", "fields", "flags"),
    [
        ("the red mug", {}, []),
        ("the mug", {}, []),
        ("the green mug", {}, []),
        ("a chair", {}, []),
        ("an elephant", {}, []),
        ("", {}, []),
        ("a mug", {"viewpoint": [Point(x=5.0)]}, ["--viewpoint", 5, 0, 0]),
        (
            "the mug on my left",
            {"viewpoint": [Point(x=2.0)], "heading": [-1.5]},
            ["--viewpoint", 2, 0, 0, "--heading", -1.5],
        ),
        ("the mug", {"among": ["2"]}, ["--among", 2]),
    ],
)
def test_the_answer_is_that_of_the_command_line(player, folder, qsr_main, text, fields, flags):
    answer = player.ask(text, **fields)
    expected = json.loads(qsr_main("query", folder, text, "--json", *flags).stdout)
    for match in expected["matches"]:
        match.update(id=str(match["id"]), size=match["size"] or [0, 0, 0])

    def plain(value):
        return list(convert.xyz(value)) if hasattr(value, "x") else value

    matches = [{key: plain(getattr(m, key)) for key in expected["matches"][0]} for m in answer.matches]
    assert {key: getattr(answer, key) for key in expected} | {"matches": matches} == expected


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("the mug on the table", "2"),
        ("the mug farthest from the table", "1"),
        ("how many mugs are there?", "1"),
        ("something to drink from", "1"),
        ("anything to sit on other than a chair?", "6"),
        ("the mug that is not red", "2"),
    ],
)
def test_each_kind_of_question_is_answered_as_in_python(player, folder, text, first):
    answer, expected = player.ask(text), qsr.Grounder().ask(qsr.open_map(folder), text)
    assert (answer.status, answer.text, answer.matches[0].id) == (expected.status, expected.text, first)
    assert [(m.id, m.reason) for m in answer.matches] == [(str(m.id), m.reason) for m in expected.matches]


@pytest.mark.parametrize("fields", [{"viewpoint": [Point(x=math.nan)]}, {"heading": [1.0]}])
def test_a_bad_viewpoint_is_refused(player, fields):
    answer = player.ask("a mug", **fields)
    assert (answer.status, answer.error_code) == ("not_found", answer.BAD_REQUEST)
    assert "viewpoint" in answer.text


def test_edits_are_pinned_published_and_answered_at_once(player, folder):
    updates = []
    player.node.create_subscription(MapUpdate, "/qsr/updates", updates.append, 10)
    player.wait(lambda: player.node.count_publishers("/qsr/updates"))
    player.spin(1)
    added = edit(player, "ADD", label="kettle", center=Point(x=1.0, y=2.0))
    assert player.ask("the kettle").matches[0].id == added.id
    edit(player, "EDIT", id=added.id, label="teapot")
    assert player.ask("the teapot").matches[0].center == Point(x=1.0, y=2.0)
    edit(player, "EDIT", ["room"], id="4")
    bowl = qsr.open_map(folder).get(4)
    assert (bowl.room, "room" in bowl.pinned) == (None, True)
    removed = edit(player, "REMOVE", id=added.id)
    answer = player.ask("the teapot")
    assert (answer.status, answer.revision) == ("not_found", removed.revision)
    player.wait(lambda: len(updates) == 4)
    assert [(u.operation, u.author) for u in updates] == [
        (k, "person") for k in ("ADD", "EDIT", "EDIT", "REMOVE")
    ]
    assert "room" in updates[2].fields


@pytest.mark.parametrize(
    ("operation", "fields", "values", "cause"),
    [
        ("MOVE", [], {"id": "1"}, "ADD, EDIT or REMOVE"),
        ("EDIT", [], {"id": "99", "label": "cup"}, "no object"),
        ("EDIT", [], {"id": "1"}, "sets no field"),
        ("EDIT", ["weight"], {"id": "1"}, "'weight' is not a field"),
        ("EDIT", [], {"id": "1", "center": Point(x=math.inf)}, "center"),
        ("EDIT", [], {"id": "1", "color": [9]}, "color"),
        ("ADD", [], {}, "label"),
        ("ADD", [], {"id": "1", "label": "cup"}, "already"),
        ("REMOVE", [], {}, "no object"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(player, folder, operation, fields, values, cause):
    revision = qsr.open_map(folder).revision
    reply = edit(player, operation, fields, **values)
    assert (reply.error_code, reply.revision) == (reply.REFUSED, revision)
    assert cause in reply.error_msg
