"""TF, a costmap and a Nav2 that behaves as a test tells it to, on a `Player`'s node."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
from nav2_msgs.action import NavigateToPose
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

import qsr
from qsr.geometry.grids import Grid, Pose2
from qsr.scene.operations import Add
from qsr_ros import convert
from qsr_ros.player import transform_message
from qsr_ros.topics import LATCHED

START = Pose2(0.0, 0.0)


class MockRobot:
    """`script` says what becomes of each goal, and its last entry of all the rest."""

    def __init__(self, player, namespace="", frame="base_link"):
        self.player, self._namespace, self._frame = player, namespace, frame
        self._server, self._held = None, []
        self._tf = player.node.create_publisher(TFMessage, "/tf", 10)
        self._static = player.node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._costmap = player.node.create_publisher(
            OccupancyGrid, f"{namespace}/global_costmap/costmap", LATCHED
        )
        # The costmap is in a frame of its own, and covers the map from -6 to 6 m only if that is heeded.
        shift = convert.pose_matrix(convert.pose_message(Pose2(6, -6, np.pi / 2)))
        self._static.publish(TFMessage(transforms=[transform_message(shift, "map", "site", Header().stamp)]))
        floor = Grid(np.zeros((240, 240), np.int8), 0.05, Pose2(0, 0))
        self._costmap.publish(convert.grid_message(floor, Header(frame_id="site")))
        self.reset()
        player.node.create_timer(0.05, self._tick)

    def reset(self, *script):
        self.script, self.goals, self.cancelled = list(script or ["arrives"]), [], 0
        self.pose, self.localised = START, True

    def serve(self):
        self._server = self._server or ActionServer(
            self.player.node,
            NavigateToPose,
            f"{self._namespace}/navigate_to_pose",
            self._execute,
            goal_callback=self._on_goal,
            cancel_callback=lambda _: CancelResponse.REJECT if self._now == "deaf" else CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )

    @property
    def driving(self):
        return len(self._held)

    def abort_oldest(self):
        self._held.pop(0)[1].set_result(None)

    def _tick(self):
        if self.localised:
            pose = convert.pose_matrix(convert.pose_message(self.pose))
            stamp = self.player.node.get_clock().now().to_msg()
            self._tf.publish(TFMessage(transforms=[transform_message(pose, "map", self._frame, stamp)]))
        for held in [held for held in self._held if held[0].is_cancel_requested]:
            self._held.remove(held)
            held[1].set_result(None)

    async def _pause(self, seconds):
        done = Future()
        timer = self.player.node.create_timer(seconds, lambda: done.done() or done.set_result(None))
        await done
        self.player.node.destroy_timer(timer)

    async def _on_goal(self, goal):
        self._now = self.script[min(len(self.goals), len(self.script) - 1)]
        self.goals.append(convert.on_the_floor(convert.pose_matrix(goal.pose.pose)))
        if self._now == "accepts late":
            await self._pause(2.5)
        return GoalResponse.REJECT if self._now == "rejects" else GoalResponse.ACCEPT

    async def _execute(self, handle):
        goal, behaviour = self.goals[-1], self._now
        if behaviour in ("hangs", "deaf", "accepts late"):
            self._held.append((handle, ended := Future()))
            await ended
        if behaviour in ("arrives", "falls short"):
            self.pose = goal._replace(x=goal.x - 1.5 * (behaviour == "falls short"))
            self._tick()
            await self._pause(0.15)
            handle.succeed()
        elif handle.is_cancel_requested:
            self.cancelled += 1
            handle.canceled()
        else:
            handle.abort()
        return NavigateToPose.Result()


class Goals:
    """A client of one action."""

    def __init__(self, player, kind, name):
        self._player, self._kind = player, kind
        self._client = ActionClient(player.node, kind, name)
        self.feedback = []

    def send(self, **fields):
        # An earlier test's server can linger in the graph, and a goal that is sent to it is lost.
        for _ in range(3):
            self._player.wait(self._client.server_is_ready)
            sent = self._client.send_goal_async(
                self._kind.Goal(**fields), lambda message: self.feedback.append(message.feedback)
            )
            with suppress(TimeoutError):
                self._player.wait(sent.done, timeout=20)
                break
        handle = sent.result()
        handle.ended = handle.get_result_async()
        return handle

    def result(self, handle, timeout=60):
        self._player.wait(handle.ended.done, timeout)
        return handle.ended.result().result

    def run(self, timeout=60, **fields):
        return self.result(self.send(**fields), timeout)


def make_map(folder, frame="map"):
    things = [
        ("mug", "mug", [3, 0, 0.8], [0.1, 0.1, 0.1]),
        ("table", "table", [3.3, 0, 0.375], [0.8, 1.2, 0.75]),
        ("near", "chair", [0, 2, 0.4], [0.5, 0.5, 0.8]),
        ("far", "chair", [0, -4, 0.4], [0.5, 0.5, 0.8]),
    ]
    objects = [dict(zip(("id", "label", "center", "size"), thing, strict=True)) for thing in things]
    with qsr.MapStore.create(folder, frame=frame) as store:
        store.commit(map(Add, qsr.SceneMap.from_objects(objects)), author="test")
    return str(folder)


def qsr_command(player, *arguments, typed="", meanwhile=lambda process: None):
    process = subprocess.Popen(
        [Path(sys.executable).with_name("qsr"), *arguments],
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    with process:
        process.stdin.write(typed)
        process.stdin.close()
        try:
            meanwhile(process)
            player.wait(lambda: process.poll() is not None, timeout=180)
        finally:
            process.kill()
        return process.returncode, process.stdout.read()
