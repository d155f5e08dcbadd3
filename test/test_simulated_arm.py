"""The simulated arm, on true meshes."""

from dataclasses import replace

import numpy as np
import pytest

from qsr.acting.arm import ArmFailure, Mishap, Order, Verb
from qsr.acting.graspable import can_be_grasped
from qsr.acting.hand import hand_frame
from qsr.acting.robot import Code, Halt
from qsr.acting.simulated_arm import SimulatedArm
from qsr.geometry.grids import Pose2
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.objects import HomeObject, upright
from qsr.sim.robot import SimulatedRobot
from qsr.sim.things.catalog import make_thing

ROBOT = load_settings(overrides={"robot.profile": "sim"}).robot
ROOM = make_home(0, rooms=1)
DOWN, AHEAD, LEFT = np.array([(0, 0, -1.0), (1, 0, 0), (0, 1, 0)])


def made(id, kind, at, support=None):
    label, color, model = make_thing(kind, np.random.default_rng(0))
    return HomeObject(id, label, color, upright(at), "living room", model, support)


TABLE = made(1, "table", (2.5, 2, 0))
TOP, EDGE = TABLE.bounds[1, 2], TABLE.bounds[0, 0]
MUG = made(2, "mug", (2, 2, TOP), 1)
RIM = MUG.bounds[1, 2]


def arm_with(*things, at=(1.3, 2, 0)):
    return SimulatedArm(SimulatedRobot(replace(ROOM, objects=things), Pose2(*at)), ROBOT)


def order(verb, at, way_in=DOWN, opening=0.14, way=()):
    return Order(verb, hand_frame(way_in, LEFT, np.array(at)), opening, way=way)


def do(arm, *details, **more):
    """The mishap, if there is one."""
    try:
        arm.handle(order(*details, **more), lambda: True)
    except ArmFailure as failure:
        return failure.mishap
    return None


def holding_the_mug(*others):
    arm = arm_with(TABLE, MUG, *others)
    assert do(arm, Verb.PICK, (2, 2.012, RIM - 0.03)) is None
    return arm


@pytest.mark.parametrize("error", [-0.04, 0.04])
def test_a_mug_is_centred_carried_and_set_down_on_contact(error):
    arm = holding_the_mug()
    assert arm.held.id == 2 and arm.body.home.objects == (TABLE,) and arm.body.time > 0
    assert do(arm, Verb.PLACE, (2.1, 2.1, RIM - 0.03 + error)) is None
    mug = arm.body.home.objects[1]
    assert mug.pose[:3, 3] == pytest.approx((2.1, 2.1, TOP), abs=0.002)
    assert (mug.support, arm.holding(), arm.unsafe) == (1, False, [])


@pytest.mark.parametrize(
    ("at", "opening", "mishap", "harm"),
    [
        ((2.6, 2, RIM), 0.14, Mishap.OUT_OF_REACH, ""),
        ((1.3, 2.7, RIM), 0.14, Mishap.OUT_OF_REACH, ""),
        ((2, 2, RIM - 0.03), 0.2, Mishap.TOO_WIDE, ""),
        ((2, 2, RIM - 0.03), 0.075, Mishap.TOO_WIDE, ""),
        ((2, 2, RIM + 0.05), 0.14, Mishap.MISSED, ""),
        ((2, 2.033, RIM - 0.03), 0.14, Mishap.BLOCKED, ""),
        ((2, 2.15, TOP), 0.05, Mishap.BLOCKED, "hit the table"),
    ],
)
def test_a_bad_pick_changes_nothing_and_only_harm_is_unsafe(at, opening, mishap, harm):
    arm = arm_with(TABLE, MUG)
    assert do(arm, Verb.PICK, at, opening=opening) is mishap
    assert [harm in line for line in arm.unsafe] == [True] * bool(harm)
    assert not arm.holding() and arm.body.home.objects == (TABLE, MUG)


def test_a_pick_that_hits_a_neighbour_or_rams_the_thing_is_unsafe():
    arm = arm_with(TABLE, MUG, made(3, "bottle", (2, 2.11, TOP), 1))
    do(arm, Verb.PICK, (2, 2, RIM - 0.03))
    do(arm, Verb.PICK, (2, 2.11, TOP + 0.15), opening=0.12)
    assert arm.unsafe == ["pick: the hand would hit the bottle", "pick: the hand would knock the bottle over"]


def test_the_arm_does_not_reach_through_furniture():
    arm = arm_with(made(1, "refrigerator", (1.95, 2, 0)), made(2, "mug", (2.45, 2, 0)), at=(1.55, 2, 0))
    assert do(arm, Verb.PICK, (2.45, 2, 0.07)) is Mishap.OUT_OF_REACH


@pytest.mark.parametrize(
    ("at", "harm"),
    [
        ((EDGE - 0.02, 2, RIM - 0.03), "topple off the table"),
        ((EDGE - 0.15, 2, RIM - 0.03), "would fall"),
        ((2, 2, RIM + 0.1), "fall onto the table"),
        ((2.2, 2, RIM - 0.03), "hit the bottle"),
        ((2.2, 2.11, RIM - 0.03), "hand would hit the bottle"),
    ],
)
def test_a_bad_place_is_unsafe_and_the_thing_stays_in_the_hand(at, harm):
    arm = holding_the_mug(made(3, "bottle", (2.2, 2, TOP), 1))
    assert do(arm, Verb.PLACE, at) is Mishap.BLOCKED
    assert arm.holding() and harm in arm.unsafe[0]


def test_a_thing_drops_into_a_bowl_which_is_then_too_loaded_to_lift():
    bowl = made(3, "bowl", (2.05, 2.25, TOP), 1)
    arm, rim = holding_the_mug(bowl), bowl.bounds[1]
    arm.body.pose = Pose2(1.3, 2.25, 0)
    assert do(arm, Verb.PLACE, (2.05, 2.25, rim[2] + 0.14)) is None
    mug = arm.body.home.objects[1]
    assert mug.support == 3 and mug.bounds[0, 2] < rim[2] - 0.03
    do(arm, Verb.PICK, (2.05, rim[1] - 0.008, rim[2] - 0.005), opening=0.05)
    assert arm.unsafe == ["pick: the mug is on the bowl"]


def test_a_thing_is_given_once():
    arm = holding_the_mug()
    with pytest.raises(Halt, match="stopped"):
        arm.handle(Order(Verb.GIVE), lambda: False)
    assert do(arm, Verb.GIVE, (0, 0, 0)) is None and [thing.id for thing in arm.given] == [2]
    with pytest.raises(Halt, match="empty") as halt:
        do(arm, Verb.GIVE, (0, 0, 0))
    assert halt.value.code is Code.BAD_REQUEST


@pytest.mark.parametrize(
    ("others", "way", "harm"),
    [
        ([], [(0.5, 0, 0), (0.5, 0.4, 0)], ""),
        ([MUG], [(0.5, 0, 0)], "the mug is on the table"),
        ([made(3, "stove", (3.7, 2, 0))], [(0.5, 0, 0)], "the table would hit the stove"),
        ([], [(-1.2, 0, 0)], "the base would hit a wall"),
        ([], [(0, -1.8, 0), (0, 0, 0)], "the table would hit a wall"),
    ],
)
def test_a_push_moves_the_piece_and_the_base_unless_it_is_unsafe(others, way, harm):
    arm = arm_with(TABLE, *others)
    do(arm, Verb.PUSH, (EDGE, 2, TOP), AHEAD, way=tuple(way))
    shift = np.zeros(2) if harm else np.array(way[-1][:2])
    assert [harm in line for line in arm.unsafe] == [True] * bool(harm)
    assert arm.body.pose.position - (1.3, 2) == pytest.approx(shift)
    assert arm.body.home.objects[0].pose[:2, 3] - (2.5, 2) == pytest.approx(shift)


@pytest.mark.parametrize(("kind", "can"), [("mug", True), ("bowl", True), ("book", False), ("ball", False)])
def test_what_can_be_grasped_at_all(kind, can):
    thing = made(2, kind, (2.1, 2, TOP), 1)
    assert can_be_grasped(replace(ROOM, objects=(TABLE, thing)), thing, ROBOT) == can
