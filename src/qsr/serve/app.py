"""The server behind `qsr serve`."""

import socket
import threading
from collections.abc import Iterable

from fastapi import FastAPI

from qsr.serve import guard
from qsr.serve.driving import Driving
from qsr.serve.refusals import explain_refusals
from qsr.serve.routes import map_routes
from qsr.serve.service import MapService

TOKEN_VARIABLE = "QSR_SERVE_TOKEN"
MOST_BYTES = 10_000_000
"""Of a request's body."""


def create_app(service: MapService, driving: Driving | None = None) -> FastAPI:
    """It checks nobody: serve it with `run`. In any route, a `QsrError` becomes a 4xx with its message."""
    app = FastAPI(title="QSR", docs_url=None, redoc_url=None)
    explain_refusals(app)
    app.include_router(map_routes(service))

    # Further routers go here.

    # What is mounted at "/" goes last, since it takes every path.
    return app


def access_for(host: str = "127.0.0.1", names: Iterable[str] = ()) -> guard.Access:
    return guard.Access.of(host, TOKEN_VARIABLE, MOST_BYTES, names)


def run(
    service: MapService,
    access: guard.Access,
    listener: socket.socket,
    driving: Driving | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Serve on `guard.listen(access, port)` until a signal or, in another thread, until `stop` is set."""
    server = guard.guarded_server(create_app(service, driving), access)

    def watch(stop: threading.Event) -> None:
        stop.wait()
        server.should_exit = True

    if stop:
        threading.Thread(target=watch, args=(stop,), daemon=True).start()
    server.run([listener])
