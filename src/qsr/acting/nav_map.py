"""Reads a Nav2 map file as `map_server` does."""

import warnings
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from qsr.errors import InputError
from qsr.geometry.grids import FREE, LETHAL, UNKNOWN, Grid, Pose2
from qsr.scene.records import first_problem
from qsr.scene.yaml_files import read_yaml


class _Description(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    image: str = Field(min_length=1)
    resolution: float = Field(ge=0.001, le=10)
    origin: tuple[float, float, float]
    occupied_thresh: float = Field(ge=0, le=1)
    free_thresh: float = Field(ge=0, le=1)
    negate: bool = False
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    @field_validator("mode", mode="before")
    @classmethod
    def _in_any_case(cls, mode: object) -> str:
        return str(mode).lower()


def read_nav_map(path: str | Path) -> Grid:
    path = Path(path).expanduser()
    try:
        description = _Description.model_validate(read_yaml(path))
    except ValidationError as error:
        raise InputError(f"{path} is not a Nav2 map: {first_problem(error)[1]}") from None
    if description.free_thresh > description.occupied_thresh:
        raise InputError(f"{path} has a free_thresh above its occupied_thresh")
    picture = path.parent / Path(description.image).expanduser()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(picture) as image:
                cells = _cells(image, description)
    except (OSError, ValueError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"cannot read {picture}, the image of {path}: {error}") from None
    return Grid(np.ascontiguousarray(cells[::-1]), description.resolution, Pose2(*description.origin))


def _cells(image: Image.Image, description: _Description) -> NDArray[np.int8]:
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    values = _values(description)
    if image.mode == "L":
        return np.take(values, np.asarray(image, np.uint8))
    pixels = np.asarray(image.convert("RGBA"))
    cells = values[pixels[..., :3].sum(axis=2) // 3]
    return cells if description.mode == "raw" else np.where(pixels[..., 3] < 255, np.int8(UNKNOWN), cells)


def _values(description: _Description) -> NDArray[np.int8]:
    """For each shade of grey."""
    shades, low, high = np.arange(256), description.free_thresh, description.occupied_thresh
    if description.mode == "raw":
        return np.where(shades <= LETHAL, shades, UNKNOWN).astype(np.int8)
    darkness = shades / 255 if description.negate else 1 - shades / 255
    between = (
        np.rint(100 * (darkness - low) / max(high - low, 1e-9)) if description.mode == "scale" else UNKNOWN
    )
    return np.where(darkness >= high, LETHAL, np.where(darkness <= low, FREE, between)).astype(np.int8)
