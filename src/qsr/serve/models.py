"""The detector and the embedder over HTTP, for a mapper that has no GPU of its own."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

import numpy as np
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from numpy.typing import NDArray

from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.models import wire
from qsr.models.hub import model_config, model_file
from qsr.models.runtime import cache_path, load_network, uses_cuda
from qsr.models.settings import ModelSettings

ServedRole = Literal["detector", "images", "text"]

# Attention takes memory by the square of a picture's area, so a body within the limit could still exhaust it.
_PICTURE_SIDE, _FRAME_SIDE, _FRAME_PIXELS, _FOCUSES = 512, 4096, 1_000_000, 8


class Networks:
    """Loads the models of `settings`. A batch is taken on any device, so a client need not know which."""

    def __init__(self, settings: ModelSettings) -> None:
        self._on_gpu = uses_cuda(settings)
        device = "cuda" if self._on_gpu else "cpu"
        detector, embedder = (
            wire.ServedModel(
                name=name, identity=cache_path(name, settings, device).name, config=model_config(name)
            )
            for name in (settings.detector, settings.embedder)
        )
        self.offer = wire.Offer(device=device, detector=detector, embedder=embedder)
        self.tokenizer = model_file(embedder.name, "tokenizer.json").read_bytes()
        one_thread = settings.model_copy(update={"threads": 1})
        self._detector = load_network("detector", detector.name, settings)
        self._images = load_network("images" if self._on_gpu else "image", embedder.name, one_thread)
        self._text = load_network("text", embedder.name, settings)
        self._patch = embedder.config["vision_config"].get("patch_size", 16)
        self._words = embedder.config["text_config"].get("vocab_size", 32000)
        self._pool, self._lock = ThreadPoolExecutor(settings.thread_count, "embedder"), threading.Lock()

    def run(self, role: ServedRole, arrays: list[NDArray[Any]]) -> list[Floats]:
        if not self._fit(role, arrays):
            given = ", ".join(f"{array.dtype} {array.shape}" for array in arrays[:3]) or "no arrays"
            raise InputError(f"the {role} network cannot take {given}")
        with self._lock:  # One batch at a time bounds the memory.
            if role == "detector":
                return self._detector(*arrays)
            if self._on_gpu:
                return (self._text if role == "text" else self._images)(*arrays)
            # In int8 one at a time, since a batch would share its scales.
            if role == "text":
                return [np.concatenate([self._text(ids[None])[0] for ids in arrays[0]])]
            alone = self._pool.map(lambda image, focus: self._images(image[None], focus)[0], *arrays)
            return [np.stack(list(alone))]

    def _fit(self, role: ServedRole, arrays: list[NDArray[Any]]) -> bool:
        if len(arrays) != (2 if role == "images" else 1):
            return False
        first, batch = arrays[0], (1, wire.BATCH)
        if role == "text":
            # An id out of range would leave CUDA unusable until a restart.
            shaped = _is(first, np.int64, [batch, wire.TOKENS])
            return shaped and bool(first.min() >= 0 and first.max() < self._words)
        if role == "detector":
            side = 32, _FRAME_SIDE
            return _is(first, np.uint8, [1, side, side, 3]) and first.size <= 3 * _FRAME_PIXELS
        side = self._patch, _PICTURE_SIDE
        if not _is(first, np.uint8, [batch, side, side, 3]):
            return False
        patches = (first.shape[1] // self._patch) * (first.shape[2] // self._patch)
        return _is(arrays[1], np.float32, [len(first), (1, _FOCUSES), patches])


def _is(array: NDArray[Any], dtype: type, sizes: Sequence[int | tuple[int, int]]) -> bool:
    """Each size is exact, or the least and the most."""
    if array.dtype != dtype or array.ndim != len(sizes):
        return False
    return all(
        size == wanted if isinstance(wanted, int) else wanted[0] <= size <= wanted[1]
        for size, wanted in zip(array.shape, sizes, strict=True)
    )


def models_app(networks: Networks) -> FastAPI:
    """Serve it behind `guard.Guard`. A request's model name is only ever compared, never loaded."""
    routes = APIRouter(prefix=wire.PREFIX)

    def require(kind: str, name: str) -> None:
        if name != (own := getattr(networks.offer, kind).name):
            raise HTTPException(
                409, f"it runs {own!r}, not {name!r:.100}; give both one mapping.models.{kind}"
            )

    @routes.get("/models")
    async def offer() -> wire.Offer:
        return networks.offer

    @routes.get("/tokenizer")
    async def tokenizer(model: str) -> Response:
        require("embedder", model)
        return Response(networks.tokenizer, media_type="application/json")

    @routes.post("/networks/{role}")
    async def run(role: ServedRole, model: str, request: Request) -> Response:
        require("detector" if role == "detector" else "embedder", model)
        try:
            outputs = await run_in_threadpool(networks.run, role, wire.unpacked(await request.body()))
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        except RuntimeError as error:  # As torch reports a GPU that is out of memory.
            raise HTTPException(500, f"the {role} network failed: {error!s:.200}") from None
        return Response(wire.packed(outputs), media_type="application/octet-stream")

    app = FastAPI(openapi_url=None)
    app.include_router(routes)
    return app
