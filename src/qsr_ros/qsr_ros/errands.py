"""The navigator's actions: one errand at a time, on a thread of its own."""

import math
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future as Job
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from typing import Any

from qsr_interfaces import msg
from qsr_interfaces.action import Explore, GoTo
from rclpy.action import ActionServer, CancelResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from qsr.acting.driving import Progress
from qsr.acting.errand import Errand, Outcome
from qsr.acting.goals import Request
from qsr.acting.robot import Code, Halt
from qsr.errors import InputError, QsrError
from qsr.grounding.grounder import Grounder
from qsr_ros import convert, visuals
from qsr_ros.node import every
from qsr_ros.ros_robot import Links, RosRobot
from qsr_ros.threads import Handover
from qsr_ros.waiting import Leash

SHUTTING_DOWN = Halt(Code.STOPPED, "The node is shutting down.")

Task = Callable[[Errand, RosRobot], Outcome]


def read_request(message: Any) -> Request:
    return Request(message.text, message.id or None, tuple(message.among))


def failure(error: Exception) -> Outcome:
    """Call it while handling the error. Whatever went wrong, the node lives on to stop the robot."""
    if isinstance(error, Halt):
        return Outcome(error.code, str(error))
    if not isinstance(error, QsrError | OSError):
        traceback.print_exc()
        return Outcome(Code.STOPPED, f"The navigator failed: {error!r}.")
    return Outcome(Code.BAD_REQUEST if isinstance(error, InputError) else Code.NO_MAP, str(error))


class Errands:
    def __init__(self, links: Links, handover: Handover, grounder: Grounder) -> None:
        self._links, self._handover, self._grounder = links, handover, grounder
        node = self._node = links.node
        self._thread = ThreadPoolExecutor(1)
        self._running: dict[bytes, tuple[Leash, Job[Outcome]]] = {}
        """By goal id, oldest first: the last is the one that counts, and the others are ending."""
        self._waiting: dict[bytes, Leash] = {}
        self._closed, self._frame = False, ""
        self._markers = node.create_publisher(MarkerArray, "qsr/plan", 1)
        self._drawing: MarkerArray | None = None
        self._group = ReentrantCallbackGroup()
        self.serve(GoTo, "qsr/go_to", self._on_go_to)
        self.serve(Explore, "qsr/explore", self._on_explore)
        node.create_service(Trigger, "qsr/stop", self._on_stop, callback_group=self._group)
        # The markers expire unless they are renewed, so that none outlives a node that was killed.
        every(node, 1.0, lambda: (drawing := self._drawing) and self._markers.publish(drawing))

    def serve(self, kind: Any, name: str, execute: Callable[[ServerGoalHandle], Any]) -> None:
        ActionServer(
            self._node, kind, name, execute, cancel_callback=self._on_cancel, callback_group=self._group
        )

    @property
    def busy(self) -> bool:
        return bool(self._running or self._waiting)

    def close(self) -> bool:
        """End what runs, refuse what comes, and say whether all is still."""
        if not self._closed:
            self._closed = True
            self._halt(SHUTTING_DOWN)
        return not self._running

    def draw(self, markers: MarkerArray) -> None:
        """Unless an errand's own are shown."""
        if not self._running:
            self._markers.publish(markers)

    async def _on_go_to(self, handle: ServerGoalHandle) -> GoTo.Result:
        def read(goal: GoTo.Goal) -> Task:
            request, seconds = read_request(goal), _budget(goal)
            return lambda errand, _: errand.go_to(request, search=goal.search, seconds=seconds)

        outcome = await self._drive(handle, read, GoTo.Feedback)
        return GoTo.Result(
            **result_fields(outcome, "arrived"),
            id="" if outcome.id is None else str(outcome.id),
            seen=outcome.seen,
            matches=convert.match_messages(outcome.matches),
        )

    async def _on_explore(self, handle: ServerGoalHandle) -> Explore.Result:
        def explore(seconds: float | None, errand: Errand, robot: RosRobot) -> Outcome:
            robot.require_mapper()
            return errand.explore(seconds=seconds)

        outcome = await self._drive(handle, lambda goal: partial(explore, _budget(goal)), Explore.Feedback)
        return Explore.Result(**result_fields(outcome, "explored"))

    async def _drive(self, handle: ServerGoalHandle, read: Callable[[Any], Task], feedback: Any) -> Outcome:
        def send(progress: msg.Progress) -> None:
            handle.publish_feedback(feedback(progress=progress))

        try:
            task = read(handle.request)
        except InputError as error:
            return self.conclude(handle, failure(error))
        return self.conclude(handle, await self.carry_out(handle, partial(self._errand, task, send)))

    @contextmanager
    def waiting(self, handle: ServerGoalHandle) -> Iterator[Leash]:
        """For a goal that may yet be refused. A cancel, a stop or a newer errand pulls its leash."""
        leash = self._waiting[_key(handle)] = Leash()
        try:
            yield leash
        finally:
            del self._waiting[_key(handle)]

    async def carry_out(self, handle: ServerGoalHandle, work: Callable[[Leash], Outcome]) -> Outcome:
        """Pre-empt all older goals, and once the robot is still, do the work on the errands' thread."""
        leash, key = Leash(), _key(handle)
        self._halt(Halt(Code.PREEMPTED, "A newer goal took over."), older_than=key)
        if self._closed or handle.is_cancel_requested:
            leash.pull(SHUTTING_DOWN if self._closed else _cancelled())
        job = self._thread.submit(self._run, work, leash)
        self._running[key] = leash, job
        outcome = await self._handover.result(job) or failure(SHUTTING_DOWN)
        del self._running[key]
        return outcome

    def conclude(self, handle: ServerGoalHandle, outcome: Outcome) -> Outcome:
        self._node.get_logger().info(f"{outcome.code.name}: {outcome.text}")
        if outcome.code is Code.NONE:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return outcome

    def show(self, frame: str, z: float, now: Progress) -> msg.Progress:
        """From the errands' thread: draw a drive, and make its feedback."""
        message = msg.Progress(stage=now.stage, goal=convert.stamped(now.goal, frame))
        message.distance = float(now.distance)
        if now.target:
            message.id, message.label = str(now.target.id), now.target.label
        self._frame = frame
        self._drawing = visuals.plan(frame, [now.target], now.goal, now.path, z=z, seconds=3)
        return message

    def _run(self, work: Callable[[Leash], Outcome], leash: Leash) -> Outcome:
        links = self._links
        try:
            links.require_ready(leash)
            outcome = work(leash)
        except Exception as error:
            outcome = failure(error)
        if links.head:
            links.head.relax()
        self._drawing, cleared = None, visuals.plan(self._frame)
        self._handover.soon(lambda: self._markers.publish(cleared))
        warning = links.unconfirmed
        return replace(outcome, text=f"{outcome.text} {warning}") if warning else outcome

    def _errand(self, task: Task, send: Callable[[msg.Progress], object], leash: Leash) -> Outcome:
        if not self._node.map_folder.exists():  # The first frame begins it.
            self._links.mapper.wait_until_ready(leash)
        scene = self._node.current_scene()
        self._frame, robot = scene.frame, RosRobot(self._links, scene, leash)
        z, require_mapper_once = robot.stance().z or 0.0, cache(robot.require_mapper)

        def report(progress: Progress) -> None:
            if progress.stage == "searching":  # It is reported before the robot sets off.
                require_mapper_once()
            self._handover.soon(partial(send, self.show(scene.frame, z, progress)))

        return task(Errand(scene, robot, self._node.settings.robot, self._grounder, report), robot)

    def _halt(self, halt: Halt, older_than: bytes | None = None) -> None:
        for key in takewhile(lambda key: key != older_than, self._waiting):
            self._waiting[key].pull(halt)
        self._halt_running(halt)

    def _halt_running(self, halt: Halt) -> None:
        for leash, _ in self._running.values():
            leash.pull(halt)
        # Here and now, since the errand's thread may be waiting for an LLM.
        self._links.nav2.cancel()
        self._links.arm.cancel()

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        key = _key(handle)
        if key in list(self._running)[-1:]:
            self._halt_running(_cancelled())
        elif key in self._waiting:
            self._waiting[key].pull(_cancelled())
        return CancelResponse.ACCEPT

    async def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        jobs, busy = [job for _, job in self._running.values()], self.busy
        self._halt(Halt(Code.CANCELLED, "I was told to stop."))
        if jobs:
            await self._handover.result(jobs[-1])
        warning = self._links.unconfirmed
        response.success = not warning
        response.message = warning or ("Stopped." if busy else "Nothing was running.")
        return response


def result_fields(outcome: Outcome, success: str) -> dict[str, Any]:
    status = success if outcome.code is Code.NONE else outcome.code.name.lower()
    return {"error_code": outcome.code.value, "status": status, "text": outcome.text}


def _key(handle: ServerGoalHandle) -> bytes:
    return bytes(handle.goal_id.uuid)


def _cancelled() -> Halt:
    return Halt(Code.CANCELLED, "The goal was cancelled.")


def _budget(goal: Any) -> float | None:
    if not 0 <= goal.seconds < math.inf:
        raise InputError(f"a budget is a positive number of seconds, or 0 for the usual, not {goal.seconds}")
    return goal.seconds or None
