"""Between a node's executor and its other threads, since rclpy's futures and clients are not thread-safe."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future as Job
from typing import Any, TypeVar

from rclpy.node import Node
from rclpy.task import Future

T = TypeVar("T")


class Handover:
    def __init__(self, node: Node) -> None:
        self._calls: deque[Callable[[], object]] = deque()
        self._waiting: dict[Future, Job[Any]] = {}
        self._released = False
        self._wake = node.create_guard_condition(self._run)

    def soon(self, call: Callable[[], object]) -> None:
        """From any thread: have the executor make the call."""
        self._calls.append(call)
        if not self._released:  # After that, the node may be destroyed at any moment.
            self._wake.trigger()

    async def result(self, job: "Job[T]") -> T | None:
        """In a callback: wait for another thread's job. None if `release` came first."""
        self._waiting[reply := Future()] = job
        job.add_done_callback(lambda _: self.soon(lambda: None))
        await reply
        del self._waiting[reply]
        return job.result() if job.done() else None

    def release(self) -> bool:
        """On shutdown: end every wait, and say whether all have ended."""
        self._released = True
        self._run()
        return not self._waiting

    def _run(self) -> None:
        while self._calls:
            self._calls.popleft()()
        for reply, job in self._waiting.items():
            if not reply.done() and (job.done() or self._released):
                reply.set_result(None)
