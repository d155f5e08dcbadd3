"""Reach and grasps."""

import json
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import qsr
from qsr.acting.goals import Request
from qsr.acting.hand import hand_corners
from qsr.acting.holds import holds
from qsr.acting.reach import OutOfReach, arm_terrain, base_poses, reaches
from qsr.acting.shapes import shape_of
from qsr.acting.solids import Solids
from qsr.cli import app
from qsr.errors import InputError
from qsr.geometry.grids import FREE, LETHAL, Grid, Pose2
from qsr.scene.operations import Add
from qsr.scene.surfaces import Surfaces
from qsr.settings import load_settings


def thing(label, center, size=None, id=None):
    return {"id": id or label, "label": label, "center": center, "size": size}


TABLE = thing("table", [2, 0, 0.35], [0.8, 1.2, 0.7])
BOTTLE = thing("bottle", [1.7, 0, 0.78], [0.06, 0.06, 0.16])


def robot(name="generic", **changes):
    overrides = {f"robot.{key}": value for key, value in {"profile": name, **changes}.items()}
    return load_settings(overrides=overrides).robot


def grasps(*things, id="bottle", start=(0, 0, 0), body=None):
    return qsr.find_grasps(qsr.SceneMap.from_objects(things), Request(id=id), start, robot=body)


@pytest.mark.parametrize(("name", "bearing"), [("sim", 0), ("spot", 0), ("stretch", -math.pi / 2)])
def test_the_arm_points_at_the_grasp_from_beside_the_table(name, bearing):
    body = robot(name)
    found = grasps(TABLE, BOTTLE, body=body)
    assert found.status == "found" and "may be behind a wall" in found.text
    assert [one.score for one in found.grasps] == sorted((one.score for one in found.grasps), reverse=True)
    for one in found.grasps:
        (x, y, yaw), grip = one.base_pose, one.pose[:3, 3]
        assert abs(math.remainder(math.atan2(grip[1] - y, grip[0] - x) - yaw - bearing, math.tau)) < 0.06
        assert math.dist((x, y), grip[:2]) <= body.arm_reach[1]
        assert max(abs(x - 2) - 0.4, abs(y) - 0.6) > body.inner_radius
        assert 0.059 < one.width < one.opening <= body.gripper_width
        assert hand_corners(body, one.pose, one.opening)[..., 2].min() > 0.7


def test_reach_needs_the_right_side_the_right_height_and_no_wall():
    body, point = robot("stretch"), (1.7, 0, 0.8)
    assert reaches(body, Pose2(1, 0, math.pi / 2), point) and not reaches(body, Pose2(1, 0, 0), point)
    solids = Solids.of(qsr.SceneMap.from_objects([]), body)
    floor = Grid.around(np.array([(-1, -3), (4, 3)]), 0.05, 0, FREE)
    assert base_poses(arm_terrain(solids, body, Pose2(0, 0), floor), point)
    with pytest.raises(OutOfReach, match="too high"):
        base_poses(arm_terrain(solids, body, Pose2(0, 0), floor), (1.7, 0, 1.5))
    floor.cells[:, floor.index(np.array([1.35, 0]))[0]] = LETHAL
    with pytest.raises(OutOfReach, match="in the arm's way"):
        base_poses(arm_terrain(solids, body, Pose2(0, 0), floor), point)


def test_the_fingers_close_across_the_narrow_side():
    best = grasps(TABLE, thing("box", [1.75, 0, 0.74], [0.05, 0.25, 0.08]), id="box").grasps[0]
    assert abs(best.pose[0, 1]) > 0.99 and best.width == pytest.approx(0.05, abs=0.002)


def test_under_a_shelf_the_hand_comes_from_the_side():
    found = grasps(TABLE, BOTTLE, thing("shelf", [1.9, 0, 0.95], [0.6, 1, 0.02]))
    assert {one.side for one in found.grasps} == {"side"}


def test_the_fingers_avoid_neighbours():
    books = [thing("book", [1.7, y, 0.85], [0.06, 0.04, 0.3], f"book{y}") for y in (-0.06, 0.06)]
    assert grasps(TABLE, BOTTLE, *books).status == "hemmed_in"
    low = [thing("book", [1.7, y, 0.76], [0.06, 0.04, 0.12], f"book{y}") for y in (-0.06, 0.06)]
    for one in grasps(TABLE, BOTTLE, *low).grasps or pytest.fail("no grasp"):
        fingers = hand_corners(robot(), one.pose, one.opening)[:2]
        assert fingers[..., 2].min() > 0.82 or np.abs(fingers[..., 0] - 1.7).max() > 0.04


@pytest.mark.parametrize(
    ("item", "status", "words"),
    [
        (thing("it", [1.75, 0, 0.8], [0.2, 0.2, 0.2]), "too_wide", "opens by 14 cm"),
        (thing("it", [1.75, 0, 0.705], [0.06, 0.1, 0.01]), "hemmed_in", "too flat"),
        (thing("it", [1.75, 0, 0.4], [0.06, 0.06, 0.1]), "hemmed_in", "inside the table"),
        (thing("it", [1.75, 0, 2.1], [0.06, 0.06, 0.1]), "unreachable", "too high"),
        (thing("it", [1.75, 0, 0.8]), "no_shape", "only as a point"),
    ],
)
def test_a_refusal_gives_its_reason_and_no_pose(item, status, words):
    found = grasps(TABLE, item, id="it")
    assert (found.status, found.grasps) == (status, ()) and words in found.text


def test_the_middle_of_a_large_table_is_out_of_reach():
    assert grasps(thing("table", [1.7, 0, 0.35], [2, 2, 0.7]), BOTTLE, start=None).status == "unreachable"


@pytest.mark.parametrize(("radius", "fits"), [(0.04, True), (0.08, False)])
def test_a_can_seen_from_one_side_is_taken_to_be_round(radius, fits):
    turns, heights = np.meshgrid(np.linspace(0.5, 1.5, 15) * math.pi, np.linspace(0.7, 0.85, 9))
    half = np.stack([2 + radius * np.cos(turns), radius * np.sin(turns), heights], axis=-1).reshape(-1, 3)
    (can,) = qsr.SceneMap.from_objects([thing("can", [2 - radius / 2, 0, 0.78], [radius, 2 * radius, 0.15])])
    surfaces = Surfaces(track=np.array([[0, 0, 1.0]]), of_object={"can": half})
    found = holds(shape_of(can, [can], surfaces), robot()).found
    assert bool(found) == fits
    assert all(hold.opening > 2 * radius for hold in found)
    assert not fits or math.dist(found[0].pose[:2, 3], (2, 0)) < 0.025


def test_a_map_whose_up_is_not_z_gives_the_same_grasp_turned():
    turn = Rotation.from_euler("x", 90, degrees=True)
    things = [
        one | {"center": turn.apply(one["center"]).tolist(), "orientation": turn.as_quat().tolist()}
        for one in (TABLE, BOTTLE)
    ]
    scene = qsr.SceneMap.from_objects(things, up=(0, -1, 0))
    best = qsr.find_grasps(scene, Request(id="bottle")).grasps[0]
    assert math.dist(turn.inv().apply(best.pose[:3, 3]), BOTTLE["center"]) < 0.06
    assert best.base[:3, 2] == pytest.approx([0, -1, 0]) and best.base[1, 3] == pytest.approx(0, abs=1e-6)
    with pytest.raises(InputError, match="needs z up"):
        qsr.find_grasps(scene, Request(id="bottle"), (0, 0, 0))


def test_the_command_gives_poses_only_for_what_is_found(tmp_path):
    mugs = [thing("mug", [1.7, y, 0.75], [0.08, 0.08, 0.1], f"mug{y}") for y in (-0.4, 0.4)]
    with qsr.MapStore.create(tmp_path / "map") as store:
        store.commit(map(Add, qsr.SceneMap.from_objects([TABLE, BOTTLE, *mugs])), author="test")

    def ask(*words):
        return json.loads(CliRunner().invoke(app, ["grasp", str(tmp_path / "map"), "--json", *words]).stdout)

    reply = ask("the bottle", "--robot", "stretch", "--picture", str(tmp_path / "grasp.png"))
    assert (reply["status"], reply["id"]) == ("found", "bottle")
    assert math.dist(reply["grasps"][0]["position"], BOTTLE["center"]) < 0.06
    assert (tmp_path / "grasp.png").read_bytes().startswith(b"\x89PNG")
    assert ask("a mug", "--start", "1", "2", "0")["id"] == "mug0.4"
    assert [(r["status"], r["grasps"]) for r in (ask("the mug"), ask("--id", "7"))] == [
        ("ambiguous", []),
        ("not_found", []),
    ]
