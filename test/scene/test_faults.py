import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from qsr.errors import MapError
from qsr.scene.operations import PERSON, Remove
from qsr.scene.store import MapStore, open_map
from scene.map_helpers import labels

STORED = Path(__file__).with_name("format_1")

# Adds objects in pairs, and prints each pair's ids once it is acknowledged.
WRITER = """
import sys
from qsr.scene import text_mirror
from qsr.scene.operations import Add
from qsr.scene.records import SceneObject
from qsr.scene.store import MapStore

text_mirror.REWRITE_SECONDS = 0.001
with MapStore.open(sys.argv[1]) as store:
    exec(sys.argv[3])
    for _ in range(int(sys.argv[2])):
        ids = store.new_id(), store.new_id()
        store.commit([Add(SceneObject(id=id, label="box", center=(id, 0, 0))) for id in ids], author="fusion")
        sys.stdout.write(f"{ids[0]} {ids[1]}\\n")
        sys.stdout.flush()
"""


def writer(path, commits, first=""):
    command = [sys.executable, "-c", WRITER, str(path), str(commits), first]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def boxes(scene):
    return {item.id for item in scene if item.label == "box"}


def test_kill_9_loses_nothing_acknowledged(path):
    chance, acknowledged = random.Random(0), []
    for _ in range(6):
        with writer(path, 10**6, "store.start_run('doomed')") as process:
            output = process.stdout.readline()
            time.sleep(chance.uniform(0, 0.15))
            process.kill()
            output += process.stdout.read()
            assert output and not process.stderr.read()
        acknowledged += map(int, output.split())
        assert boxes(open_map(path / "scene.md")) <= boxes(open_map(path)) >= set(acknowledged)
    assert len(set(acknowledged)) == len(acknowledged)
    with MapStore.open(path) as store:
        assert len(boxes(store.scene)) % 2 == 0
        assert {change.author for change in store.changes_since(0)} == {"fusion"}
    assert list(open_map(path / "scene.md")) == list(store.scene)


def test_two_processes_write_at_once(path):
    barrier = (
        "(store.path.parent / f'ready{store.new_keyframe_id()}').touch()\n"
        "while len(list(store.path.parent.glob('ready*'))) < 2: pass"
    )
    results = [process.communicate(timeout=120) for process in [writer(path, 80, barrier) for _ in range(2)]]
    ids = [int(id) for output, _ in results for id in output.split()]
    assert [errors for _, errors in results] == ["", ""]
    assert len(set(ids)) == 320
    assert boxes(open_map(path / "scene.md")) == boxes(open_map(path)) == set(ids)


def test_a_full_disk_is_named_and_loses_nothing(path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))"
    output, errors = writer(path, 10**4, limit).communicate(timeout=120)
    assert "MapError: cannot use" in errors.splitlines()[-1]
    assert boxes(open_map(path)) == set(map(int, output.split())) != set()


DAMAGE = {
    "emptied": lambda content: b"",
    "truncated": lambda content: content[:9000],
    "overwritten": lambda content: b"not a database" * 999,
    "pages zeroed": lambda content: content[:4096].ljust(len(content), b"\0"),
    "schema garbled": lambda content: content.replace(b"CREATE TABLE runs", b"CREATE \xffABLE runs"),
    "column renamed": lambda content: content.replace(b"embedding_shape", b"embedding_shapf"),
    "record garbled": lambda content: content.replace(b'"label":"sink"', b'"label":\xffsink"'),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("writing", [False, True])
def test_a_corrupt_database_is_set_aside_and_recovered(path, caplog, damage, writing):
    with MapStore.open(path) as store:
        store.commit([Remove(3)], author="fusion")
    damaged = DAMAGE[damage]((path / "map.db").read_bytes())
    (path / "map.db").write_bytes(damaged)
    if not writing:
        assert labels(open_map(path)) == {1: "mug", 2: "sink"}
    with MapStore.open(path) as store:
        assert (labels(store.scene), store.new_id()) == ({1: "mug", 2: "sink"}, 4)
    assert (path / "map.db.corrupt-1").read_bytes() == damaged
    assert caplog.text.count("recovered from scene.md") == 1


def test_nothing_moves_when_both_files_are_bad(path):
    (path / "map.db").write_text("junk")
    (path / "scene.md").write_text("junk")
    for opener in (open_map, MapStore.open):
        with pytest.raises(MapError, match=r"damaged.*cannot be rebuilt.*line 1"):
            opener(path)
    assert {file.name: file.read_text() for file in path.iterdir()} == {"map.db": "junk", "scene.md": "junk"}


@pytest.mark.parametrize("name", ["map.db", "scene.md"])
def test_either_file_can_be_deleted_under_a_reader(path, name):
    scene = open_map(path)
    (path / name).unlink()
    scene.refresh()
    with MapStore.open(path) as store:
        store.commit([Remove(1)], author="fusion")
    assert scene.refresh()
    assert labels(scene) == labels(open_map(path / "scene.md")) == {2: "sink", 3: "chair"}


def test_a_newer_format_is_refused_and_left_alone(path):
    with closing(sqlite3.connect(path / "map.db")) as database:
        database.execute("PRAGMA user_version = 2")
    before = {file: file.read_bytes() for file in path.iterdir()}
    for opener in (open_map, MapStore.open):
        with pytest.raises(MapError, match=r"format 2.*upgrade"):
            opener(path)
    assert {file: file.read_bytes() for file in path.iterdir()} == before


def test_a_stored_format_1_map_keeps_opening(tmp_path, caplog):
    path = shutil.copytree(STORED, tmp_path / "map")
    with MapStore.open(path) as store:
        scene = store.scene
        assert list(scene) == list(open_map(path / "scene.md"))
        assert (labels(scene), scene.get(2).id) == ({1: "my mug", "dock": "charging dock"}, 1)
        assert (scene.frame, scene.terms) == ("odom", ({"name": "charging dock", "synonyms": ["base"]},))
        assert [change.author for change in store.changes_since(0)] == ["fusion"] * 4 + [PERSON]
        assert store.evidence(1).points.tolist() == [[0.25, 0.75, -0.25], [1.25, 0.75, 0.25]]
        assert store.evidence(1).embedding.tolist() == [0.5, -1]
        assert store.structure("wall").tolist() == store.evidence(1).points.tolist()
        assert [keyframe.stamp for keyframe in store.keyframes()] == [10.5]
        assert (store.new_id(), store.start_run("again")) == (3, 2)
    assert not caplog.text
