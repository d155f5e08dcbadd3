"""The page's own files, and three.js."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from qsr.errors import MissingExtraError

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# Were a label ever to become markup, it could still run no script and reach no other host.
_HEADERS = {"Content-Security-Policy": "default-src 'self'; base-uri 'none'", "Cache-Control": "no-cache"}


def page_routes() -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    files = {file.name: file for file in _STATIC.iterdir() if file.suffix in _TYPES}
    if three := _three():
        files["three.js"] = three

    @routes.get("/")
    async def page() -> FileResponse:
        if three is None:
            raise MissingExtraError("The viewer", "serve")
        return await static("index.html")

    @routes.get("/viewer/static/{name}")
    async def static(name: str) -> FileResponse:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], media_type=_TYPES[files[name].suffix], headers=_HEADERS)

    return routes


def _three() -> Path | None:
    """NiceGUI ships three.js and its controls as one module. Nothing else of it is used."""
    spec = find_spec("nicegui")
    file = Path(spec.origin).parent / "elements/scene/dist/index.js" if spec and spec.origin else None
    return file if file and file.is_file() else None
