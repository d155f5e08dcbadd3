import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from qsr.errors import InputError
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.records import PINNABLE, SceneObject
from qsr.scene.store import MapStore, open_map
from scene.map_helpers import labels, retype, thing

TRICKY = [
    "\n## 9: ghost",
    "<b>",
    "`",
    '`"',
    "- size: 1",
    ": ",
    " ",
    "7",
    "*a*",
    "[a](b)",
    "\r",
    "\u2028",
    "é",
]
names = st.lists(st.sampled_from(TRICKY) | st.text(min_size=1, max_size=4), min_size=1, max_size=3).map(
    "".join
)
texts = st.just("") | names
numbers = st.floats(-1e9, 1e9)
records = st.builds(
    SceneObject,
    id=st.integers(-5, 2**63) | names,
    label=names,
    description=texts,
    center=st.tuples(numbers, numbers, numbers),
    size=st.none() | st.tuples(*[st.floats(0, 1e9)] * 3),
    orientation=st.tuples(*[st.floats(-1, 1)] * 3, st.floats(0.1, 1)),
    color=st.none() | st.tuples(*[st.integers(0, 255)] * 3),
    room=st.none() | texts,
    confidence=st.floats(0, 1),
    alternatives=st.dictionaries(names, st.floats(0, 1), max_size=2),
    attributes=st.dictionaries(names, texts, max_size=2),
    pinned=st.lists(st.sampled_from(PINNABLE), unique=True).map(tuple),
)


@settings(
    max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(objects=st.lists(records, max_size=8, unique_by=lambda item: str(item.id)), frame=names)
def test_every_field_round_trips_and_text_stays_text(tmp_path_factory, objects, frame):
    path = tmp_path_factory.mktemp("map")
    with MapStore.create(path, frame=frame) as store:
        store.commit(map(Add, objects), author="fusion")
    for scene in (open_map(path), open_map(path / "scene.md")):
        assert (dict(scene.objects), scene.frame) == ({item.id: item for item in objects}, frame)
    text = (path / "scene.md").read_text()
    rooms = {item.room or "" for item in objects}
    assert sum(line.startswith("#") for line in text.splitlines()) == 1 + len(objects) + len(rooms) * any(
        rooms
    )
    assert "<" not in text


def test_a_typed_scene_needs_no_header_or_ids(tmp_path):
    (tmp_path / "scene.md").write_text(
        "## lamp\n* Position: (1 2 3)\n###4:desk\ncenter:1,2,3\nColour: 9,9,9\nroom:"
    )
    expected = [thing(5, "lamp"), thing(4, "desk", color=(9, 9, 9))]
    assert list(open_map(tmp_path)) == expected
    with MapStore.open(tmp_path) as store:
        assert (list(store.scene), store.text_problem, store.new_id()) == (expected, None, 6)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r").rstrip(),
        lambda text: text.replace(": ", " :\t").replace("\n", "  \n\n   "),
        lambda text: text.replace(" ", "\xa0"),
    ],
)
def test_any_editor_s_edit_is_one_operation(path, save):
    file = path / "scene.md"
    file.write_bytes(save(file.read_text().replace("chair", "guest chair")).encode())
    with MapStore.open(path) as store:
        (change,) = store.changes_since(3)
    assert (change.author, change.after) == (PERSON, thing(3, "guest chair", pinned=("label",)))


def test_a_reader_commits_edits_on_opening_and_on_refresh(path):
    retype(path, "## 2: sink\n\n- center: 1, 2, 3\n", "## lamp\n- center: 0, 0, 1\n")
    scene = open_map(path)
    assert labels(scene) == {1: "mug", 3: "chair", 4: "lamp"}
    retype(path, "4: lamp", "4: torch")
    assert scene.refresh() and scene.changed_since(5) == {4}
    assert list(open_map(path / "scene.md")) == list(scene)


def test_an_edit_of_an_old_revision_keeps_what_the_mapper_did_since(path):
    buffer = (path / "scene.md").read_text()
    with MapStore.open(path) as store:
        later = [Edit(1, {"center": (5, 5, 5)}), Remove(2), Remove(3), Add(thing(store.new_id(), "pan"))]
        store.commit(later, author="fusion")
        typed = buffer.replace("mug", "cup").replace("chair", "throne") + "## 4: lamp\n- center: 0, 0, 0\n"
        (path / "scene.md").write_text(typed)
    for scene in (open_map(path / "scene.md"), open_map(path)):
        assert labels(scene) == {1: "cup", 3: "throne", 4: "pan", 5: "lamp"}
        assert scene.get(1).center == (5, 5, 5)


def test_an_editor_that_never_reloads(path):
    scene, buffer = open_map(path), (path / "scene.md").read_text()

    def save(text):
        (path / "scene.md").write_text(text)
        scene.refresh()
        return labels(scene)

    lamp = "## 1000: lamp\n- center: 0, 0, 0\n"
    assert save(buffer.replace("mug", "cup") + lamp) == {1: "cup", 2: "sink", 3: "chair", 1000: "lamp"}
    assert save(buffer + lamp.replace("lamp", "torch")) == {1: "mug", 2: "sink", 3: "chair", 1000: "torch"}
    assert save(buffer[: buffer.index("## 3")]) == {1: "mug", 2: "sink"}
    assert save(buffer) == {1: "mug", 2: "sink", 3: "chair"}


def test_an_id_that_a_mapper_holds_is_not_given_to_a_typed_entry(store):
    held, text = store.new_id(), (store.path / "scene.md").read_text()
    for label in ("lamp", "torch"):
        (store.path / "scene.md").write_text(f"{text}## {held}: {label}\n- center: 0, 0, 0\n")
        store.scene.refresh()
    store.commit([Add(thing(held, "pan"))], author="fusion")
    assert labels(store.scene) == {1: "mug", 2: "sink", 3: "chair", 4: "pan", 5: "torch"}


def test_deleting_the_pin_frees_the_field(path):
    retype(path, "mug", "cup")
    scene = open_map(path)
    retype(path, "- pinned: label\n", "")
    assert scene.refresh() and scene.get(1) == thing(1, "cup")


def test_stale_text_is_not_an_edit(path):
    stale = (path / "scene.md").read_bytes()
    with MapStore.open(path) as store:
        store.commit([Remove(1), Edit(2, {"label": "basin"}), Add(thing(4))], author="fusion")
    (path / "scene.md").write_bytes(stale)
    assert open_map(path).revision == 6
    assert labels(open_map(path / "scene.md")) == {2: "basin", 3: "chair", 4: "mug"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1, 2, 3", "1, 2", "line 11: center needs 3 numbers"),
        ("1, 2, 3", "1,5 2,5 3,5", "line 11: center needs 3 numbers"),
        ("1, 2, 3", "1, nan, 3", "line 11: center"),
        ("- center: 1, 2, 3", "", "line 9: center is missing"),
        ("- center", "- weight", "line 11: 'weight' is not a field"),
        ("## 2: sink", "## 1: sink", "line 13: the id 1 is taken by line 9"),
        ("## 2: sink", "", "line 15: center is given twice"),
        ("## 2: sink", "remember the milk", "line 13: expected"),
        ("revision: 3", "revision: 80", "line 4: this map has no revision 80"),
        ("frame: map", "frame: odom", "line 5: this map's frame"),
        ("format: 1", "format: 2", "line 3: format 2"),
    ],
)
def test_a_broken_edit_is_reported_and_kept_until_fixed(path, caplog, old, new, message):
    good = (path / "scene.md").read_text()
    retype(path, old, new)
    with MapStore.open(path) as store:
        store.commit([Edit(2, {"label": "basin"})], author="fusion")
        assert message in store.text_problem
    assert caplog.text.count(message) == 1
    assert (path / "scene.md").read_text() == good.replace(old, new, 1)
    (path / "scene.md").write_text(good.replace("mug", "cup"))
    assert labels(open_map(path)) == {1: "cup", 2: "basin", 3: "chair"}


def test_an_emptied_file_removes_nothing(path):
    (path / "scene.md").write_text("")
    assert len(open_map(path)) == 3
    with pytest.raises(InputError, match="no header"):
        open_map(path / "scene.md")


def test_an_edit_saved_during_a_rewrite_is_not_overwritten(store, monkeypatch):
    saves = [lambda: retype(store.path, "mug", "cup")]
    monkeypatch.setattr("os.fsync", lambda _: saves and saves.pop()())
    store.commit([Remove(2)], author="fusion")
    store.close()
    assert labels(open_map(store.path / "scene.md")) == {1: "cup", 3: "chair"}


def test_the_text_is_rewritten_while_the_store_is_open(store):
    store.commit([Remove(1)], author="fusion")
    for _ in range(600):
        if "mug" not in (store.path / "scene.md").read_text():
            return
        time.sleep(0.1)
    pytest.fail("scene.md was never rewritten")
