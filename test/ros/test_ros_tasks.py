"""`qsr/do_task` on a map of true boxes: first with the simulator, and then with mocks in its place."""

import json
import math
import signal
from functools import partial

import numpy as np
import pytest
from action_msgs.msg import GoalStatus
from nav_msgs.msg import Odometry
from qsr_interfaces.action import DoTask, GoTo, Handle
from qsr_interfaces.msg import SceneMap
from std_msgs.msg import UInt32
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

import qsr
from mock_robot import Goals, MockRobot, qsr_command
from qsr.acting.robot import Code, Halt
from qsr.geometry.grids import Pose2
from qsr.scene.operations import Add
from qsr.sim.home import make_home
from qsr_ros import convert
from qsr_ros.arm_server import ArmServer
from qsr_ros.player import start_node
from qsr_ros.threads import Handover
from qsr_ros.topics import LATCHED
from qsr_ros.waiting import wait_until

HOME = {"seed": 12, "rooms": 1}
PUT = "put the mug on the floor"
TOPICS = {
    "/odom": (Odometry, 1),
    "/sim/objects": (SceneMap, LATCHED),
    "/sim/collisions": (UInt32, LATCHED),
    "/qsr/task_markers": (MarkerArray, LATCHED),
}


class Rig:
    def __init__(self, player, folder):
        self.player, self.folder, self.heard = player, folder, {}
        with qsr.MapStore.create(folder) as store:
            things = qsr.SceneMap.from_objects(make_home(**HOME).truth()["objects"])
            store.commit(map(Add, things), author="test")
        common = {"map": str(folder), "robot.profile": "sim"}
        self.sim = start_node("sim", common | HOME | {"frame_rate": 0})
        player.watched += [self.sim, start_node("navigator", common | {"robot.nav2_seconds": 3.0})]
        for name, (kind, qos) in TOPICS.items():
            player.node.create_subscription(kind, name, partial(self.heard.__setitem__, name), qos)
        self.tasks, self.errands = Goals(player, DoTask, "/qsr/do_task"), Goals(player, GoTo, "/qsr/go_to")
        player.wait(lambda: len(self.heard) == 3 and self.tasks.run(text=PUT).status == "planned", 180)

    @property
    def pose(self):
        return convert.on_the_floor(convert.pose_matrix(self.heard["/odom"].pose.pose))

    @property
    def captions(self):
        return [marker.text for marker in self.heard["/qsr/task_markers"].markers if marker.text]

    def true_center(self, label):
        return next(
            (convert.xyz(t.center) for t in self.heard["/sim/objects"].objects if t.label == label), None
        )


@pytest.fixture(scope="module")
def rig(new_player, tmp_path_factory):
    with new_player() as player:
        yield Rig(player, tmp_path_factory.mktemp("tasks") / "map")


def test_a_dry_run_shows_the_plan_and_neither_it_nor_a_refusal_moves_anything(rig):
    start, revision = rig.pose, qsr.open_map(rig.folder).revision
    code, printed = qsr_command(rig.player, "do", PUT, "--json")
    shown = json.loads(printed)
    actions = [step["action"] for step in shown["steps"]]
    assert (code, shown["status"], shown["done"]) == (0, "planned", [])
    assert "pick" in actions and actions[-1] == "place"
    rig.player.wait(lambda: f"{len(actions)}. place" in rig.captions)

    which = rig.tasks.run(text="go to the picture", execute=True)
    assert which.error_code == DoTask.Result.AMBIGUOUS and not which.steps
    assert sorted(match.id for match in which.matches) == ["12", "13"]
    assert rig.tasks.run(text="go to the picture", among=["13"]).steps[0].id == "13"
    heavy = rig.tasks.run(text="pick up the sofa", execute=True)
    assert heavy.status == "infeasible" and heavy.objections
    assert rig.tasks.run(text=" ", execute=True).status == "bad_request"
    assert rig.tasks.run(text=PUT, heading=[1.0], execute=True).status == "bad_request"
    changed = rig.tasks.run(text=PUT, execute=True, shown=rig.tasks.run(text="go to the lamp").steps)
    assert changed.status == "bad_request" and changed.steps[-1].action == "place"
    assert (rig.pose, qsr.open_map(rig.folder).revision, rig.tasks.feedback) == (start, revision, [])


def test_a_cancel_stops_the_arm_and_a_run_ends_in_the_asked_state(rig):
    tasks, before = rig.tasks, rig.true_center("mug")
    first = tasks.send(text=PUT, execute=True)
    rig.player.wait(lambda: first.ended.done() or any(now.drive for now in tasks.feedback))
    assert tasks.run(text="go to the lamp").status == "planned"
    assert tasks.run(text="pick up the giraffe", execute=True).status == "not_found"
    rig.player.wait(lambda: first.ended.done() or tasks.feedback[-1].stage == "moving the arm")
    first.cancel_goal_async()
    stopped = tasks.result(first)
    assert first.ended.result().status == GoalStatus.STATUS_CANCELED, stopped.text
    # On a slow machine the cancel may come too late for the pick, and the map must then know.
    rig.player.wait(lambda: rig.true_center("mug") == (None if stopped.holding else before))

    shown = tasks.run(text=PUT).steps
    result = tasks.run(text=PUT, execute=True, shown=shown, timeout=120)
    assert (result.status, result.holding, result.done[-1].action) == ("done", "", "place"), result.text
    rig.player.wait(lambda: rig.true_center("mug") not in (None, before) and not rig.captions)
    mug = qsr.open_map(rig.folder).get(result.done[-1].id)
    assert rig.true_center("mug")[2] < 0.07 and math.dist(mug.center, rig.true_center("mug")) < 0.08
    assert rig.heard["/sim/collisions"].data == 0


def test_the_arm_refuses_bad_orders(rig):
    arm, here = Goals(rig.player, Handle, "/qsr/handle"), convert.stamped(Pose2(0.5, 0), "base_link")
    orders = [
        ({"verb": 9, "hand": here}, Handle.Result.BAD_REQUEST),
        ({"verb": Handle.Goal.PUSH, "hand": here}, Handle.Result.BAD_REQUEST),
        ({"hand": here, "opening": math.nan}, Handle.Result.BAD_REQUEST),
        ({"hand": convert.stamped(Pose2(0, 0), "moon")}, Handle.Result.NOT_READY),
        ({"verb": Handle.Goal.CHECK}, Handle.Result.NONE),
    ]
    assert [arm.run(**fields).error_code for fields, _ in orders] == [code for _, code in orders]


class JammingArm:
    """It works until it is told to stop, and then fails to stow."""

    orders = 0

    def holding(self):
        return False

    def handle(self, order, go_on):
        self.orders += 1
        wait_until(lambda: not go_on(), 120)
        raise Halt(Code.ARM_FAILED, "The lift is jammed.")


def test_the_base_stays_without_an_arm_and_after_a_fault(rig):
    player, pose = rig.player, rig.pose
    player.watched.remove(rig.sim)
    rig.sim.send_signal(signal.SIGINT)
    assert rig.sim.wait() == 0
    robot = MockRobot(player)
    robot.pose = pose
    robot.serve()
    # Until the simulator has left the graph and the mock's TF is heard, there are other refusals.
    player.wait(lambda: rig.tasks.run(text="pick up the mug", execute=True).status == "arm_absent")
    assert not robot.goals

    ArmServer(player.node, Handover(player.node), arm := JammingArm(), lambda _: np.eye(4))
    task = rig.tasks.send(text="pick up the mug", execute=True)
    player.wait(lambda: arm.orders or task.ended.done())
    drives, refused = len(robot.goals), rig.errands.run(text="the lamp")
    assert (ended := rig.tasks.result(task)).status == "preempted" and "jammed" in ended.text
    assert (
        refused.status == "arm_failed" and "/qsr/arm_is_stowed" in refused.text and len(robot.goals) == drives
    )

    assert player.call(Trigger, "/qsr/arm_is_stowed").success
    robot.script = ["hangs"]

    def interrupt(process):
        player.wait(lambda: robot.driving or process.poll() is not None)
        process.send_signal(signal.SIGINT)

    code, printed = qsr_command(player, "do", "go to the lamp", "--ask", typed="y\n", meanwhile=interrupt)
    assert (code, robot.cancelled) == (130, 1) and "1. go_to" in printed and "cancelled: " in printed
    assert player.stop_nodes() == [0]
