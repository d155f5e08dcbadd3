"""One map through a bag, a live run, and a reboot whose localiser is wrong at first and corrected later."""

import math
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from qsr_interfaces.msg import MapUpdate
from rclpy.duration import Duration

import qsr
from qsr.geometry.poses import transform
from qsr.mapping.backlog import Backlog
from qsr.scene.reasons import FRAME_MOVED
from qsr.sim.home import make_home
from qsr.sim.objects import upright
from qsr.sim.recording import SimulatedRecording
from qsr_ros import convert
from qsr_ros.player import COLOR, DEPTH, INFO, OPTICAL_FRAME, frame_messages, start_node, transform_message
from qsr_ros.worker import IDLE, Worker
from recording_writers import Messages

BOOT = upright((2.0, 1.0, 0), -0.6)
"""Where odometry begins, in the map."""
WRONG, RIGHT = upright((2.3, -1.8, 0), math.radians(50)), np.eye(4)
"""The localiser's error."""
LOST = "do not fit the map"
NAMES = ("sofa", "tv", "ball")


@pytest.fixture(scope="module")
def frames():
    walk = SimulatedRecording(make_home(3, rooms=1))
    return [replace(frame, load=lambda images=frame.load(): images) for frame in walk]  # noqa: B008


@pytest.fixture(scope="module")
def from_bag(frames, tmp_path_factory):
    folder, bag = tmp_path_factory.mktemp("lifelong"), Messages()
    stream = [(0, INFO, bag.info(frames[0].load().camera))]
    for frame in frames:
        at, images = frame.stamp, frame.load()
        stream += [
            (at, "/tf", bag.tf("map", "optical", frame.camera_to_world, at)),
            (at, COLOR, bag.image(images.color, "rgb8", at)),
            (at, DEPTH, bag.depth(images.depth, seconds=at)),
        ]
    qsr.map_recording(bag.write(folder / "bag", stream), folder / "map")
    shutil.rmtree(folder / "bag")
    return folder / "map"


class Robot:
    """Both nodes on a stored map, with a camera, odometry and a localiser."""

    def __init__(self, player, folder, **parameters):
        self.player, self.before, self.updates = player, qsr.open_map(folder), []
        self._scene, self._stamp = qsr.open_map(folder), player.node.get_clock().now()
        player.node.create_subscription(MapUpdate, "/qsr/updates", self.updates.append, 1000)
        player.watched.append(start_node("mapper", {"map": str(folder), **parameters}))
        player.watched.append(start_node("grounding", {"map": str(folder)}))

    @property
    def scene(self):
        self._scene.refresh()
        return self._scene

    def send(self, frame, error):
        self._stamp += Duration(seconds=0.2)
        stamp = self._stamp.to_msg()
        messages = frame_messages(frame, stamp)
        odometry = np.linalg.inv(BOOT) @ frame.camera_to_world
        messages["/tf"].transforms = [transform_message(odometry, "odom", OPTICAL_FRAME, stamp)]
        if error is not None:
            messages["/tf"].transforms.append(transform_message(error @ BOOT, "map", "odom", stamp))
        self.player.publish(messages)

    def drive(self, frames, error):
        player = self.player
        while not player.count("mapped"):
            self.send(frames[0], error)
            player.spin(0.3)
        for left, frame in zip(range(len(frames))[::-1], frames, strict=True):
            self.send(frame, None if left % 8 else error)  # A localiser is slower than a camera.
            player.spin(0.04)
        last = self._stamp.nanoseconds / 1e9
        player.wait(lambda: float(player.status["posed_until"]) > last - 0.1)
        player.wait(lambda: player.status["state"] == IDLE and not player.count("backlog"), timeout=300)

    def assert_in_place(self, error):
        """Each object has its id and no twin, and is where the robot's present frame puts it."""
        assert LOST not in self.player.status["message"]
        assert set(self.before.objects) <= set(self.scene.objects)
        assert len(self.scene) <= len(self.before) + 4  # Another walk finds a few more things.
        for name in NAMES:  # A twin would make the answer ambiguous.
            known = qsr.Grounder().ask(self.before, f"the {name}").matches[0]
            answer = self.player.ask(f"the {name}")
            assert (answer.status, answer.matches[0].id) == ("found", str(known.id)), answer.text
            expected = transform(error, np.array(known.center))
            assert math.dist(convert.xyz(answer.matches[0].center), expected) < 0.15, name


@pytest.fixture(scope="module")
def continued(new_player, from_bag, frames):
    """The map after a live run with a short backlog, and what was seen of that run."""
    with new_player() as player:
        robot = Robot(player, from_bag, backlog=8)
        early = player.ask("the sofa"), player.count("received")
        robot.drive(frames, RIGHT)
        robot.assert_in_place(RIGHT)
        assert player.stop_nodes() == [0, 0]
    return from_bag, early, robot.updates


def test_a_bag_s_map_answers_before_the_first_frame_and_is_continued_where_it_is(continued):
    _, (answer, frames_received), updates = continued
    assert (answer.status, frames_received) == ("found", 0)
    assert not {update.reason for update in updates} & {FRAME_MOVED, "moved", "gone"}


def test_the_map_survives_a_wrong_localiser_and_follows_its_correction(continued, player, frames):
    robot = Robot(player, continued[0], backlog=len(frames))
    robot.drive(frames[:10], WRONG)
    assert LOST in player.status["message"]
    answer = player.ask("the sofa")
    assert (answer.status, LOST in answer.text) == ("partial", True)
    assert (list(robot.scene), robot.updates) == (list(robot.before), [])

    robot.drive(frames[10:], WRONG)
    robot.assert_in_place(WRONG)

    robot.drive(frames[::-1][:48], RIGHT)
    robot.assert_in_place(RIGHT)
    assert not [update for update in robot.updates if update.reason == "gone"]
    assert player.stop_nodes() == [0, 0]
    assert robot.scene.problem is None


@pytest.mark.parametrize(("problem", "searches"), [("lost", 1), (None, 0)])
def test_a_lost_mapper_searches_once_more_when_the_camera_stops(player, monkeypatch, problem, searches):
    monkeypatch.setattr("qsr_ros.worker._QUIET_SECONDS", 0.1)
    mapper, backlog, steps = Mock(problem=problem, pending=False), Backlog(2), []
    backlog.put(qsr.Frame(0, np.eye(4), Mock()))
    worker = Worker(backlog, lambda: mapper, lambda _, step: steps.append(step))
    player.wait(lambda: len(steps) > 6)
    assert (mapper.finish.call_count, worker.state) == (searches, IDLE)
    player.wait(worker.finish)
