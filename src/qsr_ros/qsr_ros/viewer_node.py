"""The `viewer` node: what `qsr serve` serves, with the robot in it."""

import math
import os
import socket
import threading
import time
from typing import TYPE_CHECKING

from qsr.errors import InputError, MissingExtraError, QsrError
from qsr.serve.service import MapService
from qsr_ros.nav2 import STOP_SECONDS
from qsr_ros.node import QsrNode, run
from qsr_ros.viewer_driving import Onlooker, Pilot

if TYPE_CHECKING:
    from qsr.field.previews import Previewer
    from qsr.serve.guard import Access


class ViewerNode(QsrNode):
    """The server runs on a thread of its own."""

    def __init__(self) -> None:
        super().__init__("viewer")
        try:
            from qsr.serve import app, guard
        except ModuleNotFoundError as error:
            if (error.name or "qsr").startswith("qsr"):
                raise
            raise MissingExtraError("The viewer", "serve") from None
        access = app.access_for(str(self.parameter("viewer_host", "127.0.0.1")))
        drives, port = self._drives(), self._port()
        self._grounder = self.settings.grounder()
        self._previewer = self._load_field()
        self._driving = Pilot(self) if drives else Onlooker(self)
        self._stopping, self._give_up_at = threading.Event(), math.inf
        self._no_map = f"Looking for a map in {self.map_folder}."
        listener = guard.listen(access, port)
        threading.Thread(target=self._serve, args=(access, listener), daemon=True).start()
        hint = f" (in a browser, add /?token= and ${app.TOKEN_VARIABLE})" if access.token else ""
        self.get_logger().info(
            f"serving {self.map_folder} at {guard.url_of(listener)}{hint}; "
            f"driving is {'on' if drives else 'off'}"
        )

    def finish(self) -> bool:
        """Nobody could stop its goal from the page any more, so that ends too."""
        self._stopping.set()
        self._give_up_at = min(self._give_up_at, time.monotonic() + STOP_SECONDS + 2)
        if self._driving.close():
            return True
        if late := time.monotonic() > self._give_up_at:
            self.get_logger().warning(
                "the navigator has not confirmed the stop: the robot may still be moving"
            )
        return late

    def _drives(self) -> bool:
        if (word := str(self.parameter("viewer_drive", False)).lower()) not in ("true", "false"):
            raise InputError(f"viewer_drive is true or false, not {word!r:.60}")
        return word == "true"

    def _load_field(self) -> "Previewer | None":
        if not (folder := str(self.parameter("field", ""))):
            return None
        from qsr.field.previews import Previewer

        return Previewer.load(folder, robot=self.settings.robot, grounder=self._grounder)

    def _port(self) -> int:
        port = str(self.parameter("viewer_port", 8080))
        if not (port.isdecimal() and int(port) <= 65535):
            raise InputError(f"viewer_port is a number from 0 to 65535, not {port!r:.60}")
        return int(port)

    def _serve(self, access: "Access", listener: socket.socket) -> None:
        from qsr.serve import app

        if service := self._open() or self._wait_for_map(access, listener):
            service.previewer = self._previewer
            threading.Thread(target=service.warm, daemon=True).start()
            app.run(service, access, listener, self._driving, self._stopping)

    def _open(self) -> MapService | None:
        try:
            self.current_scene()
            return MapService(self.map_folder, grounder=self._grounder, robot=self.settings.robot)
        except (QsrError, OSError) as error:
            self._no_map = str(error)
            return None

    def _wait_for_map(self, access: "Access", listener: socket.socket) -> MapService | None:
        """Meanwhile every request is told why there is none, on a page that reloads itself."""
        from starlette.applications import Starlette
        from starlette.responses import JSONResponse

        from qsr.serve import guard

        def not_yet(*_: object) -> JSONResponse:
            return JSONResponse({"detail": self._no_map}, 503, {"Refresh": "2", "Retry-After": "2"})

        self.get_logger().info(f"waiting for a map: {self._no_map}")
        server = guard.guarded_server(Starlette(exception_handlers={404: not_yet}), access)
        # A copy, since the server closes it; connections queue on the original until the next one starts.
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        service = None
        while service is None and not self._stopping.wait(0.5):
            service = self._open()
        server.should_exit = True
        thread.join()
        return service


def main() -> None:
    run(ViewerNode)
    # An edit is on disk before it is answered, and Python's own exit would wait for an LLM or a download.
    os._exit(0)
