import math
from itertools import product

import numpy as np
import pytest
from scipy.optimize import least_squares

from qsr.acting import spot_kinematics, stretch_kinematics
from qsr.acting.arm import ArmFailure, Mishap
from qsr.acting.reach import arm_heading, reaches_hand
from qsr.geometry.grids import Pose2
from qsr.settings import load_settings
from urdf_chains import SPOT, SPOT_RANGES, STRETCH, STRETCH_RANGES, forward, pose_at, spot_tips

DOWN = math.pi / 2
BASE = Pose2(2.0, -1.0, 3.0)


def stretch_hand(heading, *joints):
    return pose_at((*BASE[:2], 0), heading) @ forward(STRETCH, dict(zip(STRETCH_RANGES, joints, strict=True)))


def test_stretch_finds_every_hand_that_its_urdf_can_make():
    rng = np.random.default_rng(0)
    for trial in range(100):
        turn, *joints = rng.uniform((-0.9, 0.6, 0.05, -1.2, -1.4, -2.9), (0.9, 1.08, 0.47, 1.2, 0.39, 2.9))
        joints[3] = -DOWN if trial % 3 == 0 else joints[3]
        wanted = stretch_hand(BASE.yaw + turn, *joints)
        found = stretch_kinematics.solve(wanted, BASE)
        hand = stretch_hand(*found)
        assert hand[:3, [0, 3]] == pytest.approx(wanted[:3, [0, 3]], abs=1e-3)
        assert abs(hand[:3, 1] @ wanted[:3, 1]) > 0.9999
        ranges = zip(found[1:], STRETCH_RANGES.values(), strict=True)
        assert all(low <= value <= high for value, (low, high) in ranges)


@pytest.mark.parametrize(
    ("hand", "why"),
    [
        (pose_at((0, -0.95, 0.8), -DOWN), "too far"),
        (pose_at((0, -0.38, 0.8), -DOWN), "too near"),
        (pose_at((0, -0.7, 1.0), pitch=DOWN), "too high"),
        (pose_at((0, -0.7, 0.05), -DOWN), "too low"),
        (pose_at((0, -0.45, 0.2), -DOWN), "too near the base"),
        (pose_at((0, 0.7, 0.8), DOWN), "not on the arm's side"),
        (pose_at((0, -0.3, 0.8), DOWN), "turned too far"),
    ],
)
def test_stretch_refuses_what_its_driver_would_clip(hand, why):
    with pytest.raises(ArmFailure, match=why) as failure:
        stretch_kinematics.solve(hand, Pose2(0, 0, 0))
    assert failure.value.mishap is Mishap.OUT_OF_REACH


@pytest.mark.parametrize(
    "grip",
    [
        pose_at((1.2, 0, 0.25)),
        pose_at((0.9, 0.3, -0.3), 0.9),
        pose_at((0.8, -0.2, -0.48), DOWN, DOWN),
        pose_at((0.9, 0.1, 0.25), -DOWN, DOWN),
    ],
)
def test_spot_has_joint_angles_that_put_its_jaws_either_side_of_the_grip(grip):
    body = pose_at((3, 1, 0.5), 2.0, 0.03)
    hand = spot_kinematics.hand_frame(body @ grip, 0.08, body)
    spot_kinematics.check_reach(hand, body)

    def chain(angles):
        return body @ forward(SPOT, dict(zip(SPOT_RANGES, angles, strict=True)))

    ready, bounds = (
        [0, -0.9, 1.8, 0, 0.5 * np.sign(-grip[2, 0] - 0.5), 0],
        np.transpose([*SPOT_RANGES.values()]),
    )
    angles = least_squares(lambda angles: (chain(angles) - hand).ravel(), ready, bounds=bounds, ftol=1e-4).x
    to_grip = np.linalg.inv(body @ grip) @ chain(angles)
    jaw, finger = (to_grip[:3] @ [*tip, 1] for tip in spot_tips(spot_kinematics.finger_degrees(0.08)))
    assert sorted([jaw[1], finger[1]]) == pytest.approx([-0.04, 0.04], abs=0.002)
    assert jaw[[0, 2]] == pytest.approx([0.02, 0], abs=0.002)


@pytest.mark.parametrize(
    ("place", "why"),
    [((1.3, 0, 0.2), "too far"), ((0.3, 0.6, 0.3), "not in front"), ((0.6, 0, 0), "the body")],
)
def test_spot_refuses_a_hand_that_it_cannot_make(place, why):
    with pytest.raises(ArmFailure, match=why):
        spot_kinematics.check_reach(pose_at(place), np.eye(4))


@pytest.mark.parametrize("name", ["stretch", "spot"])
def test_a_profile_promises_no_grip_from_above_that_its_arm_cannot_make(name):
    robot, base = load_settings(overrides={"robot.profile": name}).robot, Pose2(0, 0, 0)
    heading, body = arm_heading(robot, base), pose_at((0, 0, robot.base_height))
    places = [
        (far * math.cos(heading), far * math.sin(heading), z)
        for far in np.arange(robot.arm_reach[0], 1.3, 0.02)
        for z in np.arange(0.05, 1.3, 0.1)
    ]
    promised = [place for place in places if reaches_hand(robot, base, pose_at(place, heading, DOWN))]
    assert len(promised) > 30
    for (x, y, z), lifted in product(promised, (0, 0.1)):
        hand = pose_at((x, y, z + lifted), heading, DOWN)
        if name == "stretch":
            stretch_kinematics.solve(hand, base)
        else:
            spot_kinematics.check_reach(spot_kinematics.hand_frame(hand, 0.1, body), body)
