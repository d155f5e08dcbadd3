"""The thread that runs the models, so that the node keeps receiving and reporting."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from qsr.errors import RecordingError
from qsr.frames.frame import Frame
from qsr.mapping.backlog import Backlog

if TYPE_CHECKING:
    from qsr.mapping.mapper import Mapper
    from qsr.mapping.scenelm.writer import Tally

LOADING, MAPPING, IDLE, FINISHING = "loading the models", "mapping", "up to date", "finishing the map"
_PROBLEM_SECONDS = 5.0
_QUIET_SECONDS = 5.0


class Worker:
    """Maps the backlog with the mapper that `open_mapper` makes, and calls `on_progress` between steps."""

    def __init__(
        self,
        backlog: Backlog,
        open_mapper: Callable[[], "Mapper"],
        on_progress: Callable[["Mapper", int], None],
    ) -> None:
        self._backlog, self._open_mapper, self._on_progress = backlog, open_mapper, on_progress
        self.state = LOADING
        self.mapped = self._steps = 0
        self.mapped_until = self._last_stamp = 0.0
        """The stamp up to which all that the frames showed is in the map."""
        self._refusal, self._refused_at = "", 0.0
        self._last_look_at = math.inf
        self.unplaced: str | None = None
        """Why frames cannot be placed in the stored map yet."""
        self.tally: Tally | None = None
        self._failure: Exception | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mapper", daemon=True)
        self._thread.start()

    def problems(self) -> list[str]:
        """Raises what ended the thread, if anything has."""
        if self._failure:
            raise self._failure
        recent = time.monotonic() - self._refused_at < _PROBLEM_SECONDS
        unanswered = self.tally and self.tally.problem
        return [problem for problem in (self.unplaced, self._refusal * recent, unanswered) if problem]

    def finish(self) -> bool:
        """Ask for the backlog to be mapped and the map closed, and say whether that is done."""
        self._stopping.set()
        done = not self._thread.is_alive()
        self.problems()
        return done

    def _run(self) -> None:
        try:
            with closing(self._open_mapper()) as mapper:
                self.tally = mapper.tally
                while self._step(mapper):
                    self.unplaced = mapper.problem
                    if not mapper.pending:
                        self.mapped_until = self._last_stamp
                    self._on_progress(mapper, self._steps)
                self.state = FINISHING
                mapper.finish()
        except Exception as error:  # raised again on the node's thread
            self._failure = error

    def _step(self, mapper: "Mapper") -> bool:
        frame = self._backlog.take(timeout=0 if mapper.pending else 0.1)
        if frame is None and self._stopping.is_set():
            return False
        # The mapper searches every so many keyframes, and a camera that has stopped will send no more.
        last_look = frame is None and mapper.problem and time.monotonic() > self._last_look_at
        if frame is None and not (mapper.pending or last_look):
            self.state = IDLE
            return True
        self.state, self._steps = MAPPING, self._steps + 1
        if last_look:
            self._last_look_at = math.inf
            mapper.finish()
        elif frame is None:
            mapper.catch_up()
        else:
            self._add(mapper, frame)
            self._last_look_at = time.monotonic() + _QUIET_SECONDS
        return True

    def _add(self, mapper: "Mapper", frame: Frame) -> None:
        try:
            mapper.add(frame)
            self.mapped, self._last_stamp = self.mapped + 1, frame.stamp
        except RecordingError as error:  # one bad frame does not end a robot's run
            self._refusal, self._refused_at = f"a frame was skipped: {error}", time.monotonic()
