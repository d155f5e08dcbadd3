"""What a model server and its clients agree on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel

from qsr.errors import InputError

PREFIX = "/v1"
"""Change it with the arrays that a network takes or gives."""
TOKEN_VARIABLE = "QSR_MODELS_TOKEN"
MOST_BYTES = 32_000_000
BATCH = 32
"""Pictures or phrases in one call."""
TOKENS = 64  # SigLIP reads its last position, so it needs all the padding that it was trained with.


class ServedModel(BaseModel):
    name: str
    identity: str
    """Differs with the weights and the arithmetic, so that a client may keep results under it."""
    config: dict[str, Any]


class Offer(BaseModel):
    device: str
    detector: ServedModel
    embedder: ServedModel


def packed(arrays: Sequence[NDArray[Any]]) -> bytes:
    return safetensors.numpy.save({str(at): np.ascontiguousarray(array) for at, array in enumerate(arrays)})


def unpacked(data: bytes) -> list[NDArray[Any]]:
    try:
        arrays = safetensors.numpy.load(data)
        return [arrays[str(at)] for at in range(len(arrays))]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError("the body is not safetensors with arrays named 0, 1, ...") from None
