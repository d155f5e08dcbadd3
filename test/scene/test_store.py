import random

import numpy as np
import pytest

from qsr.errors import MapError, QsrError
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.records import Evidence, Keyframe
from qsr.scene.store import MapStore, open_map
from scene.map_helpers import labels, thing


def centres(cells, voxel_size):
    return (np.unique(cells, axis=0) + 0.5) * voxel_size


def test_create_never_overwrites(path, tmp_path):
    for taken in (path, path / "scene.md", tmp_path):
        with pytest.raises(MapError, match="never overwritten"):
            MapStore.create(taken)
    assert len(open_map(path)) == 3


def test_create_takes_an_empty_folder_with_any_name(tmp_path):
    path = tmp_path / "küche #1? 50%"
    path.mkdir()
    MapStore.create(path, frame="odom", up=np.array([0, -1, 0])).close()
    assert sorted(file.name for file in path.iterdir()) == ["map.db", "scene.md"]
    scene = open_map(path)
    assert (scene.frame, scene.up, scene.revision, len(scene)) == ("odom", (0, -1, 0), 0, 0)


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (Add(thing("2")), "already has"),
        (Add(thing(9).model_copy(update={"size": (-1, 1, 1)})), "size"),
        (Edit(9, {"label": "x"}), "no object 9"),
        (Edit(1, {"center": (0, float("nan"), 0)}), "center"),
        (Edit(1, {"weight": 3}), "weight"),
        (Edit(1, {"id": 8}), "never changes"),
        (Edit(1, {"label": "\ud800"}), "label"),
        (Remove(1, reason="\ud800"), "Unicode"),
        (Remove(1, merged_into=9), "no object 9"),
    ],
)
def test_a_bad_operation_undoes_its_whole_commit(store, operation, message):
    with pytest.raises(QsrError, match=message):
        store.commit([Remove(3), operation], author="fusion")
    assert store.scene.revision == 3
    assert labels(store.scene) == labels(open_map(store.path)) == {1: "mug", 2: "sink", 3: "chair"}


def test_ids_are_never_reused(path):
    with MapStore.open(path) as store:
        store.commit([Add(thing("40")), Remove(40), Add(thing("dock"))], author="import")
        assert store.new_id() == 41
    with MapStore.open(path) as store:
        assert store.new_id() == 42


def test_only_a_person_changes_pinned_fields(store):
    store.commit([Edit(3, {"confidence": 0.4, "alternatives": {"stool": 0.3}})], author="fusion")
    store.commit([Edit(3, {"label": "guest chair"})], author=PERSON)
    attempt = {"label": "stool", "confidence": 0.2, "pinned": (), "center": (0, 0, 0)}
    (change,) = store.commit([Edit(3, attempt)], author="fusion")
    assert change.operation.changes == {"center": (0, 0, 0)}
    assert store.scene.get(3) == thing(3, "guest chair", center=(0, 0, 0), pinned=("label",))
    assert store.commit([Edit(3, {"label": "stool"})], author="fusion") == []


def test_a_merge_leaves_an_alias_and_passes_pins_on(store):
    store.commit([Edit(1, {"label": "my mug"})], author=PERSON)
    store.commit([Remove(1, merged_into=2), Remove(2, merged_into=3)], author="fusion")
    for scene in (store.scene, open_map(store.path)):
        assert labels(scene) == {3: "my mug"}
        assert scene.get(1).id == scene.get("2").id == 3
        assert 1 not in scene.objects


def test_the_mapper_survives_a_removal_by_someone_else(store):
    with MapStore.open(store.path) as other:
        other.commit([Remove(1)], author=PERSON)
        with pytest.raises(MapError, match="has been removed"):
            other.commit([Edit(1, {"label": "cup"})], author=PERSON)
    late = [Edit(1, {"label": "cup"}), Remove(1), Remove(2, merged_into=1)]
    assert store.commit(late, author="fusion", evidence={1: Evidence(np.ones((1, 3)), 0.1, 1, 0)}) == []
    assert labels(store.scene) == {2: "sink", 3: "chair"}
    assert store.evidence(1) is None


@pytest.mark.parametrize("seed", range(3))
def test_the_log_gives_back_every_change(store, seed):
    chance, committed = random.Random(seed), []
    for _ in range(80):
        id, other = chance.choices(list(store.scene.objects), k=2)
        edit = Edit(id, {"room": chance.choice([None, "hall"]), "center": (chance.random(), 0, 0)}, "moved")
        operation = chance.choice([edit, edit, Remove(id), Remove(id, other, "twin")])
        added = Add(thing(store.new_id(), size=(1, 1, chance.random())))
        committed += store.commit([added, operation], author=chance.choice(["fusion", PERSON]))
    assert store.changes_since(3) == committed
    assert store.changes_since(committed[40].revision) == committed[41:]
    assert list(store.scene) == list(open_map(store.path))


def test_one_mapper_at_a_time(store):
    first = store.start_run("bag")
    with MapStore.open(store.path) as other:
        with pytest.raises(MapError, match="another mapper"):
            other.start_run("live")
        store.close()
        assert other.start_run("live") == first + 1
    with pytest.raises(MapError, match="closed"):
        store.new_id()


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_sensor_data_comes_back(store, count):
    chance = np.random.default_rng(count)
    points = centres(chance.integers(-300, 300, (count, 3)) + np.array([10**8, 0, -50]), 0.02)
    embedding, pose = chance.normal(size=(2, 8)), chance.normal(size=(4, 4))
    keyframe = Keyframe(store.new_keyframe_id(), 1.7e9 + 0.25, pose, "head")
    evidence = Evidence(points[::-1], 0.02, keyframe.id, 12.5, embedding, "siglip", b"\xff\xd8")
    assert store.commit([], author="fusion", evidence={1: evidence}, keyframes=[keyframe]) == []
    stored, (frame,) = store.evidence("1"), store.keyframes()
    np.testing.assert_allclose(stored.points, points, rtol=0, atol=1e-6)
    np.testing.assert_allclose(stored.embedding, embedding, atol=0.002)
    assert (stored.voxel_size, stored.keyframe, stored.last_seen) == (0.02, keyframe.id, 12.5)
    assert (stored.embedding_model, stored.thumbnail) == ("siglip", b"\xff\xd8")
    assert (frame.stamp, frame.source, frame.camera_to_world.tolist()) == (
        keyframe.stamp,
        "head",
        pose.tolist(),
    )
    assert store.new_keyframe_id() > keyframe.id


def test_points_that_are_not_finite_are_refused(store):
    with pytest.raises(QsrError, match="finite"):
        store.commit([Remove(2)], author="fusion", evidence={1: Evidence(np.full((1, 3), np.nan), 0.1, 1, 0)})
    assert len(store.scene) == 3


def test_structure_is_replaced_chunk_by_chunk(store):
    a, b, c = (centres([[x, 0, 0]], 0.1) for x in range(3))
    chunks = {("wall", (0, 0, 0)): a, ("wall", (1, 0, -1)): b, ("floor", (0, 0, 0)): a}
    for structure in (chunks, {("wall", (0, 0, 0)): c, ("floor", (0, 0, 0)): a[:0]}):
        store.commit([], author="fusion", structure=structure, structure_voxel_size=0.1)
    np.testing.assert_allclose(store.structure("wall"), np.vstack([c, b]))
    np.testing.assert_allclose(store.structure("wall", (1, 0, -1)), b)
    assert store.structure("floor").shape == (0, 3)


def test_a_room_fits_in_its_budget(tmp_path):
    chance = np.random.default_rng(0)

    def guess():
        return {
            "center": chance.normal(size=3),
            "size": chance.random(3),
            "orientation": (0, 0, *chance.random(2)),
            "confidence": chance.random(),
            "description": f"A red mug, {chance.integers(99)} cm tall, on the table by the window.",
            "alternatives": dict(zip(("cup", "bowl", "vase"), chance.random(3).round(3), strict=True)),
        }

    def sensed():
        cells = np.stack(np.unravel_index(chance.choice(40**3, 1500, replace=False), (40,) * 3), axis=-1)
        return Evidence(
            centres(cells, 0.02), 0.02, 1, 0, chance.normal(size=768), "siglip", chance.bytes(2000)
        )

    with MapStore.create(tmp_path) as store:
        store.start_run("room")
        for visit in range(15):
            operations = [
                Edit(i, guess(), "seen better") if visit else Add(thing(i, **guess())) for i in range(100)
            ]
            evidence = {id: sensed() for id in range(100)} if visit % 7 == 0 else {}
            keyframes = [Keyframe(store.new_keyframe_id(), 0, np.eye(4), "camera") for _ in range(20)]
            store.commit(operations, author="fusion", evidence=evidence, keyframes=keyframes)
        assert store.scene.revision == 1500
    assert sorted(file.name for file in tmp_path.iterdir()) == ["map.db", "scene.md"]
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 1.7 * 2**20
