import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import qsr
from qsr.cli import app
from qsr.geometry.poses import turn_about
from qsr.mapping.articulating import articulate
from qsr.mapping.reframing import move_map
from qsr.scene.joints import joints_in
from qsr.scene.operations import Add
from qsr.sim.cupboards import make_cupboard
from qsr.sim.recording import SimulatedRecording
from qsr.sim.render import KINECT


def walk(home, cupboard, noise_seed=0):
    camera, poses = KINECT.resized(240, 180), cupboard.poses[::2]
    return SimulatedRecording(home, camera=camera, poses=poses, noise_seed=noise_seed)


def map_of(cupboard, path, label="cabinet", frame="map"):
    bounds, store = cupboard.closed.objects[0].bounds, qsr.MapStore.create(path, frame=frame)
    box = {"center": tuple(bounds.mean(axis=0)), "size": tuple(np.ptp(bounds, axis=0))}
    store.commit([Add(qsr.SceneObject(id=1, label=label, **box))], author="test")
    return store


@pytest.mark.parametrize(
    ("opening", "kind"),
    [("left door", "hinge"), ("flap", "hinge"), ("drawer", "slide"), ("sliding door", "slide")],
)
def test_the_axis_is_stored_once_in_either_order_and_turns_with_the_map(tmp_path, opening, kind):
    cupboard, motion = make_cupboard(5, opening), turn_about(np.zeros(3), 1.0, np.ones(3))
    states = [list(walk(home, cupboard)) for home in (cupboard.closed, cupboard.opened)]
    with map_of(cupboard, tmp_path / "map") as store:
        assert [id for id, _ in articulate(store, *states[::-1])] == [1]
        articulate(store, *states)
        move_map(store, motion)
    (joint,) = joints_in(qsr.open_map(tmp_path / "map").get(1).attributes).values()
    back = joint.moved(np.linalg.inv(motion))
    assert back.kind == kind
    assert abs(back.axis @ cupboard.axis) > np.cos(np.radians(10))
    assert np.linalg.norm(np.cross(back.point - cupboard.point, cupboard.axis)) < 0.1


def test_noise_and_a_cupboard_that_has_gone_are_no_joints(tmp_path):
    cupboard = make_cupboard(6, "right door")
    before = list(walk(cupboard.closed, cupboard))
    with map_of(cupboard, tmp_path / "map") as store:
        for home in (cupboard.closed, replace(cupboard.closed, objects=())):
            assert articulate(store, before, walk(home, cupboard, 1)) == []


def test_the_command_stores_nothing_on_what_cannot_open(tmp_path):
    cupboard = make_cupboard(7, "drawer")
    map_of(cupboard, tmp_path / "map", "sofa", "world").close()
    for name in ("closed", "opened"):
        walk(getattr(cupboard, name), cupboard).write(tmp_path / name)
    paths = [str(tmp_path / name) for name in ("map", "closed", "opened")]
    (joint,) = json.loads(CliRunner().invoke(app, ["articulate", *paths, "--json"]).stdout)["joints"]
    assert (joint["id"], joint["kind"]) == (None, "slide")
    assert joint["axis"] == pytest.approx(cupboard.axis, abs=0.1)
    assert qsr.open_map(paths[0]).get(1).attributes == {}
    assert "two recordings" in str(CliRunner().invoke(app, ["articulate", *paths[:2]]).exception)
