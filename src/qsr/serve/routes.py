"""The map over HTTP."""

from typing import Any

from fastapi import APIRouter, Body

from qsr.serve.service import MapService


def map_routes(service: MapService) -> APIRouter:
    routes = APIRouter()

    @routes.post("/query")
    def query(text: str = Body(embed=True)) -> dict[str, Any]:
        return service.ask(text).to_dict()

    return routes
