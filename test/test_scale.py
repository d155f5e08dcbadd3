"""Maps whose scale is a guess."""

import json
import shutil

import numpy as np
import pytest

import qsr
from qsr.geometry.poses import scaled_pose
from qsr.scene.operations import Add
from qsr.scene.records import Evidence, Keyframe
from recording_writers import MOUNT


@pytest.fixture
def guessed(tmp_path):
    """A map at half its true size."""
    table = qsr.SceneObject(id=1, label="table", center=(1, 0, 0.2), size=(0.6, 0.4, 0.4))
    mug = qsr.SceneObject(id=2, label="mug", center=(1, 0, 0.42), size=(0.04, 0.04, 0.04))
    floor = np.mgrid[-1:2:0.05, -1:1:0.05, 0:1].reshape(3, -1).T
    evidence = {
        item.id: Evidence(np.array([item.center]), 0.02, 1, 0, np.eye(3)[item.id] * 2, "model")
        for item in (table, mug)
    }
    with qsr.MapStore.create(tmp_path / "map", scale="guessed") as store:
        store.start_run("test")
        sensed = {
            "keyframes": [Keyframe(1, 0, MOUNT, "camera")],
            "structure": {("floor", (0, 0, 0)): floor},
        }
        store.commit([Add(table), Add(mug)], author="test", evidence=evidence, **sensed)
    return tmp_path / "map"


def test_no_robot_acts_until_one_length_sets_the_scale(guessed, qsr_main):
    def statuses():
        asked = [("goal", "the table"), ("plan", "go to the table"), ("grasp", "the mug")]
        runs = (qsr_main(verb, guessed, text, "--start", 0, 0, 0, "--json") for verb, text in asked)
        return [json.loads(run.stdout)["status"] for run in runs]

    follower = qsr.open_map(guessed)
    assert statuses() == ["unlocalised"] * 3
    answer = qsr.Grounder().ask(follower, "how tall is the table?")
    assert answer.status == "found" and "not true metres" in answer.text
    assert qsr_main("scale", guessed, "the table", "--height", 0.8).returncode == 0
    assert statuses()[:2] == ["found"] * 2
    assert follower.refresh() and follower.problem is None
    assert (follower.objects[1].center, follower.objects[1].size) == ((2, 0, 0.4), (1.2, 0.8, 0.8))
    assert "- scale: set" in (guessed / "scene.md").read_text()
    with qsr.MapStore.open(guessed) as store:
        assert np.allclose(store.evidence(1).points, (2, 0, 0.4), atol=0.03)
        assert np.allclose(store.structure("floor").max(axis=0)[:2], (4, 2), atol=0.06)
        assert np.allclose(store.keyframes()[0].camera_to_world, scaled_pose(MOUNT, 2))


def test_copies_of_a_map_keep_its_scale_a_guess(guessed, tmp_path, qsr_main):
    (tmp_path / "list.json").write_text(qsr_main("objects", guessed, "--json").stdout)
    qsr_main("import", tmp_path / "list.json", "-o", tmp_path / "imported")
    assert (
        "scale is a guess" in qsr_main("merge", guessed, tmp_path / "imported", "-o", tmp_path / "m").stderr
    )
    text = shutil.copy(guessed / "scene.md", tmp_path)
    (guessed / "map.db").unlink()
    qsr.MapStore.open(guessed).close()
    assert all(
        "scale is a guess" in qsr.open_map(path).problem for path in (guessed, text, tmp_path / "imported")
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["1", "--height", 80], "in metres"),
        (["1", "--height", "nan"], "in metres"),
        (["2", "--length", 0.1], "choose a large object"),
        (["1"], "--height"),
    ],
)
def test_a_doubtful_length_changes_nothing(guessed, qsr_main, arguments, cause):
    run = qsr_main("scale", guessed, *arguments)
    assert run.returncode == 1 and cause in run.stderr and qsr.open_map(guessed).scale == "guessed"


def test_each_exported_point_has_its_objects_feature(guessed, tmp_path, qsr_main):
    assert "not true metres" in qsr_main("export", guessed, "-o", tmp_path / "points.npz").stderr
    arrays = dict(np.load(tmp_path / "points.npz", allow_pickle=False))
    ids, rows = arrays["object_id"], arrays["feature_row"]
    assert set(ids) == {-1, 1, 2} and np.allclose(arrays["position"][ids == 2], (1, 0, 0.42), atol=0.02)
    assert np.array_equal(arrays["features"][rows], np.eye(3)[ids] * (ids > 0)[:, None])
    assert arrays["labels"][rows[ids == 2]] == ["mug"]
    assert (arrays["feature_model"], arrays["scale"]) == ("model", "guessed")
