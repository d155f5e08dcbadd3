"""The 3D viewer: a page of plain JavaScript modules in `static/`, and the routes that feed it."""

from fastapi import FastAPI

from qsr.serve.driving import Driving
from qsr.serve.service import MapService
from qsr.serve.viewer.feed import feed_routes
from qsr.serve.viewer.page import page_routes


def add_viewer(app: FastAPI, service: MapService, driving: Driving | None = None) -> None:
    """It takes `/` and `/viewer/`."""
    app.include_router(feed_routes(service, driving))
    app.include_router(page_routes())
