"""Asks the model for one keyframe's script, and keeps count of all that goes wrong."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from qsr.errors import LlmError, LlmFault, ModelError
from qsr.geometry.arrays import Image
from qsr.mapping.scenelm import script
from qsr.mapping.scenelm.script import Entry, Script
from qsr.models.vlm import Vlm

_PAUSES = (0.5, 2.0)
"""Seconds before each further try at a busy server."""


@dataclass
class Tally:
    keyframes: int = 0
    """Those that the model was asked about."""
    answered: int = 0
    seconds: float = 0.0
    failures: Counter[str] = field(default_factory=Counter)
    """Requests with no usable reply, by cause."""
    dropped: Counter[str] = field(default_factory=Counter)
    """Operations that made no sense."""
    vetoed: Counter[str] = field(default_factory=Counter)
    """Operations that depth or a person's word overruled."""
    applied: Counter[str] = field(default_factory=Counter)
    failed_in_a_row: int = 0
    last_failure: str = ""

    @property
    def problem(self) -> str:
        """Empty while the model is answering."""
        if not self.failed_in_a_row or (self.answered and self.failed_in_a_row < 3):
            return ""
        which = f"the last {self.failed_in_a_row}" if self.answered else f"any of {self.keyframes}"
        return f"the model gave no usable reply for {which} keyframes: {self.last_failure}"


class Writer:
    def __init__(self, vlm: Vlm) -> None:
        self._vlm, self.tally = vlm, Tally()

    def write(self, picture: Image, entries: Sequence[Entry]) -> Script | None:
        """Only operations on `entries`, with anchors in the picture; None if the model failed."""
        tally, start = self.tally, time.monotonic()
        tally.keyframes += 1
        written = self._ask(picture, entries)
        tally.seconds += time.monotonic() - start
        tally.answered += written is not None
        tally.failed_in_a_row = 0 if written is not None else tally.failed_in_a_row + 1
        return written

    def _ask(self, picture: Image, entries: Sequence[Entry]) -> Script | None:
        question, schema = script.prompt(entries), script.schema(entries)
        for pause in (*_PAUSES, None):
            try:
                reply = self._vlm.ask_json(picture, question, schema, max_tokens=script.MOST_TOKENS)
                written, faults = script.read(reply, len(entries))
            except (LlmError, ModelError) as error:
                fault = error.fault if isinstance(error, LlmError) else None
                self.tally.failures[fault.value if fault else "model failed"] += 1
                self.tally.last_failure = str(error)
                if fault is not LlmFault.BUSY or pause is None:
                    break
                time.sleep(pause)
            else:
                self.tally.dropped += faults
                return written
        return None
