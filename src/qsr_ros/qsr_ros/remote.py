"""A terminal's end of the navigator's actions. Results are what `--json` prints."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import rclpy
from qsr_interfaces.action import DoTask, Explore, GoTo
from qsr_interfaces.msg import Progress, Step
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from qsr.cli.common import printable
from qsr.errors import QsrError
from qsr_ros import convert
from qsr_ros.topics import checked_namespace

_PATIENCE = 10.0


class Remote:
    def __init__(self, namespace: str) -> None:
        namespace = checked_namespace(namespace)
        # rclpy's own handler would shut DDS down before the goal is cancelled.
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node(f"qsr_command_{os.getpid()}", namespace=namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self.interrupted = False
        self._said: object = None
        self._shown: list[Step] = []
        """Of the last result."""
        self._plan: list[Step] = []
        self._step: int | None = None

    def close(self) -> None:
        self._node.destroy_node()
        rclpy.shutdown()

    def go_to(self, **fields: Any) -> dict[str, Any]:
        result = self._act(GoTo, "qsr/go_to", GoTo.Goal(**fields))
        return _summary(result) | {"id": result.id or None, "seen": result.seen, "matches": _matches(result)}

    def do_task(
        self,
        text: str,
        among: list[str],
        viewpoint: Sequence[float],
        *,
        execute: bool,
        as_shown: bool = False,
    ) -> dict[str, Any]:
        """With `as_shown`, the navigator refuses any plan but that of the last result."""
        goal = DoTask.Goal(text=text, among=among, execute=execute, shown=self._shown if as_shown else [])
        if viewpoint:
            goal.viewpoint, goal.heading = [convert.point(viewpoint[:3])], [*map(float, viewpoint[3:])]
        self._plan, self._step = goal.shown, None
        result = self._act(DoTask, "qsr/do_task", goal, self._on_headway)
        self._shown = result.steps
        return _summary(result) | {
            "frame": result.frame,
            **{name: [*map(_step, getattr(result, name))] for name in ("steps", "done")},
            **{name: list(getattr(result, name)) for name in ("objections", "unchecked")},
            "matches": _matches(result),
            "replans": result.replans,
            "holding": result.holding or None,
        }

    def explore(self, seconds: float) -> dict[str, Any]:
        return _summary(self._act(Explore, "qsr/explore", Explore.Goal(seconds=seconds)))

    def stop(self) -> dict[str, Any]:
        client = self._node.create_client(Trigger, "qsr/stop")
        self._find(client.service_is_ready)
        reply = self._reply(client.call_async(Trigger.Request()))
        return {"status": "stopped" if reply.success else "unconfirmed", "text": reply.message}

    def _act(self, kind: Any, name: str, goal: Any, hear: Callable[[Any], None] | None = None) -> Any:
        hear = hear or (lambda feedback: self._on_drive(feedback.progress))
        client = ActionClient(self._node, kind, name)
        try:
            self._find(client.server_is_ready)
            with self._noting_signals():
                handle = self._reply(client.send_goal_async(goal, lambda message: hear(message.feedback)))
                result = handle.get_result_async()
                while not (self.interrupted or result.done() or not client.server_is_ready()):
                    self._executor.spin_once(timeout_sec=0.1)
                if not result.done():
                    handle.cancel_goal_async()
                return self._reply(result).result
        finally:
            client.destroy()

    @contextmanager
    def _noting_signals(self) -> Iterator[None]:
        """A closed terminal cancels the goal too."""

        def note(*_: object) -> None:
            self.interrupted = True

        former = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        for number, handler in former.items():
            if (number, handler) != (signal.SIGHUP, signal.SIG_IGN):  # as under nohup
                signal.signal(number, note)
        try:
            yield
        finally:
            for number, handler in former.items():
                signal.signal(number, handler)

    def _find(self, is_ready: Callable[[], bool]) -> None:
        if not self._spin_until(is_ready):
            raise QsrError(
                f"no navigator runs in the namespace {self._node.get_namespace()}; start "
                "'ros2 launch qsr_bringup robot.launch.py', or check --namespace and ROS_DOMAIN_ID"
            )

    def _reply(self, future: Any) -> Any:
        if not self._spin_until(future.done):
            raise QsrError("the navigator does not answer; the robot may still be moving")
        return future.result()

    def _spin_until(self, condition: Callable[[], bool]) -> bool:
        end = time.monotonic() + _PATIENCE
        while not condition() and time.monotonic() < end:
            self._executor.spin_once(timeout_sec=0.05)
        return condition()

    def _on_headway(self, now: DoTask.Feedback) -> None:
        # The first plan is news only if none was shown.
        is_new = not self._plan if self._step is None else now.steps != self._plan or now.step < self._step
        self._plan = now.steps
        if is_new:
            self._step = None
            _say(f"new plan: {now.why}" if now.why else "plan:")
            for number, step in enumerate(now.steps, 1):
                _say(f"{number}. {step.action}: {step.text}")
        step = now.steps[now.step]
        if now.step != self._step:
            self._step = now.step
            _say(f"step {now.step + 1} of {len(now.steps)}: {step.text}")
        if now.drive:
            self._on_drive(now.drive[0], "  ")
        elif now.stage not in (step.action, self._said):
            self._said = now.stage
            _say(f"  {now.stage}")

    def _on_drive(self, progress: Progress, indent: str = "") -> None:
        position = progress.goal.pose.position
        if (news := (progress.stage, progress.id, position)) != self._said:
            self._said = news
            target = f" the {progress.label} (id {progress.id})" * bool(progress.id)
            where = f"{position.x:.2f}, {position.y:.2f}"
            way = "" if progress.stage == "looking" else f" at {where}, {progress.distance:.1f} m away"
            _say(f"{indent}{progress.stage}:{target}{way}")


def _say(line: str) -> None:
    with suppress(OSError):  # The terminal may have closed, and the goal is still to be cancelled.
        print(printable(line), file=sys.stderr)


def _step(step: Step) -> dict[str, Any]:
    """With the keys of `qsr plan --json`."""
    optional = {
        "where": step.where,
        "target": step.target,
        "position": step.position and list(convert.xyz(step.position[0])),
        "pose": step.pose and convert.on_the_floor(convert.pose_matrix(step.pose[0]))._asdict(),
        "way": [list(convert.xyz(corner)) for corner in step.way],
    }
    given = {name: value for name, value in optional.items() if value}
    return {"action": step.action, "object": step.id or None, **given, "text": step.text}


def _matches(result: Any) -> list[dict[str, Any]]:
    return [
        {name: getattr(match, name) for name in ("id", "label", "score", "reason")}
        | {name: list(convert.xyz(getattr(match, name))) for name in ("center", "size")}
        for match in result.matches
    ]


def _summary(result: Any) -> dict[str, Any]:
    return {"status": result.status, "error_code": result.error_code, "text": result.text}
