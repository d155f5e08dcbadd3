"""The `arm` node against both drivers' mocks. To save time, each goal goes to both robots at once."""

import math

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from qsr_interfaces.action import Handle
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from mock_arms import ODOM, WIDTH, SpotArm, StretchArm
from mock_robot import Goals
from qsr_ros import convert
from qsr_ros.player import start_node, transform_message
from qsr_ros.topics import LATCHED
from urdf_chains import pose_at

Goal, Result, DOWN = Handle.Goal, Handle.Result, math.pi / 2
# Each is 0.2 m to the side of the arm's line, as Nav2 may leave it, and the level hands are askew.
LEVEL = pose_at((0.2, -0.7, 0.8), -1.0), pose_at((0.95, 0.2, 0.8), 0.5)
FROM_ABOVE = pose_at((-0.2, -0.5, 0.2), 0.4, DOWN), pose_at((0.75, -0.2, 0.5), DOWN, DOWN)


class Robots:
    def __init__(self, player):
        self.player, self.mocks = player, (StretchArm(player), SpotArm(player, "rex"))
        self.clients = [Goals(player, Handle, f"{root}/qsr/handle") for root in ("", "/rex")]
        links = [transform_message(ODOM, "map", odom, Header().stamp) for odom in ("odom", "rex/odom")]
        player.qos["/tf_static"] = LATCHED
        player.publish({"/tf_static": TFMessage(transforms=links)})
        for name, namespace in (("stretch", "/"), ("spot", "/rex")):
            settings = {"robot.profile": name, "robot.give_seconds": 2.0}
            player.watched.append(start_node("arm", settings, "-r", f"__ns:={namespace}"))

    def reset(self, held=False):
        for mock, client in zip(self.mocks, self.clients, strict=True):
            mock.reset(held)
            client.feedback.clear()
        # The reach is judged last, so by then the nodes have heard all of the new state.
        verb, far = Goal.PLACE if held else Goal.PICK, [pose_at((9, 9, 1))] * 2
        self.player.wait(lambda: self.codes(self.send(verb, far)) == [Result.OUT_OF_REACH] * 2)

    def send(self, verb, hands=LEVEL, **fields):
        fields = {"verb": verb, "opening": 0.085, "width": WIDTH} | fields
        poses = [PoseStamped(header=Header(frame_id="map"), pose=convert.full_pose(hand)) for hand in hands]
        return [client.send(hand=pose, **fields) for client, pose in zip(self.clients, poses, strict=True)]

    def codes(self, handles):
        self.results = [client.result(one) for client, one in zip(self.clients, handles, strict=True)]
        return [result.error_code for result in self.results]

    def expect(self, handles, code, *, holding, stowed=True):
        assert self.codes(handles) == [code] * 2, [result.text for result in self.results]
        for mock, result in zip(self.mocks, self.results, strict=True):
            assert (result.holding, mock.held, mock.stowed, mock.refusals) == (holding, holding, stowed, [])

    def when(self, stage, act):
        """Do something to each robot as it reaches the stage."""
        waiting = {0, 1}

        def done():
            for index in list(waiting):
                if any(said.stage == stage for said in self.clients[index].feedback):
                    waiting.remove(index)
                    act(index)
            return not waiting

        self.player.wait(done)


@pytest.fixture(scope="module")
def robots(new_player):
    with new_player() as player:
        yield Robots(player)
        assert player.stop_nodes() == [0, 0]


def assert_at(hand, wanted, within=0.008):
    assert np.linalg.norm(hand[:3, 3] - wanted[:3, 3]) < within
    assert hand[:3, 0] @ wanted[:3, 0] > 0.999 and abs(hand[:3, 1] @ wanted[:3, 1]) > 0.999


def test_nothing_moves_for_an_order_that_cannot_be_carried_out(robots):
    robots.reset()
    robots.expect(robots.send(Goal.PUSH, way=[convert.vector((1, 0, 0))]), Result.BAD_REQUEST, holding=False)
    robots.expect(robots.send(Goal.PLACE), Result.BAD_REQUEST, holding=False)
    robots.expect(robots.send(Goal.PICK, opening=0.0), Result.BAD_REQUEST, holding=False)
    robots.expect(robots.send(Goal.PICK, width=0.2, opening=0.3), Result.TOO_WIDE, holding=False)
    stretch, spot = robots.mocks
    stretch.runstopped, spot.owner = True, "tablet"
    robots.player.wait(lambda: robots.codes(robots.send(Goal.PLACE)) == [Result.NOT_READY] * 2)
    robots.expect(robots.send(Goal.PICK), Result.NOT_READY, holding=False)
    assert "run-stopped" in robots.results[0].text and "tablet" in robots.results[1].text
    assert not stretch.track and not spot.track


def test_a_pick_comes_straight_in_and_a_place_stops_on_the_table(robots):
    robots.reset()
    for mock, hand in zip(robots.mocks, LEVEL, strict=True):
        mock.thing = hand[:3, 3]
    robots.expect(robots.send(Goal.PICK), Result.NONE, holding=True)
    for mock, hand in zip(robots.mocks, LEVEL, strict=True):
        assert_at(mock.closed_at, hand)
        x, y, z = np.transpose([(np.linalg.inv(hand) @ pose)[:3, 3] for pose in mock.track])
        near = (x > -0.09) & (np.abs(z) < 0.01) & (np.abs(y) < 0.1)
        assert near.sum() > 3 and np.abs(y[near]).max() < 0.02 and x[near].max() < 0.005
        assert z[np.abs(x) < 0.01].max() > 0.09
        mock.solid = lambda place, hand=hand: place[2] < 0.815 and math.dist(place[:2], hand[:2, 3]) < 0.15
    robots.expect(robots.send(Goal.PLACE), Result.NONE, holding=False)
    for mock, hand in zip(robots.mocks, LEVEL, strict=True):
        assert_at(mock.released_at, hand, within=0.031)
        assert mock.released_at[2, 2] > 0.99  # the same way up


def test_fingers_that_close_on_nothing_have_missed(robots):
    robots.reset()
    robots.expect(robots.send(Goal.PICK, FROM_ABOVE), Result.MISSED, holding=False)


def test_a_place_that_meets_something_early_keeps_the_thing(robots):
    robots.reset(held=True)
    for mock, hand in zip(robots.mocks, FROM_ABOVE, strict=True):
        mock.solid = lambda place, hand=hand: math.dist(place, hand[:3, 3]) < 0.06
    robots.expect(robots.send(Goal.PLACE, FROM_ABOVE), Result.BLOCKED, holding=True)
    # What hangs from Stretch's hand clears its base, and yet it counts as stowed.
    assert robots.mocks[0].grip[2, 3] > 0.44 and robots.mocks[0].joints["joint_lift"] > 0.5
    robots.expect(robots.send(Goal.PICK), Result.BAD_REQUEST, holding=True)


def test_a_cancel_stops_the_arm_where_it_is_and_keeps_the_thing(robots):
    robots.reset()
    for mock, hand in zip(robots.mocks, FROM_ABOVE, strict=True):
        mock.thing = hand[:3, 3]
    handles = robots.send(Goal.PICK, FROM_ABOVE)
    robots.when("lifting", lambda index: handles[index].cancel_goal_async())
    robots.expect(handles, Result.FAULT, holding=True, stowed=False)
    stretch, spot = robots.mocks
    assert all("told to stop" in result.text and "not stowed" in result.text for result in robots.results)
    assert stretch.mode == "position" and stretch.targets["joint_lift"] == stretch.joints["joint_lift"]
    robots.player.wait(lambda: "stop" in spot.calls)
    assert spot.stowable
    for mock, hand in zip(robots.mocks, FROM_ABOVE, strict=True):
        assert_at(mock.closed_at, hand)
    robots.expect(robots.send(Goal.PLACE), Result.NOT_READY, holding=True, stowed=False)


def test_a_steady_pull_is_given_the_thing(robots):
    def pull(index):
        robots.mocks[index].pull = 30.0

    robots.reset(held=True)
    handles = robots.send(Goal.GIVE)
    robots.when("waiting to be taken", pull)
    robots.expect(handles, Result.NONE, holding=False)


def test_a_knock_is_not_given_the_thing_and_an_arm_that_will_not_stow_is_a_fault(robots):
    def knock(index):
        robots.mocks[index].knock = 2

    robots.reset(held=True)
    robots.mocks[1].jammed = True
    handles = robots.send(Goal.GIVE)
    robots.when("waiting to be taken", knock)
    assert robots.codes(handles) == [Result.MISSED, Result.FAULT]
    assert "Nobody took" in robots.results[0].text and "could not be stowed" in robots.results[1].text
    assert all(mock.held for mock in robots.mocks) and robots.mocks[0].stowed
