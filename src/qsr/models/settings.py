"""Which models to use, and how to run them."""

import os
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator

from qsr.errors import InputError


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    embedder: str = Field(
        "google/siglip-base-patch16-224",
        description="The SigLIP model that names objects: hub name or folder.",
    )
    detector: str = Field(
        "facebook/detr-resnet-50", description="The DETR model that groups parts: hub name or folder."
    )
    sentences: str = Field(
        "Xenova/all-MiniLM-L6-v2",
        description="The ONNX sentence model that reads needs and unknown words: hub name or folder.",
    )
    speech: str = Field(
        "openai/whisper-base", description="The Whisper model that hears questions: hub name or folder."
    )
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="`auto` uses CUDA when there is one.")
    threads: int = Field(
        0, ge=0, description="CPU threads for a model; 0 takes the cores available, up to 4."
    )
    cache: Path = Field(Path("~/.cache/qsr"), description="Where converted models are kept.")
    url: str = Field("", description="A `qsr models serve` that runs the detector and the embedder.")
    patience: float = Field(
        300.0, ge=0, le=86400, description="Seconds to wait for that server if it stops answering."
    )

    # InputError, because pydantic's own errors quote the value, which may hold a secret.
    @field_validator("url")
    @classmethod
    def _http_url(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if url and not (valid and url.isprintable() and set(url).isdisjoint("@?# ")):
            raise InputError(
                "mapping.models.url should be of the form http://127.0.0.1:8770, "
                "with any token in QSR_MODELS_TOKEN"
            )
        return url.rstrip("/")

    @property
    def thread_count(self) -> int:
        # ONNX Runtime would count the host's cores, not those that a container or `taskset` leaves us.
        available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.threads or min(available or 1, 4)
