import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from qsr.errors import MapError
from qsr.scene.operations import Add, Edit, Remove
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore, open_map
from scene.map_helpers import kitchen, labels, retype, thing


def test_a_map_from_dicts():
    scene = SceneMap.from_objects([{"id": 7, "label": "mug", "center": [1, 2, 3], "frames_seen": 2}])
    assert scene.get("7") == scene.objects[7] == thing(7)
    assert dict(scene.objects) == {7: thing(7)}
    assert (scene.get(8), scene.refresh(), scene.changed_since(scene.revision)) == (None, False, set())
    with pytest.raises(TypeError):
        scene.objects[8] = thing(8)


def test_a_reader_follows_commits(store):
    scene = open_map(store.path)
    untouched = scene.get(3)
    assert not scene.refresh()
    store.commit([Edit(1, {"label": "cup"}), Add(thing("dock", "dock"))], author="fusion")
    assert scene.refresh()
    store.commit([Remove(2)], author="fusion")
    assert scene.refresh()
    assert (labels(scene), scene.revision) == ({1: "cup", 3: "chair", "dock": "dock"}, 6)
    assert scene.get(3) is untouched
    assert [scene.changed_since(r) for r in (2, 3, 5, 6, 7)] == [None, {1, 2, "dock"}, {2}, set(), None]


def test_terms_travel_with_the_map(store):
    scene, terms = open_map(store.path), ({"name": "flux capacitor", "synonyms": ["fluxer"]},)
    store.set_terms(terms)
    assert scene.refresh()
    assert scene.terms == store.scene.terms == open_map(store.path).terms == terms


def test_threads_may_read_and_refresh_during_commits(store):
    scene, done = open_map(store.path), threading.Event()

    def read():
        while not done.wait(0.001):
            scene.refresh()
            assert all(id == item.id for id, item in scene.objects.items())

    with ThreadPoolExecutor(2) as pool, ExitStack() as stack:
        stack.callback(done.set)
        readers = [pool.submit(read) for _ in range(2)]
        for _ in range(57):
            store.commit([Add(thing(store.new_id()))], author="fusion")
    assert [reader.result() for reader in readers] == [None, None]
    scene.refresh()
    assert list(scene) == list(store.scene)


def test_a_replaced_map_is_followed_and_never_looks_unchanged(path, caplog):
    scene = open_map(path)
    shutil.rmtree(path)
    assert not scene.refresh() and not scene.refresh()
    assert len(scene) == 3 and caplog.text.count("Still using") == 1
    with MapStore.create(path, frame="odom") as store:
        store.commit([Add(thing(id, "box")) for id in (1, 2, 5)], author="fusion")
        assert scene.refresh()
        assert (scene.frame, labels(scene)) == ("odom", {1: "box", 2: "box", 5: "box"})
        assert scene.revision > 3 and scene.changed_since(3) is None
        indexed = scene.revision
        store.commit([Remove(5)], author="fusion")
        assert scene.refresh() and scene.changed_since(indexed) == {5}


def test_a_writer_does_not_commit_into_a_deleted_map(store):
    shutil.rmtree(store.path)
    kitchen(store.path)
    with pytest.raises(MapError, match="replaced"):
        store.commit([Remove(1)], author="fusion")
    store.close()
    assert len(open_map(store.path)) == 3


@pytest.mark.parametrize("name", ["", "scene.md"])
def test_text_alone_is_a_map(path, name):
    (path / "map.db").unlink()
    scene = open_map(path / name)
    assert not scene.refresh()
    retype(path, "mug", "cup")
    assert scene.refresh() and scene.get(1).label == "cup"
    assert scene.changed_since(3) is None
    assert [file.name for file in path.iterdir()] == ["scene.md"]


def test_a_read_only_folder_is_read_and_left_alone(path, monkeypatch, caplog):
    # Root may write anywhere, so permissions cannot make the folder read-only in every test environment.
    monkeypatch.setattr(os, "access", lambda *_: False)
    retype(path, "mug", "cup")
    before = {file: file.read_bytes() for file in path.iterdir()}
    scene = open_map(path)
    assert labels(scene)[1] == "mug" and "read-only" in caplog.text
    with pytest.raises(MapError, match="read-only"):
        MapStore.open(path)
    assert {file: file.read_bytes() for file in path.iterdir()} == before
    monkeypatch.undo()
    MapStore.open(path).close()
    assert scene.refresh() and labels(scene)[1] == "cup"


@pytest.mark.parametrize("opener", [open_map, MapStore.open])
def test_a_missing_map_is_named(tmp_path, opener):
    for path in (tmp_path, tmp_path / "nothing"):
        with pytest.raises(MapError, match="no map"):
            opener(path)
    assert not list(tmp_path.iterdir())


def test_opening_imports_nothing_heavy(path):
    code = (
        "import sys, qsr; qsr.open_map(sys.argv[1]); assert not {'scipy', 'cv2', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)
