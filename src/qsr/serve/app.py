"""The server behind `qsr serve`."""

import socket
import threading
from collections.abc import Iterable
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from qsr.serve import guard
from qsr.serve.driving import Driving
from qsr.serve.refusals import explain_refusals
from qsr.serve.routes import map_routes, robot_routes
from qsr.serve.service import MapService
from qsr.serve.speech import speech_routes
from qsr.serve.viewer import add_viewer

TOKEN_VARIABLE = "QSR_SERVE_TOKEN"
MOST_BYTES = 10_000_000
"""Of a request's body."""


def create_app(service: MapService, driving: Driving | None = None) -> FastAPI:
    """It checks nobody: serve it with `run`. In any route, a `QsrError` becomes a 4xx with its message."""
    app = FastAPIOffline(
        title="QSR",
        version=version("qsr-robotics"),
        description=f"Positions are metres in the map's frame. A body may have {MOST_BYTES:,} bytes.",
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.closing = False  # Ends the streams, which would otherwise hold up a stop.
    explain_refusals(app)
    app.include_router(map_routes(service))
    app.include_router(speech_routes(service))
    if service.previewer is not None:
        from qsr.serve.previews import preview_routes

        app.include_router(preview_routes(service))
    if driving is not None:
        app.include_router(robot_routes(service, driving))

    # What is mounted at "/" goes last, since it takes every path.
    add_viewer(app, service, driving)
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
    app = create_app(service, driving)
    server = guard.guarded_server(app, access)

    def watch(stop: threading.Event) -> None:
        stop.wait()
        app.state.closing = server.should_exit = True

    if stop:
        threading.Thread(target=watch, args=(stop,), daemon=True).start()
    server.run([listener])
