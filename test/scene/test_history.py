import json
import time

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from qsr.cli import app
from qsr.errors import QsrError
from qsr.grounding.grounder import Grounder
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.pruning import HistoryLimits
from qsr.scene.records import Evidence, Keyframe
from qsr.scene.store import MapStore, open_map
from scene.map_helpers import labels, retype, thing

HOUR = 3600
QUARTER_TURN = (0, 0, 0.7071, 0.7071)


def mapped(store, *operations, **sensed):
    return store.commit(operations, author="fusion", **sensed)


def sighting(stamp, keyframe=1):
    return Evidence(np.zeros((1, 3)), 0.02, keyframe, stamp)


def move_frame(store):
    """A quarter turn, and 10 m along x."""
    turned = {i.id: (10 - i.center[1], i.center[0], i.center[2]) for i in store.scene}
    facing = {i.id: Rotation.from_quat(QUARTER_TURN) * Rotation.from_quat(i.orientation) for i in store.scene}
    edits = [
        Edit(id, {"center": at, "orientation": tuple(facing[id].as_quat().round(4))}, "frame moved")
        for id, at in turned.items()
    ]
    mapped(store, *edits)


def kinds(events):
    return [(event.object.id, event.kind) for event in events]


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Mapped 3 days ago, at revision 4."""
    things = [
        thing(1, "mug", center=(0, 0, 0.85), size=(0.1, 0.1, 0.1)),
        thing(2, "table", center=(0, 0, 0.4), size=(1, 1, 0.8)),
        thing(3, "chair", center=(2, 1, 0.4), size=(0.5, 0.5, 0.8)),
        thing(4, "cup", center=(5, 3, 0.9), size=(0.1, 0.1, 0.1)),
    ]
    then = time.time() - 72 * HOUR
    with MapStore.create(tmp_path / "home") as store:
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: then)
            mapped(store, *(Add(item, "first seen") for item in things), evidence={1: sighting(12.5)})
        yield store


def test_a_diff_is_the_net_change(home):
    mapped(home, Edit(1, {"center": (1, 1, 1)}, "moved"), Edit(2, {"size": (1, 1.1, 0.8)}, "seen better"))
    mapped(home, Add(thing(5)), Add(thing(6)), Remove(3, reason="gone"), Edit(4, {"label": "jar"}))
    mapped(home, Edit(1, {"center": (2, 2, 1)}, "moved"), Remove(6, 5), Edit(4, {"label": "cup"}))
    history = home.scene.history
    events = history.diff(4).events
    assert kinds(events) == [(1, "moved"), (2, "refined"), (5, "added"), (3, "removed")]
    assert (events[0].before.center, events[0].after.center) == ((0, 0, 0.85), (2, 2, 1))
    assert history.diff("2 days ago") == history.diff("4", "now") == history.diff(4)
    assert kinds(history.diff(4, 5).events) == [(1, "moved")]
    assert kinds(history.log(id="6")) == [(6, "added"), (6, "merged")]


def test_old_positions_follow_the_frame(home):
    mapped(home, Edit(1, {"center": (1, 2, 1)}, "moved"), Remove(3, reason="gone"))
    move_frame(home)
    assert home.scene.history.diff(6).events == []
    moved, removed = home.scene.history.diff(4).events
    assert [*moved.before.center, *removed.before.center] == pytest.approx([10, 0, 0.85, 9, 2, 0.4], abs=0.01)
    with pytest.raises(QsrError, match="new frame"):
        home.undo()
    home.undo(6)
    assert home.scene.get(3).center == pytest.approx((9, 2, 0.4), abs=0.01)


def test_a_frame_move_of_unknown_motion_is_admitted(store):
    mapped(store, Edit(1, {"center": (0, 0, 0)}, "moved"), Remove(2), Remove(3))
    move_frame(store)  # One point does not show a turn.
    assert "earlier frame" in Grounder().ask(store.scene, "where was the mug before?").text
    with pytest.raises(QsrError, match="old position is not known"):
        store.undo(5)


def test_undo_walks_back_and_is_logged(home):
    states = [list(home.scene)]
    home.commit([Edit(3, {"label": "guest chair"})], author=PERSON)
    states.append(list(home.scene))
    mapped(home, Remove(4, 1, "duplicate"), Add(thing(5)), Edit(5, {"label": "jar"}))
    for state in reversed(states):
        changes = home.undo()
        assert {item.id: item for item in home.scene} == {item.id: item for item in state}
    assert (changes[0].author, changes[0].operation.reason) == (PERSON, "undo of revision 5")
    home.undo(changes[0].revision)
    assert (home.scene.get(3).label, home.scene.get(3).pinned) == ("guest chair", ("label",))


def test_undo_refuses_a_conflict_whole(home):
    mapped(home, Edit(1, {"center": (1, 1, 1)}, "moved"), Remove(3, reason="gone"))
    mapped(home, Edit(1, {"center": (2, 2, 1)}, "moved"))
    mapped(home, Edit(1, {"center": (2, 2.1, 1), "color": (9, 9, 9)}, "seen better"))
    with pytest.raises(QsrError, match="moved since, in revision 7"):
        home.undo(5, batch=True)
    assert open_map(home.path).get(3) is None
    home.undo(7)
    home.undo(5, batch=True)
    assert (home.scene.get(1).center, home.scene.get(1).color) == ((0, 0, 0.85), (9, 9, 9))
    with pytest.raises(QsrError, match="nothing to undo"):
        home.undo(6)


def test_a_frame_that_keeps_moving_does_not_push_out_the_history(home):
    mapped(home, Edit(1, {"center": (2, 1, 0.9)}, "moved"), Remove(4, reason="gone"))
    for _ in range(41):
        with MapStore.open(home.path) as store:
            store.limits = HistoryLimits(recent=10, recent_seconds=0, older=40)
            move_frame(store)
    log = open_map(home.path).history.log()
    assert len(log) < 40
    moved, removed = (event for event in log if event.kind in ("moved", "removed"))
    assert moved.before.center == pytest.approx((10, 0, 0.85), abs=0.02)
    assert moved.after.center == pytest.approx((9, 2, 0.9), abs=0.02)
    assert removed.before.center == pytest.approx((7, 5, 0.9), abs=0.02)


def test_the_log_and_keyframes_level_off(path):
    follower, limits = open_map(path), HistoryLimits(recent=10, recent_seconds=0, older=8, keyframes=5)

    def refine(times):
        for _ in range(times):  # Closing brings scene.md up to date, as a second's wait does.
            with MapStore.open(path) as store:
                store.limits = limits
                for step in range(10):
                    key = store.new_keyframe_id()
                    edit = Edit(1, {"size": (1, step, key)}, "seen better")
                    mapped(store, edit, keyframes=[Keyframe(key, 0, np.eye(4), "")])
                ghost = store.new_id()
                mapped(store, Add(thing(ghost), "first seen"), Remove(ghost, reason="retracted"))

    with MapStore.open(path) as store:
        mapped(store, Edit(1, {"center": (5, 5, 5)}, "moved"), Remove(2), evidence={3: sighting(1)})
    refine(6)
    log = follower.history.log()
    assert len(log) < 25
    assert kinds(log[3:5]) == [(1, "moved"), (2, "removed")]
    assert follower.refresh()
    assert list(follower) == list(open_map(path))
    retype(path, "3: chair", "3: stool")
    with MapStore.open(path) as store:
        assert labels(store.scene) == {1: "mug", 3: "stool"}
        assert [keyframe.id for keyframe in store.keyframes()] == [1, 56, 57, 58, 59, 60]
        mapped(store, *(Edit(1, {"center": (x, 0, 0)}, "moved") for x in range(30)))
    refine(2)
    assert len(follower.history.log()) < 25
    with pytest.raises(QsrError, match="reaches back only"):
        follower.history.diff(0)


@pytest.mark.parametrize("stale", [False, True])
def test_the_log_is_pruned_under_a_broken_edit_which_still_applies_once_fixed(path, stale):
    buffer = (path / "scene.md").read_text()
    if stale:  # The editor has not loaded the last rewrite.
        with MapStore.open(path) as store:
            mapped(store, Edit(1, {"size": (9, 9, 9)}, "seen better"))
    for mistake in ("- size: big", "- size: 1"):
        (path / "scene.md").write_text(buffer.replace("3: chair", f"3: stool\n\n{mistake}"))
        with MapStore.open(path) as store:
            store.limits = HistoryLimits(recent=2, recent_seconds=0, older=0)
            for size in range(20):
                mapped(store, Edit(1, {"size": (1, 1, size)}, "seen better"))
            assert len(store.changes_since(0)) <= 3
    retype(path, "- size: 1", "")
    for scene in (open_map(path), open_map(path / "scene.md")):
        assert (scene.get(3).label, scene.get(1).size) == ("stool", (1, 1, 19))


def test_the_commands(home):
    mapped(home, Edit(1, {"center": (1, 1, 1)}, "moved"), Edit(2, {"color": (1, 2, 3)}, "seen better"))
    home.commit([Edit(3, {"label": "[b]\x1b[2J"})], author=PERSON)

    def run(command, *arguments):
        return CliRunner().invoke(app, [command, str(home.path), *arguments], catch_exceptions=False).stdout

    assert "1: mug  (0.00, 0.00, 0.85) -> (1.00, 1.00, 1.00)" in run("log", "--since", "1h")
    assert "2: table" not in run("diff", "4")
    assert "2: table" in run("diff", "4", "--all")
    assert "\x1b" not in run("log") + run("diff", "4")
    assert [e["kind"] for e in json.loads(run("log", "--object", "1", "--json"))["events"]] == [
        "added",
        "moved",
    ]
    assert json.loads(run("diff", "yesterday", "5", "--json"))["events"][0]["after"]["center"] == [1, 1, 1]
    assert "undo of revision 7" in run("undo")
    for bad in (
        ["diff", "soon"],
        ["diff", "5", "4"],
        ["diff", "99"],
        ["log", "--object", "9"],
        ["undo", "99"],
    ):
        with pytest.raises(QsrError):
            run(*bad)


def test_questions_about_the_past(home):
    mapped(home, Edit(3, {"center": (4, 1, 0.4)}, "moved"), Remove(1, reason="gone"))
    mapped(
        home,
        Edit(2, {"center": (0, 0.05, 0.4)}, "seen better"),
        evidence={3: sighting(time.time() - 2 * HOUR)},
    )
    grounder = Grounder()
    for question, status, *parts in [
        ("Where was the chair before?", "found", "(4.00, 1.00, 0.40)", "it was at (2.00, 1.00, 0.40)"),
        ("where was the chair 2 days ago", "found", "it was at (2.00, 1.00, 0.40)"),
        ("where was the chair a week ago", "found", "did not know it"),
        ("has the table moved?", "found", "no earlier place"),
        ("when did you last see the chair?", "found", "2 hours ago"),
        ("when did you last see the mug?", "not_found", "mug (id 1) has gone", "last saw it 3 days ago"),
        ("what happened to the mug on the table?", "not_found", "has gone"),
        ("when was the sofa last seen?", "not_found", "no sofa"),
        ("when did you last see it?", "not_found", "Which object?"),
        ("what changed in the last 10 minutes?", "found", "2 changes", "Gone: the mug", "Moved: the chair"),
        ("what's gone since yesterday", "not_found", "1 change ", "Gone: the mug"),
        ("what changed yesterday?", "not_found", "nothing changed yesterday"),
        ("the chair", "found", "I last saw it 2 hours ago."),
    ]:
        answer = grounder.ask(home.scene, question)
        assert (answer.status, [p for p in parts if p not in answer.text]) == (status, []), answer.text
        assert bool(answer.matches) == (status == "found")
    assert "has gone" in grounder.ask(home.scene, "when did you last see it?", among=[1]).text
    assert "has gone" not in grounder.ask(home.scene, "when did you last see the mug on the chair?").text
    assert "no history" in grounder.ask(open_map(home.path / "scene.md"), "what changed today?").text


def test_only_a_new_stamp_is_a_new_sighting(home):
    mapped(home, evidence={1: sighting(12.5)})
    assert "3 days ago" in Grounder().ask(home.scene, "the mug").text
    mapped(home, evidence={1: sighting(13)})
    assert "ago" not in Grounder().ask(home.scene, "the mug").text
