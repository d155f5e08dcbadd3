"""A mock Stretch through the shipped profile: the live check, refusals, and from pixels to arrival."""

import json
import math

import numpy as np
import pytest
from qsr_interfaces.action import Explore, GoTo

import qsr
from mock_robot import Goals, qsr_command
from mock_stretch import STOWED, MockStretch
from qsr.geometry.grids import Pose2
from qsr.scene.operations import Add
from qsr.sim.home import make_home
from qsr_ros.player import start_node

HOME, START = make_home(0, 1), Pose2(2.4, 2.6, -2.3)
MUG = next(thing for thing in HOME.objects if thing.label == "mug").bounds.mean(axis=0)

UNREADY = [
    ({"homed": False}, "not homed", "/home_the_robot"),
    ({"runstopped": True}, "run-stopped", "hold the button"),
    ({"mode": "position"}, "'position' mode", "/switch_to_navigation_mode"),
    ({"mode": "stowing"}, "is stowing", "Wait"),
    ({"joints": STOWED | {"wrist_extension": 0.2}}, "arm is out", "/stow_the_robot"),
    ({"joints": STOWED | {"joint_lift": 0.6}}, "lift is up", "/stow_the_robot"),
    ({"joints": STOWED | {"joint_wrist_yaw": 0.0}}, "wrist is turned out", "/stow_the_robot"),
    ({"driver_runs": False}, "driver is silent", "stretch_nav2 navigation.launch.py"),
]


@pytest.fixture
def stretch(player):
    robot = MockStretch(player, HOME, START)
    yield robot
    robot.close()


def check(player, *expected):
    """What fails, by check. A loaded machine is given longer to show the `expected` words."""
    for seconds in ("5", "10", "20", "60") if expected else ("120",):
        code, printed = qsr_command(
            player, "check", "--live", "--robot", "stretch", "--json", "--seconds", seconds
        )
        if all(words in printed for words in expected):
            break
    report = json.loads(printed)
    assert all(words in printed for words in expected) and code == (not report["ok"]) == bool(expected), (
        report
    )
    return report["findings"]


def test_a_ready_stretch_passes_the_live_check(player, stretch):
    findings = check(player)
    assert {finding["check"] for finding in findings} == {"camera", "clock", "tf", "nav2", "robot"}
    assert "Hz, reliable" in findings[0]["what"]


def test_the_live_check_names_each_fault_with_its_fix(player, stretch):
    stretch.localised = stretch.nav2_active = False
    stretch.camera_clock = 30.0
    words = ["ahead of this computer's clock", "no TF path", "no pose of 'base_link'", "amcl is inactive"]
    faults = [finding for finding in check(player, *words) if not finding["ok"]]
    assert all(finding["fix"] for finding in faults)
    assert [finding["check"] for finding in faults] == ["clock", "tf", "tf", "nav2"]


def test_an_unready_stretch_refuses_goals_and_stops_with_the_words_of_the_check(player, stretch, tmp_path):
    with qsr.MapStore.create(tmp_path, frame="map") as store:
        mug = {"id": "mug", "label": "mug", "center": MUG.tolist(), "size": [0.1] * 3}
        store.commit(map(Add, qsr.SceneMap.from_objects([mug])), author="test")
    player.watched.append(start_node("navigator", {"map": str(tmp_path), "robot.profile": "stretch"}))
    go_to, body = Goals(player, GoTo, "/qsr/go_to"), stretch.body

    stretch.nav2_active = False
    player.wait(lambda: "bt_navigator is inactive" in go_to.run(id="mug").text)
    for change, what, fix in UNREADY:
        stretch.reset()
        vars(stretch).update(change)
        player.wait(lambda what=what: what in go_to.run(id="none").text)
        result = go_to.run(id="mug")
        assert (result.error_code, result.status) == (GoTo.Result.NOT_READY, "not_ready")
        assert what in result.text and fix in result.text
    assert Goals(player, Explore, "/qsr/explore").run().status == "not_ready"
    assert body.pose == START

    stretch.reset()
    player.wait(lambda: go_to.run(id="none").status != "not_ready")
    handle = go_to.send(id="mug")
    player.wait(lambda: body.driving)
    stretch.runstopped, stretch.camera_runs = True, False
    result = go_to.result(handle)
    assert result.status == "not_ready" and not body.driving  # Else the release would set it off again.
    findings = check(player, "run-stopped", "image_raw is silent", "d435i_high_resolution.launch.py")
    assert result.text in [f"{finding['what']} {finding['fix']}" for finding in findings]


def test_from_sideways_pixels_to_the_mug(player, stretch, tmp_path):
    assert stretch.body.camera_to_world[2, 0] < -0.9  # The images' right is down.
    common = {"map": str(tmp_path / "map"), "robot.profile": "stretch"}
    player.watched += [start_node(name, common) for name in ("mapper", "navigator")]
    player.wait(lambda: player.count("mapped"), timeout=300)
    result = Goals(player, GoTo, "/qsr/go_to").run(400, text="the mug", search=True)
    assert (result.status, result.seen) == ("arrived", True), result.text
    body = stretch.body
    assert math.dist(qsr.open_map(common["map"]).get(result.id).center, MUG) < 0.1
    assert math.dist(body.pose.position, MUG[:2]) < 1.1 and body.collisions == 0
    sight = MUG - body.camera_to_world[:3, 3]
    assert sight @ body.camera_to_world[:3, 2] / np.linalg.norm(sight) > math.cos(0.15)
    assert player.count("swinging") > 0
