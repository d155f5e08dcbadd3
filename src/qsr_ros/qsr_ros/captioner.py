"""Captions beside the mapper: in a process of its own and of the lowest priority, so it delays nothing."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from qsr.errors import QsrError
from qsr.mapping.settings import MappingSettings

_IDLE_SECONDS = 2.0
_RETRY_SECONDS = 30.0


class CaptionProcess:
    def __init__(self, folder: Path, settings: MappingSettings) -> None:
        self._problem = ""
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(folder), settings.model_dump_json()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the node, which then stops it.
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def problems(self) -> list[str]:
        status = self._process.poll()
        problem = self._problem or (f"their process ended with status {status}" if status else "")
        return [f"no captions: {problem}"] if problem else []

    def stop(self) -> None:
        """Each object is one transaction, so only the one in hand is lost."""
        self._process.kill()
        self._process.wait()

    def _listen(self) -> None:
        for line in self._process.stdout or ():
            self._problem = line.strip()


def _follow(folder: str, settings: MappingSettings) -> None:
    """Prints a line after each round: what went wrong, or nothing."""
    from qsr.mapping.captioning import Captioner
    from qsr.scene.store import MapStore

    with MapStore.open(folder) as store:
        captioner = Captioner(store, settings)
        while True:
            try:
                report = captioner.describe(captioner.due())
                problem = report.last_failure if report.remaining else ""
            except QsrError as error:
                problem = str(error)
            print(" ".join(problem.split()), flush=True)
            time.sleep(_RETRY_SECONDS if problem else _IDLE_SECONDS)


def _end_with_the_node() -> None:
    sys.stdin.read()  # The pipe closes however the node ends.
    os._exit(0)


if __name__ == "__main__":
    os.nice(19)
    threading.Thread(target=_end_with_the_node, daemon=True).start()
    _follow(sys.argv[1], MappingSettings.model_validate_json(sys.argv[2]))
